//! Reads a segment's range from the caller's offsets.

use crate::simt::Address;

/// Where the segments are: offsets of any type, or equal rows.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Bounds {
    /// Each segment's first position, or null for equal rows.
    pub begins: Address,
    /// The position after each segment.
    pub ends: Address,
    /// The number of segments.
    pub count: u64,
    /// The number of keys, or the length of each equal row.
    pub len: u64,
    /// The size of an offset: 4 or 8.
    pub offset_bytes: u32,
    /// Whether offsets are signed.
    pub signed: u32,
    /// Whether each segment ends where the next begins. Then offsets must not fall.
    pub chained: u32,
}

/// Consecutive positions.
#[derive(Clone, Copy, Default)]
pub struct Range {
    /// The first.
    pub start: u64,
    /// Their number.
    pub len: u64,
}

impl Bounds {
    /// The segment's range, or `None` if its offsets are bad.
    ///
    /// # Safety
    /// `segment` is below the count.
    #[inline(always)]
    pub unsafe fn checked(&self, segment: u64) -> Option<Range> {
        // SAFETY: the caller's contract.
        let (begin, end) = unsafe { self.offsets(segment) };
        let inside = 0 <= begin && begin <= end && end as u64 <= self.len;
        (inside || (self.chained == 0 && self.falls(begin, end))).then(|| self.between(begin, end))
    }

    /// The segment's range.
    ///
    /// # Safety
    /// `segment` is below the count. The range is in bounds only if [`Self::checked`] accepted it.
    #[inline(always)]
    pub unsafe fn get(&self, segment: u64) -> Range {
        if self.begins.is_null() {
            return Range { start: segment * self.len, len: self.len };
        }
        // SAFETY: the caller's contract.
        let (begin, end) = unsafe { self.offsets(segment) };
        self.between(begin, end)
    }

    #[inline(always)]
    fn between(&self, begin: i64, end: i64) -> Range {
        Range { start: begin as u64, len: if self.falls(begin, end) { 0 } else { end.wrapping_sub(begin) as u64 } }
    }

    #[inline(always)]
    fn falls(&self, begin: i64, end: i64) -> bool {
        if self.signed != 0 { end <= begin } else { end as u64 <= begin as u64 }
    }

    #[inline(always)]
    unsafe fn offsets(&self, segment: u64) -> (i64, i64) {
        // SAFETY: both arrays have an offset for each segment.
        unsafe {
            if self.offset_bytes == 8 {
                return (self.begins.cast().at(segment).load(), self.ends.cast().at(segment).load());
            }
            let widen = |offset: u32| if self.signed != 0 { i64::from(offset as i32) } else { i64::from(offset) };
            (widen(self.begins.cast().at(segment).load()), widen(self.ends.cast().at(segment).load()))
        }
    }
}
