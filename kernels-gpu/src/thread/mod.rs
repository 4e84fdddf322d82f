//! What one thread does alone: hold items in registers, sort them, and merge its share of two runs.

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

/// The first index in `low..high` for which `is_before` is false, or `high`. In range whatever `is_before` answers.
#[inline(always)]
pub fn partition_point(mut low: u32, mut high: u32, is_before: impl Fn(u32) -> bool) -> u32 {
    while low < high {
        let middle = (low + high) / 2;
        (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
    }
    low
}
