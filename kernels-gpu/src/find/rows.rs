//! Bounds in haystacks that fit on chip, or nearly: one short haystack, or each row of a batch.

use super::Query;
use super::query::{Needle, Sample};
use crate::entry::Run;
use crate::order::KeyOrder;
use crate::simt::thread::{self, block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::{Global, Shared};

/// Answers a query for each row. A block takes a *run* of one row's needles, and needs shared memory for the row's
/// sample. Any number of blocks share the runs.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SearchRows {
    /// The question for the first row. The keys, the needles and the answers of the others follow.
    pub query: Query,
    /// The number of rows.
    pub rows: u64,
    /// The length of a run. Zero where rows have too few needles for a block: then each thread searches alone.
    pub run_len: u32,
    /// The sample has one key in two to this power.
    pub shift: u32,
}

impl SearchRows {
    /// The needles whose searches overlap in one thread.
    pub const fn batch(key_bytes: usize) -> u32 {
        if key_bytes <= 16 { 4 } else { 1 }
    }
}

impl<O: KeyOrder> Run<O, ()> for SearchRows {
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
    unsafe fn search<O: KeyOrder>(&self, order: &O, upper: bool) {
        let query = &self.query;
        if self.run_len == 0 {
            // SAFETY: each thread has its own needles.
            return unsafe { self.search_alone(order, upper) };
        }
        let runs_per_row = query.count.div_ceil(self.run_len.into());
        let mut run = u64::from(block_idx());
        while run < self.rows * runs_per_row {
            let row = run / runs_per_row.max(1);
            let in_row = (run - row * runs_per_row) * u64::from(self.run_len);
            let first = row * query.needles_in_use.most + in_row;
            let len = (query.count - in_row).min(self.run_len.into()) as u32;
            // SAFETY: the whole block loops alike, and a barrier parts each sample from the last.
            unsafe {
                if const { Self::batch(size_of::<O::Key>()) == 4 } {
                    self.search_run::<O, 4>(order, upper, self.keys::<O>(row), first, len);
                } else {
                    self.search_run::<O, 1>(order, upper, self.keys::<O>(row), first, len);
                }
                sync_threads();
            }
            run += u64::from(grid_dim());
        }
    }

    #[inline(always)]
    fn keys<O: KeyOrder>(&self, row: u64) -> Global<O::Stored> {
        self.query.haystack.cast().at(row * self.query.keys_in_use.most)
    }

    /// Answers `len` needles from the `first` on, in the row that has these `keys`. It holds one barrier.
    #[inline(always)]
    unsafe fn search_run<O: KeyOrder, const BATCH: usize>(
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
        // SAFETY: the whole block is here, and needles are clamped to the run. The barrier follows the loading of the
        // sample, and a rank never passes the row's length.
        unsafe {
            // Each batch loads during the search for the last.
            let fetch = |index: u32| -> [O::Stored; BATCH] {
                core::array::from_fn(|step| needles.near(nth(index, step).min(len - 1)).load())
            };
            let mut index = thread_idx();
            let mut next = fetch(index);
            let sample = Sample::load(order, keys, *shift, (query.len >> shift) as u32, Shared::new(0));
            sync_threads();

            while index < len {
                let mut batch = next.map(|stored| Needle { order, key: order.encode(stored), upper });
                next = fetch(nth(index, BATCH));
                let mut ranks = sample.ranks(&batch);
                if *shift == 0 && query.ends.is_null() && nth(index, BATCH - 1) < len {
                    // This is the usual case, and short enough for memory to set its pace.
                    let write = |bytes: u32| {
                        let positions = query.positions.at(first * u64::from(bytes));
                        (0..BATCH)
                            .for_each(|step| positions.store_number(nth(index, step).into(), bytes, ranks[step].into()))
                    };
                    if query.position_bytes == 4 { write(4) } else { write(8) }
                } else {
                    // This loop may be too long to unroll, so each needle moves to the front in turn.
                    for step in 0..BATCH {
                        if nth(index, step) < len {
                            self.finish(batch[0], first + u64::from(nth(index, step)), ranks[0], keys, sample);
                        }
                        for later in 1..BATCH {
                            batch[later - 1].key = batch[later].key;
                            ranks[later - 1] = ranks[later];
                        }
                    }
                }
                index = nth(index, BATCH);
            }
        }
    }

    /// Writes the answer with this `index`, given the needle's `rank` in the sample of these `keys`.
    #[inline(always)]
    unsafe fn finish<O: KeyOrder>(
        &self,
        needle: Needle<O>,
        index: u64,
        rank: u32,
        keys: Global<O::Stored>,
        sample: Sample<O::Key>,
    ) {
        let Self { query, shift, .. } = self;
        // SAFETY: the caller's sample is loaded, and all of the row if it skips no keys.
        unsafe {
            let position = needle.refine(keys, query.len, u64::from(rank) << shift, *shift, 0);
            let key = |index: u64| match shift {
                0 => sample.get(index as u32),
                _ => needle.order.encode(keys.at(index).load()),
            };
            query.answer(index, needle, position, query.len, key);
        }
    }

    #[inline(always)]
    unsafe fn search_alone<O: KeyOrder>(&self, order: &O, upper: bool) {
        let query = &self.query;
        let steps = u64::BITS - query.len.leading_zeros();
        // SAFETY: each needle has one thread, and searches only its own row.
        thread::for_each_index(self.rows * query.count, |in_use| unsafe {
            let row = in_use / query.count.max(1);
            let keys = self.keys::<O>(row);
            let index = in_use + row * (query.needles_in_use.most - query.count);
            let needle = query.needle(order, index, upper);
            let position = needle.refine(keys, query.len, 0, steps, 0);
            query.answer(index, needle, position, query.len, |index| order.encode(keys.at(index).load()));
        });
    }
}
