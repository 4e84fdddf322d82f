//! Items and registers for each thread of the radix sort.

use core::marker::PhantomData;

use crate::order::KeyOrder;
use crate::thread::{Shape, Shaped, Slot, Tag};

/// A thread of the scatter holds each item and its rank.
pub const fn scatter_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[16], 64),
        5..=8 => Shape::new(&[12], 64),
        9..=12 => Shape::new(&[9], 64),
        _ => Shape::new(&[6], 64),
    }
}

/// The finish keeps its state in shared memory. Registers matter only where it falls back to merging.
pub const fn finish_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[9, 17, 21], 80),
        5..=12 => Shape::new(&[5, 9, 11], 64),
        _ => Shape::new(&[3, 7], 64),
    }
}

/// [`scatter_shape`] as a type.
pub struct ScatterShape<O, T>(PhantomData<(O, T)>);

impl<O: KeyOrder, T: Tag> Shaped for ScatterShape<O, T> {
    const SHAPE: Shape = scatter_shape(size_of::<Slot<O::Key, T>>());
}

/// [`finish_shape`] as a type.
pub struct FinishShape<O, T>(PhantomData<(O, T)>);

impl<O: KeyOrder, T: Tag> Shaped for FinishShape<O, T> {
    const SHAPE: Shape = finish_shape(size_of::<Slot<O::Key, T>>());
    const SPECIALISES: bool = true;
}
