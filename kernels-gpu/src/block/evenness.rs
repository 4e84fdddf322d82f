//! Lets the device choose between two launches that would sort the same ranges: one by codes, and one by merging.

use crate::access::addresses;
use crate::simt::Global;
use crate::simt::warp::{self, WARP, lane_id};

/// What a [probe](crate::segmented::ProbeSegments) found: a word for each of [`Self::RANGES`] ranges, which is zero if its keys are
/// even. It is null where there is no choice.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Evenness(pub Global<u32>);

addresses!(Evenness: 0);

impl Evenness {
    /// The ranges that a probe looks at.
    pub const RANGES: u32 = WARP;

    /// Whether most of them were even, if there was a probe.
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
