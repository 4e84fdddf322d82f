//! Turns each supported type of Arrow array into a column on the device.

use arrow_array::cast::AsArray;
use arrow_array::types::{
    BinaryType, BinaryViewType, Decimal256Type, LargeBinaryType, LargeUtf8Type, StringViewType, Utf8Type,
};
use arrow_array::{Array, ArrayRef};
use arrow_buffer::i256;
use arrow_schema::{DataType, IntervalUnit};
use warpsort_kernels::order::NumberKind;

use super::{ChunkedColumn, chunks};
use crate::api::call::Call;
use crate::key::{IndexType, KeyType};
use crate::memory::{Loan, Sealed};
use crate::op::{Cells, Column, Groups, Indices, KeyOrder, Op, Table};
use crate::{Buffer, Gpu, Index, Result};

/// An array on the device, and its order.
pub struct Uploaded {
    column: Column,
    /// The column's arrays.
    _buffers: Buffers,
}

#[derive(Default)]
struct Buffers(Vec<Box<dyn Sealed>>);

impl Buffers {
    fn keep<T: 'static>(&mut self, buffer: Buffer<T>) -> crate::op::Array {
        let Loan { array, .. } = buffer.lend();
        self.0.push(Box::new(buffer));
        array
    }

    fn keep_offsets(&mut self, offsets: chunks::Offsets) -> Indices {
        match offsets {
            chunks::Offsets::Narrow(offsets) => {
                Indices { array: self.keep(offsets), index_type: IndexType::of::<i32>() }
            }
            chunks::Offsets::Wide(offsets) => Indices { array: self.keep(offsets), index_type: IndexType::of::<i64>() },
        }
    }
}

/// Writes the indices of the first `rows.len()` rows in the order of these columns. `groups`, if given, receives the
/// offsets of the groups of equal rows, and their number.
pub fn sort<I: Index>(
    gpu: &Gpu,
    columns: &[Uploaded],
    rows: &mut Buffer<I>,
    groups: Option<[&mut Buffer<I>; 2]>,
) -> Result<()> {
    let mut call = Call::new(gpu);
    let table = Table {
        columns: columns.iter().map(|uploaded| uploaded.column).collect(),
        count: None,
        limit: rows.len(),
        rows: call.write_indices(rows),
        groups: groups
            .map(|[offsets, count]| Groups { offsets: call.write_indices(offsets), count: call.write_indices(count) }),
    };
    call.run(["arrow", "lexsort_to_indices"], Op::Table(table))
}

/// The key that an array of this type holds for each row, if it is a number.
fn key_type(data_type: &DataType) -> Option<KeyType> {
    use DataType::*;
    /// The bits of an `f16`'s infinity.
    const HALF_INFINITY: u64 = 0x7C00;
    Some(match data_type {
        Float16 => KeyType { number: NumberKind::Float(HALF_INFINITY), ..KeyType::of::<u16>() },
        Float32 => KeyType::of::<f32>(),
        Float64 => KeyType::of::<f64>(),
        UInt8 => KeyType::of::<u8>(),
        UInt16 => KeyType::of::<u16>(),
        UInt32 => KeyType::of::<u32>(),
        UInt64 => KeyType::of::<u64>(),
        Int8 => KeyType::of::<i8>(),
        Int16 => KeyType::of::<i16>(),
        Int32 | Decimal32(..) | Date32 | Time32(_) | Interval(IntervalUnit::YearMonth) => KeyType::of::<i32>(),
        Int64 | Decimal64(..) | Date64 | Time64(_) | Timestamp(..) | Duration(_) => KeyType::of::<i64>(),
        Decimal128(..) => KeyType::of::<i128>(),
        _ => return None,
    })
}

pub fn can_sort(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Boolean | Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => true,
        Decimal256(..) => true,
        Dictionary(_, values) => can_sort(values),
        other => key_type(other).is_some(),
    }
}

