//! Items and registers for each thread that sorts rows.

use core::marker::PhantomData;

use crate::thread::{Shape, Shaped};

/// The possible numbers of items for each thread. A group's width is a power of two, so the larger counts cover the row
/// lengths between two widths. The smaller counts are for rows that one thread sorts, or that a wider group shares.
pub const fn row_shape(item_bytes: usize) -> Shape {
    match item_bytes {
        ..=4 => Shape::new(&[5, 9, 17, 21, 25, 29, 33], 64),
        5..=8 => Shape::new(&[3, 5, 9, 11, 13, 15, 17], 64),
        9..=16 => Shape::new(&[3, 5, 7, 9], 64),
        _ => Shape::new(&[3, 5], 64),
    }
}

/// [`row_shape`] as a type.
pub struct RowShape<Item>(PhantomData<Item>);

impl<Item> Shaped for RowShape<Item> {
    const SHAPE: Shape = row_shape(size_of::<Item>());
    const SPECIALISES: bool = true;
}
