//! How segments are cut into tiles, and which runs meet in each pass. Pure arithmetic, shared with the host.

use crate::block::{Arrays, Hop, Length, Route};
use crate::simt::Global;

/// One tile of a segment, with the segment's schedule.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct TileInfo {
    /// Where the segment starts.
    pub segment: u64,
    /// The segment's length.
    pub segment_len: u64,
    /// The tile's index in the segment.
    pub index: u32,
    /// The segment's number of tiles.
    pub tiles: u32,
    /// The length of all but its last tile.
    pub tile_len: u32,
    /// The number of merge passes.
    pub passes: u8,
    /// Each pass multiplies the run length by two to this power...
    pub levels: u8,
    /// ...and this many of the first passes by two more.
    pub longer_passes: u16,
}

impl TileInfo {
    /// Cuts a segment that isn't empty into even tiles of at most `most_len` items, to be merged in the fewest passes
    /// of at most `most_levels` levels.
    #[inline(always)]
    pub fn first(segment: u64, segment_len: u64, most_len: u32, most_levels: u32) -> Self {
        let even_len = segment_len.div_ceil(segment_len.div_ceil(most_len.into())) as u32;
        // Multiples of 32 keep a warp's accesses aligned.
        let tile_len = even_len.next_multiple_of(32).min(most_len);
        let tiles = segment_len.div_ceil(tile_len.into()) as u32;
        let levels = u32::BITS - (tiles - 1).leading_zeros();
        let passes = levels.div_ceil(most_levels.max(1));
        let longer_passes = (levels % passes.max(1)) as u16;
        let levels = (levels / passes.max(1)) as u8;
        Self { segment, segment_len, index: 0, tiles, tile_len, passes: passes as u8, levels, longer_passes }
    }

    /// Where the tile starts in its segment.
    #[inline(always)]
    pub fn offset(&self) -> u64 {
        u64::from(self.index) * u64::from(self.tile_len)
    }

    /// The number of items in the tile.
    #[inline(always)]
    pub fn items(&self) -> u32 {
        (self.segment_len - self.offset()).min(self.tile_len.into()) as u32
    }

    /// After `passes` passes, a run has two to this power tiles.
    #[inline(always)]
    pub fn levels_after(&self, passes: u32) -> u32 {
        passes * u32::from(self.levels) + passes.min(self.longer_passes.into())
    }
}

/// The tiles of a launch: those of a whole array, or a table that the device made.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Tiles {
    /// The array's first tile. Unused with a table.
    pub first: TileInfo,
    /// The length of that array. With a count, the passes are those of its capacity, and it needs fewer or shorter tiles.
    pub len: Length,
    /// The table, or null.
    pub table: Global<TileInfo>,
    /// The number of tiles that the device put in the table.
    pub listed: Global<u64>,
    /// The number of tiles, or the table's capacity.
    pub most: u32,
    /// Whether a count makes the tiles shorter, so that a small sort still spreads over the card.
    pub shrinks: u32,
}

impl Tiles {
    /// The length of the tiles of an array that has `len` items.
    #[inline(always)]
    pub(super) fn tile_len(&self, len: u64) -> u32 {
        let even_len = || (len as u32).div_ceil(self.most.max(1)).next_multiple_of(32);
        if self.shrinks != 0 { even_len().min(self.first.tile_len) } else { self.first.tile_len }.max(1)
    }

    /// # Safety
    /// An earlier kernel wrote `listed`.
    #[inline(always)]
    pub(super) unsafe fn count(&self) -> u32 {
        // SAFETY: the caller's contract, and no kernel of a sort writes the count.
        unsafe {
            match (self.table.is_null(), self.len.count.is_null()) {
                (true, true) => self.most,
                (true, false) => {
                    let len = self.len.get_or_report();
                    len.div_ceil(self.tile_len(len).into()) as u32
                }
                (false, _) => self.listed.load() as u32,
            }
        }
    }

    /// # Safety
    /// `tile` is below [`Self::count`].
    #[inline(always)]
    pub(super) unsafe fn get(&self, tile: u32) -> TileInfo {
        if self.table.is_null() {
            // SAFETY: no kernel of a sort writes the count.
            let segment_len = unsafe { self.len.get() };
            TileInfo { index: tile, segment_len, tile_len: self.tile_len(segment_len), ..self.first }
        } else {
            // SAFETY: the planner wrote every entry below the count.
            unsafe { self.table.at(tile.into()).load() }
        }
    }
}

/// What the two kernels of one merge pass share.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pass {
    /// The arrays.
    pub route: Route,
    /// The tiles of the output.
    pub tiles: Tiles,
    /// For each tile and run, how many of the run's items come before the tile. Null if each block finds its own,
    /// which only two-way passes can.
    pub splits: Global<u64>,
    /// A tile has two to this power entries in `splits`: at least the fan-in.
    pub fan_log: u32,
    /// The pass's number, from 1.
    pub stage: u32,
    /// For a merge of two given arrays: the second one, moved back by `first_len` items. Otherwise null.
    pub second: Arrays,
    /// The length of the first of those arrays.
    pub first_len: u64,
}

/// The runs that merge into the one that holds some tile.
pub(super) struct Meeting {
    pub hop: Hop,
    /// Where the first run starts.
    pub start: u64,
    /// The length of all runs together.
    pub len: u64,
    /// The rank, in the merged run, of the tile's first item.
    pub rank: u64,
    run_len: u64,
    last_run: u32,
    second: Arrays,
}

/// A sorted run in the input of a pass.
pub(super) struct Run {
    pub arrays: Arrays,
    pub start: u64,
    pub len: u64,
}

impl Pass {
    /// The runs that meet in `tile`, if its segment takes part in this pass.
    #[inline(always)]
    pub(super) fn meeting(&self, tile: &TileInfo) -> Option<Meeting> {
        if self.stage > tile.passes.into() {
            return None;
        }
        let hop = self.route.hop(self.stage, tile.passes.into());
        if !self.second.keys.is_null() {
            let len = tile.segment_len;
            let rank = tile.offset();
            return Some(Meeting {
                hop,
                start: 0,
                len,
                rank,
                run_len: self.first_len,
                last_run: 1,
                second: self.second,
            });
        }
        let before = tile.levels_after(self.stage - 1);
        let after = tile.levels_after(self.stage);
        let offset = u64::from(tile.index >> after << after) * u64::from(tile.tile_len);
        Some(Meeting {
            hop,
            start: tile.segment + offset,
            len: (tile.segment_len - offset).min(u64::from(tile.tile_len) << after),
            rank: tile.offset() - offset,
            run_len: u64::from(tile.tile_len) << before,
            last_run: (1 << (after - before)) - 1,
            second: hop.from,
        })
    }
}

impl Meeting {
    /// Run number `index`, which is empty past the last one.
    #[inline(always)]
    pub fn run(&self, index: u32) -> Run {
        let offset_of =
            |index: u32| if index > self.last_run { self.len } else { self.len.min(u64::from(index) * self.run_len) };
        let offset = offset_of(index);
        let arrays = if index == 0 { self.hop.from } else { self.second };
        Run { arrays, start: self.start + offset, len: offset_of(index + 1) - offset }
    }
}

impl Run {
    /// # Safety
    /// `index` is below the run's length, and no thread is writing the run.
    #[inline(always)]
    pub unsafe fn key<O: crate::order::DeviceOrder>(&self, order: &O, index: u64) -> O::Key {
        // SAFETY: the caller's contract.
        order.encode(unsafe { self.arrays.keys.cast().at(self.start).at(index).load() })
    }
}
