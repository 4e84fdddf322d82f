//! Copies one Arrow array to the device: of a slice, only its own rows.

use arrow_array::cast::AsArray;
use arrow_array::types::ByteArrayType;
use arrow_array::{AnyDictionaryArray, Array, GenericByteArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer};
use arrow_schema::{DataType, SortOptions};
use warpsort_kernels::order::NumberKind;
use warpsort_kernels::table::Strings;

use crate::api::column::ColumnShape;
use crate::key::KeyType;
use crate::memory::Sealed;
use crate::{Buffer, Column, DeviceTableSort, FloatOrder, Gpu, Result};

/// An array on the device, and its order.
pub struct Uploaded {
    data: Buffer<u8>,
    layout: OwnedShape,
    /// The bitmap, and the first row's bit.
    valid: Option<(Buffer<u8>, usize)>,
    options: SortOptions,
    floats: FloatOrder,
}

/// A column's `ColumnShape`, which owns its arrays.
enum OwnedShape {
    Keys(KeyType),
    Bits { first: usize, len: usize },
    Fixed { width: usize },
    Strings(Buffer<i32>),
    LargeStrings(Buffer<i64>),
    Views { starts: Buffer<u64>, len: usize },
}

/// The key that an array of this type holds for each row, if it is a number.
fn key_type(data_type: &DataType) -> Option<KeyType> {
    use DataType::*;
    /// The bits of an `f16`'s infinity.
    const HALF_INFINITY: u64 = 0x7C00;
    let number = match data_type {
        Float16 => NumberKind::Float(HALF_INFINITY),
        Float32 => KeyType::of::<f32>().number,
        Float64 => KeyType::of::<f64>().number,
        UInt8 | UInt16 | UInt32 | UInt64 => NumberKind::Unsigned,
        Int8 | Int16 | Int32 | Int64 | Decimal32(..) | Decimal64(..) | Decimal128(..) => NumberKind::Signed,
        Date32 | Date64 | Time32(_) | Time64(_) | Timestamp(..) | Duration(_) => NumberKind::Signed,
        _ => return None,
    };
    Some(KeyType { bytes: data_type.primitive_width()?, number, is_complex: false })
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
        let (data, layout) = match array.data_type() {
            DataType::Boolean => {
                let (bitmap, first) = bits(gpu, array.as_boolean().values())?;
                (bitmap, OwnedShape::Bits { first, len })
            }
            DataType::Utf8 => strings(gpu, array.as_string::<i32>(), OwnedShape::Strings)?,
            DataType::Binary => strings(gpu, array.as_binary::<i32>(), OwnedShape::Strings)?,
            DataType::LargeUtf8 => strings(gpu, array.as_string::<i64>(), OwnedShape::LargeStrings)?,
            DataType::LargeBinary => strings(gpu, array.as_binary::<i64>(), OwnedShape::LargeStrings)?,
            DataType::Utf8View | DataType::BinaryView => views(gpu, array)?,
            // These are all equal.
            DataType::FixedSizeBinary(0) => (gpu.zeros(len.div_ceil(8))?, OwnedShape::Bits { first: 0, len }),
            &DataType::FixedSizeBinary(width) => {
                (items(gpu, array, width as usize)?, OwnedShape::Fixed { width: width as usize })
            }
            DataType::Dictionary(..) => {
                let ranks = ranks(gpu, array.as_any_dictionary(), options, floats)?;
                options.descending = false;
                (gpu.upload(bytemuck::cast_slice(&ranks))?, OwnedShape::Keys(KeyType::of::<u32>()))
            }
            other => {
                let key_type = key_type(other).expect("the caller has checked the type");
                (items(gpu, array, key_type.bytes)?, OwnedShape::Keys(key_type))
            }
        };
        let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
        Ok(Self { data, layout, valid: nulls.map(|nulls| bits(gpu, nulls.inner())).transpose()?, options, floats })
    }

    pub fn column(&self) -> Column<'_> {
        let data = &self.data;
        let mut column = match &self.layout {
            &OwnedShape::Keys(key_type) => Column::of(data.lend(), ColumnShape::Keys(key_type)).floats(self.floats),
            &OwnedShape::Bits { first, len } => Column::bits(data, first, len),
            &OwnedShape::Fixed { width } => Column::fixed_bytes(data, width),
            OwnedShape::Strings(offsets) => Column::bytes(offsets, data),
            OwnedShape::LargeStrings(offsets) => Column::bytes(offsets, data),
            OwnedShape::Views { starts, len } => {
                Column::of(data.lend(), ColumnShape::Views { starts: starts.lend(), len: *len })
            }
        };
        if let Some((bitmap, first)) = &self.valid {
            column = column.valid(bitmap, *first);
        }
        if self.options.descending {
            column = column.descending();
        }
        if self.options.nulls_first { column.nulls_first() } else { column }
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

fn strings<T: ByteArrayType<Offset: bytemuck::Pod>>(
    gpu: &Gpu,
    array: &GenericByteArray<T>,
    layout: fn(Buffer<T::Offset>) -> OwnedShape,
) -> Result<(Buffer<u8>, OwnedShape)> {
    let offsets = array.value_offsets();
    let first = offsets[0];
    let data = gpu.upload(&array.value_data()[first.as_usize()..offsets[array.len()].as_usize()])?;
    let offsets = match first.as_usize() {
        0 => gpu.upload(offsets),
        _ => gpu.upload(&offsets.iter().map(|&offset| offset - first).collect::<Vec<_>>()),
    };
    Ok((data, layout(offsets?)))
}

/// The views and then their buffers, end to end.
fn views(gpu: &Gpu, array: &dyn Array) -> Result<(Buffer<u8>, OwnedShape)> {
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
    Ok((all, OwnedShape::Views { starts: gpu.upload(&starts[1..])?, len: data.len() }))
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
    let mut groups = gpu.zeros::<usize>(1)?;
    let sorter = DeviceTableSort::new(gpu).column(values.column());
    sorter.argsort_with_groups(&mut order, &mut offsets, &mut groups)?;

    let order = gpu.download(&order)?;
    let offsets = gpu.download(&offsets.slice(..=gpu.download(&groups)?[0])?)?;
    let mut ranks = vec![0; len];
    for (group, rank) in offsets.windows(2).zip(0..) {
        order[group[0] as usize..group[1] as usize].iter().for_each(|&value| ranks[value as usize] = rank);
    }
    Ok(dictionary.normalized_keys().into_iter().map(|key| ranks[key]).collect())
}
