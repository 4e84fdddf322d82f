//! Plans the kernels that read their rows from memory in each pass: the size of each row's team, and its scratch.

use warpsort_kernels::block::{Arrays, Chain};
use warpsort_kernels::select::{
    CountNuclei, CountNucleiInCluster, Goal, Numbers, RowSet, SelectInMemory, Selection, SiftRows, SiftSummary, Sifted,
    Teams, tuning as shapes,
};
use warpsort_kernels::simt::Global;

use super::top_blocks::most_passing;
use super::{KEYS_PER_CANDIDATE_BYTE, SPARE_SCRATCH, TopP, power_within, usual_len};
use crate::plan::{Binding, DeviceInfo, Grid, Plan, SortData};

/// A block that sifts takes a sample for every so many items that it has to read.
const ITEMS_PER_SAMPLE: u32 = 16;

/// After one pass, a query seldom has more candidates than this many, or than one in this many items.
const LEAST_LIST: u32 = 256;
const ITEMS_PER_CANDIDATE: u32 = 1024;

/// The length that a row's team is sized for. Among few rows, any may be the longest.
fn planned_len(device: &DeviceInfo, data: &SortData, rows: &RowSet) -> u32 {
    if rows.count <= device.multiprocessors { rows.width } else { usual_len(data, rows) }
}

fn threads_for(device: &DeviceInfo, len: u32, most: u32) -> u32 {
    power_within(len / device.reader_items()).clamp(32, most)
}

/// The blocks for each row of `len` items. Few long rows share out all that are `resident` on the card.
fn team_size(device: &DeviceInfo, rows: &RowSet, len: u32, resident: u32) -> u32 {
    let is_worth_it = rows.count <= device.multiprocessors && len > device.team_from();
    if is_worth_it { (resident / rows.count).min(len / device.team_items()).max(1) } else { 1 }
}

fn key_bytes(data: &SortData) -> u64 {
    data.len * data.order.stored_bytes as u64
}

/// The scratch that a top-k may take.
fn top_k_scratch(data: &SortData) -> u64 {
    key_bytes(data) / KEYS_PER_CANDIDATE_BYTE + SPARE_SCRATCH
}

/// Room for the keys and the `u32` indices of `len` candidates.
fn candidates(plan: &mut Plan, data: &SortData, len: u64) -> Arrays {
    Arrays { keys: plan.scratch(len * data.order.stored_bytes as u64), values: plan.scratch(len * 4) }
}

pub fn select(plan: &mut Plan, data: &SortData, selection: Selection) {
    let Selection { rows, goal, queries, .. } = selection;
    let device = plan.device;
    let code_bytes = data.order.key_bytes;
    let len = planned_len(device, data, &rows);
    let most_threads = if goal == Goal::Partition { device.partition_threads() } else { u32::MAX };
    let threads = threads_for(device, len, device.reader_threads().min(most_threads));
    let grid = Grid::new(rows.count.into(), threads, SelectInMemory::shared_bytes(threads, queries, code_bytes));
    let resident = plan.resident::<SelectInMemory>(&data.order, false, grid);

    let size = team_size(device, &rows, len, resident);
    let passes = SelectInMemory::passes(threads, goal, code_bytes);
    let pass_bytes = Teams::pass_bytes_for(threads, queries, 4);
    let chain_len = if goal == Goal::Ranks { 0 } else { SelectInMemory::most_pieces(len, size, threads, code_bytes) };
    let for_passes = u64::from(rows.count) * u64::from(passes * pass_bytes);
    let for_chains = u64::from(rows.count) * u64::from(chain_len) * 2 * 8;
    // Each other goal may take what the sort would that it saves.
    let mut spare = if goal == Goal::Least { top_k_scratch(data) } else { key_bytes(data) + SPARE_SCRATCH };
    let size = if for_passes + for_chains <= spare * 3 / 4 { size } else { 1 };
    spare -= if size > 1 { for_passes + for_chains } else { 0 };

    let grid = Grid { blocks: rows.count * size, ..grid };
    let teams = u64::from(rows.count);
    let candidate_bytes = data.order.stored_bytes as u64 + 4;
    let is_long = rows.width > threads * shapes::select_shape(code_bytes).most();
    let wanted = if is_long { queries * (len / ITEMS_PER_CANDIDATE).max(LEAST_LIST) } else { 0 };
    let capacity = u64::from(wanted).min(spare / 4 / (teams * candidate_bytes));
    spare -= teams * capacity * candidate_bytes;
    let mut kernel = SelectInMemory {
        selection,
        teams: Teams { scratch: Global::NULL, size, passes, pass_bytes },
        sifted: Sifted::default(),
        lists: candidates(plan, data, teams * capacity),
        chains: Chain::default(),
        capacity: capacity as u32,
        chain_len,
    };

    if size > 1 {
        let sifting = Sifting::of(device, data, &rows, grid, spare).filter(|_| goal == Goal::Least);
        let for_sifting = sifting.map_or(0, Sifting::zeroed_bytes);
        // All that starts as zeros is one array, so that one step fills it.
        let zeros = plan.filled::<u8>(for_passes + for_chains + for_sifting, 0);
        kernel.teams.scratch = zeros;
        kernel.chains = if for_chains > 0 { Chain(zeros.at(for_passes).cast()) } else { Chain::default() };
        if let Some(sifting) = sifting {
            kernel.sifted = sifting.launch(plan, data, zeros.at(for_passes + for_chains));
        }
    }
    plan.launch(&data.order, false, kernel, grid);
}

