//! Sorts what a block has gathered: count the items into about one bin each, then order the few in each bin. Items stay where
//! they were loaded, and only their [marks](super::mark) move.

use super::bins::{self, Bins, Each, Extent, distance};
use super::mark::{Estimate, Mark, Ticketed, fine_bits};
use super::{crowds, gather, mark_order};
use crate::block::Hop;
use crate::order::{Bits, RadixOrder};
use crate::radix::FAN;
use crate::simt::opaque;
use crate::simt::thread::{sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::sync_warp;
use crate::thread::{Item, Registers, Tag};

/// Loads the items into the tile, and leaves their marks in order. It ends with a barrier.
///
/// # Safety
/// The whole block calls this, once it has built the gather of items that count from `origin` in the input of `hop`.
#[inline(always)]
pub unsafe fn sort<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, hop: &Hop, origin: u64) {
    // SAFETY: the caller's contract. What decides a branch comes from shared memory after a barrier, so the whole block branches
    // alike.
    unsafe {
        let (distances, ties_show) = load(bins, hop, origin);
        let extent = Extent::from_words(bins::bucket_extent().cast().load());
        if extent.width() < FAN as f32 * O::Code::UNIT {
            return sort_few_codes(bins, &distances, extent);
        }

        let spread = extent.spread_over(0, bins.len);
        let mut words = Registers::from_fn(bins.steps(), |step| Ticketed(distances.get(step).to_bits()));
        if bins.warp_has_items() {
            let span = bins.span();
            let mut estimates: Each<_, O, T> =
                Registers::from_fn(bins.steps(), |step| spread.estimate(distances.get(step)));
            if !span.fills_warp(bins.steps()) {
                bins.steps().for_each(|step| {
                    if !span.link(step).valid {
                        estimates.set(step, Estimate::start_of(span.slot(step)));
                    }
                });
            }
            words.fill(bins.steps(), |step| bins.count(estimates.get(step)));
        }
        sync_threads();
        bins.sum_counters(false);

        let may_share_bins = !spread.keeps_apart::<O::Code>(fine_bits());
        let order_shows = may_share_bins || ties_show;
        let mut fullest = bins::fullest().load();
        let is_crowded = order_shows && fullest > crowds::limit(bins.len);
        if is_crowded {
            fullest = crowds::resolve(bins, &mut words, may_share_bins, ties_show);
        } else if bins.warp_has_items() {
            bins.steps().for_each(|step| {
                let word = words.get(step);
                words.set(step, Ticketed(opaque(word.after(bins::counter(word.bin()).load()).0)))
            });
        }
        write_marks(bins, &words);

        if order_shows && fullest > 1 {
            mark_order::sort_within_bins(bins, fullest);
            if !spread.keeps_apart::<O::Code>(0) {
                mark_order::sort_runs_that_agree(bins);
            }
        }
    }
}

/// Fills the tile, finds the bucket's extent around its first code, and clears the counters. Returns each item's distance from
/// that code, and whether the order of any ties would show. It ends with a barrier.
#[inline(always)]
unsafe fn load<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, hop: &Hop, origin: u64) -> (Each<f32, O, T>, bool) {
    let order = bins.order;
    let map = bins::gather();
    let span = bins.span();
    let mut distances = Registers::zeroed();
    let mut ties_show = T::PRESENT;
    // SAFETY: the map has offsets of the bucket's items. Each warp reads only its own differences, before it clears them.
    unsafe {
        if bins.warp_has_items() {
            let first = hop.from.keys.cast().at(origin).near(map.ends().load()).load();
            let items = gather::load_items::<O, T, _>(hop, origin, bins.steps(), map.offsets(span, bins.steps()));
            sync_warp();
            bins.clear();

            let base = order.code(&order.encode(first));
            let (mut least, mut greatest) = (0f32, 0f32);
            distances.fill(bins.steps(), |step| {
                let key = order.encode(items.get(step).key);
                bins.tile().at(span.slot(step)).put(Item { key, tag: items.get(step).tag });
                ties_show |= order.may_tie_with_other_bits(&key);
                let distance = distance(order.code(&key), base);
                (least, greatest) = (least.min(distance), greatest.max(distance));
                distance
            });
            bins::bucket_extent().atomic_max(least.abs().to_bits());
            bins::bucket_extent().at(1).atomic_max(greatest.abs().to_bits());
        }
        if thread_idx() == 0 {
            bins::marks().at(bins.slots()).store(Mark::NONE);
        }
        (distances, sync_threads_or(ties_show))
    }
}

/// Where the codes span no more values than a digit has, one stable pass by digit sorts them.
#[inline(always)]
unsafe fn sort_few_codes<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, distances: &Each<f32, O, T>, extent: Extent) {
    let span = bins.span();
    // SAFETY: steps stay below the count. Distances this short are exact, so each digit is below the fan.
    unsafe {
        let mut words: Each<_, O, T> = Registers::from_fn(bins.steps(), |step| {
            Ticketed(((distances.get(step) + extent.below) / O::Code::UNIT).to_int_unchecked())
        });
        let items = (0..bins.steps().get()).fold(0, |items, step| items | u32::from(span.link(step).valid) << step);
        let voters = if extent.width() > 0.0 { items } else { 0 };
        if extent.width() > 0.0 {
            crowds::rank_by_votes(bins, &mut words, voters, true, |word| word.0, |_, place| Ticketed(place));
        }
        bins.steps().for_each(|step| {
            if voters >> step & 1 == 0 {
                words.set(step, Ticketed(span.slot(step)));
            }
        });
        write_marks(bins, &words);
    }
}

/// Replaces the counters with the marks. Each ticket is a different one of the warps' slots.
#[inline(always)]
unsafe fn write_marks<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, words: &Each<Ticketed, O, T>) {
    let span = bins.span();
    // SAFETY: the first barrier follows the last reading of the counters, and each word has one writer.
    unsafe {
        sync_threads();
        if bins.warp_has_items() {
            bins.steps().for_each(|step| {
                let word = words.get(step);
                bins::marks().at(word.ticket()).store(word.in_slot(span.slot(step)))
            });
        }
        sync_threads();
    }
}
