//! The bins into which segments are sorted by length, and the worklist from which a tier reads them.

use super::{Findings, LongCounters};
use crate::access::addresses;
use crate::block::{Bounds, Range};
use crate::global_fields;
use crate::simt::Global;

/// Bins for each group width, that is, for each doubling of the length. Segments that share a warp then need about the
/// same number of items per thread.
const BINS_PER_WIDTH: u32 = 4;

/// The widest group has `2^MOST_WIDTH_LOG` threads.
const MOST_WIDTH_LOG: u32 = 10;

/// The number of bins whose segments go in the worklist. They come first, with the longest segments in bin 0.
pub(super) const LISTED_BINS: u32 = BINS_PER_WIDTH * (MOST_WIDTH_LOG + 1);
/// The bin of segments that are too long for a block.
pub(super) const LONG: u32 = LISTED_BINS;
/// The bin of segments that one thread sorts, and of empty ones. They are neither counted nor listed.
pub(super) const TINY: u32 = LISTED_BINS + 1;
pub(super) const BINS: u32 = LISTED_BINS + 2;

/// The lengths that separate the tiers.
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
    /// The base-2 logarithm of the narrowest group that holds a segment of `len` items.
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
        // A segment fills more than half of its group, so `unused`, the spare slots per thread, is below `items / 2`.
        // The width's bins divide that range. A shift approximates the division by `items`.
        let unused = ((self.items << width_log) - len as u32) >> width_log;
        first_bin(width_log) + ((2 * BINS_PER_WIDTH * unused) >> (self.items | 1).ilog2()).min(BINS_PER_WIDTH - 1)
    }
}

/// The first of the bins for groups of `1 << width_log` threads.
#[inline(always)]
fn first_bin(width_log: u32) -> u32 {
    (MOST_WIDTH_LOG - width_log) * BINS_PER_WIDTH
}

/// The worklist's counters in scratch, which start as zeros. If the offsets are bad or overlap, `starts` and `tiny`
/// stay zero, so the tiers find no work.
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

/// The segments, and the list of them by bin. It is *complete* once [`ListSegments`](super::ListSegments) has ended.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Worklist {
    /// Where the segments are.
    pub bounds: Bounds,
    /// The counters, and where each bin starts in the list.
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

    /// The range of the list that holds the segments for groups of `1 << width_log` threads.
    ///
    /// # Safety
    /// The worklist is complete, and `width_log` is at most `MOST_WIDTH_LOG`.
    #[inline(always)]
    pub(super) unsafe fn entries(&self, width_log: u32) -> (u64, u64) {
        let start = Header::starts(self.header).at(first_bin(width_log).into());
        // SAFETY: `starts` has an entry for each listed bin and one after the last, and no thread is writing it.
        unsafe { (start.load(), start.at(BINS_PER_WIDTH.into()).load()) }
    }

    /// Whether there are no entries for any of these widths.
    ///
    /// # Safety
    /// The worklist is complete.
    #[inline(always)]
    pub(super) unsafe fn is_empty(&self, least_width_log: u32, most_width_log: u32) -> bool {
        // SAFETY: the launch that lists the segments has ended.
        unsafe { self.entries(most_width_log).0 == self.entries(least_width_log).1 }
    }

    /// The range of the segment at this `entry` of the list.
    ///
    /// # Safety
    /// `entry` lies in a range from [`Self::entries`].
    #[inline(always)]
    pub(super) unsafe fn get(&self, entry: u64) -> Range {
        // SAFETY: `ListSegments` wrote the entry, which is the index of a segment.
        unsafe { self.bounds.get(self.list.at(entry).load()) }
    }
}
