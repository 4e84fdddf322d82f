//! What a round needs of an order. This module implements it for orders with codes, and the [sample
//! sort](crate::sample_sort) for comparators.

use super::choose::Sample;
use super::digit::{Digit, SplitterRoom, TileInBucket};
use super::level::Level;
use super::{digit, fit};
use crate::block::Span;
use crate::order::{Bits, DeviceOrder, Integer, RadixOrder};
use crate::radix::held::HeldKeys;
use crate::simt::Shared;
use crate::simt::warp;
use crate::thread::Shaped;

/// The largest key that rounds can sort.
pub const MOST_KEY_BYTES: usize = 16;

/// If this many lanes have the same digit, their atomics would queue for longer than voting takes.
const CROWDED_LANES: u32 = 8;

/// A way to split buckets by a digit that rises with the keys.
pub trait Splitting: DeviceOrder {
    /// The order of its splitters.
    type Splitters: DeviceOrder;
    /// The type of the codes in a bucket's [`Digit`]. A comparator's is a placeholder.
    type DigitBits: Bits;
    /// What a thread keeps of a digit that its block has loaded.
    type Loaded;

    /// The order of its splitters.
    fn splitters(&self) -> Self::Splitters;

    /// What a key is as a splitter: its code, or itself.
    fn as_splitter(&self, key: Self::Stored) -> <Self::Splitters as DeviceOrder>::Key;

    /// Chooses and writes the digit of the sample's bucket, and returns its fan-out.
    ///
    /// # Safety
    /// All threads of the block call this.
    unsafe fn fit_digit(&self, sample: Sample<Self>) -> u32;

    /// Loads the digit of a tile's bucket, while the loads of the tile's items are in flight. It may contain a barrier.
    ///
    /// # Safety
    /// All threads of the block call this, and there are at least 256. A barrier follows any earlier use of the `room`.
    unsafe fn load_digit(level: &Level, tile: TileInBucket, room: Shared<SplitterRoom>) -> Self::Loaded;

    /// Sets the digits of the `held` keys, which stay below the fan-out.
    ///
    /// # Safety
    /// All lanes of the warp call this, once the digit is `loaded`.
    unsafe fn find_digits<S: Shaped>(
        &self,
        loaded: Self::Loaded,
        tile: TileInBucket,
        room: Shared<SplitterRoom>,
        held: &mut HeldKeys<Self::Key, S>,
    );

    /// Whether a warp of keys without values must take its slots by voting, which is stable, and not with atomics.
    ///
    /// # Safety
    /// The whole warp calls this.
    #[inline(always)]
    unsafe fn needs_votes<S: Shaped>(&self, _held: &HeldKeys<Self::Key, S>, _span: Span) -> bool {
        true
    }
}

impl<O: RadixOrder> Splitting for O {
    type Splitters = Integer<O::Code>;
    type DigitBits = O::Code;
    type Loaded = Digit<O::Code>;

    #[inline(always)]
    fn splitters(&self) -> Self::Splitters {
        Integer::ASCENDING
    }

    #[inline(always)]
    fn as_splitter(&self, key: O::Stored) -> O::Code {
        self.code(&self.encode(key))
    }

    #[inline(always)]
    unsafe fn fit_digit(&self, sample: Sample<Self>) -> u32 {
        // SAFETY: all threads of the block call this.
        unsafe { fit::fit_digit(self, sample) }
    }

    #[inline(always)]
    unsafe fn load_digit(level: &Level, tile: TileInBucket, room: Shared<SplitterRoom>) -> Self::Loaded {
        // SAFETY: all threads of the block, at least 256, call this, after a barrier that frees the room.
        unsafe { digit::load_digit(level, tile, room) }
    }

    #[inline(always)]
    unsafe fn find_digits<S: Shaped>(
        &self,
        loaded: Self::Loaded,
        tile: TileInBucket,
        room: Shared<SplitterRoom>,
        held: &mut HeldKeys<O::Key, S>,
    ) {
        // SAFETY: all lanes of the warp call this, after `load_digit`.
        unsafe { digit::find_digits(self, loaded, tile, room, held) }
    }

    /// It must if the order of ties would show in the output, or if spare slots must stay last. It also should if
    /// atomics would be slower.
    #[inline(always)]
    unsafe fn needs_votes<S: Shaped>(&self, held: &HeldKeys<O::Key, S>, span: Span) -> bool {
        let mut order_shows = !span.fills_warp(held.count);
        // SAFETY: all lanes of the warp vote and shuffle, and steps stay below the count.
        unsafe {
            held.count.for_each(|step| order_shows |= self.may_tie_with_other_bits(&held.keys.get(step)));
            let digit = held.digit(0);
            warp::any(order_shows) || warp::ballot(digit == warp::shuffle(digit, 0)).count_ones() >= CROWDED_LANES
        }
    }
}
