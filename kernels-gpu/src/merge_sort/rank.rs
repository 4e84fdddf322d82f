//! Merges a few short runs in one launch: every item finds its rank by a binary search in each other run. That is more
//! work than merging, but the time of a small sort is launch latency.
//!
//! With the runs `1 4 7`, `2 4 8` and `0 4 9`, the middle run's 4 has rank 4: two items of the first run precede it,
//! since an earlier run wins ties, as do one of its own run and one of the last.

use super::pass::Run;
use crate::access::{Arguments, Uses};
use crate::block::{Claims, Moves, Route, Tiles};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::Shared;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id, warp_id};

/// The final stage for an array or for segments whose tiles are sorted. A block ranks a *chunk* of 32 items at a time:
/// lane `i` of every warp has item `i`, and each warp searches different runs. So a block needs a warp for every
/// [`Self::RUNS_PER_WARP`] tiles of a segment, and a word of shared memory for each thread.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RankRuns {
    /// The arrays.
    pub route: Route,
    /// The tiles, with fewer than 2^31 items.
    pub tiles: Tiles,
    /// For tiles in a table: the number of chunks in the longest tile. Any number of blocks then share the chunks.
    pub chunks_per_tile: u32,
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
    /// The runs that each warp searches. A thread interleaves its searches, to hide the latency of their loads.
    pub const RUNS_PER_WARP: usize = 4;
}

impl<O: DeviceOrder> KernelBody<O, ()> for RankRuns {
    const REGISTERS: u32 = if size_of::<O::Key>() <= 16 { 64 } else { 255 };

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let is_listed = !self.tiles.table.is_null();
        let chunks_per_tile = self.chunks_per_tile.max(1);
        let mut chunk = block_idx();
        // SAFETY: the loop and the branch depend only on the block's chunk, so they are uniform across the block.
        // Earlier launches wrote the count and the table. The barrier separates one chunk's reads of shared memory from
        // the next one's writes.
        unsafe {
            let chunks = if is_listed { self.tiles.count() * chunks_per_tile } else { grid_dim() };
            while chunk < chunks {
                let items = if is_listed {
                    let tile = self.tiles.get(chunk / chunks_per_tile);
                    let first = tile.offset() as u32 + chunk % chunks_per_tile * WARP;
                    // A segment of one tile is done.
                    let end = if tile.passes == 0 { 0 } else { tile.offset() as u32 + tile.items() };
                    Chunk { segment: tile.segment, len: tile.segment_len as u32, run_len: tile.tile_len, first, end }
                } else {
                    let len = self.tiles.len.get_or_report() as u32;
                    Chunk { segment: 0, len, run_len: self.tiles.tile_len(len.into()), first: chunk * WARP, end: len }
                };
                if items.first < items.end {
                    self.rank(order, items);
                    sync_threads();
                }
                chunk += grid_dim();
            }
        }
    }
}

/// A chunk: the first 32 items of `first..end`, in a segment of `len` items whose runs have `run_len`.
struct Chunk {
    segment: u64,
    len: u32,
    run_len: u32,
    first: u32,
    end: u32,
}

impl RankRuns {
    /// Moves the chunk's items to their ranks. All threads of the block call this, and it contains one barrier.
    #[inline(always)]
    unsafe fn rank<O: DeviceOrder>(&self, order: &O, Chunk { segment, len, run_len, first, end }: Chunk) {
        let hop = self.route.hop(1, 1);
        let keys = Run { arrays: hop.from, start: segment, len: len.into() };
        let partial_ranks = Shared::<u32>::start();
        let index = (first + lane_id()).min(end - 1);
        // SAFETY: reads are clamped to the segment. Whatever the order answers, a rank counts only other items, so it
        // is below the length. Ranks are distinct, or `claims` makes them so. The barrier separates the writes of the
        // partial ranks from warp 0's reads.
        unsafe {
            let key = keys.key(order, index.into());
            let own_start = index - index % run_len;
            let starts: [u32; Self::RUNS_PER_WARP] =
                core::array::from_fn(|run| (warp_id() * Self::RUNS_PER_WARP as u32 + run as u32) * run_len);
            // Branch-free binary searches: `starts[run]..ends[run]` grows to the items of that run that precede the
            // key.
            let mut ends = starts;
            let mut step = 1 << run_len.ilog2();
            while step > 0 && starts[0] < len {
                let others = ends.map(|end| keys.key(order, (end + step - 1).min(len - 1).into()));
                ends = core::array::from_fn(|run| {
                    let start = starts[run];
                    let end = ends[run];
                    let other = others[run];
                    // Ties go to the earlier run: `other` precedes if it is `<= key` there, and `< key` in a later run.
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
