//! Kernels of one thread, which check a number on the device and report it if it is bad.

use crate::access::{Arguments, Uses};
use crate::block::Length;
use crate::entry::KernelBody;
use crate::fault::{BAD_STRING, FaultSlot};
use crate::simt::{Global, thread};

/// Reports the first bad item that an earlier launch found, if any.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReportFirstBad {
    /// Zero if all items were good, or else the complement of a number that identifies the first bad one.
    pub first_bad: Global<u64>,
    /// The kind of fault. For [`BAD_STRING`], the number's high and low halves are the report's two details. For other
    /// kinds, the number is the first detail.
    pub kind: u64,
    /// The second detail, for those other kinds.
    pub limit: u64,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for ReportFirstBad {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.first_bad).reports(&mut self.fault);
    }
}

impl KernelBody<(), ()> for ReportFirstBad {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: only the grid's first thread runs this, and earlier launches have finished with `first_bad`.
        thread::for_each_index(1, |_| unsafe {
            match !self.first_bad.load() {
                u64::MAX => {}
                item if self.kind == BAD_STRING => self.fault.report(self.kind, item >> 32, (item as u32).into()),
                item => self.fault.report(self.kind, item, self.limit),
            }
        });
    }
}

/// Reports counts that are out of range, and adds them up.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct AddCounts {
    /// The counts.
    pub lengths: [Length; 2],
    /// Gets their sum, unless it is null.
    pub sum: Global<u64>,
    /// A greater sum is clamped to this.
    pub most: u64,
}

impl Arguments for AddCounts {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.lengths[0]).reads(&mut self.lengths[1]).writes(&mut self.sum);
    }
}

impl KernelBody<(), ()> for AddCounts {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: the grid's first thread reads the counts, which nothing is writing, and it alone writes the sum.
        thread::for_each_index(1, |_| unsafe {
            let sum = self.lengths[0].get_or_report() + self.lengths[1].get_or_report();
            if !self.sum.is_null() {
                self.sum.store(sum.min(self.most));
            }
        });
    }
}
