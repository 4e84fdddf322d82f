//! The fix-up of the segmented reduction: completes the runs that cross from one warp's stretch into another's. A
//! segmented scan carries the partial totals across the warps of each block, and the block that finishes last does the
//! same across blocks.

use super::{ReduceRuns, Reducer};
use crate::block::block_scan;
use crate::simt::thread::{block_dim, block_idx, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{WARP, lane_id};
use crate::simt::{Global, Shared};

/// The `first_run` of a range in which no run ends.
pub const NO_END: u64 = u64::MAX;

/// The shared memory for a block scan, which lies at the start.
pub const SHARED_BYTES: u32 = WARP * size_of::<Carried<u128>>() as u32;

/// The partial totals at the two edges of a range of values: a warp's stretch, or all the stretches of a block.
#[derive(Clone, Copy)]
pub struct Edges<T> {
    /// The number of the first run that ends in the range, which is the only one that may have started before it.
    pub first_run: u64,
    /// The total of that run's values inside the range.
    pub lead: T,
    /// The carry-out: the total of the values after the last run that ends in the range, or of all if none does.
    pub carry: T,
}

/// An item of the segmented scan: the carry-out of a range of values.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Carried<T> {
    total: T,
    /// Whether a run ends in the range. If so, earlier carries don't pass through it.
    has_end: u32,
}

impl<T: Copy> Edges<T> {
    /// The edges of an empty range.
    #[inline(always)]
    pub fn none(reducer: &impl Reducer<Total = T>) -> Self {
        Self { first_run: NO_END, lead: reducer.neutral(), carry: reducer.neutral() }
    }

    #[inline(always)]
    fn carried(self) -> Carried<T> {
        Carried { total: self.carry, has_end: (self.first_run != NO_END).into() }
    }
}

impl<T: Copy> Carried<T> {
    /// The scan's operator: the carry-out of this range followed by a `later` one.
    #[inline(always)]
    fn then(self, later: Self, reducer: &impl Reducer<Total = T>) -> Self {
        let total = if later.has_end != 0 { later.total } else { reducer.combine(self.total, later.total) };
        Self { total, has_end: self.has_end | later.has_end }
    }

    /// The exclusive scan over the block's threads, and the carry-out of the whole block. It contains one barrier.
    #[inline(always)]
    unsafe fn over_block(self, reducer: &impl Reducer<Total = T>) -> (Self, Self) {
        let neutral = Edges::none(reducer).carried();
        // SAFETY: all threads of the block call this, and barriers separate it from any previous scan in the same
        // shared memory.
        unsafe { block_scan(self, neutral, Shared::start(), |earlier, later| earlier.then(later, reducer)) }
    }
}

impl ReduceRuns {
    /// The addresses of a block's `first_run`, `lead` and `carry` in scratch. All totals come before all run numbers,
    /// since they may need more alignment.
    #[inline(always)]
    fn of_block<T>(&self, block: u32) -> (Global<u64>, Global<T>, Global<T>) {
        let totals = self.edges.cast::<T>();
        let first_runs = totals.at(2 * u64::from(self.blocks)).cast::<u64>();
        (first_runs.at(block.into()), totals.at(2 * u64::from(block)), totals.at(2 * u64::from(block) + 1))
    }

    /// Writes the result of the first run that ends in each stretch.
    ///
    /// # Safety
    /// All threads of all blocks that reduce call this, each warp with the edges of its stretch.
    #[inline(always)]
    pub(super) unsafe fn join_stretches<R: Reducer>(&self, reducer: &R, of_warp: Edges<R::Total>) {
        let mine = if lane_id() == 0 { of_warp } else { Edges::none(reducer) };
        let (first_run, lead, carry) = self.of_block(block_idx());
        // SAFETY: all threads of the block reach the barriers. Exactly one writes the block's edges: the one with the
        // block's first end of a run, or thread 0 if there is none. Each run ends in one stretch, so its result has one
        // writer.
        unsafe {
            let (before, of_block) = mine.carried().over_block(reducer);
            let total = reducer.combine(before.total, mine.lead);
            // A run that started inside this block is complete. The block's first run may have started earlier.
            if mine.first_run != NO_END && before.has_end != 0 {
                self.write(reducer, mine.first_run, total);
            } else if mine.first_run != NO_END || (thread_idx() == 0 && of_block.has_end == 0) {
                first_run.store(mine.first_run);
                lead.store(total);
                carry.store(of_block.total);
            }
            if self.is_last_block() {
                self.join_blocks(reducer);
            }
        }
    }

    /// Whether this block is the last to arrive here. If so, it can read what all others wrote. It contains two
    /// barriers.
    #[inline(always)]
    unsafe fn is_last_block(&self) -> bool {
        let arrived = self.heads.counters.cast::<u32>();
        let released = arrived.at(1);
        let mut is_last = false;
        // SAFETY: all threads of the block call this. The first barrier orders the block's writes before the release,
        // and the second orders its reads after the acquire. The last block waits only for blocks that have already
        // arrived.
        unsafe {
            sync_threads();
            if thread_idx() == 0 {
                let earlier = arrived.atomic_add(1);
                released.add_and_release(1);
                is_last = earlier == self.blocks - 1;
                if is_last {
                    released.acquire_when(|blocks| blocks == self.blocks);
                }
            }
            sync_threads_or(is_last)
        }
    }

    /// Writes the result of the first run that ends in each block. Each thread takes some consecutive blocks' edges.
    #[inline(always)]
    unsafe fn join_blocks<R: Reducer>(&self, reducer: &R) {
        let each = self.blocks.div_ceil(block_dim().max(1));
        let mine = || thread_idx() * each..self.blocks.min((thread_idx() + 1) * each);
        // SAFETY: all threads of the last block call this, after it has acquired every block's edges. Each block's
        // edges go to one thread, so each result has one writer.
        unsafe {
            let read = |block: u32| {
                let (first_run, lead, carry) = self.of_block::<R::Total>(block);
                Edges { first_run: first_run.load(), lead: lead.load(), carry: carry.load() }
            };
            let own = mine()
                .fold(Edges::none(reducer).carried(), |carried, block| carried.then(read(block).carried(), reducer));
            let (mut before, _) = own.over_block(reducer);
            for edges in mine().map(read) {
                // `write` skips `NO_END`, which is beyond any output's capacity.
                self.write(reducer, edges.first_run, reducer.combine(before.total, edges.lead));
                before = before.then(edges.carried(), reducer);
            }
        }
    }
}
