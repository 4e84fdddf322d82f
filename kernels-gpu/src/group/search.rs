//! A 32-way search by a whole warp, which needs a fifth of a binary search's round trips to memory.

use crate::simt::warp::{self, WARP};

/// The first index in `low..high` for which `is_before` is false, or `high`. Each iteration probes 32 evenly spaced
/// indices at once. The result is in `low..=high` whatever `is_before` answers.
///
/// # Safety
/// All lanes call this with the same range.
#[inline(always)]
pub unsafe fn warp_partition_point(mut low: u64, mut high: u64, is_before: impl Fn(u64) -> bool) -> u64 {
    while low < high {
        let step = (high - low).div_ceil(WARP.into());
        let probe = low + u64::from(warp::lane_id() + 1) * step - 1;
        // SAFETY: the range depends only on ballots, so the loop is uniform across the warp.
        let passed = unsafe { warp::ballot(probe < high && is_before(probe)) }.count_ones();
        low += u64::from(passed) * step;
        high = high.min(low + step - 1);
    }
    low
}
