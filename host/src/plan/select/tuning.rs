//! The crossover points and launch shapes of selection.

use crate::plan::device::tuning;

tuning! {
    /// The most threads in a block of a radix select.
    select_threads: [256, 512, 512],
    /// The same, if each block has a multiprocessor to itself.
    most_select_threads: [256, 512, 1024],
    /// A block with a multiprocessor to itself gets a thread for about this many items.
    fewest_select_items: 16,
    /// The list of a radix select has room for this many candidates for each thread.
    candidates_each: 2,
    /// The largest k that a radix select sorts within its own launch.
    most_sorted_k: 4096,
    /// If each block of a cluster would have more items than this, a larger team with tickets is considered.
    most_cluster_items: 20_000,
    /// The most threads in a whole cluster, which must fit one GPC of about 16 multiprocessors. This many fill half a
    /// GPC, so another stream's kernel on a few of its multiprocessors can't keep the cluster waiting.
    most_cluster_threads: 8192,
    /// Each block of a cluster has at least this many items.
    cluster_items: 8192,
    /// A top-k of a few rows with keys of up to four bytes takes the radix select in registers, if each thread then
    /// holds at most this many keys.
    held_items: 32,
    /// In that kernel, rows get clusters above this length...
    radix_clusters_from: 16384,
    /// ...whose blocks each have at least this many items.
    least_cluster_part: 4096,
    /// If a block of that kernel would have more items than this while half the card is idle, another method is taken.
    longest_idle_part: 65536,
    /// A top-k takes a radix select if its rows are at most this many times as long as k...
    row_to_sorted_k: 8,
    /// ...or this many, if it is unsorted...
    row_to_unsorted_k: 12,
    /// ...or this many, if it is also of a few rows...
    row_to_unsorted_k_in_small_jobs: 160,
    /// ...with up to this many items in all...
    small_select_items: 4_000_000,
    /// ...but never up to this k.
    small_k: 104,
    /// An unsorted top-k of keys of up to four bytes takes the radix select in registers, if its rows are at most this
    /// many times as long as k.
    row_to_unsorted_held_k: 24,
    /// With a threshold from minima, a thread reads about this many batches of keys...
    top_batches: 4,
    /// ...or as few as this many keys, if larger blocks are needed to fill the card.
    least_minima_items: 32,
    /// Minima are used only if at most this many items for each thread are likely to pass, or twice that if the rows
    /// are few. Otherwise the threshold comes from a sample.
    minima_list_items: 5,
    /// In a top-k by thresholds, a few rows above this length get a cluster each...
    top_clusters_from: 16384,
    /// ...unless each block would read more bytes than this, while the card has room for more blocks.
    most_cluster_block_bytes: 384 << 10,
    /// Without clusters, a top-k of up to this many items cuts its rows into pieces of one batch, if k is small.
    small_top_items: [1 << 21, 1 << 22, 1 << 22],
    /// The threads that such a piece is sized for.
    piece_threads: [256, 512, 512],
    /// A top-1 cuts its rows only if each gets at least this many pieces.
    least_cut_from: 4,
    /// A block that takes a sample has a thread for this many items of its row.
    top_items: 256,
    /// A block of a top-k by thresholds has up to this many threads...
    top_threads: [256, 256, 512],
    /// ...or this many, to sort what passes or to fill the card with a few very long rows.
    most_top_threads: 1024,
    /// The size of a sample, in percent of the planner's estimate. Tests lower it, so that thresholds miss.
    sample_percent: 100,
    /// Rows above this size are cut into pieces, if they are few...
    cut_from_bytes: 256 << 10,
    /// ...of at least this many items.
    least_piece_items: 4096,
    /// A piece is also at least this many times as long as k.
    piece_to_k: 8,
    /// `cut_from_bytes` grows linearly with k, and has doubled at this k.
    cut_doubles_at_k: 512,
    /// Long segments are cut into about this many pieces for each multiprocessor, in all.
    segment_pieces_each: 16,
    /// A few long rows take a radix select instead, if their pieces would leave more than one candidate in this many
    /// items.
    row_to_candidates: 64,
    /// A sample stops growing once it has more than one in this many items of its row.
    row_to_samples: 32,
    /// With a sampled threshold, the list has room for this many times k, since ties can make more items pass.
    list_to_k: 3,
    /// A block that takes a sample, and is enlarged to fill the card, has at most one thread for this many items.
    least_top_items: 8,
    /// The longest row that one block should read while the rest of the card is idle.
    longest_for_a_block: 1 << 18,
    /// From this k, an unsorted top-k of a few long rows takes a radix select rather than being cut.
    unsorted_teams_from: 1024,
    /// A block of a top-p has a thread for this many items of its row...
    reader_items: 32,
    /// ...or for this many, if the rows are few...
    fewest_reader_items: 8,
    /// ...up to this many threads, or twice that if each row gets only a few multiprocessors. So it is at most 512.
    reader_threads: [256, 512, 512],
    /// The most threads in a block of a partition with tickets, whose blocks wait for each other in a look-back.
    partition_threads: 256,
    /// Rows above this length get a team of several blocks, if they are few...
    team_from: 16384,
    /// ...each with at least this many items.
    team_items: 4096,
    /// A top-k with tickets sifts its rows first if each block has at least this many items.
    sift_from: 16384,
    /// The scratch for sifted candidates has room for this many parts that are copied whole, because too many items
    /// passed.
    whole_parts: 8,
    /// The two launches of a top-p run at the same time if the card has this many multiprocessors for each block of the
    /// top-k.
    card_to_top_p_blocks: 2,
    /// That top-k is hidden behind the count, so each of its threads may have this many keys, and read them twice.
    top_p_items: 128,
    /// A top-p takes a cluster rather than a larger team if each block then has at most this many weights.
    most_cluster_weights: 65536,
}
