//! Speeds up needles that happen to be nearly sorted, in either direction. If a warp's 32 ranks lie close together, its
//! next 32 needles first search a *window* of the haystack around the final lane's rank. That takes a few steps, which
//! hit the cache. If any needle's bound lies outside the window, the whole warp falls back to the full search.

use super::query::Needle;
use crate::order::DeviceOrder;
use crate::simt::Global;
use crate::simt::warp::{self, WARP};

/// There is no window if a lane's rank is further than this from the final lane's...
const MOST_DISTANCE: u64 = 1024;

/// ...or further than the haystack's length divided by this.
const LEAST_PARTS: u64 = 256;

/// Up to `2^steps - 1` keys from `start`, or no window if `steps` is zero. It is uniform across the warp.
#[derive(Clone, Copy)]
pub(super) struct Window {
    start: u64,
    steps: u32,
}

impl Window {
    pub const NONE: Self = Self { start: 0, steps: 0 };

    /// The window for the next needles, given each lane's `rank` among `len` keys.
    ///
    /// # Safety
    /// All lanes call this.
    #[inline(always)]
    pub unsafe fn around(rank: u64, len: u64) -> Self {
        // SAFETY: all lanes call this, and the early return depends on a vote, so it is uniform.
        unsafe {
            // Most inputs are unordered, so this test must be cheap: it compares only the ranks' low 32 bits. At worst
            // that gives a window whose search fails.
            let distance = ((rank as u32).wrapping_sub(warp::shuffle(rank as u32, WARP - 1)) as i32).unsigned_abs();
            if warp::any(distance > MOST_DISTANCE.min(len / LEAST_PARTS) as u32) {
                return Self::NONE;
            }
            // Reach more than twice the greatest distance to either side, rounded up to a power of two.
            let reach_log = (2 * warp::reduce(distance, WARP, u32::max) + 4).ilog2() + 1;
            Self { start: warp::shuffle(rank, WARP - 1).saturating_sub(1 << reach_log), steps: reach_log + 1 }
        }
    }

    /// The `needle`'s rank among `len` keys, if those of all lanes lie inside the window.
    ///
    /// # Safety
    /// All lanes call this, with the `len` that the window was made for. `keys[..len]` is in bounds.
    #[inline(always)]
    pub unsafe fn search<O: DeviceOrder>(self, needle: Needle<O>, keys: Global<O::Stored>, len: u64) -> Option<u64> {
        let Self { start, steps } = self;
        if steps == 0 {
            return None;
        }
        let width = (len - start).min((1 << steps) - 1);
        // SAFETY: `start` is at most a rank, and so at most `len`, and `width` is clamped to the rest. `steps` is
        // uniform, so all lanes reach the vote.
        unsafe {
            let rank = needle.refine(keys.at(start), width, 0, steps, 0);
            // At an edge of the window, the true bound may lie beyond it, unless the haystack ends there too.
            let is_outside = rank == 0 && start > 0 || rank == width && start + width < len;
            (!warp::any(is_outside)).then_some(start + rank)
        }
    }
}
