//! What several threads do together, from part of a warp up to a block.

mod members;
mod search;
mod sort;

pub use members::{Group, Seams};
pub use search::warp_partition_point;
pub use sort::{group_merge_sort, sort_unless_sorted, tile_bytes};
