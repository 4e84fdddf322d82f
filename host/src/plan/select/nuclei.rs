//! Plans the first launch of a top-p, which gives each row its k.

use std::marker::PhantomData;

use warpsort_kernels::select::{
    CountNuclei, NucleiByTickets, NucleiInBlock, NucleiInCluster, NucleusWork, Numbers, RowSet, Teams,
};
use warpsort_kernels::simt::Global;

use super::teams::{planned_len, team_size, top_k_scratch};
use super::{TopP, power_within};
use crate::plan::{Binding, Grid, Plan, SortData};

/// Plans the launch that counts each row's nucleus. If it `lets_next_start`, the next launch may run at the same time.
pub fn count_nuclei(plan: &mut Plan, data: &SortData, rows: RowSet, top_p: TopP, lets_next_start: bool) {
    let device = plan.device;
    let weights = Binding::weights(data.order.stored_bytes, top_p.infinity);
    let weight_bytes = data.order.stored_bytes as u32;
    let len = planned_len(device, data, &rows);
    // Where each row gets only a few multiprocessors, larger blocks make a smaller team, with fewer blocks to wait for.
    let has_small_teams = (device.multiprocessors / 8 + 1..=device.multiprocessors).contains(&rows.count);
    let each = if rows.count <= device.multiprocessors { device.fewest_reader_items() } else { device.reader_items() };
    let threads = power_within(len / each)
        .clamp(NucleusWork::LEAST_THREADS, device.reader_threads() << u32::from(has_small_teams));
    let grid = Grid::new(rows.count.into(), threads, NucleusWork::shared_bytes(threads, false));
    let size = team_size(device, &rows, len, plan.resident::<NucleiByTickets>(&weights, false, grid));
    let work = NucleusWork {
        teams: Teams::resident(1),
        lists: Global::NULL,
        shares: top_p.shares,
        counts: rows.nuclei,
        lets_next_start: lets_next_start.into(),
        rows: RowSet { nuclei: Numbers::default(), ..rows },
    };

    // A cluster synchronises much faster than a team with tickets, so it is chosen even if it has fewer blocks.
    let blocks = power_within(size).min(device.cluster_blocks);
    let shared_bytes = NucleusWork::shared_bytes(threads, true);
    if blocks > 1
        && shared_bytes <= device.shared_bytes
        && (size < 2 * blocks || len / blocks <= device.most_cluster_weights())
    {
        let grid = Grid { blocks: rows.count * blocks, threads, shared_bytes };
        let kernel: NucleiInCluster = CountNuclei(NucleusWork { teams: Teams::resident(blocks), ..work }, PhantomData);
        return plan.launch_clusters(blocks, &weights, false, kernel, grid);
    }

    let (passes, pass_bytes) = (NucleusWork::passes(threads, weight_bytes), Teams::pass_bytes_for(threads, 8));
    let [for_passes, for_lists] =
        [passes * pass_bytes, NucleusWork::LIST_ROOM].map(|each| u64::from(rows.count) * u64::from(each));
    if size == 1 || for_passes + for_lists > top_k_scratch(data) {
        return plan.launch::<NucleiInBlock>(&weights, false, CountNuclei(work, PhantomData), grid);
    }
    let zeros = plan.filled(for_passes + for_lists, 0);
    let teams = Teams { scratch: zeros, size, passes, pass_bytes, cluster_log: 0 };
    let kernel: NucleiByTickets = CountNuclei(NucleusWork { teams, lists: zeros.at(for_passes), ..work }, PhantomData);
    plan.launch(&weights, false, kernel, Grid { blocks: rows.count * size, ..grid });
}
