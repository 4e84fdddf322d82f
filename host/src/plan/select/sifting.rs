//! Plans the launch that sifts a few very long rows before their top-k is selected.

use warpsort_kernels::block::{Arrays, Chain};
use warpsort_kernels::select::{RowSet, SiftRows, SiftSummary, Sifted};
use warpsort_kernels::simt::Global;

use super::top_blocks::{list_room, most_passing};
use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// A block that sifts takes one sample for this many items of its part.
const ITEMS_PER_SAMPLE: u32 = 16;

/// The launch that sifts some rows, without its arrays.
#[derive(Clone, Copy)]
pub struct Sifting {
    kernel: SiftRows,
    grid: Grid,
}

impl Sifting {
    /// The sifting for a selection with this `grid`. `None` unless its rows are long, and the items that are likely to
    /// pass fit the `spare` scratch.
    pub fn of(device: &DeviceInfo, data: &SortData, rows: &RowSet, grid: Grid, spare: u64) -> Option<Self> {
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
        // Parts differ in how many items pass, so a list has twice the mean. In a sorted row, all that pass lie in a
        // few parts, which are copied whole.
        let capacity = (2 * in_part + 256).min(list_room(shared_bytes, grid.threads, item_bytes).into()) as u32;
        let affordable = spare / (u64::from(rows.count) * (data.order.stored_bytes as u64 + 4));
        let room = (2 * passing + u64::from(device.whole_parts()) * u64::from(part_len)).min(affordable);

        let sifted = Sifted { capacity: room.min(rows.width.into()) as u32, ..Sifted::default() };
        (in_part <= capacity.into() && passing <= room).then(|| Self {
            kernel: SiftRows { rows: *rows, sifted, chain: Chain::default(), parts, samples, capacity },
            grid: Grid { shared_bytes: SiftRows::shared_bytes(grid.threads, capacity, item_bytes), ..grid },
        })
    }

    /// The scratch that must start as zeros: the rows' summaries, and then the look-back's statuses.
    pub fn zeroed_bytes(self) -> u64 {
        u64::from(self.kernel.rows.count) * size_of::<SiftSummary>() as u64 + u64::from(self.grid.blocks) * 8
    }

    pub fn launch(self, plan: &mut Plan, data: &SortData, zeros: Global<u8>) -> Sifted {
        let Self { mut kernel, grid } = self;
        let rows = u64::from(kernel.rows.count);
        let len = rows * u64::from(kernel.sifted.capacity);
        kernel.sifted.candidates =
            Arrays { keys: plan.scratch(len * data.order.stored_bytes as u64), values: plan.scratch(len * 4) };
        kernel.sifted.summaries = zeros.cast();
        kernel.chain = Chain(kernel.sifted.summaries.at(rows).cast());
        plan.launch(&data.order, false, kernel, grid);
        kernel.sifted
    }
}
