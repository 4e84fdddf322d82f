//! Lets the device choose between two launches that would sort the same ranges: a radix sort, which is faster if the
//! keys of each range are evenly spread, and a merge sort. The host enqueues both, and one of them skips the ranges.

use crate::access::addresses;
use crate::simt::Global;
use crate::simt::warp::{self, WARP, lane_id};

/// What a [probe](crate::segmented::ProbeSegments) found: a word for each of [`Self::RANGES`] sampled ranges, which is
/// zero if the range's keys are evenly spread. It is null where there is no choice to make.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Evenness(pub Global<u32>);

addresses!(Evenness: 0);

impl Evenness {
    /// The number of ranges that a probe samples.
    pub const RANGES: u32 = WARP;

    /// Whether at least three quarters of the sampled ranges had evenly spread keys, or `None` if there was no probe.
    ///
    /// # Safety
    /// All lanes call this, after any probe's launch.
    #[inline(always)]
    pub(crate) unsafe fn is_even(self) -> Option<bool> {
        // SAFETY: the probe's launch wrote a word for each lane, and all lanes vote.
        (!self.0.is_null())
            .then(|| unsafe { warp::ballot(self.0.near(lane_id()).load() != 0) }.count_ones() <= WARP / 4)
    }
}
