//! The shapes of the radix sort's kernels: the numbers of items that a thread may hold, and its limit on registers.

use core::marker::PhantomData;

use crate::order::DeviceOrder;
use crate::thread::{Shape, Shaped, Slot, Tag};

/// A placeholder for keys that are too large for rounds, whose kernels compile to nothing.
const UNUSED: Shape = Shape::new(&[1], 32);

/// A thread of a round holds each item and its digit. Longer tiles make longer runs to gather, and shorter ones spread
/// a small sort over the card.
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

/// A thread of a sweep always holds the largest number of items in [`round_shape`].
pub const fn sweep_shape(item_bytes: usize) -> Shape {
    let shape = round_shape(item_bytes);
    Shape::new(&[shape.most()], shape.registers)
}

/// A thread of the finish holds a word for each item. With 12, four times an odd number, threads can move their
/// consecutive words 16 bytes at a time with no bank conflicts.
pub const fn finish_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[12], 40),
        5..=8 => Shape::new(&[12], 48),
        9..=12 => Shape::new(&[12], 64),
        _ => Shape::new(&[12], 96),
    }
}

/// The samples that a thread holds while its block chooses a bucket's digit.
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

/// The keys that a thread of the survey loads at once: 64 bytes of them.
pub(super) struct CountShape<Key>(PhantomData<Key>);

impl<Key> Shaped for CountShape<Key> {
    const SHAPE: Shape = Shape::new(&[64 / size_of::<Key>() as u32], 48);
}
