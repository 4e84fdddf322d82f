//! Radix selection: finds the value at some rank without sorting. Each pass counts the values of a window into a histogram,
//! finds the bin that holds the rank, and makes that bin the next window. With 2,048 bins, three passes settle 32 bits:
//!
//! ```text
//! rank 700    window             bin width    the rank is in    below    within
//! pass 1      0 .. 2^32          2^21         bin 3             650      90
//! pass 2      3·2^21 .. 4·2^21   2^10         bin 5             700      1
//! ```
//!
//! Here the second pass leaves one item, so the third isn't needed. The items within the window are the *candidates*.

use super::histogram::{Amount, Found, Window};
use crate::order::Bits;

/// What is known of the value at some rank.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Bracket<B, T = u32> {
    /// It lies in here.
    pub window: Window<B>,
    /// The items below the window, or their weight.
    pub below: T,
    /// The same within it, once a pass has counted them.
    pub within: T,
    /// In a cluster, the earlier blocks' share of those two.
    pub earlier: [T; 2],
}

impl<B: Bits, T: Amount> Bracket<B, T> {
    /// Before the first pass, with a `window` that has all values.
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

    /// After a pass over a `window` that was [clamped](super::histogram::Bins::count_clamped), and `found` a bin. No value is above the
    /// `greatest`.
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

    /// What lies up to the window's end.
    #[inline(always)]
    pub fn through(self) -> T {
        self.below + self.within
    }

    /// Makes a `pass` or more, until the candidates are tied or the bracket `is_enough`.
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
