//! Orders on `f32`, `f64` and their complex numbers. A descending order negates keys on load and store.

use super::{Bits, Coding, FloatOrder, KeyOrder, Number, Ordering, RadixOrder};

/// The bits of a float that the hardware can compare.
pub trait FloatBits: Bits {
    type Value: Copy + PartialOrd;
    fn value(self) -> Self::Value;
    fn is_nan(self) -> bool;
}

macro_rules! float_bits {
    ($($bits:ty, $float:ty;)*) => {$(
        impl FloatBits for $bits {
            type Value = $float;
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
unsafe impl<B: FloatBits> KeyOrder for Float<B> {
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

impl<B: FloatBits> RadixOrder for Float<B> {
    type Code = B;

    #[inline(always)]
    fn code(&self, key: &B) -> B {
        // Both zeros get the code in the middle.
        let magnitude = *key & !B::SIGN;
        let number = if *key == magnitude { *key | B::SIGN } else { B::SIGN.wrapping_sub(magnitude) };
        if key.is_nan() { if self.nan_first != 0 { B::ZERO } else { B::MAX } } else { number }
    }
    #[inline(always)]
    fn key_of(&self, _: B) -> Option<B> {
        None
    }
    #[inline(always)]
    fn may_tie_with_other_bits(&self, key: &B) -> bool {
        // Zeros and NaNs are neither below nor above zero.
        !((key.value() < B::ZERO.value()) | (key.value() > B::ZERO.value()))
    }
}

/// Complex numbers by real part, then imaginary part, in all three float orders.
///
/// Unless the order is total, those with a NaN form three groups after the rest: imaginary NaN, real NaN, both.
/// Where NaNs come first, the four groups are reversed.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<B> {
    parts: Coding<B>,
    flip: B,
    group_flip: u32,
    total: u32,
}

impl<B: FloatBits> From<Ordering> for Complex<B> {
    fn from(ordering: Ordering) -> Self {
        debug_assert!(matches!(ordering.number, Number::Float(_)));
        Self {
            parts: Coding::new(Ordering { descending: false, ..ordering }),
            flip: ordering.sign_flip(),
            group_flip: if ordering.nan_first() { 3 } else { 0 },
            total: (ordering.floats == FloatOrder::Total).into(),
        }
    }
}

impl<B: FloatBits> Complex<B> {
    #[inline(always)]
    fn rank(&self, [re, im]: [B; 2]) -> (u32, B, B) {
        let group = if self.total != 0 { 0 } else { 2 * u32::from(re.is_nan()) + u32::from(im.is_nan()) };
        (group ^ self.group_flip, self.parts.code(re), self.parts.code(im))
    }
}

// SAFETY: `Bits` are plain integers.
unsafe impl<B: FloatBits> KeyOrder for Complex<B> {
    type Stored = [B; 2];
    type Key = [B; 2];

    const HAS_UNUSUAL_KEYS: bool = true;

    #[inline(always)]
    fn encode(&self, [re, im]: [B; 2]) -> [B; 2] {
        [re ^ self.flip, im ^ self.flip]
    }
    #[inline(always)]
    fn decode(&self, key: [B; 2]) -> [B; 2] {
        self.encode(key)
    }
    #[inline(always)]
    fn is_less(&self, a: &[B; 2], b: &[B; 2]) -> bool {
        let ((a_group, a_re, a_im), (b_group, b_re, b_im)) = (self.rank(*a), self.rank(*b));
        (a_group < b_group) | (a_group == b_group) & ((a_re < b_re) | (a_re == b_re) & (a_im < b_im))
    }
    #[inline(always)]
    fn is_unusual(&self, [re, im]: &[B; 2]) -> bool {
        re.is_nan() | im.is_nan() | (self.total != 0) & ((*re == B::SIGN) | (*im == B::SIGN))
    }
    #[inline(always)]
    fn is_less_if_ordinary(&self, [a_re, a_im]: &[B; 2], [b_re, b_im]: &[B; 2]) -> bool {
        (a_re.value() < b_re.value()) | (a_re.value() == b_re.value()) & (a_im.value() < b_im.value())
    }
}
