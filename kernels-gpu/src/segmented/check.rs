//! Checks the offsets of a small job, which has no binning kernels to do so.

use super::LongCounters;
use crate::access::{Arguments, Uses};
use crate::block::{Bounds, block_reduce};
use crate::entry::KernelBody;
use crate::simt::thread::{self, block_idx, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, Shared};

/// Segments that a thread reads at once.
const BATCH: usize = 4;

/// The result of checking some segments' offsets: the index of the first bad segment, or else one of two constants. The
/// encoding makes the minimum of several verdicts the verdict on all their segments.
#[derive(Clone, Copy, PartialEq)]
#[repr(transparent)]
pub struct Verdict(pub(super) u64);

impl Verdict {
    /// All are good, and none is long.
    pub(super) const SHORT: Self = Self(u64::MAX);
    /// All are good, and some are long.
    pub(super) const LONG: Self = Self(u64::MAX - 1);

    #[inline(always)]
    pub(super) fn is_bad(self) -> bool {
        self.0 < Self::LONG.0
    }

    /// Combines the verdicts of a block's threads. It contains one barrier.
    ///
    /// # Safety
    /// As for [`block_reduce`].
    #[inline(always)]
    pub(super) unsafe fn over_block(self, room: Shared<u64>) -> Self {
        // SAFETY: all threads of the block call this, and `room` has a free word for each warp.
        Self(unsafe { block_reduce(self.0, Self::SHORT.0, room, u64::min) })
    }
}

/// Each block writes a verdict on its share of the segments. A block needs [`Self::SHARED_BYTES`] of shared memory.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CheckSegments {
    /// The segments.
    pub bounds: Bounds,
    /// Room for the verdict of each block.
    pub verdicts: Global<Verdict>,
    /// The counters of long segments, which the first block zeroes.
    pub counters: Global<LongCounters>,
    /// The longest segment that isn't long.
    pub most_len: u32,
}

impl Arguments for CheckSegments {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.bounds).writes(&mut self.verdicts).writes(&mut self.counters);
    }
}

impl CheckSegments {
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = WARP * size_of::<Verdict>() as u32;
    /// Segments that a thread reads at once.
    pub const BATCH: u32 = BATCH as u32;

    /// A thread's verdict on every `step`-th segment from the `first` on. The grid's first thread zeroes the counters.
    ///
    /// # Safety
    /// A barrier follows, before the counters are used.
    #[inline(always)]
    pub(super) unsafe fn check_offsets(&self, mut first: u64, step: u64) -> Verdict {
        let bounds = &self.bounds;
        let mut verdict = Verdict::SHORT.0;
        // SAFETY: each segment is clamped below the count. Only the grid's first thread writes the counters, and a
        // barrier follows.
        unsafe {
            if thread::index() == 0 {
                self.counters.store(LongCounters::default());
            }
            while first < bounds.count {
                let segments: [u64; BATCH] =
                    core::array::from_fn(|index| (first + index as u64 * step).min(bounds.count - 1));
                let offsets = bounds.offsets(segments);
                for index in 0..BATCH {
                    let (begin, end) = offsets[index];
                    if bounds.is_bad(begin, end) {
                        verdict = verdict.min(segments[index]);
                    } else if bounds.between(begin, end).len > self.most_len.into() {
                        verdict = verdict.min(Verdict::LONG.0);
                    }
                }
                first += BATCH as u64 * step;
            }
        }
        Verdict(verdict)
    }
}

impl KernelBody<(), ()> for CheckSegments {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: all threads of the block reach the reduction, and `verdicts` has an entry for each block.
        unsafe {
            let verdict = self.check_offsets(thread::index(), thread::count()).over_block(Shared::start());
            if thread_idx() == 0 {
                self.verdicts.near(block_idx()).store(verdict);
            }
        }
    }
}
