//! Bounds of sorted needles, as a merge path split at equal numbers of needles. A block's *bracket* is the range of the
//! haystack that contains the bounds of all its needles. A bracket that fits is searched in shared memory. A longer one
//! is sampled, and each search finishes in global memory, so sparse needles don't read the whole haystack.

use super::query::Sample;
use super::{Query, registers};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::group::warp_partition_point;
use crate::order::DeviceOrder;
use crate::shared_array;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{lane_id, warp_id};
use crate::simt::{Global, Shared};

/// Answers a query whose needles are sorted. A block has at least two warps, and shared memory for
/// [`Self::BRACKET_BYTES`] and `capacity` keys.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SearchSorted {
    /// The arrays. This kernel doesn't write `ends`.
    pub query: Query,
    /// The bound of each block's first needle, from an earlier launch. Null if each block finds its own bracket.
    pub brackets: Global<u64>,
    /// Needles for each block.
    pub block_needles: u32,
    /// The most keys of a bracket that a block loads: at least 1.
    pub capacity: u32,
}

impl Arguments for SearchSorted {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.query.declare(uses);
        uses.reads(&mut self.brackets);
    }
}

/// The sample follows this.
#[repr(C)]
struct SharedLayout {
    bracket: [u64; 2],
}

impl SearchSorted {
    /// Shared memory for the two ends of the bracket.
    pub const BRACKET_BYTES: u32 = size_of::<SharedLayout>() as u32;
}

impl<O: DeviceOrder> KernelBody<O, ()> for SearchSorted {
    const REGISTERS: u32 = registers(size_of::<O::Key>());

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: all threads call this, and the branch is uniform across the grid.
        unsafe {
            let search = Self { query: self.query.in_use(), ..*self };
            if self.query.upper != 0 { search.search(order, true) } else { search.search(order, false) }
        }
    }
}

impl SearchSorted {
    #[inline(always)]
    unsafe fn search<O: DeviceOrder>(&self, order: &O, upper: bool) {
        let query = &self.query;
        let first = u64::from(block_idx()) * u64::from(self.block_needles);
        if first >= query.count {
            return;
        }
        let count = (query.count - first).min(self.block_needles.into()) as u32;
        // SAFETY: the bracket lies inside the haystack even if nothing is sorted, and loads of needles are clamped to
        // the block's. All threads of the block reach the barrier, which separates the loading of the sample from the
        // searches.
        unsafe {
            // Each thread prefetches two needles while the bracket loads, and two more during each search.
            let fetch = |index: u32| {
                [index, index + block_dim()]
                    .map(|index| query.needle(order, first + u64::from(index.min(count - 1)), upper))
            };
            let mut index = thread_idx();
            let mut next = fetch(index);

            let (low, high) = self.bracket(order, first, upper);
            let keys = query.haystack.cast::<O::Stored>().at(low);
            let len = high.saturating_sub(low);
            let shift = super::halvings(len, self.capacity.into());
            let sample = Sample::load(order, keys, shift, (len >> shift) as u32, Shared::after::<SharedLayout>());
            sync_threads();

            while index < count {
                let needles = next;
                next = fetch(index + 2 * block_dim());
                for (needle, &rank) in needles.iter().zip(&sample.ranks(&needles)) {
                    if index < count {
                        let rank = if shift == 0 {
                            rank.into()
                        } else {
                            needle.refine(keys, len, u64::from(rank) << shift, shift, 0)
                        };
                        query.positions.store_number(first + u64::from(index), query.position_bytes, low + rank);
                    }
                    index += block_dim();
                }
            }
        }
    }

    /// The start and end of the bracket of the block whose needles begin at `first`. Without `brackets`, one warp
    /// searches for the block's first needle and another for its last, and the function contains one barrier.
    #[inline(always)]
    unsafe fn bracket<O: DeviceOrder>(&self, order: &O, first: u64, upper: bool) -> (u64, u64) {
        let query = &self.query;
        let ends = shared_array!(SharedLayout, bracket);
        // SAFETY: `brackets` has an item for each block with needles. Otherwise whole warps search, and all threads
        // reach the barrier, which separates the writing of `ends` from its reading.
        unsafe {
            if !self.brackets.is_null() {
                let mine = self.brackets.at(block_idx().into());
                let is_last = first + u64::from(self.block_needles) >= query.count;
                return (mine.load(), if is_last { query.len } else { mine.at(1).load() });
            }
            if warp_id() < 2 {
                let index = (first + u64::from(warp_id() * (self.block_needles - 1))).min(query.count - 1);
                let needle = query.needle(order, index, upper);
                let keys = query.haystack.cast::<O::Stored>();
                let end =
                    warp_partition_point(0, query.len, |index| needle.follows(&order.encode(keys.at(index).load())));
                if lane_id() == 0 {
                    ends.at(warp_id()).store(end);
                }
            }
            sync_threads();
            (ends.load(), ends.at(1).load())
        }
    }
}
