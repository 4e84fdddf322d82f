//! The thresholds and launch shapes of the merge sort.

use crate::plan::device::tuning;

tuning! {
    /// The cap on a grid over the tiles of long segments, in multiples of the blocks that the card runs at once.
    /// Several waves balance the load, since blocks get unequal work.
    tile_waves: 8,
    /// Threads in a block of the merge sort.
    merge_threads: 256,
    /// The most merge levels in one pass, whose fan-in is `2^merge_levels`.
    merge_levels: [3, 4, 4],
    /// Up to this many items, one block sorts everything.
    single_block_items: 2048,
    /// Up to this many bytes, one launch sorts tiles and a second ranks every item in all of them.
    rank_sort_bytes: [256 << 10, 512 << 10, 768 << 10],
    /// The number of tiles in a sort by ranks: at most 32.
    rank_sort_runs: 16,
    /// Up to this many bytes a sort is *small*: the data stays in cache and launch latency dominates. Passes are then
    /// two-way, and each block finds its own splits.
    small_sort_bytes: [2 << 20, 4 << 20, 16 << 20],
    /// The items in the shortest tile of a small sort.
    small_tile_items: 2048,
    /// The bytes in the longest tile of a small sort.
    small_tile_bytes: [32 << 10, 32 << 10, 64 << 10],
    /// Threads in a block of a small sort, while each multiprocessor has at most two tiles.
    small_sort_threads: [256, 256, 512],
}
