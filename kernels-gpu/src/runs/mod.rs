//! Runs of keys that tie. A run's first item is its *head*.
//!
//! One kernel knows the keys and their order. It finds and numbers the heads, and writes all that follows from those. For
//! a reduction it also leaves one bit an item, which says whether that is a head. Kernels that know only the values' type
//! then reduce the runs. So no kernel is compiled for a pair of types.

mod find;
mod reduce;
mod reducer;

pub use find::{FindRuns, Heads};
pub use reduce::{JoinStretches, ReduceRuns};
pub use reducer::{BitReducer, FloatSum, HalfSum, Reducer};
