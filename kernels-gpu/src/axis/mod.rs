//! Sorting in rows of one length, which need no binning. Long rows are sorted by the radix sort.

mod moves;
mod rows;
pub mod tuning;

pub use moves::{Dimension, MoveRows, Side};
pub use rows::{Rows, SortNarrowRows, SortRows};
