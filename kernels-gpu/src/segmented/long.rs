//! Hands on the segments that are too long for a block: to the rounds of the radix sort, or else to the merge sort.

use crate::access::{Access, Addresses, Uses};
use crate::block::{Range, RangeList, TileList};
use crate::global_fields;

/// Long segments fall into this many classes at most, by the number of rounds that they take.
pub const CLASSES: usize = 3;

/// What must be zero before long segments are listed.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct LongCounters {
    /// The merge sort's tiles.
    tiles: u64,
    /// The segments of each class.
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
    /// The longest segment of each. One that isn't used has zero.
    pub longest: [u64; CLASSES],
    /// Where the others go.
    pub tiles: TileList,
}

impl Addresses for LongSegments {
    fn each(&mut self, uses: &mut dyn Uses, access: Access) {
        self.classes.iter_mut().for_each(|class| class.each(uses, access));
        self.tiles.each(uses, access);
    }
}

impl LongSegments {
    /// Lists each lane's `range` in the first class that can have it, unless it is empty.
    ///
    /// # Safety
    /// All lanes call this. The ranges are long and don't overlap, and the counters started as zeros.
    #[inline(always)]
    pub(super) unsafe fn append(&self, mut range: Range) {
        // SAFETY: all lanes are here. Each list has room for as many long ranges as the array can hold without overlap.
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
