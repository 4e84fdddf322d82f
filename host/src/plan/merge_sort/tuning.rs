//! The thresholds and launch shapes of the merge sort.

use crate::plan::device::tuning;

tuning! {
    /// How many times a grid over the tiles of long segments may fill the card. Its blocks have uneven work.
    tile_waves: 8,
    /// Threads in a block of the merge sort.
    merge_threads: 256,
    /// The most merge levels in one pass: its fan-in is two to this power.
    merge_levels: [3, 4, 4],
    /// Up to this many items, one block sorts everything.
    single_block_items: 2048,
    /// Up to this many bytes, one launch sorts tiles and a second ranks every item in all of them.
    rank_sort_bytes: [256 << 10, 512 << 10, 768 << 10],
    /// The number of such tiles: at most 32.
    rank_sort_runs: 16,
    /// Up to this many bytes, the data stays in cache and latency rules: passes are two-way, and find their own splits.
    small_sort_bytes: [2 << 20, 4 << 20, 16 << 20],
    /// The shortest tile of such a sort.
    small_tile_items: 2048,
    /// The size of its longest tile.
    small_tile_bytes: [32 << 10, 32 << 10, 64 << 10],
    /// Threads in a block of such a sort, while each multiprocessor has only one.
    small_sort_threads: [256, 256, 512],
}
