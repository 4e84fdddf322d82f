//! Puts the marks within each bin in order. A crowd already is, but for runs of one step's lanes.
//!
//! # Safety
//! The whole block calls each public function, after a barrier, and it ends with one.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use super::bins::{self, Bins, CROWDED, ITEMS, WARP_SLOTS};
use super::mark::Mark;
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{sync_threads, sync_threads_or};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::Tag;

/// If no thread has more marks than this that agree with their next, one thread sorts each run of them.
const FEW_AGREE: u32 = 3;

/// Sorts marks or codes that are in order by bin.
#[inline(always)]
pub unsafe fn sort_within_bins<O: RadixOrder, T: Tag>(bins: &Bins<O, T>) {
    // SAFETY: the module's rule.
    unsafe { sort_short_runs(bins, |word| word) }
}

/// After [`sort_within_bins`]: sorts each run of marks that agree, by their codes.
#[inline(always)]
pub unsafe fn sort_runs_that_agree<O: RadixOrder, T: Tag>(bins: &Bins<O, T>) {
    /// The lengths of a thread's runs share a word, with this many bits each.
    const LENGTH_BITS: u32 = 4;
    let first = bins::my_words().cast::<Mark>();
    // SAFETY: the module's rule. A run ends at a spare word at the latest, and is measured before any changes. Where few agree,
    // it reaches into at most two threads' marks, so its length fits.
    unsafe {
        let agreeing = if bins.warp_has_items() { agreeing(first) } else { 0 };
        if sync_threads_or(agreeing.count_ones() > FEW_AGREE) {
            let code = |slot: u32| if slot < bins.len { bins.code(slot) } else { O::Code::MAX };
            return sort_short_runs(bins, |word| Coded { code: code(Mark(word).slot()), word });
        }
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

/// Bit `n` is set if the mark that is `n` after the thread's `first` agrees with the one before it, up to the next thread's first.
#[inline(always)]
unsafe fn agreeing(first: Shared<Mark>) -> u32 {
    // SAFETY: the warp has items, so there is a mark or a spare word on each side of the thread's.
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

/// What a mark is sorted as.
trait Sortable: Copy {
    fn is_less(self, other: Self) -> bool;
    fn word(self) -> u32;

    /// That of this `lane`, which all lanes ask for together.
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
        // SAFETY: the caller's contract.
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
        // SAFETY: the caller's contract.
        unsafe { Self { code: warp::shuffle(self.code, lane), word: warp::shuffle(self.word, lane) } }
    }
}

/// Stably sorts every run of up to [`CROWDED`] marks that is in order with all marks outside it. Each warp sorts its own, and
/// then those around its start.
#[inline(always)]
unsafe fn sort_short_runs<O: RadixOrder, T: Tag, S: Sortable>(bins: &Bins<O, T>, sortable: impl Fn(u32) -> S) {
    // SAFETY: the module's rule. Warps branch as one, and the words around one warp's start are far from the next one's.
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

/// Odd-even transposition over the words of a whole warp, `N` in each lane, for [`CROWDED`] rounds or until they are in order.
#[inline(always)]
unsafe fn swap_neighbours<S: Sortable, const N: usize>(mine: Shared<[u32; N]>, sortable: &impl Fn(u32) -> S) {
    /// Rounds between two checks.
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
    // SAFETY: all lanes loop alike, and each has its own words.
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
