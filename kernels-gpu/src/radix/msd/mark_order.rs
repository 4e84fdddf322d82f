//! Puts the marks within each bin in order, where no bin is crowded.
//!
//! # Safety
//! The whole block calls each public function, after a barrier, and it ends with one.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use super::bins::{self, Bins, ITEMS, WARP_SLOTS};
use super::mark::Mark;
use crate::order::RadixOrder;
use crate::simt::Shared;
use crate::simt::thread::{sync_threads, sync_threads_or};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::thread::Tag;

/// A bin that isn't crowded has fewer marks than this.
const REACH: u32 = 2 * WARP;

/// Sorts marks that are in order by bin, with at most `fullest` in each. Each warp sorts its own, and then the bin that it may
/// share with the warp before.
#[inline(always)]
pub unsafe fn sort_within_bins<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, fullest: u32) {
    // SAFETY: the module's rule. Warps branch as one, and the words around one warp's start are far from the next one's.
    unsafe {
        if bins.warp_has_items() {
            bins::my_words().store(swap_neighbours(bins::my_words().load(), fullest));
        }
        sync_threads();
        if bins.warp_has_items() && warp_id() > 0 {
            let four = bins::counter(warp_id() * WARP_SLOTS - REACH).cast::<[u32; 4]>().at(lane_id());
            let words = four.load();
            // Often no bin lies across the start.
            if warp::shuffle(words[3], WARP / 2 - 1) > warp::shuffle(words[0], WARP / 2) {
                four.store(swap_neighbours(words, fullest));
            }
        }
        sync_threads();
    }
}

/// After [`sort_within_bins`]: sorts each run of marks that agree, by their keys. The thread with a run's first mark does that.
/// Runs are short, and most are of one key, so it inserts them one by one.
#[inline(always)]
pub unsafe fn sort_runs_that_agree<O: RadixOrder, T: Tag>(bins: &Bins<O, T>) {
    /// The lengths of a thread's runs share a number, with this many bits each.
    const LENGTH_BITS: u32 = REACH.ilog2();
    let first = bins::my_words().cast::<Mark>();
    // SAFETY: the module's rule. A run ends at a spare word at the latest, and is measured before any changes.
    unsafe {
        let mut starts = if bins.warp_has_items() { run_starts(first) } else { 0 };
        let mut lengths = 0u64;
        let mut unmeasured = starts;
        while unmeasured != 0 {
            let run = first.at(unmeasured.ilog2());
            let mut len = 2;
            while run.load().agrees_with(run.at(len).load()) {
                len += 1;
            }
            unmeasured ^= 1 << unmeasured.ilog2();
            lengths = lengths << LENGTH_BITS | u64::from(len);
        }
        if !sync_threads_or(starts != 0) {
            return;
        }

        while starts != 0 {
            insertion_sort(bins, first.at(starts.trailing_zeros()), lengths as u32 % REACH);
            starts &= starts - 1;
            lengths >>= LENGTH_BITS;
        }
        sync_threads();
    }
}

/// Bit `n` is set if a run of marks that agree starts `n` after the thread's `first`.
#[inline(always)]
unsafe fn run_starts(first: Shared<Mark>) -> u32 {
    // SAFETY: the warp has items, so there is a mark or a spare word on each side of the thread's.
    let (before, mine, after) =
        unsafe { (first.at(u32::MAX).load(), bins::my_words().load(), first.at(ITEMS as u32).load()) };
    let mut agrees_with_next = 0;
    for index in 0..ITEMS {
        let next = if index + 1 < ITEMS { Mark(mine[index + 1]) } else { after };
        agrees_with_next |= u32::from(Mark(mine[index]).agrees_with(next)) << index;
    }
    agrees_with_next & !(agrees_with_next << 1 | u32::from(before.agrees_with(Mark(mine[0]))))
}

#[inline(always)]
unsafe fn insertion_sort<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, run: Shared<Mark>, len: u32) {
    // SAFETY: only this thread touches the run, and its marks are those of items.
    unsafe {
        let mut greatest = bins.code(run.load().slot());
        for inserted in 1..len {
            let mark = run.at(inserted).load();
            let code = bins.code(mark.slot());
            if code >= greatest {
                greatest = code;
                continue;
            }
            let mut hole = inserted;
            while hole > 0 && code < bins.code(run.at(hole - 1).load().slot()) {
                run.at(hole).store(run.at(hole - 1).load());
                hole -= 1;
            }
            run.at(hole).store(mark);
        }
    }
}

/// Odd-even transposition over the words of a whole warp, `N` in each lane. It sorts every run of up to `rounds` words
/// that is in order with all words outside it.
#[inline(always)]
unsafe fn swap_neighbours<const N: usize>(mut words: [u32; N], rounds: u32) -> [u32; N] {
    let order_pairs = |words: &mut [u32; N], first: usize| {
        for pair in 0..(N - first) / 2 {
            let a = words[first + 2 * pair];
            let b = words[first + 2 * pair + 1];
            words[first + 2 * pair] = a.min(b);
            words[first + 2 * pair + 1] = a.max(b);
        }
    };
    for _ in 0..rounds.div_ceil(2) {
        order_pairs(&mut words, 0);
        // SAFETY: all lanes loop alike.
        let below = unsafe { warp::shuffle(words[N - 1], lane_id().wrapping_sub(1)) };
        // SAFETY: the same.
        let above = unsafe { warp::shuffle(words[0], lane_id() + 1) };
        order_pairs(&mut words, 1);
        words[0] = if lane_id() > 0 { words[0].max(below) } else { words[0] };
        words[N - 1] = if lane_id() < WARP - 1 { words[N - 1].min(above) } else { words[N - 1] };
    }
    words
}
