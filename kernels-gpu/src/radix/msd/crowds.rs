//! Bins that have too many items to order by swapping neighbours. Repeated and clustered keys make such *crowds*.
//!
//! A crowd of different codes is counted again over its own extent, into as many bins as it has items, until each crowd that is
//! left has a single code. Those only need their items in the order of their slots, which one pass of warp votes gives.
//!
//! ```text
//! codes            500 7 9 7 7 8       crowded above 2 items
//! first count      (7 9 7 7 8) (500)
//! second count     (7 7 7) (8) (9) (500)
//! ```
//!
//! A crowd is named by where it starts, divided by the limit. No two share a name, and there are at most [`FAN`].

use super::bins::{self, Bins, Each, Extent, WARP_SLOTS, distance};
use super::mark::{Estimate, Ticketed};
use crate::block::exclusive_sum;
use crate::order::RadixOrder;
use crate::radix::FAN;
use crate::radix::rank::{Counters, NO_DIGIT};
use crate::simt::thread::{block_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, warp_id};
use crate::simt::{Shared, multiply_high, opaque};
use crate::thread::Tag;

/// The most items in a bin that is no crowd, in a bucket of `len`.
#[inline(always)]
pub fn limit(len: u32) -> u32 {
    len.div_ceil(FAN).max(20)
}

/// Gives every word its place as its ticket, as [`Ticketed::after`] would if there were no crowds. Returns the most items in a
/// bin that is still to be ordered.
///
/// # Safety
/// The whole block calls this, after a barrier. The counters hold the starts of the bins that the `words` were counted into.
#[inline(always)]
pub unsafe fn resolve<O: RadixOrder, T: Tag>(
    bins: &Bins<O, T>,
    words: &mut Each<Ticketed, O, T>,
    may_mix: bool,
    ties_show: bool,
) -> u32 {
    let all = if bins.warp_has_items() { (1 << bins.steps().get()) - 1 } else { 0 };
    let mut crowds = Crowds { bins, words, crowded: 0, open: all, name_factor: u32::MAX / limit(bins.len) + 1 };
    // SAFETY: the caller's contract. Each recount parts the least code of a crowd from its greatest, so the loop ends.
    unsafe {
        loop {
            crowds.find();
            sync_threads();
            if !may_mix || !sync_threads_or(crowds.measure()) {
                break;
            }
            crowds.recount();
            sync_threads();
            bins.sum_counters(false);
        }

        let Crowds { crowded, name_factor, .. } = crowds;
        if ties_show {
            let name = |word: Ticketed| multiply_high(word.bin(), name_factor);
            rank_by_votes(bins, words, crowded, false, name, |word, rank| word.with_ticket(rank));
        }
        bins.steps().for_each(|step| {
            let word = words.get(step).after(words.get(step).bin());
            // An item of a crowd is in its final place, so it gets a bin of its own.
            let alone = Estimate::start_of(word.ticket()).with_ticket(word.ticket());
            words.set(step, if crowded >> step & 1 == 1 { alone } else { word });
        });
        bins::fullest_uncrowded().load()
    }
}

/// A thread's part in the work. A crowd's entry has the two words of its [`Extent`], its length, and the slot of its base.
struct Crowds<'a, O: RadixOrder, T: Tag> {
    bins: &'a Bins<'a, O, T>,
    words: &'a mut Each<Ticketed, O, T>,
    /// A bit for each step whose item is in a crowd.
    crowded: u32,
    /// A bit for each step whose bin may still change.
    open: u32,
    /// Divides by the limit.
    name_factor: u32,
}

