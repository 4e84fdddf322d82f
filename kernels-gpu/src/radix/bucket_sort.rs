//! Sorts a bucket that fits a block: count its items into about one bin each, then order the few in each bin. Items stay
//! where they were loaded, and only their [marks](super::mark) move.

use super::digit::Scale;
use super::mark::{Estimate, Mark, Ticketed, fine_bits};
use super::mark_order::{CROWDED, ITEMS, Marks, SPARE_SLOTS};
use super::tuning::FinishShape;
use crate::block::{Bucket, Hop, Link, Span, exclusive_sum, store_any, store_items};
use crate::order::{Bits, RadixOrder};
use crate::shared_array;
use crate::shared_field;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Item, Registers, Tag, Tile};

/// The bits of the scale's numbers below the bin. Only a bin that is spread out needs them all.
const SPREAD_BITS: u32 = 16;

/// Shared memory starts with this. Then come the bins' counters, which the marks later replace, and last the tile.
#[repr(C)]
struct SharedLayout {
    room_for_sum: [u32; WARP as usize],
    /// Bit `n` is set if some thread's fullest bin has `n` items.
    fullest: u32,
    padding: [u32; 2],
    before_marks: Mark,
}

/// Shared memory for a block.
#[inline(always)]
pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
    tile_offset(threads) + slots(threads) * item_bytes
}

#[inline(always)]
const fn slots(threads: u32) -> u32 {
    threads * ITEMS as u32 + SPARE_SLOTS
}

#[inline(always)]
const fn tile_offset(threads: u32) -> u32 {
    size_of::<SharedLayout>() as u32 + slots(threads) * size_of::<Mark>() as u32
}

/// Sorts the bucket.
///
/// # Safety
/// The whole block calls this. Its threads can hold the bucket, which isn't empty, and no other block touches that.
#[inline(always)]
pub unsafe fn sort<O: RadixOrder, T: Tag>(order: &O, hop: &Hop, bucket: &Bucket) {
    let low = O::Code::truncate(bucket.low);
    let high = O::Code::truncate(bucket.high);
    let len = bucket.len as u32;
    let tile = Tile::at_offset(tile_offset(block_dim()));
    let marks = Marks::<O, T> { order, tile, marks: counter(0).cast(), len };
    let sorter = Sorter { marks, hop, start: bucket.start, scale: Scale::new(low, high, len << SPREAD_BITS) };
    let marks = &sorter.marks;
    let has_one_code_a_bin = sorter.scale.keeps_apart(SPREAD_BITS);
    // Where a bin's items are the same bits, their order doesn't show.
    let ties_show = T::PRESENT || !order.is_lossless();
    let order_shows = !has_one_code_a_bin || ties_show;

    // SAFETY: the caller's contract, and the whole block branches alike.
    unsafe {
        let mut ticketed = sorter.count(&sorter.load(low == high));
        let mut fullest = sorter.sum_bins();
        let is_skewed = fullest >= CROWDED && !has_one_code_a_bin;
        if is_skewed {
            ticketed = sorter.count(&sorter.spread());
            fullest = sorter.sum_bins();
        }
        sorter.bin_marks(ticketed);

        let may_agree = is_skewed || !sorter.scale.keeps_apart(SPREAD_BITS - fine_bits());
        if order_shows && fullest >= CROWDED {
            marks.merge_sort(may_agree, ties_show);
        } else if order_shows && fullest > 1 {
            marks.sort_within_bins(fullest);
            if may_agree {
                marks.sort_runs_that_agree();
            }
        }
        sorter.store();
    }
}

/// The whole block calls each method, and the methods part their phases with barriers.
struct Sorter<'a, O: RadixOrder, T> {
    marks: Marks<'a, O, T>,
    hop: &'a Hop,
    start: u64,
    scale: Scale<O::Code>,
}

/// A `Word` for each of a thread's items.
type Each<Word, O, T> = Registers<Word, FinishShape<O, T>>;

#[inline(always)]
fn counter(bin: u32) -> Shared<u32> {
    Shared::after::<SharedLayout>().at(bin)
}

#[inline(always)]
fn fullest_bins() -> Shared<u32> {
    shared_field!(SharedLayout, fullest)
}

