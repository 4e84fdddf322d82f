//! The statistics that the survey gathers for a field, which decide its width in a row's code.

/// What the survey has seen of a field's codes, or of its strings' bytes. Minima are stored complemented or negated, so
/// that every word starts as zero and is merged by an atomic maximum or OR.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct FieldStats {
    pub greatest: u64,
    /// The complement of the least.
    pub not_least: u64,
    /// The bits that were 1 in some code.
    pub ones: u64,
    /// Those that were 0.
    pub zeros: u64,
    /// The least distance from the [`Middle`] other than zero, negated. It is zero if there is none.
    pub minus_nearest: u64,
    /// Shuffles need a type with no padding.
    pub unused: u64,
}

impl FieldStats {
    #[inline(always)]
    pub fn of(code: u64, middle: Middle) -> Self {
        let minus_nearest = middle.distance(code).wrapping_neg();
        Self { greatest: code, not_least: !code, ones: code, zeros: !code, minus_nearest, unused: 0 }
    }

    /// The statistics of a field in which every code of this many bytes occurs.
    #[inline(always)]
    pub fn of_all(bytes: u32) -> Self {
        let all = u64::MAX;
        Self { greatest: all >> (64 - 8 * bytes), not_least: all, ones: all, zeros: all, minus_nearest: all, unused: 0 }
    }

    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self {
            greatest: self.greatest.max(other.greatest),
            not_least: self.not_least.max(other.not_least),
            ones: self.ones | other.ones,
            zeros: self.zeros | other.zeros,
            minus_nearest: self.minus_nearest.max(other.minus_nearest),
            unused: 0,
        }
    }

    /// The greatest less the least, or zero if nothing was seen.
    #[inline(always)]
    pub fn range(self) -> u64 {
        self.greatest.saturating_sub(!self.not_least)
    }

    /// How many codes on each side of the middle are unused.
    #[inline(always)]
    pub fn gap(self) -> u64 {
        self.minus_nearest.wrapping_neg().saturating_sub(1)
    }
}

/// The two codes in the middle of a type's, where the zeros of floats are.
///
/// Almost half of all floats are tiny, and data rarely has any of those. So a column with a zero, or with both signs,
/// would span a huge range of codes that is mostly unused. Closing that *gap* around the middle keeps the order. With
/// codes of 8 bits:
///
/// ```text
/// codes              20   27  127  128  228  240     the nearest are 100 from the middle
/// without the gap   119  126  127  128  129  141
/// ```
#[derive(Clone, Copy)]
pub struct Middle {
    upper: u64,
}

impl Middle {
    /// For codes of this many bytes. Any middle keeps the order, so this also serves fields of bits and of NaN flags.
    #[inline(always)]
    pub fn of(bytes: u32) -> Self {
        Self { upper: 1 << (8 * bytes.clamp(1, 8) - 1) }
    }

    #[inline(always)]
    fn distance(self, code: u64) -> u64 {
        if code >= self.upper { code - self.upper } else { self.upper - 1 - code }
    }

    /// Moves a code towards the middle by `gap`, unless it is one of the two middle codes.
    #[inline(always)]
    pub fn close(self, gap: u64, code: u64) -> u64 {
        if code > self.upper {
            code.wrapping_sub(gap)
        } else if code < self.upper - 1 {
            code.wrapping_add(gap)
        } else {
            code
        }
    }
}
