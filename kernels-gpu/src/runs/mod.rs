//! Runs of keys that tie. A run's first item is its *head*.
//!
//! ```text
//! keys      7  7  9  4  4  4      unique    7  9  4
//! heads     1  0  1  1  0  0      offsets   0  2  3  6
//! values    1  2  5  1  1  2      sums      3  5  4
//! ```
//!
//! One kernel knows the keys and their order. It finds and numbers the heads, and writes all that follows from those. For
//! a reduction it also leaves one bit an item, which says whether that is a head. A kernel that knows only the values' type
//! then reduces the runs. So no kernel is compiled for a pair of types.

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
