//! Plans the searches for lower and upper bounds. `warpsort_kernels::find` describes the kernels.

use warpsort_kernels::block::Length;
use warpsort_kernels::entry::Kernel;
use warpsort_kernels::find::{
    BuildIndex, ListNeedles, LookUp, Query, SampleTree, Search, SearchAlone, SearchRows, SearchSorted, halvings,
};
use warpsort_kernels::simt::{Address, Global};

use super::needles;
use crate::plan::Binding;
use crate::plan::{Grid, Plan, SCRATCH_ALIGN, SMALL_THREADS};

/// The `wanted` threads for a block, or as many as 65,536 registers allow at the kernel's register cap.
fn threads<K: Kernel>(order: &Binding, wanted: u32) -> u32 {
    wanted.min(65536 / order.set.entry(K::NAMES[0]).registers.next_power_of_two())
}

/// What the planner needs to know besides the query.
#[derive(Clone, Copy)]
pub struct Method {
    /// The number of haystacks in a batch. The query describes the first.
    pub rows: u64,
    pub are_needles_sorted: bool,
    pub may_use_scratch: bool,
}

impl Method {
    pub const ANY_NEEDLES: Self = Self { rows: 1, are_needles_sorted: false, may_use_scratch: true };
}

/// Plans the kernels that answer a query.
pub fn bounds(plan: &mut Plan, order: &Binding, query: Query, method: Method) {
    match method {
        _ if query.count == 0 => plan.check_counts([query.keys_in_use, query.needles_in_use]),
        Method { rows: 2.., .. } => search_rows(plan, order, query, method.rows),
        // The kernel for sorted needles finds only one bound.
        Method { are_needles_sorted: true, .. } if query.ends.is_null() => {
            search_sorted(plan, order, query, method.may_use_scratch)
        }
        _ => search(plan, order, query, method.may_use_scratch),
    }
}

/// Answers a query whose needles are in any order. Scratch, if allowed, holds an index or a table where that pays.
fn search(plan: &mut Plan, order: &Binding, query: Query, may_use_scratch: bool) {
    if may_use_scratch && can_look_up(plan, order, query.count) {
        let ends = Query { positions: query.ends, upper: 1, ..query };
        for query in [query, ends].into_iter().filter(|query| !query.positions.is_null()) {
            plan.phase(|plan| look_up(plan, order, Query { ends: Address::NULL, ..query }));
        }
    } else if query.count >= plan.device.held_from_needles().into() && query.len <= most_keys_in_shared(plan, order) {
        search_rows(plan, order, query, 1);
    } else if may_use_scratch && needles::are_worth_sorting(plan.device, order, &query) {
        needles::search_in_order(plan, order, query, |plan, sorted| search_sorted(plan, order, sorted, true));
    } else if query.count < plan.device.alone_below_needles().into() {
        search_alone(plan, order, query, 1);
    } else {
        search_tree(plan, order, query, Needles::All, may_use_scratch);
    }
}

/// Answers every possible needle, and then looks the real ones up.
fn look_up(plan: &mut Plan, order: &Binding, query: Query) {
    let needle_bytes = order.stored_bytes as u32;
    let count = 1 << (8 * needle_bytes);
    let plain = Binding::plain();
    let needles = plan.scratch(count * u64::from(needle_bytes));
    let table = plan.scratch(count * u64::from(query.position_bytes));
    plan.launch_over(&plain, ListNeedles { needles, needle_bytes }, count);
    let every_needle = Query { needles, count, needles_in_use: Length::known(count), positions: table, ..query };
    search_tree(plan, order, every_needle, Needles::All, false);
    plan.launch_over(&plain, LookUp { query, table, needle_bytes }, query.count.div_ceil(LookUp::BATCH as u64));
}

/// Whether a table of every possible needle pays: it needs at least two needles for each entry. A user's comparator is
/// promised only keys of the input, so the order must be built in.
fn can_look_up(plan: &Plan, order: &Binding, count: u64) -> bool {
    let is_narrow = order.code_bits > 0 && order.stored_bytes <= 2;
    is_narrow && count >= u64::from(plan.device.lookup_from_needles()).max(2 << (8 * order.stored_bytes))
}

/// The longest haystack that a block loads into shared memory whole.
fn most_keys_in_shared(plan: &Plan, order: &Binding) -> u64 {
    u64::from(plan.device.held_haystack_bytes()) / order.key_bytes as u64
}

