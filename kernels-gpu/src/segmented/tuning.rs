//! Items and registers for each thread of the segmented sort's tiers.

use core::marker::PhantomData;

use crate::order::DeviceOrder;
use crate::thread::{Shape, Shaped, Slot, Tag};

/// The warp and block tiers. Group widths are powers of two, so these counts span a factor of about two, to fit the
/// lengths in between. They are odd to avoid bank conflicts.
pub const fn tier_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[17, 21, 25, 29, 33], 64),
        5..=8 => Shape::new(&[9, 11, 13, 15, 17], 64),
        9..=16 => Shape::new(&[5, 7, 9], 64),
        17..=32 => Shape::new(&[3, 5], 80),
        33..=64 => Shape::new(&[3], 128),
        _ => Shape::new(&[1], 255),
    }
}

/// The warp tier's register cap. It needs more registers to track several segments, and its small blocks lose little
/// occupancy by them.
pub const fn warp_tier_registers(item_bytes: usize) -> u32 {
    if matches!(item_bytes, 5..=16) { 80 } else { tier_shape(item_bytes).registers }
}

/// The tier in which one thread sorts a whole segment.
pub const fn tiny_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::up_to(20, 48),
        5..=8 => Shape::up_to(20, 80),
        9..=16 => Shape::up_to(8, 64),
        17..=32 => Shape::up_to(4, 80),
        33..=64 => Shape::up_to(2, 128),
        _ => Shape::new(&[1], 255),
    }
}

/// [`SortPacked`](super::SortPacked), which keeps the items per thread low for the sake of latency.
pub const fn packed_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=16 => Shape::new(&[3, 5, 9], 64),
        _ => tier_shape(item_bytes),
    }
}

/// [`packed_shape`] as a type.
pub struct PackedShape<O, T>(PhantomData<(O, T)>);

impl<O: DeviceOrder, T: Tag> Shaped for PackedShape<O, T> {
    const SHAPE: Shape = packed_shape(size_of::<Slot<O::Key, T>>());
}

/// [`tier_shape`] as a type.
pub struct TierShape<O, T>(PhantomData<(O, T)>);

impl<O: DeviceOrder, T: Tag> Shaped for TierShape<O, T> {
    const SHAPE: Shape = tier_shape(size_of::<Slot<O::Key, T>>());
    const SPECIALISES: bool = true;
}

/// [`tiny_shape`] as a type.
pub struct TinyShape<O, T>(PhantomData<(O, T)>);

impl<O: DeviceOrder, T: Tag> Shaped for TinyShape<O, T> {
    const SHAPE: Shape = tiny_shape(size_of::<Slot<O::Key, T>>());
}
