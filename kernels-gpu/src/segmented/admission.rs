//! How a small job's one sorting launch starts: it makes sure that all offsets are good, and hands on the long segments.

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
pub struct Admission {
    /// The segments, and the longest that fits a block.
    pub check: CheckSegments,
    /// The number of the check's verdicts, at most one for each thread. With none, every block checks all segments.
    pub verdicts: u64,
    /// Where long segments go.
    pub long: LongSegments,
    /// What an earlier launch found in separate ranges, or null.
    pub findings: Global<Findings>,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for Admission {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.check.bounds).reads(&mut self.check.verdicts).reads(&mut self.findings);
        uses.updates(&mut self.check.counters).updates(&mut self.long).reports(&mut self.fault);
    }
}

impl Admission {
    /// Whether the segments may be sorted. If not, that is reported. It holds one barrier.
    ///
    /// # Safety
    /// The whole grid calls this, once. The `room` has a word for each warp, which no thread is using.
    #[inline(always)]
    pub(super) unsafe fn admit(&self, room: Shared<u64>) -> bool {
        let bounds = &self.check.bounds;
        // SAFETY: the caller's contract, and any check has ended. The whole block branches alike.
        unsafe {
            // This also zeroes the counters, which later launches read whatever is found.
            let mine = match self.verdicts as u32 {
                0 => self.check.judge(thread_idx().into(), block_dim().into()),
                verdicts => self.check.verdicts.near(thread_idx().min(verdicts - 1)).load(),
            };
            let verdict = mine.over_block(room);
            if !self.findings.is_null() && Findings::refuse(self.findings, bounds, self.fault) {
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

    /// Without an earlier launch, only the first block knows when the counters are zero, so it lists them all.
    #[inline(always)]
    unsafe fn list_long_segments(&self) {
        let bounds = &self.check.bounds;
        let listers = if self.verdicts == 0 { block_dim().into() } else { thread::count() };
        let mut segment = thread::index();
        while thread::index() < listers && segment - u64::from(lane_id()) < bounds.count {
            // SAFETY: a warp loops as one, and segments are clamped to the count.
            unsafe {
                let range = bounds.get(segment.min(bounds.count - 1));
                let is_long = segment < bounds.count && range.len > self.check.most_len.into();
                self.long.append(if is_long { range } else { Range::default() });
            }
            segment += listers;
        }
    }
}
