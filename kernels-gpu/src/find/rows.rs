//! Bounds in haystacks that fit on chip, or nearly: one short haystack, or each row of a batch.

use super::Query;
use super::query::{Needle, Sample, refine_all};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::{Global, Shared};

/// Stands for the answer of a spare needle in a batch.
const NONE: u64 = u64::MAX;

/// A search's last steps share a line of the cache. So needles take those one at a time, before others push the line out.
const NEAR_LEVELS: u32 = 4;

/// Answers a query for each row. A block takes some of one row's needles as a *task*, and needs shared memory for the row's
/// sample. Any number of blocks share the tasks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SearchRows {
    /// The question for the first row. The keys, the needles and the answers of the others follow.
    pub query: Query,
    /// The number of rows.
    pub rows: u64,
    /// The length of a task.
    pub block_needles: u32,
    /// The sample has one key in two to this power.
    pub shift: u32,
}

impl Arguments for SearchRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.query.declare(uses);
    }
}

impl SearchRows {
    /// The needles whose searches overlap in one thread.
    pub const fn batch(key_bytes: usize) -> u32 {
        if key_bytes <= 16 { 4 } else { 1 }
    }
}

impl<O: DeviceOrder> KernelBody<O, ()> for SearchRows {
    const REGISTERS: u32 = if size_of::<O::Key>() <= 8 { 64 } else { 255 };

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: all threads are here, and branch alike.
        unsafe {
            let search = Self { query: self.query.in_use(), ..*self };
            if self.query.upper != 0 { search.search(order, true) } else { search.search(order, false) }
        }
    }
}

impl SearchRows {
    #[inline(always)]
    unsafe fn search<O: DeviceOrder>(&self, order: &O, upper: bool) {
        let query = &self.query;
        let tasks_per_row = query.count.div_ceil(self.block_needles.max(1).into());
        let mut task = u64::from(block_idx());
        while task < self.rows * tasks_per_row {
            let row = task / tasks_per_row.max(1);
            let in_row = (task - row * tasks_per_row) * u64::from(self.block_needles);
            let first = row * query.needles_in_use.most + in_row;
            let len = (query.count - in_row).min(self.block_needles.into()) as u32;
            // SAFETY: the whole block loops alike, and a barrier parts each sample from the last.
            unsafe {
                if const { Self::batch(size_of::<O::Key>()) == 4 } {
                    self.search_task::<O, 4>(order, upper, self.keys::<O>(row), first, len);
                } else {
                    self.search_task::<O, 1>(order, upper, self.keys::<O>(row), first, len);
                }
                sync_threads();
            }
            task += u64::from(grid_dim());
        }
    }

    #[inline(always)]
    fn keys<O: DeviceOrder>(&self, row: u64) -> Global<O::Stored> {
        self.query.haystack.cast().at(row * self.query.keys_in_use.most)
    }

    /// Answers `len` needles from the `first` on, in the row that has these `keys`. It holds one barrier.
    #[inline(always)]
    unsafe fn search_task<O: DeviceOrder, const BATCH: usize>(
        &self,
        order: &O,
        upper: bool,
        keys: Global<O::Stored>,
        first: u64,
        len: u32,
    ) {
        let Self { query, shift, .. } = self;
        let needles = query.needles.cast::<O::Stored>().at(first);
        let nth = |index: u32, step: usize| index + step as u32 * block_dim();
        // SAFETY: the whole block is here, and needles are clamped to the task. The barrier follows the loading of the
        // sample, and a rank never passes the row's length.
        unsafe {
            // Each batch loads during the search for the last.
            let fetch = |index: u32| -> [O::Stored; BATCH] {
                core::array::from_fn(|step| needles.near(nth(index, step).min(len - 1)).load())
            };
            let mut index = thread_idx();
            let mut next = fetch(index);
            let sample = Sample::load(order, keys, *shift, (query.len >> shift) as u32, Shared::start());
            sync_threads();

            while index < len {
                let batch = next.map(|stored| Needle { order, key: order.encode(stored), upper });
                next = fetch(nth(index, BATCH));
                let ranks = sample.ranks(&batch);
                if *shift == 0 && query.ends.is_null() && nth(index, BATCH - 1) < len {
                    // This is the usual case, and short enough for memory to set its pace.
                    let write = |bytes: u32| {
                        let positions = query.positions.at(first * u64::from(bytes));
                        (0..BATCH)
                            .for_each(|step| positions.store_number(nth(index, step).into(), bytes, ranks[step].into()))
                    };
                    if query.position_bytes == 4 { write(4) } else { write(8) }
                } else {
                    let starts = ranks.map(|rank| u64::from(rank) << shift);
                    let near = NEAR_LEVELS.min(*shift);
                    let starts = refine_all(&batch, keys, query.len, starts, *shift, near);
                    let positions =
                        core::array::from_fn(|step| batch[step].refine(keys, query.len, starts[step], near, 0));
                    let answers = core::array::from_fn(|step| {
                        if nth(index, step) < len { first + u64::from(nth(index, step)) } else { NONE }
                    });
                    self.answer_all(batch, answers, positions, keys, (*shift == 0).then_some(sample));
                }
                index = nth(index, BATCH);
            }
        }
    }

    /// Writes each needle's position in its row to its place among the `answers`. The row may be in a `whole` sample too.
    #[inline(always)]
    unsafe fn answer_all<O: DeviceOrder, const BATCH: usize>(
        &self,
        mut needles: [Needle<O>; BATCH],
        mut answers: [u64; BATCH],
        mut positions: [u64; BATCH],
        keys: Global<O::Stored>,
        whole: Option<Sample<O::Key>>,
    ) {
        let query = &self.query;
        // SAFETY: the caller's answers are this thread's, and any sample is loaded.
        unsafe {
            if query.ends.is_null() {
                for step in 0..BATCH {
                    if answers[step] != NONE {
                        query.positions.store_number(answers[step], query.position_bytes, positions[step]);
                    }
                }
                return;
            }
            // This loop may be too long to unroll, so each needle moves to the front in turn.
            for _ in 0..BATCH {
                let needle = needles[0];
                let key = |index: u64| match whole {
                    Some(sample) => sample.get(index as u32),
                    None => needle.order.encode(keys.at(index).load()),
                };
                if answers[0] != NONE {
                    query.answer(answers[0], needle, positions[0], query.len, key);
                }
                for later in 1..BATCH {
                    needles[later - 1].key = needles[later].key;
                    answers[later - 1] = answers[later];
                    positions[later - 1] = positions[later];
                }
            }
        }
    }
}
