//! Plans the sort in one launch, of an array that fits the card's shared memory.

use warpsort_kernels::block::{Arrays, Length};
use warpsort_kernels::radix::{FAN, SortResident};
use warpsort_kernels::simt::Global;

use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// The part of a sort's fixed allowance of scratch that tags may take.
const SPARE_SCRATCH: u64 = 3 << 20;

/// The grid of such a sort.
pub struct ResidentGrid(Grid);

impl ResidentGrid {
    /// `None` if the array is too long, or so short that the merge sort is faster, or the card has no such launch.
    pub fn of(device: &DeviceInfo, data: &SortData) -> Option<Self> {
        // Each pass costs a few microseconds however short the array. Wider keys often need no more than four.
        let passes = u64::from(data.order.code_bits.div_ceil(8).clamp(1, 4));
        if !device.is_cooperative || data.len <= u64::from(device.resident_from_items()) * passes.pow(2) {
            return None;
        }
        // Values that aren't words need tags beside a copy of themselves, which narrow keys leave no scratch for.
        let needs_tags = data.value_bytes > 0 && (data.value_bytes, data.unit()) != (4, 4);
        if needs_tags && data.order.stored_bytes < 4 && 4 * data.len > SPARE_SCRATCH {
            return None;
        }
        let for_each_block = data.len.div_ceil(device.multiprocessors.into());
        let threads = if for_each_block > u64::from(device.resident_threads() * device.resident_items()) {
            device.most_resident_threads()
        } else {
            device.resident_threads()
        };
        let items = for_each_block.div_ceil(threads.into());
        let fits = items * u64::from(threads * data.item_bytes()) <= device.shared_bytes.into()
            && SortResident::shared_bytes(threads, items as u32, data.item_bytes()) <= device.shared_bytes;
        fits.then(|| {
            let blocks = data.len.div_ceil(items * u64::from(threads));
            Self(Grid::new(blocks, threads, SortResident::shared_bytes(threads, items as u32, data.item_bytes())))
        })
    }

    /// Returns the length that is left for the rounds, unless this launch is sure to do the whole sort.
    pub fn sort(&self, plan: &mut Plan, data: &SortData) -> Option<Length> {
        let most_passes = plan.device.most_resident_passes();
        let may_leave = data.order.code_bits > 8 * most_passes && data.len >= plan.device.leave_from_items().into();
        if !may_leave {
            self.launch(plan, data, u32::MAX, Global::NULL);
            return None;
        }
        let left_over = plan.scratch(1);
        plan.phase(|plan| self.launch(plan, data, most_passes, left_over));
        Some(data.length().left_in(left_over))
    }

    fn launch(&self, plan: &mut Plan, data: &SortData, most_passes: u32, left_over: Global<u64>) {
        let Self(grid) = *self;
        let mut route = data.route(plan, 0);
        let last = route.hop(0, 0);
        // The passes work in the output, wherever that can hold keys and tags.
        route.even = Arrays {
            keys: if data.output.keys.is_null() {
                plan.scratch(data.len * data.order.stored_bytes as u64)
            } else {
                data.output.keys
            },
            values: if data.tagged() && last.number_bytes != 4 {
                plan.scratch(data.len * 4)
            } else {
                data.output.values
            },
        };
        let code_bits = data.order.code_bits;
        let kernel = SortResident {
            route,
            len: data.length(),
            differing: plan.scratch(u64::from(grid.blocks) * data.order.key_bytes as u64),
            counts: plan.scratch((grid.blocks * FAN).into()),
            sums: plan.scratch(SortResident::sum_words(grid.blocks, code_bits).into()),
            code_bits,
            most_passes,
            left_over,
        };
        plan.launch_cooperative(&data.order, data.tagged(), kernel, grid);
    }
}
