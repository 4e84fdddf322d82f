//! Plans the exact searches, in which a team of blocks shares each row.

use warpsort_kernels::block::Arrays;
use warpsort_kernels::block::Bounds;
use warpsort_kernels::entry::Kernel;
use warpsort_kernels::select::{
    Goal, MOST_RANKS, RowSet, SiftRows, Sifted, SplitRows, SplitShortRows, Teams, tuning as shapes,
};
use warpsort_kernels::simt::Global;

use super::top::most_passing;
use super::{KEYS_PER_CANDIDATE_BYTE, SPARE_SCRATCH, power_within, usual_len};
use crate::plan::Binding;
use crate::plan::{DeviceInfo, Grid, Plan, SortData, radix, segmented};

/// A block that sifts takes a sample for every so many items that it has to read.
const ITEMS_PER_SAMPLE: u32 = 16;

/// What a kernel needs of its teams.
pub struct TeamNeeds<'a> {
    pub topics: u32,
    pub amount_bytes: u32,
    /// For a block of some threads.
    pub shared_bytes: &'a dyn Fn(u32) -> u32,
}

impl TeamNeeds<'_> {
    /// Launches what `kernel` makes of the teams and their grid. Rows share out all blocks that the card can hold, if they are long enough.
    pub fn launch<K: Kernel>(
        &self,
        plan: &mut Plan,
        order: &Binding,
        data: &SortData,
        rows: &RowSet,
        kernel: impl FnOnce(&mut Plan, Teams, Grid) -> K,
    ) {
        let device = plan.device;
        let is_few = rows.count <= device.multiprocessors;
        let len = if is_few { rows.width } else { usual_len(data, rows) };
        let threads = power_within(len / device.split_items()).clamp(32, device.split_threads());
        let grid = Grid { blocks: rows.count, threads, shared_bytes: (self.shared_bytes)(threads) };
        let most = if device.is_cooperative { plan.resident::<K>(order, false, grid) / rows.count } else { 1 };
        let size = if is_few && len > device.team_from() { most.min(len / device.team_items()).max(1) } else { 1 };

        let mut teams = Teams { scratch: Global::NULL, size, topics: self.topics, amount_bytes: self.amount_bytes };
        if size == 1 {
            let kernel = kernel(plan, teams, grid);
            return plan.launch_looping(order, false, kernel, grid);
        }
        teams.scratch = plan.scratch(u64::from(rows.count) * u64::from(teams.bytes_each()));
        let grid = Grid { blocks: rows.count * size, ..grid };
        let kernel = kernel(plan, teams, grid);
        plan.launch_cooperative(order, false, kernel, grid);
    }
}

/// The arguments for all of the data's output.
fn split_rows(data: &SortData, rows: RowSet, goal: Goal) -> SplitRows {
    let teams = Teams { scratch: Global::NULL, size: 1, topics: 1, amount_bytes: 4 };
    SplitRows {
        rows,
        teams,
        sifted: Sifted::default(),
        output: data.output,
        ranges: Global::NULL,
        index_bytes: data.index_bytes,
        goal,
        ranks: [0; _],
    }
}

fn launch(plan: &mut Plan, data: &SortData, kernel: SplitRows, ranks: u32) {
    let shared_bytes = &|threads| SplitRows::shared_bytes(threads, ranks, data.order.key_bytes);
    let shape = TeamNeeds { topics: ranks, amount_bytes: 4, shared_bytes };
    let with_teams = |plan: &mut Plan, teams: Teams, grid| {
        let mut kernel = kernel;
        kernel.teams = teams;
        if kernel.goal == Goal::Least && teams.size > 1 {
            kernel.sifted = sift(plan, data, kernel.rows, teams.size, grid).unwrap_or_default();
        }
        kernel
    };
    plan.phase(|plan| shape.launch(plan, &data.order, data, &kernel.rows, with_teams));
}

