//! Reads a row once, and appends the items that pass a [threshold](super::threshold) to the [list](super::shortlist). A
//! key that doesn't pass costs one comparison.

use super::ranked::Ranked;
use super::ranking::Listed;
use super::shortlist::BlockSet;
use super::walk::Walk;
use crate::order::{Bits, RadixOrder};
use crate::simt::Global;
use crate::simt::thread::thread_idx;
use crate::simt::warp::{WARP, lane_id};

/// A row, and how it is read.
pub struct Filter<'a, O: RadixOrder, const IN_CLUSTER: bool> {
    pub order: &'a O,
    pub keys: Global<O::Stored>,
    pub len: u32,
    /// The list's capacity.
    pub capacity: u32,
    pub blocks: BlockSet<IN_CLUSTER>,
    /// Whether the blocks' [`Walk`] is spread.
    pub is_spread: bool,
}

impl<O: RadixOrder, const IN_CLUSTER: bool> Filter<'_, O, IN_CLUSTER> {
    #[inline(always)]
    pub fn walk(&self, range: [u32; 2]) -> Walk<O::Stored> {
        Walk::new(self.keys, range, self.blocks, self.is_spread)
    }

    /// Lists the items that pass the greatest of the blocks' thresholds. In the first block, the result's `len` is the
    /// number that pass. The list is complete only if that is within the capacity.
    ///
    /// # Safety
    /// All threads of the blocks call this, and a barrier separates it from any earlier call. It starts and ends with a
    /// barrier.
    #[inline(always)]
    pub unsafe fn list_passing(&self, threshold: Ranked<O::Code>) -> Listed {
        // SAFETY: all threads of the blocks call this, and `begin` gives them one threshold, so the loop is uniform
        // across them. Both ranges lie within `0..len`.
        unsafe {
            let threshold = self.blocks.begin(threshold);
            let mut bound = threshold.code.min(self.order.greatest_code());
            let mut range = [0, threshold.index.saturating_add(1).min(self.len)];
            // Up to the threshold's index, its own code passes. After that index, only lesser codes do.
            loop {
                self.list_range(range, bound);
                if range[1] == self.len || bound == O::Code::ZERO {
                    return Listed {
                        len: self.blocks.end(),
                        capacity: self.capacity,
                        last_tie: threshold.index,
                        skipped: 0,
                    };
                }
                range = [range[1], self.len];
                bound = bound.previous();
            }
        }
    }

    /// Lists the items in a `range` whose code is at most `bound`.
    #[inline(always)]
    unsafe fn list_range(&self, range: [u32; 2], bound: O::Code) {
        let Self { order, keys, capacity, blocks, .. } = *self;
        let test = order.are_at_most(bound);
        let walk = self.walk(range);
        // SAFETY: control flow is uniform across each warp, as `append` needs. Only bits of real keys are set, so every
        // position lies in the range. Reading a passing key again is cheap, since it is still in the cache.
        unsafe {
            let item = |index: u32| Ranked { index, code: order.code_of(keys.near(index).load()) };
            for batch in 0..walk.batches {
                blocks.append(capacity, walk.test(batch, &test), |bit| item(walk.position(batch, bit)));
            }
            if walk.unaligned(range[0], 0) < range[1] && blocks.member == 0 && thread_idx() < WARP {
                let index = walk.unaligned(range[0], lane_id());
                blocks.append(capacity, (index < range[1] && test([keys.near(index).load(); _])[0]).into(), |_| {
                    item(index)
                });
            }
        }
    }
}
