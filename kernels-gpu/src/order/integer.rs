//! Orders that compare unsigned integers.

use super::{Bits, Coding, DeviceOrder, Ordering, RadixOrder, circle, each};
use crate::simt::{opaque, spread_half_signs};

/// Integers of 32 bits and more, of either sign and in either direction. One XOR makes them ascend as unsigned numbers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Integer<B> {
    flip: B,
}

impl<B: Bits> Integer<B> {
    /// Unsigned, with small numbers first.
    pub const ASCENDING: Self = Self { flip: B::ZERO };
}

impl<B: Bits> From<Ordering> for Integer<B> {
    fn from(ordering: Ordering) -> Self {
        Self { flip: Coding::new(ordering).flip }
    }
}

// SAFETY: `Bits` are plain integers.
unsafe impl<B: Bits> DeviceOrder for Integer<B> {
    type Stored = B;
    type Key = B;

    const GREATEST: Option<B> = Some(B::MAX);

    #[inline(always)]
    fn encode(&self, stored: B) -> B {
        stored ^ self.flip
    }
    #[inline(always)]
    fn decode(&self, key: B) -> B {
        key ^ self.flip
    }
    #[inline(always)]
    fn is_less(&self, a: &B, b: &B) -> bool {
        a < b
    }
}

impl<B: Bits> RadixOrder for Integer<B> {
    type Code = B;

    #[inline(always)]
    fn code(&self, key: &B) -> B {
        *key
    }
    #[inline(always)]
    fn is_lossless(&self) -> bool {
        true
    }
    #[inline(always)]
    fn key_with(&self, code: B) -> Option<B> {
        Some(code)
    }
}

/// The total order on floats, and orders on a range of an integer's bits. A key is encoded as its lossless code.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Coded<B>(Coding<B>);

impl<B: Bits> From<Ordering> for Coded<B> {
    fn from(ordering: Ordering) -> Self {
        Self(Coding::new(ordering))
    }
}

// SAFETY: `Bits` are plain integers.
unsafe impl<B: Bits> DeviceOrder for Coded<B> {
    type Stored = B;
    type Key = B;

    #[inline(always)]
    fn encode(&self, stored: B) -> B {
        self.0.lossless_code(stored)
    }
    #[inline(always)]
    fn decode(&self, key: B) -> B {
        self.0.bits_of(key)
    }
    #[inline(always)]
    fn is_less(&self, a: &B, b: &B) -> bool {
        *a & self.0.mask < *b & self.0.mask
    }
}

impl<B: Bits> RadixOrder for Coded<B> {
    type Code = B;

    #[inline(always)]
    fn code(&self, key: &B) -> B {
        self.0.counted(*key)
    }
    #[inline(always)]
    fn greatest_code(&self) -> B {
        self.0.counted(B::MAX)
    }
    #[inline(always)]
    fn is_lossless(&self) -> bool {
        self.0.is_lossless()
    }
    #[inline(always)]
    fn key_with(&self, code: B) -> Option<B> {
        Some(code)
    }
}

/// Every key of 8 or 16 bits, in every order. An encoded key has its code in the high 16 bits, and its original bits in
/// the low ones.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Narrow<B>(Coding<B>);

impl<B: Bits> From<Ordering> for Narrow<B> {
    fn from(ordering: Ordering) -> Self {
        Self(Coding::new(ordering))
    }
}

// SAFETY: `Bits` and `u32` are plain integers.
unsafe impl<B: Bits> DeviceOrder for Narrow<B> {
    type Stored = B;
    type Key = u32;

    #[inline(always)]
    fn encode(&self, stored: B) -> u32 {
        (self.0.counted(self.0.code(stored)).widen() as u32) << 16 | stored.widen() as u32
    }
    #[inline(always)]
    fn decode(&self, key: u32) -> B {
        B::truncate(key.into())
    }
    #[inline(always)]
    fn is_less(&self, a: &u32, b: &u32) -> bool {
        // Filling the low half of `a` makes this false for equal codes, whatever the original bits are.
        a | 0xFFFF < *b
    }
}

impl<B: Bits> RadixOrder for Narrow<B> {
    type Code = u32;
    const ROUGH_SHIFT: u32 = u32::BITS - B::BITS;

