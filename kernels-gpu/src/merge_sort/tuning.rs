//! Items and registers for each thread of the merge sort. The host's tuning table picks threads and fan-in.

use core::marker::PhantomData;

use crate::order::DeviceOrder;
use crate::thread::{Shape, Shaped, Slot, Tag};

/// Items per thread are odd, which avoids bank conflicts in the blocked arrangement. The small counts spread a short
/// input over more threads, for lower latency.
pub const fn shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[5, 9, 17, 23, 31], 64),
        5..=8 => Shape::new(&[5, 9, 13, 17], 64),
        9..=12 => Shape::new(&[5, 9, 13], 80),
        13..=16 => Shape::new(&[5, 9], 80),
        17..=32 => Shape::new(&[3, 7], 96),
        33..=64 => Shape::new(&[3], 128),
        _ => Shape::new(&[1], 255),
    }
}

/// [`shape`] as a type.
pub struct MergeShape<O, T>(PhantomData<(O, T)>);

impl<O: DeviceOrder, T: Tag> Shaped for MergeShape<O, T> {
    const SHAPE: Shape = shape(size_of::<Slot<O::Key, T>>());
}
