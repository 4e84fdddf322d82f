//! The arguments of a merge pass, and the arithmetic that finds the runs from which each output tile is merged.

use super::SplitRecord;
use crate::access::Uses;
use crate::block::{Arrays, Hop, Length, Moves, Route, TileInfo, Tiles};
use crate::simt::Global;

/// What the kernels of one merge pass share.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pass {
    /// The arrays.
    pub route: Route,
    /// The tiles of the output.
    pub tiles: Tiles,
    /// For each output tile and each run of its run set, how many of the run's items come before the tile. Null if each
    /// block finds its own splits, which only two-way passes can.
    pub splits: Global<u64>,
    /// If the order may be broken, an entry for each tile. Otherwise null.
    pub records: Global<SplitRecord>,
    /// Each tile has `2^fan_log` entries in `splits`, which is at least the fan-in.
    pub fan_log: u32,
    /// The pass's number, from 1.
    pub stage: u32,
    /// For a merge of two given arrays: the second one. Otherwise null.
    pub second: Arrays,
    /// The length of the first of those arrays.
    pub first_len: Length,
}

impl Pass {
    pub(super) fn declare(&mut self, uses: &mut dyn Uses, moves: Moves) {
        let stage = self.stage;
        self.route.declare(uses, moves, self.tiles.passes(stage).map(|last| (stage, last)));
        uses.reads(&mut self.tiles).reads(&mut self.second).reads(&mut self.first_len);
    }
}

/// The runs that merge into one, as seen from one tile of the merged run.
pub(super) struct RunSet {
    pub hop: Hop,
    /// Where the first run starts.
    pub start: u64,
    /// The length of all runs together.
    pub len: u64,
    /// The rank, in the merged run, of the tile's first item.
    pub rank: u64,
    run_len: u64,
    last_run: u32,
    /// The arrays of all runs but the first, which differ from `hop.from` only in a merge of two given arrays.
    second: Arrays,
    /// Added to [`Self::items_before`], this gives a later run's position in `second`. The sum may wrap.
    second_start: u64,
}

/// A sorted run in the input of a pass.
pub(super) struct Run {
    pub arrays: Arrays,
    pub start: u64,
    pub len: u64,
}

impl Pass {
    /// The run set that produces the output `tile`, or `None` if the tile's segment needs fewer passes than this.
    ///
    /// # Safety
    /// No kernel is writing the first array's count.
    #[inline(always)]
    pub(super) unsafe fn run_set(&self, tile: &TileInfo) -> Option<RunSet> {
        if self.stage > tile.passes.into() {
            return None;
        }
        let hop = self.route.hop(self.stage, tile.passes.into());
        if !self.second.keys.is_null() {
            let len = tile.segment_len;
            let rank = tile.offset();
            // SAFETY: no kernel is writing the count.
            let first_len = unsafe { self.first_len.get() };
            return Some(RunSet {
                hop,
                start: 0,
                len,
                rank,
                run_len: first_len,
                last_run: 1,
                second: self.second,
                second_start: first_len.wrapping_neg(),
            });
        }
        let before = tile.levels_after(self.stage - 1);
        let after = tile.levels_after(self.stage);
        // A merged run is `2^after` tiles long, so clearing the index's low bits gives its first tile.
        let offset = u64::from(tile.index >> after << after) * u64::from(tile.tile_len);
        Some(RunSet {
            hop,
            start: tile.segment + offset,
            len: (tile.segment_len - offset).min(u64::from(tile.tile_len) << after),
            rank: tile.offset() - offset,
            run_len: u64::from(tile.tile_len) << before,
            last_run: (1 << (after - before)) - 1,
            second: hop.from,
            second_start: tile.segment + offset,
        })
    }
}

impl RunSet {
    /// Run number `index`, which is empty past the last one.
    #[inline(always)]
    pub fn run(&self, index: u32) -> Run {
        let offset = self.items_before(index);
        let (arrays, start) = if index == 0 { (self.hop.from, self.start) } else { (self.second, self.second_start) };
        Run { arrays, start: start.wrapping_add(offset), len: self.items_before(index + 1) - offset }
    }

    /// The total length of the runs before number `index`.
    #[inline(always)]
    pub fn items_before(&self, index: u32) -> u64 {
        if index > self.last_run { self.len } else { self.len.min(u64::from(index) * self.run_len) }
    }
}

impl Run {
    /// # Safety
    /// `index` is below the run's length, and no thread is writing the run.
    #[inline(always)]
    pub unsafe fn key<O: crate::order::DeviceOrder>(&self, order: &O, index: u64) -> O::Key {
        // SAFETY: the index is below the run's length, and a pass never writes the arrays that it reads.
        order.encode(unsafe { self.arrays.keys.cast().at(self.start).at(index).load() })
    }
}
