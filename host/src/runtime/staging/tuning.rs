//! The sizes and the threads of copies between the host and the device.

use crate::plan::tuning;

tuning! {
    /// Up to this much pageable host memory is copied by the driver, without staging. A host sort of this size is a
    /// single job with one wait.
    direct_bytes: 512 << 10,
    /// The most threads that copy one array.
    copy_threads: 12,
    /// Each thread copies parts of at least this size...
    shortest_part_bytes: 256 << 10,
    /// ...and at most this.
    longest_part_bytes: 1 << 20,
    /// A host sort in pieces has this many on the device at once.
    pieces_at_once: 3,
}
