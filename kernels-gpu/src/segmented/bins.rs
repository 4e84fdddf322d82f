//! The bins of the work plan, and how a tier reads them.

use super::{Findings, LongCounters};
use crate::access::addresses;
use crate::block::{Bounds, Range};
use crate::global_fields;
use crate::simt::Global;

/// Bins for each doubling of the length. Segments that share a warp then need about as many items a thread.
const BINS_PER_WIDTH: u32 = 4;

/// The widest group has two to this power threads.
const MOST_WIDTH_LOG: u32 = 10;

/// The bins of listed segments come first, longest first.
pub(super) const LISTED_BINS: u32 = BINS_PER_WIDTH * (MOST_WIDTH_LOG + 1);
/// Segments beyond a block.
pub(super) const LONG: u32 = LISTED_BINS;
/// Segments that one thread sorts, and empty ones. They are neither counted nor listed.
pub(super) const TINY: u32 = LISTED_BINS + 1;
pub(super) const BINS: u32 = LISTED_BINS + 2;

/// The lengths at which the tiers meet.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Binning {
    /// The longest segment that one thread sorts.
    pub tiny_len: u32,
    /// The most items for each thread of a group.
    pub items: u32,
    /// The longest segment that a group sorts.
    pub group_len: u32,
}

impl Binning {
    /// The narrowest group for a segment of `len` items has two to this power threads.
    #[inline(always)]
    pub fn width_log(&self, len: u32) -> u32 {
        u32::BITS - (len.div_ceil(self.items.max(1)).max(1) - 1).leading_zeros()
    }

    #[inline(always)]
    pub(super) fn bin(&self, len: u64) -> u32 {
        if len <= self.tiny_len.into() {
            return TINY;
        }
        if len > self.group_len.into() {
            return LONG;
        }
        let width_log = self.width_log(len as u32);
        // A group is more than half full, and its bins share out the other half.
        let unused = ((self.items << width_log) - len as u32) >> width_log;
        first_bin(width_log) + ((2 * BINS_PER_WIDTH * unused) >> (self.items | 1).ilog2()).min(BINS_PER_WIDTH - 1)
    }
}

#[inline(always)]
fn first_bin(width_log: u32) -> u32 {
    (MOST_WIDTH_LOG - width_log) * BINS_PER_WIDTH
}

/// The plan's counters in scratch, which start as zeros. If there are findings, all that tiers read stays zero.
#[repr(C)]
pub struct Header {
    /// What is wrong with the offsets.
    findings: Findings,
    /// Segments in each bin. For tiny ones, only whether there are any.
    counts: [u64; BINS as usize],
    /// Segments listed so far in each bin.
    cursors: [u64; LISTED_BINS as usize],
    /// Where each bin starts in the list, and where the last ends.
    starts: [u64; LISTED_BINS as usize + 1],
    /// Whether there are tiny segments.
    tiny: u64,
    long: LongCounters,
}

global_fields!(Header: findings counts cursors starts tiny long);

/// The segments, and the plan that lists them.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Worklist {
    /// Where the segments are.
    pub bounds: Bounds,
    /// The plan's counters.
    pub header: Global<Header>,
    /// Segment indices, bin by bin.
    pub list: Global<u64>,
}

addresses!(Worklist: bounds, header, list);

impl Worklist {
    /// What is wrong with the offsets.
    #[inline(always)]
    pub fn findings(&self) -> Global<Findings> {
        Header::findings(self.header).cast()
    }

    /// The entries for groups of `1 << width_log` threads.
    ///
    /// # Safety
    /// The plan is complete.
    #[inline(always)]
    pub(super) unsafe fn entries(&self, width_log: u32) -> (u64, u64) {
        let start = Header::starts(self.header).at(first_bin(width_log).into());
        // SAFETY: the table has an entry after the last bin.
        unsafe { (start.load(), start.at(BINS_PER_WIDTH.into()).load()) }
    }

    /// Whether there are no entries for any of these widths.
    ///
    /// # Safety
    /// The plan is complete.
    #[inline(always)]
    pub(super) unsafe fn is_empty(&self, least_width_log: u32, most_width_log: u32) -> bool {
        // SAFETY: the launch that lists the segments has ended.
        unsafe { self.entries(most_width_log).0 == self.entries(least_width_log).1 }
    }

    /// # Safety
    /// `entry` lies in a range from [`Self::entries`].
    #[inline(always)]
    pub(super) unsafe fn get(&self, entry: u64) -> Range {
        // SAFETY: the plan wrote this entry, and checked its segment.
        unsafe { self.bounds.get(self.list.at(entry).load()) }
    }
}
