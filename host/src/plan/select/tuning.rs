//! The thresholds and launch shapes of selection.

use crate::plan::device::tuning;

tuning! {
    /// The most threads in a block that holds its part of a row for a radix selection.
    most_holder_threads: 1024,
    /// The most threads in a whole cluster. It must find room within one group of 16 or so multiprocessors. These fill half
    /// of one, so another stream's kernel on a few of them can't keep it waiting.
    most_cluster_threads: 8192,
    /// The blocks of a cluster have this many where rows are many, so that one loads while another selects...
    cluster_threads: 512,
    /// ...and where they are few, at least this many items.
    cluster_items: 8192,
    /// Many segments are held only if the longest that is possible has at most this many times their usual length.
    most_to_usual: 4,
    /// The largest k that the first of those blocks sorts.
    most_sorted_by_holders: 4096,
    /// A top-k of many rows is done in that way if they are at most this many times as long as k...
    row_to_sorted_k: 16,
    /// ...or this many, if it is unsorted.
    row_to_unsorted_k: 64,
    /// A top-k takes no sample of rows that this many threads hold...
    held_threads: [256, 512, 512],
    /// ...or this many, if the rows are few.
    most_held_threads: [256, 512, 512],
    /// Up to this many items in all, it cuts longer rows into such pieces, if k is small.
    hold_up_to: [1 << 21, 1 << 22, 1 << 22],
    /// A search for the least item cuts its rows if they get at least this many pieces.
    least_cut_from: 4,
    /// A block of a top-k has a thread for this many items of its row...
    top_items: 256,
    /// ...up to this many...
    top_threads: [256, 256, 512],
    /// ...or this many, to sort what passes or to fill the card with a few very long rows.
    most_top_threads: 1024,
    /// How many times those blocks may fill the card.
    top_waves: 8,
    /// The size of their samples, against the planner's own estimate. Tests lower it, so that thresholds miss.
    sample_percent: 100,
    /// Rows above this size are cut into pieces, if they are few...
    cut_from_bytes: 256 << 10,
    /// ...of at least this many items.
    least_piece_items: 4096,
    /// A piece is also at least this many times as long as k.
    piece_to_k: 8,
    /// Rows are cut only from a size that grows with k, and has doubled at this one.
    cut_doubles_at_k: 512,
    /// Long segments are cut into about this many pieces for each multiprocessor, in all.
    segment_pieces_each: 16,
    /// Teams take a few long rows whose pieces would leave more candidates than one in this many items.
    row_to_candidates: 64,
    /// A sample stops growing once it has more than one in this many items of its row.
    row_to_samples: 32,
    /// A block's list of candidates has room for this many times k, since ties can make more pass...
    list_to_k: 3,
    /// ...and where the block holds its items, for at least this many.
    least_list: 96,
    /// A block that is there to fill the card has at most one thread for this many items.
    least_top_items: 8,
    /// More items than this are too many for one block while the card waits.
    longest_for_a_block: 1 << 18,
    /// From this k, teams do an unsorted top-k of a few rows.
    unsorted_teams_from: 1024,
    /// A block that selects in memory has a thread for this many items of its row...
    reader_items: 32,
    /// ...up to this many.
    reader_threads: [256, 512, 512],
    /// Rows above this length get a team of several blocks, if they are few...
    team_from: 16384,
    /// ...each with at least this many items.
    team_items: 4096,
    /// From this many items for each block, a top-k sifts them first.
    sift_from: 16384,
    /// Its candidates have room for this many parts of a row in which too many items pass.
    whole_parts: 8,
    /// A top-p takes a cluster rather than a larger team if each block then has at most this many weights.
    most_cluster_weights: 65536,
}
