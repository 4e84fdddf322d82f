//! Overrides of the tuning table, with which short inputs take the paths of long ones.

/// Shrinks tiles and thresholds, so that short inputs take the paths of long ones.
pub const MINIATURE: &str = "cautious_below=0,cluster_blocks=1,team_from=4000000000,counting_bytes_from=0,counting_halves_from=0,most_sweeps=2,gated_rounds_below=4000,only_sweeps_below=0,sweep_threads=256,wide_sweep_threads=256,one_sweep_from=0,two_sweeps_from=0,survey_from=0,\
    round_threads=256,finish_threads=64,most_finish_threads=96,sample_threads=128,ranked_oversampling=0,roomy_waves=0,counting_threads=64,\
    sample_sort_from=2500,bucket_threads=32,radix_tier_from=2500,probe_tiers_from=0,radix_rows_from=700,probe_rows_from=0,few_rows_from=1000,rank_sort_bytes=0,small_sort_bytes=0,merge_threads=64,small_tier_threads=64,large_tier_threads=128,\
    least_row_threads=32,spread_row_threads=0,most_row_threads=64,select_from=16,top_from=16,piece_threads=32,ranks_from=16,select_threads=64,most_select_threads=64,partition_threads=64,most_top_threads=64,reader_threads=64,\
    cut_from_bytes=2048,least_piece_items=256,index_from_bytes=0,lookup_from_needles=0,\
    packed_below=0,alone_below_needles=40,sorted_from_needles=0,probe_from_needles=2000,search_top_bytes=1024,bracket_bytes=2048,sorted_threads=64,own_bracket_blocks=1,\
    dictionaries_from=0,dictionary_samples=128,overlap_threads=32,run_threads=64,late_list_below_bytes=20000,small_finish_threads=32,small_finish_from=6000,most_stretches=20,scan_threads=32,join_steps=300";

/// Gives arrays of any length the rounds, whatever their keys. Several blocks rank the first sample.
pub const ROUNDS: &str = "radix_from_items=0,only_sweeps_below=0,one_sweep_from=4000000000,two_sweeps_from=4000000000,survey_from=4000000000,multiprocessors=8,\
    ranking_threads=64,most_ranked_samples=256,least_bucket_items=300";

/// Gives them the merge sort, which otherwise gets built-in keys only in short arrays and in segments.
pub const MERGING: &str = "radix_from_items=4000000000,only_sweeps_below=0,one_sweep_from=4000000000,two_sweeps_from=4000000000,survey_from=4000000000,\
    counting_bytes_from=4000000000,counting_halves_from=4000000000,sample_sort_from=4000000000";

/// Gives them the sweeps, however many bits vary.
pub const SWEEPS: &str =
    "one_sweep_from=0,two_sweeps_from=0,survey_from=0,sweep_threads=256,wide_sweep_threads=256,most_sweeps=16";

/// Gives a few short rows teams of small blocks that take tickets, in every search that can have them.
pub const TEAMS: &str = "multiprocessors=4,cluster_blocks=1,minima_list_items=0,sift_from=0,ranks_from=16,select_threads=64,most_select_threads=64,partition_threads=64,most_top_threads=32,unsorted_teams_from=0,\
    longest_for_a_block=900,reader_threads=64,team_from=0,team_items=1500";

/// Gives rows of a few thousand items clusters of small blocks.
pub const CLUSTERS: &str = "multiprocessors=40,top_clusters_from=0,most_top_threads=64,ranks_from=16,most_row_threads=64,select_threads=32,most_select_threads=64,cluster_items=500,reader_threads=64,team_from=0,team_items=500";

/// Gives every top-k of a few rows of keys of up to four bytes to radix selection, in small blocks and clusters that read several batches.
pub const RADIX_TOP: &str = "multiprocessors=40,top_from=16,held_items=1000000,select_threads=32,most_select_threads=64,radix_clusters_from=900,least_cluster_part=450";

/// Gives a small segmented sort several small blocks, a launch that checks, and long segments that are merged.
pub const PACKED: &str = "own_blocks_from=4000000000,few_own_blocks_from=4000000000,packed_threads=64,multiprocessors=3,most_checked_by_all=0,most_ranked_items=0,merge_threads=64,overlap_threads=32,held_from_needles=0";

/// With [`MINIATURE`], gives long segments to the radix sort.
pub const BUCKETS: &str = "rounds_from_items=0,comparator_rounds_from=0";

/// With [`MINIATURE`], gives a few thousand items several rounds, in segments too, whose buckets come out too long for any
/// block of the finish. A merge sort takes a pass for each doubling.
pub const OVERFULL: &str = "most_fan=2,finish_threads=32,most_finish_threads=64,\
    bucket_percent=400,bucket_room_percent=10,room_percent=10,even_percent=400,split_percent=400,most_bucket_percent=400,fullest_percent=1000,merge_threads=32,merge_levels=1,small_tier_threads=32,large_tier_threads=32";
