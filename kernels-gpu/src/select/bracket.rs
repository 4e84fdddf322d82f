//! Radix select: finds the value at a given rank without sorting. A *window* is a range of values that is known to
//! contain it. Each pass counts the values in the window into a histogram, finds the bin that contains the rank, and
//! makes that bin the next window. With 2,048 bins, three passes settle 32 bits:
//!
//! ```text
//! rank 700    window             bin width    the rank is in    below    within
//! pass 1      0 .. 2^32          2^21         bin 3             650      90
//! pass 2      3·2^21 .. 4·2^21   2^10         bin 5             700      1
//! ```
//!
//! Here the second pass leaves one item, so the third isn't needed. The items within the window are the *candidates*. A
//! *bracket* is the state between passes: the window, and the numbers of items below it and within it.

use super::histogram::{Amount, Found, Window};
use crate::order::Bits;

/// What the passes so far have learned about the value at one rank.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bracket<B, T = u32> {
    /// The value lies in this window.
    pub window: Window<B>,
    /// The number of items below the window. In a top-p, the sum of their weights.
    pub below: T,
    /// The same for the items within the window, once a pass has counted them.
    pub within: T,
    /// In a cluster, how much of `below` and of `within` belongs to the blocks before this one: the block's offsets for
    /// the scatter. Other teams leave zeros here.
    pub earlier: [T; 2],
}

impl<B: Bits, T: Amount> Bracket<B, T> {
    /// The state before the first pass. The `window` contains all values.
    #[inline(always)]
    pub fn new(window: Window<B>) -> Self {
        Self { window, below: T::default(), within: T::default(), earlier: [T::default(); 2] }
    }

    /// After a pass that `found` a bin.
    #[inline(always)]
    pub fn narrowed(self, found: Found<T>) -> Self {
        let earlier = [self.earlier[0] + found.earlier[0], found.earlier[1]];
        Self { window: self.window.of_bin(found.bin), below: found.below, within: found.within, earlier }
    }

    /// The state after a pass that counted with [clamping](super::histogram::Bins::count_clamped) to a `window`, and
    /// `found` a bin. An end bin also counted the values beyond the window, so it is widened down to zero, or up to the
    /// `greatest` possible value.
    #[inline(always)]
    pub fn after_clamping(window: Window<B>, found: Found<T>, greatest: B) -> Self {
        let mut bracket = Self::new(window).narrowed(found);
        let Window { low, high } = &mut bracket.window;
        *low = if *low == window.low { B::ZERO } else { *low };
        *high = if *high == window.high { greatest } else { *high };
        bracket
    }

    /// Whether all candidates have one value.
    #[inline(always)]
    pub fn is_tied(self) -> bool {
        self.window.low == self.window.high
    }

    /// The number, or the weight, of the items below the window and within it.
    #[inline(always)]
    pub fn through(self) -> T {
        self.below + self.within
    }

    /// Runs `pass` at least once, and then until all candidates tie or the bracket `is_enough`.
    #[inline(always)]
    pub fn select(mut self, mut pass: impl FnMut(Self) -> Found<T>, is_enough: impl Fn(Self) -> bool) -> Self {
        loop {
            self = self.narrowed(pass(self));
            if self.is_tied() || is_enough(self) {
                return self;
            }
        }
    }
}
