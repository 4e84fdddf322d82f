//! The thresholds and launch shapes of a table's sort.

use crate::plan::device::tuning;

tuning! {
    /// The most rounds of a table's sort after the first: at least 1.
    most_table_rounds: 8,
    /// From this many rows, frequent values get short codes...
    dictionaries_from: 20_000,
    /// ...which are found in a sample of this many: a multiple of 32.
    dictionary_samples: 1024,
    /// With this many times as many rows as its limit, it sorts only those that can be kept.
    limit_from_ratio: 128,
}
