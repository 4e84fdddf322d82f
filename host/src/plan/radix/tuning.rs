//! The thresholds and launch shapes of the radix sort.

use crate::plan::device::tuning;

tuning! {
    /// Below this many bytes, an array that takes no single launch goes to the merge sort.
    radix_from_bytes: 2 << 20,
    /// Keys of 8 bits without values are counted from this many, and those of 16 bits from twice as many.
    tally_from_items: 500_000,
    /// Above this many items, times the square of the code's bytes up to four, an array that fits on chip sorts in one
    /// launch.
    resident_from_items: 4500,
    /// Threads in a block of that launch...
    resident_threads: [256, 512, 512],
    /// ...while they have up to this many items each...
    resident_items: 16,
    /// ...and beyond that.
    most_resident_threads: [512, 512, 1024],
    /// The rounds are faster than more of its passes than this...
    most_resident_passes: 6,
    /// ...from this many items.
    leave_from_items: 350_000,
    /// Threads in a block of the survey.
    survey_threads: 256,
    /// Threads in a block of the sweeps: 256, 512 or 1,024.
    sweep_threads: [256, 256, 512],
    /// The same for items above 4 bytes, whose runs would otherwise be too short to fill sectors.
    wide_sweep_threads: [256, 256, 1024],
    /// How many tiles ahead they prefetch.
    sweep_ahead: 32,
    /// An array in which up to this many bytes vary is sorted by sweeps.
    most_sweeps: 3,
    /// Below this many items, one more byte may vary.
    one_more_sweep_below: 1 << 23,
    /// In keys that pack several fields, this many may.
    most_packed_sweeps: 6,
    /// Rounds are planned to settle this many bits each: at most 8. Tests lower it, so that short arrays take several rounds.
    round_bits: 8,
    /// Threads in a block of a round's scatter: 256, 512 or 1,024.
    scatter_threads: [256, 256, 512],
    /// The same where items above 4 bytes go to many digits, whose runs would otherwise be too short to fill sectors.
    wide_scatter_threads: [256, 256, 1024],
    /// A round has at least this many stretches, if it has as many sections.
    stretches: [256, 256, 512],
    /// Threads in a block of its finish.
    finish_threads: [256, 384, 512],
    /// The most, where that saves a second round or a bucket came out too long.
    most_finish_threads: 1024,
    /// Its threads for items of 8 bytes, whose blocks would otherwise leave too little cache for their loads...
    lean_finish_threads: [256, 384, 416],
    /// ...from this many items.
    lean_finish_from: 1 << 23,
    /// The finish's buckets are meant to be this long...
    bucket_items: 4400,
    /// ...or this full, if that is less.
    bucket_percent: 84,
    /// Threads in a block that counts narrow keys.
    tally_threads: 1024,
}
