//! Run-length encoding and reduction by key. A *run* is a longest range of consecutive keys that tie, its first item is
//! its *head*, and its *number* is its index among the runs.
//!
//! ```text
//! keys      7  7  9  4  4  4      unique    7  9  4
//! heads     1  0  1  1  0  0      offsets   0  2  3  6
//! values    1  2  5  1  1  2      sums      3  5  4
//! ```
//!
//! [`FindRuns`] is compiled for each order on keys. It computes the head flags, scans them to number the runs, and
//! writes the runs' keys, offsets and lengths. For a reduction it also stores the head flags, one bit for each item.
//! [`ReduceRuns`], which is compiled for each type of values, then does a segmented reduction with those flags. So no
//! kernel is compiled for a pair of types.

mod counted;
mod edges;
mod find;
mod list;
mod reduce;
mod reducer;

pub use counted::ListCounted;
pub use find::{FindRuns, Heads};
pub use list::RunList;
pub use reduce::ReduceRuns;
pub use reducer::{BitReducer, FloatSum, HalfSum, Reducer};
