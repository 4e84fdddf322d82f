//! The thresholds and launch shapes of the segmented sort.

use crate::plan::device::tuning;

tuning! {
    /// A job is *small* below this many items and segments, or half as many if it would pack keys without values. A
    /// small job skips the binning, and one launch sorts all segments that fit a block.
    packed_below: [1 << 20, 1 << 21, 1 << 22],
    /// With built-in keys, a job of up to four times `packed_below` is small too if its segments have this length on
    /// average. The tiers would mostly be idle.
    unplanned_from: 10_000,
    /// Threads in a block of `SortPacked`. Jobs above half of `packed_below` use half as many.
    packed_threads: 256,
    /// How full a block of `SortPacked` is meant to be, in percent.
    packed_percent: 85,
    /// Every block of a small job checks all offsets itself, which saves a launch, as long as the blocks of one
    /// multiprocessor check at most this many segments in all.
    most_checked_by_all: 8192,
    /// In a small job of up to this many items, one `RankRuns` launch merges the tiles of the long segments.
    most_ranked_items: [1 << 16, 1 << 17, 1 << 18],
    /// From this average length, each segment of a small job is radix sorted by a block of its own.
    own_blocks_from: 500,
    /// Replaces `own_blocks_from` where each segment can have a multiprocessor to itself.
    few_own_blocks_from: 200,
    /// In jobs of this many items, long segments are sorted by rounds and not by merge passes. Built-in keys in
    /// segments that are long on average switch at `radix_from_items`, if that is less.
    rounds_from_items: [1 << 16, 1 << 17, 1 << 18],
    /// With a comparator, rounds also need segments of this length on average, since a round then costs as much as a
    /// merge pass.
    comparator_rounds_from: 100_000,
    /// Threads in a block of the tiny and warp tiers.
    warp_tier_threads: 128,
    /// Threads in a block of the small-block tier.
    small_tier_threads: 256,
    /// Threads in a block of the large-block tier.
    large_tier_threads: 512,
    /// Segments whose group is at least as wide as that of a segment of this length go to a radix tier, if the keys are
    /// evenly spread.
    radix_tier_from: 500,
    /// Items of up to 4 bytes have a radix tier only in jobs of at least this many items.
    probe_tiers_from: 30_000_000,
    /// The probe makes a histogram with as many bins as keys. For segments of items of up to 4 bytes, keys count as
    /// evenly spread if no bin gets more than this many.
    even_words_bin: 12,
    /// The same limit for larger items, and for rows. Normally distributed floats stay well below it.
    even_items_bin: 96,
    /// Threads in a block that checks ranges for overlap.
    overlap_threads: 1024,
}
