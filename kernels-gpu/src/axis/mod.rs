//! Sorting along an axis of a tensor. Its *rows* all have one length, so unlike segments they need not be grouped by
//! size.
//!
//! [`SortRows`] and [`SortNarrowRows`] sort *packed* rows, which lie end to end, if a row fits a block. Longer rows go
//! to the radix sort. For any other layout, [`MoveRows`] first packs a batch of rows, and afterwards unpacks the
//! results. Along axis 0 of a 3 × 2 matrix:
//!
//! ```text
//! tensor   5 1     packed   5 2 4   sorted   2 4 5   result   2 0
//!          2 9              1 9 0            0 1 9            4 1
//!          4 0                                                5 9
//! ```

mod moves;
mod rows;
pub mod tuning;

pub use moves::MoveRows;
pub use rows::{Rows, SortNarrowRows, SortRows};
