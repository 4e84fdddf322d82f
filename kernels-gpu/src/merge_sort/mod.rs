//! Merge sort of one or many long segments: sort tiles on chip, then merge up to 32 runs in each pass over memory.

mod list;
mod merge;
mod rank;
mod sort;
mod split;
mod tiles;
pub mod tuning;

pub use list::TileList;
pub use merge::MergeTiles;
pub use rank::RankRuns;
pub use sort::SortTiles;
pub use split::SplitRuns;
pub use tiles::{Pass, TileInfo, Tiles};
