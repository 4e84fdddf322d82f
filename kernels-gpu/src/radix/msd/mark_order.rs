//! Sorts the marks within each bin, by odd-even transposition. That handles [`CROWDED`] marks. A longer bin has a
//! single code, and was counted so that only the marks of one warp's step can be out of order.
//!
//! # Safety
//! All threads of the block call each public function, after a barrier, and it ends with one.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use super::bins::{self, Bins, CROWDED, ITEMS, WARP_SLOTS};
use super::mark::Mark;
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{sync_threads, sync_threads_or};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::Tag;

/// If no thread has more than this many marks that agree with a neighbour, one thread sorts each run of them by
/// insertion. Otherwise all marks are sorted again, by their codes.
const FEW_AGREE: u32 = 3;

/// Sorts marks or codes that are already grouped by bin.
#[inline(always)]
pub unsafe fn sort_within_bins<O: RadixOrder, T: Tag>(bins: &Bins<O, T>) {
    // SAFETY: all threads of the block call this, after the barrier that follows the writing of the words.
    unsafe { sort_short_runs(bins, |word| word) }
}

/// After [`sort_within_bins`]: sorts each run of marks that agree, by their codes.
#[inline(always)]
pub unsafe fn sort_runs_that_agree<O: RadixOrder, T: Tag>(bins: &Bins<O, T>) {
    /// The lengths of a thread's runs share a word, with this many bits each.
    const LENGTH_BITS: u32 = 4;
    let first = bins::my_words().cast::<Mark>();
    // SAFETY: all threads reach each barrier. A run ends at `Mark::NONE` at the latest, and a barrier separates the
    // measuring of all runs from their sorting. Where few marks agree, a run spans at most two threads, so its length
    // fits `LENGTH_BITS`.
    unsafe {
        let agreeing = if bins.warp_has_items() { agreeing(first) } else { 0 };
        if sync_threads_or(agreeing.count_ones() > FEW_AGREE) {
            let code = |slot: u32| if slot < bins.len { bins.code(slot) } else { O::Code::MAX };
            return sort_short_runs(bins, |word| Coded { code: code(Mark(word).slot()), word });
        }
        // A run starts at a mark that agrees with the next, but not with the previous.
        let mut starts = (agreeing >> 1) & !agreeing;
        let mut lengths = 0;
        let mut unmeasured = starts;
        while unmeasured != 0 {
            let run = first.at(unmeasured.ilog2());
            let mut len = 2;
            while run.load().agrees_with(run.at(len).load()) {
                len += 1;
            }
            unmeasured ^= 1 << unmeasured.ilog2();
            lengths = lengths << LENGTH_BITS | len;
        }
        sync_threads();

        while starts != 0 {
            insertion_sort(bins, first.at(starts.trailing_zeros()), lengths % (1 << LENGTH_BITS));
            starts &= starts - 1;
            lengths >>= LENGTH_BITS;
        }
        sync_threads();
    }
}

/// Bit `n` is set if the mark `n` slots after the thread's `first` agrees with the one before it. The highest bit is
/// for the next thread's first mark.
#[inline(always)]
unsafe fn agreeing(first: Shared<Mark>) -> u32 {
    // SAFETY: the warp has items, so a mark or `Mark::NONE` lies on each side of the thread's. The index `u32::MAX`
    // wraps to the word before.
    let (mut before, mine, after) =
        unsafe { (first.at(u32::MAX).load(), bins::my_words().load(), first.at(ITEMS as u32).load()) };
    let mut agreeing = 0;
    for index in 0..ITEMS + 1 {
        let mark = if index < ITEMS { Mark(mine[index]) } else { after };
        agreeing |= u32::from(mark.agrees_with(before)) << index;
        before = mark;
    }
    agreeing
}

#[inline(always)]
unsafe fn insertion_sort<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, run: Shared<Mark>, len: u32) {
    // SAFETY: only this thread touches the run, and its marks are those of items.
    unsafe {
        for inserted in 1..len {
            let mark = run.at(inserted).load();
            let mut hole = inserted;
            while hole > 0 && bins.code(mark.slot()) < bins.code(run.at(hole - 1).load().slot()) {
                run.at(hole).store(run.at(hole - 1).load());
                hole -= 1;
            }
            run.at(hole).store(mark);
        }
    }
}

/// What the swaps compare: a word by itself, or a mark with its item's code.
trait Sortable: Copy {
    fn is_less(self, other: Self) -> bool;
    fn word(self) -> u32;

