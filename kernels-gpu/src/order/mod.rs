//! Key encodings and comparators. Kernels compare keys with [`DeviceOrder::is_less`], or by the codes of a
//! [`RadixOrder`].
//!
//! A key has up to three forms. It is *stored* in global memory as the user's bits. On load it is *encoded*,
//! losslessly, into a form that is cheap to compare. Its *code* is an unsigned number that rises with the order and is
//! equal for ties, so it may lose information. For `f32` in descending order, with NaNs last:
//!
//! ```text
//! stored     2.0         0.0         -0.0        -2.0        NaN
//! encoded    -2.0        -0.0        0.0         2.0         NaN
//! code       0x40000000  0x80000000  0x80000000  0xC0000000  0xFFFFFFFF
//! ```

mod bits;
mod circle;
mod coding;
mod complex;
mod custom;
mod float;
mod integer;

pub use bits::Bits;
pub use coding::{Coding, FloatOrder, NumberKind, Ordering};
pub use complex::Complex;
pub use custom::{Comparator, Custom, MAX_KEY_BYTES, Predicate, Table};
pub use float::Float;
pub use integer::{Coded, Integer, Narrow};

/// An order on the keys in memory, with a lossless change of form that makes comparing cheap.
///
/// # Safety
/// `Stored` and `Key` have no padding and are valid for any bits. Kernels stay in bounds whatever `is_less` answers.
pub unsafe trait DeviceOrder: Copy {
    /// A key in global memory.
    type Stored: Copy;
    /// A key in registers and shared memory.
    type Key: Copy;

    /// A key that no other sorts after, which can serve as padding. Only an order in which ties have equal bits may
    /// give one.
    const GREATEST: Option<Self::Key> = None;
    /// Whether `is_less` may fail to be a strict weak order, as a user's may. Sorts then check that they keep every
    /// item.
    const MAY_BE_BROKEN: bool = false;
    /// Whether the order has *unusual* keys, such as NaNs, whose handling makes every comparison more expensive. Tiles
    /// without any then use [`Ordinary`].
    const HAS_UNUSUAL_KEYS: bool = false;
    /// Whether [`DeviceOrder::stand_in`] works, and is worth it wherever a key is compared many times.
    const HAS_STAND_INS: bool = false;

    /// Applied on load.
    fn encode(&self, stored: Self::Stored) -> Self::Key;
    /// Applied on store: the inverse of `encode`.
    fn decode(&self, key: Self::Key) -> Self::Stored;
    /// Whether `a` sorts strictly before `b`.
    fn is_less(&self, a: &Self::Key, b: &Self::Key) -> bool;

    /// Whether `key` is one of the unusual ones.
    #[inline(always)]
    fn is_unusual(&self, _key: &Self::Key) -> bool {
        false
    }
    /// `is_less`, when neither key is unusual.
    #[inline(always)]
    fn is_less_if_ordinary(&self, a: &Self::Key, b: &Self::Key) -> bool {
        self.is_less(a, b)
    }
    /// A substitute for any key, unusual or not: `is_less_if_ordinary` orders the substitutes as `is_less` orders their
    /// keys.
    #[inline(always)]
    fn stand_in(&self, key: Self::Key) -> Self::Key {
        key
    }
}

/// [`array::map`] written out, since on the device that may stay a loop over local memory.
#[inline(always)]
fn each<T, U>([a, b, c, d]: [T; 4], change: impl Fn(T) -> U) -> [U; 4] {
    [change(a), change(b), change(c), change(d)]
}

/// An order in which each key has an unsigned code, as a radix sort needs. Codes rise with the keys, and are equal for
/// ties. An order may use only a range of a key's bits. Some methods require one that uses *all bits*.
pub trait RadixOrder: DeviceOrder {
    /// At least 32 bits, and as large as a key on chip.
    type Code: Bits;
    /// See [`Self::rough_codes`].
    const ROUGH_SHIFT: u32 = 0;

    /// The key's code.
    fn code(&self, key: &Self::Key) -> Self::Code;
    /// No code is greater.
    #[inline(always)]
    fn greatest_code(&self) -> Self::Code {
        Self::Code::MAX
    }
    /// The codes of four stored keys, which may be cheaper together. This and the next three methods require all bits.
    #[inline(always)]
    fn codes_of(&self, keys: [Self::Stored; 4]) -> [Self::Code; 4] {
        each(keys, |key| self.code(&self.encode(key)))
    }
    /// The same for one key.
    #[inline(always)]
    fn code_of(&self, key: Self::Stored) -> Self::Code {
        self.codes_of([key; 4])[0]
    }
    /// A test of whether keys' codes are at most `bound`, which is at most the greatest. It may be cheaper than the
    /// codes.
    #[inline(always)]
    fn are_at_most(&self, bound: Self::Code) -> impl Fn([Self::Stored; 4]) -> [bool; 4] {
        move |keys| each(self.codes_of(keys), |code| code <= bound)
    }
    /// *Rough codes*: numbers that rise with the keys and may be cheaper than the codes, but may differ between keys
    /// that tie. The caller shifts out their lowest [`Self::ROUGH_SHIFT`] bits.
    #[inline(always)]
    fn rough_codes(&self, keys: [Self::Stored; 4]) -> [Self::Code; 4] {
        self.codes_of(keys)
    }
    /// The code of the key that has this rough code.
    #[inline(always)]
    fn code_of_rough(&self, rough: Self::Code) -> Self::Code {
        rough
    }
    /// Whether only equal bits tie.
    fn is_lossless(&self) -> bool;
    /// Whether a key with other bits may have the same code as this one. If not, its ties are identical, and their
    /// order can't be observed.
    #[inline(always)]
    fn may_tie_with_other_bits(&self, _key: &Self::Key) -> bool {
        !self.is_lossless()
    }
    /// A key with this code, or `None` if the order can't rebuild one. It requires all bits. Every order with codes of
    /// 32 bits can.
    #[inline(always)]
    fn key_with(&self, _code: Self::Code) -> Option<Self::Key> {
        None
    }
    /// [`Self::key_with`], but only where that key is known to be the only one with this code.
    #[inline(always)]
    fn only_key_with(&self, code: Self::Code) -> Option<Self::Key> {
        self.key_with(code).filter(|key| !self.may_tie_with_other_bits(key))
    }
}

/// The cheaper form of an order, for keys none of which is [unusual](DeviceOrder::is_unusual).
#[derive(Clone, Copy)]
pub struct Ordinary<'a, O>(pub &'a O);

// SAFETY: the types are those of `O`.
unsafe impl<O: DeviceOrder> DeviceOrder for Ordinary<'_, O> {
    type Stored = O::Stored;
    type Key = O::Key;

    #[inline(always)]
    fn encode(&self, stored: O::Stored) -> O::Key {
        self.0.encode(stored)
    }
    #[inline(always)]
    fn decode(&self, key: O::Key) -> O::Stored {
        self.0.decode(key)
    }
    #[inline(always)]
    fn is_less(&self, a: &O::Key, b: &O::Key) -> bool {
        self.0.is_less_if_ordinary(a, b)
    }
}
