//! The errors that the checks found in a call's offsets. If there are any, the sort reports one and writes no item.

use crate::access::{Arguments, Uses};
use crate::block::Bounds;
use crate::entry::KernelBody;
use crate::fault::{self, FaultSlot};
use crate::global_fields;
use crate::simt::{Global, thread};

/// The results of the checks, in scratch that starts as zeros. Positions and indices are stored with their bits
/// inverted, so that zero means none and an atomic maximum finds the least.
#[repr(C)]
pub struct Findings {
    /// The first segment with bad offsets.
    bad: u64,
    /// Whether some range runs backwards, or begins before the previous one ends. Only then can any overlap.
    is_unordered: u64,
    /// The least start of a range that contains another range's start.
    overlap_start: u64,
    /// The first range that starts at `overlap_start`.
    outer: u64,
    /// The first other range that starts inside `outer`.
    inner: u64,
    /// The number of tasks of [`super::FindOverlap`] that blocks have taken.
    tickets: u64,
    /// The number of those tasks that are done, in the low 32 bits.
    done: u64,
}

global_fields!(Findings: bad is_unordered overlap_start outer inner tickets done);

impl Findings {
    /// Whether the offsets are bad or overlap. If so, the grid's first thread reports that.
    ///
    /// # Safety
    /// The launches that write the findings have ended.
    #[inline(always)]
    pub(super) unsafe fn report_any(findings: Global<Self>, bounds: &Bounds, slot: FaultSlot) -> bool {
        // SAFETY: the launches that write the findings have ended, and only the grid's first thread reports.
        unsafe {
            let is_refused = Self::are_any(findings);
            if is_refused && thread::index() == 0 {
                match Self::bad(findings).load() {
                    0 => slot.report(fault::OVERLAP, !Self::outer(findings).load(), !Self::inner(findings).load()),
                    bad => slot.report(fault::BAD_OFFSETS, !bad, bounds.len),
                }
            }
            is_refused
        }
    }

    /// Whether the offsets are bad or overlap, with no report.
    ///
    /// # Safety
    /// As for [`Self::report_any`].
    #[inline(always)]
    pub(super) unsafe fn are_any(findings: Global<Self>) -> bool {
        // SAFETY: no thread writes these words now.
        unsafe { Self::bad(findings).load() | Self::overlap_start(findings).load() != 0 }
    }
}

/// Reports any findings, for a check that no sort follows. One thread does the work.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReportFindings {
    /// The findings.
    pub findings: Global<Findings>,
    /// The segments that they are about.
    pub bounds: Bounds,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for ReportFindings {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.findings).reads(&mut self.bounds).reports(&mut self.fault);
    }
}

impl KernelBody<(), ()> for ReportFindings {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: the check was an earlier launch.
        unsafe { Findings::report_any(self.findings, &self.bounds, self.fault) };
    }
}