    /// The value in this `lane`. All lanes of the warp call this.
    unsafe fn of_lane(self, lane: u32) -> Self;
}

impl Sortable for u32 {
    #[inline(always)]
    fn is_less(self, other: Self) -> bool {
        self < other
    }
    #[inline(always)]
    fn word(self) -> u32 {
        self
    }
    #[inline(always)]
    unsafe fn of_lane(self, lane: u32) -> Self {
        // SAFETY: all lanes of the warp shuffle.
        unsafe { warp::shuffle(self, lane) }
    }
}

/// A mark with its item's code.
#[derive(Clone, Copy)]
struct Coded<B> {
    code: B,
    word: u32,
}

impl<B: Bits> Sortable for Coded<B> {
    #[inline(always)]
    fn is_less(self, other: Self) -> bool {
        self.code < other.code
    }
    #[inline(always)]
    fn word(self) -> u32 {
        self.word
    }
    #[inline(always)]
    unsafe fn of_lane(self, lane: u32) -> Self {
        // SAFETY: all lanes of the warp take part in both shuffles.
        unsafe { Self { code: warp::shuffle(self.code, lane), word: warp::shuffle(self.word, lane) } }
    }
}

/// Stably sorts every run of up to [`CROWDED`] marks that is in order with all marks outside it. Each warp first sorts
/// its own slots. It then sorts the 64 slots around its first, for a run that spans two warps.
#[inline(always)]
unsafe fn sort_short_runs<O: RadixOrder, T: Tag, S: Sortable>(bins: &Bins<O, T>, sortable: impl Fn(u32) -> S) {
    // SAFETY: all threads reach both barriers, and branches are uniform across the warp. In each phase the warps have
    // disjoint words, which all belong to warps with items.
    unsafe {
        if bins.warp_has_items() {
            swap_neighbours(bins::my_words(), &sortable);
        }
        sync_threads();
        if bins.warp_has_items() && warp_id() > 0 {
            swap_neighbours(
                bins::counter(warp_id() * WARP_SLOTS - CROWDED).cast::<[u32; 2]>().at(lane_id()),
                &sortable,
            );
        }
        sync_threads();
    }
}

/// Odd-even transposition sort of a warp's words, `N` in each lane. It stops after [`CROWDED`] passes, or once they are
/// in order.
#[inline(always)]
unsafe fn swap_neighbours<S: Sortable, const N: usize>(mine: Shared<[u32; N]>, sortable: &impl Fn(u32) -> S) {
    /// The passes between two checks of the order.
    const PASSES: u32 = 4;
    let choose = |takes_first: bool, first: S, second: S| if takes_first { first } else { second };
    let order_pairs = |items: &mut [S; N], first: usize| {
        for pair in 0..(N - first) / 2 {
            let a = items[first + 2 * pair];
            let b = items[first + 2 * pair + 1];
            items[first + 2 * pair] = choose(b.is_less(a), b, a);
            items[first + 2 * pair + 1] = choose(b.is_less(a), a, b);
        }
    };
    let (lane_below, lane_above) = (lane_id().wrapping_sub(1), lane_id() + 1);
    // SAFETY: a vote ends the loop, so it is uniform across the warp. Each lane loads and stores only its own words.
    unsafe {
        let mut words = mine.load();
        let mut items = [sortable(words[0]); N];
        for index in 1..N {
            items[index] = sortable(words[index]);
        }
        let mut passes = 0;
        while passes < CROWDED {
            let mut descends = items[0].is_less(items[N - 1].of_lane(lane_below)) & (lane_id() > 0);
            for index in 1..N {
                descends |= items[index].is_less(items[index - 1]);
            }
            if !warp::any(descends) {
                break;
            }
            for _ in 0..PASSES / 2 {
                order_pairs(&mut items, 0);
                let below = items[N - 1].of_lane(lane_below);
                let above = items[0].of_lane(lane_above);
                order_pairs(&mut items, 1);
                items[0] = choose(items[0].is_less(below) & (lane_id() > 0), below, items[0]);
                items[N - 1] = choose(above.is_less(items[N - 1]) & (lane_id() < WARP - 1), above, items[N - 1]);
            }
            passes = opaque(passes + PASSES);
        }
        if passes > 0 {
            for index in 0..N {
                words[index] = items[index].word();
            }
            mine.store(words);
        }
    }
}
