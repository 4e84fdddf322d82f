//! Notices needles that happen to be in order, either way, or nearly so. If a warp's 32 answers lie close together, its next
//! needles first search a *window* of the haystack around the last answer. That takes a few steps within the cache.

use super::query::Needle;
use crate::order::DeviceOrder;
use crate::simt::Global;
use crate::simt::warp::{self, WARP};

/// Answers that lie further apart than this are no help...
const MOST_DISTANCE: u64 = 1024;

/// ...nor are those that span more than one part in this many of the haystack.
const LEAST_PARTS: u64 = 256;

/// Up to `2^steps - 1` keys from the `start`, or none. It is the same in all lanes.
#[derive(Clone, Copy)]
pub(super) struct Window {
    start: u64,
    steps: u32,
}

impl Window {
    pub const NONE: Self = Self { start: 0, steps: 0 };

    /// The window after each lane has found this `rank` among `len` keys.
    ///
    /// # Safety
    /// All lanes call this.
    #[inline(always)]
    pub unsafe fn around(rank: u64, len: u64) -> Self {
        // SAFETY: all lanes shuffle, vote and reduce, and they return together.
        unsafe {
            // Most needles are in no order, so this test is cheap. The low words can only mislead it into a search that fails.
            let distance = ((rank as u32).wrapping_sub(warp::shuffle(rank as u32, WARP - 1)) as i32).unsigned_abs();
            if warp::any(distance > MOST_DISTANCE.min(len / LEAST_PARTS) as u32) {
                return Self::NONE;
            }
            // The next answers may spread over twice as much, on either side.
            let reach_log = (2 * warp::reduce(distance, WARP, u32::max) + 4).ilog2() + 1;
            Self { start: warp::shuffle(rank, WARP - 1).saturating_sub(1 << reach_log), steps: reach_log + 1 }
        }
    }

    /// The `needle`'s rank among `len` keys, if those of all lanes lie inside the window.
    ///
    /// # Safety
    /// All lanes call this, with the `len` that the window was made for. So many `keys` are in bounds.
    #[inline(always)]
    pub unsafe fn search<O: DeviceOrder>(self, needle: Needle<O>, keys: Global<O::Stored>, len: u64) -> Option<u64> {
        let Self { start, steps } = self;
        if steps == 0 {
            return None;
        }
        let width = (len - start).min((1 << steps) - 1);
        // SAFETY: a rank is at most the length, so the window lies inside the keys. All lanes branch alike.
        unsafe {
            let rank = needle.refine(keys.at(start), width, 0, steps, 0);
            let is_outside = rank == 0 && start > 0 || rank == width && start + width < len;
            (!warp::any(is_outside)).then_some(start + rank)
        }
    }
}
