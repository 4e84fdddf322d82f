//! The shared memory of the finish, and its histogram, which has about one bin for each item.
//!
//! Each slot has an item and a 32-bit *word*. The words serve first as the differences of the gather, then as the bins'
//! counters, and last as the [marks](super::mark).

use core::marker::PhantomData;

use super::crowds::Crowd;
use super::gather::{Gather, GatherRoom};
use super::mark::{Estimate, Mark, Ticketed};
use crate::block::{Span, exclusive_sum};
use crate::order::{Bits, RadixOrder};
use crate::radix::tuning::{FinishShape, finish_shape};
use crate::simt::thread::{block_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{WARP, sync_warp, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Registers, Slot, Tag, Tile};
use crate::{shared_array, shared_field};

/// Slots for each thread.
pub const ITEMS: usize = finish_shape(0).most() as usize;

/// Slots for each warp.
pub const WARP_SLOTS: u32 = WARP * ITEMS as u32;

/// Words after the last slot's. They leave room for the [`Mark::NONE`] that follows the marks, and keep the alignment.
const SPARE_WORDS: u32 = 4;

/// A bin with more items than this is a [crowd](super::crowds).
pub const CROWDED: u32 = WARP;

/// Once a bucket has a bin above [`CROWDED`], any bin with more items than this is treated as a crowd too. The limit is
/// lower for the widest items, which are so slow to swap that it pays to give them new estimates.
#[inline(always)]
pub const fn least_crowd(item_bytes: u32) -> u32 {
    if item_bytes >= 16 { CROWDED / 4 } else { CROWDED }
}

/// Shared memory starts with this. Then come the words, the [`crowds`] and the tile.
///
/// Every byte counts: the rest of the multiprocessor's memory is the L1 cache, which buffers the block's loads.
#[repr(C)]
struct SharedLayout {
    gather: GatherRoom,
    room_for_sum: [u32; WARP as usize],
    /// A dummy entry for items outside any crowd. Its address is below those of all real entries.
    no_crowd: Crowd,
    /// For each 32 bits of a code, from the top: those of the least code, and those of the greatest. The least is
    /// stored inverted, so that `atomic_max` finds both.
    range: [[u32; 2]; 4],
    /// Where the bucket's parent starts.
    origin: u64,
    /// The most items in a bin.
    fullest: u32,
    /// A [`Mark::NONE`] just before the first mark, so that every mark has a predecessor.
    before_marks: Mark,
}

/// Shared memory for a block.
#[inline(always)]
pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
    let slots = threads * ITEMS as u32;
    size_of::<SharedLayout>() as u32
        + 4 * (slots + SPARE_WORDS)
        + slots / least_crowd(item_bytes) * size_of::<Crowd>() as u32
        + slots * item_bytes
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

/// The table of crowds, with an entry for every [`least_crowd`] slots. While the bucket is gathered, this memory holds
/// the gather's heads.
#[inline(always)]
pub fn crowds() -> Shared<Crowd> {
    counter(capacity() + SPARE_WORDS).cast()
}

#[inline(always)]
pub fn no_crowd() -> Shared<Crowd> {
    shared_field!(SharedLayout, no_crowd)
}

/// # Safety
/// A barrier follows the [`reset`].
#[inline(always)]
pub unsafe fn origin() -> u64 {
    // SAFETY: a barrier separates the write in `reset` from this read.
    unsafe { shared_field!(SharedLayout, origin).load() }
}

/// The least and the greatest code in the block, from those of each thread, and whether any thread's `vote` is true. It
/// ends with a barrier.
///
/// Atomics compare 32 bits at a time, from the top. A thread whose code has lost on a higher word offers zero for the
/// lower ones. ptxas combines a warp's atomics into one.
///
/// # Safety
/// All threads of the block call this, once for each [`reset`], after the barrier that follows it.
#[inline(always)]
pub unsafe fn range_and_any<B: Bits>([low, high]: [B; 2], mut vote: bool) -> ([B; 2], bool) {
    let mut mine = [!low, high];
    let mut greatest = [B::ZERO; 2];
    for word in 0..B::BITS / u32::BITS {
        let shift = B::BITS - u32::BITS * (word + 1);
        let words = shared_array!(SharedLayout, range).at(word);
        let word_of = |code: B| (code >> shift).widen() as u32;
        // SAFETY: `reset` zeroed the words, and only atomics touch them until the barrier, which all threads reach.
        let found = unsafe {
            words.cast::<u32>().atomic_max(word_of(mine[0]));
            words.cast::<u32>().at(1).atomic_max(word_of(mine[1]));
            vote = sync_threads_or(vote);
            words.load()
        };
        for side in 0..2 {
            greatest[side] = greatest[side] | B::truncate(found[side].into()) << shift;
            mine[side] = if word_of(mine[side]) == found[side] { mine[side] } else { B::ZERO };
        }
    }
    ([!greatest[0], greatest[1]], vote)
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

/// Prepares for a bucket whose parent starts at `origin`.
///
/// # Safety
/// All threads of the block call this. Barriers separate it from earlier and later uses of the shared fields.
#[inline(always)]
pub unsafe fn reset(origin: u64) {
    if thread_idx() == 0 {
        // SAFETY: only this thread writes, and barriers separate these writes from every other use of the fields.
        unsafe {
            shared_field!(SharedLayout, fullest).store(0);
            no_crowd().cast().store([0u32; 2]);
            shared_field!(SharedLayout, range).cast().store([0u32; 8]);
            shared_field!(SharedLayout, origin).store(origin);
            shared_field!(SharedLayout, before_marks).store(Mark::NONE);
        }
    }
}

/// A `Word` for each of a thread's slots, which lie a warp apart.
pub type PerSlot<Word, O, T> = Registers<Word, FinishShape<O, T>>;

/// The items that a block is sorting. A warp with any items fills in the words of all its slots, including those past
/// the last item. A warp without items touches no words.
///
/// # Safety
/// All threads of the block call each `unsafe` method except [`Self::code`]. Only warps with items need call
/// [`Self::clear`].
pub struct Bins<'a, O, T> {
    pub order: &'a O,
    /// The number of items: at least one, and at most the capacity.
    pub len: u32,
    tag: PhantomData<T>,
}

impl<'a, O: RadixOrder, T: Tag> Bins<'a, O, T> {
    pub const ITEM_BYTES: u32 = size_of::<Slot<O::Key, T>>() as u32;

    #[inline(always)]
    pub fn new(order: &'a O, len: u32) -> Self {
        Self { order, len, tag: PhantomData }
    }

    #[inline(always)]
    pub fn tile(&self) -> Tile<O::Key, T> {
        Tile::at_offset(shared_bytes(block_dim(), Self::ITEM_BYTES) - capacity() * Self::ITEM_BYTES)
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

    /// The number of slots in the warps that have items.
    #[inline(always)]
    pub fn slots(&self) -> u32 {
        self.len.next_multiple_of(WARP_SLOTS)
    }

    /// # Safety
    /// The slot has an item, which no thread is changing.
    #[inline(always)]
    pub unsafe fn code(&self, slot: u32) -> O::Code {
        // SAFETY: the slot has an item, and no thread is writing the tile.
        self.order.code(&unsafe { self.tile().at(slot).load_head() })
    }

    /// Zeroes the counters. No other warp may be reading this warp's words, and a barrier must follow.
    #[inline(always)]
    pub unsafe fn clear(&self) {
        if self.warp_has_items() {
            // SAFETY: the words are this thread's, and a barrier follows before any counting.
            unsafe { my_words().store([0; ITEMS]) };
        }
    }

    /// Counts the items into the bins of their `estimates`, and returns their tickets. A barrier has followed the
    /// clearing of the counters, and this ends with one.
    ///
    /// If it counts `warp_by_warp`, with a barrier after each warp's turn, a bin's tickets rise with the slots, except
    /// among lanes that count at the same step. On an H100 they rise there too, but nothing relies on that.
    #[inline(always)]
    pub unsafe fn count(&self, estimates: &PerSlot<Estimate, O, T>, warp_by_warp: bool) -> PerSlot<Ticketed, O, T> {
        let warps = if warp_by_warp { self.len.div_ceil(WARP_SLOTS) } else { 1 };
        let my_turn = if self.warp_has_items() { warp_id().min(warps - 1) } else { warps };
        // SAFETY: every thread passes one barrier for each turn. Each bin is below `Self::slots`, so its counter was
        // cleared, and only atomics touch it here.
        unsafe {
            // The bins are computed first, so that other warps wait only for the atomics. Each bin is then replaced by
            // its ticket.
            let mut words = Registers::from_fn(self.steps(), |step| opaque(estimates.get(step).bin()));
            if thread_idx() == 0 {
                shared_field!(SharedLayout, fullest).store(0);
            }
            for turn in 0..warps {
                if turn == my_turn {
                    self.steps().for_each(|step| {
                        words.set(step, counter(words.get(step)).atomic_add(1));
                        sync_warp();
                    });
                }
                sync_threads();
            }
            Registers::from_fn(self.steps(), |step| {
                Ticketed(opaque(estimates.get(step).with_ticket(words.get(step)).0))
            })
        }
    }

    /// Replaces the counters with their prefix sums, exclusive unless `is_inclusive`. After a [`Self::count`], it
    /// returns the greatest count. A barrier must come before, and it ends with one.
    #[inline(always)]
    pub unsafe fn sum_counters(&self, is_inclusive: bool) -> u32 {
        let fullest = shared_field!(SharedLayout, fullest);
        let mut total = 0;
        // SAFETY: all threads of the block reach both barriers, and each changes only the counters of its own slots.
        // The barriers separate the atomics on `fullest` from its reading.
        unsafe {
            if self.warp_has_items() {
                let counts = my_words().load();
                fullest.atomic_max((0..ITEMS).fold(0, |fullest, bin| counts[bin].max(fullest)));
                total = (0..ITEMS).map(|bin| counts[bin]).sum();
            }
            let mut sum = exclusive_sum(total, shared_array!(SharedLayout, room_for_sum));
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
            fullest.load()
        }
    }
}
