//! A call's arrays, as kernels take them. One that the call doesn't have is null.

use warpsort_kernels::block::{Bounds, Integers, Length};
use warpsort_kernels::simt::Address;

use crate::op::{Array, Indices, Segments};

pub fn address(array: impl Into<Option<Array>>) -> Address {
    array.into().map_or(Address::NULL, |array| Address::new(array.start()))
}

pub fn integers(indices: impl Into<Option<Indices>>) -> Integers {
    let of = |Indices { array, .. }| Integers { array: address(array), bytes: array.item.size() as u32 };
    indices.into().map(of).unwrap_or_default()
}

/// The length of arrays with this `capacity`, and any count on the device.
pub fn length(capacity: usize, count: Option<Indices>) -> Length {
    let Integers { array, bytes } = integers(count);
    let is_signed = count.is_some_and(|count| count.index_type.is_signed).into();
    Length { count: array, count_bytes: bytes, is_signed, ..Length::known(capacity as u64) }
}

/// All of the segments of `len` keys, and how many are in use.
pub fn bounds(segments: &Segments, len: usize) -> (Bounds, Length) {
    let Integers { array: begins, bytes: offset_bytes } = integers(segments.begins);
    let offset_type = segments.begins.index_type;
    let bounds = Bounds {
        begins,
        ends: segments.ends.map_or(begins.at(offset_bytes.into()), |ends| address(ends.array)),
        count: segments.len() as u64,
        len: len as u64,
        limit: offset_type.largest.min(len as u64),
        offset_bytes,
        signed: offset_type.is_signed.into(),
        chained: segments.ends.is_none().into(),
    };
    (bounds, length(segments.len(), segments.count))
}
