//! Copies one Arrow array to the device: of a slice, only its own rows.

use arrow_array::cast::AsArray;
use arrow_array::types::ByteArrayType;
use arrow_array::{AnyDictionaryArray, Array, GenericByteArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer};
use arrow_schema::{DataType, SortOptions};
use warpsort_kernels::order::NumberKind;
use warpsort_kernels::table::Strings;

use crate::api::call::Call;
use crate::key::{IndexType, KeyType};
use crate::memory::{Loan, Sealed};
use crate::op::{Cells, Column, Groups, Indices, KeyOrder, Op, Table};
use crate::{Buffer, FloatOrder, Gpu, Index, Result};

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
}

/// Writes the first rows in the order of these columns, and maybe the offsets and the number of their groups.
pub fn sort(
    gpu: &Gpu,
    columns: &[Uploaded],
    rows: &mut Buffer<u32>,
    groups: Option<[&mut Buffer<u32>; 2]>,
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
        Int32 | Decimal32(..) | Date32 | Time32(_) => KeyType::of::<i32>(),
        Int64 | Decimal64(..) | Date64 | Time64(_) | Timestamp(..) | Duration(_) => KeyType::of::<i64>(),
        Decimal128(..) => KeyType::of::<i128>(),
        _ => return None,
    })
}

pub fn can_sort(data_type: &DataType) -> bool {
    use DataType::*;
    match data_type {
        Boolean | Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => true,
        Dictionary(_, values) => can_sort(values),
        other => key_type(other).is_some(),
    }
}

impl Uploaded {
    /// # Panics
    /// Unless warpsort [`can_sort`] the array's type.
    pub fn new(gpu: &Gpu, array: &dyn Array, mut options: SortOptions, floats: FloatOrder) -> Result<Self> {
        let len = array.len();
        let mut buffers = Buffers::default();
        let (data, cells) = match array.data_type() {
            DataType::Boolean => {
                let (bitmap, first) = bits(gpu, array.as_boolean().values())?;
                (bitmap, Cells::Bits { first, len })
            }
            DataType::Utf8 => strings(gpu, array.as_string::<i32>(), &mut buffers)?,
            DataType::Binary => strings(gpu, array.as_binary::<i32>(), &mut buffers)?,
            DataType::LargeUtf8 => strings(gpu, array.as_string::<i64>(), &mut buffers)?,
            DataType::LargeBinary => strings(gpu, array.as_binary::<i64>(), &mut buffers)?,
            DataType::Utf8View | DataType::BinaryView => views(gpu, array, &mut buffers)?,
            // These are all equal.
            DataType::FixedSizeBinary(0) => (gpu.zeros(len.div_ceil(8))?, Cells::Bits { first: 0, len }),
            &DataType::FixedSizeBinary(width) => {
                (items(gpu, array, width as usize)?, Cells::Fixed { width: width as usize })
            }
            DataType::Dictionary(..) => {
                let ranks = ranks(gpu, array.as_any_dictionary(), options, floats)?;
                options.descending = false;
                (gpu.upload(bytemuck::cast_slice(&ranks))?, Cells::Keys(KeyType::of::<u32>()))
            }
            other => {
                let key_type = key_type(other).expect("the caller has checked the type");
                (items(gpu, array, key_type.bytes())?, Cells::Keys(key_type))
            }
        };
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        let valid = nulls.map(|nulls| bits(gpu, nulls.inner())).transpose()?;
        let column = Column {
            data: buffers.keep(data),
            cells,
            valid: valid.map(|(bitmap, first)| (buffers.keep(bitmap), first)),
            order: KeyOrder { descending: options.descending, floats },
            nulls_first: options.nulls_first,
        };
        Ok(Self { column, _buffers: buffers })
    }
}

/// The bytes with these bits, and the first one's place in them.
fn bits(gpu: &Gpu, bits: &BooleanBuffer) -> Result<(Buffer<u8>, usize)> {
    let bytes = &bits.values()[bits.offset() / 8..(bits.offset() + bits.len()).div_ceil(8)];
    Ok((gpu.upload(bytes)?, bits.offset() % 8))
}

/// The values of an array in which each has this `width`.
fn items(gpu: &Gpu, array: &dyn Array, width: usize) -> Result<Buffer<u8>> {
    let data = array.to_data();
    gpu.upload(&data.buffers()[0][data.offset() * width..][..data.len() * width])
}

fn strings<T: ByteArrayType<Offset: Index>>(
    gpu: &Gpu,
    array: &GenericByteArray<T>,
    buffers: &mut Buffers,
) -> Result<(Buffer<u8>, Cells)> {
    let offsets = array.value_offsets();
    let first = offsets[0];
    let data = gpu.upload(&array.value_data()[first.as_usize()..offsets[array.len()].as_usize()])?;
    let offsets = match first.as_usize() {
        0 => gpu.upload(offsets),
        _ => gpu.upload(&offsets.iter().map(|&offset| offset - first).collect::<Vec<_>>()),
    };
    Ok((
        data,
        Cells::Strings { offsets: Indices { array: buffers.keep(offsets?), index_type: IndexType::of::<T::Offset>() } },
    ))
}

/// The views and then their buffers, end to end.
fn views(gpu: &Gpu, array: &dyn Array, buffers: &mut Buffers) -> Result<(Buffer<u8>, Cells)> {
    let data = array.to_data();
    let mut parts: Vec<&[u8]> = data.buffers().iter().map(|buffer| buffer.as_slice()).collect();
    let view_bytes = Strings::VIEW_BYTES as usize;
    parts[0] = &parts[0][data.offset() * view_bytes..][..data.len() * view_bytes];

    let mut all = gpu.zeros::<u8>(parts.iter().map(|part| part.len()).sum())?;
    let mut starts = Vec::new();
    let mut start = 0;
    for part in parts {
        gpu.write(part, &mut all.slice_mut(start..start + part.len())?)?;
        starts.push(start as u64);
        start += part.len();
    }
    Ok((all, Cells::Views { starts: buffers.keep(gpu.upload(&starts[1..])?), len: data.len() }))
}

/// For each row, how many distinct values of the dictionary sort before its own.
fn ranks(gpu: &Gpu, dictionary: &dyn AnyDictionaryArray, options: SortOptions, floats: FloatOrder) -> Result<Vec<u32>> {
    let len = dictionary.values().len();
    if len == 0 {
        return Ok(vec![0; dictionary.len()]);
    }
    let values = Uploaded::new(gpu, dictionary.values(), options, floats)?;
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
    Ok(dictionary.normalized_keys().into_iter().map(|key| ranks[key]).collect())
}
