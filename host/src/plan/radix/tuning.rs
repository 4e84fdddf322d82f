//! The thresholds and launch shapes of the radix sort.

use crate::plan::device::tuning;

tuning! {
    /// Below this many items, an array goes to the merge sort, which has fewer launches.
    radix_from_items: 30_000,
    /// Keys of 8 bits without values are counted from this many, and those of 16 bits from twice as many.
    tally_from_items: 500_000,
    /// Threads in a block that counts narrow keys.
    tally_threads: 1024,

    /// An array in which up to this many bytes vary is sorted by sweeps.
    most_sweeps: 3,
    /// Codes of one byte take a sweep from this many items...
    one_sweep_from: 16_000,
    /// ...those of two bytes take two from this many...
    two_sweeps_from: 600_000,
    /// ...and wider ones are surveyed from this many.
    survey_from: 2_500_000,
    /// Threads in a block of the survey.
    survey_threads: 256,
    /// Threads in a block of the sweeps: 256, 512 or 1,024.
    sweep_threads: [256, 256, 512],
    /// The same for items above 4 bytes, whose runs would otherwise be too short to fill sectors.
    wide_sweep_threads: [256, 256, 1024],
    /// How many tiles ahead they prefetch.
    sweep_ahead: 32,

    /// The most values of a round's digit: at most 256. Tests lower it, so that short arrays take several rounds.
    most_fan: 256,
    /// One more round is added once buckets would fill this much of the finish's usual block on average.
    most_bucket_percent: 100,
    /// Where there are several rounds, the first makes this many times the children that an equal split of the work would.
    first_fan_percent: 100,
    /// Threads in a block of a round: 256, 512 or 1,024.
    round_threads: [256, 256, 512],
    /// Below this many items it has 256.
    long_tiles_from: 50_000_000,
    /// The most items for each.
    round_items: 32,
    /// A small sort has shorter tiles, so that there are this many for every hundred multiprocessors.
    tiles_percent: 190,
    /// After the first round, a bucket has this many blocks for every hundred tiles of an average one.
    blocks_percent: 125,

    /// The samples for each child of the last round...
    oversampling: 36,
    /// ...and of an earlier one, whose children need not be as even.
    early_oversampling: 20,
    /// The most threads that sort a bucket's sample.
    sample_threads: 1024,
    /// Up to this many items, a few rows have their samples ranked by many blocks instead...
    ranked_up_to: 6_000_000,
    /// ...which take this many for each child...
    ranked_oversampling: 16,
    /// ...have this many threads...
    ranking_threads: [512, 512, 1024],
    /// ...and take at most this many samples.
    most_ranked_samples: [2048, 2048, 4096],

    /// Threads in a block of the finish.
    finish_threads: [256, 384, 512],
    /// The same for items of 8 bytes, whose blocks would otherwise leave too little cache for their loads.
    lean_finish_threads: [256, 384, 416],
    /// Those in a block that takes the buckets which came out too long.
    most_finish_threads: 1024,
    /// Buckets are meant to fill this much of a block, if their digit is even...
    even_percent: 82,
    /// ...and this much if it has splitters.
    split_percent: 64,
    /// A small sort has one bucket for each multiprocessor, unless that would leave fewer items in it than this...
    least_bucket_items: 500,
    /// ...or more than this.
    most_single_items: 2400,
    /// Its finish is one launch, whose blocks have this much room for an average bucket...
    room_percent: 240,
    /// ...while they fill the card at most this many times.
    roomy_waves: 2,
}
