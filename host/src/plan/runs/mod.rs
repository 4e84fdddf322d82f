//! Plans the calls on runs: finding them, reducing them, and the unique keys of an unsorted array.

pub mod tuning;

use warpsort_kernels::block::{Arrays, Integers, Length};
use warpsort_kernels::find::Query;
use warpsort_kernels::runs::{FindRuns, Heads, ListCounted, ReduceRuns, RunList};
use warpsort_kernels::simt::{Address, Global};

use super::gather::Moves;
use super::{Grid, Plan, SMALL_THREADS, SortData, find, radix, scan};
use crate::plan::Binding;

const WARP: u64 = 32;

/// Finds the runs, and writes each output of `runs` that isn't null.
pub fn find(plan: &mut Plan, order: &Binding, mut runs: FindRuns) {
    let grid = find_grid(plan, order, &runs);
    if runs.lengths.exist() {
        (runs.tickets, [runs.counts, runs.lasts]) = scan::chains(plan, grid.blocks.into());
    } else {
        (runs.tickets, [runs.counts]) = scan::chains(plan, grid.blocks.into());
    }
    plan.launch(order, false, runs, grid);
}

fn find_grid(plan: &Plan, order: &Binding, runs: &FindRuns) -> Grid {
    // With enough keys to fill the card many times, larger tiles spend less time in the look-back.
    let is_long = runs.len.most > u64::from(plan.device.multiprocessors) << 16 && order.key_bytes <= 16;
    let threads = plan.device.run_threads() << u32::from(is_long);
    let tiles = (runs.len.most + 1).div_ceil((threads * FindRuns::steps(order.key_bytes)).into());
    Grid::new(tiles, threads, FindRuns::shared_bytes(threads, order.key_bytes))
}

/// Whether the reduction's launch should [write the runs' keys](RunList), so that no look-back is needed.
fn lists_late(plan: &Plan, order: &Binding, runs: &FindRuns) -> bool {
    let bytes = order.stored_bytes as u64;
    let are_words = matches!(bytes, 4 | 8) && (runs.keys.get() | runs.unique.get()).is_multiple_of(bytes);
    let wants_only_keys = !(runs.starts.exist() || runs.lengths.exist() || runs.numbers.exist());
    are_words && wants_only_keys && runs.len.most * bytes < plan.device.late_list_below_bytes().into()
}

/// [`find`], which also writes each run's reduced `values` to `results`.
pub fn reduce(plan: &mut Plan, order: &Binding, runs: FindRuns, reducer: &Binding, [values, results]: [Address; 2]) {
    // The stretches don't depend on the card, so every card adds floats in the same order.
    let steps = runs.len.most / WARP + 1;
    let stretch_steps = steps.div_ceil(plan.device.most_stretches().into()).next_multiple_of(ReduceRuns::BATCH.into());
    let stretches = steps.div_ceil(stretch_steps);
    let mut heads = Heads {
        masks: plan.scratch(steps),
        first_runs: plan.scratch(stretches),
        stretch_steps,
        tile_counts: Global::NULL,
        counters: plan.scratch(1),
    };
    let mut list = RunList::default();
    if lists_late(plan, order, &runs) {
        let FindRuns { keys, len, unique, count, written, fault, .. } = runs;
        let grid = find_grid(plan, order, &runs);
        heads.tile_counts = plan.scratch(grid.blocks.into());
        plan.launch(order, false, FindRuns { keys, len, heads, ..FindRuns::default() }, grid);
        let tile_steps = grid.threads / WARP as u32 * FindRuns::steps(order.key_bytes);
        list = RunList { keys, unique, count, written, key_bytes: order.stored_bytes as u32, tile_steps, fault };
    } else {
        find(plan, order, FindRuns { heads, ..runs });
    }

    let total_bytes = reducer.stored_bytes.max(4) as u32;
    let blocks = (stretches * WARP).div_ceil(SMALL_THREADS.into());
    let edges = plan.scratch(blocks * u64::from(ReduceRuns::edge_bytes(total_bytes)));
    let (len, room) = (runs.len, runs.room);
    let job = ReduceRuns { values, len, heads, results, room, edges, list, blocks: blocks as u32, padding: 0 };
    let all_blocks = if heads.tile_counts.is_null() { blocks } else { 2 * blocks };
    let grid = Grid::new(all_blocks, SMALL_THREADS, ReduceRuns::shared_bytes(SMALL_THREADS, total_bytes));
    plan.launch(reducer, false, job, grid);
}

/// Finds the distinct keys of an unsorted array: from a histogram where that suits narrow keys, and otherwise as the
/// runs of a sorted copy. `runs.starts` gets the index of each distinct key's first occurrence, and `runs.numbers` the
/// inverse, which is each input key's index among the distinct ones.
pub fn unique(plan: &mut Plan, order: &Binding, runs: FindRuns) {
    let FindRuns { keys, len, starts: first_indices, numbers: inverse, room, .. } = runs;
    let written = plan.scratch::<u64>(1);
    let unique_in_use = Length::known(room).left_in(written);

    plan.phase(|plan| {
        let written = Integers { array: written.cast(), bytes: 8 };
        let input = Arrays { keys, ..Arrays::default() };
        let data = SortData::copied(order.clone(), len.most, input, Arrays::default()).with_length(len);
        let data = SortData { index_bytes: first_indices.bytes, ..data };
        if radix::counting::suits(plan.device, &data) {
            return list_counted(plan, &data, FindRuns { written, ..runs });
        }
        let sorted = sort_copy(plan, data);
        find(plan, order, FindRuns { keys: sorted.keys, numbers: Integers::default(), written, ..runs });
        if first_indices.exist() {
            let from = sorted.values;
            let to = first_indices.array;
            let value_bytes = first_indices.bytes.into();
            Moves { from, end: len.most, to, indices: first_indices, len: unique_in_use, value_bytes }
                .skipping_bad(plan);
        }
    });

    // The inverse is each key's lower bound among the distinct keys. That search reads a short table, where a scatter
    // would write all over the array, and it needs no indices in the sort.
    if inverse.exist() {
        let query = Query {
            positions: inverse.array,
            position_bytes: inverse.bytes,
            ..Query::of(runs.unique, unique_in_use, keys, len)
        };
        find::bounds(plan, order, query, find::Method::ANY_NEEDLES);
    }
}

/// Writes the distinct keys of the data's input, their number and any lengths that `runs` names, from a histogram.
fn list_counted(plan: &mut Plan, data: &SortData, runs: FindRuns) {
    let FindRuns { unique, lengths, room, count, written, fault, .. } = runs;
    let histogram = radix::counting::count(plan, data).counts;
    let tiles = (1 << (8 * data.order.stored_bytes)) / u64::from(ListCounted::THREADS);
    let (tickets, [chain]) = scan::chains(plan, tiles);
    let kernel = ListCounted { histogram, unique, lengths, room, count, written, tickets, chain, fault };
    plan.launch(&data.order, false, kernel, Grid::new(tiles, ListCounted::THREADS, ListCounted::SHARED_BYTES));
}

/// Sorts the keys into scratch, with their indices if `index_bytes` isn't zero.
fn sort_copy(plan: &mut Plan, mut data: SortData) -> Arrays {
    data.output.keys = plan.scratch(data.len * data.order.stored_bytes as u64);
    if data.index_bytes > 0 {
        data.output.values = plan.scratch(data.len * u64::from(data.index_bytes));
    }
    plan.phase(|plan| radix::sort(plan, &data));
    data.output
}
