//! The one scan over a whole array, and the kernel that only sums with it.
//!
//! A block scans its tile on chip, and learns from a [`Chain`](crate::block::Chain) what all earlier tiles add up to. So one launch reads and
//! writes each item once. Runs, joins and a table's ties number their items this way too.
//!
//! ```text
//! lengths   3  0  2  |  4  1
//! in tile   0  3  3  |  0  4      the first tile publishes 5
//! offsets   0  3  3  |  5  9  10
//! ```

mod sum;

pub use sum::{ExclusiveSum, Sum};