impl<O: RadixOrder, T: Tag> Sorter<'_, O, T> {
    #[inline(always)]
    fn span(&self) -> Span {
        Span::new(self.start, self.marks.len, thread_idx(), Count::<FinishShape<O, T>>::most())
    }

    /// Fills the tile, and returns each item's estimate. The counters are then zero.
    #[inline(always)]
    unsafe fn load(&self, all_tie: bool) -> Each<Estimate, O, T> {
        let Marks { order, tile, len, .. } = self.marks;
        let count = Count::most();
        let span = self.span();
        let mut estimates = Registers::zeroed();
        // SAFETY: the type's rule.
        unsafe {
            self.clear();
            if self.marks.warp_has_items() {
                let keys = span.keys(self.hop, count);
                let tags = span.tags::<T, _>(self.hop, count, 0);
                estimates.fill(count, |step| {
                    let item = Item { key: order.encode(keys.get(step)), tag: tags.get(step) };
                    tile.at(span.slot(step)).put(item);
                    Estimate(self.scale.of(order.code(&item.key)) >> (SPREAD_BITS - fine_bits()))
                });
                if all_tie || !span.fills_warp(count) {
                    self.keep_in_place(&mut estimates, if all_tie { 0 } else { opaque(len) });
                }
            }
        }
        estimates
    }

    /// Zeroes the counters, and sets the spare words on each side of them.
    #[inline(always)]
    unsafe fn clear(&self) {
        // SAFETY: the type's rule.
        unsafe {
            if self.marks.warp_has_items() {
                self.marks.mine().store([0; ITEMS]);
            }
            if thread_idx() == 0 {
                fullest_bins().cast().store([0, 0, 0, Mark::NONE.0]);
                self.marks.marks.at(self.marks.len.next_multiple_of(WARP * ITEMS as u32)).store(Mark::NONE);
            }
            sync_threads();
        }
    }

    /// Gives each slot from `first` on the bin of its own number.
    #[inline(always)]
    fn keep_in_place(&self, estimates: &mut Each<Estimate, O, T>, first: u32) {
        let span = self.span();
        Count::<FinishShape<O, T>>::most().for_each(|step| {
            if span.slot(step) >= first {
                // SAFETY: steps stay below the count.
                unsafe { estimates.set(step, Estimate::start_of(span.slot(step))) };
            }
        });
    }

    /// New estimates for skewed keys, such as floats near zero: each bin is stretched over as many bins as it has items.
    /// The counters are then zero.
    #[inline(always)]
    unsafe fn spread(&self) -> Each<Estimate, O, T> {
        let Marks { order, tile, len, .. } = self.marks;
        let span = self.span();
        let mut estimates = Registers::zeroed();
        // SAFETY: the type's rule. The counters hold the bins' starts, so the new estimates rise with the codes.
        unsafe {
            if self.marks.warp_has_items() {
                estimates.fill(Count::most(), |step| {
                    let key = tile.at(span.slot(step).min(len - 1)).load_head();
                    let number = self.scale.of(order.code(&key));
                    let bin = counter(number >> SPREAD_BITS);
                    let start = bin.load();
                    let items = bin.at(1).load().min(len) - start;
                    let into_bin = (number % (1 << SPREAD_BITS) * items) >> (SPREAD_BITS - fine_bits());
                    Estimate(Estimate::start_of(start).0 + into_bin)
                });
                self.keep_in_place(&mut estimates, len);
            }
            sync_threads();
            self.clear();
        }
        estimates
    }

    /// Counts the items into their bins.
    #[inline(always)]
    unsafe fn count(&self, estimates: &Each<Estimate, O, T>) -> Each<Ticketed, O, T> {
        // SAFETY: the type's rule. Each bin belongs to a warp with items.
        unsafe {
            // A warp without items keeps its words, since a second array of zeros would take more registers.
            let mut ticketed = Registers::from_fn(Count::most(), |step| Ticketed(estimates.get(step).0));
            if self.marks.warp_has_items() {
                ticketed.fill(Count::most(), |step| {
                    let estimate = estimates.get(step);
                    estimate.with_ticket(counter(estimate.bin()).atomic_add(1))
                });
            }
            sync_threads();
            ticketed
        }
    }

    /// Turns the bins' counts into their starts, and returns the largest count, up to [`CROWDED`].
    #[inline(always)]
    unsafe fn sum_bins(&self) -> u32 {
        let mut total = 0;
        // SAFETY: the type's rule. Each thread changes only its own counters.
        unsafe {
            if self.marks.warp_has_items() {
                let counts = self.marks.mine().load();
                let fullest = (0..ITEMS).fold(0, |fullest, bin| counts[bin].max(fullest));
                fullest_bins().atomic_or(1 << fullest.min(CROWDED));
                total = (0..ITEMS).map(|bin| counts[bin]).sum();
            }
            let mut start = exclusive_sum(total, shared_array!(SharedLayout, room_for_sum));
            // There are no registers to keep the counts in meanwhile.
            if self.marks.warp_has_items() {
                let mut words = self.marks.mine().load();
                for bin in 0..ITEMS {
                    let count = core::mem::replace(&mut words[bin], start);
                    start += count;
                }
                self.marks.mine().store(words);
            }
            sync_threads();
            (fullest_bins().load() | 1).ilog2()
        }
    }

    /// Replaces the counters with the marks, bin by bin.
    #[inline(always)]
    unsafe fn bin_marks(&self, mut ticketed: Each<Ticketed, O, T>) {
        let count = Count::<FinishShape<O, T>>::most();
        let span = self.span();
        // SAFETY: the type's rule. A bin's start and a ticket give each item its own word.
        unsafe {
            if self.marks.warp_has_items() {
                count.for_each(|step| {
                    let item = ticketed.get(step);
                    ticketed.set(step, Ticketed(opaque(item.after(counter(item.bin()).load()).0)))
                });
            }
            sync_threads();
            if self.marks.warp_has_items() {
                count.for_each(|step| {
                    let item = ticketed.get(step);
                    self.marks.marks.at(item.ticket()).store(item.in_slot(span.slot(step)))
                });
            }
            sync_threads();
        }
    }

    #[inline(always)]
    unsafe fn store(&self) {
        let Marks { order, tile, marks, .. } = self.marks;
        let hop = self.hop;
        let span = self.span();
        let count = Count::<FinishShape<O, T>>::most();
        // SAFETY: the type's rule. Every slot of a warp with items has a mark.
        unsafe {
            let slot = |step: u32| marks.at(span.slot(step)).load().slot();
            if span.fills_warp(count) && (!T::PRESENT || hop.tag_is_value) {
                let items = Registers::from_fn(count, |step| tile.at(slot(step)).item());
                store_items(order, hop, count, &items, self.start, |step| span.slot(step));
            } else if self.marks.warp_has_items() {
                let place = |step: u32| Link { slot: slot(step), ..span.link(step) };
                store_any(order, hop, tile, count.get(), place, |place, tag| hop.value_from(place, tag));
            }
        }
    }
}
