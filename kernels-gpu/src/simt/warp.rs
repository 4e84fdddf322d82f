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
    // SAFETY: all 32 lanes call this.
    unsafe { ballot(vote) != 0 }
}

/// The `value` of lane `from % 32`. `T` has no padding.
#[inline(always)]
pub unsafe fn shuffle<T: Copy>(value: T, from: u32) -> T {
    // SAFETY: all 32 lanes call this.
    unsafe { shuffle_within(value, WARP, from) }
}

/// The `value` of member `from % width` of this lane's aligned group of `width` lanes, a power of two.
#[inline(always)]
pub unsafe fn shuffle_within<T: Copy>(value: T, width: u32, from: u32) -> T {
    // SAFETY: all 32 lanes call this, and the loop is uniform across the warp.
    super::map_words(value, |word| unsafe { arch::shuffle(word, width, from) })
}

/// The `value` of the lane whose index differs in the `flipped` bits. `T` has no padding.
#[inline(always)]
pub unsafe fn shuffle_xor<T: Copy>(value: T, flipped: u32) -> T {
    // SAFETY: all 32 lanes call this, and the loop is uniform across the warp.
    super::map_words(value, |word| unsafe { arch::shuffle_xor(word, flipped) })
}

/// Combines the `value` of each aligned group of `width` lanes, a power of two, and gives the result to all of them.
#[inline(always)]
pub unsafe fn reduce<T: Copy>(mut value: T, width: u32, combine: impl Fn(T, T) -> T) -> T {
    let mut distance = 1;
    while distance < width {
        // SAFETY: all 32 lanes call this, and the loop is uniform across the warp.
        value = combine(value, unsafe { shuffle_xor(value, distance) });
        distance *= 2;
    }
    value
}

/// A segmented inclusive scan: combines, in order, the `value` of the `reach` lanes below this one, and then this
/// lane's. `reach` is the distance to the first lane of the segment, so it is zero or one more than the previous
/// lane's. With the lane's index, this is a plain scan.
#[inline(always)]
pub unsafe fn inclusive_scan<T: Copy>(mut value: T, reach: u32, combine: impl Fn(T, T) -> T) -> T {
    for level in 0..WARP.ilog2() {
        let distance = 1 << level;
        // SAFETY: all 32 lanes call this, and the loop is uniform across the warp.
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
        // SAFETY: all 32 lanes call this.
        unsafe { inclusive_scan(self, lane_id(), Self::add) }
    }

    /// Its sum over all lanes.
    unsafe fn warp_sum(self) -> Self;
}

impl Summand for u64 {
    #[inline(always)]
    unsafe fn warp_sum(self) -> Self {
        /// The hardware sums 32-bit words, so the number is split into parts of this many bits, whose sums over 32
        /// lanes can't overflow.
        const BITS: u32 = u32::BITS - WARP.ilog2();
        // SAFETY: all 32 lanes call this.
        let part = |shift: u32| Self::from(unsafe { arch::sum((self >> shift) as u32 % (1 << BITS)) }) << shift;
        part(0).wrapping_add(part(BITS)).wrapping_add(part(2 * BITS))
    }
}

impl Summand for u32 {
    #[inline(always)]
    unsafe fn inclusive_sum(self) -> Self {
        // SAFETY: all 32 lanes call this.
        unsafe { arch::inclusive_sum(self) }
    }

    #[inline(always)]
    unsafe fn warp_sum(self) -> Self {
        // SAFETY: all 32 lanes call this.
        unsafe { arch::sum(self) }
    }
}

/// The sum of `value` over all lanes.
#[inline(always)]
pub unsafe fn sum<T: Summand>(value: T) -> T {
    // SAFETY: all 32 lanes call this.
    unsafe { value.warp_sum() }
}

/// The sum of `value` over this lane and those below it.
#[inline(always)]
pub unsafe fn inclusive_sum<T: Summand>(value: T) -> T {
    // SAFETY: all 32 lanes call this.
    unsafe { value.inclusive_sum() }
}

/// A warp-aggregated increment. `peers` is the mask of the lanes that share this lane's `counter`, and one of them adds
/// their number to it. Each gets a distinct *ticket*: the counter's old value, plus the lane's rank among its peers.
#[inline(always)]
pub unsafe fn take_tickets(counter: super::Shared<u32>, peers: u32) -> u32 {
    // SAFETY: all 32 lanes call this. The counter is in bounds, and is changed only by an atomic.
    unsafe {
        let rank = rank_in(peers);
        let last = 31 - peers.leading_zeros();
        let first_ticket = if lane_id() == last { counter.atomic_add(rank + 1) } else { 0 };
        shuffle(first_ticket, last) + rank
    }
}