/// Answers a query for each of these `rows`, where `query` is that for the first.
fn search_rows(plan: &mut Plan, order: &Binding, query: Query, rows: u64) {
    let device = plan.device;
    let are_rows_few = rows <= (device.few_rows_each() * device.multiprocessors).into();
    if query.count < device.least_task_needles().into() && !are_rows_few {
        return search_alone(plan, order, query, rows);
    }
    // A task is one block's share of a row's needles. Tasks are long, so that loading their sample pays, unless there
    // would be too few to fill the card.
    let batch = SearchRows::batch(order.key_bytes);
    // Long rows are searched partly in global memory, so only as many run at once as fit well in the cache.
    let cached_rows =
        u64::from(device.cache_bytes / device.cache_to_rows()) / (query.len * order.stored_bytes as u64).max(1);
    let rows_at_once = if query.len > most_keys_in_shared(plan, order) { cached_rows.clamp(1, rows) } else { rows };
    let spread = (rows_at_once * query.count).div_ceil((2 * device.multiprocessors).into());
    let wanted = (8 * query.len).clamp(1 << 13, 1 << 17).min(spread.max(128));
    let block_needles = query.count.div_ceil(query.count.div_ceil(wanted));
    let samples =
        (block_needles * u64::from(device.row_samples_percent()) / 100).max(device.least_row_samples().into());
    let shift = halvings(query.len, most_keys_in_shared(plan, order).min(samples));
    let shared_bytes = ((query.len >> shift) * order.key_bytes as u64) as u32;

    // Only a few blocks with large samples fit a multiprocessor, so those need many threads each for occupancy.
    let most_threads = (shared_bytes / 64).next_power_of_two().clamp(device.row_search_threads(), 1024);
    let threads =
        (block_needles as u32).div_ceil(batch).next_multiple_of(32).min(threads::<SearchRows>(order, most_threads));
    let block_needles = (block_needles as u32).next_multiple_of(threads * batch);
    let grid = Grid::new(rows * query.count.div_ceil(block_needles.into()), threads, shared_bytes);
    plan.launch_in_waves(
        device.row_search_waves(),
        order,
        false,
        SearchRows { query, rows, block_needles, shift },
        grid,
    );
}

/// Answers a query for each of these `rows` with a plain binary search in each thread.
fn search_alone(plan: &mut Plan, order: &Binding, query: Query, rows: u64) {
    let grid = Grid::new((rows * query.count).div_ceil(SMALL_THREADS.into()), SMALL_THREADS, 0);
    // The kernel loops over rows, but needs a thread for each needle of one row.
    let most = plan.device.alone_waves() * plan.resident::<SearchAlone>(order, false, grid);
    let blocks = grid.blocks.min(most.max(query.count.div_ceil(SMALL_THREADS.into()) as u32));
    plan.launch(order, false, SearchAlone { query, rows }, Grid { blocks, ..grid });
}

/// Which items of the needles' array are searched for.
#[derive(Clone, Copy)]
enum Needles {
    All,
    /// The first of every so many, for the brackets of a sorted search.
    FirstOfEvery(u32),
    /// A random one of every so many, for the probes.
    AnyOfEvery(u32),
}

