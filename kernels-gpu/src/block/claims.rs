//! Makes sure that computed ranks form a permutation. A comparator that is not a strict weak order can give two items
//! the same rank. So each item claims its output position in a bitmap, and takes the next free one if that is taken.

use crate::access::addresses;
use crate::simt::{Global, thread};

/// A bitmap of the output positions that are taken.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Claims {
    /// The bits.
    pub words: Global<u64>,
    /// The length of `words`.
    pub len: u64,
}

addresses!(Claims: words);

impl Claims {
    /// # Safety
    /// All threads of the grid call this, in a launch that claims nothing.
    #[inline(always)]
    pub(crate) unsafe fn clear(self) {
        // SAFETY: each index is below `len`, and goes to one thread.
        thread::for_each_index(self.len, |word| unsafe { self.words.at(word).store(0) });
    }

    /// Claims the first free position from `wanted` on, wrapping around at the end of the `segment`.
    ///
    /// # Safety
    /// An earlier launch cleared the bits. `wanted` is in the segment, which gets no more calls than it has positions.
    #[inline(always)]
    pub(crate) unsafe fn take(self, mut wanted: u64, segment: core::ops::Range<u64>) -> u64 {
        loop {
            let bit = wanted % 64;
            // SAFETY: the position is in the segment, and only atomics touch the bits.
            let taken = unsafe { self.words.at(wanted / 64).atomic_fetch_or(1 << bit) } >> bit;
            if taken & 1 == 0 {
                return wanted;
            }
            // Skip the positions that this word shows to be taken.
            wanted += u64::from(taken.trailing_ones());
            wanted = if wanted < segment.end { wanted } else { segment.start };
        }
    }
}
