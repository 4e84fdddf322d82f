//! Merge sort of one or many long segments: sort tiles on chip, then merge up to 32 runs in each pass over memory.
//!
//! | Kernel | Does |
//! | --- | --- |
//! | [`SortTiles`] | Sorts each tile, which makes it a *run* |
//! | [`SplitRuns`] | Finds how much of each run goes before each tile of the pass's output |
//! | [`MergeTiles`] | Loads what lies between two such *splits*, merges it on chip, and writes a full tile |
//! | [`MendPass`] | After a comparator's pass, copies the runs whose splits contradict each other |
//! | [`RankRuns`] | Stands for a pass in a small sort |
//!
//! The runs that merge into one are a *meeting*. With three runs, and tiles of four:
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

pub use mend::{MendPass, Receipt};
pub use merge::MergeTiles;
pub use pass::Pass;
pub use rank::RankRuns;
pub use sort::SortTiles;
pub use split::SplitRuns;
