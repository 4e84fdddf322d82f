//! Plans the finish, which sorts the last round's children on chip.

use warpsort_kernels::block::Hop;
use warpsort_kernels::radix::{Children, Finish, FinishShort, Level, tuning as shapes};

use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// The sizes of block that the finish can have for some items.
#[derive(Clone, Copy)]
pub struct FinishBlocks {
    items_per_thread: u32,
    usual_threads: u32,
    most_threads: u32,
}

impl FinishBlocks {
    pub fn new(device: &DeviceInfo, data: &SortData) -> Self {
        let item_bytes = data.item_bytes();
        let shape = shapes::finish_shape(item_bytes as usize);
        let most = device.most_finish_threads().min(shape.most_threads());
        let most_threads = device.threads_that_fit(most, |threads| Finish::shared_bytes(threads, item_bytes));
        let usual = if item_bytes == 8 { device.lean_finish_threads() } else { device.finish_threads() };
        // A block that has a multiprocessor's registers to itself may as well use them all.
        let usual_threads = if 2 * usual > shape.most_threads() { most_threads } else { usual.min(most_threads) };
        Self { items_per_thread: shape.most(), usual_threads, most_threads }
    }

    /// The items that a usual block holds.
    pub fn capacity(self) -> u64 {
        (self.usual_threads * self.items_per_thread).into()
    }

    fn threads_for(self, items: u64) -> u32 {
        items.div_ceil(self.items_per_thread.into()).next_multiple_of(32).min(self.most_threads.into()) as u32
    }

    /// Sorts the children that the `last` round has left, which have `average_len`.
    pub fn plan(self, plan: &mut Plan, data: &SortData, hop: Hop, last: &Level, average_len: u64) {
        let device = plan.device;
        let grid =
            |blocks: u32, threads| Grid::new(blocks.into(), threads, Finish::shared_bytes(threads, data.item_bytes()));
        let children = last.children;
        let finish = Finish { hop, offsets: last.offsets, children };
        let room_for = |percent: u32| self.threads_for(average_len * u64::from(percent) / 100);
        let roomy = room_for(device.room_percent()).max(self.usual_threads.min(256));
        let in_one_wave = plan.resident::<Finish>(&data.order, data.tagged(), grid(1, roomy));
        if children.most <= in_one_wave * device.roomy_waves() || self.usual_threads == self.most_threads {
            return plan.launch(&data.order, data.tagged(), finish, grid(children.most, roomy));
        }

        // Where digits ran short, buckets are longer than was meant.
        let threads = self.usual_threads.max(room_for(100 * 100 / (device.even_percent() + 10)));
        let most = (data.len / u64::from(threads * self.items_per_thread)) as u32;
        let too_long = Children { entries: plan.scratch(most.into()), listed: last.next_counters.cast(), most };
        plan.launch(&data.order, data.tagged(), FinishShort { finish, too_long }, grid(children.most, threads));
        let finish = Finish { children: too_long, ..finish };
        plan.launch_in_waves(1, &data.order, data.tagged(), finish, grid(most, self.most_threads));
    }
}
