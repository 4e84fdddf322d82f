//! Keeps a merge pass from losing items to a comparator that is not a strict weak order.
//!
//! Each split comes from an independent search, and only a consistent order makes the splits rise from tile to tile. If
//! they don't, the pass wrote some items twice and others never. The pass leaves its input intact, so [`MendPass`]
//! copies that run set to the output unmerged. With such a comparator, the output's order is unspecified anyway.

use super::Pass;
use crate::access::{Arguments, Uses};
use crate::block::{Hop, Moves, block_reduce};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::thread::{self, block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Global, Shared};

/// The range that an output tile took from the first run of its run set. The first run is enough to compare
/// neighbouring tiles: they either read the same split from memory, or the pass is two-way and one run's split
/// determines the other's.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SplitRecord {
    /// In the record of a run set's first tile: the number of its tiles that were found inconsistent. The block that
    /// finds the first one does the copying.
    failures: u64,
    start: u64,
    /// The range's end, or [`BACKWARDS`].
    end: u64,
}

/// Says that the tile's range in some run ends before it starts.
const BACKWARDS: u64 = u64::MAX;

impl SplitRecord {
    /// # Safety
    /// All lanes of one warp call this for the tile, lane `i` with the range of run `i`.
    #[inline(always)]
    pub(super) unsafe fn write(to: Global<Self>, start: u64, end: u64) {
        // SAFETY: all lanes vote, and only the first writes the tile's entry.
        unsafe {
            let end = if warp::any(end < start) { BACKWARDS } else { end };
            if lane_id() == 0 {
                to.store(Self { failures: 0, start, end });
            }
        }
    }

    /// The address of `start` and `end`. Loading only those avoids a race with the atomics on `failures`.
    #[inline(always)]
    fn range(of: Global<Self>) -> Global<[u64; 2]> {
        of.cast::<u64>().at(1).cast()
    }
}

/// Follows [`MergeTiles`](super::MergeTiles), and checks each tile with one thread. The grid can have any size, and a
/// block needs [`Self::SHARED_BYTES`] of shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MendPass(pub Pass);

impl Arguments for MendPass {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses, Moves::Anywhere);
        uses.reads(&mut self.0.splits).updates(&mut self.0.records);
    }
}

impl<O: DeviceOrder> KernelBody<O, ()> for MendPass {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &O) {
        /// No tile has this index.
        const NONE: u32 = u32::MAX;
        let mut tile = thread::index();
        // SAFETY: the outer loop tests thread 0's tile and the inner one a vote, so both are uniform across the block.
        // The inner loop's last barrier separates one reduction's use of shared memory from the next.
        unsafe {
            let end = u64::from(self.0.tiles.count());
            while tile - u64::from(thread_idx()) < end {
                let mut mine = if tile < end && self.must_mend(tile as u32) { tile as u32 } else { NONE };
                while thread::sync_threads_or(mine != NONE) {
                    let next = block_reduce(mine, NONE, Shared::start(), u32::min);
                    self.copy_runs::<O>(next);
                    mine = if mine == next { NONE } else { mine };
                    sync_threads();
                }
                tile += thread::count();
            }
        }
    }
}

impl MendPass {
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = 4 * WARP;

    /// Whether the tile with this `index` is the first of its run set to be found inconsistent: a range runs backwards,
    /// or doesn't end where the next tile's starts.
    #[inline(always)]
    unsafe fn must_mend(&self, index: u32) -> bool {
        let Pass { tiles, records, .. } = &self.0;
        // SAFETY: the tile exists, and `MergeTiles` wrote a record for every tile of its run set. Only atomics touch
        // `failures`.
        unsafe {
            let tile = tiles.get(index);
            self.0.run_set(&tile).is_some_and(|run_set| {
                let [_, end] = SplitRecord::range(records.near(index)).load();
                let is_last = run_set.rank + u64::from(tile.items()) == run_set.len;
                let is_sound =
                    end != BACKWARDS && (is_last || end == SplitRecord::range(records.near(index + 1)).load()[0]);
                let first = || records.near(index - (run_set.rank / u64::from(tile.tile_len.max(1))) as u32);
                !is_sound && first().cast::<u64>().atomic_add(1) == 0
            })
        }
    }

    /// Copies the runs of a tile's run set to the output, one after another. All threads of the block call this.
    #[inline(always)]
    unsafe fn copy_runs<O: DeviceOrder>(&self, tile: u32) {
        // SAFETY: the tile exists, only this block mends its run set, and each item has one thread.
        unsafe {
            let Some(run_set) = self.0.run_set(&self.0.tiles.get(tile)) else { return };
            let mut rank = u64::from(thread_idx());
            while rank < run_set.len {
                // All runs after the first are contiguous, so they are addressed from run 1.
                let run = u32::from(rank >= run_set.items_before(1));
                let (from, start) = (run_set.run(run).arrays, run_set.run(run).start);
                let position = start + (rank - run_set.items_before(run));
                Hop { from, ..run_set.hop }.move_item::<O::Stored>(position, run_set.start + rank);
                rank += u64::from(block_dim());
            }
        }
    }
}
