//! Block-wide prefix scans and reductions. Each combines within warps by shuffles, and across warps through `room`:
//! shared memory with a slot for each warp.

use crate::simt::Shared;
use crate::simt::thread::{block_dim, sync_threads};
use crate::simt::warp::{self, Summand, WARP, lane_id, warp_id};

/// The exclusive prefix sum of `value` over the block's threads. It contains one barrier.
///
/// # Safety
/// All threads of the block call this. `room` has a slot for each warp, and is not written again before another
/// barrier.
#[inline(always)]
pub unsafe fn exclusive_sum<T: Summand>(value: T, room: Shared<T>) -> T {
    // SAFETY: each warp writes its own slot before the block's barrier, and reads those of earlier warps after it.
    unsafe {
        let inclusive = warp::inclusive_sum(value);
        if lane_id() == WARP - 1 {
            room.at(warp_id()).store(inclusive);
        }
        sync_threads();
        let earlier_warp = if lane_id() < warp_id() { room.at(lane_id()).load() } else { T::default() };
        warp::sum(earlier_warp) + inclusive - value
    }
}

/// [`exclusive_sum`], and the sum over all threads.
///
/// # Safety
/// As for [`exclusive_sum`].
#[inline(always)]
pub unsafe fn sums<T: Summand>(value: T, room: Shared<T>) -> (T, T) {
    // SAFETY: all threads of the block call this. `exclusive_sum` writes each warp's sum to its slot, and its barrier
    // precedes the reads.
    unsafe { (exclusive_sum(value, room), warp::sum(of_warp(T::default(), room))) }
}

/// Returns the exclusive scan of `value` over the block's threads, and the block's aggregate. `combine` need not be
/// commutative, and `neutral` is its identity. It contains one barrier.
///
/// # Safety
/// As for [`exclusive_sum`].
#[inline(always)]
pub unsafe fn block_scan<T: Copy>(value: T, neutral: T, room: Shared<T>, combine: impl Fn(T, T) -> T) -> (T, T) {
    // SAFETY: all threads of the block call this. Each warp writes its own slot before the barrier, and reads only
    // slots of the block's warps after it.
    unsafe {
        let inclusive = warp::inclusive_scan(value, lane_id(), &combine);
        if lane_id() == WARP - 1 {
            room.at(warp_id()).store(inclusive);
        }
        let in_warp = warp::shuffle(inclusive, lane_id().wrapping_sub(1));
        sync_threads();

        let of_warps = warp::inclusive_scan(of_warp(neutral, room), lane_id(), &combine);
        let earlier_warps = warp::shuffle(of_warps, warp_id().wrapping_sub(1));
        let before =
            combine(if warp_id() > 0 { earlier_warps } else { neutral }, if lane_id() > 0 { in_warp } else { neutral });
        (before, warp::shuffle(of_warps, WARP - 1))
    }
}

/// Reduces `value` over the block, and returns the result to all threads. `neutral` is the identity of `combine`. It
/// contains one barrier.
///
/// # Safety
/// As for [`exclusive_sum`].
#[inline(always)]
pub unsafe fn block_reduce<T: Copy>(value: T, neutral: T, room: Shared<T>, combine: impl Fn(T, T) -> T) -> T {
    // SAFETY: all threads of the block call this, so all lanes take part in each warp's reduction. `room` has a slot
    // for each warp.
    unsafe { block_reduce_by(value, neutral, room, |value| warp::reduce(value, WARP, &combine)) }
}

/// [`block_reduce`], given the function that reduces over a warp.
///
/// # Safety
/// As for [`exclusive_sum`].
#[inline(always)]
pub unsafe fn block_reduce_by<T: Copy>(value: T, neutral: T, room: Shared<T>, combine_lanes: impl Fn(T) -> T) -> T {
    // SAFETY: all threads of the block call this. Each warp writes its own slot before the barrier, and reads only
    // slots of the block's warps after it.
    unsafe {
        let in_warp = combine_lanes(value);
        if lane_id() == 0 {
            room.at(warp_id()).store(in_warp);
        }
        sync_threads();
        combine_lanes(of_warp(neutral, room))
    }
}

/// In lane `i`, what warp `i` left in `room`, or `neutral` if the block has no such warp.
#[inline(always)]
unsafe fn of_warp<T: Copy>(neutral: T, room: Shared<T>) -> T {
    // SAFETY: a barrier follows the writing of each warp's slot.
    if lane_id() < block_dim() / WARP { unsafe { room.at(lane_id()).load() } } else { neutral }
}
