//! Sums and ranges over a block.

use core::ops::{Add, Sub};

use crate::simt::Shared;
use crate::simt::thread::{block_dim, sync_threads};
use crate::simt::warp::{self, WARP, lane_id, warp_id};

/// The sum of `value` over the threads below this one. It holds one barrier.
///
/// # Safety
/// The whole block calls this. `room` has a slot for each warp, and is not written again before another barrier.
#[inline(always)]
pub unsafe fn exclusive_sum<T: Copy + Default + Add<Output = T> + Sub<Output = T>>(value: T, room: Shared<T>) -> T {
    // SAFETY: the caller's contract.
    unsafe {
        let inclusive = warp::inclusive_sum(value);
        if lane_id() == WARP - 1 {
            room.at(warp_id()).store(inclusive);
        }
        sync_threads();
        let earlier_warp = if lane_id() < warp_id() { room.at(lane_id()).load() } else { T::default() };
        warp::reduce(earlier_warp, WARP, T::add) + inclusive - value
    }
}

/// The least `low` and the greatest `high` of all threads. It holds one barrier.
///
/// # Safety
/// As for [`exclusive_sum`].
#[inline(always)]
pub unsafe fn block_range<T: Copy + Ord>(low: T, high: T, room: Shared<[T; 2]>) -> (T, T) {
    let widest = |a: [T; 2], b: [T; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    // SAFETY: the caller's contract.
    unsafe {
        let of_warp = warp::reduce([low, high], WARP, widest);
        if lane_id() == 0 {
            room.at(warp_id()).store(of_warp);
        }
        sync_threads();
        let [low, high] = warp::reduce(room.at(lane_id().min(block_dim() / WARP - 1)).load(), WARP, widest);
        (low, high)
    }
}