/// Sifts the `parts` of each row for a search with this `grid`, if they are long and few of their items would pass.
fn sift(plan: &mut Plan, data: &SortData, rows: RowSet, parts: u32, grid: Grid) -> Option<Sifted> {
    let key_bytes = data.order.stored_bytes as u64;
    let item_bytes = data.order.key_bytes as u32 + 4;
    let part_len = rows.width / parts;
    let samples = (part_len / ITEMS_PER_SAMPLE).clamp(8 * grid.threads, 64 * grid.threads);
    let samples = samples * plan.device.sample_percent() / 100;
    let passing = most_passing(rows.width, rows.k.min(rows.width), samples, grid.threads).div_ceil(parts);

    let affordable = (data.len * key_bytes / KEYS_PER_CANDIDATE_BYTE + SPARE_SCRATCH / 2)
        / (u64::from(grid.blocks) * (key_bytes + 4));
    let per_multiprocessor = grid.blocks.div_ceil(plan.device.multiprocessors);
    let shared_bytes = plan.device.shared_bytes / per_multiprocessor;
    let in_shared = shared_bytes.saturating_sub(SiftRows::shared_bytes(32, 0, item_bytes)) / item_bytes;
    let sortable = grid.threads * shapes::candidate_shape(item_bytes as usize).most();
    // Parts differ, since rows are seldom quite even.
    let capacity = affordable.min((2 * u64::from(passing) + 256).min(in_shared.min(sortable).into())) as u32;
    if part_len < plan.device.sift_from() || capacity < passing {
        return None;
    }

    let places = u64::from(grid.blocks) * u64::from(capacity);
    let sifted = Sifted {
        candidates: Arrays { keys: plan.scratch(places * key_bytes), values: plan.scratch(places * 4) },
        counts: plan.scratch(grid.blocks.into()),
        windows: plan.scratch(rows.count.into()),
        capacity,
    };
    let grid = Grid { shared_bytes: SiftRows::shared_bytes(grid.threads, capacity, item_bytes), ..grid };
    plan.launch(&data.order, false, SiftRows { rows, sifted, parts, samples }, grid);
    Some(sifted)
}

/// The data's rows of `len` items, each of which has `k` places in the output.
fn equal_rows(data: &SortData, len: u32, k: u32) -> RowSet {
    RowSet { keys: data.input.keys, count: (data.len / u64::from(len)) as u32, width: len, k, ..RowSet::default() }
}

/// Writes the least items of each row, and then sorts them where they are, if that is wanted.
pub fn least(plan: &mut Plan, data: &SortData, rows: RowSet, is_sorted: bool) {
    let mut kernel = split_rows(data, rows, Goal::Least);
    if !is_sorted {
        return launch(plan, data, kernel, 1);
    }
    let count = u64::from(rows.count);
    let len = count * u64::from(rows.k);
    let value_bytes = data.index_bytes.into();
    let output = SortData { len, input: data.output, in_place: true, value_bytes, index_bytes: 0, ..data.clone() };
    if count == 1 && !rows.is_ragged() {
        launch(plan, data, kernel, 1);
        return radix::sort_array(plan, &output);
    }

    kernel.ranges = plan.scratch(2 * count);
    launch(plan, data, kernel, 1);
    let [begins, ends] = [kernel.ranges, kernel.ranges.at(count)].map(Global::cast);
    segmented::sort_disjoint(
        plan,
        &output,
        Bounds { begins, ends, count, len, limit: len, offset_bytes: 8, ..Bounds::default() },
    );
}

/// Puts the item of this `rank` in its place in each row of `len` items. The input is not the output.
pub fn partition(plan: &mut Plan, data: &SortData, len: u32, rank: u32) {
    if len <= longest_short_row(plan.device, data) {
        return split_short_rows(plan, data, len, rank, len);
    }
    launch(
        plan,
        data,
        SplitRows { ranks: [rank; _], ..split_rows(data, equal_rows(data, len, len), Goal::Partition) },
        1,
    );
}

/// The longest row that a block holds in its registers.
pub fn longest_short_row(device: &DeviceInfo, data: &SortData) -> u32 {
    let items = shapes::select_shape(data.order.key_bytes).most();
    items
        * device.threads_that_fit(device.most_short_threads(), |threads| SplitShortRows::shared_bytes(threads * items))
}

/// Partitions such rows around a `rank`, and writes `kept` items of each: all, or those up to the rank.
pub fn split_short_rows(plan: &mut Plan, data: &SortData, len: u32, rank: u32, kept: u32) {
    let items = shapes::select_shape(data.order.key_bytes).most();
    let threads = len.div_ceil(items).next_multiple_of(32);
    let kernel =
        SplitShortRows { keys: data.input.keys, to: data.output, index_bytes: data.index_bytes, len, rank, kept };
    let grid = Grid::new(data.len / u64::from(len), threads, SplitShortRows::shared_bytes(threads * items));
    plan.launch(&data.order, false, kernel, grid);
}

/// Writes the keys at these `ranks` of each row of `len` items.
pub fn keys_at_ranks(plan: &mut Plan, data: &SortData, len: u32, ranks: &[u64]) {
    let mut kernel = split_rows(data, equal_rows(data, len, ranks.len() as u32), Goal::Ranks);
    for some in ranks.chunks(MOST_RANKS) {
        kernel.ranks = std::array::from_fn(|index| some.get(index).map_or(0, |&rank| rank as u32));
        launch(plan, data, kernel, some.len() as u32);
        kernel.output =
            Arrays { keys: kernel.output.keys.at((some.len() * data.order.stored_bytes) as u64), ..kernel.output };
    }
}
