//! Operations across the lanes of a warp.
//!
//! # Safety
//! All 32 lanes call each `unsafe` function here together.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use super::arch;
pub use super::arch::{ballot, match_any, match_byte, sync_warp};

/// Lanes in a warp.
pub const WARP: u32 = 32;

/// The thread's index in its warp.
#[inline(always)]
pub fn lane_id() -> u32 {
    arch::thread_idx() % WARP
}

/// The warp's index in its block.
#[inline(always)]
pub fn warp_id() -> u32 {
    arch::thread_idx() / WARP
}

/// How many of the lanes in `mask` lie below this one.
#[inline(always)]
pub fn rank_in(mask: u32) -> u32 {
    (mask & !(u32::MAX << lane_id())).count_ones()
}

/// Calls `visit` with the number of each bit of a `mask`, such as one of lanes, from the lowest.
#[inline(always)]
pub fn for_each_bit(mut mask: u32, mut visit: impl FnMut(u32)) {
    while mask != 0 {
        visit(mask.trailing_zeros());
        mask &= mask - 1;
    }
}

/// Whether any lane's `vote` is true.
#[inline(always)]
pub unsafe fn any(vote: bool) -> bool {
    // SAFETY: all lanes are here.
    unsafe { ballot(vote) != 0 }
}

/// The `value` of lane `from % 32`. `T` has no padding.
#[inline(always)]
pub unsafe fn shuffle<T: Copy>(value: T, from: u32) -> T {
    // SAFETY: all lanes are here.
    unsafe { shuffle_within(value, WARP, from) }
}

/// The `value` of member `from % width` of this lane's aligned group of `width` lanes, a power of two.
#[inline(always)]
pub unsafe fn shuffle_within<T: Copy>(value: T, width: u32, from: u32) -> T {
    // SAFETY: all lanes loop alike.
    super::map_words(value, |word| unsafe { arch::shuffle(word, width, from) })
}

/// Combines the `value` of each aligned group of `width` lanes, a power of two, and gives the result to all of them.
#[inline(always)]
pub unsafe fn reduce<T: Copy>(mut value: T, width: u32, combine: impl Fn(T, T) -> T) -> T {
    let mut distance = 1;
    while distance < width {
        // SAFETY: all lanes loop alike.
        value = combine(value, unsafe { shuffle(value, lane_id() ^ distance) });
        distance *= 2;
    }
    value
}

/// Combines, in order, the `value` of the `reach` lanes below this one and its own. `reach` is at most the lane's index,
/// and at most one more than the last lane's.
#[inline(always)]
pub unsafe fn inclusive_scan<T: Copy>(mut value: T, reach: u32, combine: impl Fn(T, T) -> T) -> T {
    for level in 0..WARP.ilog2() {
        let distance = 1 << level;
        // SAFETY: all lanes loop alike.
        let below = unsafe { shuffle(value, lane_id().wrapping_sub(distance)) };
        value = if reach >= distance { combine(below, value) } else { value };
    }
    value
}

/// The sum of `value` over this lane and those below it.
#[inline(always)]
pub unsafe fn inclusive_sum<T: Copy + core::ops::Add<Output = T>>(value: T) -> T {
    // SAFETY: all lanes are here.
    unsafe { inclusive_scan(value, lane_id(), |below, value| value + below) }
}

/// Adds one to `counter` for each of the `peers`, the lanes that share it, and returns this lane's ticket. Tickets rise
/// with the lane.
#[inline(always)]
pub unsafe fn take_tickets(counter: super::Shared<u32>, peers: u32) -> u32 {
    // SAFETY: all lanes are here, and the caller vouches for the address.
    unsafe {
        let rank = rank_in(peers);
        let last = 31 - peers.leading_zeros();
        let first_ticket = if lane_id() == last { counter.atomic_add(rank + 1) } else { 0 };
        shuffle(first_ticket, last) + rank
    }
}

/// Swaps the roles of lane and bit: bit `m` of lane `n`'s result is bit `n` of lane `m`'s `bits`.
#[inline(always)]
pub unsafe fn transpose_bits(mut bits: u32) -> u32 {
    for level in 0..WARP.ilog2() {
        let distance = 1 << level;
        let low = u32::MAX / ((1 << (1 << level)) + 1);
        let (kept, turn) = if lane_id() & distance == 0 { (low, distance) } else { (!low, WARP - distance) };
        // SAFETY: all lanes loop alike.
        bits = bits & kept | unsafe { shuffle(bits, lane_id() ^ distance) }.rotate_left(turn) & !kept;
    }
    bits
}
