//! Merges a few short runs in one launch: every item searches the other runs for its rank. That is more work than
//! merging, but a small sort waits for launches, not for work.

use super::tiles::{Run, Tiles};
use crate::block::Route;
use crate::entry;
use crate::order::KeyOrder;
use crate::simt::Shared;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id, warp_id};

/// Writes the last stage of a whole array whose tiles are sorted. A block takes 32 items, and needs a warp for every
/// [`Self::RUNS_PER_WARP`] tiles and a word of shared memory for each thread.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RankRuns {
    /// The arrays.
    pub route: Route,
    /// The tiles of the array, which has fewer than 2^31 items.
    pub tiles: Tiles,
}

impl RankRuns {
    /// A thread's searches overlap, to hide the latency of each.
    pub const RUNS_PER_WARP: usize = 4;
}

impl<O: KeyOrder> entry::Run<O, ()> for RankRuns {
    const REGISTERS: u32 = if size_of::<O::Key>() <= 16 { 64 } else { 255 };

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: no kernel of a sort writes the count.
        let len = unsafe { self.tiles.len.get_or_report() } as u32;
        if block_idx() * WARP >= len {
            return;
        }
        let hop = self.route.hop(1, 1);
        let run_len = self.tiles.tile_len(len.into());
        let (keys, partial_ranks) = (Run { arrays: hop.from, start: 0, len: len.into() }, Shared::<u32>::new(0));
        let index = (block_idx() * WARP + lane_id()).min(len - 1);
        // SAFETY: reads are clamped to the array. Whatever the order answers, a rank counts only other items, so it is
        // below the length. The barrier follows the writing of the partial ranks.
        unsafe {
            let key = keys.key(order, index.into());
            let own_start = index - index % run_len;
            let starts: [u32; Self::RUNS_PER_WARP] =
                core::array::from_fn(|run| (warp_id() * Self::RUNS_PER_WARP as u32 + run as u32) * run_len);
            let (mut ends, mut step) = (starts, 1 << run_len.ilog2());
            while step > 0 {
                let others = ends.map(|end| keys.key(order, (end + step - 1).min(len - 1).into()));
                ends = core::array::from_fn(|run| {
                    let (start, end, other) = (starts[run], ends[run], others[run]);
                    let (first, second) = if start < own_start { (key, other) } else { (other, key) };
                    let is_before = order.is_less(&first, &second) != (start < own_start);
                    end + if is_before & (end + step <= len.min(start + run_len)) { step } else { 0 }
                });
                step /= 2;
            }
            let before = (0..Self::RUNS_PER_WARP)
                .map(|run| if starts[run] == own_start { index } else { ends[run] } - starts[run]);
            partial_ranks.at(thread_idx()).store(before.sum());
            sync_threads();

            if warp_id() == 0 && block_idx() * WARP + lane_id() < len {
                let rank: u32 =
                    (0..block_dim() / WARP).map(|warp| partial_ranks.at(warp * WARP + lane_id()).load()).sum();
                if !hop.to.keys.is_null() {
                    hop.to.keys.cast().at(rank.into()).store(order.decode(key));
                }
                hop.move_value(index.into(), rank.into());
            }
        }
    }
}
