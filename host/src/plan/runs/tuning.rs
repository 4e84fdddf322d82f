//! The thresholds and launch shapes of the calls on runs.

use crate::plan::device::tuning;

tuning! {
    /// Threads in a block that finds runs, at least 64. A long array gets twice as many.
    run_threads: 256,
    /// Below this many bytes of keys, a reduction reads them twice, and so needs no look-back.
    late_list_below_bytes: [1 << 20, 4 << 20, 10 << 20],
    /// The most stretches of a reduction. This decides the order of float sums, so it is the same on every card.
    most_stretches: 8192,
}
