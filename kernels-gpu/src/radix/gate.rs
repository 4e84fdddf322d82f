//! How the rounds of a short array learn that the sweeps sort it. Their idle launches would be much of its time, so those run while the
//! sweeps do. In a long array, this question would delay each block of the rounds, so there the sweeps [cancel](super::FirstRound) them.

use crate::access::addresses;
use crate::simt::thread::block_idx;
use crate::simt::{Global, launch};

/// What the survey has found.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Gate {
    /// A bit for each place in which keys differ, or null if the gate is always open.
    pub(super) varying_places: Global<u64>,
    /// With no more of those than this, the gate is closed.
    pub(super) most_varying: u32,
}

addresses!(Gate: varying_places);

impl Gate {
    /// Whether the kernel has work. Then it has waited for the last launch. Otherwise the next one may start, unless this `is_last`.
    ///
    /// # Safety
    /// The whole grid calls this first, and does nothing more if the gate is closed. The sweeps, which wait for the survey, came earlier.
    #[inline(always)]
    pub(super) unsafe fn is_open(self, is_last: bool) -> bool {
        // SAFETY: the survey has ended, and nothing writes its word again. At least the first block waits.
        unsafe {
            let is_open =
                self.varying_places.is_null() || self.varying_places.atomic_load().count_ones() > self.most_varying;
            if !is_open && !is_last {
                launch::let_next_start();
            }
            if is_open || block_idx() == 0 {
                launch::wait_for_previous();
            }
            is_open
        }
    }
}
