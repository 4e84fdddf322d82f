//! Looks at a few segments or rows, to choose between the radix tier and merging. Sorting by codes is faster, unless the keys
//! crowd in a few places of their segment's range. No result depends on the choice.

use super::Worklist;
use crate::access::{Arguments, Uses};
use crate::block::{Evenness, Range, block_reduce};
use crate::entry::KernelBody;
use crate::order::{Bits, RadixOrder};
use crate::radix::Digit;
use crate::shared_array;
use crate::simt::Address;
use crate::simt::thread::{block_idx, for_each_in_block, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::WARP;

/// The most keys that a block looks at. It has a bin for each.
const MOST_KEYS: u32 = 4096;

#[repr(C)]
struct SharedLayout {
    ranges: [[u128; 2]; WARP as usize],
    bins: [u32; MOST_KEYS as usize],
}

/// Looks at [`Evenness::RANGES`] rows, or segments of some widths. Each has a block with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ProbeSegments {
    /// The keys.
    pub keys: Address,
    /// What is found.
    pub evenness: Evenness,
    /// The number of rows, or zero...
    pub rows: u32,
    /// ...and their length.
    pub row_len: u32,
    /// Otherwise the segments, which are listed.
    pub work: Worklist,
    /// The narrowest group among them has two to this power threads...
    pub least_width_log: u32,
    /// ...and the widest, two to this.
    pub most_width_log: u32,
    /// A segment is uneven if it has more keys than this in a bin.
    pub most_in_a_bin: u64,
}

impl ProbeSegments {
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<SharedLayout>() as u32;

    /// The block's row or segment, which is empty if there is none.
    ///
    /// # Safety
    /// Any plan is complete.
    #[inline(always)]
    unsafe fn range(&self) -> Range {
        let share = |count: u64| count * u64::from(block_idx()) / u64::from(Evenness::RANGES);
        if self.rows > 0 {
            return Range { start: share(self.rows.into()) * u64::from(self.row_len), len: self.row_len.into() };
        }
        // SAFETY: the listing has ended, and the entry lies in `first..end`.
        unsafe {
            let (first, end) = (self.work.entries(self.most_width_log).0, self.work.entries(self.least_width_log).1);
            if first < end { self.work.get(first + share(end - first)) } else { Range::default() }
        }
    }
}

impl Arguments for ProbeSegments {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.keys).reads(&mut self.work).writes(&mut self.evenness);
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for ProbeSegments {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let bins = shared_array!(SharedLayout, bins);
        // SAFETY: the whole block branches alike. The plan checked the segment, and barriers part the clearing of the bins from the
        // counting, and that from their reading.
        unsafe {
            let segment = self.range();
            let len = (segment.len as u32).min(MOST_KEYS);
            let keys = self.keys.cast::<O::Stored>().at(segment.start);
            let code = |index: u32| order.code(&order.encode(keys.near(index).load()));

            let widest = |a: [O::Code; 2], b: [O::Code; 2]| [a[0].min(b[0]), a[1].max(b[1])];
            let none = [O::Code::MAX, O::Code::ZERO];
            let mut range = none;
            for_each_in_block(len, |index| {
                range = widest(range, [code(index); 2]);
                bins.at(index).store(0);
            });
            let bin =
                Digit::even(len.max(1), block_reduce(range, none, shared_array!(SharedLayout, ranges).cast(), widest));
            for_each_in_block(len, |index| bins.at(bin.of(code(index))).increment());
            sync_threads();

            let mut fullest = 0;
            for_each_in_block(len, |index| fullest = bins.at(index).load().max(fullest));
            let is_uneven = sync_threads_or(u64::from(fullest) > self.most_in_a_bin);
            if thread_idx() == 0 {
                self.evenness.0.near(block_idx()).store(is_uneven.into());
            }
        }
    }
}
