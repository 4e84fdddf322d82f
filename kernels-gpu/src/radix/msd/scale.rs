//! A rising map from a range of codes to a range of small numbers.

use crate::order::Bits;
use crate::simt::{multiply_high, reciprocal};

/// Spreads a range of codes evenly over the numbers below some bound. It has no padding.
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
        /// Just below 2^32, by more than the rounding of five operations.
        const ONE: f32 = ((1u64 << 32) - (1 << 12)) as f32;
        let scale = Self { shift: width.leading_zeros().min(B::BITS - 1), factor: 0 };
        Self { factor: (bound as f32 * ONE * reciprocal(scale.fraction(width).max(1 << 31) as f32)) as u32, ..scale }
    }

    /// The top 32 bits of a distance.
    #[inline(always)]
    fn fraction<B: Bits>(self, distance: B) -> u32 {
        ((distance << self.shift) >> (B::BITS - 32)).widen() as u32
    }

    /// The number of the code that lies at this `distance` above the least.
    #[inline(always)]
    pub fn of<B: Bits>(self, distance: B) -> u32 {
        multiply_high(self.fraction(distance), self.factor)
    }

    /// Whether the numbers of different codes still differ without their lowest `bits` bits.
    #[inline(always)]
    pub fn keeps_apart<B: Bits>(self, bits: u32) -> bool {
        self.shift + 32 >= B::BITS && (u64::from(self.factor) << (self.shift + 32 - B::BITS)) >> (32 + bits) != 0
    }
}
