//! The thresholds and launch shapes of searches and joins.

use crate::plan::device::tuning;

tuning! {
    /// Threads in a block that searches for unsorted needles.
    search_threads: 512,
    /// The most shared memory for such a block's sample of the haystack.
    search_top_bytes: 16 << 10,
    /// The smallest haystack that gets an index.
    index_from_bytes: 2 << 20,
    /// A level of the index is read with a hint to evict it first if it is larger than this percentage of the cache.
    cached_percent: 200,
    /// From this many needles, a few are searched first, to see whether an index would pay.
    probe_from_needles: 1 << 23,
    /// In a haystack of at least this many MiB, dense needles are sorted first.
    sort_needles_from_mib: 4096,
    /// From this many needles of 8 or 16 bits, their answers are looked up in a table.
    lookup_from_needles: 100_000,
    /// A haystack of up to this size is searched in shared memory...
    held_haystack_bytes: [31 << 10, 48 << 10, 100 << 10],
    /// ...from this many needles.
    held_from_needles: 1 << 17,
    /// The fewest threads in a block of that search, if it has the needles.
    row_search_threads: 256,
    /// The most waves of those blocks.
    row_search_waves: 64,
    /// In rows with fewer needles than this, each thread does a plain binary search...
    least_task_needles: 128,
    /// ...unless there are at most this many rows for each multiprocessor.
    few_rows_each: 2,
    /// A single haystack gets that plain search below this many needles.
    alone_below_needles: 1 << 17,
    /// The most waves of blocks in the plain search.
    alone_waves: 3,
    /// A block samples this many keys of a long row for every hundred of its needles...
    row_samples_percent: 200,
    /// ...and at least this many.
    least_row_samples: 256,
    /// The long rows that are searched at once take at most the cache's size divided by this.
    cache_to_rows: 6,
    /// Fewer sorted needles than this are searched like any others.
    sorted_from_needles: 2048,
    /// Threads in a block that searches for sorted needles.
    sorted_threads: 256,
    /// Shared memory for such a block's bracket, which is its range of the haystack.
    bracket_bytes: [15 << 10, 24 << 10, 44 << 10],
    /// The most needles for each thread of such a block.
    needles_per_thread: 8,
    /// With more bytes of haystack than this for each sorted needle, the needles are sparse: brackets are sampled, and
    /// not read whole.
    sparse_from_bytes: 256,
    /// A sparse bracket's sample has one key for this many needles.
    sparse_needles_per_sample: 4,
    /// Up to this many blocks for each multiprocessor find their own brackets, which saves a launch.
    own_bracket_blocks: 8,
    /// The steps of the merge path, pairs and needles together, that a block of a join takes.
    join_steps: 4096,
}
