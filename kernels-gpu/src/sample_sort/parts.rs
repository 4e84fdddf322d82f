//! Merges the sorted parts of the buckets that were too long for a block. With a consistent comparator, only an unlucky
//! sample makes such a bucket, so this is simple rather than fast. One block merges a bucket's sorted runs in pairs,
//! pass after pass, and each thread moves one item at a time.

use crate::access::{Arguments, Uses, addresses};
use crate::block::{Hop, Moves, Range, Route};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::{Global, Shared};
use crate::thread::partition_point;

/// A list of the buckets that were too long for a block.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LongBuckets {
    /// Room for every bucket that is longer than a part.
    pub entries: Global<Range>,
    /// Their number, which starts as zero.
    pub listed: Global<u32>,
    /// The length of each part but a bucket's last.
    pub part_len: u32,
}

addresses!(LongBuckets: entries, listed);

impl LongBuckets {
    /// # Safety
    /// One thread calls this for each bucket.
    #[inline(always)]
    pub(super) unsafe fn add(&self, bucket: Range) {
        // SAFETY: the atomic gives each bucket its own entry, and the list has room for all that are longer than a
        // part.
        unsafe { self.entries.near(self.listed.atomic_add(1)).store(bucket) };
    }
}

/// Merges each listed bucket. Any number of blocks take them in a grid-stride loop, each with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MergeParts {
    /// The arrays. The parts lie in [`Route::even`], from which an even number of passes leads to the output.
    pub route: Route,
    /// The stage that wrote the parts.
    pub stage: u32,
    /// The buckets.
    pub buckets: LongBuckets,
}

impl Arguments for MergeParts {
    fn declare(&mut self, uses: &mut dyn Uses) {
        let stage = self.stage;
        self.route.declare(uses, Moves::Anywhere, (1..=4).map(|pass| (stage + pass, stage + 4)));
        uses.reads(&mut self.buckets);
    }
}

impl<O: DeviceOrder> KernelBody<O, ()> for MergeParts {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let mut index = block_idx();
        // SAFETY: control flow is uniform across the block. No other block touches the bucket, and a barrier separates
        // its passes.
        unsafe {
            while const { size_of::<O::Key>() <= crate::radix::MOST_KEY_BYTES } && index < self.buckets.listed.load() {
                let Range { start, len } = self.buckets.entries.near(index).load();
                let parts = (len as u32).div_ceil(self.buckets.part_len.max(1));
                // log2 of the parts, rounded up to an even number, so the final pass may only copy.
                let passes = (u32::BITS - (parts - 1).leading_zeros()).next_multiple_of(2);
                for pass in 0..passes {
                    let hop = self.route.hop(self.stage + pass + 1, self.stage + passes);
                    let run_len = u64::from(self.buckets.part_len) << pass;
                    let mut first = 0;
                    while first < len {
                        let bound = |runs: u64| start + len.min(first + runs * run_len);
                        merge(order, &hop, bound(0)..bound(1), bound(1)..bound(2));
                        first += 2 * run_len;
                    }
                    sync_threads();
                }
                index += grid_dim();
            }
        }
    }
}

impl MergeParts {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32) -> u32 {
        4 * threads
    }
}

/// Merges two runs that lie end to end. At each step, every thread finds by merge path how many of the step's items, up
/// to its own, come from `a`. That number is its *split*.
///
/// # Safety
/// All threads of the block call this. No other block touches the two runs, in the input or the output of `hop`.
#[inline(always)]
unsafe fn merge<O: DeviceOrder>(order: &O, hop: &Hop, mut a: core::ops::Range<u64>, mut b: core::ops::Range<u64>) {
    let splits = Shared::<u32>::start();
    let thread = thread_idx();
    let mut output = a.start;
    while output < b.end {
        let within_step = |len: u64| len.min(block_dim().into()) as u32;
        let (a_len, b_len, step) =
            (within_step(a.end - a.start), within_step(b.end - b.start), within_step(b.end - output));
        let rank = step.min(thread + 1);
        // SAFETY: searches stay inside both runs. If the splits rise by 0 or 1 from thread to thread, each item is
        // moved once. Otherwise the comparator is inconsistent, and the step takes `a` first, which also moves each
        // item once. Barriers separate the writing of the splits from their reading.
        unsafe {
            let key = |start: u64, index: u32| order.encode(hop.from.keys.cast().at(start).near(index).load());
            let mut through = partition_point(rank.saturating_sub(b_len), rank.min(a_len), |taken| {
                !order.is_less(&key(b.start, rank - 1 - taken), &key(a.start, taken))
            });
            splits.at(thread).store(through);
            sync_threads();

            let mut before = if thread > 0 { splits.at(thread - 1).load() } else { 0 };
            let mut from_a = splits.at(step - 1).load();
            if sync_threads_or(thread < step && through.wrapping_sub(before) > 1) {
                (before, through, from_a) = (thread.min(a_len), rank.min(a_len), step.min(a_len));
            }
            if thread < step {
                let source =
                    if through > before { a.start + u64::from(before) } else { b.start + u64::from(thread - before) };
                hop.move_item::<O::Stored>(source, output + u64::from(thread));
            }
            a.start += u64::from(from_a);
            b.start += u64::from(step - from_a);
            output += u64::from(step);
        }
    }
}
