//! Plans the searches. The method is chosen from the sizes alone.

use warpsort_kernels::entry::Kernel;
use warpsort_kernels::find::{
    BuildIndex, FindFirst, Index, ListNeedles, LookUp, Query, Search, SearchSorted, WriteFirst, halvings,
};
use warpsort_kernels::simt::{Address, Global};

use super::{Grid, Plan};
use crate::kernels::Binding;

/// Threads for a block of a search, within the register cap.
fn threads<K: Kernel>(order: &Binding, wanted: u32) -> u32 {
    wanted.min(65536 / order.set.registers(K::NAMES[0]).next_power_of_two())
}

/// Answers a query whose needles are in any order. Scratch, if allowed, holds an index or a table where that pays.
pub fn search(plan: &mut Plan, order: &Binding, query: Query, may_use_scratch: bool) {
    // Only a built-in order may see keys that are not in the input.
    let needle_bytes = order.stored_bytes as u32;
    if !may_use_scratch || order.code_bits == 0 || needle_bytes > 2 || query.count < lookup_from(plan, needle_bytes) {
        return search_every(plan, order, query, 1, may_use_scratch);
    }
    let (count, plain) = (1 << (8 * needle_bytes), Binding::plain());
    let (needles, table) =
        (plan.scratch(count * u64::from(needle_bytes)), plan.scratch(count * u64::from(query.position_bytes)));
    plan.launch_over(&plain, ListNeedles { needles, needle_bytes }, count);
    search_every(plan, order, Query { needles, count, positions: table, ..query }, 1, false);
    plan.launch_over(&plain, LookUp { query, table, needle_bytes }, query.count.div_ceil(LookUp::BATCH as u64));
}

/// The fewest needles for which answering every possible one pays.
fn lookup_from(plan: &Plan, needle_bytes: u32) -> u64 {
    u64::from(plan.tuning.lookup_from_needles).max(2 << (8 * needle_bytes))
}

fn search_every(plan: &mut Plan, order: &Binding, query: Query, needle_stride: u32, may_index: bool) {
    let (tuning, key_bytes, stored_bytes) = (plan.tuning, order.key_bytes as u64, order.stored_bytes as u64);
    if query.count == 0 {
        return;
    }
    // Few needles spread over the card in small blocks.
    let spread = query.count.div_ceil(tuning.multiprocessors.into()).next_multiple_of(32).max(128);
    let threads = threads::<Search>(order, spread.min(tuning.search_threads.into()) as u32);
    let resident = plan.resident::<Search>(order, false, Grid::new(0, threads, tuning.search_top_bytes));
    let blocks = query.count.div_ceil(threads.into()).min(resident.into());
    // Each sample costs a block one load, and saves each of its needles a few.
    let top_shift = halvings(query.len, (u64::from(tuning.search_top_bytes) / key_bytes).min(2 * query.count / blocks));

    let node_log = Index::node_log(order.key_bytes);
    let leaf_log = halvings(query.len, query.count / u64::from(tuning.needles_per_sample)).max(node_log);
    let mut index = Index::default();
    if may_index
        && stored_bytes > 1
        && query.len * stored_bytes >= tuning.index_from_bytes.into()
        && leaf_log + node_log / 2 < top_shift
    {
        index = Index {
            samples: Address::NULL,
            levels: (top_shift - leaf_log).div_ceil(node_log),
            leaf_log,
            node_log,
            probes: Global::NULL,
        };
        index.samples = plan.scratch((0..index.levels).map(|level| index.room(level, query.len) * stored_bytes).sum());
        if query.count >= tuning.probe_from_needles.max(Index::PROBES).into() {
            index.probes = plan.scratch(Index::PROBES.into());
            let probes =
                Query { count: Index::PROBES.into(), positions: index.probes.cast(), position_bytes: 8, ..query };
            search_every(plan, order, probes, (query.count / probes.count).min(u32::MAX.into()) as u32, false);
        }
        let build = BuildIndex { haystack: query.haystack, len: query.len, index };
        plan.launch_over(order, build, query.len >> leaf_log);
    }
    let grid = Grid { blocks: blocks as u32, threads, shared_bytes: ((query.len >> top_shift) * key_bytes) as u32 };
    plan.launch(
        order,
        false,
        Search {
            query,
            index,
            top_shift,
            needle_stride,
            cached_len: u64::from(tuning.cache_bytes) * u64::from(tuning.cached_percent) / 100 / stored_bytes,
        },
        grid,
    );
}

/// Answers a query whose needles are sorted.
pub fn search_sorted(plan: &mut Plan, order: &Binding, query: Query, may_use_scratch: bool) {
    let (tuning, key_bytes) = (plan.tuning, order.key_bytes as u64);
    if query.count == 0 {
        return;
    }
    let threads = threads::<SearchSorted>(order, tuning.sorted_threads);
    let most_keys = u64::from(tuning.bracket_bytes) / key_bytes;
    let (run_len, capacity) = if query.len * key_bytes / query.count > tuning.sparse_from_bytes.into() {
        (threads.into(), most_keys.min((threads / tuning.sparse_needles_per_sample).into()))
    } else {
        // Brackets vary, so the average one fills three quarters of the room.
        let fitting =
            (3 * most_keys * query.count / (4 * query.len.max(1))).min((threads * tuning.needles_per_thread).into());
        let spread = query.count.div_ceil(tuning.multiprocessors.into()).next_multiple_of(32);
        let run_len = fitting.min(spread).max(32);
        let run_len = run_len - run_len % if run_len >= 2 * u64::from(threads) { 2 * u64::from(threads) } else { 8 };
        (run_len, most_keys.min(4 * run_len * query.len / (3 * query.count) + 256))
    };

    let (blocks, run_len) = (query.count.div_ceil(run_len), run_len as u32);
    let mut brackets = Global::NULL;
    if may_use_scratch && blocks > (tuning.own_bracket_blocks * tuning.multiprocessors).into() {
        brackets = plan.scratch(blocks);
        search_every(
            plan,
            order,
            Query { count: blocks, positions: brackets.cast(), position_bytes: 8, ..query },
            run_len,
            false,
        );
    }
    let grid = Grid {
        blocks: blocks as u32,
        threads,
        shared_bytes: SearchSorted::BRACKET_BYTES + (capacity * key_bytes) as u32,
    };
    plan.launch(order, false, SearchSorted { query, brackets, run_len, capacity: capacity as u32 }, grid);
}

/// Stores the index of the first of `len` items that `test` matches, or `len`.
pub fn first(plan: &mut Plan, test: &Binding, items: Address, len: u64, position: Address, position_bytes: u32) {
    let search = FindFirst { items, len, found: plan.filled(1, 0) };
    let rounds = len.div_ceil((256 * FindFirst::batch(test.stored_bytes)).into());
    // One wave, so that the blocks sweep the array from the front together.
    plan.launch_in_waves(1, test, false, search, Grid::new(rounds, 256, 0));
    plan.launch_over(&Binding::plain(), WriteFirst { search, position, position_bytes }, 1);
}
