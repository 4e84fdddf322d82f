//! Turns ranks into a permutation. A broken order can give two items one rank, and the later then takes a free place instead.

use crate::access::addresses;
use crate::simt::{Global, thread};

/// A bit for each place.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Claims {
    /// The bits.
    pub words: Global<u64>,
    /// The number of those words.
    pub len: u64,
}

addresses!(Claims: words);

impl Claims {
    /// # Safety
    /// The whole grid calls this, in a launch that claims nothing.
    #[inline(always)]
    pub(crate) unsafe fn clear(self) {
        // SAFETY: each word has one thread.
        thread::for_each_index(self.len, |word| unsafe { self.words.at(word).store(0) });
    }

    /// Takes the first free position from the `wanted` one on, going round the `segment`.
    ///
    /// # Safety
    /// The bits were cleared, and there are no more calls for the segment than it has positions.
    #[inline(always)]
    pub(crate) unsafe fn take(self, mut wanted: u64, segment: core::ops::Range<u64>) -> u64 {
        loop {
            let bit = wanted % 64;
            // SAFETY: the position is in the segment, and only atomics touch the bits.
            let taken = unsafe { self.words.at(wanted / 64).atomic_fetch_or(1 << bit) } >> bit;
            if taken & 1 == 0 {
                return wanted;
            }
            wanted += u64::from(taken.trailing_ones());
            wanted = if wanted < segment.end { wanted } else { segment.start };
        }
    }
}
