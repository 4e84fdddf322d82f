//! The thresholds and launch shapes of the scan.

use crate::plan::device::tuning;

tuning! {
    /// Threads in a block that sums lengths.
    scan_threads: 256,
}