impl<O: RadixOrder, T: Tag> Crowds<'_, O, T> {
    #[inline(always)]
    fn entry(&self, start: u32) -> Shared<u32> {
        bins::crowds().at(multiply_high(start, self.name_factor)).cast()
    }

    /// Renames each open item's bin after its start, and closes it unless that is crowded. The first item to be counted into a
    /// crowd is its base. The counters hold the bins' starts.
    #[inline(always)]
    unsafe fn find(&mut self) {
        let bins = self.bins;
        let span = bins.span();
        let mut fullest = 0;
        // SAFETY: a mark that is greater than any start follows the last counter, and each crowd has one first ticket.
        unsafe {
            bins.steps().for_each(|step| {
                if self.open >> step & 1 == 1 {
                    let word = self.words.get(step);
                    let start = bins::counter(word.bin()).load();
                    let len = bins::counter(word.bin() + 1).load().min(bins.slots()) - start;
                    self.words.set(step, word.in_bin(start));
                    if len <= limit(bins.len) {
                        self.open ^= 1 << step;
                        self.crowded &= !(1 << step);
                        fullest = fullest.max(len);
                    } else {
                        self.crowded |= 1 << step;
                        if word.ticket() == 0 {
                            self.entry(start).cast().store([0, 0, len, span.slot(step)]);
                        }
                    }
                }
            });
            bins::fullest_uncrowded().atomic_max(fullest);
        }
    }

    /// Widens each crowd's extent to the thread's open items, and clears the counters. Returns whether any of them differs from
    /// its base. Barriers come before and after.
    #[inline(always)]
    unsafe fn measure(&self) -> bool {
        let bins = self.bins;
        let span = bins.span();
        let mut differs = false;
        // SAFETY: open items are in crowds, whose entries are written. Only atomics touch an extent here.
        unsafe {
            bins.clear();
            bins.steps().for_each(|step| {
                if self.open >> step & 1 == 1 {
                    let entry = self.entry(self.words.get(step).bin());
                    let distance = distance(bins.code(span.slot(step)), bins.code(entry.at(3).load()));
                    if distance != 0.0 {
                        differs = true;
                        // Most items don't widen it, and their atomics would queue.
                        let side = entry.at((distance > 0.0).into());
                        if distance.abs().to_bits() > side.atomic_load() {
                            side.atomic_max(distance.abs().to_bits());
                        }
                    }
                }
            });
        }
        differs
    }

    /// Spreads each crowd of different codes over the bins from its start to its end. Every other item is counted at the start of
    /// its bin, and keeps its ticket. Barriers come before and after.
    #[inline(always)]
    unsafe fn recount(&mut self) {
        let bins = self.bins;
        let span = bins.span();
        if !bins.warp_has_items() {
            return;
        }
        // SAFETY: the counters are clear, the extents are complete, and a crowd's bins are those of its own places.
        bins.steps().for_each(|step| unsafe {
            let start = self.words.get(step).bin();
            if self.open >> step & 1 == 1 {
                let [below, above, len, base] = self.entry(start).cast::<[u32; 4]>().load();
                if below | above != 0 {
                    let spread = Extent::from_words([below, above]).spread_over(start, len);
                    let estimate = spread.estimate(distance(bins.code(span.slot(step)), bins.code(base)));
                    return self.words.set(step, bins.count(estimate));
                }
                self.open ^= 1 << step;
            }
            bins::counter(start).increment();
        });
    }
}

/// Gives each of the `voters`, a bit for each step, its rank by slot among the items that have the same `name`. If it
/// `counts_lower_names`, all items with those come before it too. `ranked` makes the new word.
///
/// # Safety
/// The whole block calls this, after a barrier that follows any reading of another warp's words. Names are below [`FAN`].
#[inline(always)]
pub unsafe fn rank_by_votes<O: RadixOrder, T: Tag>(
    bins: &Bins<O, T>,
    words: &mut Each<Ticketed, O, T>,
    voters: u32,
    counts_lower_names: bool,
    name: impl Fn(Ticketed) -> u32,
    ranked: impl Fn(Ticketed, u32) -> Ticketed,
) {
    let counters = Counters::at(bins::counter(warp_id() * WARP_SLOTS));
    let digit = |word: Ticketed, step: u32| if opaque(voters) >> step & 1 == 1 { name(word) } else { NO_DIGIT };
    // SAFETY: each warp with items has its counters among its own words. Between the barriers, each name has one thread.
    unsafe {
        if bins.warp_has_items() {
            counters.clear();
            bins.steps().for_each(|step| counters.count(digit(words.get(step), step)));
        }
        sync_threads();

        let per_thread = FAN.div_ceil(block_dim());
        let names = || thread_idx() * per_thread..FAN.min((thread_idx() + 1) * per_thread);
        let for_each_counter = |name: u32, visit: &mut dyn FnMut(Shared<u32>)| {
            (0..bins.len.div_ceil(WARP_SLOTS)).for_each(|warp| visit(bins::counter(warp * WARP_SLOTS + name)))
        };
        let mut sum = 0;
        if counts_lower_names {
            names().for_each(|name| for_each_counter(name, &mut |counter| sum += counter.load()));
            sum = exclusive_sum(sum, bins::room_for_sum());
        }
        for name in names() {
            sum = if counts_lower_names { sum } else { 0 };
            for_each_counter(name, &mut |counter| {
                let count = counter.load();
                counter.store(sum);
                sum += count;
            });
        }
        sync_threads();

        if warp::any(voters != 0) {
            bins.steps().for_each(|step| {
                let word = Ticketed(opaque(words.get(step).0));
                let digit = digit(word, step);
                let rank = counters.take_slot_or_none(digit);
                words.set(step, Ticketed(opaque(if digit == NO_DIGIT { word } else { ranked(word, rank) }.0)));
            });
        }
    }
}
