//! Merges a few short runs in one launch: every item searches the other runs for its rank. That is more work than
//! merging, but a small sort waits for launches, not for work.

use super::pass::Run;
use crate::access::{Arguments, Uses};
use crate::block::{Claims, Moves, Route, Tiles};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::Shared;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id, warp_id};

/// Writes the last stage of an array or of segments whose tiles are sorted. A block takes 32 items at a time, and needs a
/// warp for every [`Self::RUNS_PER_WARP`] tiles of a segment and a word of shared memory for each thread.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RankRuns {
    /// The arrays.
    pub route: Route,
    /// The tiles, with fewer than 2^31 items.
    pub tiles: Tiles,
    /// For listed tiles: how often a block's 32 items fit the longest. Any number of blocks then share them.
    pub turns_per_tile: u32,
    /// If the order may be broken, the positions that items have taken.
    pub claims: Claims,
}

impl Arguments for RankRuns {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.route.declare(uses, Moves::Anywhere, [(1, 1)]);
        uses.reads(&mut self.tiles).updates(&mut self.claims);
    }
}

impl RankRuns {
    /// A thread's searches overlap, to hide the latency of each.
    pub const RUNS_PER_WARP: usize = 4;
}

impl<O: DeviceOrder> KernelBody<O, ()> for RankRuns {
    const REGISTERS: u32 = if size_of::<O::Key>() <= 16 { 64 } else { 255 };

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let is_listed = !self.tiles.table.is_null();
        let turns_per_tile = self.turns_per_tile.max(1);
        let mut turn = block_idx();
        // SAFETY: the whole block loops alike, and no kernel of a sort writes the count or the finished table.
        unsafe {
            let turns = if is_listed { self.tiles.count() * turns_per_tile } else { grid_dim() };
            while turn < turns {
                let items = if is_listed {
                    let tile = self.tiles.get(turn / turns_per_tile);
                    let first = tile.offset() as u32 + turn % turns_per_tile * WARP;
                    // A segment of one tile is done.
                    let end = if tile.passes == 0 { 0 } else { tile.offset() as u32 + tile.items() };
                    Items { segment: tile.segment, len: tile.segment_len as u32, run_len: tile.tile_len, first, end }
                } else {
                    let len = self.tiles.len.get_or_report() as u32;
                    Items { segment: 0, len, run_len: self.tiles.tile_len(len.into()), first: turn * WARP, end: len }
                };
                if items.first < items.end {
                    self.rank(order, items);
                    sync_threads();
                }
                turn += grid_dim();
            }
        }
    }
}

/// Up to 32 items, `first..end`, of a segment of `len` items in runs of `run_len`.
struct Items {
    segment: u64,
    len: u32,
    run_len: u32,
    first: u32,
    end: u32,
}

impl RankRuns {
    /// Moves the items to their ranks. The whole block calls this, and it holds one barrier.
    #[inline(always)]
    unsafe fn rank<O: DeviceOrder>(&self, order: &O, Items { segment, len, run_len, first, end }: Items) {
        let hop = self.route.hop(1, 1);
        let keys = Run { arrays: hop.from, start: segment, len: len.into() };
        let partial_ranks = Shared::<u32>::start();
        let index = (first + lane_id()).min(end - 1);
        // SAFETY: reads are clamped to the segment. Whatever the order answers, a rank counts only other items, so it is
        // below the length. The barrier follows the writing of the partial ranks.
        unsafe {
            let key = keys.key(order, index.into());
            let own_start = index - index % run_len;
            let starts: [u32; Self::RUNS_PER_WARP] =
                core::array::from_fn(|run| (warp_id() * Self::RUNS_PER_WARP as u32 + run as u32) * run_len);
            let mut ends = starts;
            let mut step = 1 << run_len.ilog2();
            while step > 0 && starts[0] < len {
                let others = ends.map(|end| keys.key(order, (end + step - 1).min(len - 1).into()));
                ends = core::array::from_fn(|run| {
                    let start = starts[run];
                    let end = ends[run];
                    let other = others[run];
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

            if warp_id() == 0 && first + lane_id() < end {
                let rank: u32 =
                    (0..block_dim() / WARP).map(|warp| partial_ranks.at(warp * WARP + lane_id()).load()).sum();
                let mut position = segment + u64::from(rank);
                if O::MAY_BE_BROKEN {
                    position = self.claims.take(position, segment..segment + u64::from(len));
                }
                if !hop.to.keys.is_null() {
                    hop.to.keys.cast::<O::Stored>().at(position).store(order.decode(key));
                }
                hop.move_value(segment + u64::from(index), position);
            }
        }
    }
}
