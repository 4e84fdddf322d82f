//! The orders on complex numbers.

use super::{Bits, Coding, DeviceOrder, Ordering, RadixOrder};

/// The bits of one part of a complex number.
pub trait PartBits: Bits {
    /// Twice as wide.
    type Pair: Bits;
}

impl PartBits for u32 {
    type Pair = u64;
}

impl PartBits for u64 {
    type Pair = u128;
}

/// Complex numbers by real part, then imaginary part, in all three float orders. An encoded key is one integer with the
/// lossless codes of both parts. It equals the key's code unless a part is NaN or `-0.0`.
///
/// Unless the order is total, numbers with a NaN form three groups after the rest: imaginary NaN, real NaN, both. Where
/// NaNs come first, the order of all four groups is reversed.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<B>(Coding<B>);

impl<B: PartBits> From<Ordering> for Complex<B> {
    fn from(ordering: Ordering) -> Self {
        Self(Coding::new(Ordering { bits: (0, B::BITS), ..ordering }))
    }
}

#[inline(always)]
fn join<B: PartBits>(high: B, low: B) -> B::Pair {
    Bits::truncate(high.widen() << B::BITS | low.widen())
}

#[inline(always)]
fn halves<B: PartBits>(pair: B::Pair) -> [B; 2] {
    [B::truncate(pair.widen() >> B::BITS), B::truncate(pair.widen())]
}

impl<B: PartBits> Complex<B> {
    /// Whether a part's lossless code is a NaN's. In either direction, those lie beyond the codes of the two
    /// infinities, which are each other's complements.
    #[inline(always)]
    fn is_nan(&self, part: B) -> bool {
        part.max(!part) > self.0.infinity | B::SIGN
    }

    #[inline(always)]
    fn is_negative_zero(&self, part: B) -> bool {
        part == self.0.lossless_code(B::SIGN)
    }
}

// SAFETY: `Bits` are plain integers.
unsafe impl<B: PartBits> DeviceOrder for Complex<B> {
    type Stored = [B; 2];
    type Key = B::Pair;

    const HAS_UNUSUAL_KEYS: bool = true;
    const HAS_STAND_INS: bool = true;

    #[inline(always)]
    fn encode(&self, [re, im]: [B; 2]) -> B::Pair {
        join(self.0.lossless_code(re), self.0.lossless_code(im))
    }
    #[inline(always)]
    fn decode(&self, key: B::Pair) -> [B; 2] {
        let [re, im] = halves::<B>(key);
        [self.0.bits_of(re), self.0.bits_of(im)]
    }
    #[inline(always)]
    fn is_less(&self, a: &B::Pair, b: &B::Pair) -> bool {
        self.code(a) < self.code(b)
    }
    #[inline(always)]
    fn is_unusual(&self, key: &B::Pair) -> bool {
        let [re, im] = halves::<B>(*key);
        !self.0.is_lossless()
            & (self.is_nan(re) | self.is_nan(im) | self.is_negative_zero(re) | self.is_negative_zero(im))
    }
    #[inline(always)]
    fn is_less_if_ordinary(&self, a: &B::Pair, b: &B::Pair) -> bool {
        a < b
    }
    #[inline(always)]
    fn stand_in(&self, key: B::Pair) -> B::Pair {
        self.code(&key)
    }
}

impl<B: PartBits> RadixOrder for Complex<B> {
    type Code = B::Pair;

    #[inline(always)]
    fn code(&self, key: &B::Pair) -> B::Pair {
        let negative_zero = self.0.lossless_code(self.0.negative_zero);
        let zero = self.0.lossless_code(B::ZERO);
        let [re, im] = halves::<B>(*key);
        let number = |part: B| if part == negative_zero { zero } else { part };
        // The groups of NaNs take the three codes of the real part that are nearest to `nan_code`, which no number has.
        let group = |inwards: u128| self.0.nan_code ^ B::truncate(inwards);
        match (self.is_nan(re), self.is_nan(im)) {
            (false, false) => join(number(re), number(im)),
            (false, true) => join(group(2), number(re)),
            (true, false) => join(group(1), number(im)),
            (true, true) => join(group(0), B::ZERO),
        }
    }
    #[inline(always)]
    fn is_lossless(&self) -> bool {
        self.0.is_lossless()
    }
}
