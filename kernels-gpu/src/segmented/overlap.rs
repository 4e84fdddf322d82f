//! Checks ranges for overlap: once they are sorted by start, some overlap only if two neighbours do.

use super::Bounds;
use crate::entry::KernelBody;
use crate::fault::{self, FaultSlot};
use crate::simt::{Global, thread};

/// What the check has found, as complements so that zero means nothing and the maximum is the first.
const BAD_SEGMENT: u64 = 0;
const OVERLAP_RANK: u64 = 1;

/// Writes each range's start, with empty ranges last, and notes the first bad one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListRanges {
    /// The ranges.
    pub bounds: Bounds,
    /// Their starts.
    pub starts: Global<u64>,
    /// Their indices by start, once those are sorted.
    pub by_start: Global<u64>,
    /// Two words, zero at first.
    pub findings: Global<u64>,
}

/// Notes the first range, by start, that reaches into the next.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindOverlap(pub ListRanges);

/// Reports what was found. One thread does the work.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReportOverlap(pub ListRanges, pub FaultSlot);

impl KernelBody<(), ()> for ListRanges {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: each thread reads and writes the entries of its own segments.
        thread::for_each_index(self.bounds.count, |segment| unsafe {
            let range = self.bounds.checked(segment);
            if range.is_none() {
                self.findings.at(BAD_SEGMENT).atomic_max(!segment);
            }
            self.starts.at(segment).store(range.filter(|range| range.len > 0).map_or(u64::MAX, |range| range.start));
        });
    }
}

impl KernelBody<(), ()> for FindOverlap {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let ListRanges { bounds, starts, by_start, findings } = &self.0;
        // SAFETY: `by_start` holds indices of segments, and has an entry after `rank`.
        thread::for_each_index(bounds.count - 1, |rank| unsafe {
            let range = bounds.checked(by_start.at(rank).load()).unwrap_or_default();
            if range.len > 0 && starts.at(by_start.at(rank + 1).load()).load() < range.start + range.len {
                findings.at(OVERLAP_RANK).atomic_max(!rank);
            }
        });
    }
}

impl KernelBody<(), ()> for ReportOverlap {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let Self(ListRanges { bounds, by_start, findings, .. }, slot) = self;
        // SAFETY: one thread reports, and a noted rank has an entry after it.
        thread::for_each_index(1, |_| unsafe {
            match (findings.at(BAD_SEGMENT).load(), findings.at(OVERLAP_RANK).load()) {
                (0, 0) => {}
                (0, rank) => slot.report(fault::OVERLAP, by_start.at(!rank).load(), by_start.at(!rank + 1).load()),
                (segment, _) => slot.report(fault::BAD_OFFSETS, !segment, bounds.len),
            }
        });
    }
}
