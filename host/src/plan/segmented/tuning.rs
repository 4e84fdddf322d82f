//! The thresholds and launch shapes of the segmented sort.

use crate::plan::device::tuning;

tuning! {
    /// Below this many items and segments, or half as many without values, a segmented sort makes no plan, and packs segments
    /// into blocks.
    packed_below: [1 << 20, 1 << 21, 1 << 22],
    /// So does one of up to four times as many, if its segments have this length on average. The tiers would mostly be idle.
    unplanned_from: 10_000,
    /// Threads in a block that packs segments, and twice as many as in the upper half of those sizes.
    packed_threads: 256,
    /// How full it is meant to be.
    packed_percent: 85,
    /// The most segments that each multiprocessor's blocks check for themselves, which saves a launch.
    most_checked_by_all: 8192,
    /// Up to this many items, one launch ranks the tiles of that sort's long segments.
    most_ranked_items: [1 << 16, 1 << 17, 1 << 18],
    /// From this average length, each segment of such a sort has a block of its own, which sorts it by its codes...
    own_blocks_from: 500,
    /// ...or from this, if each can have a multiprocessor.
    few_own_blocks_from: 200,
    /// From this many items, long segments take rounds. Where segments are long on average, they do as soon as whole arrays.
    rounds_from_items: [1 << 16, 1 << 17, 1 << 18],
    /// With a comparator they must also have this length on average, since a round then costs as much as a merge pass.
    comparator_rounds_from: 100_000,
    /// Threads in a block of the tiny and warp tiers.
    warp_tier_threads: 128,
    /// Threads in a block of the small-block tier.
    small_tier_threads: 256,
    /// Threads in a block of the large-block tier.
    large_tier_threads: 512,
    /// The group that a segment of this length would have, and any wider one, gives way to a radix tier if the keys are even.
    radix_tier_from: 500,
    /// Items of one word have that tier only in jobs of this many.
    probe_tiers_from: 30_000_000,
    /// A segment of those is even if, with as many bins as keys, none gets more than this many...
    even_words_bin: 12,
    /// ...and one of larger items or a row, this many. Normal floats stay well below it.
    even_items_bin: 96,
    /// Threads in a block that checks ranges for overlap.
    overlap_threads: 1024,
}
