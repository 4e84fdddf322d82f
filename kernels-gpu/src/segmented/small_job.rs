//! The prologue of a small job's sorting launch: it makes sure that all offsets are good, and lists the long segments
//! for later launches.

use super::{CheckSegments, Findings, LongSegments, Verdict};
use crate::access::{Arguments, Uses};
use crate::block::Range;
use crate::fault::{self, FaultSlot};
use crate::simt::thread::{self, block_dim, thread_idx};
use crate::simt::warp::lane_id;
use crate::simt::{Global, Shared};

/// The segments of a small job, and what is known of them.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct SmallJob {
    /// The segments, and the greatest length that fits a block.
    pub check: CheckSegments,
    /// The number of verdicts that an earlier [`CheckSegments`] launch left, at most one for each thread of a block.
    /// Zero if there was no such launch, in which case every block checks all segments.
    pub verdicts: u64,
    /// Where long segments go.
    pub long: LongSegments,
    /// The results of an earlier launch's check for overlap, or null.
    pub findings: Global<Findings>,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for SmallJob {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.check.bounds).reads(&mut self.check.verdicts).reads(&mut self.findings);
        uses.updates(&mut self.check.counters).updates(&mut self.long).reports(&mut self.fault);
    }
}

impl SmallJob {
    /// Returns whether the segments may be sorted. If so, it lists the long ones, and otherwise it reports the error.
    /// It contains one barrier.
    ///
    /// # Safety
    /// All threads of the grid call this, once. `room` has a word for each warp, which no thread is using.
    #[inline(always)]
    pub(super) unsafe fn check_and_list_long(&self, room: Shared<u64>) -> bool {
        let bounds = &self.check.bounds;
        // SAFETY: earlier launches wrote any verdicts and findings, and the index into the verdicts is clamped. All
        // threads of the block reach the reduction, and get the same verdict. Its barrier orders any zeroing of the
        // counters before the first block lists.
        unsafe {
            // `check_offsets` also zeroes the counters, which later launches read whatever the verdict is.
            let mine = match self.verdicts as u32 {
                0 => self.check.check_offsets(thread_idx().into(), block_dim().into()),
                verdicts => self.check.verdicts.near(thread_idx().min(verdicts - 1)).load(),
            };
            let verdict = mine.over_block(room);
            if !self.findings.is_null() && Findings::report_any(self.findings, bounds, self.fault) {
                return false;
            }
            if verdict.is_bad() && thread::index() == 0 {
                self.fault.report(fault::BAD_OFFSETS, verdict.0, bounds.len);
            }
            if verdict == Verdict::LONG {
                self.list_long_segments();
            }
            !verdict.is_bad()
        }
    }

    /// All blocks share the listing if an earlier launch zeroed the counters. Otherwise the first block has just zeroed
    /// them, which other blocks can't wait for, so it lists all long segments itself.
    #[inline(always)]
    unsafe fn list_long_segments(&self) {
        let bounds = &self.check.bounds;
        let listers = if self.verdicts == 0 { block_dim().into() } else { thread::count() };
        let mut segment = thread::index();
        while thread::index() < listers && segment - u64::from(lane_id()) < bounds.count {
            // SAFETY: the loop is uniform across the warp, so all lanes call `append`. Segment indices are clamped
            // below the count.
            unsafe {
                let range = bounds.get(segment.min(bounds.count - 1));
                let is_long = segment < bounds.count && range.len > self.check.most_len.into();
                self.long.append(if is_long { range } else { Range::default() });
            }
            segment += listers;
        }
    }
}
