//! Thread-level building blocks: hold items in registers, sort them, and merge one thread's share of two sorted runs.
//!
//! An *item* is a key with its [`Tag`]. A thread's *share* of a tile is the consecutive slots that it owns in the
//! blocked arrangement. A *broken* order is a comparator that is not a strict weak order: the output is then in no
//! particular order, but it is still a permutation of the input.

mod item;
mod merge;
mod network;
mod rank;
mod registers;
mod sort;

pub use item::{Item, Slot, Tag, Tile};
pub use merge::Runs;
pub use rank::sort_by_counting;
pub use registers::{Count, Registers, Shape, Shaped};
pub use sort::sort_share;

/// Binary search: the first index in `low..high` for which `is_before` is false, or `high`. The result is in
/// `low..=high` whatever `is_before` answers.
#[inline(always)]
pub fn partition_point(mut low: u32, mut high: u32, is_before: impl Fn(u32) -> bool) -> u32 {
    while low < high {
        let middle = (low + high) / 2;
        (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}
