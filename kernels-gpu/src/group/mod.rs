//! What several threads do together, from part of a warp up to a block.

mod search;
mod sort;

pub use search::warp_partition_point;
pub use sort::{Group, group_merge_sort, tile_bytes};
