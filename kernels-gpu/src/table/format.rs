//! How a number is written in a code: as its distance from the least, without the gap around zero and the low bits that never vary.
//! A null is one more value, below or above the others.

use super::spread::{Middle, Spread};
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
    shift: u32,
    /// What is added to each value, and what a null gets.
    first: u32,
    null: u128,
    pub width: u32,
}

impl NumberFormat {
    #[inline(always)]
    pub fn new(field: &Field, spread: Spread) -> Self {
        let shift = (spread.ones & spread.zeros).trailing_zeros() % 64;
        let middle = Middle::of(field.bytes);
        // Closing the gap must leave the low bits as they are.
        let gap = spread.gap() >> shift << shift;
        let least = middle.close(gap, !spread.not_least);
        let range = middle.close(gap, spread.greatest).saturating_sub(least);
        let nulls = u32::from(!field.valid.is_null());
        let greatest = u128::from(range >> shift) + u128::from(nulls);
        let null = if field.nulls_first != 0 { 0 } else { greatest };
        Self { middle, gap, least, shift, first: nulls & field.nulls_first, null, width: width(greatest) }
    }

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
    /// Whether every row fits these `bits` whole.
    ///
    /// # Safety
    /// The survey is done.
    #[inline(always)]
    pub(super) unsafe fn fit(&self, bits: u32) -> bool {
        let mut needed = 0;
        for index in 0..self.count {
            let entry = self.entries.near(index);
            // SAFETY: earlier launches wrote the entry's field and its spread.
            let (field, spread) = unsafe { (entry.field().load(), entry.spread().load()) };
            needed += NumberFormat::new(&field, spread).width;
            if field.kind == kind::STRING || needed > bits {
                return false;
            }
        }
        true
    }
}
