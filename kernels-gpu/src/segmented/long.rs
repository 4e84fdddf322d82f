//! Lists the segments that are too long for a block, for later launches: the rounds of the radix sort or sample sort,
//! or else the merge sort.

use crate::access::{Access, Addresses, Uses};
use crate::block::{Range, RangeList, TileList};
use crate::global_fields;

/// Long segments that need the same number of rounds form a *class*. There are at most this many classes.
pub const CLASSES: usize = 3;

/// The counters that must be zero before long segments are listed.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct LongCounters {
    /// The number of tiles listed for the merge sort.
    tiles: u64,
    /// The number of segments listed in each class.
    segments: [u64; CLASSES],
    /// The two counters of each class's first round.
    rounds: [u64; CLASSES],
}

global_fields!(LongCounters: tiles segments rounds);

/// Where long segments go.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct LongSegments {
    /// A list for each class, which has room for all of its segments.
    pub classes: [RangeList; CLASSES],
    /// The greatest length in each class, or zero for a class that isn't used.
    pub longest: [u64; CLASSES],
    /// The merge sort's table, for segments that fit no class.
    pub tiles: TileList,
}

impl Addresses for LongSegments {
    fn each(&mut self, uses: &mut dyn Uses, access: Access) {
        self.classes.iter_mut().for_each(|class| class.each(uses, access));
        self.tiles.each(uses, access);
    }
}

impl LongSegments {
    /// Lists each lane's `range`, unless it is empty: in the first class that it fits, or else in the merge sort's
    /// table.
    ///
    /// # Safety
    /// All lanes call this. The ranges are long and don't overlap, and the counters started as zeros.
    #[inline(always)]
    pub(super) unsafe fn append(&self, mut range: Range) {
        // SAFETY: all lanes call this. Each list has room for as many long ranges as the array can hold without
        // overlap.
        unsafe {
            for class in 0..CLASSES {
                if 0 < range.len && range.len <= self.longest[class] {
                    self.classes[class].push(range);
                    range.len = 0;
                }
            }
            self.tiles.append(range, false);
        }
    }
}
