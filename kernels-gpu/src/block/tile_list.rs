//! Lets a kernel hand long ranges to the merge sort, as a table of tiles.

use super::{Range, TileInfo, Tiles};
use crate::access::addresses;
use crate::simt::Global;
use crate::simt::warp::{self, WARP, lane_id};

/// A table of tiles that a kernel is filling.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct TileList {
    /// The table.
    pub table: Global<TileInfo>,
    /// The number of tiles so far, which starts as zero.
    pub listed: Global<u64>,
    /// The table's capacity, which is enough for any ranges that don't overlap.
    pub capacity: u32,
    /// The longest tile.
    pub tile_len: u32,
    /// The most merge levels in a pass.
    pub levels: u32,
}

addresses!(TileList: table, listed);

impl TileList {
    /// The finished table.
    pub fn tiles(&self) -> Tiles {
        Tiles { table: self.table, listed: self.listed, most: self.capacity, ..Tiles::default() }
    }

    /// Lists the tiles of each lane's `range`, unless it is empty. A range that `is_sorted` gets no merge passes.
    ///
    /// # Safety
    /// All lanes call this. The ranges of all calls are disjoint, and no more than the table was sized for.
    #[inline(always)]
    pub(crate) unsafe fn append(&self, range: Range, is_sorted: bool) {
        // SAFETY: the loop follows a ballot, so it is uniform across the warp. The atomic counter gives each range its
        // own entries, which the capacity covers.
        unsafe {
            let mut owners = warp::ballot(range.len > 0);
            let mut mine = TileInfo::default();
            let mut my_first = 0;
            if range.len > 0 {
                mine = TileInfo::first(range.start, range.len, self.tile_len, self.levels);
                mine.passes *= u8::from(!is_sorted);
                my_first = self.listed.atomic_add(mine.tiles.into());
            }
            // The whole warp writes the entries of one lane's range at a time.
            while owners != 0 {
                let info = warp::shuffle(mine, owners.trailing_zeros());
                let first = warp::shuffle(my_first, owners.trailing_zeros());
                let mut index = lane_id();
                while index < info.tiles {
                    self.table.at(first + u64::from(index)).store(TileInfo { index, ..info });
                    index += WARP;
                }
                owners &= owners - 1;
            }
        }
    }
}
