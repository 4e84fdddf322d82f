//! Key encodings and comparators. Kernels compare keys with [`DeviceOrder::is_less`], or by the codes of a [`RadixOrder`].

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

    /// If keys that tie are the same bits: a key that none sorts after.
    const GREATEST: Option<Self::Key> = None;
    /// Whether `is_less` may be no order, as a user's may. Sorts then check that they keep every item.
    const MAY_BE_BROKEN: bool = false;
    /// Whether some keys, such as NaNs, make every comparison dearer. Tiles without any then use [`Ordinary`].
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
    /// A value that `is_less_if_ordinary` orders as `is_less` orders the key, however unusual that is.
    #[inline(always)]
    fn stand_in(&self, key: Self::Key) -> Self::Key {
        key
    }
}

/// [`array::map`], which on the device may stay a loop over local memory.
#[inline(always)]
fn each<T, U>([a, b, c, d]: [T; 4], change: impl Fn(T) -> U) -> [U; 4] {
    [change(a), change(b), change(c), change(d)]
}

/// An order in which each key has an unsigned code. Codes rise with the keys, and are equal for ties.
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
    /// The codes of four keys, which may be cheaper together. For this and the next three, all bits must count.
    #[inline(always)]
    fn codes_of(&self, keys: [Self::Stored; 4]) -> [Self::Code; 4] {
        each(keys, |key| self.code(&self.encode(key)))
    }
    /// The same for one key.
    #[inline(always)]
    fn code_of(&self, key: Self::Stored) -> Self::Code {
        self.codes_of([key; 4])[0]
    }
    /// A test of whether keys' codes are at most `bound`, which is at most the greatest. It may be cheaper than the codes.
    #[inline(always)]
    fn are_at_most(&self, bound: Self::Code) -> impl Fn([Self::Stored; 4]) -> [bool; 4] {
        move |keys| each(self.codes_of(keys), |code| code <= bound)
    }
    /// Numbers that rise with the keys, and may be cheaper than the codes, but may differ for ties. Their lowest
    /// [`Self::ROUGH_SHIFT`] bits are yet to be shifted out.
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
    /// Whether a key with other bits may have the same code. If not, the order among its ties doesn't show.
    #[inline(always)]
    fn may_tie_with_other_bits(&self, _key: &Self::Key) -> bool {
        !self.is_lossless()
    }
    /// A key with this code, if all bits count. Every order with codes of one word has that.
    #[inline(always)]
    fn key_with(&self, _code: Self::Code) -> Option<Self::Key> {
        None
    }
    /// The key with this code, where it is easy to tell that no other bits have it.
    #[inline(always)]
    fn only_key_with(&self, code: Self::Code) -> Option<Self::Key> {
        self.key_with(code).filter(|key| !self.may_tie_with_other_bits(key))
    }
}

/// An order, for keys none of which is unusual.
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
