//! Where a selection writes its items.

use crate::block::Arrays;
use crate::simt::warp::WARP;
use crate::simt::{Global, zeroed};

/// One row's part of the output arrays. A *place* is an offset from `start`.
#[derive(Clone, Copy)]
pub struct Destination {
    /// The keys and the indices. Either may be null.
    pub arrays: Arrays,
    /// The size of an index in bytes: 4, 8, or 0 if there are no indices.
    pub index_bytes: u32,
    /// The first item's position.
    pub start: u64,
}

impl Destination {
    /// The same arrays, starting this many `places` further on.
    #[inline(always)]
    pub fn after(self, places: u32) -> Self {
        Self { start: self.start + u64::from(places), ..self }
    }

    /// Writes one item's key and index, as far as the output has them.
    ///
    /// # Safety
    /// The destination has this place, which no other thread writes.
    #[inline(always)]
    pub unsafe fn put<Stored: Copy>(self, place: u32, key: Stored, index: u64) {
        // SAFETY: the caller's place is in bounds of each array that is present, and only this thread writes it.
        unsafe {
            if !self.arrays.keys.is_null() {
                self.arrays.keys.cast().at(self.start).near(place).store(key);
            }
            if self.index_bytes == 4 {
                self.arrays.values.cast().at(self.start).near(place).store(index as u32);
            }
            if self.index_bytes == 8 {
                self.arrays.values.cast().at(self.start).near(place).store(index);
            }
        }
    }

    /// Writes items to the places `first`, `first + 32` and so on, as long as they are below `first + len`. A warp's
    /// stores are then coalesced.
    ///
    /// # Safety
    /// As for [`Self::put`].
    #[inline(always)]
    pub unsafe fn put_strided<Stored: Copy, const N: usize>(
        self,
        first: u32,
        len: u32,
        keys: [Stored; N],
        indices: [u32; N],
    ) {
        #[inline(always)]
        unsafe fn store<T: Copy, const N: usize>(first: Global<T>, len: u32, item: impl Fn(usize) -> T) {
            for step in 0..N {
                if step as u32 * WARP < len {
                    // SAFETY: the offset is below `len`, so it is one of the places that the caller owns.
                    unsafe { first.at(step as u64 * u64::from(WARP)).store(item(step)) };
                }
            }
        }
        let Self { arrays, index_bytes, start } = self;
        // SAFETY: the caller's places are in bounds of each array that is present, and only this thread writes them.
        unsafe {
            if !arrays.keys.is_null() {
                store::<_, N>(arrays.keys.cast().at(start).near(first), len, |step| keys[step]);
            }
            if index_bytes == 4 {
                store::<_, N>(arrays.values.cast().at(start).near(first), len, |step| indices[step]);
            }
            if index_bytes == 8 {
                store::<_, N>(arrays.values.cast().at(start).near(first), len, |step| u64::from(indices[step]));
            }
        }
    }

    /// Puts a *blank*, a key of zero bits with an index of -1, in every `step`-th place of `first..end`.
    ///
    /// # Safety
    /// As for [`Self::put`].
    #[inline(always)]
    pub unsafe fn fill_with_blanks<Stored: Copy>(self, mut first: u32, end: u32, step: u32) {
        while first < end {
            // SAFETY: the place is below `end`, and is this thread's.
            unsafe { self.put::<Stored>(first, zeroed(), u64::MAX) };
            first += step;
        }
    }
}
