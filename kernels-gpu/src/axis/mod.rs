//! Sorting and selection in rows of one length, which need no binning. Rows beyond a block go to the radix sort.

mod moves;
mod rows;
mod select;
pub mod tuning;

pub use moves::{Dimension, MoveRows, Side};
pub use rows::{Rows, SortNarrowRows, SortRows};
pub use select::Select;
