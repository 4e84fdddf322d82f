//! Keeps a merge pass from losing items to a comparator that is no order.
//!
//! Each tile's splits come from a search of their own, and only a true order makes them rise from tile to tile. If they don't,
//! some items were taken twice and others never. The pass leaves its input as it was, so such a meeting is copied instead: its
//! order is unspecified anyway.

use super::Pass;
use crate::access::{Arguments, Uses};
use crate::block::{Hop, Moves, block_reduce};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::thread::{self, block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Global, Shared};

/// What a tile took from the first run of its meeting.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Receipt {
    /// In a meeting's first tile, the threads that offered to mend it.
    offers: u64,
    start: u64,
    /// Or [`BACKWARDS`].
    end: u64,
}

/// Says that the tile's range in some run ends before it starts.
const BACKWARDS: u64 = u64::MAX;

impl Receipt {
    /// # Safety
    /// One whole warp calls this for the tile, with the range of run `i` in lane `i`.
    #[inline(always)]
    pub(super) unsafe fn write(to: Global<Self>, start: u64, end: u64) {
        // SAFETY: all lanes vote, and only the first writes the tile's entry.
        unsafe {
            let end = if warp::any(end < start) { BACKWARDS } else { end };
            if lane_id() == 0 {
                to.store(Self { offers: 0, start, end });
            }
        }
    }

    /// Its start and its end.
    #[inline(always)]
    fn range(of: Global<Self>) -> Global<[u64; 2]> {
        of.cast::<u64>().at(1).cast()
    }
}

/// Follows [`MergeTiles`](super::MergeTiles). Any number of threads share the tiles, in blocks with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MendPass(pub Pass);

impl Arguments for MendPass {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses, Moves::Anywhere);
        uses.reads(&mut self.0.splits).updates(&mut self.0.receipts);
    }
}

impl<O: DeviceOrder> KernelBody<O, ()> for MendPass {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &O) {
        /// No tile has this index.
        const NONE: u32 = u32::MAX;
        let mut tile = thread::index();
        // SAFETY: the whole block loops alike, and a barrier parts one use of shared memory from the next.
        unsafe {
            let end = u64::from(self.0.tiles.count());
            while tile - u64::from(thread_idx()) < end {
                let mut mine = if tile < end && self.must_mend(tile as u32) { tile as u32 } else { NONE };
                while thread::sync_threads_or(mine != NONE) {
                    let next = block_reduce(mine, NONE, Shared::start(), u32::min);
                    self.copy_meeting::<O>(next);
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

    /// Whether the tile with this `index` is the first to show that its meeting lost items.
    #[inline(always)]
    unsafe fn must_mend(&self, index: u32) -> bool {
        let Pass { tiles, receipts, .. } = &self.0;
        // SAFETY: the tile exists, and all tiles of a meeting have left their receipts.
        unsafe {
            let tile = tiles.get(index);
            self.0.meeting(&tile).is_some_and(|meeting| {
                let [_, end] = Receipt::range(receipts.near(index)).load();
                let is_last = meeting.rank + u64::from(tile.items()) == meeting.len;
                let is_sound =
                    end != BACKWARDS && (is_last || end == Receipt::range(receipts.near(index + 1)).load()[0]);
                let first = || receipts.near(index - (meeting.rank / u64::from(tile.tile_len.max(1))) as u32);
                !is_sound && first().cast::<u64>().atomic_add(1) == 0
            })
        }
    }

    /// Copies the runs of a tile's meeting, one after another. The whole block calls this.
    #[inline(always)]
    unsafe fn copy_meeting<O: DeviceOrder>(&self, tile: u32) {
        // SAFETY: the tile exists, only this block mends its meeting, and each item has one thread.
        unsafe {
            let Some(meeting) = self.0.meeting(&self.0.tiles.get(tile)) else { return };
            let mut rank = u64::from(thread_idx());
            while rank < meeting.len {
                // The later runs lie end to end.
                let run = u32::from(rank >= meeting.items_before(1));
                let (from, start) = (meeting.run(run).arrays, meeting.run(run).start);
                let position = start + (rank - meeting.items_before(run));
                Hop { from, ..meeting.hop }.move_item::<O::Stored>(position, meeting.start + rank);
                rank += u64::from(block_dim());
            }
        }
    }
}
