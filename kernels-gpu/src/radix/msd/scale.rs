//! Monotonic maps from a range of codes to a range of small numbers, without division.

use crate::order::Bits;
use crate::simt::{multiply_high, reciprocal};

/// Spreads a range of codes evenly over the numbers below some bound. It has no padding.
///
/// A code's distance above the least is shifted left, by as much as brings the range's width to the top bit. Its top 32
/// bits are then multiplied by `factor / 2^32`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scale {
    shift: u32,
    factor: u32,
}

impl Scale {
    /// For codes that lie up to `width` above the least. `bound` is in `1..2^31`.
    #[inline(always)]
    pub fn new<B: Bits>(width: B, bound: u32) -> Self {
        /// One in fixed point, or 2^32, lowered by more than the rounding of five operations, so that no result reaches
        /// the bound.
        const ONE: f32 = ((1u64 << 32) - (1 << 12)) as f32;
        let scale = Self { shift: width.leading_zeros().min(B::BITS - 1), factor: 0 };
        Self { factor: (bound as f32 * ONE * reciprocal(scale.fraction(width).max(1 << 31) as f32)) as u32, ..scale }
    }

    /// The top 32 bits of the shifted `distance`.
    #[inline(always)]
    fn fraction<B: Bits>(self, distance: B) -> u32 {
        ((distance << self.shift) >> (B::BITS - 32)).widen() as u32
    }

    /// The number of the code that lies at this `distance` above the least.
    #[inline(always)]
    pub fn of<B: Bits>(self, distance: B) -> u32 {
        multiply_high(self.fraction(distance), self.factor)
    }

    /// Whether different codes always get different numbers, even without the lowest `bits` bits of those. That holds
    /// if the shift drops no bit of a distance, and neighbouring codes are at least `2^bits` apart after scaling.
    #[inline(always)]
    pub fn keeps_apart<B: Bits>(self, bits: u32) -> bool {
        self.shift + 32 >= B::BITS && (u64::from(self.factor) << (self.shift + 32 - B::BITS)) >> (32 + bits) != 0
    }
}

/// Spreads floats evenly by value instead of by code. In a range with both signs, most codes belong to tiny numbers,
/// which real data lacks, so a [`Scale`] would leave most bins empty.
#[derive(Clone, Copy)]
pub struct ValueScale {
    low: f32,
    factor: f32,
}

impl ValueScale {
    /// The scale for a range of `f32` or `f64` codes. It is `None` unless the range has both signs, and a width that is
    /// safe to invert as an `f32`. `bound` is in `1..2^31`.
    #[inline(always)]
    pub fn new<B: Bits>([low, high]: [B; 2], bound: u32) -> Option<Self> {
        /// Just below one, by more than the rounding of four operations.
        const ONE: f32 = 1.0 - 1.0 / (1 << 20) as f32;
        let width = value_of(high) - value_of(low);
        let suits = B::BITS <= 64 && low < B::SIGN && high >= B::SIGN && (1e-20..1e30).contains(&width);
        suits.then(|| Self { low: value_of(low), factor: bound as f32 * ONE * reciprocal(width) })
    }

    /// The number of a code in the range.
    #[inline(always)]
    pub fn of<B: Bits>(self, code: B) -> u32 {
        // SAFETY: the product is between zero and the bound.
        unsafe { ((value_of(code) - self.low) * self.factor).to_int_unchecked() }
    }
}

/// The float with this `code`, as an `f32`. A code has a positive float's sign bit flipped, and all bits of a negative
/// one.
#[inline(always)]
fn value_of<B: Bits>(code: B) -> f32 {
    let bits = (code ^ ((!code).spread_sign() | B::SIGN)).widen();
    if B::BITS == 32 { f32::from_bits(bits as u32) } else { f64::from_bits(bits as u64) as f32 }
}
