//! Sorting and selection in rows of one length, which need no binning. Long rows are sorted by the radix sort.

mod classes;
mod moves;
mod partition;
mod piece;
mod pivot;
mod rows;
mod select;
pub mod tuning;

pub use moves::{Dimension, MoveRows, Side};
pub use partition::{ChoosePivots, CountClasses, Level, Open, PlaceClasses, SettleRows};
pub use rows::{Rows, SortNarrowRows, SortRows};
pub use select::Select;
