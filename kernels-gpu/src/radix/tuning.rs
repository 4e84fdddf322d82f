//! Items and registers for each thread of the radix sort.

use core::marker::PhantomData;

use crate::order::DeviceOrder;
use crate::thread::{Shape, Shaped, Slot, Tag};

/// For keys that are too large for rounds.
const UNUSED: Shape = Shape::new(&[1], 32);

/// A thread of a round holds each item and its digit. Longer tiles make longer runs, and shorter ones spread a small sort over
/// the card.
pub const fn round_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[4, 8, 16, 24], 64),
        5..=8 => Shape::new(&[4, 8, 12, 16], 64),
        9..=12 => Shape::new(&[4, 8, 12], 64),
        13..=16 => Shape::new(&[4, 8], 64),
        17..=20 => Shape::new(&[4, 6], 64),
        _ => UNUSED,
    }
}

/// A thread of a sweep has the most that one of a round has.
pub const fn sweep_shape(item_bytes: usize) -> Shape {
    let shape = round_shape(item_bytes);
    Shape::new(&[shape.most()], shape.registers)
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

/// A thread's share of a sample that its block sorts.
pub const fn sample_shape(code_bytes: usize) -> Shape {
    match code_bytes {
        ..=8 => Shape::new(&[3, 5, 9], 64),
        9..=16 => Shape::new(&[3, 5, 9], 128),
        _ => UNUSED,
    }
}

/// Names a function of an item's size as a type.
macro_rules! shapes {
    ($($name:ident: $shape:ident;)*) => {$(
        #[doc = concat!("[`", stringify!($shape), "`] as a type.")]
        pub struct $name<O, T>(PhantomData<(O, T)>);

        impl<O: DeviceOrder, T: Tag> Shaped for $name<O, T> {
            const SHAPE: Shape = $shape(size_of::<Slot<O::Key, T>>());
        }
    )*};
}

shapes! {
    RoundShape: round_shape;
    SweepShape: sweep_shape;
    FinishShape: finish_shape;
    SampleShape: sample_shape;
}

/// The keys that a thread has in flight while it counts their digits.
pub(super) struct CountShape<Key>(PhantomData<Key>);

impl<Key> Shaped for CountShape<Key> {
    const SHAPE: Shape = Shape::new(&[64 / size_of::<Key>() as u32], 48);
}
