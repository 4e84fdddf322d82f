//! Sorts a bucket that fits a block: count its items into about one bin each, then swap neighbours until the fullest
//! bin is in order. Items stay where they were loaded, and only their marks move.

use super::Bucket;
use super::digit::Scale;
use super::tuning::FinishShape;
use crate::block::{Hop, Place, Span, exclusive_sum, store_any, store_items};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Item, Registers, Tag, Tile};

// A mark is one word: the item's bin, then the next few bits of its place in the range, then its slot. So marks compare
// as their items do, stably, except where they agree in all but the slot.

/// The width of the slot, and of the bin: the least that the block allows.
#[inline(always)]
fn slot_bits() -> u32 {
    if block_dim() * (ITEMS as u32) < 1 << 13 { 13 } else { 14 }
}

#[inline(always)]
fn fine_bits() -> u32 {
    u32::BITS - 2 * slot_bits()
}

#[inline(always)]
fn slot_mask() -> u32 {
    (1 << slot_bits()) - 1
}

/// The bits of the scale's numbers below the bin. Only a bin that is spread out needs them all.
const SPREAD_BITS: u32 = 16;
/// Follows every mark, and agrees with none.
const NO_MARK: u32 = u32::MAX;

/// Items, and bins, for each thread.
const ITEMS: usize = super::tuning::finish_shape(0).most() as usize;
/// With this many items in a bin, merging is faster.
const CROWDED: u32 = 31;

// Offsets in shared memory, after the room for a sum.
/// Bit `n` is set if some thread's fullest bin has `n` items.
const FULLEST: u32 = 128;
/// The bins' counters, and later the marks, with a spare word on each side.
const WORDS: u32 = FULLEST + 16;

/// Shared memory for a block. Its tile comes last.
#[inline(always)]
pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
    WORDS + 16 + threads * ITEMS as u32 * (4 + item_bytes)
}

/// Sorts the bucket and returns true, unless a bin is crowded. Then nothing is written.
///
/// # Safety
/// The whole block calls this. Its threads can hold the bucket, which isn't empty, and no other block touches that.
#[inline(always)]
pub unsafe fn sort<O: RadixOrder, T: Tag>(order: &O, hop: &Hop, bucket: &Bucket) -> bool {
    // SAFETY: the caller's contract, and the whole block branches alike.
    unsafe {
        let (low, high) = (O::Code::truncate(bucket.low), O::Code::truncate(bucket.high));
        let sorter = Sorter::<O, T> {
            order,
            hop,
            start: bucket.start,
            len: bucket.len as u32,
            scale: Scale::new(low, high, (bucket.len as u32) << SPREAD_BITS),
            tile: Tile::new(shared_bytes(block_dim(), 0)),
        };

        let mut marks = sorter.load(low == high);
        let mut fullest = sorter.count(&mut marks);
        // Where a bin's items are the same bits, their order doesn't show.
        let has_one_code_a_bin = sorter.scale.keeps_apart(SPREAD_BITS);
        let is_settled = has_one_code_a_bin && !T::PRESENT && order.is_lossless();
        let is_skewed = fullest >= CROWDED && !has_one_code_a_bin;
        if is_skewed {
            marks = sorter.spread();
            fullest = sorter.count(&mut marks);
        }
        if fullest >= CROWDED && !is_settled {
            return false;
        }
        sorter.bin_marks(marks);
        if fullest > 1 && !is_settled {
            sorter.sort_marks(fullest);
            if is_skewed || !sorter.scale.keeps_apart(SPREAD_BITS - fine_bits()) {
                sorter.sort_lookalikes();
            }
        }
        sorter.store();
    }
    true
}

/// The whole block calls each method, and the methods part their phases with barriers.
struct Sorter<'a, O: RadixOrder, T> {
    order: &'a O,
    hop: &'a Hop,
    start: u64,
    len: u32,
    scale: Scale<O::Code>,
    tile: Tile<O::Key, T>,
}

/// A word for each of a thread's items.
type Words<O, T> = Registers<u32, FinishShape<O, T>>;

#[inline(always)]
fn word(index: u32) -> Shared<u32> {
    Shared::new(WORDS).at(index)
}

/// The thread's own consecutive words.
#[inline(always)]
fn my_words() -> Shared<[u32; ITEMS]> {
    Shared::new(WORDS).at(opaque(thread_idx()))
}

