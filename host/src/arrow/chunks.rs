//! Concatenates the chunks of a column on the device. For a chunk that is a slice of a larger array, only the slice's
//! rows are copied.

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::types::{ByteArrayType, ByteViewType};
use arrow_array::{Array, ArrayRef, GenericByteArray, GenericByteViewArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, BooleanBufferBuilder};
use bytemuck::Pod;
use warpsort_kernels::table::Strings;

use crate::{Buffer, Gpu, Result};

const VIEW_BYTES: usize = Strings::VIEW_BYTES as usize;

/// A view stores a string of up to this length inline.
const MOST_INLINE: u32 = 12;

/// If views' buffers hold more than this many bytes per row, the array may be a slice of a larger one. Only then is it
/// worth counting the bytes that the views use, to decide whether to compact them.
const USUAL_BYTES_A_ROW: usize = 64;

pub enum Offsets {
    Narrow(Buffer<i32>),
    Wide(Buffer<i64>),
}

pub fn rows(chunks: &[ArrayRef]) -> usize {
    chunks.iter().map(|chunk| chunk.len()).sum()
}

/// A buffer that is filled from its start.
struct Appender<'a, T> {
    gpu: &'a Gpu,
    buffer: Buffer<T>,
    len: usize,
}

impl<'a, T: Pod> Appender<'a, T> {
    fn new(gpu: &'a Gpu, room: usize) -> Result<Self> {
        Ok(Self { gpu, buffer: gpu.zeros(room)?, len: 0 })
    }

    fn append(&mut self, items: &[T]) -> Result<()> {
        self.len += items.len();
        self.gpu.write(items, &mut self.buffer.slice_mut(self.len - items.len()..self.len)?)
    }
}

/// Uploads the concatenation of the chunks' bitmaps, given each chunk's length and bitmap. A chunk without a bitmap has
/// all its bits set.
pub fn bits(gpu: &Gpu, chunks: impl Iterator<Item = (usize, Option<BooleanBuffer>)>) -> Result<Buffer<u8>> {
    let mut all = BooleanBufferBuilder::new(0);
    for (len, bits) in chunks {
        match bits {
            Some(bits) => all.append_buffer(&bits),
            None => all.append_n(len, true),
        }
    }
    gpu.upload(all.as_slice())
}

/// Uploads the values of fixed-width arrays, which have `width` bytes each.
pub fn items(gpu: &Gpu, chunks: &[ArrayRef], width: usize) -> Result<Buffer<u8>> {
    let mut all = Appender::new(gpu, rows(chunks) * width)?;
    for data in chunks.iter().map(|chunk| chunk.to_data()) {
        all.append(&data.buffers()[0][data.offset() * width..][..data.len() * width])?;
    }
    Ok(all.buffer)
}

/// Uploads the strings' bytes, and their offsets into the uploaded bytes.
pub fn strings<T: ByteArrayType>(gpu: &Gpu, chunks: &[ArrayRef]) -> Result<(Buffer<u8>, Offsets)> {
    let arrays: Vec<_> = chunks.iter().map(|chunk| chunk.as_bytes::<T>()).collect();
    let mut data = Appender::new(gpu, arrays.iter().map(|array| bytes_of(array).len()).sum())?;
    arrays.iter().try_for_each(|array| data.append(bytes_of(array)))?;
    let offsets = if size_of::<T::Offset>() == 4 && i32::try_from(data.len).is_ok() {
        Offsets::Narrow(offsets(gpu, &arrays)?)
    } else {
        Offsets::Wide(offsets(gpu, &arrays)?)
    };
    Ok((data.buffer, offsets))
}

fn bytes_of<T: ByteArrayType>(array: &GenericByteArray<T>) -> &[u8] {
    let offsets = array.value_offsets();
    &array.value_data()[offsets[0].as_usize()..offsets[array.len()].as_usize()]
}

fn offsets<T: ByteArrayType, O: ArrowNativeType + Pod>(
    gpu: &Gpu,
    arrays: &[&GenericByteArray<T>],
) -> Result<Buffer<O>> {
    let mut all = Appender::new(gpu, 1 + arrays.iter().map(|array| array.len()).sum::<usize>())?;
    all.append(&[O::usize_as(0)])?;
    let mut start = 0;
    let mut moved = Vec::new();
    for array in arrays {
        let offsets = array.offsets();
        let first = offsets[0].as_usize();
        if first == start && size_of::<O>() == size_of::<T::Offset>() {
            all.append(&offsets.inner().inner().typed_data()[1..])?;
        } else {
            moved.clear();
            moved.extend(offsets[1..].iter().map(|offset| O::usize_as(offset.as_usize() - first + start)));
            all.append(&moved)?;
        }
        start += bytes_of(array).len();
    }
    Ok(all.buffer)
}

/// Uploads the views followed by their buffers, and the offset at which each buffer starts.
pub fn views<T: ByteViewType>(gpu: &Gpu, chunks: &[ArrayRef]) -> Result<(Buffer<u8>, Buffer<u64>)> {
    let mut arrays: Vec<_> = chunks.iter().map(|chunk| chunk.as_byte_view::<T>().clone()).collect();
    let bytes = SharedBuffers::of(&arrays).bytes();
    let used = || arrays.iter().map(GenericByteViewArray::total_buffer_bytes_used).sum::<usize>();
    if bytes > USUAL_BYTES_A_ROW * rows(chunks) && bytes > 2 * used() {
        arrays = arrays.iter().map(GenericByteViewArray::gc).collect();
    }

    let shared = SharedBuffers::of(&arrays);
    let mut all = Appender::new(gpu, rows(chunks) * VIEW_BYTES + shared.bytes())?;
    let mut moved = Vec::new();
    for (array, numbers) in arrays.iter().zip(&shared.numbers) {
        if numbers.iter().copied().eq(0..numbers.len() as u32) {
            all.append(array.views().inner())?;
        } else {
            moved.clear();
            moved.extend(array.views().iter().map(|&view| renumbered(view, numbers)));
            all.append(bytemuck::cast_slice(&moved))?;
        }
    }
    let mut starts = Vec::new();
    for buffer in shared.buffers {
        starts.push(all.len as u64);
        all.append(buffer)?;
    }
    Ok((all.buffer, gpu.upload(&starts)?))
}

/// The distinct data buffers of some view arrays.
struct SharedBuffers<'a> {
    buffers: Vec<&'a [u8]>,
    /// For each array, the index in `buffers` of each of its own buffers.
    numbers: Vec<Vec<u32>>,
}

impl<'a> SharedBuffers<'a> {
    fn of<T: ByteViewType>(arrays: &'a [GenericByteViewArray<T>]) -> Self {
        let mut buffers = Vec::new();
        let mut seen = HashMap::new();
        let mut number_of = |buffer: &'a arrow_buffer::Buffer| {
            *seen.entry(buffer.as_ptr_range()).or_insert_with(|| {
                buffers.push(buffer.as_slice());
                buffers.len() as u32 - 1
            })
        };
        let numbers = arrays.iter().map(|array| array.data_buffers().iter().map(&mut number_of).collect()).collect();
        Self { buffers, numbers }
    }

    fn bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.len()).sum()
    }
}

/// The view, with its buffer index translated through `numbers`. A null's view may name a buffer that doesn't exist.
fn renumbered(view: u128, numbers: &[u32]) -> [u32; 4] {
    let [len, prefix, buffer, offset]: [u32; 4] = bytemuck::cast(view);
    let buffer = if len > MOST_INLINE { numbers.get(buffer as usize).copied().unwrap_or(u32::MAX) } else { buffer };
    [len, prefix, buffer, offset]
}
