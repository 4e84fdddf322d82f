//! The sum, the minimum and the maximum of each built-in number type.

use core::marker::PhantomData;
use core::ops::Add;

use crate::order::{Bits, Coding, NumberKind, Ordering};

/// A way to reduce values.
///
/// # Safety
/// `Value` and `Total` have no padding and are valid for any bits. A total has 4, 8 or 16 bytes.
pub unsafe trait Reducer: Copy {
    /// A value or a result in memory.
    type Value: Copy;
    /// The accumulator, which may be wider than a value.
    type Total: Copy;

    /// The identity of `combine`.
    fn neutral(&self) -> Self::Total;
    /// The total of one value.
    fn total(&self, value: Self::Value) -> Self::Total;
    /// The total of two adjacent ranges of values.
    fn combine(&self, a: Self::Total, b: Self::Total) -> Self::Total;
    /// The value that stands for a total.
    fn result(&self, total: Self::Total) -> Self::Value;
}

/// The reductions that need only integer operations on the value's bits `B`, in a total `T` that is at least as wide:
/// the wrapping sum, and the least code. The least code is the minimum in an ascending order, and the maximum in a
/// descending one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BitReducer<B, T> {
    coding: Coding<B>,
    is_sum: u32,
    total: PhantomData<T>,
}

impl<B: Bits, T> BitReducer<B, T> {
    /// With an `order`, the reducer that finds the value that sorts first, or a NaN if there is any. Without one, the
    /// sum of integers.
    pub fn new(order: Option<Ordering>) -> Self {
        let plain = Ordering {
            number: NumberKind::Unsigned,
            descending: false,
            floats: Default::default(),
            bits: (0, B::BITS),
        };
        Self { coding: Coding::new(order.unwrap_or(plain)), is_sum: order.is_none().into(), total: PhantomData }
    }
}

// SAFETY: `Bits` are plain integers, and the built-in sets have no total below 4 bytes.
unsafe impl<B: Bits, T: Bits> Reducer for BitReducer<B, T> {
    type Value = B;
    type Total = T;

    #[inline(always)]
    fn neutral(&self) -> T {
        if self.is_sum != 0 { T::ZERO } else { T::MAX }
    }
    #[inline(always)]
    fn total(&self, value: B) -> T {
        // A NaN gets the least code, so it propagates. For floats, that code decodes to a NaN in either direction.
        let is_nan = value & !B::SIGN > self.coding.infinity;
        if is_nan { T::ZERO } else { T::truncate(self.coding.lossless_code(value).widen()) }
    }
    #[inline(always)]
    fn combine(&self, a: T, b: T) -> T {
        if self.is_sum != 0 { a.wrapping_add(b) } else { a.min(b) }
    }
    #[inline(always)]
    fn result(&self, total: T) -> B {
        self.coding.bits_of(B::truncate(total.widen()))
    }
}

/// The sum of `f32` or of `f64`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FloatSum<F> {
    /// `-0.0`, the only identity of addition: `0.0` would turn a sum of `-0.0` into `0.0`.
    pub neutral: F,
}

// SAFETY: the built-in sets have this only for `f32` and `f64`.
unsafe impl<F: Copy + Add<Output = F>> Reducer for FloatSum<F> {
    type Value = F;
    type Total = F;

    #[inline(always)]
    fn neutral(&self) -> F {
        self.neutral
    }
    #[inline(always)]
    fn total(&self, value: F) -> F {
        value
    }
    #[inline(always)]
    fn combine(&self, a: F, b: F) -> F {
        a + b
    }
    #[inline(always)]
    fn result(&self, total: F) -> F {
        total
    }
}

/// The sum of `f16` or of `bf16`, which is made in `f32` and rounded once.
///
/// One kernel serves both types, so it converts by bit operations. If a value's magnitude is shifted until its fraction
/// lines up with that of an `f32`, it reads as the right number, scaled by the difference of the exponents' biases. One
/// multiplication by a power of two corrects that, for subnormals too.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct HalfSum {
    infinity: u32,
    /// How many more bits the fraction of an `f32` has.
    shift: u32,
    /// How much greater the bias of its exponent is.
    extra_bias: u32,
}

impl HalfSum {
    const SIGN: u32 = 1 << 15;
    const F32_FRACTION_BITS: u32 = 23;
    const F32_BIAS: u32 = 127;

    /// For the type that has these bits for infinity.
    pub fn new(infinity: u32) -> Self {
        let fraction_bits = infinity.trailing_zeros();
        let bias = infinity >> fraction_bits >> 1;
        Self { infinity, shift: Self::F32_FRACTION_BITS - fraction_bits, extra_bias: Self::F32_BIAS - bias }
    }

    #[inline(always)]
    fn with_exponent(biased: u32) -> f32 {
        f32::from_bits(biased << Self::F32_FRACTION_BITS)
    }
}

// SAFETY: both are plain numbers.
unsafe impl Reducer for HalfSum {
    type Value = u16;
    type Total = f32;

    #[inline(always)]
    fn neutral(&self) -> f32 {
        -0.0
    }
    #[inline(always)]
    fn total(&self, value: u16) -> f32 {
        let magnitude = u32::from(value) & !Self::SIGN;
        let shifted = magnitude << self.shift;
        let finite = f32::from_bits(shifted) * Self::with_exponent(Self::F32_BIAS + self.extra_bias);
        let bits = if magnitude < self.infinity { finite.to_bits() } else { shifted | f32::INFINITY.to_bits() };
        f32::from_bits(bits | (u32::from(value) & Self::SIGN) << 16)
    }
    #[inline(always)]
    fn combine(&self, a: f32, b: f32) -> f32 {
        a + b
    }
    #[inline(always)]
    fn result(&self, total: f32) -> u16 {
        // A sum is a multiple of the type's least subnormal, so this product is exact even where it is subnormal.
        let shifted = (total.abs() * Self::with_exponent(Self::F32_BIAS - self.extra_bias)).to_bits();
        // Add just under half a unit in the last place, or exactly half if the last kept bit is odd, and truncate.
        let to_nearest_even = (1 << self.shift >> 1) - 1 + (shifted >> self.shift & 1);
        let rounded = ((shifted + to_nearest_even) >> self.shift).min(self.infinity);
        (if total.is_nan() { Self::SIGN - 1 } else { rounded | total.to_bits() >> 16 & Self::SIGN }) as u16
    }
}
