//! Unsigned integers as containers of a key's bits.

use core::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

/// An unsigned integer of 8 to 128 bits.
pub trait Bits:
    Copy
    + Ord
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The width.
    const BITS: u32;
    /// No bit set.
    const ZERO: Self;
    /// Every bit set.
    const MAX: Self;
    /// Only the top bit set.
    const SIGN: Self;
    /// The [`Self::magnitude`] of 1. For 128 bits it is less than 1, so that an `f32` can still hold the sum of two
    /// magnitudes, and the reciprocal of that sum.
    const UNIT: f32 = if Self::BITS <= 64 { 1.0 } else { 1.0 / 256.0 };

    /// The low bits of `value`.
    fn truncate(value: u128) -> Self;
    /// The same number in the widest type.
    fn widen(self) -> u128;
    /// The sign extended over the whole width: all ones if the top bit is set, and otherwise zero.
    fn spread_sign(self) -> Self;
    /// The number of clear bits above the highest set one.
    fn leading_zeros(self) -> u32;
    /// The number of clear bits below the lowest set one.
    fn trailing_zeros(self) -> u32;
    /// The difference, modulo 2 to the width.
    fn wrapping_sub(self, other: Self) -> Self;

    /// The number times [`Self::UNIT`], rounded to an `f32`. It never decreases as the number rises.
    #[inline(always)]
    fn magnitude(self) -> f32 {
        if Self::BITS <= 32 {
            return self.widen() as u32 as f32;
        }
        // Convert only the top 64 significant bits, and add the number of dropped ones to the scale's exponent.
        let dropped = (Self::BITS - self.leading_zeros()).saturating_sub(u64::BITS);
        let scale = f32::from_bits(Self::UNIT.to_bits() + (dropped << (f32::MANTISSA_DIGITS - 1)));
        (self >> dropped).widen() as u64 as f32 * scale
    }
    /// The sum, modulo 2 to the width.
    #[inline(always)]
    fn wrapping_add(self, other: Self) -> Self {
        self.wrapping_sub(Self::ZERO.wrapping_sub(other))
    }
    /// One more, modulo 2 to the width.
    #[inline(always)]
    fn next(self) -> Self {
        self.wrapping_sub(Self::MAX)
    }
    /// One less, modulo 2 to the width.
    #[inline(always)]
    fn previous(self) -> Self {
        self.wrapping_sub(Self::truncate(1))
    }
}

macro_rules! bits {
    ($($unsigned:ty, $signed:ty;)*) => {$(
        impl Bits for $unsigned {
            const BITS: u32 = Self::BITS;
            const ZERO: Self = 0;
            const MAX: Self = Self::MAX;
            const SIGN: Self = 1 << (Self::BITS - 1);

            #[inline(always)]
            fn truncate(value: u128) -> Self {
                value as Self
            }
            #[inline(always)]
            fn widen(self) -> u128 {
                self as u128
            }
            #[inline(always)]
            fn spread_sign(self) -> Self {
                (self as $signed >> (Self::BITS - 1)) as Self
            }
            #[inline(always)]
            fn leading_zeros(self) -> u32 {
                self.leading_zeros()
            }
            #[inline(always)]
            fn trailing_zeros(self) -> u32 {
                self.trailing_zeros()
            }
            #[inline(always)]
            fn wrapping_sub(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }
        }
    )*};
}

bits! { u8, i8; u16, i16; u32, i32; u64, i64; u128, i128; }