    #[inline(always)]
    fn code(&self, key: &u32) -> u32 {
        key >> 16
    }
    #[inline(always)]
    fn greatest_code(&self) -> u32 {
        self.0.counted(B::MAX).widen() as u32
    }
    #[inline(always)]
    fn codes_of(&self, [a, b, c, d]: [B; 4]) -> [u32; 4] {
        let ([a, b], [c, d]) = (self.codes_of_two(a, b), self.codes_of_two(c, d));
        [a, b, c, d]
    }
    #[inline(always)]
    fn rough_codes(&self, keys: [B; 4]) -> [u32; 4] {
        each(self.flipped_at_top(keys, self.0.flip), |total| total.wrapping_sub(at_top(self.circle_start())))
    }
    #[inline(always)]
    fn code_of_rough(&self, rough: u32) -> u32 {
        self.code_of(self.0.bits_of(B::truncate(rough.into()).wrapping_add(self.circle_start())))
    }
    #[inline(always)]
    fn are_at_most(&self, bound: u32) -> impl Fn([B; 4]) -> [bool; 4] {
        let arc = self.0.arc_up_to(B::truncate(bound.into()));
        let [first, last] = arc.unwrap_or([B::ZERO; 2]).map(at_top);
        // One wrapping comparison tests for the arc. The low bits are set since those of a key's word are arbitrary.
        let span = opaque(last.wrapping_sub(first) | u32::MAX >> B::BITS);
        move |keys| {
            each(self.flipped_at_top(keys, B::ZERO), |place| arc.is_some() & (place.wrapping_sub(first) <= span))
        }
    }
    #[inline(always)]
    fn is_lossless(&self) -> bool {
        self.0.is_lossless()
    }
    #[inline(always)]
    fn may_tie_with_other_bits(&self, key: &u32) -> bool {
        let magnitude = self.decode(*key) & !B::SIGN;
        !self.is_lossless() & ((self.0.mask != B::MAX) | (magnitude == B::ZERO) | (magnitude > self.0.infinity))
    }
    #[inline(always)]
    fn key_with(&self, code: u32) -> Option<u32> {
        Some(self.key_of(code))
    }
}

/// Moves a key to the top of a 32-bit word. Word arithmetic is faster, and then wraps as the narrow type would.
#[inline(always)]
fn at_top<B: Bits>(bits: B) -> u32 {
    (bits.widen() as u32) << (u32::BITS - B::BITS)
}

/// A word with these halves.
#[inline(always)]
fn joined<B: Bits>(low: B, high: B) -> u32 {
    low.widen() as u32 | (high.widen() as u32) << 16
}

/// A word with this in both halves.
#[inline(always)]
fn both<B: Bits>(half: B) -> u32 {
    joined(half, half)
}

impl<B: Bits> Narrow<B> {
    /// The keys with `negative_flip` and this `flip` applied, each at the top of a word whose lower bits are arbitrary.
    #[inline(always)]
    fn flipped_at_top(&self, keys: [B; 4], flip: B) -> [u32; 4] {
        // Without `opaque`, the compiler would go back to narrow arithmetic.
        if B::BITS < 16 {
            return each(keys, |key| opaque(at_top(key)) ^ at_top(flip));
        }
        let flipped = |word: u32| opaque(word ^ (spread_half_signs(word) & both(self.0.negative_flip)) ^ both(flip));
        let (first, second) = (flipped(joined(keys[0], keys[1])), flipped(joined(keys[2], keys[3])));
        [first << 16, first, second << 16, second]
    }

    /// [`Coding::code`] for two keys at once, one in each half of a word. Adding `0x7FFF - bound` to a magnitude
    /// carries into the sign bit exactly if the magnitude is above `bound`, which tests both halves with no branch.
    #[inline(always)]
    fn codes_of_two(&self, a: B, b: B) -> [u32; 2] {
        const MAGNITUDES: u32 = 0x7FFF_7FFF;
        let Coding { flip, negative_flip, negative_zero, infinity, nan_code, .. } = self.0;
        if B::BITS < 16 {
            return [a, b].map(|key| (key ^ flip).widen() as u32);
        }
        let word = joined(a, b);
        let magnitudes = word & MAGNITUDES;
        // With a bound of zero: clear the sign of `-0.0`, if the zeros tie.
        let number = word & ((magnitudes + MAGNITUDES) | !both(negative_zero));
        let codes = number ^ (spread_half_signs(number) & both(negative_flip)) ^ both(flip);
        // With infinity as the bound: all ones in each half that is a NaN.
        let nans = spread_half_signs(magnitudes + (!both(infinity) & MAGNITUDES));
        let codes = codes & !nans | both(nan_code) & nans;
        [codes & 0xFFFF, codes >> 16]
    }

    #[inline(always)]
    fn circle_start(&self) -> B {
        circle::start(self.0.infinity, self.0.nan_code == B::ZERO)
    }

    /// An encoded key with this code. The order must use all bits.
    #[inline(always)]
    pub fn key_of(&self, code: u32) -> u32 {
        code << 16 | self.0.bits_of(B::truncate(code.into())).widen() as u32
    }
}
