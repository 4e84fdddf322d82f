//! The crossover points and launch shapes by which a method is chosen for rows.

use crate::plan::device::tuning;

tuning! {
    /// The fewest threads in a block that sorts rows.
    least_row_threads: 128,
    /// The most threads in a block that sorts a row.
    most_row_threads: 1024,
    /// Few rows have wider groups, until each multiprocessor has this many threads.
    spread_row_threads: 512,
    /// From this length, rows of evenly distributed keys of more than two bytes are sorted by code...
    radix_rows_from: 280,
    /// ...in jobs of at least this many items, where the probe for that distribution pays off.
    probe_rows_from: 2_000_000,
    /// A partition sorts rows of up to this length.
    select_from: 256,
    /// A top-k sorts rows of up to this length...
    top_from: 128,
    /// ...plus this many times k, if k is small.
    top_from_per_k: 3,
    /// A search for the key at one rank sorts rows of up to this length...
    ranks_from: 1024,
    /// ...and a search for several ranks sorts rows up to this many times as long.
    several_ranks_factor: 12,
    /// A single row is sorted instead of partitioned from this length...
    sorted_row_from: 230_000,
    /// ...to this.
    sorted_row_below: 500_000,
}