/// The launch that sifts some rows, without its arrays.
#[derive(Clone, Copy)]
struct Sifting {
    kernel: SiftRows,
    grid: Grid,
}

impl Sifting {
    /// For a selection with this `grid`, if its rows are long, and so few of their items would pass that they fit the
    /// `spare` scratch.
    fn of(device: &DeviceInfo, data: &SortData, rows: &RowSet, grid: Grid, spare: u64) -> Option<Self> {
        let item_bytes = data.order.key_bytes as u32 + 4;
        let parts = grid.blocks / rows.count;
        let part_len = rows.width / parts;
        if part_len < device.sift_from() || rows.k == 0 {
            return None;
        }
        let samples = (part_len / ITEMS_PER_SAMPLE).clamp(8 * grid.threads, 64 * grid.threads);
        let samples = samples * device.sample_percent() / 100;
        let passing = u64::from(most_passing(rows.width, rows.k.min(rows.width), samples, grid.threads));
        let in_part = passing.div_ceil(parts.into());

        let shared_bytes = device.shared_bytes / grid.blocks.div_ceil(device.multiprocessors);
        let in_shared =
            shared_bytes.saturating_sub(SiftRows::shared_bytes(grid.threads, 0, item_bytes) + 16) / (item_bytes + 2);
        let sortable = grid.threads * shapes::candidate_shape(item_bytes as usize).most();
        // Parts differ, since rows are seldom quite even. In an ordered row, a few are copied whole.
        let capacity = (2 * in_part + 256).min(in_shared.min(sortable).into()) as u32;
        let affordable = spare / (u64::from(rows.count) * (data.order.stored_bytes as u64 + 4));
        let room = (2 * passing + u64::from(device.whole_parts()) * u64::from(part_len)).min(affordable);

        let sifted = Sifted { capacity: room.min(rows.width.into()) as u32, ..Sifted::default() };
        (in_part <= capacity.into() && passing <= room).then(|| Self {
            kernel: SiftRows { rows: *rows, sifted, chain: Chain::default(), parts, samples, capacity },
            grid: Grid { shared_bytes: SiftRows::shared_bytes(grid.threads, capacity, item_bytes), ..grid },
        })
    }

    /// The rows' summaries, and then the chain.
    fn zeroed_bytes(self) -> u64 {
        u64::from(self.kernel.rows.count) * size_of::<SiftSummary>() as u64 + u64::from(self.grid.blocks) * 8
    }

    fn launch(self, plan: &mut Plan, data: &SortData, zeros: Global<u8>) -> Sifted {
        let Self { mut kernel, grid } = self;
        let rows = u64::from(kernel.rows.count);
        kernel.sifted.candidates = candidates(plan, data, rows * u64::from(kernel.sifted.capacity));
        kernel.sifted.summaries = zeros.cast();
        kernel.chain = Chain(kernel.sifted.summaries.at(rows).cast());
        plan.launch(&data.order, false, kernel, grid);
        kernel.sifted
    }
}

/// Gives each of these `rows` its nucleus.
pub fn count_nuclei(plan: &mut Plan, data: &SortData, rows: RowSet, top_p: TopP) {
    let device = plan.device;
    let plain = Binding::plain();
    let weight_bytes = data.order.stored_bytes as u32;
    let len = planned_len(device, data, &rows);
    // Where each row gets only a few multiprocessors, a team of large blocks has fewer to wait for.
    let has_small_teams = (device.multiprocessors / 8 + 1..=device.multiprocessors).contains(&rows.count);
    let threads = threads_for(device, len, device.reader_threads() << u32::from(has_small_teams));
    let grid = Grid::new(rows.count.into(), threads, CountNuclei::SHARED_BYTES);
    let size = team_size(device, &rows, len, plan.resident::<CountNuclei>(&plain, false, grid));
    let kernel = |teams| CountNuclei {
        rows: RowSet { nuclei: Numbers::default(), ..rows },
        teams,
        shares: top_p.shares,
        counts: rows.nuclei,
        infinity: top_p.infinity,
        weight_bytes,
    };

    // A cluster's passes are much shorter, so it may have fewer blocks.
    let blocks = power_within(size).min(device.cluster_blocks);
    let fits = CountNucleiInCluster::shared_bytes(threads) <= device.shared_bytes;
    if blocks > 1 && fits && (size < 2 * blocks || len / blocks <= device.most_cluster_weights()) {
        let grid =
            Grid { blocks: rows.count * blocks, threads, shared_bytes: CountNucleiInCluster::shared_bytes(threads) };
        let kernel = CountNucleiInCluster(kernel(Teams { size: blocks, ..Teams::default() }));
        return plan.launch_clusters(blocks, &plain, false, kernel, grid);
    }

    let passes = CountNuclei::passes(threads, weight_bytes);
    let pass_bytes = Teams::pass_bytes_for(threads, 1, 8);
    let for_passes = u64::from(rows.count) * u64::from(passes * pass_bytes);
    if size == 1 || for_passes > top_k_scratch(data) {
        return plan.launch(&plain, false, kernel(Teams { size: 1, ..Teams::default() }), grid);
    }
    let teams = Teams { scratch: plan.filled(for_passes, 0), size, passes, pass_bytes };
    plan.launch(&plain, false, kernel(teams), Grid { blocks: rows.count * size, ..grid });
}
