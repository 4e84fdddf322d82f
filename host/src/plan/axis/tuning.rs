//! The thresholds and launch shapes of the choice of a method for rows.

use crate::plan::device::tuning;

tuning! {
    /// The fewest threads in a block that sorts rows.
    least_row_threads: 128,
    /// The most threads in a block that sorts a row.
    most_row_threads: 1024,
    /// Few rows have wider groups, until each multiprocessor has this many threads.
    spread_row_threads: 512,
    /// From this length, rows of even keys are sorted by their codes, unless a key shares a word with its index...
    radix_rows_from: 280,
    /// ...in jobs of this many items, for which it pays to find out whether they are even.
    probe_rows_from: 2_000_000,
    /// Rows up to this long are sorted instead of partitioned...
    select_from: 256,
    /// ...instead of searched for their least items...
    top_from: 128,
    /// ...with this many more for each of a small k...
    top_from_per_k: 3,
    /// ...and instead of searched for the key at one rank...
    ranks_from: 1024,
    /// ...or up to this many times as long, for those at several.
    several_ranks_factor: 12,
    /// A single row is sorted instead of partitioned from this length...
    sorted_row_from: 230_000,
    /// ...to this.
    sorted_row_below: 500_000,
}
