//! Puts a table's columns in the sorted order. The device gathers values of one width, and the host's cores all others.

use std::alloc::Layout;
use std::thread;

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, make_array};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer};
use arrow_schema::{ArrowError, DataType};
use warpsort::untyped::{self, Gather, IndexType, Indices, Op};
use warpsort::{Buffer, Gpu};

use crate::failure::{Failure, Result};

/// With fewer than one row in this many, copying a whole column to the device costs more than taking them on the host.
const SPARSE_FROM: usize = 16;

/// Each thread of the host takes at least this many rows.
const LEAST_FOR_A_THREAD: usize = 1 << 16;

/// The numbers of the rows to take.
pub struct Order<'a> {
    gpu: &'a Gpu,
    on_device: Buffer<u32>,
    on_host: UInt32Array,
}

impl<'a> Order<'a> {
    pub fn new(gpu: &'a Gpu, on_device: Buffer<u32>) -> Result<Self> {
        Ok(Self { gpu, on_host: gpu.download(&on_device)?.into(), on_device })
    }

    /// The rows of a column, in chunks.
    pub fn take(&self, chunks: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let width = chunks.first().and_then(|first| width_of(first.data_type()));
        let are_numbers =
            chunks.iter().all(|chunk| chunk.data_type().is_primitive() && chunk.data_type() == chunks[0].data_type());
        match (chunks, width) {
            ([only], Some(width)) if self.on_host.len() >= only.len() / SPARSE_FROM => self.gather(chunks, width),
            ([only], _) => self.take_on_host(only),
            (_, Some(width)) if are_numbers => self.gather(chunks, width),
            _ => Err(Failure::Type("only a column of numbers may have several chunks".into())),
        }
    }

    /// Gathers the items of the chunks' first buffers. The views of strings and the keys of a dictionary go on pointing into
    /// the data that they did.
    fn gather(&self, chunks: &[ArrayRef], width: usize) -> Result<Vec<ArrayRef>> {
        let Self { gpu, on_device, .. } = self;
        let rows = chunks.iter().map(|chunk| chunk.len()).sum::<usize>();
        let mut values = gpu.zeros::<u8>(rows * width)?;
        let mut start = 0;
        for data in chunks.iter().map(|chunk| chunk.to_data()) {
            let bytes = &data.buffers()[0][data.offset() * width..][..data.len() * width];
            gpu.write(bytes, &mut values.slice_mut(start..start + bytes.len())?)?;
            start += bytes.len();
        }

        let kept = on_device.len();
        let gathered = gpu.zeros::<u8>(kept * width)?;
        let item = Layout::from_size_align(width, width.min(8)).expect("every width is a power of two");
        let index_type = IndexType::of::<u32>();
        let op = Op::Gather(Gather {
            values: untyped::Array::new(values.address(), rows, item),
            indices: Indices {
                array: untyped::Array::new(on_device.address(), kept, Layout::new::<u32>()),
                index_type,
            },
            values_out: untyped::Array::new(gathered.address(), kept, item),
            count: None,
        });
        // SAFETY: nothing else uses these buffers, and their drops wait for the work.
        unsafe { gpu.enqueue(&op) }?;
        // This type is aligned for any value, and its zeros come as fresh pages, which the copy's threads touch first.
        let mut words = vec![0u128; gathered.len().div_ceil(16)];
        gpu.read(&gathered, &mut bytemuck::cast_slice_mut(&mut words)[..gathered.len()])?;

        let first = chunks[0].to_data();
        let mut buffers = first.buffers().to_vec();
        buffers[0] = arrow_buffer::Buffer::from_vec(words).slice_with_length(0, gathered.len());
        let data = first.into_builder().offset(0).len(kept).buffers(buffers).nulls(self.take_nulls(chunks)?);
        // SAFETY: each item is one of a valid array's, with its own bit of validity, and any other buffers are that array's.
        Ok(vec![make_array(unsafe { data.build_unchecked() })])
    }

    fn take_nulls(&self, chunks: &[ArrayRef]) -> Result<Option<NullBuffer>> {
        if chunks.iter().all(|chunk| chunk.null_count() == 0) {
            return Ok(None);
        }
        let mut valid = BooleanBufferBuilder::new(0);
        for chunk in chunks {
            match chunk.nulls() {
                Some(nulls) => valid.append_buffer(nulls.inner()),
                None => valid.append_n(chunk.len(), true),
            }
        }
        for piece in self.take_on_host(&BooleanArray::from(valid.finish()))? {
            valid.append_buffer(BooleanArray::from(piece.to_data()).values());
        }
        Ok(Some(valid.finish().into()))
    }

    /// Each thread makes one chunk.
    fn take_on_host(&self, array: &dyn Array) -> Result<Vec<ArrayRef>> {
        let kept = self.on_host.len();
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let share = kept.div_ceil(threads).max(LEAST_FOR_A_THREAD);
        let take =
            |start: usize| arrow_select::take::take(array, &self.on_host.slice(start, share.min(kept - start)), None);
        let pieces: std::result::Result<_, ArrowError> = thread::scope(|scope| {
            let others: Vec<_> = (share..kept).step_by(share).map(|start| scope.spawn(move || take(start))).collect();
            let joined = others.into_iter().map(|other| other.join().expect("taking rows doesn't panic"));
            [take(0)].into_iter().chain(joined).collect()
        });
        pieces.map_err(|error| {
            Failure::Value(format!("can't take the rows of a column of {}: {error}", array.data_type()))
        })
    }
}

/// The size of a row in an array's first buffer, if that is all that has to move.
fn width_of(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Utf8View | DataType::BinaryView => Some(16),
        DataType::Dictionary(keys, _) => keys.primitive_width(),
        other => other.primitive_width(),
    }
}
