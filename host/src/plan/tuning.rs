//! The tuning table: every choice of launch shape and every threshold, by the shared memory that a block can have.
//! What must be known at compile time, items and registers for each thread, is in each kernel family's `tuning`.

/// What planning needs to know about a card.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub multiprocessors: u32,
    pub threads_per_multiprocessor: u32,
    /// For one block, which is about what a multiprocessor has.
    pub shared_bytes: u32,
    /// The size of the L2 cache.
    pub cache_bytes: u32,
    /// Whether it can promise to run all blocks of a launch at once.
    pub is_cooperative: bool,
}

macro_rules! table {
    ($($(#[doc = $doc:literal])* $name:ident: $values:expr,)*) => {
        /// One card's column of the table.
        #[derive(Clone, Debug)]
        pub struct Tuning {
            limits: Limits,
            pub multiprocessors: u32,
            pub shared_bytes: u32,
            pub cache_bytes: u32,
            /// 1 if launches can be cooperative, and otherwise 0.
            pub cooperative: u32,
            $($(#[doc = $doc])* pub $name: u32,)*
        }

        impl Tuning {
            pub fn new(limits: Limits) -> Self {
                let Limits { multiprocessors, shared_bytes, cache_bytes, .. } = limits;
                let cooperative = limits.is_cooperative.into();
                let column = usize::from(shared_bytes >= 99 << 10) + usize::from(shared_bytes >= 227 << 10);
                Self { limits, multiprocessors, shared_bytes, cache_bytes, cooperative, $($name: $values[column],)* }
            }

            /// Applies `name=value,..`. A lower `shared_bytes` also selects its column, so it goes first.
            #[cfg(feature = "unstable-tuning")]
            pub fn with(&self, overrides: &str) -> Self {
                let mut tuning = self.clone();
                for setting in overrides.split(',').filter(|setting| !setting.is_empty()) {
                    let parsed = setting.split_once('=').and_then(|(name, value)| Some((name, value.parse::<u32>().ok()?)));
                    match parsed {
                        Some(("shared_bytes", cap)) => {
                            tuning = Self::new(Limits { shared_bytes: tuning.shared_bytes.min(cap), ..tuning.limits });
                        }
                        Some(("multiprocessors", count)) => tuning.multiprocessors = count,
                        Some(("cooperative", allowed)) => tuning.cooperative &= allowed,
                        $(Some((stringify!($name), value)) => tuning.$name = value,)*
                        _ => panic!("`{setting}` is not NAME=NUMBER with one of shared_bytes{}", concat!($(", ", stringify!($name)),*)),
                    }
                }
                tuning
            }
        }
    };
}

// The columns are for 64, 99 and 227 KiB. Only the last was measured on its own card.
table! {
    /// 1 has the emulator look for races, and for reads of unwritten scratch. Only for tests.
    watched: [0, 0, 0],

    /// How many times a looping grid may fill the card. More waves even out the blocks' work, but cost more when there
    /// is none.
    waves: [4, 4, 4],
    /// The same for the tiles of long segments, whose blocks have less even work.
    tile_waves: [8, 8, 8],

    /// Threads in a block of the merge sort.
    merge_threads: [256, 256, 256],
    /// The most merge levels in one pass: its fan-in is two to this power.
    merge_levels: [3, 4, 4],
    /// Up to this many items, one block sorts everything.
    single_block_items: [2048, 2048, 2048],
    /// Up to this many bytes, one launch sorts tiles and a second ranks every item in all of them.
    rank_sort_bytes: [256 << 10, 512 << 10, 768 << 10],
    /// The number of such tiles: at most 32.
    rank_sort_runs: [16, 16, 16],
    /// Up to this many bytes, the data stays in cache and latency rules: passes are two-way, and find their own splits.
    small_sort_bytes: [2 << 20, 4 << 20, 16 << 20],
    /// The shortest tile of such a sort.
    small_tile_items: [2048, 2048, 2048],
    /// The size of its longest tile.
    small_tile_bytes: [32 << 10, 32 << 10, 64 << 10],
    /// Threads in a block of such a sort, while each multiprocessor has only one.
    small_sort_threads: [256, 256, 512],

    /// Below this many items and segments, or half as many without values, a segmented sort makes no plan, and packs segments
    /// into blocks.
    packed_below: [1 << 20, 1 << 21, 1 << 22],
    /// Threads in such a block, and twice as many as in the upper half of those sizes.
    packed_threads: [256, 256, 256],
    /// How full it is meant to be.
    packed_percent: [85, 85, 85],
    /// The most segments that each multiprocessor's blocks check for themselves, which saves a launch.
    most_checked_by_all: [8192, 8192, 8192],
    /// Up to this many items, one launch ranks the tiles of that sort's long segments.
    most_ranked_items: [1 << 16, 1 << 17, 1 << 18],
    /// From this many items, long segments go to the radix sort...
    buckets_from_items: [1 << 24, 1 << 24, 1 << 24],
    /// ...if the average segment has this percentage of the length from which they are long.
    buckets_from_percent: [300, 300, 300],
    /// Threads in a block of the tiny and warp tiers.
    warp_tier_threads: [128, 128, 128],
    /// Threads in a block of the small-block tier.
    small_tier_threads: [256, 256, 256],
    /// Threads in a block of the large-block tier.
    large_tier_threads: [512, 512, 512],
    /// Threads in a block that checks ranges for overlap.
    overlap_threads: [1024, 1024, 1024],
    /// Which tiers run, from bit 0: tiny, warp, small block, large block, long. Only to test or time one alone.
    tiers: [31, 31, 31],

    /// Below this many bytes, the radix sort leaves the work to the merge sort.
    radix_from_bytes: [2 << 20, 2 << 20, 2 << 20],
    /// Keys of 8 bits without values are counted from this many, and those of 16 bits from twice as many.
    tally_from_items: [500_000, 500_000, 500_000],
    /// Above this many items, times the square of the code's bytes up to four, an array that fits on chip sorts in one
    /// launch.
    resident_from_items: [4500, 4500, 4500],
    /// Threads in a block of that launch...
    resident_threads: [256, 512, 512],
    /// ...while they have up to this many items each...
    resident_items: [16, 16, 16],
    /// ...and beyond that.
    most_resident_threads: [512, 512, 1024],
    /// The rounds are faster than more of its passes than this...
    most_resident_passes: [6, 6, 6],
    /// ...from this many items.
    leave_from_items: [350_000, 350_000, 350_000],
    /// Threads in a block of the survey.
    survey_threads: [256, 256, 256],
    /// Threads in a block of the sweeps: 256, 512 or 1,024.
    sweep_threads: [256, 256, 512],
    /// The same for items above 4 bytes, whose runs would otherwise be too short to fill sectors.
    wide_sweep_threads: [256, 256, 1024],
    /// How many tiles ahead they prefetch.
    sweep_ahead: [32, 32, 32],
    /// An array in which up to this many bytes vary is sorted by sweeps.
    most_sweeps: [3, 3, 3],
    /// Below this many items, one more byte may vary.
    one_more_sweep_below: [1 << 23, 1 << 23, 1 << 23],
    /// In keys that pack several fields, this many may.
    most_packed_sweeps: [6, 6, 6],
    /// Rounds are planned to settle this many bits each: at most 8. Tests lower it, so that short arrays take several rounds.
    round_bits: [8, 8, 8],
    /// Threads in a block of a round's scatter: 256, 512 or 1,024.
    scatter_threads: [256, 256, 512],
    /// The same where items above 4 bytes go to many digits, whose runs would otherwise be too short to fill sectors.
    wide_scatter_threads: [256, 256, 1024],
    /// A round has at least this many stretches, if it has as many sections.
    stretches: [256, 256, 512],
    /// Threads in a block of its finish.
    finish_threads: [256, 384, 512],
    /// The most, where that saves a second round or a bucket came out too long.
    most_finish_threads: [1024, 1024, 1024],
    /// The same for items of 8 bytes, whose blocks would otherwise leave too little cache for their loads...
    lean_finish_threads: [256, 384, 416],
    /// ...from this many items.
    lean_finish_from: [1 << 23, 1 << 23, 1 << 23],
    /// The finish's buckets are meant to be this long...
    bucket_items: [4400, 4400, 4400],
    /// ...or this full, if that is less.
    bucket_percent: [84, 84, 84],
    /// Threads in a block that counts narrow keys.
    tally_threads: [1024, 1024, 1024],

    /// The fewest threads in a block that sorts rows.
    least_row_threads: [128, 128, 128],
    /// The most threads in a block that sorts a row.
    most_row_threads: [1024, 1024, 1024],

    /// Rows up to this long are sorted instead of partitioned...
    select_from: [256, 256, 256],
    /// ...instead of searched for their least items...
    top_from: [128, 128, 128],
    /// ...and instead of searched for the keys at some ranks.
    ranks_from: [1024, 1024, 1024],
    /// The most threads in a block that holds a row in its registers.
    most_short_threads: [1024, 1024, 1024],
    /// A top-k takes no sample of rows that this many threads hold...
    held_threads: [256, 512, 512],
    /// ...or this many, if the rows are few.
    most_held_threads: [256, 512, 512],
    /// Up to this many items in all, it cuts longer rows into such pieces, if k is small.
    hold_up_to: [1 << 21, 1 << 22, 1 << 22],
    /// A search for the least item cuts its rows if they get at least this many pieces.
    least_cut_from: [4, 4, 4],
    /// A block of a top-k has a thread for this many items of its row...
    top_items: [256, 256, 256],
    /// ...up to this many...
    top_threads: [256, 256, 512],
    /// ...or this many, to sort what passes or to fill the card with a few very long rows.
    most_top_threads: [1024, 1024, 1024],
    /// How many times those blocks may fill the card.
    top_waves: [8, 8, 8],
    /// The size of their samples, against the planner's own estimate. Tests lower it, so that thresholds miss.
    sample_percent: [100, 100, 100],
    /// Rows above this size are cut into pieces, if they are few...
    cut_from_bytes: [256 << 10, 256 << 10, 256 << 10],
    /// ...of at least this many items.
    least_piece_items: [4096, 4096, 4096],
    /// More items than this are too many for one block while the card waits.
    longest_for_a_block: [1 << 18, 1 << 18, 1 << 18],
    /// From this k, teams do an unsorted top-k of a few rows.
    unsorted_teams_from: [1024, 1024, 1024],
    /// A block of an exact search has a thread for this many items of its row...
    split_items: [32, 32, 32],
    /// ...up to this many.
    split_threads: [256, 512, 512],
    /// Rows above this length get a team of several blocks, if they are few...
    team_from: [16384, 16384, 16384],
    /// ...each with at least this many items.
    team_items: [4096, 4096, 4096],
    /// From this many items for each block, a top-k sifts them first.
    sift_from: [16384, 16384, 16384],

    /// Threads in a block that searches for unsorted needles.
    search_threads: [512, 512, 512],
    /// The most shared memory for such a block's sample of the haystack.
    search_top_bytes: [16 << 10, 16 << 10, 16 << 10],
    /// The smallest haystack that gets an index.
    index_from_bytes: [2 << 20, 2 << 20, 2 << 20],
    /// The cache drops a level of the index first if it is larger than this percentage of the cache.
    cached_percent: [200, 200, 200],
    /// From this many needles, a few are searched first, to see whether an index would pay.
    probe_from_needles: [1 << 23, 1 << 23, 1 << 23],
    /// In a haystack of this many MiB, many needles are sorted first.
    sort_needles_from_mib: [4096, 4096, 4096],
    /// From this many needles of 8 or 16 bits, their answers are looked up in a table.
    lookup_from_needles: [100_000, 100_000, 100_000],
    /// A haystack of up to this size is searched in shared memory...
    held_haystack_bytes: [31 << 10, 48 << 10, 100 << 10],
    /// ...from this many needles.
    held_from_needles: [1 << 17, 1 << 17, 1 << 17],
    /// The fewest threads in a block of that search, if it has the needles.
    row_search_threads: [256, 256, 256],
    /// How many times those blocks may fill the card.
    row_search_waves: [64, 64, 64],
    /// In rows with fewer needles than this, each thread searches alone.
    least_task_needles: [64, 64, 64],
    /// Fewer sorted needles than this are searched like any others.
    sorted_from_needles: [2048, 2048, 2048],
    /// Threads in a block that searches for sorted needles.
    sorted_threads: [256, 256, 256],
    /// Shared memory for such a block's bracket.
    bracket_bytes: [15 << 10, 24 << 10, 44 << 10],
    /// The most needles for each thread of such a block.
    needles_per_thread: [8, 8, 8],
    /// With more haystack than this for each sorted needle, reading all of it costs more than probing it.
    sparse_from_bytes: [256, 256, 256],
    /// Sparse needles share one sample of their bracket among this many.
    sparse_needles_per_sample: [4, 4, 4],
    /// Up to this many blocks for each multiprocessor find their own brackets, which saves a launch.
    own_bracket_blocks: [8, 8, 8],

    /// Threads in a block that finds runs, at least 64. A long array gets twice as many.
    run_threads: [256, 256, 256],
    /// The most stretches of a reduction. This decides the order of float sums, so it is the same on every card.
    most_stretches: [8192, 8192, 8192],
    /// Threads in a block that sums lengths.
    scan_threads: [256, 256, 256],
    /// The pairs and needles that a block of a join takes.
    join_steps: [4096, 4096, 4096],

    /// The most rounds of a table's sort after the first: at least 1.
    most_table_rounds: [8, 8, 8],
    /// Below this many rows, its 128-bit codes go to the merge sort.
    merge_codes_below: [2_000_000, 2_000_000, 2_000_000],
    /// With this many times as many rows as its limit, it sorts only those that can be kept.
    limit_from_ratio: [128, 128, 128],

    /// The driver copies up to this much ordinary host memory by itself. A host sort of as much takes one wait.
    direct_bytes: [512 << 10, 512 << 10, 512 << 10],
    /// The most threads that copy one array.
    copy_threads: [12, 12, 12],
    /// They take parts of at least this size...
    shortest_part_bytes: [256 << 10, 256 << 10, 256 << 10],
    /// ...and at most this.
    longest_part_bytes: [1 << 20, 1 << 20, 1 << 20],
    /// A host sort in pieces has this many on the device at once.
    pieces_at_once: [3, 3, 3],
}

impl Tuning {
    /// How many such blocks the card holds at once.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32, registers: u32) -> u32 {
        // The driver keeps 1 KiB of shared memory for each block, and a multiprocessor has 64K registers.
        let by_shared = (self.shared_bytes + 1024) / (shared_bytes + 1024);
        let by_threads = self.limits.threads_per_multiprocessor.min(65536 / registers) / threads;
        by_shared.min(by_threads).clamp(1, 32) * self.multiprocessors
    }

    /// The most threads, in whole warps and up to `most`, for which a block has the shared memory that `bytes` asks for.
    /// Each warp must add the same amount.
    pub fn threads_that_fit(&self, most: u32, bytes: impl Fn(u32) -> u32) -> u32 {
        let per_warp = bytes(64) - bytes(32);
        let fixed = bytes(32) - per_warp;
        32 * (most / 32).min((self.shared_bytes - fixed) / per_warp)
    }
}
