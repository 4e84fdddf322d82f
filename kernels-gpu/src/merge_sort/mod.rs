//! Multiway merge sort of one array or of many long segments: sort tiles on chip, then merge up to 32 sorted runs into
//! one in each pass over memory.
//!
//! The kernels are:
//!
//! | Kernel | Does |
//! | --- | --- |
//! | [`SortTiles`] | Sorts each tile, which makes it a run |
//! | [`SplitRuns`] | Partitions a pass: finds how many items of each run precede each tile of the output |
//! | [`MergeTiles`] | Loads what lies between two such *splits*, merges it on chip, and writes one output tile |
//! | [`MendPass`] | After a pass with a user's comparator, repairs any merge whose splits contradict each other |
//! | [`RankRuns`] | Replaces all passes in a small sort: each item finds its final position by binary searches |
//!
//! The runs that a pass merges into one are a *run set*, and their number is the fan-in. A split is merge path's
//! partition, generalised from two runs to a run set. With three runs, and tiles of four:
//!
//! ```text
//! runs          1 4 7 9    2 3 5 8    0 6 10 11
//! split 1       1          2          1           these counts add up to a tile
//! split 2       3          3          2
//! second tile     4 7          5        6         merges to 4 5 6 7
//! ```
//!
//! Ties go to the earlier run, so the sort is stable.

mod mend;
mod merge;
mod pass;
mod rank;
mod sort;
mod split;
pub mod tuning;

pub use mend::{MendPass, SplitRecord};
pub use merge::MergeTiles;
pub use pass::Pass;
pub use rank::RankRuns;
pub use sort::SortTiles;
pub use split::SplitRuns;
