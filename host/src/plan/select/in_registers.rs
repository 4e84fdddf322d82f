//! Plans selection in rows that a block or a cluster holds: how many blocks and threads a row gets.

use warpsort_kernels::select::{
    RowSet, SelectInBlock, SelectInCluster, SelectInRegisters, Selection, tuning as shapes,
};

use super::{power_within, usual_len};
use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// The kernel lists up to this many items for a small k, which saves it a pass.
const LEAST_LIST: u32 = 192;

/// The blocks that hold one row.
#[derive(Clone, Copy)]
pub struct Holders {
    pub blocks: u32,
    threads: u32,
    shared_bytes: u32,
    /// The length of the list in which the first sorts a top-k, or zero.
    capacity: u32,
}

impl Holders {
    /// `None` if a row may be too long.
    pub fn of(device: &DeviceInfo, data: &SortData, rows: &RowSet) -> Option<Self> {
        Self::with_list(device, data, rows, 0)
    }

    /// The same for blocks that also sort each row's k.
    pub fn sorting(device: &DeviceInfo, data: &SortData, rows: &RowSet) -> Option<Self> {
        let k = rows.k.min(rows.width).max(1);
        Self::with_list(device, data, rows, k).filter(|_| k <= device.most_sorted_by_holders())
    }

    fn with_list(device: &DeviceInfo, data: &SortData, rows: &RowSet, k: u32) -> Option<Self> {
        let code_bytes = data.order.key_bytes;
        let shape = shapes::select_shape(code_bytes);
        let sorted_each = shapes::candidate_shape(code_bytes + 4).most();
        let roomy = if k > 0 { k.saturating_add(k / 8).max(LEAST_LIST).min(1024 * sorted_each) } else { 0 };
        let shared_bytes = |is_cluster: bool, threads: u32, items_each: u32| {
            let bytes = if is_cluster { SelectInCluster::shared_bytes } else { SelectInBlock::shared_bytes };
            bytes(threads, threads * items_each, roomy, code_bytes as u32)
        };
        let most_threads = (1..=device.most_holder_threads() / 32)
            .map(|warps| 32 * warps)
            .rfind(|&threads| shared_bytes(device.cluster_blocks > 1, threads, shape.most()) <= device.shared_bytes)?;

        let len = rows.width.max(1);
        let blocks_of = |threads: u32| len.div_ceil(threads * shape.most()).next_power_of_two();
        let fewest = blocks_of(most_threads);
        // A cluster lies within one group of multiprocessors, so some of each group are left over.
        let each_row = (device.multiprocessors - device.multiprocessors / 8) / rows.count.max(1);
        let is_one_wave = fewest <= each_row;
        let wanted = match fewest {
            _ if is_one_wave => power_within(each_row.min(len / device.cluster_items())),
            1 => 1,
            _ => blocks_of(device.cluster_threads()),
        };
        let blocks = wanted.min(device.cluster_blocks).max(fewest);
        let most_threads = most_threads.min(device.most_cluster_threads() / blocks / 32 * 32);
        if blocks > device.cluster_blocks || len > blocks * most_threads * shape.most() {
            return None;
        }

        // Where the card isn't full, more threads end sooner.
        let items_each = if is_one_wave { shapes::FEWEST_ITEMS.min(shape.most()) } else { shape.most() };
        let threads = len.div_ceil(blocks * items_each).max(roomy.div_ceil(sorted_each));
        let threads = threads.next_multiple_of(32).min(most_threads);
        let capacity = roomy.min(threads * sorted_each);
        let is_mostly_empty = !is_one_wave && len / device.most_to_usual() > usual_len(data, rows);
        (capacity >= k && !is_mostly_empty).then(|| Self {
            blocks,
            threads,
            shared_bytes: shared_bytes(blocks > 1, threads, shape.round_up(len.div_ceil(blocks * threads))),
            capacity,
        })
    }

    pub fn launch(self, plan: &mut Plan, data: &SortData, selection: Selection) {
        let Self { blocks, threads, shared_bytes, capacity, .. } = self;
        let grid = Grid { blocks: selection.rows.count * blocks, threads, shared_bytes };
        if blocks > 1 {
            let kernel = SelectInRegisters::<true> { selection, blocks, capacity };
            plan.launch_clusters(blocks, &data.order, false, kernel, grid);
        } else {
            plan.launch(&data.order, false, SelectInRegisters::<false> { selection, blocks, capacity }, grid);
        }
    }
}
