//! The merge sort that every tier shares. Its width is a run-time value.

use crate::order::{DeviceOrder, Ordinary};
use crate::simt::opaque;
use crate::simt::thread::{sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, lane_id, sync_warp};
use crate::thread::{Count, Registers, Runs, Shaped, Tag, Tile, merge_share, sort_share};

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
        // SAFETY: the caller's contract.
        unsafe {
            if self.rank == 0 {
                tile.at(self.width * count.get()).store(tile.load());
            }
            match self.barrier {
                Barrier::Block if O::HAS_UNUSUAL_KEYS => sync_threads_or(unusual),
                _ => {
                    self.sync();
                    O::HAS_UNUSUAL_KEYS && warp::any(unusual)
                }
            }
        }
    }

    /// Waits for the group, and orders its memory accesses.
    ///
    /// # Safety
    /// Every thread of the block makes this call. For a group of lanes, every thread of the warp does.
    #[inline(always)]
    pub unsafe fn sync(self) {
        // SAFETY: the caller's contract.
        unsafe {
            match self.barrier {
                Barrier::Warp => sync_warp(),
                Barrier::Block => sync_threads(),
            }
        }
    }
}

/// Shared memory for a tile in which each of `threads` threads has `items` slots. A merge may read one slot more.
#[inline(always)]
pub const fn tile_bytes(threads: u32, items: u32, item_bytes: u32) -> u32 {
    (threads * items + 1) * item_bytes
}

/// Sorts `tile[..len]` stably, and ends with a barrier. `unusual` is from [`Group::finish_load`].
///
/// # Safety
/// The whole group calls this, as for [`Group::sync`], after a barrier. `width * count` is at least `len`. The group
/// owns that many slots, or `len + count` if that is less. They and the slot after them hold items of the input, and only
/// threads that share the group's barrier write to that last slot.
#[inline(always)]
pub unsafe fn group_merge_sort<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    group: Group,
    tile: Tile<O::Key, T>,
    len: u32,
    count: Count<S>,
    unusual: bool,
) {
    // SAFETY: the caller's contract.
    unsafe {
        if O::HAS_UNUSUAL_KEYS && !unusual {
            sort(&Ordinary(order), group, tile, len, count)
        } else {
            sort(order, group, tile, len, count)
        }
    }
}

#[inline(always)]
unsafe fn sort<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    group: Group,
    tile: Tile<O::Key, T>,
    len: u32,
    count: Count<S>,
) {
    let first = opaque(group.rank) * count.get();
    let mine = tile.at(first);
    let has_items = first < len;
    // SAFETY: a thread writes only its own `count` slots, and a barrier parts each write from the merges around it.
    unsafe {
        if has_items {
            sort_share(order, mine, count, count.get().min(len - first));
        }
        group.sync();

        // Runs of `threads` threads' items merge in pairs, until one is left.
        let mut threads = 1;
        let mut items = Registers::zeroed();
        while threads < group.width {
            if has_items {
                let start = (group.rank & !(2 * threads - 1)) * count.get();
                let run = threads * count.get();
                let a_len = run.min(len - start);
                let b_len = run.min(len - start - a_len);
                let runs = Runs { a: tile.at(start), a_len, b: tile.at(start + a_len), b_len };
                merge_share(order, runs, first - start, count, &mut items);
            }
            group.sync();
            if has_items {
                count.for_each(|index| mine.at(index).put(items.get(index)));
            }
            group.sync();
            threads *= 2;
        }
    }
}
