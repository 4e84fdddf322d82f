//! The shared memory of the finish, and its histogram, which has about one bin for each item.
//!
//! Each slot has an item and a word. The words serve in turn as the differences of the gather, as the bins' counters, and as the
//! [marks](super::mark).

use core::marker::PhantomData;

use super::gather::{Gather, GatherRoom};
use super::mark::{Estimate, Mark, Ticketed, fine_bits};
use crate::block::{Span, exclusive_sum};
use crate::order::{Bits, RadixOrder};
use crate::radix::FAN;
use crate::radix::tuning::{FinishShape, finish_shape};
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{WARP, warp_id};
use crate::simt::{Shared, opaque, reciprocal};
use crate::thread::{Count, Registers, Tag, Tile};
use crate::{shared_array, shared_field};

/// Slots for each thread.
pub const ITEMS: usize = finish_shape(0).most() as usize;

/// Slots for each warp.
pub const WARP_SLOTS: u32 = WARP * ITEMS as u32;

/// Words after the last slot's. The first of them follows every mark.
const SPARE_WORDS: u32 = 4;

/// Shared memory starts with this. Then come the words, and last the tile.
#[repr(C)]
struct SharedLayout {
    gather: GatherRoom,
    /// A bit for each slot while the bucket is gathered, and then an entry for each crowded bin.
    heads_or_crowds: [[u32; 4]; FAN as usize],
    room_for_sum: [u32; WARP as usize],
    /// The [`Extent`] of the whole bucket.
    extent: [u32; 2],
    /// The most items in a bin, and in one that isn't crowded.
    fullest: [u32; 2],
    padding: [u32; 3],
    before_marks: Mark,
}

/// Shared memory for a block.
#[inline(always)]
pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
    let slots = threads * ITEMS as u32;
    size_of::<SharedLayout>() as u32 + 4 * (slots + SPARE_WORDS) + slots * item_bytes
}

/// The most items that this block can sort at once.
#[inline(always)]
pub fn capacity() -> u32 {
    block_dim() * ITEMS as u32
}

#[inline(always)]
pub fn gather() -> Gather {
    Gather { room: shared_field!(SharedLayout, gather), heads: crowds().cast(), differences: counter(0) }
}

#[inline(always)]
pub fn crowds() -> Shared<[u32; 4]> {
    shared_array!(SharedLayout, heads_or_crowds)
}

#[inline(always)]
pub fn room_for_sum() -> Shared<u32> {
    shared_array!(SharedLayout, room_for_sum)
}

#[inline(always)]
pub fn bucket_extent() -> Shared<u32> {
    shared_array!(SharedLayout, extent)
}

#[inline(always)]
pub fn fullest() -> Shared<u32> {
    shared_array!(SharedLayout, fullest)
}

#[inline(always)]
pub fn fullest_uncrowded() -> Shared<u32> {
    fullest().at(1)
}

#[inline(always)]
pub fn counter(bin: u32) -> Shared<u32> {
    Shared::after::<SharedLayout>().at(bin)
}

#[inline(always)]
pub fn marks() -> Shared<Mark> {
    counter(0).cast()
}

/// The words of the thread's own consecutive slots.
#[inline(always)]
pub fn my_words() -> Shared<[u32; ITEMS]> {
    counter(0).cast().at(opaque(thread_idx()))
}

/// Prepares for a bucket.
///
/// # Safety
/// The whole block calls this, and barriers come before and after.
#[inline(always)]
pub unsafe fn reset() {
    if thread_idx() == 0 {
        // SAFETY: the caller's contract.
        unsafe {
            shared_field!(SharedLayout, extent).store([0; 2]);
            shared_field!(SharedLayout, fullest).store([0; 2]);
            shared_field!(SharedLayout, before_marks).store(Mark::NONE);
        }
    }
}

/// How far `code` lies above `base`, or below it, in [`Bits::UNIT`]s. It rises with the code, is zero only for the base, and is
/// exact up to 2^24. So one word stands for a code of any width, and one atomic finds the extent of many.
#[inline(always)]
pub fn distance<B: Bits>(code: B, base: B) -> f32 {
    let magnitude = if code < base { base.wrapping_sub(code) } else { code.wrapping_sub(base) }.magnitude();
    if code < base { -magnitude } else { magnitude }
}

/// How far some codes reach below their base, and above it. In shared memory it is two words, which rise as the floats do.
#[derive(Clone, Copy)]
pub struct Extent {
    pub below: f32,
    pub above: f32,
}

impl Extent {
    #[inline(always)]
    pub fn from_words([below, above]: [u32; 2]) -> Self {
        Self { below: f32::from_bits(below), above: f32::from_bits(above) }
    }

    /// The distance from the least code to the greatest.
    #[inline(always)]
    pub fn width(self) -> f32 {
        self.below + self.above
    }

