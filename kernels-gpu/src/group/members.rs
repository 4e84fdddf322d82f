//! A group of threads: its barrier, and its merge of pairs of runs in shared memory.

use crate::order::DeviceOrder;
use crate::shared_array;
use crate::simt::thread::{sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, sync_warp, warp_id};
use crate::thread::{Count, Item, Registers, Runs, Shaped, Tag, Tile};

/// Shared memory through which each warp's last lane tells the next warp's first lane where its serial merge ended.
/// Only a comparator that may be broken needs it: see [`Group::merge`].
#[repr(C)]
pub struct Seams {
    words: [u32; WARP as usize],
}

/// Consecutive threads that sort one sequence of items together.
#[derive(Clone, Copy)]
pub struct Group {
    /// This thread's index in the group.
    pub rank: u32,
    /// The number of threads. For [`Self::with_rank`], that of the block's widest group.
    pub width: u32,
    barrier: Barrier,
}

#[derive(Clone, Copy)]
enum Barrier {
    /// All groups of a warp share its barrier, which is faster than letting them diverge under their own lane masks.
    Warp,
    /// All groups of a block share its barrier. Named barriers would make them independent, but some cards have too few
    /// of them for two resident blocks.
    Block,
}

impl Group {
    /// This thread's group of `width` lanes, a power of two up to 32. All groups of the warp have that width.
    #[inline(always)]
    pub fn of_lanes(width: u32) -> Self {
        Self { rank: lane_id() & (width - 1), width, barrier: Barrier::Warp }
    }

    /// This thread's group of `1 << width_log` threads. All groups of the block have that width.
    #[inline(always)]
    pub fn within_block(width_log: u32) -> Self {
        let width = 1 << width_log;
        Self { rank: thread_idx() & (width - 1), width, barrier: Barrier::Block }
    }

    /// For a block whose groups differ in width: this thread has `rank` in its group. All groups share the block's
    /// barrier, so each runs as many levels of merging as the `widest` needs.
    #[inline(always)]
    pub fn with_rank(rank: u32, widest: u32) -> Self {
        Self { rank, width: widest, barrier: Barrier::Block }
    }

    /// The whole block.
    #[inline(always)]
    pub fn of_block() -> Self {
        Self { rank: thread_idx(), width: crate::simt::thread::block_dim(), barrier: Barrier::Block }
    }

    /// Ends the loading of a tile with a barrier, and returns whether any thread that shares the barrier loaded an
    /// `unusual` key, such as a NaN. A serial merge may read one slot past the group's `width * count`, so that slot
    /// gets a copy of the first.
    ///
    /// # Safety
    /// As for [`Self::sync`]. The group's first thread wrote the first slot, and the group owns the extra slot.
    #[inline(always)]
    pub unsafe fn finish_load<O: DeviceOrder, T: Tag, S: Shaped>(
        self,
        _: &O,
        tile: Tile<O::Key, T>,
        count: Count<S>,
        unusual: bool,
    ) -> bool {
        // SAFETY: the first thread copies a slot that it wrote itself to the group's extra slot. All threads that share
        // the barrier call this.
        unsafe {
            if self.rank == 0 {
                tile.at(self.width * count.get()).store(tile.load());
            }
            if O::HAS_UNUSUAL_KEYS {
                return self.sync_or(unusual);
            }
            self.sync();
            false
        }
    }

    /// Waits for the group, and orders its memory accesses.
    ///
    /// # Safety
    /// Every thread of the block makes this call. For a group of lanes, every thread of the warp does.
    #[inline(always)]
    pub unsafe fn sync(self) {
        // SAFETY: all threads of the warp call this, or of the block if the barrier is the block's.
        unsafe {
            match self.barrier {
                Barrier::Warp => sync_warp(),
                Barrier::Block => sync_threads(),
            }
        }
    }

    /// One level of merging: consecutive threads share each pair of `runs`. A thread fills `items` with `count` items
    /// of its pair's merged output from rank `first` on, or is idle if `first` is `None`. It ends with a barrier, after
    /// which the runs may be overwritten.
    ///
    /// Each thread finds its start by a merge path search. With a broken order that may not be where the previous
    /// thread ended, and items would be lost or duplicated. The thread then merges again from the previous thread's
    /// end, until all agree. At worst the whole merge is serial.
    ///
    /// # Safety
    /// As for [`Self::sync`] and [`Runs::merge`]. If the order may be broken and the barrier is a block's, shared
    /// memory starts with [`Seams`].
    #[inline(always)]
    pub unsafe fn merge<O: DeviceOrder, T: Tag, S: Shaped>(
        self,
        order: &O,
        runs: Runs<O::Key, T>,
        first: Option<u32>,
        count: Count<S>,
        items: &mut Registers<Item<O::Key, T>, S>,
    ) {
        // SAFETY: no thread writes the runs before the final barrier, and the loop is uniform since a vote ends it. A
        // thread with `first > 0` follows one that took `count` real items, whose end is therefore a valid split for
        // `first`. Each iteration settles at least one more thread of each pair.
        unsafe {
            if !O::MAY_BE_BROKEN {
                if let Some(first) = first {
                    runs.merge(order, first, runs.split(order, first), count, items);
                }
                return self.sync();
            }
            let mut start = first.map_or(0, |first| runs.split(order, first));
            let mut end = start;
            let mut must_merge = first.is_some();
            let first = first.unwrap_or(0);
            loop {
                if must_merge {
                    end = runs.merge(order, first, start, count, items);
                }
                let neighbours_end = self.of_previous_thread(end);
                must_merge = (first > 0) & (neighbours_end != start);
                start = neighbours_end;
                if !self.sync_or(must_merge) {
                    return;
                }
            }
        }
    }

    /// The `word` of the previous thread. The result is meaningless in the first thread that shares the barrier. All
    /// threads that share it call this, and another barrier must come before the next call.
    #[inline(always)]
    unsafe fn of_previous_thread(self, word: u32) -> u32 {
        let seam = shared_array!(Seams, words).at(warp_id());
        // SAFETY: all lanes shuffle. A block has at most 32 warps, each with its word of `Seams`, and the barrier
        // separates the writes from the reads. `at(u32::MAX)` wraps to the previous warp's word, and warp 0 skips it.
        unsafe {
            let in_warp = warp::shuffle(word, lane_id().wrapping_sub(1));
            if let Barrier::Warp = self.barrier {
                return in_warp;
            }
            if lane_id() == WARP - 1 {
                seam.store(word);
            }
            sync_threads();
            if lane_id() == 0 && warp_id() > 0 { seam.at(u32::MAX).load() } else { in_warp }
        }
    }

    /// [`Self::sync`], which also returns whether `vote` is true in any thread that shares the barrier.
    #[inline(always)]
    unsafe fn sync_or(self, vote: bool) -> bool {
        // SAFETY: all threads of the warp call this, or of the block if the barrier is the block's.
        unsafe {
            match self.barrier {
                Barrier::Warp => {
                    sync_warp();
                    warp::any(vote)
                }
                Barrier::Block => sync_threads_or(vote),
            }
        }
    }
}
