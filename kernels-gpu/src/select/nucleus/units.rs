//! Converts weights to fixed point. The *unit* is a power of two, chosen so that the row's sum fits 63 bits. Sums of
//! integers don't depend on the order of the additions, so the results are reproducible.

use crate::order::Bits;
use crate::simt::shift_right;

/// Turns the bits of weights into units, rounding up. A weight in units is its [significand](Self::significand),
/// shifted left by its [scale](Self::scale). The scale depends only on the exponent, so the significands of weights
/// with one exponent can be added up first, and shifted afterwards.
#[derive(Clone, Copy)]
pub struct Units {
    pub fraction_bits: u32,
    /// The biased exponent at which the lowest bit of a significand is worth one unit. It may be negative.
    whole_exponent: i32,
}

impl Units {
    /// For `len` weights, given the bits of the `greatest` and of `infinity`.
    #[inline(always)]
    pub fn new(infinity: u64, greatest: u64, len: u32) -> Self {
        let fraction_bits = infinity.trailing_zeros();
        let (digits, exponent) = decompose(greatest, fraction_bits);
        let room_for_sum = u32::BITS - len.leading_zeros() + 1;
        Self { fraction_bits, whole_exponent: (exponent + room_for_sum) as i32 - digits.leading_zeros() as i32 }
    }

    /// The significand of a weight that isn't zero, without any bits that are worth less than a unit, rounded up.
    #[inline(always)]
    pub fn significand<B: Bits>(self, weight: B) -> B {
        let (digits, exponent) = decompose(weight, self.fraction_bits);
        let dropped = (self.whole_exponent - exponent as i32).max(0) as u32;
        // `((digits - 1) >> dropped) + 1` is a shift that rounds up.
        let kept = match B::BITS {
            32 => B::truncate(shift_right(digits.previous().widen() as u32, dropped).into()),
            _ => digits.previous() >> dropped.min(B::BITS - 1),
        };
        kept.next()
    }

    /// The left shift from significand to units, for a weight whose exponent is at most the greatest weight's.
    #[inline(always)]
    pub fn scale<B: Bits>(self, weight: B) -> u32 {
        (decompose(weight, self.fraction_bits).1 as i32 - self.whole_exponent).max(0) as u32
    }

    /// The weight in units. It isn't zero, and its exponent is at most the greatest weight's.
    #[inline(always)]
    pub fn of<B: Bits>(self, weight: B) -> u64 {
        (self.significand(weight).widen() as u64) << self.scale(weight)
    }
}

/// Splits a float that isn't negative into its significand, with the implicit bit, and its biased exponent. A subnormal
/// number has the exponent 1 and no implicit bit.
#[inline(always)]
fn decompose<B: Bits>(bits: B, fraction_bits: u32) -> (B, u32) {
    let exponent = ((bits >> fraction_bits).widen() as u32).max(1);
    let one = B::ZERO.next() << fraction_bits;
    // Subtracting `exponent - 1` from the exponent field leaves the implicit bit there, or for a subnormal, zero.
    (bits.wrapping_add(one).wrapping_sub(B::truncate(one.widen() * u128::from(exponent))), exponent)
}

/// `share` times `total`, exactly, rounded up. Neither is zero.
#[inline(always)]
pub fn share_of(total: u64, share: f32) -> u64 {
    const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
    let (digits, exponent) = decompose(share.to_bits(), FRACTION_BITS);
    let (_, exponent_of_one) = decompose(1f32.to_bits(), FRACTION_BITS);
    let product = u128::from(total) * u128::from(digits);
    ((product - 1) >> (FRACTION_BITS + exponent_of_one - exponent).min(u128::BITS - 1)) as u64 + 1
}