/// Answers a query with a sample in shared memory and, if `may_index` and the haystack is large, a static B-tree below
/// it.
fn search_tree(plan: &mut Plan, order: &Binding, query: Query, needles: Needles, may_index: bool) {
    let device = plan.device;
    let key_bytes = order.key_bytes as u64;
    let stored_bytes = order.stored_bytes as u64;
    // With few needles, blocks are small, so that all multiprocessors get some.
    let spread = query.count.div_ceil(device.multiprocessors.into()).next_multiple_of(32).max(128);
    let threads = threads::<Search>(order, spread.min(device.search_threads().into()) as u32);
    let resident = plan.resident::<Search>(order, false, Grid::new(0, threads, device.search_top_bytes()));
    let blocks = query.count.div_ceil(threads.into()).min(resident.into());
    // Each sample costs a block one load, and saves each of its needles a few.
    let top_shift =
        halvings(query.len, (u64::from(device.search_top_bytes()) / key_bytes).min(2 * query.count / blocks));

    let node_log = SampleTree::node_log(order.key_bytes);
    // The index has at most one sample for each needle.
    let leaf_log = halvings(query.len, query.count).max(node_log);
    let mut index = SampleTree { top_shift, ..SampleTree::default() };
    if may_index
        && stored_bytes > 1
        && query.len * stored_bytes >= device.index_from_bytes().into()
        && leaf_log + node_log / 2 < top_shift
    {
        index = SampleTree {
            samples: Address::NULL,
            levels: (top_shift - leaf_log).div_ceil(node_log),
            leaf_log,
            node_log,
            top_shift,
            probes: Global::NULL,
        };
        index.samples = plan.scratch((0..index.levels).map(|level| index.room(level, query.len) * stored_bytes).sum());
        if query.count >= device.probe_from_needles().max(SampleTree::PROBES).into()
            && query.needles_in_use.count.is_null()
        {
            index.probes = plan.scratch(SampleTree::PROBES.into());
            let count = SampleTree::PROBES.into();
            let probes =
                Query { count, positions: index.probes.cast(), ends: Address::NULL, position_bytes: 8, ..query };
            let stride = (query.count / count).min(u32::MAX.into()) as u32;
            search_tree(plan, order, probes, Needles::AnyOfEvery(stride), false);
        }
        let build = BuildIndex { haystack: query.haystack, len: query.keys_in_use, index };
        plan.launch_over(order, build, query.len >> leaf_log);
    }
    let grid = Grid { blocks: blocks as u32, threads, shared_bytes: ((query.len >> top_shift) * key_bytes) as u32 };
    let (needle_stride, is_probing) = match needles {
        Needles::All => (1, 0),
        Needles::FirstOfEvery(stride) => (stride, 0),
        Needles::AnyOfEvery(stride) => (stride, 1),
    };
    let cached_len = u64::from(device.cache_bytes) * u64::from(device.cached_percent()) / 100 / stored_bytes;
    plan.launch(order, false, Search { query, index, needle_stride, is_probing, cached_len }, grid);
}

/// Answers a query whose needles are sorted.
fn search_sorted(plan: &mut Plan, order: &Binding, query: Query, may_use_scratch: bool) {
    let device = plan.device;
    let key_bytes = order.key_bytes as u64;
    // Sorted needles are no help if they are few, or if their bounds can be looked up in a table. That table may take
    // at most 1% of the inputs' size, which is this call's limit on scratch.
    let stored_bytes = order.stored_bytes as u64;
    let table_bytes = || ((u64::from(query.position_bytes) + stored_bytes) << (8 * stored_bytes)) + 3 * SCRATCH_ALIGN;
    let table_fits = || 100 * table_bytes() <= (query.len + query.count) * stored_bytes;
    if may_use_scratch && can_look_up(plan, order, query.count / 8) && table_fits() {
        return look_up(plan, order, query);
    }
    let is_short = query.len <= most_keys_in_shared(plan, order) && query.count >= device.held_from_needles().into();
    if is_short || query.count < device.sorted_from_needles().max(1).into() {
        return search(plan, order, query, false);
    }
    let threads = threads::<SearchSorted>(order, device.sorted_threads());
    let most_keys = u64::from(device.bracket_bytes()) / key_bytes;
    // Sparse needles get a thread each and a small sample. Dense ones load their whole bracket.
    let (block_needles, capacity) = if query.len * key_bytes / query.count > device.sparse_from_bytes().into() {
        (threads.into(), most_keys.min((threads / device.sparse_needles_per_sample()).into()))
    } else {
        // Brackets vary in length, so the average one should fill only three quarters of the shared memory.
        let fitting =
            (3 * most_keys * query.count / (4 * query.len.max(1))).min((threads * device.needles_per_thread()).into());
        let spread = query.count.div_ceil(device.multiprocessors.into()).next_multiple_of(32);
        let block_needles = fitting.min(spread).max(32);
        let block_needles = block_needles
            - block_needles % if block_needles >= 2 * u64::from(threads) { 2 * u64::from(threads) } else { 8 };
        (block_needles, most_keys.min(4 * block_needles * query.len / (3 * query.count) + 256))
    };

    let blocks = query.count.div_ceil(block_needles);
    let block_needles = block_needles as u32;
    let mut brackets = Global::NULL;
    if may_use_scratch && blocks > (device.own_bracket_blocks() * device.multiprocessors).into() {
        brackets = plan.scratch(blocks);
        search_tree(
            plan,
            order,
            Query { count: blocks, positions: brackets.cast(), position_bytes: 8, ..query },
            Needles::FirstOfEvery(block_needles),
            false,
        );
    }
    let grid = Grid {
        blocks: blocks as u32,
        threads,
        shared_bytes: SearchSorted::BRACKET_BYTES + (capacity * key_bytes) as u32,
    };
    plan.launch(order, false, SearchSorted { query, brackets, block_needles, capacity: capacity as u32 }, grid);
}
