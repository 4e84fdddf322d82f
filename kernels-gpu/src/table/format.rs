//! How a number is written in a row's code: frame-of-reference encoding. It is the distance from the field's least
//! value, without the unused [gap](Middle) around zero and without the low bits that never vary. A null is one more
//! value, below or above the others. So a field with the values 1000, 1008 and 1024 is written as 0, 1 and 3, in two
//! bits.

use super::stats::{FieldStats, Middle};
use super::{Field, Fields, kind};

/// The bits that a number up to `greatest` takes.
#[inline(always)]
pub(super) fn width(greatest: u128) -> u32 {
    128 - greatest.leading_zeros()
}

/// How the numbers of one field are written.
pub(super) struct NumberFormat {
    middle: Middle,
    gap: u64,
    least: u64,
    /// The number of low bits that are the same in all values.
    shift: u32,
    /// What is added to each value: 1 if nulls take the value 0.
    first: u32,
    /// What a null is written as.
    null: u128,
    /// The bits that a value takes, at most 65.
    pub width: u32,
}

impl NumberFormat {
    #[inline(always)]
    pub fn new(field: &Field, stats: FieldStats) -> Self {
        let shift = (stats.ones & stats.zeros).trailing_zeros() % 64;
        let middle = Middle::of(field.bytes);
        // Closing the gap must leave the low bits as they are.
        let gap = stats.gap() >> shift << shift;
        let least = middle.close(gap, !stats.not_least);
        let range = middle.close(gap, stats.greatest).saturating_sub(least);
        let nulls = u32::from(!field.valid.is_null());
        let greatest = u128::from(range >> shift) + u128::from(nulls);
        let null = if field.nulls_first != 0 { 0 } else { greatest };
        Self { middle, gap, least, shift, first: nulls & field.nulls_first, null, width: width(greatest) }
    }

    /// What is written for a value with this `code`, or for a null.
    #[inline(always)]
    pub fn value(&self, code: u64, is_valid: bool) -> u128 {
        if is_valid {
            u128::from(self.middle.close(self.gap, code).wrapping_sub(self.least) >> self.shift)
                + u128::from(self.first)
        } else {
            self.null
        }
    }
}

impl Fields {
    /// Whether every row fits this many `bits` without truncation. A table with strings never counts as fitting.
    ///
    /// # Safety
    /// The survey is done.
    #[inline(always)]
    pub(super) unsafe fn fit(&self, bits: u32) -> bool {
        let mut needed = 0;
        for index in 0..self.count {
            let entry = self.entries.near(index);
            // SAFETY: the index is below the count, and earlier launches wrote the entry's field and its statistics.
            let (field, stats) = unsafe { (entry.field().load(), entry.stats().load()) };
            needed += NumberFormat::new(&field, stats).width;
            if field.kind == kind::STRING || needed > bits {
                return false;
            }
        }
        true
    }
}
