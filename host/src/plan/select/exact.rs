//! Plans the tasks of the stable radix select: a top-k with a large k, a partition, and the keys at given ranks.

use warpsort_kernels::block::{Arrays, Bounds};
use warpsort_kernels::select::{Goal, MOST_RANKS, RowSet, Selection};
use warpsort_kernels::simt::Global;

use super::radix_select::RadixLaunch;
use crate::plan::{DeviceInfo, Plan, SortData, radix, segmented};

/// A selection from these `rows` into the data's output, with no ranks yet.
fn selection(data: &SortData, rows: RowSet, goal: Goal) -> Selection {
    let SortData { output, index_bytes, .. } = *data;
    Selection { rows, output, ranges: Global::NULL, index_bytes, goal, ranks: [0; _], queries: 1 }
}

/// The single launch that both selects and sorts the least items of these rows, if a block can sort k items.
pub fn sorted_in_one(device: &DeviceInfo, data: &SortData, rows: RowSet) -> Option<RadixLaunch> {
    RadixLaunch::sorted(device, data, selection(data, rows, Goal::Least))
}

/// The data's rows of `len` items, each of which has `k` places in the output.
fn equal_rows(data: &SortData, len: u32, k: u32) -> RowSet {
    RowSet { keys: data.input.keys, count: (data.len / u64::from(len)) as u32, width: len, k, ..RowSet::default() }
}

fn launch(plan: &mut Plan, data: &SortData, selection: Selection) {
    RadixLaunch::unsorted(plan.device, data, selection).plan(plan, data);
}

/// Writes the least items of each row. If they must be sorted, further launches sort them in place.
pub fn least(plan: &mut Plan, data: &SortData, rows: RowSet, is_sorted: bool) {
    let mut selection = selection(data, rows, Goal::Least);
    if !is_sorted {
        return launch(plan, data, selection);
    }
    let count = u64::from(rows.count);
    let len = count * u64::from(rows.k);
    let value_bytes = data.index_bytes.into();
    let output = SortData { len, input: data.output, in_place: true, value_bytes, index_bytes: 0, ..data.clone() };
    if count == 1 && !rows.is_ragged() {
        launch(plan, data, selection);
        return radix::sort_array(plan, &output);
    }

    selection.ranges = plan.scratch(2 * count);
    launch(plan, data, selection);
    let [begins, ends] = [selection.ranges, selection.ranges.at(count)].map(Global::cast);
    segmented::sort_disjoint(
        plan,
        &output,
        Bounds { begins, ends, count, len, limit: len, offset_bytes: 8, ..Bounds::default() },
    );
}

/// Puts the item of this `rank` in its place in each row of `len` items. The input is not the output.
pub fn partition(plan: &mut Plan, data: &SortData, len: u32, rank: u32) {
    launch(plan, data, Selection { ranks: [rank; _], ..selection(data, equal_rows(data, len, len), Goal::Partition) });
}

/// Writes the keys at these `ranks` of each row of `len` items.
pub fn keys_at_ranks(plan: &mut Plan, data: &SortData, len: u32, ranks: &[u64]) {
    let mut selection = selection(data, equal_rows(data, len, ranks.len() as u32), Goal::Ranks);
    for some in ranks.chunks(MOST_RANKS) {
        selection.ranks = std::array::from_fn(|index| some.get(index).map_or(0, |&rank| rank as u32));
        selection.queries = some.len() as u32;
        launch(plan, data, selection);
        let keys = selection.output.keys.at((some.len() * data.order.stored_bytes) as u64);
        selection.output = Arrays { keys, ..selection.output };
    }
}
