//! Plans the first launch of a top-p, which gives each row its k.

use warpsort_kernels::select::{CountNuclei, CountNucleiInCluster, Numbers, RowSet, Teams};

use super::teams::{planned_len, team_size, top_k_scratch};
use super::{TopP, power_within};
use crate::plan::{Binding, Grid, Plan, SortData};

/// Gives each of these `rows` its nucleus.
pub fn count_nuclei(plan: &mut Plan, data: &SortData, rows: RowSet, top_p: TopP) {
    let device = plan.device;
    let plain = Binding::plain();
    let weight_bytes = data.order.stored_bytes as u32;
    let len = planned_len(device, data, &rows);
    // Where each row gets only a few multiprocessors, a team of large blocks has fewer to wait for.
    let has_small_teams = (device.multiprocessors / 8 + 1..=device.multiprocessors).contains(&rows.count);
    let threads =
        power_within(len / device.reader_items()).clamp(32, device.reader_threads() << u32::from(has_small_teams));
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
        let kernel = CountNucleiInCluster(kernel(Teams::resident(blocks)));
        return plan.launch_clusters(blocks, &plain, false, kernel, grid);
    }

    let passes = CountNuclei::passes(threads, weight_bytes);
    let pass_bytes = Teams::pass_bytes_for(threads, 8);
    let for_passes = u64::from(rows.count) * u64::from(passes * pass_bytes);
    if size == 1 || for_passes > top_k_scratch(data) {
        return plan.launch(&plain, false, kernel(Teams::resident(1)), grid);
    }
    let teams = Teams { scratch: plan.filled(for_passes, 0), size, passes, pass_bytes, cluster_log: 0 };
    plan.launch(&plain, false, kernel(teams), Grid { blocks: rows.count * size, ..grid });
}
