//! Tells the kernels of the rounds whether the sweeps sort the array instead.
//!
//! In a short array, the rounds' idle launches would be much of the time. So each first checks a *gate*, which depends
//! only on the survey. If the gate is closed, the launch does nothing, and can overlap the sweeps. In a long array,
//! that check would delay every block of the rounds. There the gate is always open, and the sweeps
//! [cancel](super::FirstRound) the rounds by emptying their first bucket.

use crate::access::addresses;
use crate::simt::thread::block_idx;
use crate::simt::{Global, launch};

/// The survey's result, and the limit that decides between sweeps and rounds.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Gate {
    /// A bit for each digit place in which keys differ, or null if the gate is always open.
    pub(super) varying_places: Global<u64>,
    /// If at most this many digit places vary, the sweeps sort the array, and the gate is closed.
    pub(super) most_varying: u32,
}

addresses!(Gate: varying_places);

impl Gate {
    /// Whether the kernel has work. If so, this waits for the previous launch. If not, it lets the next launch start
    /// early, unless this one `is_last` in the sort.
    ///
    /// # Safety
    /// All threads of the grid call this first, and do nothing more if the gate is closed. Unless the gate is always
    /// open, the sweeps were launched before this kernel.
    #[inline(always)]
    pub(super) unsafe fn is_open(self, is_last: bool) -> bool {
        // SAFETY: the sweeps wait for the survey before they let this launch start, so the word is final, and it is
        // read atomically. At least the first block waits for the previous launch, and no thread waits twice.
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
