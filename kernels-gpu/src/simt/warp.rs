//! Operations across the lanes of a warp.
//!
//! # Safety
//! All 32 lanes call each `unsafe` function here together.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use core::ops::{Add, Sub};

use super::arch;
pub use super::arch::{ballot, greatest, match_any, match_byte, sync_warp};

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

/// The `value` of the lane whose index differs in the `flipped` bits. `T` has no padding.
#[inline(always)]
pub unsafe fn shuffle_xor<T: Copy>(value: T, flipped: u32) -> T {
    // SAFETY: all lanes loop alike.
    super::map_words(value, |word| unsafe { arch::shuffle_xor(word, flipped) })
}

/// Combines the `value` of each aligned group of `width` lanes, a power of two, and gives the result to all of them.
#[inline(always)]
pub unsafe fn reduce<T: Copy>(mut value: T, width: u32, combine: impl Fn(T, T) -> T) -> T {
    let mut distance = 1;
    while distance < width {
        // SAFETY: all lanes loop alike.
        value = combine(value, unsafe { shuffle_xor(value, distance) });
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

/// An integer that lanes can add up.
pub trait Summand: Copy + Default + Add<Output = Self> + Sub<Output = Self> {
    /// Its sum over this lane and those below it.
    #[inline(always)]
    unsafe fn inclusive_sum(self) -> Self {
        // SAFETY: all lanes are here.
        unsafe { inclusive_scan(self, lane_id(), Self::add) }
    }

    /// Its sum over all lanes.
    unsafe fn warp_sum(self) -> Self;
}

impl Summand for u64 {
    #[inline(always)]
    unsafe fn warp_sum(self) -> Self {
        /// So many bits of all lanes add up in a word.
        const BITS: u32 = u32::BITS - WARP.ilog2();
        // SAFETY: all lanes are here.
        let part = |shift: u32| Self::from(unsafe { arch::sum((self >> shift) as u32 % (1 << BITS)) }) << shift;
        part(0).wrapping_add(part(BITS)).wrapping_add(part(2 * BITS))
    }
}

impl Summand for u32 {
    #[inline(always)]
    unsafe fn inclusive_sum(self) -> Self {
        // SAFETY: all lanes are here.
        unsafe { arch::inclusive_sum(self) }
    }

    #[inline(always)]
    unsafe fn warp_sum(self) -> Self {
        // SAFETY: all lanes are here.
        unsafe { arch::sum(self) }
    }
}

/// The sum of `value` over all lanes.
#[inline(always)]
pub unsafe fn sum<T: Summand>(value: T) -> T {
    // SAFETY: all lanes are here.
    unsafe { value.warp_sum() }
}

/// The sum of `value` over this lane and those below it.
#[inline(always)]
pub unsafe fn inclusive_sum<T: Summand>(value: T) -> T {
    // SAFETY: all lanes are here.
    unsafe { value.inclusive_sum() }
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
