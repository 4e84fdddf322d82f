//! An item as selection ranks it: by its code, and then by its index.

use core::marker::PhantomData;

use crate::order::{Bits, DeviceOrder};

/// A code with its index. It is packed so that wide codes waste no shared memory.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub struct Ranked<B> {
    pub index: u32,
    pub code: B,
}

impl<B: Bits> Ranked<B> {
    /// Ranks after every item.
    pub const NONE: Self = Self { index: u32::MAX, code: B::MAX };

    #[inline(always)]
    pub fn is_before(self, other: Self) -> bool {
        let code = self.code;
        let other_code = other.code;
        if B::BITS == 32 {
            let joined = |code: B, index: u32| (code.widen() as u64) << 32 | u64::from(index);
            return joined(code, self.index) < joined(other_code, other.index);
        }
        (code < other_code) | ((code == other_code) & (self.index < other.index))
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.or(other, other.is_before(self))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.or(other, self.is_before(other))
    }

    #[inline(always)]
    fn or(self, other: Self, is_other: bool) -> Self {
        Self {
            index: if is_other { other.index } else { self.index },
            code: if is_other { other.code } else { self.code },
        }
    }
}

/// Orders [`Ranked`] items for the merge sort.
#[derive(Clone, Copy)]
pub struct ByRank<B>(pub PhantomData<B>);

// SAFETY: the items are plain integers, packed.
unsafe impl<B: Bits> DeviceOrder for ByRank<B> {
    type Stored = Ranked<B>;
    type Key = Ranked<B>;

    #[inline(always)]
    fn encode(&self, item: Ranked<B>) -> Ranked<B> {
        item
    }
    #[inline(always)]
    fn decode(&self, item: Ranked<B>) -> Ranked<B> {
        item
    }
    #[inline(always)]
    fn is_less(&self, a: &Ranked<B>, b: &Ranked<B>) -> bool {
        a.is_before(*b)
    }
}
