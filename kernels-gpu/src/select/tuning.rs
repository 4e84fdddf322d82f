//! Items and registers for each thread that selects.

use core::marker::PhantomData;

use crate::thread::{Shape, Shaped};

/// A thread's slots in the tile of a radix select. There are fewer than 32, so that a word has a bit for each. A thread
/// reads them in an odd number of accesses, so that there are no bank conflicts.
pub const fn select_shape(code_bytes: usize) -> Shape {
    match code_bytes {
        ..=4 => Shape::new(&[4, 12, 20, 28], 64),
        5..=8 => Shape::new(&[3, 7, 11, 15], 64),
        _ => Shape::new(&[3, 5, 7], 64),
    }
}

/// The items for each thread when a block merge sorts its list. An item is a code and an index.
#[inline(always)]
pub const fn candidate_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=8 => Shape::new(&[3, 5, 9, 13, 17], 64),
        9..=12 => Shape::new(&[3, 5, 9], 64),
        _ => Shape::new(&[3, 5], 64),
    }
}

/// [`select_shape`] as a type.
pub struct SelectShape<Code>(PhantomData<Code>);

impl<Code> Shaped for SelectShape<Code> {
    const SHAPE: Shape = select_shape(size_of::<Code>());
}

/// [`candidate_shape`] as a type.
pub struct CandidateShape<Code>(PhantomData<Code>);

impl<Code> Shaped for CandidateShape<Code> {
    const SHAPE: Shape = candidate_shape(size_of::<Code>() + 4);
}

/// The number of scalar loads of keys that a thread has in flight.
pub struct LoadShape<Code>(PhantomData<Code>);

impl<Code> Shaped for LoadShape<Code> {
    const SHAPE: Shape = Shape::new(&[if size_of::<Code>() <= 8 { 8 } else { 4 }], 64);
}
