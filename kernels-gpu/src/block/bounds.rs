//! Reads a segment's range from the caller's offsets.
//!
//! Segments are *chained* if one array of offsets gives them, so that each ends where the next begins. Otherwise they
//! are *separate ranges*, with an array of begins and one of ends. A separate range that ends no later than it begins
//! is empty. Any other segment's offsets are *bad* if they fall or lie outside the keys.

use super::Range;
use crate::access::addresses;
use crate::simt::Address;

/// Where the segments are: offsets of any type.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Bounds {
    /// Each segment's first position.
    pub begins: Address,
    /// The position after each segment.
    pub ends: Address,
    /// The number of segments.
    pub count: u64,
    /// The number of keys.
    pub len: u64,
    /// The largest valid offset: the number of keys, or the maximum of the offsets' type if that is less. A negative
    /// offset, read as unsigned, is therefore too large.
    pub limit: u64,
    /// The size of an offset: 4 or 8.
    pub offset_bytes: u32,
    /// Whether offsets are signed.
    pub signed: u32,
    /// Whether each segment ends where the next begins. Then offsets must not fall.
    pub chained: u32,
}

addresses!(Bounds: begins, ends);

impl Bounds {
    /// The segment's range, or `None` if its offsets are bad.
    ///
    /// # Safety
    /// `segment` is below the count.
    #[inline(always)]
    pub unsafe fn checked(&self, segment: u64) -> Option<Range> {
        // SAFETY: the segment is below the count, so both its offsets exist.
        let [(begin, end)] = unsafe { self.offsets([segment]) };
        (!self.is_bad(begin, end)).then(|| self.between(begin, end))
    }

    /// The segment's range, which is empty if its offsets are bad.
    ///
    /// # Safety
    /// `segment` is below the count.
    #[inline(always)]
    pub unsafe fn get(&self, segment: u64) -> Range {
        // SAFETY: the segment is below the count, so both its offsets exist.
        let [(begin, end)] = unsafe { self.offsets([segment]) };
        self.between(begin, end)
    }

    /// Whether this segment has `previous end <= begin <= end`. If all segments do, none overlap.
    ///
    /// # Safety
    /// `segment` is below the count.
    #[inline(always)]
    pub(crate) unsafe fn is_in_order(&self, segment: u64, (begin, end): (u64, u64)) -> bool {
        // SAFETY: the index is at most `segment`, which is below the count. Segment 0 reads its own end.
        let end_before = unsafe { self.ends.load_number(segment.saturating_sub(1), self.offset_bytes) };
        (begin <= end) & ((segment == 0) | (end_before <= begin))
    }

    /// Starts to bring the segment's offsets into the cache, if there is such a segment.
    #[inline(always)]
    pub(crate) fn prefetch(&self, segment: u64) {
        if segment < self.count {
            let byte = segment * u64::from(self.offset_bytes);
            // SAFETY: the segment is below the count, and both arrays have an offset for each segment.
            unsafe {
                self.begins.at(byte).prefetch();
                self.ends.at(byte).prefetch();
            }
        }
    }

    /// The offsets of several segments, read as unsigned.
    ///
    /// # Safety
    /// The segments are below the count.
    #[inline(always)]
    pub(crate) unsafe fn offsets<const N: usize>(&self, segments: [u64; N]) -> [(u64, u64); N] {
        let read = |bytes| {
            // SAFETY: both arrays have an offset for each segment.
            segments.map(|segment| unsafe {
                (self.begins.load_number(segment, bytes), self.ends.load_number(segment, bytes))
            })
        };
        if self.offset_bytes == 8 { read(8) } else { read(4) }
    }

    /// The range that these offsets give, which is empty unless they are ordered and within the limit.
    #[inline(always)]
    pub(crate) fn between(&self, begin: u64, end: u64) -> Range {
        Range { start: begin, len: if self.is_inside(begin, end) { end - begin } else { 0 } }
    }

    /// Whether these offsets are bad, and must be reported.
    #[inline(always)]
    pub(crate) fn is_bad(&self, begin: u64, end: u64) -> bool {
        !self.is_inside(begin, end) && !self.is_backwards(begin, end)
    }

    #[inline(always)]
    fn is_inside(&self, begin: u64, end: u64) -> bool {
        (begin <= end) & (end <= self.limit)
    }

    /// Whether this is a separate range that ends no later than it begins, and so is empty wherever it lies.
    #[inline(always)]
    fn is_backwards(&self, begin: u64, end: u64) -> bool {
        // Flipping the sign bit makes an unsigned comparison order signed offsets.
        let sign = u64::from(self.signed) << (8 * self.offset_bytes - 1);
        self.chained == 0 && end ^ sign <= begin ^ sign
    }
}
