//! A set of positions, which says in a few reads whether any lies in a given interval, however long that is.
//!
//! It is a tree of bitmaps. The lowest has a bit for each position, and each higher one a bit for each word of the one
//! below that isn't zero. With words of 4 bits in place of 64, and the positions 1, 2 and 13:
//!
//! ```text
//! level 1    1    0    0    1
//! level 0    0110 0000 0000 0100
//! ```
//!
//! Nothing lies between 2 and 13: not in the rest of their own words, and as level 1 shows, not in the words between.

use crate::simt::Global;

/// A word has `2^WORD_LOG` bits.
const WORD_LOG: u32 = 6;

/// One level of the tree, followed in memory by all higher levels. An empty set is all zeros.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PositionSet {
    /// [`Self::words_for`] words.
    pub words: Global<u64>,
    /// The greatest position that the set can hold.
    pub last: u64,
}

#[inline(always)]
fn bit_of(position: u64) -> u64 {
    1 << (position % (1 << WORD_LOG))
}

impl PositionSet {
    /// The number of words in all levels of a set for the positions `0..=last`.
    pub fn words_for(last: u64) -> u64 {
        let words = (last >> WORD_LOG) + 1;
        if words == 1 { 1 } else { words + Self::words_for(last >> WORD_LOG) }
    }

    #[inline(always)]
    fn word_of(self, position: u64) -> Global<u64> {
        self.words.at(position >> WORD_LOG)
    }

    /// The next level: the set of the indices of this level's words that aren't zero.
    #[inline(always)]
    fn above(self) -> Self {
        Self { words: self.word_of(self.last).at(1), last: self.last >> WORD_LOG }
    }

    /// Adds a position, and returns whether it is new.
    ///
    /// # Safety
    /// `position <= last`, and other threads do nothing but insert.
    #[inline(always)]
    pub(super) unsafe fn insert(mut self, mut position: u64) -> bool {
        // SAFETY: `position <= last` holds at each level, and the loop ends at the top level, which has one word. All
        // accesses are atomic.
        unsafe {
            let mut before = self.word_of(position).atomic_fetch_or(bit_of(position));
            let is_new = before & bit_of(position) == 0;
            // Only the first thread to set a bit in a word goes up a level, so the few words at the top see few
            // atomics.
            while before == 0 && self.last >> WORD_LOG != 0 {
                self = self.above();
                position >>= WORD_LOG;
                before = self.word_of(position).atomic_fetch_or(bit_of(position));
            }
            is_new
        }
    }

    /// Whether the set has a position strictly between `low` and `high`.
    ///
    /// # Safety
    /// `low < high <= last`, and no thread is inserting.
    #[inline(always)]
    pub(super) unsafe fn has_any_between(mut self, mut low: u64, mut high: u64) -> bool {
        loop {
            // SAFETY: `low < high <= last` holds at each level, and no thread is writing. At the top level both share a
            // word, which ends the loop.
            let (above_low, below_high) = unsafe {
                (
                    self.word_of(low).load() & (bit_of(low) << 1).wrapping_neg(),
                    self.word_of(high).load() & (bit_of(high) - 1),
                )
            };
            if low >> WORD_LOG == high >> WORD_LOG {
                return above_low & below_high != 0;
            }
            if above_low | below_high != 0 {
                return true;
            }
            self = self.above();
            low >>= WORD_LOG;
            high >>= WORD_LOG;
        }
    }
}
