//! Plans the top-k of keys of up to four bytes by radix selection, in a block or a cluster for each row.

use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::select::{BATCH_LEN, Numbers, RadixTop, RadixTopInCluster, RowSet, TopLayout, tuning as shapes};
use warpsort_kernels::simt::Global;

use super::teams::planned_len;
use super::{TopP, power_within};
use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// A launch of [`RadixTop`] or [`RadixTopInCluster`].
pub struct TopLaunch {
    kernel: RadixTop,
    threads: u32,
}

impl TopLaunch {
    /// `None` if the keys have more than four bytes, if a block can't sort k items, or if another kernel is faster.
    pub fn of(device: &DeviceInfo, data: &SortData, rows: RowSet, is_sorted: bool) -> Option<Self> {
        Self::within(device, data, rows, is_sorted, device.held_items())
    }

    /// The same, where a few rows with a small k may give each thread up to `most_items`.
    fn within(device: &DeviceInfo, data: &SortData, rows: RowSet, is_sorted: bool, most_items: u32) -> Option<Self> {
        let len = planned_len(device, data, &rows);
        let sorted = if is_sorted { rows.k.min(rows.width) } else { 0 };
        let blocks = cluster_blocks(device, rows.count, len);
        let part_len = len.div_ceil(blocks);
        let is_one_wave = rows.count * blocks <= device.multiprocessors;
        let most_threads = match is_one_wave {
            true => device.most_select_threads().min(device.most_cluster_threads() / blocks),
            false => device.select_threads(),
        };
        // A few rows are bound by latency. This kernel has the fewest steps, provided that a block's part fits its
        // registers.
        let is_small_job = is_one_wave && part_len <= most_threads * most_items;
        let leaves_card_idle =
            2 * rows.count * blocks <= device.multiprocessors && part_len > device.longest_idle_part();
        let row_to_k = if is_sorted { device.row_to_sorted_k() } else { device.row_to_unsorted_held_k() };
        let is_large_k = rows.k > device.small_k() && rows.width / row_to_k <= rows.k;
        if data.order.key_bytes > 4
            || sorted > device.most_sorted_k()
            || !is_small_job && (!is_large_k || leaves_card_idle)
        {
            return None;
        }

        // If each block has a multiprocessor to itself, more threads with fewer items each finish faster.
        let wanted = if is_one_wave {
            part_len.div_ceil(device.fewest_select_items()).max(sorted)
        } else {
            part_len.div_ceil(BATCH_LEN)
        };
        let sorted_each = shapes::candidate_shape(8).most();
        let wanted = wanted.max((sorted + sorted / 4).div_ceil(sorted_each));
        let threads = wanted.min(most_threads).next_power_of_two().max(32);
        let capacity = (sorted + sorted / 4 + device.candidates_each() * threads).clamp(1, threads * sorted_each);
        let kernel = RadixTop {
            layout: TopLayout::new(blocks, threads, rows.k - sorted, capacity),
            is_sorted: is_sorted.into(),
            is_ragged: rows.is_ragged().into(),
            index_bytes: data.index_bytes,
            is_beside_count: 0,
            output: data.output,
            rows,
            nuclei: Numbers::default(),
            shares: Global::NULL,
            fault: FaultSlot::default(),
        };
        (capacity >= sorted && kernel.layout.bytes <= device.shared_bytes).then_some(Self { kernel, threads })
    }

    /// The top-k of a top-p, if the card has room to run it at the same time as the launch that counts the nuclei.
    pub fn beside_count(device: &DeviceInfo, data: &SortData, rows: RowSet, top_p: TopP) -> Option<Self> {
        let uncounted = RowSet { nuclei: Numbers::default(), ..rows };
        let Self { kernel, threads } =
            (rows.k > 0).then(|| Self::within(device, data, uncounted, true, device.top_p_items()))??;
        let blocks = u64::from(rows.count) << kernel.layout.cluster_log;
        let has_room = blocks * u64::from(device.card_to_top_p_blocks()) <= device.multiprocessors.into();
        let kernel = RadixTop { is_beside_count: 1, nuclei: rows.nuclei, shares: top_p.shares, ..kernel };
        (has_room && rows.count <= threads).then_some(Self { kernel, threads })
    }

    pub fn plan(self, plan: &mut Plan, data: &SortData) {
        let Self { kernel, threads } = self;
        let blocks = 1 << kernel.layout.cluster_log;
        let grid = Grid { blocks: kernel.rows.count * blocks, threads, shared_bytes: kernel.layout.bytes };
        match blocks {
            1 => plan.launch(&data.order, false, kernel, grid),
            _ => plan.launch_clusters(blocks, &data.order, false, RadixTopInCluster(kernel), grid),
        }
    }
}

/// The number of blocks for each row. A few long rows get clusters that together fill the card.
fn cluster_blocks(device: &DeviceInfo, rows: u32, len: u32) -> u32 {
    // A cluster lies within one GPC, so some multiprocessors of each GPC are left over.
    let usable = device.multiprocessors * 7 / 8;
    let to_fill_card = (usable / rows.max(1)).max((device.multiprocessors / rows.max(1)).min(2));
    let blocks = power_within(to_fill_card.min(len / device.least_cluster_part())).min(device.cluster_blocks);
    if len > device.radix_clusters_from() { blocks } else { 1 }
}
