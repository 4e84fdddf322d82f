//! Cooperative building blocks for a *group*: consecutive threads, from one lane up to a whole block, that sort or
//! search together. A group's *width* is its number of threads, and is a run-time value.

mod members;
mod search;
mod sort;

pub use members::{Group, Seams};
pub use search::warp_partition_point;
pub use sort::{group_merge_sort, sort_unless_sorted, tile_bytes};
