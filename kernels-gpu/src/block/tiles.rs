//! How the merge sort cuts segments into tiles. Pure arithmetic, shared with the host.

use super::Length;
use crate::access::addresses;
use crate::simt::Global;

/// One tile of a segment, with the schedule of the segment's merge passes. A *level* is one doubling of the run length,
/// so a pass of `n` levels is a `2^n`-way merge. For example, 100 tiles need 7 levels: with at most 4 in a pass, that
/// is a pass of 4 levels and one of 3.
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
    /// The levels in each pass, apart from the `longer_passes`.
    pub levels: u8,
    /// This many of the first passes have one more level.
    pub longer_passes: u16,
}

impl TileInfo {
    /// The first tile of a segment that isn't empty. The segment is cut into tiles of about equal length, at most
    /// `most_len`, to be merged in the fewest passes of at most `most_levels` levels.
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

    /// The levels in the first `passes` passes. After them, a run is `2^levels` tiles long.
    #[inline(always)]
    pub fn levels_after(&self, passes: u32) -> u32 {
        passes * u32::from(self.levels) + passes.min(self.longer_passes.into())
    }
}

/// The tiles of a launch: those of a whole array, which are computed from their index, or those of many segments, which
/// an earlier kernel listed in a table.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Tiles {
    /// The array's first tile. Unused with a table.
    pub first: TileInfo,
    /// The array's length. With a count on the device, the passes are planned for the capacity, and a smaller count
    /// gives fewer or shorter tiles.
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

addresses!(Tiles: len, table, listed);

impl Tiles {
    /// For declaring a kernel's arrays: the numbers of merge passes that a tile's segment may have, from `least` on.
    /// For a table, three stand for all, since only this matters: whether more passes follow, and whether their number
    /// is odd.
    pub(crate) fn passes(&self, least: u32) -> core::ops::RangeInclusive<u32> {
        let own = self.first.passes.into();
        if self.table.is_null() { own..=own } else { least..=least + 2 }
    }

    /// The length of the tiles of an array that has `len` items.
    #[inline(always)]
    pub(crate) fn tile_len(&self, len: u64) -> u32 {
        let even_len = || (len as u32).div_ceil(self.most.max(1)).next_multiple_of(32);
        if self.shrinks != 0 { even_len().min(self.first.tile_len) } else { self.first.tile_len }.max(1)
    }

    /// # Safety
    /// Earlier launches wrote any count and `listed`, and the grid's first thread is among the callers.
    #[inline(always)]
    pub(crate) unsafe fn count(&self) -> u32 {
        // SAFETY: earlier launches wrote the count and `listed`.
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
    pub(crate) unsafe fn get(&self, tile: u32) -> TileInfo {
        if self.table.is_null() {
            // SAFETY: no kernel of a sort writes the count.
            let segment_len = unsafe { self.len.get() };
            TileInfo { index: tile, segment_len, tile_len: self.tile_len(segment_len), ..self.first }
        } else {
            // SAFETY: the launch that listed the tiles wrote every entry below `listed`.
            unsafe { self.table.at(tile.into()).load() }
        }
    }
}