impl Uploaded {
    /// # Panics
    /// Unless the chunks have one type, which warpsort [`can_sort`].
    pub fn new(gpu: &Gpu, column: &ChunkedColumn) -> Result<Self> {
        let ChunkedColumn { ref chunks, mut options, floats } = *column;
        let len = chunks::rows(chunks);
        let mut buffers = Buffers::default();
        let mut strings = |(data, offsets)| (data, Cells::Strings { offsets: buffers.keep_offsets(offsets) });
        let (data, cells) = match chunks[0].data_type() {
            DataType::Boolean => {
                let bits = chunks.iter().map(|chunk| (chunk.len(), Some(chunk.as_boolean().values().clone())));
                (chunks::bits(gpu, bits)?, Cells::Bits { first: 0, len })
            }
            DataType::Utf8 => strings(chunks::strings::<Utf8Type>(gpu, chunks)?),
            DataType::Binary => strings(chunks::strings::<BinaryType>(gpu, chunks)?),
            DataType::LargeUtf8 => strings(chunks::strings::<LargeUtf8Type>(gpu, chunks)?),
            DataType::LargeBinary => strings(chunks::strings::<LargeBinaryType>(gpu, chunks)?),
            view @ (DataType::Utf8View | DataType::BinaryView) => {
                let (data, starts) = match view {
                    DataType::Utf8View => chunks::views::<StringViewType>(gpu, chunks),
                    _ => chunks::views::<BinaryViewType>(gpu, chunks),
                }?;
                (data, Cells::Views { starts: buffers.keep(starts), len })
            }
            // Strings of no bytes all tie, as a column of zero bits does.
            DataType::FixedSizeBinary(0) => (gpu.zeros(len.div_ceil(8))?, Cells::Bits { first: 0, len }),
            &DataType::FixedSizeBinary(width) => {
                (chunks::items(gpu, chunks, width as usize)?, Cells::Fixed { width: width as usize })
            }
            DataType::Decimal256(..) => {
                (gpu.upload(decimals_as_strings(chunks).as_flattened())?, Cells::Fixed { width: 32 })
            }
            DataType::Dictionary(..) => {
                let ranks = ranks(gpu, column)?;
                options.descending = false;
                (gpu.upload(bytemuck::cast_slice(&ranks))?, Cells::Keys(KeyType::of::<u32>()))
            }
            other => {
                let key_type = key_type(other).expect("the caller has checked the type");
                (chunks::items(gpu, chunks, key_type.bytes())?, Cells::Keys(key_type))
            }
        };
        let nulls: Vec<_> = chunks.iter().map(|chunk| (chunk.len(), chunk.logical_nulls())).collect();
        let has_nulls = nulls.iter().any(|(_, nulls)| nulls.as_ref().is_some_and(|nulls| nulls.null_count() > 0));
        let bits = nulls.into_iter().map(|(len, nulls)| (len, nulls.map(|nulls| nulls.into_inner())));
        let valid = has_nulls.then(|| chunks::bits(gpu, bits)).transpose()?;
        let column = Column {
            data: buffers.keep(data),
            cells,
            valid: valid.map(|bitmap| (buffers.keep(bitmap), 0)),
            order: KeyOrder { descending: options.descending, floats },
            nulls_first: options.nulls_first,
        };
        Ok(Self { column, _buffers: buffers })
    }
}

/// There is no 256-bit key type. With its sign bit flipped and its bytes in big-endian order, a 256-bit number sorts as
/// a byte string.
fn decimals_as_strings(chunks: &[ArrayRef]) -> Vec<[u8; 32]> {
    let numbers = chunks.iter().flat_map(|chunk| chunk.as_primitive::<Decimal256Type>().values());
    numbers.map(|&number| (number ^ i256::MIN).to_be_bytes()).collect()
}

/// The dense rank of each row's value among the values of all the chunks' dictionaries, in the column's direction.
fn ranks(gpu: &Gpu, column: &ChunkedColumn) -> Result<Vec<u32>> {
    // Neighbouring chunks often share a dictionary.
    let mut dictionaries: Vec<ArrayRef> = Vec::new();
    let mut starts = Vec::new();
    let mut len = 0;
    for chunk in &column.chunks {
        let values = chunk.as_any_dictionary().values();
        if !dictionaries.last().is_some_and(|last| last.to_data().ptr_eq(&values.to_data())) {
            dictionaries.push(values.clone());
            len += values.len();
        }
        starts.push(len - values.len());
    }

    let values = Uploaded::new(gpu, &ChunkedColumn { chunks: dictionaries, ..*column })?;
    let mut order = gpu.zeros::<u32>(len)?;
    let mut offsets = gpu.zeros::<u32>(len + 1)?;
    let mut groups = gpu.zeros::<u32>(1)?;
    sort(gpu, &[values], &mut order, Some([&mut offsets, &mut groups]))?;

    let order = gpu.download(&order)?;
    let offsets = gpu.download(&offsets.slice(..=gpu.download(&groups)?[0] as usize)?)?;
    let mut ranks = vec![0; len];
    for (group, rank) in offsets.windows(2).zip(0..) {
        order[group[0] as usize..group[1] as usize].iter().for_each(|&value| ranks[value as usize] = rank);
    }

    let mut rows = Vec::with_capacity(chunks::rows(&column.chunks));
    for (chunk, start) in column.chunks.iter().zip(starts) {
        let dictionary = chunk.as_any_dictionary();
        match dictionary.values().len() {
            // Every row is null.
            0 => rows.resize(rows.len() + chunk.len(), 0),
            _ => rows.extend(dictionary.normalized_keys().into_iter().map(|key| ranks[start + key])),
        }
    }
    Ok(rows)
}