    /// Spreads the codes evenly over so many `bins` from the `first`. The width isn't zero.
    #[inline(always)]
    pub fn spread_over(self, first: u32, bins: u32) -> Spread {
        let steps = bins << fine_bits();
        let first = Estimate::start_of(first).0;
        Spread { below: self.below, factor: steps as f32 * reciprocal(self.width()), first, last: first + steps - 1 }
    }
}

/// A rising map from distances to estimates. The least code gets the first bin, and the greatest the last.
#[derive(Clone, Copy)]
pub struct Spread {
    below: f32,
    factor: f32,
    first: u32,
    last: u32,
}

impl Spread {
    /// # Safety
    /// The distance lies in the extent.
    #[inline(always)]
    pub unsafe fn estimate(self, distance: f32) -> Estimate {
        // SAFETY: the product is between zero and about the number of steps.
        let step: u32 = unsafe { ((distance + self.below) * self.factor).to_int_unchecked() };
        Estimate((self.first + step).min(self.last))
    }

    /// Whether the estimates of different codes still differ without their lowest `bits` bits. Neighbouring codes must be a
    /// little more than that apart, for the sake of rounding and of the greatest code.
    #[inline(always)]
    pub fn keeps_apart<B: Bits>(self, bits: u32) -> bool {
        self.factor * B::UNIT >= ((1 << bits) + 1) as f32 + 0.25
    }
}

/// A `Word` for each of a thread's slots, which lie a warp apart.
pub type Each<Word, O, T> = Registers<Word, FinishShape<O, T>>;

/// The items that a block is sorting. A warp either has words for all of its slots, or has no items and does nothing.
///
/// # Safety
/// The whole block calls each `unsafe` method but [`Self::code`].
pub struct Bins<'a, O, T> {
    pub order: &'a O,
    /// The number of items: at least one, and at most the capacity.
    pub len: u32,
    tag: PhantomData<T>,
}

impl<'a, O: RadixOrder, T: Tag> Bins<'a, O, T> {
    #[inline(always)]
    pub fn new(order: &'a O, len: u32) -> Self {
        Self { order, len, tag: PhantomData }
    }

    #[inline(always)]
    pub fn tile(&self) -> Tile<O::Key, T> {
        Tile::at_offset(shared_bytes(block_dim(), 0))
    }

    #[inline(always)]
    pub fn steps(&self) -> Count<FinishShape<O, T>> {
        Count::most()
    }

    #[inline(always)]
    pub fn span(&self) -> Span {
        Span::new(0, self.len, thread_idx(), self.steps())
    }

    #[inline(always)]
    pub fn warp_has_items(&self) -> bool {
        opaque(warp_id()) * WARP_SLOTS < self.len
    }

    /// The slots of the warps that have items.
    #[inline(always)]
    pub fn slots(&self) -> u32 {
        self.len.next_multiple_of(WARP_SLOTS)
    }

    /// # Safety
    /// The slot has an item, which no thread is changing.
    #[inline(always)]
    pub unsafe fn code(&self, slot: u32) -> O::Code {
        // SAFETY: the caller's contract.
        self.order.code(&unsafe { self.tile().at(slot).load_head() })
    }

    /// Zeroes the counters. No other warp is reading the warp's words, and a barrier follows.
    #[inline(always)]
    pub unsafe fn clear(&self) {
        if self.warp_has_items() {
            // SAFETY: the caller's contract.
            unsafe { my_words().store([0; ITEMS]) };
        }
    }

    /// Counts an item into its bin, whose counter is cleared.
    #[inline(always)]
    pub unsafe fn count(&self, estimate: Estimate) -> Ticketed {
        // SAFETY: the bin belongs to a warp with items, and only atomics touch it until the next barrier.
        estimate.with_ticket(unsafe { counter(estimate.bin()).atomic_add(1) })
    }

    /// Replaces each counter with the sum of those before it, and of its own if `is_inclusive`. The [`fullest`] is raised to the
    /// greatest. A barrier comes before, and it ends with one.
    #[inline(always)]
    pub unsafe fn sum_counters(&self, is_inclusive: bool) {
        let mut total = 0;
        // SAFETY: the type's rule. Each thread changes only its own counters.
        unsafe {
            if self.warp_has_items() {
                let counts = my_words().load();
                fullest().atomic_max((0..ITEMS).fold(0, |fullest, bin| counts[bin].max(fullest)));
                total = (0..ITEMS).map(|bin| counts[bin]).sum();
            }
            let mut sum = exclusive_sum(total, room_for_sum());
            // There are no registers to keep the counts in meanwhile.
            if self.warp_has_items() {
                let mut words = my_words().load();
                for bin in 0..ITEMS {
                    let before = sum;
                    sum += words[bin];
                    words[bin] = if is_inclusive { sum } else { before };
                }
                my_words().store(words);
            }
            sync_threads();
        }
    }
}
