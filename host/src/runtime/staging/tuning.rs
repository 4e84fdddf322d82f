//! The sizes and the threads of copies between the host and the device.

use crate::plan::tuning;

tuning! {
    /// The driver copies up to this much ordinary host memory by itself. A host sort of as much takes one wait.
    direct_bytes: 512 << 10,
    /// The most threads that copy one array.
    copy_threads: 12,
    /// They take parts of at least this size...
    shortest_part_bytes: 256 << 10,
    /// ...and at most this.
    longest_part_bytes: 1 << 20,
    /// A host sort in pieces has this many on the device at once.
    pieces_at_once: 3,
}
