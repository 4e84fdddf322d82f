//! The thresholds and launch shapes of selection.

use crate::plan::device::tuning;

tuning! {
    /// The most threads in a block of a radix selection...
    select_threads: [256, 512, 512],
    /// ...unless it has a multiprocessor to itself...
    most_select_threads: [256, 512, 1024],
    /// ...where each has at least this many items.
    fewest_select_items: 16,
    /// The list has room for this many candidates for each thread.
    candidates_each: 2,
    /// The largest k that the first block sorts.
    most_sorted_k: 4096,
    /// If each block would have more items than this, a larger team takes tickets.
    most_cluster_items: 20_000,
    /// The most threads in a whole cluster. It must find room within one group of 16 or so multiprocessors. These fill half
    /// of one, so another stream's kernel on a few of them can't keep it waiting.
    most_cluster_threads: 8192,
    /// Each block of a cluster has at least this many items.
    cluster_items: 8192,
    /// A top-k of a few rows with keys of up to four bytes takes radix selection if a thread then has at most this many, which it holds in registers.
    held_items: 32,
    /// Its rows get clusters above this length...
    radix_clusters_from: 16384,
    /// ...whose blocks each have at least this many items.
    least_cluster_part: 4096,
    /// If those would have more than this many while half the card is idle, teams take tickets.
    longest_idle_part: 65536,
    /// A top-k takes radix selection if its rows are at most this many times as long as k...
    row_to_sorted_k: 8,
    /// ...or this many, if it is unsorted...
    row_to_unsorted_k: 12,
    /// ...or this many, if it is also of a few rows...
    row_to_unsorted_k_in_small_jobs: 160,
    /// ...with up to this many items in all...
    small_select_items: 4_000_000,
    /// ...but never up to this k.
    small_k: 104,
    /// An unsorted top-k of keys of up to four bytes takes it if its rows are at most this many times as long as k.
    row_to_unsorted_held_k: 24,
    /// A thread that takes its threshold from minima has about this many batches of keys...
    top_batches: 4,
    /// ...or in a block that is there to fill the card, down to this many keys.
    least_minima_items: 32,
    /// Its list likely gets at most this many items for each thread, or twice that among few. With more, it takes a sample.
    minima_list_items: 5,
    /// A few rows above this length get a cluster each...
    top_clusters_from: 16384,
    /// ...unless each block would read more than this, while the card has room for more blocks.
    most_cluster_block_bytes: 384 << 10,
    /// Without clusters, a top-k of up to this many items cuts its rows into pieces of one batch, if k is small.
    small_top_items: [1 << 21, 1 << 22, 1 << 22],
    /// The threads that such a piece is sized for.
    piece_threads: [256, 512, 512],
    /// A search for the least item cuts its rows if they get at least this many pieces.
    least_cut_from: 4,
    /// A block that takes a sample has a thread for this many items of its row.
    top_items: 256,
    /// Blocks of either kind have up to this many threads...
    top_threads: [256, 256, 512],
    /// ...or this many, to sort what passes or to fill the card with a few very long rows.
    most_top_threads: 1024,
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
    /// Its block's list has room for this many times k, since ties can make more pass.
    list_to_k: 3,
    /// A block that takes a sample, and is there to fill the card, has at most one thread for this many items.
    least_top_items: 8,
    /// More items than this are too many for one block while the card waits.
    longest_for_a_block: 1 << 18,
    /// From this k, teams do an unsorted top-k of a few rows.
    unsorted_teams_from: 1024,
    /// A block of a top-p has a thread for this many items of its row...
    reader_items: 32,
    /// ...or for this many, if the rows are few...
    fewest_reader_items: 8,
    /// ...up to this many, which is at most 512...
    reader_threads: [256, 512, 512],
    /// A block of a partition with tickets, which waits for the others, has up to this many.
    partition_threads: 256,
    /// Rows above this length get a team of several blocks, if they are few...
    team_from: 16384,
    /// ...each with at least this many items.
    team_items: 4096,
    /// From this many items for each block, a top-k sifts them first.
    sift_from: 16384,
    /// Its candidates have room for this many parts of a row in which too many items pass.
    whole_parts: 8,
    /// Its top-k runs beside its count if the card has this many multiprocessors for each block of that top-k.
    card_to_top_p_blocks: 2,
    /// A top-p takes a cluster rather than a larger team if each block then has at most this many weights.
    most_cluster_weights: 65536,
}