impl<O: RadixOrder, T: Tag> Sorter<'_, O, T> {
    #[inline(always)]
    fn span(&self) -> Span {
        Span::new(self.start, self.len, thread_idx(), Count::<FinishShape<O, T>>::most())
    }

    #[inline(always)]
    fn warp_has_items(&self) -> bool {
        warp_id() * WARP * (ITEMS as u32) < self.len
    }

    /// Fills the tile, and returns each item's place. The counters are then zero.
    #[inline(always)]
    unsafe fn load(&self, all_tie: bool) -> Words<O, T> {
        let (count, span, mut places) = (Count::most(), self.span(), Registers::zeroed());
        // SAFETY: the type's rule.
        unsafe {
            self.clear();
            if self.warp_has_items() {
                let loaded = span.items::<O, T, _>(self.hop, count, 0);
                places.fill(count, |step| {
                    let item = Item { key: self.order.encode(loaded.get(step).key), tag: loaded.get(step).tag };
                    self.tile.at(span.slot(step)).put(item);
                    self.scale.of(self.order.code(&item.key)) >> (SPREAD_BITS - fine_bits())
                });
                if all_tie || !span.fills_warp(count) {
                    self.keep_in_place(&mut places, if all_tie { 0 } else { opaque(self.len) });
                }
            }
        }
        places
    }

    /// Zeroes the counters, and sets the spare words.
    #[inline(always)]
    unsafe fn clear(&self) {
        // SAFETY: the type's rule.
        unsafe {
            if self.warp_has_items() {
                my_words().store([0; ITEMS]);
            }
            if thread_idx() == 0 {
                Shared::new(FULLEST).store([0, 0, 0, NO_MARK]);
                word(self.len.next_multiple_of(WARP * ITEMS as u32)).store(NO_MARK);
            }
            sync_threads();
        }
    }

    /// Gives each slot from `first` on the bin of its own number.
    #[inline(always)]
    fn keep_in_place(&self, places: &mut Words<O, T>, first: u32) {
        let span = self.span();
        // SAFETY: steps stay below the count.
        Count::<FinishShape<O, T>>::most().for_each(|step| unsafe {
            _ = (span.slot(step) >= first).then(|| places.set(step, span.slot(step) << fine_bits()))
        });
    }

    /// New places for skewed keys, such as floats near zero: each bin is stretched over as many bins as it has items.
    /// The counters are then zero.
    #[inline(always)]
    unsafe fn spread(&self) -> Words<O, T> {
        let (span, mut places) = (self.span(), Registers::zeroed());
        // SAFETY: the type's rule. The counters hold the bins' starts, so the new places rise with the codes.
        unsafe {
            if self.warp_has_items() {
                places.fill(Count::most(), |step| {
                    let number = self.scale.of(self.order.code(&self.tile.at(span.slot(step)).load_head()));
                    let bin = word(number >> SPREAD_BITS);
                    let (start, end) = (bin.load(), bin.at(1).load().min(self.len));
                    (start << fine_bits())
                        + ((number % (1 << SPREAD_BITS) * (end - start)) >> (SPREAD_BITS - fine_bits()))
                });
                self.keep_in_place(&mut places, self.len);
            }
            sync_threads();
            self.clear();
        }
        places
    }

    /// Turns places into marks that hold, in place of a slot, the item's ticket in its bin. Then sums the bins.
    #[inline(always)]
    unsafe fn count(&self, places: &mut Words<O, T>) -> u32 {
        // SAFETY: the type's rule. Each bin belongs to a warp with items.
        unsafe {
            if self.warp_has_items() {
                Count::<FinishShape<O, T>>::most().for_each(|step| {
                    let place = places.get(step);
                    places.set(step, (place << slot_bits()) + word(place >> fine_bits()).atomic_add(1))
                });
            }
            sync_threads();
            self.sum_bins()
        }
    }

    /// Turns the bins' counts into their starts, and returns the largest count, up to [`CROWDED`].
    #[inline(always)]
    unsafe fn sum_bins(&self) -> u32 {
        // SAFETY: the type's rule. Each thread changes only its own counters.
        unsafe {
            let (mut counts, mut total, mut fullest) = ([0; ITEMS], 0, 0);
            if self.warp_has_items() {
                counts = my_words().load();
                for bin in 0..ITEMS {
                    (counts[bin], total, fullest) = (total, total + counts[bin], fullest.max(counts[bin]));
                }
                Shared::new(FULLEST).atomic_or(1 << fullest.min(CROWDED));
            }
            let start = exclusive_sum(total, Shared::new(0));
            if self.warp_has_items() {
                my_words().store(core::array::from_fn(|bin| start + counts[bin]));
            }
            sync_threads();
            (Shared::<u32>::new(FULLEST).load() | 1).ilog2()
        }
    }

    /// Replaces the counters with the marks, bin by bin.
    #[inline(always)]
    unsafe fn bin_marks(&self, mut marks: Words<O, T>) {
        let (count, span) = (Count::<FinishShape<O, T>>::most(), self.span());
        // SAFETY: the type's rule. A bin's start and a ticket give each item its own word.
        unsafe {
            if self.warp_has_items() {
                count.for_each(|step| {
                    let mark = marks.get(step);
                    marks.set(step, opaque(mark + word(mark >> (slot_bits() + fine_bits())).load()))
                });
            }
            sync_threads();
            if self.warp_has_items() {
                count.for_each(|step| {
                    word(marks.get(step) & slot_mask()).store(marks.get(step) & !slot_mask() | span.slot(step))
                });
            }
            sync_threads();
        }
    }

    /// Each warp sorts its own marks, and then the bin that it may share with the warp before.
    #[inline(always)]
    unsafe fn sort_marks(&self, fullest: u32) {
        // SAFETY: the type's rule. Warps branch as one, and a bin reaches less than 32 words past a warp's first.
        unsafe {
            if self.warp_has_items() {
                my_words().store(swap_neighbours(my_words().load(), fullest));
            }
            sync_threads();
            if self.warp_has_items() && warp_id() > 0 {
                let pair =
                    Shared::<[u32; 2]>::new(WORDS).at(warp_id() * (WARP * ITEMS as u32 / 2) - WARP / 2 + lane_id());
                pair.store(swap_neighbours(pair.load(), fullest));
            }
            sync_threads();
        }
    }

    /// Sorts each run of marks that agree in all but the slot, by their keys. The thread with a run's first mark does
    /// that.
    #[inline(always)]
    unsafe fn sort_lookalikes(&self) {
        const LENGTH_BITS: u32 = CROWDED.ilog2() + 1;
        let first = word(opaque(thread_idx()) * ITEMS as u32);
        let agree = |a: u32, b: u32| a ^ b <= slot_mask();
        // SAFETY: the type's rule. A run ends at a spare word at the latest, and is measured before any changes.
        unsafe {
            let (mut starts, mut lengths) = (0u32, 0);
            if self.warp_has_items() {
                let (marks, before, after) =
                    (my_words().load(), first.at(u32::MAX).load(), first.at(ITEMS as u32).load());
                for index in 0..ITEMS {
                    starts |= u32::from(agree(marks[index], if index + 1 < ITEMS { marks[index + 1] } else { after }))
                        << index;
                }
                starts &= !(starts << 1 | u32::from(agree(before, marks[0])));
            }
            let mut unmeasured = starts;
            while unmeasured != 0 {
                let (run, mut len) = (first.at(unmeasured.ilog2()), 2);
                while agree(run.load(), run.at(len).load()) {
                    len += 1;
                }
                (unmeasured, lengths) = (unmeasured ^ 1 << unmeasured.ilog2(), lengths << LENGTH_BITS | len);
            }
            if !sync_threads_or(starts != 0) {
                return;
            }

            let code = |mark: u32| self.order.code(&self.tile.at(mark & slot_mask()).load_head());
            while starts != 0 {
                let run = first.at(starts.trailing_zeros());
                for inserted in 1..lengths % (1 << LENGTH_BITS) {
                    let (mark, mut hole) = (run.at(inserted).load(), inserted);
                    while hole > 0 && code(mark) < code(run.at(hole - 1).load()) {
                        run.at(hole).store(run.at(hole - 1).load());
                        hole -= 1;
                    }
                    run.at(hole).store(mark);
                }
                (starts, lengths) = (starts & (starts - 1), lengths >> LENGTH_BITS);
            }
            sync_threads();
        }
    }

    #[inline(always)]
    unsafe fn store(&self) {
        let (span, count, hop) = (self.span(), Count::<FinishShape<O, T>>::most(), self.hop);
        // SAFETY: the type's rule. Every slot of a warp with items has a mark.
        unsafe {
            let slot = |step: u32| word(span.slot(step)).load() & slot_mask();
            if span.fills_warp(count) && (!T::PRESENT || hop.tag_is_value) {
                let items = Registers::from_fn(count, |step| self.tile.at(slot(step)).item());
                store_items(self.order, hop, count, &items, self.start, |step| span.slot(step));
            } else if self.warp_has_items() {
                let place = |step: u32| Place { slot: slot(step), ..span.place(step) };
                store_any(self.order, hop, self.tile, count.get(), place, |place, tag| hop.value_from(place, tag));
            }
        }
    }
}

/// Odd-even transposition over the words of a whole warp, `N` in each lane. It sorts every run of up to `rounds` words
/// that is in order with all words outside it.
#[inline(always)]
unsafe fn swap_neighbours<const N: usize>(mut words: [u32; N], rounds: u32) -> [u32; N] {
    let order_pairs = |words: &mut [u32; N], first: usize| {
        for pair in 0..(N - first) / 2 {
            let (a, b) = (words[first + 2 * pair], words[first + 2 * pair + 1]);
            (words[first + 2 * pair], words[first + 2 * pair + 1]) = (a.min(b), a.max(b));
        }
    };
    for _ in 0..rounds.div_ceil(2) {
        order_pairs(&mut words, 0);
        // SAFETY: all lanes loop alike.
        let (below, above) =
            unsafe { (warp::shuffle(words[N - 1], lane_id().wrapping_sub(1)), warp::shuffle(words[0], lane_id() + 1)) };
        order_pairs(&mut words, 1);
        words[0] = if lane_id() > 0 { words[0].max(below) } else { words[0] };
        words[N - 1] = if lane_id() < WARP - 1 { words[N - 1].min(above) } else { words[N - 1] };
    }
    words
}
