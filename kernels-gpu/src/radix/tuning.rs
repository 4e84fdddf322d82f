//! Items and registers for each thread of the radix sort.

use core::marker::PhantomData;

use crate::order::DeviceOrder;
use crate::thread::{Shape, Shaped, Slot, Tag};

/// A thread of the scatter holds each item and its digit.
pub const fn scatter_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[16], 64),
        5..=8 => Shape::new(&[12], 64),
        9..=12 => Shape::new(&[10], 64),
        _ => Shape::new(&[6], 64),
    }
}

/// So does a thread of a sweep. Longer tiles write longer runs, and look back less often.
pub const fn sweep_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[24], 64),
        5..=8 => Shape::new(&[16], 64),
        9..=12 => Shape::new(&[12], 64),
        13..=16 => Shape::new(&[8], 64),
        _ => Shape::new(&[6], 64),
    }
}

/// A thread of the finish holds a word for each item. Four times an odd count lets it move them 16 bytes at a time with
/// no bank conflicts.
pub const fn finish_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[12], 40),
        5..=8 => Shape::new(&[12], 48),
        9..=12 => Shape::new(&[12], 64),
        _ => Shape::new(&[12], 96),
    }
}

/// [`scatter_shape`] as a type.
pub struct ScatterShape<O, T>(PhantomData<(O, T)>);

impl<O: DeviceOrder, T: Tag> Shaped for ScatterShape<O, T> {
    const SHAPE: Shape = scatter_shape(size_of::<Slot<O::Key, T>>());
}

/// [`sweep_shape`] as a type.
pub struct SweepShape<O, T>(PhantomData<(O, T)>);

impl<O: DeviceOrder, T: Tag> Shaped for SweepShape<O, T> {
    const SHAPE: Shape = sweep_shape(size_of::<Slot<O::Key, T>>());
}

/// [`finish_shape`] as a type.
pub struct FinishShape<O, T>(PhantomData<(O, T)>);

impl<O: DeviceOrder, T: Tag> Shaped for FinishShape<O, T> {
    const SHAPE: Shape = finish_shape(size_of::<Slot<O::Key, T>>());
}

/// The keys that a thread has in flight while it counts their digits.
pub(super) struct CountShape<Key>(PhantomData<Key>);

impl<Key> Shaped for CountShape<Key> {
    const SHAPE: Shape = Shape::new(&[64 / size_of::<Key>() as u32], 48);
}
