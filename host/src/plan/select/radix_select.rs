//! Plans the launch of a radix selection: each row's team, the size of its blocks, and their scratch.

use warpsort_kernels::block::Chain;
use warpsort_kernels::select::{
    Goal, PART_UNIT, RowSet, SelectByTickets, SelectInBlock, SelectInCluster, SelectLayout, SelectWork, Selection,
    Sifted, Teams, tuning as shapes,
};
use warpsort_kernels::simt::Global;

use super::sifting::Sifting;
use super::teams::{key_bytes, planned_len, team_size, top_k_scratch};
use super::{SPARE_SCRATCH, power_within};
use crate::plan::{DeviceInfo, Grid, Plan, SortData};

#[derive(Clone, Copy, PartialEq)]
enum Team {
    /// A cluster of so many blocks, or one block.
    Resident(u32),
    Tickets,
}

/// One launch, without its scratch.
#[derive(Clone, Copy)]
pub struct RadixLaunch {
    team: Team,
    threads: u32,
    work: SelectWork,
}

impl RadixLaunch {
    pub fn unsorted(device: &DeviceInfo, data: &SortData, selection: Selection) -> Self {
        Self::new(device, data, selection, 0)
    }

    /// A launch that also sorts each row's k items, if a block can sort that many.
    pub fn sorted(device: &DeviceInfo, data: &SortData, selection: Selection) -> Option<Self> {
        let k = selection.rows.k.min(selection.rows.width).max(1);
        let launch = || Self::new(device, data, selection, k);
        (k <= device.most_sorted_k()).then(launch).filter(|launch| launch.work.layout.capacity >= k)
    }

    /// A launch whose list has room to sort `sorted` items, or as many as a block can. Zero means unsorted.
    fn new(device: &DeviceInfo, data: &SortData, selection: Selection, sorted: u32) -> Self {
        let (rows, code_bytes) = (&selection.rows, data.order.key_bytes);
        let (team, shape) = (team(device, data, rows), shapes::select_shape(code_bytes));
        let sorted_each = shapes::candidate_shape(code_bytes + 4).most();
        let len = planned_len(device, data, rows);
        let (blocks, part_len) = match team {
            Team::Resident(1) => (1, len),
            Team::Resident(blocks) => (blocks, len.div_ceil(blocks).next_multiple_of(PART_UNIT)),
            Team::Tickets => (1, len),
        };
        // If each block has a multiprocessor to itself, more threads with fewer items each finish faster.
        let is_one_wave = u64::from(rows.count) * u64::from(blocks) <= device.multiprocessors.into();
        let each = if is_one_wave { device.fewest_select_items().min(shape.most()) } else { shape.most() };
        let most_threads = match team {
            Team::Tickets if selection.goal == Goal::Partition => device.partition_threads(),
            Team::Resident(_) if is_one_wave => {
                device.most_select_threads().min(device.most_cluster_threads() / blocks)
            }
            _ => device.select_threads(),
        };
        let wanted = part_len.div_ceil(each).max((sorted + sorted / 4).div_ceil(sorted_each));
        let mut threads = wanted.min(most_threads).next_power_of_two().max(32);
        // Two blocks of a large cluster must fit one multiprocessor, in case another stream's kernel occupies some of
        // the others.
        let most_bytes = if blocks > 8 { device.shared_bytes / 2 - 1024 } else { device.shared_bytes };
        let mut most_items = shape.most();
        loop {
            let items = shape.round_up(SelectLayout::slots_for(part_len).div_ceil(threads).min(most_items));
            let capacity = sorted + sorted / 4 + device.candidates_each() * threads;
            let capacity = capacity.min(threads * sorted_each).min(rows.width).max(1);
            let layout = SelectLayout::new(&selection, blocks > 1, threads, items, capacity, code_bytes as u32);
            if layout.bytes <= most_bytes {
                let work = SelectWork {
                    selection,
                    teams: Teams::resident(blocks),
                    sifted: Sifted::default(),
                    lists: Global::NULL,
                    chains: Chain::default(),
                    chain_len: 0,
                    is_sorted: (sorted > 0).into(),
                    layout,
                };
                return Self { team, threads, work };
            }
            // Too much shared memory: first give each thread fewer items, and then halve the threads.
            if 2 * most_items > shape.most() { most_items = shape.most() * 3 / 7 } else { threads /= 2 }
        }
    }

