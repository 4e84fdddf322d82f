//! Monotone maps from codes to digits.

use super::FAN;
use crate::order::Bits;
use crate::simt::{Shared, multiply_high};

/// Spreads a range of codes evenly over the numbers below some bound.
#[derive(Clone, Copy)]
pub struct Scale<B> {
    low: B,
    high: B,
    shift: u32,
    factor: u32,
}

impl<B: Bits> Scale<B> {
    /// `low` is at most `high`, and `bound` is in `1..2^31`. If the range has no more codes than that, each gets its own
    /// number.
    #[inline(always)]
    pub fn new(low: B, high: B, bound: u32) -> Self {
        let shift = high.wrapping_sub(low).leading_zeros().min(B::BITS - 1);
        let scale = Self { low, high, shift, factor: 0 };
        let step = 1u64 << (shift + 32).saturating_sub(B::BITS).min(31);
        Self { factor: ((u64::from(bound) << 32) / (u64::from(scale.fraction(high)) + step)) as u32, ..scale }
    }

    /// The top 32 bits of the code's distance from the low end.
    #[inline(always)]
    fn fraction(&self, code: B) -> u32 {
        ((code.wrapping_sub(self.low) << self.shift) >> (B::BITS - 32)).widen() as u32
    }

    /// The number of a code that lies in the range.
    #[inline(always)]
    pub fn of_inner(&self, code: B) -> u32 {
        multiply_high(self.fraction(code), self.factor)
    }

    /// The number of any code. Those outside the range go with its ends.
    #[inline(always)]
    pub fn of(&self, code: B) -> u32 {
        self.of_inner(code.max(self.low).min(self.high))
    }
}

/// Up to 255 rising codes in shared memory. A code's digit is the number of them that lie below it.
#[derive(Clone, Copy)]
pub struct Splitters<B>(pub Shared<B>);

impl<B: Bits> Splitters<B> {
    /// The slot of the splitter with this rank, from 0. The search tree lies level by level, so that its upper levels
    /// have no bank conflicts. The last rank, which is no splitter, gets the spare slot 0.
    #[inline(always)]
    pub fn slot(rank: u32) -> u32 {
        ((FAN + rank + 1) >> ((rank + 1).trailing_zeros() + 1)) * u32::from(rank < FAN - 1)
    }

    /// # Safety
    /// A barrier follows the writing of all slots.
    #[inline(always)]
    pub unsafe fn of(self, code: B) -> u32 {
        let mut node = 1;
        for _ in 0..FAN.ilog2() {
            // SAFETY: the node is below `FAN`.
            node = 2 * node + u32::from(unsafe { self.0.at(node).load() } < code);
        }
        node - FAN
    }
}

/// The least code in `low..=high` that passes `test`, which `high` does and which stays true from there on.
#[inline(always)]
pub fn least_code<B: Bits>(mut low: B, mut high: B, test: impl Fn(B) -> bool) -> B {
    while low < high {
        let middle = high.wrapping_sub(high.wrapping_sub(low) >> 1).previous();
        (low, high) = if test(middle) { (low, middle) } else { (middle.next(), high) };
    }
    low
}
