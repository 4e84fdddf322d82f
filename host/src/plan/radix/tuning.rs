//! The thresholds and launch shapes of the radix sort.

use crate::plan::device::tuning;

tuning! {
    /// Below this many items, an array goes to the merge sort, which has fewer launches.
    radix_from_items: 40_000,
    /// Keys of 8 bits without values are counted from this many...
    counting_bytes_from: 16_000,
    /// ...and those of 16 bits from this many.
    counting_halves_from: 1_000_000,
    /// Threads in a block that counts narrow keys.
    counting_threads: 1024,

    /// An array in which up to this many bytes vary is sorted by sweeps.
    most_sweeps: 3,
    /// Codes of one byte take a sweep from this many items...
    one_sweep_from: 16_000,
    /// ...those of two bytes take two from this many...
    two_sweeps_from: 600_000,
    /// ...and wider ones are surveyed from this many.
    survey_from: 2_500_000,
    /// Below this many, rounds that the sweeps leave idle run beside those.
    gated_rounds_below: 12_000_000,
    /// Codes of up to four bytes without values take only sweeps below this many items, unless one round would do. Two rounds are faster only on
    /// even keys there.
    only_sweeps_below: 3_500_000,
    /// Rows with codes of one or two bytes take their sweeps in turn from this length, at which one row fills the card.
    swept_rows_from: 4_000_000,
    /// Threads in a block of the survey, each of which adds its own histograms to the grid's...
    survey_threads: 512,
    /// ...from this many items. Below that it has 256.
    large_survey_from: 1_000_000,
    /// Threads in a block of the sweeps: 256, 512 or 1,024.
    sweep_threads: [256, 256, 512],
    /// The same for items above 4 bytes, whose runs would otherwise be too short to fill sectors.
    wide_sweep_threads: [256, 256, 1024],
    /// A smaller array than this has 256 in either case...
    wider_sweeps_from_bytes: 16 << 20,
    /// ...and one of fewer items than this at most 512.
    widest_sweeps_from: 10_000_000,
    /// How many tiles ahead they prefetch...
    sweep_ahead: 32,
    /// ...in an array of this size. In a shorter one, that would push the last sweep's output out of the cache.
    prefetch_from_bytes: [16 << 20, 64 << 20, 128 << 20],

    /// The most values of a round's digit: at most 256. Tests lower it, so that short arrays take several rounds.
    most_fan: 256,
    /// One more round is added once buckets would fill this much of the finish's usual block on average.
    most_bucket_percent: 125,
    /// Threads in a block of a round: 256, 512 or 1,024...
    round_threads: [256, 256, 512],
    /// ...from this many items. Below that it has 256, whose shorter runs cost less than they gain.
    long_tiles_from: 50_000_000,
    /// So it has with at most this many digits, whose runs are long anyway...
    short_tiles_fan: 64,
    /// ...and with items of at most this size, which are bound by instructions.
    short_tiles_bytes: 4,
    /// The most items for each thread.
    round_items: 32,
    /// The first round of rows prefetches this far ahead.
    round_ahead_bytes: 2 << 20,
    /// A small sort has shorter tiles, so that there are this many for every hundred multiprocessors.
    tiles_percent: 200,
    /// After the first round, a bucket has this many blocks for every hundred tiles of an average one...
    blocks_percent: 125,
    /// ...or this many where tiles are short, since the launch would wait for a block that takes two.
    small_blocks_percent: 180,
    /// A grid for segments of which there may well be none fills the card at most this many times.
    rare_waves: 2,

    /// The samples for each child of the last round...
    oversampling: 30,
    /// ...and of the first of two, whose children may vary more in length...
    early_oversampling: 16,
    /// ...and of the last of three or more, where thousands of buckets are sampled, and smaller blocks do that faster.
    deep_oversampling: 20,
    /// The samples for each thread that sorts them, as far as there are threads.
    samples_per_thread: 4,
    /// The most threads that sort a bucket's sample.
    sample_threads: 1024,
    /// A sort of one round and a few rows has its samples ranked by many blocks instead, which have this many threads.
    ranking_threads: [512, 512, 1024],
    /// They take this many samples for each child, or none if it is zero...
    ranked_oversampling: 16,
    /// ...and at most this many in all.
    most_ranked_samples: 4096,
    /// So has the first of two rounds below this many items, where even keys lose less by its splitters than others gain...
    ranked_first_round_below: 6_000_000,
    /// ...with this many samples for each child.
    early_ranked_oversampling: 32,

    /// Threads in a block of the finish.
    finish_threads: [256, 384, 512],
    /// Wider items get fewer, so that the blocks of a multiprocessor leave it 60 KiB of cache for their loads.
    finish_threads_for_8_bytes: 416,
    finish_threads_for_12_bytes: 480,
    /// Smaller blocks overlap better. They have this many if a round has digits to spare for that...
    small_finish_threads: 256,
    /// ...from this many items.
    small_finish_from: 8_000_000,
    /// Threads in a block that takes the buckets which came out too long.
    most_finish_threads: 1024,
    /// Buckets are meant to fill this much of a block, if their keys are even...
    even_percent: 84,
    /// ...and otherwise this much...
    split_percent: 72,
    /// ...or this much, where no larger block can take those that come out too long...
    cautious_split_percent: 60,
    /// ...and below this many items, where the wait for those blocks would be much of the time.
    cautious_below: 8_000_000,
    /// Blocks grow if an average bucket would fill more than this.
    fullest_percent: 92,
    /// A small sort has one bucket for each multiprocessor, unless that would leave fewer items in it than this...
    least_bucket_items: 500,
    /// ...or more than this.
    most_single_items: 2400,
    /// Its finish is one launch, whose blocks have this much room for an average bucket...
    room_percent: 240,
    /// ...while they fill the card at most this many times.
    roomy_waves: 2,
    /// But two blocks share a multiprocessor, and a second launch follows, if that leaves each this much room.
    paired_room_percent: 215,
    /// Rows take a round from this length, if a block for each would leave half the card idle.
    few_rows_from: 8000,
    /// A grid whose blocks sort whole rows fills the card at most this many times.
    row_waves: 1000,

    /// From this many items, a comparator takes rounds.
    sample_sort_from: 40_000,
    /// Threads in a usual block that merge sorts its buckets.
    bucket_threads: 256,
    /// Buckets are meant to fill this much of that block...
    bucket_percent: 50,
    /// ...which grows if it has less room for an average one than this.
    bucket_room_percent: 190,
}
