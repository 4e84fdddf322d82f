//! The thresholds and launch shapes of searches and joins.

use crate::plan::device::tuning;

tuning! {
    /// Threads in a block that searches for unsorted needles.
    search_threads: 512,
    /// The most shared memory for such a block's sample of the haystack.
    search_top_bytes: 16 << 10,
    /// The smallest haystack that gets an index.
    index_from_bytes: 2 << 20,
    /// The cache drops a level of the index first if it is larger than this percentage of the cache.
    cached_percent: 200,
    /// From this many needles, a few are searched first, to see whether an index would pay.
    probe_from_needles: 1 << 23,
    /// In a haystack of this many MiB, many needles are sorted first.
    sort_needles_from_mib: 4096,
    /// From this many needles of 8 or 16 bits, their answers are looked up in a table.
    lookup_from_needles: 100_000,
    /// A haystack of up to this size is searched in shared memory...
    held_haystack_bytes: [31 << 10, 48 << 10, 100 << 10],
    /// ...from this many needles.
    held_from_needles: 1 << 17,
    /// The fewest threads in a block of that search, if it has the needles.
    row_search_threads: 256,
    /// How many times those blocks may fill the card.
    row_search_waves: 64,
    /// In rows with fewer needles than this, each thread searches alone...
    least_task_needles: 128,
    /// ...unless there are at most this many rows for each multiprocessor.
    few_rows_each: 2,
    /// So it does in a single haystack, below this many needles.
    alone_below_needles: 1 << 17,
    /// How many times the threads that search alone may fill the card.
    alone_waves: 3,
    /// A block samples this many keys of a long row for every hundred of its needles...
    row_samples_percent: 200,
    /// ...and at least this many.
    least_row_samples: 256,
    /// The long rows that are searched at once fill one part in this many of the cache.
    cache_to_rows: 6,
    /// Fewer sorted needles than this are searched like any others.
    sorted_from_needles: 2048,
    /// Threads in a block that searches for sorted needles.
    sorted_threads: 256,
    /// Shared memory for such a block's bracket.
    bracket_bytes: [15 << 10, 24 << 10, 44 << 10],
    /// The most needles for each thread of such a block.
    needles_per_thread: 8,
    /// With more haystack than this for each sorted needle, reading all of it costs more than probing it.
    sparse_from_bytes: 256,
    /// Sparse needles share one sample of their bracket among this many.
    sparse_needles_per_sample: 4,
    /// Up to this many blocks for each multiprocessor find their own brackets, which saves a launch.
    own_bracket_blocks: 8,
    /// The pairs and needles that a block of a join takes.
    join_steps: 4096,
}
