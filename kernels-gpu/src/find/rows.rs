//! Bounds in one short haystack, or in each haystack (*row*) of a batch. A block loads the row into shared memory, or a
//! sample of it if the row is too long or has too few needles.

use super::Query;
use super::query::{Needle, Sample, refine_all};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::{Global, Shared};

/// The output index of a slot in a thread's batch that lies past the task's needles.
const NONE: u64 = u64::MAX;

/// The final so many steps of a search read about one cache line. A thread does those for one needle at a time, before
/// other loads evict the line, and interleaves only the earlier steps of its needles.
const NEAR_LEVELS: u32 = 4;

/// Answers a query for each row. A block takes some of one row's needles as a *task*, and needs shared memory for the
/// row's sample. Any number of blocks share the tasks.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SearchRows {
    /// The query for the first row. The keys, needles and results of the other rows follow in the same arrays.
    pub query: Query,
    /// The number of rows.
    pub rows: u64,
    /// The needles in a task.
    pub block_needles: u32,
    /// The sample has one key in `2^shift`.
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
        // SAFETY: all threads call this, and the branch is uniform across the grid.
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
            // SAFETY: the loop is uniform across the block, and the task lies inside its row. The barrier separates the
            // searches in this sample from the loading of the next.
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

    /// Answers `len` needles from index `first` on, in the row that has these `keys`. It contains one barrier.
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
        // SAFETY: all threads of the block call this, and loads of needles are clamped to the task. The barrier
        // separates the loading of the sample from the searches, and a rank never exceeds the row's length.
        unsafe {
            // The next batch of needles is loaded during the search for the current one.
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
                    // The usual case: the whole row is in shared memory and the batch is full. This path is short
                    // enough to be bound by memory bandwidth.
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

    /// Writes each needle's position to the output index in `answers`, and its upper bound if the query has `ends`.
    /// `whole` is the sample if that has every key of the row, so that galloping can stay in shared memory.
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
        // SAFETY: indices other than `NONE` are inside the outputs, and only this thread has them. The caller's barrier
        // follows the loading of the sample.
        unsafe {
            if query.ends.is_null() {
                for step in 0..BATCH {
                    if answers[step] != NONE {
                        query.positions.store_number(answers[step], query.position_bytes, positions[step]);
                    }
                }
                return;
            }
            // This loop may be too long to unroll, and a variable index would put the arrays in local memory. So it
            // always takes item 0, and shifts the others down.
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
