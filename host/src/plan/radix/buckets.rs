//! Plans the end of the sample sort, which merge sorts each bucket on chip.

use warpsort_kernels::block::Route;
use warpsort_kernels::merge_sort::tuning as shapes;
use warpsort_kernels::radix::Level;
use warpsort_kernels::sample_sort::{LongBuckets, MergeParts, SortBuckets};

use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// The sizes of block that can merge sort a bucket, for one type of item.
#[derive(Clone, Copy)]
pub struct BucketBlocks {
    /// The most items for each thread.
    items: u32,
    usual_threads: u32,
    most_threads: u32,
}

impl BucketBlocks {
    pub fn new(device: &DeviceInfo, data: &SortData) -> Self {
        let shape = shapes::shape(data.item_bytes() as usize);
        let most = device.most_finish_threads().min(shape.most_threads());
        let most_threads =
            device.threads_that_fit(most, |threads| SortBuckets::shared_bytes(threads, data.item_bytes()));
        // The usual block is about two fifths of the largest at most. So even when the fan-out is at its limit and
        // buckets are longer than meant, the largest block has room for twice the average.
        let usual_threads = device.bucket_threads().min(most_threads * 2 / 5).next_multiple_of(32);
        Self { items: shape.most(), usual_threads, most_threads }
    }

    /// The items that a usual block holds.
    pub fn capacity(self) -> u64 {
        (self.usual_threads * self.items).into()
    }

    /// Sorts the children that the `last` of so many `rounds` has left, which have `average_len`.
    pub fn plan(self, plan: &mut Plan, data: &SortData, route: Route, rounds: u32, last: &Level, average_len: u64) {
        let device = plan.device;
        // A single round has a small sample, whose buckets vary more.
        let room = average_len
            * u64::from(if rounds == 1 { device.room_percent() } else { device.bucket_room_percent() })
            / 100;
        let needed = room.div_ceil(self.items.into()).next_multiple_of(32);
        let threads = needed.clamp(self.usual_threads.into(), self.most_threads.into()) as u32;
        let part_len = threads * self.items;
        let most_long = data.len / u64::from(part_len);
        let too_long = LongBuckets { entries: plan.scratch(most_long), listed: last.next_counters.cast(), part_len };

        let sort = SortBuckets { route, stage: rounds, offsets: last.offsets, children: last.children, too_long };
        let grid = Grid::new(last.children.most.into(), threads, SortBuckets::shared_bytes(threads, data.item_bytes()));
        plan.launch(&data.order, data.tagged(), sort, grid);

        let threads = device.most_finish_threads();
        let grid = Grid::new(most_long.min(device.multiprocessors.into()), threads, MergeParts::shared_bytes(threads));
        plan.launch(&data.order, false, MergeParts { route, stage: rounds, buckets: too_long }, grid);
    }
}
