//! What a round needs of an order. One with codes has it here, and a comparator in the [sample sort](crate::sample_sort).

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

/// No larger key takes rounds.
pub const MOST_KEY_BYTES: usize = 16;

/// If this many lanes share a digit, their atomics would queue for longer than voting takes.
const CROWDED_LANES: u32 = 8;

/// A way to split buckets by a digit that rises with the keys.
pub trait Splitting: DeviceOrder {
    /// The order of its splitters.
    type Splitters: DeviceOrder;
    /// What a bucket's [`Digit`] has a range of.
    type DigitBits: Bits;
    /// What a thread keeps of a digit that its block has loaded.
    type Loaded;

    /// That order.
    fn splitters(&self) -> Self::Splitters;

    /// What a key is as a splitter: its code, or itself.
    fn as_splitter(&self, key: Self::Stored) -> <Self::Splitters as DeviceOrder>::Key;

    /// Writes the digit of the sample's bucket, and returns its number of values.
    ///
    /// # Safety
    /// The whole block calls this.
    unsafe fn fit_digit(&self, sample: Sample<Self>) -> u32;

    /// Loads a tile's digit, while its items are on their way. It may hold a barrier.
    ///
    /// # Safety
    /// The whole block calls this, and has at least 256 threads. A barrier follows any earlier use of the `room`.
    unsafe fn load_digit(level: &Level, tile: TileInBucket, room: Shared<SplitterRoom>) -> Self::Loaded;

    /// Sets the digits of the `held` keys, which stay below its number of values.
    ///
    /// # Safety
    /// Whole warps call this, once the digit is `loaded`.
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
        // SAFETY: the caller's contract.
        unsafe { fit::fit_digit(self, sample) }
    }

    #[inline(always)]
    unsafe fn load_digit(level: &Level, tile: TileInBucket, room: Shared<SplitterRoom>) -> Self::Loaded {
        // SAFETY: the caller's contract.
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
        // SAFETY: the caller's contract.
        unsafe { digit::find_digits(self, loaded, tile, room, held) }
    }

    /// It must if the order of ties would show, or if atomics would be slower.
    #[inline(always)]
    unsafe fn needs_votes<S: Shaped>(&self, held: &HeldKeys<O::Key, S>, span: Span) -> bool {
        let mut order_shows = !span.fills_warp(held.count);
        // SAFETY: all lanes are here, and steps stay below the count.
        unsafe {
            held.count.for_each(|step| order_shows |= self.may_tie_with_other_bits(&held.keys.get(step)));
            let digit = held.digit(0);
            warp::any(order_shows) || warp::ballot(digit == warp::shuffle(digit, 0)).count_ones() >= CROWDED_LANES
        }
    }
}
