//! Samples a few segments or rows, to choose between the radix tier and merging. The radix tier is faster, unless the
//! keys cluster in a few places between their segment's least and greatest key. No result depends on the choice.
//!
//! Each block makes a histogram of one segment's first keys, with as many equally wide bins as keys. The keys count as
//! evenly spread if no bin is too full.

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

/// The most keys that a block looks at. Its histogram has a bin for each.
const MOST_KEYS: u32 = 4096;

#[repr(C)]
struct SharedLayout {
    ranges: [[u128; 2]; WARP as usize],
    bins: [u32; MOST_KEYS as usize],
}

/// Samples [`Evenness::RANGES`] rows, or that many of a worklist's segments of some widths. Each takes one block, which
/// needs [`Self::SHARED_BYTES`] of shared memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ProbeSegments {
    /// The keys.
    pub keys: Address,
    /// Where each block writes its result.
    pub evenness: Evenness,
    /// The number of rows, or zero to sample segments.
    pub rows: u32,
    /// The length of a row.
    pub row_len: u32,
    /// The segments, if there are no rows.
    pub work: Worklist,
    /// Samples are taken among the segments for groups of at least `2^least_width_log` threads.
    pub least_width_log: u32,
    /// Those groups have at most `2^most_width_log` threads.
    pub most_width_log: u32,
    /// Keys count as evenly spread if no bin has more than this many.
    pub most_in_a_bin: u64,
}

impl ProbeSegments {
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<SharedLayout>() as u32;

    /// The block's row or segment, which is empty if there is none.
    ///
    /// # Safety
    /// Any worklist is complete.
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
        // SAFETY: all threads of the block reach the barriers. The keys lie in a row or a checked segment, and a bin's
        // index is below `len`. The reduction's barrier separates the clearing of the bins from the counting, and the
        // next barrier separates that from the reading.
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
