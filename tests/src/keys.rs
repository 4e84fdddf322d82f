//! Inputs of every key type, and each order written out from its definition.

use std::cmp::Ordering;

use bytemuck::{CheckedBitPattern, NoUninit};
use fastrand::Rng;
use half::{bf16, f16};
use num_complex::Complex;
use warpsort::{Ascending, Descending, FloatOrder, Key, KeyOrder};

/// A built-in order, in a form that the references can read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Direction {
    pub descending: bool,
    pub floats: FloatOrder,
}

impl Direction {
    pub fn all() -> impl Iterator<Item = Self> {
        let floats = [FloatOrder::NanLast, FloatOrder::NanGreatest, FloatOrder::Total];
        floats.into_iter().flat_map(|floats| [false, true].map(|descending| Self { descending, floats }))
    }

    pub fn random(rng: &mut Rng) -> Self {
        Self::all().nth(rng.usize(..6)).unwrap()
    }

    pub fn order(self) -> KeyOrder {
        if self.descending { Descending.with(self.floats) } else { Ascending.with(self.floats) }
    }

    fn apply(self, ascending: Ordering) -> Ordering {
        if self.descending { ascending.reverse() } else { ascending }
    }

    /// Orders keys by how much NaN they hold.
    fn by_nan(self, a: u8, b: u8) -> Ordering {
        if self.floats == FloatOrder::NanLast { a.cmp(&b) } else { self.apply(a.cmp(&b)) }
    }
}

pub trait TestKey: Key + CheckedBitPattern + NoUninit + Send {
    /// The width of an integer, which can be sorted by some of its bits. Zero for other types.
    const INTEGER_BITS: u32 = 0;

    fn from_random(bits: u128) -> Self;
    /// A number from -1 to 1. For an integer, those are the ends of the signed range.
    fn from_real(real: f64) -> Self;
    /// An integer with only the bits of `mask`.
    fn masked(self, _mask: u128) -> Self {
        self
    }
    /// A value at which some order has an edge.
    fn special(rng: &mut Rng) -> Self;
    fn compare(&self, other: &Self, direction: Direction) -> Ordering;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl TestKey for $type {
            const INTEGER_BITS: u32 = Self::BITS;

            fn from_random(bits: u128) -> Self {
                bits as Self
            }
            fn from_real(real: f64) -> Self {
                (real * (1u128 << (Self::BITS - 1)) as f64) as i128 as Self
            }
            fn masked(self, mask: u128) -> Self {
                self & mask as Self
            }
            fn special(rng: &mut Rng) -> Self {
                rng.choice([0, 1, !0, Self::MIN, Self::MAX, Self::MAX / 2, Self::MAX / 2 + 1]).unwrap()
            }
            fn compare(&self, other: &Self, direction: Direction) -> Ordering {
                direction.apply(self.cmp(other))
            }
        }
    )*};
}

integers!(u8, i8, u16, i16, u32, i32, u64, i64, u128, i128);

impl TestKey for bool {
    fn from_random(bits: u128) -> Self {
        bits % 2 == 1
    }
    fn from_real(real: f64) -> Self {
        real > 0.0
    }
    fn special(rng: &mut Rng) -> Self {
        rng.bool()
    }
    fn compare(&self, other: &Self, direction: Direction) -> Ordering {
        direction.apply(self.cmp(other))
    }
}

macro_rules! floats {
    ($($type:ty: $from_real:expr),*) => {$(
        impl TestKey for $type {
            fn from_random(bits: u128) -> Self {
                Self::from_bits(bits as _)
            }
            fn from_real(real: f64) -> Self {
                $from_real(real)
            }
            fn special(rng: &mut Rng) -> Self {
                let signalling = Self::INFINITY.to_bits() + 1;
                let magnitude = rng.choice([0, 0, 1, Self::MAX.to_bits(), Self::INFINITY.to_bits(), signalling, Self::NAN.to_bits(), !0]);
                if rng.bool() { Self::from_bits(magnitude.unwrap()) } else { -Self::from_bits(magnitude.unwrap()) }
            }
            fn compare(&self, other: &Self, direction: Direction) -> Ordering {
                match (direction.floats, self.partial_cmp(other)) {
                    (FloatOrder::Total, _) => direction.apply(self.total_cmp(other)),
                    (_, Some(ordering)) => direction.apply(ordering),
                    (_, None) => direction.by_nan(self.is_nan().into(), other.is_nan().into()),
                }
            }
        }
    )*};
}

