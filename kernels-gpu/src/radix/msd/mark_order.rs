//! Puts the marks within each bin in order.
//!
//! # Safety
//! The whole block calls each public function, after a barrier, and it ends with one.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use super::bins::{self, Bins, CROWDED, ITEMS, WARP_SLOTS};
use super::mark::Mark;
use crate::order::RadixOrder;
use crate::simt::thread::{sync_threads, sync_threads_or};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::Tag;

/// Sorts marks that are in order by bin. Each warp sorts its own, and then those around its start. A crowd is in order but for runs of
/// one step's lanes.
#[inline(always)]
pub unsafe fn sort_within_bins<O: RadixOrder, T: Tag>(bins: &Bins<O, T>) {
    // SAFETY: the module's rule. Warps branch as one, and the words around one warp's start are far from the next one's.
    unsafe {
        if bins.warp_has_items() {
            swap_neighbours(bins::my_words());
        }
        sync_threads();
        if bins.warp_has_items() && warp_id() > 0 {
            swap_neighbours(bins::counter(warp_id() * WARP_SLOTS - CROWDED).cast::<[u32; 2]>().at(lane_id()));
        }
        sync_threads();
    }
}

/// After [`sort_within_bins`]: sorts each run of marks that agree, by their keys. The thread with a run's first mark does that.
/// Runs are short, and most are of one key, so it inserts them one by one.
#[inline(always)]
pub unsafe fn sort_runs_that_agree<O: RadixOrder, T: Tag>(bins: &Bins<O, T>) {
    /// The lengths of a thread's runs share a word, each less one and with this many bits.
    const LENGTH_BITS: u32 = CROWDED.ilog2();
    let first = bins::my_words().cast::<Mark>();
    let end = bins::marks().at(bins.slots());
    // SAFETY: the module's rule. A run ends at a spare word at the latest, and is measured before any changes.
    unsafe {
        let mut starts = if bins.warp_has_items() { run_starts(first) } else { 0 };
        let mut lengths = 0;
        let mut unmeasured = starts;
        while unmeasured != 0 {
            let run = first.at(unmeasured.ilog2());
            // A crowd has a single code.
            let is_crowd = run.load().agrees_with(run.at(CROWDED.min(end.index_from(run))).load());
            let mut len = if is_crowd { 1 } else { 2 };
            while !is_crowd && run.load().agrees_with(run.at(len).load()) {
                len += 1;
            }
            unmeasured ^= 1 << unmeasured.ilog2();
            lengths = lengths << LENGTH_BITS | (len - 1);
        }
        if !sync_threads_or(starts != 0) {
            return;
        }

        while starts != 0 {
            insertion_sort(bins, first.at(starts.trailing_zeros()), lengths % CROWDED + 1);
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

/// Odd-even transposition over the words of a whole warp, `N` in each lane. It sorts every run of up to [`CROWDED`] words that is
/// in order with all words outside it, and stops early once all are in order.
#[inline(always)]
unsafe fn swap_neighbours<const N: usize>(mine: Shared<[u32; N]>) {
    /// Rounds between two checks.
    const ROUNDS: u32 = 4;
    let order_pairs = |words: &mut [u32; N], first: usize| {
        for pair in 0..(N - first) / 2 {
            let a = words[first + 2 * pair];
            let b = words[first + 2 * pair + 1];
            words[first + 2 * pair] = a.min(b);
            words[first + 2 * pair + 1] = a.max(b);
        }
    };
    let (lane_below, lane_above) = (lane_id().wrapping_sub(1), lane_id() + 1);
    // SAFETY: all lanes loop alike, and each has its own words.
    unsafe {
        let mut words = mine.load();
        let mut rounds = 0;
        while rounds < CROWDED {
            let mut descends = (warp::shuffle(words[N - 1], lane_below) > words[0]) & (lane_id() > 0);
            for index in 1..N {
                descends |= words[index - 1] > words[index];
            }
            if !warp::any(descends) {
                break;
            }
            for _ in 0..ROUNDS / 2 {
                order_pairs(&mut words, 0);
                let below = warp::shuffle(words[N - 1], lane_below);
                let above = warp::shuffle(words[0], lane_above);
                order_pairs(&mut words, 1);
                words[0] = if lane_id() > 0 { words[0].max(below) } else { words[0] };
                words[N - 1] = if lane_id() < WARP - 1 { words[N - 1].min(above) } else { words[N - 1] };
            }
            rounds = opaque(rounds + ROUNDS);
        }
        if rounds > 0 {
            mine.store(words);
        }
    }
}
