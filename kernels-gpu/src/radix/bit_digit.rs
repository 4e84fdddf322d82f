//! Digits that are plain bits of the code, for passes from the lowest bit.

use super::digit::DigitMap;
use crate::order::Bits;
use crate::thread::{Count, Registers, Shaped};

/// The width of the widest digit.
pub const DIGIT_BITS: u32 = super::FAN.ilog2();

/// Up to [`DIGIT_BITS`] neighbouring bits of a code.
#[derive(Clone, Copy)]
pub struct BitDigit {
    /// The lowest.
    pub shift: u32,
    mask: u32,
}

impl BitDigit {
    /// Gives every code the digit 0, so that a pass only copies.
    pub const NONE: Self = Self::new(0, 0);

    #[inline(always)]
    pub const fn new(shift: u32, bits: u32) -> Self {
        Self { shift, mask: (1 << bits) - 1 }
    }

    /// The widest digit that starts at the lowest of these `bits`, which then lose those that it has.
    #[inline(always)]
    pub fn take_lowest<B: Bits>(bits: &mut B) -> Self {
        let digit = Self::new(bits.trailing_zeros() % B::BITS, DIGIT_BITS);
        *bits = *bits & !(B::truncate(digit.mask.into()) << digit.shift);
        digit
    }

    /// How many digits [`Self::take_lowest`] makes of these `bits`.
    #[inline(always)]
    pub fn needed_for<B: Bits>(mut bits: B) -> u32 {
        let mut digits = 0;
        while bits != B::ZERO {
            Self::take_lowest(&mut bits);
            digits += 1;
        }
        digits
    }

    #[inline(always)]
    pub fn digit<B: Bits>(self, code: B) -> u32 {
        (code >> self.shift).widen() as u32 & self.mask
    }
}

impl<B: Bits> DigitMap<B> for BitDigit {
    #[inline(always)]
    unsafe fn of(&self, code: B) -> u32 {
        self.digit(code)
    }

    #[inline(always)]
    unsafe fn of_each<S: Shaped>(&self, count: Count<S>, code: impl Fn(u32) -> B) -> Registers<u32, S> {
        Registers::from_fn(count, |step| self.digit(code(step)))
    }
}