    pub fn plan(self, plan: &mut Plan, data: &SortData) {
        let Self { team, threads, work } = self;
        let grid =
            Grid { blocks: work.selection.rows.count * work.teams.size, threads, shared_bytes: work.layout.bytes };
        match team {
            Team::Resident(1) => plan.launch(&data.order, false, SelectInBlock::new(work), grid),
            Team::Resident(blocks) => {
                plan.launch_clusters(blocks, &data.order, false, SelectInCluster::new(work), grid)
            }
            Team::Tickets => plan.phase(|plan| self.plan_with_tickets(plan, data, grid)),
        }
    }

    /// The `grid` has a block for each row.
    fn plan_with_tickets(self, plan: &mut Plan, data: &SortData, grid: Grid) {
        let Self { threads, mut work, .. } = self;
        let Selection { rows, goal, queries, .. } = work.selection;
        let (device, teams, code_bytes) = (plan.device, u64::from(rows.count), data.order.key_bytes as u32);
        let size = team_size(device, &rows, rows.width, plan.resident::<SelectByTickets>(&data.order, false, grid));
        let (passes, pass_bytes) =
            (SelectWork::passes(threads, queries, code_bytes), Teams::pass_bytes_for(threads, 4));
        work.chain_len = rows.width.div_ceil(work.layout.tile_len(threads));
        let for_passes = teams * u64::from(passes * pass_bytes);
        let for_chains = teams * u64::from(2 * queries) * u64::from(work.chain_len) * 8;
        let for_lists = teams * u64::from(work.layout.capacity * (code_bytes + 4));
        // A partition, or a search for ranks, replaces a sort, and may take as much scratch as a copy of the keys.
        let limit = if goal == Goal::Least { top_k_scratch(data) } else { key_bytes(data) + SPARE_SCRATCH };
        let Some(spare) = limit.checked_sub(for_passes + for_chains + for_lists).filter(|_| size > 1) else {
            return Self { team: Team::Resident(1), ..self }.plan(plan, data);
        };

        let grid = Grid { blocks: rows.count * size, ..grid };
        let sifting = Sifting::of(device, data, &rows, grid, spare).filter(|_| goal == Goal::Least);
        // Everything that must start as zeros is in one array, so that one fill clears it.
        let zeros = plan.filled::<u8>(for_passes + for_chains + sifting.map_or(0, Sifting::zeroed_bytes), 0);
        work.teams = Teams { scratch: zeros, size, passes, pass_bytes, cluster_log: 0 };
        work.chains = Chain(zeros.at(for_passes).cast());
        work.lists = plan.scratch(for_lists);
        if let Some(sifting) = sifting {
            work.sifted = sifting.launch(plan, data, zeros.at(for_passes + for_chains));
        }
        plan.launch(&data.order, false, SelectByTickets::new(work), grid);
    }
}

/// Chooses the kind of team. Only a few long rows get several blocks each. A cluster synchronises much faster than a
/// team with tickets, so tickets are chosen only if they give a row several times as many blocks.
fn team(device: &DeviceInfo, data: &SortData, rows: &RowSet) -> Team {
    let len = planned_len(device, data, rows);
    let each_row = device.multiprocessors / rows.count.max(1);
    let blocks = power_within(each_row.min(len / device.cluster_items())).min(device.cluster_blocks);
    let is_long = blocks == 1 || len / blocks > device.most_cluster_items();
    let with_tickets = team_size(device, rows, len, 2 * device.multiprocessors);
    let is_larger = with_tickets >= blocks * if device.cluster_blocks > 1 { 4 } else { 2 };
    if is_long && is_larger { Team::Tickets } else { Team::Resident(blocks) }
}