floats!(f16: f16::from_f64, bf16: bf16::from_f64, f32: |real| real as f32, f64: f64::from);

macro_rules! complex {
    ($($part:ty),*) => {$(
        impl TestKey for Complex<$part> {
            fn from_random(bits: u128) -> Self {
                Self::new(TestKey::from_random(bits), TestKey::from_random(bits >> 64))
            }
            fn from_real(real: f64) -> Self {
                Self::new(TestKey::from_real((real * 64.0).trunc()), TestKey::from_real(real))
            }
            fn special(rng: &mut Rng) -> Self {
                Self::new(TestKey::special(rng), TestKey::special(rng))
            }
            fn compare(&self, other: &Self, direction: Direction) -> Ordering {
                let group = |z: &Self| 2 * u8::from(z.re.is_nan()) + u8::from(z.im.is_nan());
                let groups = if direction.floats == FloatOrder::Total { Ordering::Equal } else { direction.by_nan(group(self), group(other)) };
                groups.then(self.re.compare(&other.re, direction)).then(self.im.compare(&other.im, direction))
            }
        }
    )*};
}

complex!(f32, f64);

/// Calls a generic function once for each key type. `@real` leaves out the complex ones.
#[macro_export]
macro_rules! for_each_key {
    ($function:ident $arguments:tt) => {
        $crate::for_each_key!(@real $function $arguments);
        $crate::for_each_key!(@ $function $arguments, num_complex::Complex<f32>, num_complex::Complex<f64>);
    };
    (@real $function:ident $arguments:tt) => {
        $crate::for_each_key!(@ $function $arguments, bool, u8, i8, u16, i16, u32, i32, u64, i64, u128, i128, half::f16, half::bf16, f32, f64);
    };
    (@ $function:ident $arguments:tt, $($key:ty),*) => {
        $($function::<$key> $arguments;)*
    };
}

/// Numbers that crowd around zero, as normal ones do.
pub fn bell_shaped(rng: &mut Rng, len: usize) -> Vec<f64> {
    (0..len).map(|_| (0..4).map(|_| rng.f64() - 0.5).sum()).collect()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pattern {
    Random,
    /// Half of the keys are extremes, zeros, infinities or NaNs.
    Special,
    Few,
    Equal,
    /// The AND of five random words.
    LowEntropy,
    /// Only the low ten bits vary.
    Small,
    /// One key fills nine tenths.
    Dominant,
    Sorted,
    Reversed,
    /// Sorted but for one key.
    AlmostSorted,
}

impl Pattern {
    pub const ALL: [Self; 10] = {
        use Pattern::*;
        [Random, Special, Few, Equal, LowEntropy, Small, Dominant, Sorted, Reversed, AlmostSorted]
    };

    pub fn random(rng: &mut Rng) -> Self {
        rng.choice(Self::ALL).unwrap()
    }

    pub fn keys<K: TestKey>(self, rng: &mut Rng, len: usize) -> Vec<K> {
        let few: [u128; 5] = std::array::from_fn(|_| rng.u128(..));
        let mut key = |_| match self {
            Self::Special if rng.bool() => K::special(rng),
            Self::Few => K::from_random(few[rng.usize(..5)]),
            Self::Equal => K::from_random(few[0]),
            Self::LowEntropy => K::from_random((0..5).fold(!0, |bits, _| bits & rng.u128(..))),
            Self::Small => K::from_random(rng.u128(..1024)),
            Self::Dominant if rng.u8(..10) > 0 => K::from_random(few[0]),
            _ => K::from_random(rng.u128(..)),
        };
        let mut keys: Vec<K> = (0..len).map(&mut key).collect();
        if matches!(self, Self::Sorted | Self::Reversed | Self::AlmostSorted) {
            keys.sort_by(|a, b| a.compare(b, Direction { descending: self == Self::Reversed, ..Direction::default() }));
        }
        if self == Self::AlmostSorted && len > 1 {
            let index = rng.usize(1..len);
            keys.swap(index - 1, index);
        }
        keys
    }
}
