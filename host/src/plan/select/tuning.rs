//! The thresholds and launch shapes of selection.

use crate::plan::device::tuning;

tuning! {
    /// The most threads in a block that holds a row in its registers.
    most_short_threads: 1024,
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
    /// A block of an exact search has a thread for this many items of its row...
    split_items: 32,
    /// ...up to this many.
    split_threads: [256, 512, 512],
    /// Rows above this length get a team of several blocks, if they are few...
    team_from: 16384,
    /// ...each with at least this many items.
    team_items: 4096,
    /// From this many items for each block, a top-k sifts them first.
    sift_from: 16384,
}
