//! Puts together the runs that cross a reduction's stretches.

use super::{ReduceRuns, Reducer};
use crate::block::block_scan;
use crate::simt::thread::{block_dim, block_idx, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{WARP, lane_id};
use crate::simt::{Global, Shared};

/// Stands for the first run of values in which none ends.
pub const NO_END: u64 = u64::MAX;

/// The room for a scan, at the start of shared memory.
pub const SHARED_BYTES: u32 = WARP * size_of::<Carried<u128>>() as u32;

/// What is left to do for some consecutive values.
#[derive(Clone, Copy)]
pub struct Edges<T> {
    /// The first run that ends in them, which is the only one that may have started earlier.
    pub first_run: u64,
    /// The total of their part of that run.
    pub lead: T,
    /// The total after the last end.
    pub carry: T,
}

/// What some consecutive values carry into the next.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Carried<T> {
    total: T,
    /// Whether a run ends in them, so that nothing earlier gets through.
    has_end: u32,
}

impl<T: Copy> Edges<T> {
    /// Those of no values.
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
    #[inline(always)]
    fn then(self, later: Self, reducer: &impl Reducer<Total = T>) -> Self {
        let total = if later.has_end != 0 { later.total } else { reducer.combine(self.total, later.total) };
        Self { total, has_end: self.has_end | later.has_end }
    }

    /// What is carried into each thread's values, and out of the block's. It holds one barrier.
    #[inline(always)]
    unsafe fn over_block(self, reducer: &impl Reducer<Total = T>) -> (Self, Self) {
        let neutral = Edges::none(reducer).carried();
        // SAFETY: the caller brings the whole block, and a barrier follows any earlier scan.
        unsafe { block_scan(self, neutral, Shared::start(), |earlier, later| earlier.then(later, reducer)) }
    }
}

impl ReduceRuns {
    /// Where a block leaves its edges: the totals come first, since they may need more alignment.
    #[inline(always)]
    fn of_block<T>(&self, block: u32) -> (Global<u64>, Global<T>, Global<T>) {
        let totals = self.edges.cast::<T>();
        let first_runs = totals.at(2 * u64::from(self.blocks)).cast::<u64>();
        (first_runs.at(block.into()), totals.at(2 * u64::from(block)), totals.at(2 * u64::from(block) + 1))
    }

    /// Writes the results of the stretches' first runs.
    ///
    /// # Safety
    /// All blocks that reduce call this, each warp with the edges of its stretch.
    #[inline(always)]
    pub(super) unsafe fn join_stretches<R: Reducer>(&self, reducer: &R, of_warp: Edges<R::Total>) {
        let mine = if lane_id() == 0 { of_warp } else { Edges::none(reducer) };
        let (first_run, lead, carry) = self.of_block(block_idx());
        // SAFETY: the caller's contract. At most one thread of the block has its first end.
        unsafe {
            let (before, of_block) = mine.carried().over_block(reducer);
            let total = reducer.combine(before.total, mine.lead);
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

    /// Whether every other block is done. If so, this one can read what they wrote. It holds two barriers.
    #[inline(always)]
    unsafe fn is_last_block(&self) -> bool {
        let arrived = self.heads.counters.cast::<u32>();
        let released = arrived.at(1);
        let mut is_last = false;
        // SAFETY: the whole block is here. The last to arrive waits only for blocks that have arrived.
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

    #[inline(always)]
    unsafe fn join_blocks<R: Reducer>(&self, reducer: &R) {
        let each = self.blocks.div_ceil(block_dim().max(1));
        let mine = || thread_idx() * each..self.blocks.min((thread_idx() + 1) * each);
        // SAFETY: the whole block is here, all edges are written, and each thread has its own.
        unsafe {
            let read = |block: u32| {
                let (first_run, lead, carry) = self.of_block::<R::Total>(block);
                Edges { first_run: first_run.load(), lead: lead.load(), carry: carry.load() }
            };
            let own = mine()
                .fold(Edges::none(reducer).carried(), |carried, block| carried.then(read(block).carried(), reducer));
            let (mut before, _) = own.over_block(reducer);
            for edges in mine().map(read) {
                // No output has room for `NO_END`.
                self.write(reducer, edges.first_run, reducer.combine(before.total, edges.lead));
                before = before.then(edges.carried(), reducer);
            }
        }
    }
}
