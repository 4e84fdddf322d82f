//! Key encodings and comparators. Every comparison in every kernel goes through [`KeyOrder::is_less`].

mod bits;
mod coding;
mod custom;
mod float;
mod integer;

pub use bits::Bits;
pub use coding::{Coding, FloatOrder, Number, Ordering};
pub use custom::{Comparator, Custom, MAX_KEY_BYTES, Predicate, Table};
pub use float::{Complex, Float, Total};
pub use integer::{Integer, Narrow};

/// An order on the keys in memory, with a lossless change of form that makes comparing cheap.
///
/// # Safety
/// `Stored` and `Key` have no padding and are valid for any bits. Kernels stay in bounds whatever `is_less` answers.
pub unsafe trait KeyOrder: Copy {
    /// A key in global memory.
    type Stored: Copy;
    /// A key in registers and shared memory.
    type Key: Copy;

    /// Applied on load.
    fn encode(&self, stored: Self::Stored) -> Self::Key;
    /// Applied on store: the inverse of `encode`.
    fn decode(&self, key: Self::Key) -> Self::Stored;
    /// Whether `a` sorts strictly before `b`.
    fn is_less(&self, a: &Self::Key, b: &Self::Key) -> bool;
}
