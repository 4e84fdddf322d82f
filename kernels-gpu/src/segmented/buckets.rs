//! Hands long segments to the radix sort.

use super::{Findings, Worklist};
use crate::access::{Arguments, Uses};
use crate::block::Range;
use crate::entry::KernelBody;
use crate::simt::{Global, thread};

/// Makes a bucket of each segment. It is empty unless all offsets are good, and the segment has one of these lengths.
/// Any number of threads share them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListBuckets {
    /// The segments, which are counted.
    pub work: Worklist,
    /// Room for a bucket each.
    pub buckets: Global<Range>,
    /// The least length.
    pub least_len: u64,
    /// The greatest.
    pub most_len: u64,
}

impl Arguments for ListBuckets {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.work).writes(&mut self.buckets);
    }
}

impl KernelBody<(), ()> for ListBuckets {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: each segment exists, and has its own bucket.
        thread::for_each_index(self.work.bounds.count, |segment| unsafe {
            let range = self.work.bounds.get(segment);
            let is_good = !Findings::are_any(self.work.findings());
            let len = if is_good && self.least_len <= range.len && range.len <= self.most_len { range.len } else { 0 };
            self.buckets.at(segment).store(Range { len, ..range });
        });
    }
}
