//! The thresholds and launch shapes of a table's sort.

use crate::plan::device::tuning;

tuning! {
    /// The most stages of a table's sort after the first: at least 1.
    most_table_rounds: 8,
    /// From this many rows, frequent values are dictionary encoded...
    dictionaries_from: 20_000,
    /// ...and they are found in a sample of this many rows: a multiple of 32.
    dictionary_samples: 1024,
    /// With at least this many times as many rows as its limit, a table is first narrowed to the rows that can be kept.
    limit_from_ratio: 128,
}
