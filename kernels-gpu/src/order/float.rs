//! Orders on `f32` and `f64`. A descending order negates keys on load and store.

use super::{Bits, DeviceOrder, Ordering, RadixOrder, circle, each};

/// The bits of a float that the hardware can compare.
pub trait FloatBits: Bits {
    type Value: Copy + PartialOrd + core::ops::Mul<Output = Self::Value>;
    const ONE: Self;
    const INFINITY: Self;
    fn value(self) -> Self::Value;
    fn is_nan(self) -> bool;
}

macro_rules! float_bits {
    ($($bits:ty, $float:ty;)*) => {$(
        impl FloatBits for $bits {
            type Value = $float;
            const ONE: Self = (1.0 as $float).to_bits();
            const INFINITY: Self = <$float>::INFINITY.to_bits();
            #[inline(always)]
            fn value(self) -> $float {
                // Unless the bits are pinned, the compiler carries each key twice, as an integer and as a float.
                // SAFETY: an integer has no padding.
                <$float>::from_bits(unsafe { crate::simt::pin(self) })
            }
            #[inline(always)]
            fn is_nan(self) -> bool {
                self.value().is_nan()
            }
        }
    )*};
}

float_bits! { u32, f32; u64, f64; }

/// The two float orders in which zeros tie and NaNs tie.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Float<B> {
    flip: B,
    nan_first: u32,
}

impl<B: FloatBits> From<Ordering> for Float<B> {
    fn from(ordering: Ordering) -> Self {
        Self { flip: ordering.sign_flip(), nan_first: ordering.nan_first().into() }
    }
}

// SAFETY: `Bits` are plain integers.
unsafe impl<B: FloatBits> DeviceOrder for Float<B> {
    type Stored = B;
    type Key = B;

    const HAS_UNUSUAL_KEYS: bool = true;

    #[inline(always)]
    fn encode(&self, stored: B) -> B {
        stored ^ self.flip
    }
    #[inline(always)]
    fn decode(&self, key: B) -> B {
        key ^ self.flip
    }
    #[inline(always)]
    #[allow(clippy::neg_cmp_op_on_partial_ord, reason = "true for a NaN on either side, in one instruction")]
    fn is_less(&self, a: &B, b: &B) -> bool {
        // `!(a >= b)` is true if `a < b` or either is a NaN. With NaNs last, a NaN is less than nothing, and with NaNs
        // first, nothing is less than a NaN.
        let must_be_a_number = if self.nan_first != 0 { b } else { a };
        !(a.value() >= b.value()) & !must_be_a_number.is_nan()
    }
    #[inline(always)]
    fn is_unusual(&self, key: &B) -> bool {
        key.is_nan()
    }
    #[inline(always)]
    fn is_less_if_ordinary(&self, a: &B, b: &B) -> bool {
        a.value() < b.value()
    }
}

impl<B: FloatBits> Float<B> {
    /// The code of a float with the sign and magnitude of `key`: the middle code plus or minus the magnitude, so both
    /// zeros get the middle one. `bits` is `key`, or its integer negation, which gives the code of the negated float.
    #[inline(always)]
    fn code_from(&self, key: B, bits: B) -> B {
        // SAFETY: an integer has no padding.
        let sign = unsafe { crate::simt::pin(key.spread_sign()) };
        let number = (bits ^ (sign | B::SIGN)).wrapping_sub(sign);
        if key.is_nan() { if self.nan_first != 0 { B::ZERO } else { B::MAX } } else { number }
    }
}

impl<B: FloatBits> RadixOrder for Float<B> {
    type Code = B;

    #[inline(always)]
    fn code(&self, key: &B) -> B {
        self.code_from(*key, *key)
    }
    #[inline(always)]
    fn codes_of(&self, keys: [B; 4]) -> [B; 4] {
        // Negating a float negates its code, so a descending order multiplies the bits by -1. The multiplier is
        // otherwise idle here, while the unit for logic operations is busy.
        let sign = self.flip.spread_sign().widen() as u32 | 1;
        each(keys, |key| match B::BITS {
            32 => self.code_from(key, B::truncate((key.widen() as u32).wrapping_mul(sign).into())),
            _ => self.code(&self.encode(key)),
        })
    }
    #[inline(always)]
    fn rough_codes(&self, keys: [B; 4]) -> [B; 4] {
        each(keys, |key| {
            // The code in the total order, in this order's direction.
            let total = key ^ (key.spread_sign() & !B::SIGN) ^ (B::SIGN ^ self.flip.spread_sign());
            total.wrapping_sub(circle::start(B::INFINITY, self.nan_first != 0))
        })
    }
    #[inline(always)]
    fn code_of_rough(&self, rough: B) -> B {
        let total = rough.wrapping_add(circle::start(B::INFINITY, self.nan_first != 0));
        let bits = total ^ B::SIGN ^ self.flip.spread_sign();
        self.code(&self.encode(bits ^ (bits.spread_sign() & !B::SIGN)))
    }
    #[inline(always)]
    fn are_at_most(&self, bound: B) -> impl Fn([B; 4]) -> [bool; 4] {
        // Turn the bound back into a float, and compare floats. A bound below every number becomes a NaN, which no
        // number is at most.
        let magnitude = if bound >= B::SIGN {
            (bound ^ B::SIGN).min(B::INFINITY)
        } else {
            B::SIGN.wrapping_sub(bound).min(!B::SIGN)
        };
        let limit = if bound >= B::SIGN { magnitude } else { magnitude | B::SIGN }.value();
        let takes_nans = self.nan_first != 0 || bound == B::MAX;
        // A descending order negates by a multiplication, which runs on a different unit than the comparisons do.
        let sign = (B::ONE ^ self.flip).value();
        move |keys| each(keys, |key| (key.value() * sign <= limit) | (key.is_nan() & takes_nans))
    }
    #[inline(always)]
    fn is_lossless(&self) -> bool {
        false
    }
    #[inline(always)]
    fn may_tie_with_other_bits(&self, key: &B) -> bool {
        // Zeros and NaNs are neither below nor above zero.
        !((key.value() < B::ZERO.value()) | (key.value() > B::ZERO.value()))
    }
    #[inline(always)]
    fn key_with(&self, code: B) -> Option<B> {
        Some(if code >= B::SIGN { code ^ B::SIGN } else { B::SIGN.wrapping_sub(code) | B::SIGN })
    }
}
