//! The types that sort without a comparator, and the types of indices.

use std::alloc::Layout;

use bytemuck::{NoUninit, Pod};
use warpsort_kernels::order::NumberKind;

use crate::error::{Error, Result};

pub(crate) mod sealed {
    pub trait Key {
        const NUMBER: super::NumberKind;
        const IS_COMPLEX: bool = false;
    }

    pub trait Weight {}

    pub trait Number {}

    pub trait Index {
        const LARGEST: u64;
        const SIGNED: bool;
    }
}

/// A type with built-in kernels: every integer, `bool`, `f32` and `f64`; `f16` and `bf16` with the `half` feature;
/// `Complex<f32>` and `Complex<f64>` with the `complex` feature.
#[diagnostic::on_unimplemented(note = "sort other types with a `Comparator`, passed to `by`")]
pub trait Key: sealed::Key + NoUninit {}

macro_rules! keys {
    ($number:expr, $complex:literal: $($key:ty),*) => {$(
        impl sealed::Key for $key {
            const NUMBER: NumberKind = $number;
            const IS_COMPLEX: bool = $complex;
        }
        impl Key for $key {}
    )*};
}

const F32: NumberKind = NumberKind::Float(f32::INFINITY.to_bits() as u64);
const F64: NumberKind = NumberKind::Float(f64::INFINITY.to_bits());

keys!(NumberKind::Unsigned, false: bool, u8, u16, u32, u64, u128, usize);
keys!(NumberKind::Signed, false: i8, i16, i32, i64, i128, isize);
keys!(F32, false: f32);
keys!(F64, false: f64);
#[cfg(feature = "half")]
keys!(NumberKind::Float(half::f16::INFINITY.to_bits() as u64), false: half::f16);
#[cfg(feature = "half")]
keys!(NumberKind::Float(half::bf16::INFINITY.to_bits() as u64), false: half::bf16);
#[cfg(feature = "complex")]
keys!(F32, true: num_complex::Complex<f32>);
#[cfg(feature = "complex")]
keys!(F64, true: num_complex::Complex<f64>);

/// A type that top-p accepts as weights: `f32` and `f64`, and `f16` and `bf16` with the `half` feature.
pub trait Weight: sealed::Weight + Key {}

macro_rules! weights {
    ($($weight:ty),*) => {$(
        impl sealed::Weight for $weight {}
        impl Weight for $weight {}
    )*};
}

weights!(f32, f64);
#[cfg(feature = "half")]
weights!(half::f16, half::bf16);

/// A value type that [`DeviceRuns::reduce`](crate::DeviceRuns::reduce) accepts: every integer, `f32` and `f64`, and
/// `f16` and `bf16` with the `half` feature.
pub trait Number: sealed::Number + Key {}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl sealed::Number for $number {}
        impl Number for $number {}
    )*};
}

numbers!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
#[cfg(feature = "half")]
numbers!(half::f16, half::bf16);

/// A run-time description of a built-in key type. The layers below the typed API know keys only by this description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KeyType {
    /// The size and the alignment of a key.
    pub layout: Layout,
    pub(crate) number: NumberKind,
    pub(crate) is_complex: bool,
    pub(crate) name: &'static str,
}

impl KeyType {
    /// Describes `K`.
    pub fn of<K: Key>() -> Self {
        Self {
            layout: Layout::new::<K>(),
            number: K::NUMBER,
            is_complex: K::IS_COMPLEX,
            name: std::any::type_name::<K>(),
        }
    }

    pub(crate) fn bytes(self) -> usize {
        self.layout.size()
    }
}

/// A type for indices and offsets: `u32`, `i32`, `u64`, `i64` or `usize`.
pub trait Index: sealed::Index + Pod {}

macro_rules! indices {
    ($($index:ty),*) => {$(
        impl sealed::Index for $index {
            const LARGEST: u64 = <$index>::MAX as u64;
            const SIGNED: bool = <$index>::MIN != 0;
        }
        impl Index for $index {}
    )*};
}

indices!(u32, i32, u64, i64, usize);

/// A run-time description of an [`Index`] type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct IndexType {
    pub(crate) layout: Layout,
    pub(crate) largest: u64,
    pub(crate) is_signed: bool,
    name: &'static str,
}

impl IndexType {
    /// Describes `I`.
    pub fn of<I: Index>() -> Self {
        Self { layout: Layout::new::<I>(), largest: I::LARGEST, is_signed: I::SIGNED, name: std::any::type_name::<I>() }
    }

    /// Fails unless the type can hold this index.
    pub(crate) fn holds(self, index: usize) -> Result<()> {
        let largest = index as u64;
        if largest <= self.largest { Ok(()) } else { Err(Error::IndexTooNarrow { index_type: self.name, largest }) }
    }
}
