//! A group of threads: its barrier, and its merge of runs in shared memory.

use crate::order::DeviceOrder;
use crate::shared_array;
use crate::simt::thread::{sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, sync_warp, warp_id};
use crate::thread::{Count, Item, Registers, Runs, Shaped, Tag, Tile};

/// Where each warp of a block tells the next how far it has merged.
#[repr(C)]
pub struct Seams {
    words: [u32; WARP as usize],
}

/// Consecutive threads that sort one run of items together.
#[derive(Clone, Copy)]
pub struct Group {
    /// This thread's index among them.
    pub rank: u32,
    /// Their number.
    pub width: u32,
    barrier: Barrier,
}

#[derive(Clone, Copy)]
enum Barrier {
    /// The groups of a warp run in step, which is faster than letting them diverge under their own lane masks.
    Warp,
    /// So do those of a block. Named barriers would free them, but some cards have too few for two such blocks.
    Block,
}

impl Group {
    /// This thread's group of `width` lanes, a power of two up to 32. All groups of the warp have that width.
    #[inline(always)]
    pub fn of_lanes(width: u32) -> Self {
        Self { rank: lane_id() & (width - 1), width, barrier: Barrier::Warp }
    }

    /// This thread's group of `1 << width_log` threads, in a block whose groups all run in step.
    #[inline(always)]
    pub fn within_block(width_log: u32) -> Self {
        let width = 1 << width_log;
        Self { rank: thread_idx() & (width - 1), width, barrier: Barrier::Block }
    }

    /// A thread with this `rank` in a group of any width, in a block whose groups all merge as often as the `widest`.
    #[inline(always)]
    pub fn in_step(rank: u32, widest: u32) -> Self {
        Self { rank, width: widest, barrier: Barrier::Block }
    }

    /// The whole block.
    #[inline(always)]
    pub fn of_block() -> Self {
        Self { rank: thread_idx(), width: crate::simt::thread::block_dim(), barrier: Barrier::Block }
    }

    /// Ends the loading of a tile with a barrier, and returns whether any thread loaded an `unusual` key. The slot
    /// after the group's, which a merge may read, gets a copy of the first.
    ///
    /// # Safety
    /// As for [`Self::sync`]. The group's first thread wrote the first slot, and the group owns that last one.
    #[inline(always)]
    pub unsafe fn finish_load<O: DeviceOrder, T: Tag, S: Shaped>(
        self,
        _: &O,
        tile: Tile<O::Key, T>,
        count: Count<S>,
        unusual: bool,
    ) -> bool {
        // SAFETY: the first thread copies the slot that it wrote to one that the group owns, and the whole group reaches
        // the barrier.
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
        // SAFETY: all threads that this barrier counts are here.
        unsafe {
            match self.barrier {
                Barrier::Warp => sync_warp(),
                Barrier::Block => sync_threads(),
            }
        }
    }

    /// Merges pairs of runs, each with consecutive threads. A thread that has a `first` rank takes `count` `items` from there on.
    /// It ends with a barrier, after which the runs may be overwritten.
    ///
    /// Each thread searches for its own start. With a broken order that may not be where its neighbour ended, and items would be
    /// lost or doubled. Such a thread merges again from that end, until all agree: at worst the merge is a serial one.
    ///
    /// # Safety
    /// As for [`Self::sync`] and [`Runs::merge`]. If the order may be broken and the barrier is a block's, shared memory starts
    /// with [`Seams`].
    #[inline(always)]
    pub unsafe fn merge<O: DeviceOrder, T: Tag, S: Shaped>(
        self,
        order: &O,
        runs: Runs<O::Key, T>,
        first: Option<u32>,
        count: Count<S>,
        items: &mut Registers<Item<O::Key, T>, S>,
    ) {
        // SAFETY: the caller's contract, and all threads loop alike. A thread that is not its pair's first follows one that took
        // only real items, so that one's end is a split. Each turn settles at least one more thread of each pair.
        unsafe {
            if !O::MAY_BE_BROKEN {
                if let Some(first) = first {
                    runs.merge(order, first, runs.split(order, first), count, items);
                }
                return self.sync();
            }
            let mut start = first.map_or(0, |first| runs.split(order, first));
            let mut end = start;
            let mut is_due = first.is_some();
            let first = first.unwrap_or(0);
            loop {
                if is_due {
                    end = runs.merge(order, first, start, count, items);
                }
                let neighbours_end = self.of_previous_thread(end);
                is_due = (first > 0) & (neighbours_end != start);
                start = neighbours_end;
                if !self.sync_or(is_due) {
                    return;
                }
            }
        }
    }

    /// The `word` of the thread before this one, unless this is the first to share the barrier. A barrier must follow.
    #[inline(always)]
    unsafe fn of_previous_thread(self, word: u32) -> u32 {
        let seam = shared_array!(Seams, words).at(warp_id());
        // SAFETY: the caller brings all threads, and the barrier parts the writing of the seams from their reading.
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

    /// [`Self::sync`], which also says whether any of the threads' `vote` is true.
    #[inline(always)]
    unsafe fn sync_or(self, vote: bool) -> bool {
        // SAFETY: the caller brings all threads.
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
