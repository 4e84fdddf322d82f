//! The histogram of a top-p. A bin holds its *mass*: the sum of its weights in [units](super::units). All weights in a
//! bin have the same scale, so the bin adds up only their significands, and is scaled when it is read.

use super::SharedLayout;
use crate::order::Bits;
use crate::select::histogram::{BINS_PER_THREAD, Bins, Counts, MOST_BINS};
use crate::shared_array;
use crate::simt::opaque;
use crate::simt::thread::thread_idx;
use crate::simt::warp::{WARP, lane_id};

/// One thread's additions to the block's bins. Only 32-bit atomics are fast in shared memory, so a bin is a low word
/// and a high word, which takes the carries.
///
/// Atomics on one bin are serialised, and often many weights share a bin. So a thread keeps the sum for one bin, that
/// of its first weight, in registers.
///
/// # Safety
/// For every method: a barrier separates adding from clearing and from taking.
#[derive(Clone, Copy, Default)]
pub struct Masses {
    own_bin: u32,
    own_sum: u64,
}

impl Masses {
    /// Each lane has a dummy bin for the weights that must not be added, which saves a branch around the atomic.
    #[inline(always)]
    pub fn spare_bin() -> u32 {
        MOST_BINS + lane_id()
    }

    #[inline(always)]
    fn words() -> [Bins; 2] {
        [Bins(shared_array!(SharedLayout, low_words)), Bins(shared_array!(SharedLayout, high_words))]
    }

    #[inline(always)]
    pub unsafe fn clear() {
        let [low, high] = Self::words();
        // SAFETY: each thread clears only its own bins, and the first warp the 32 spare ones. The caller's barrier
        // separates this from adding.
        unsafe {
            low.clear();
            high.clear();
            if thread_idx() < WARP {
                [low, high].into_iter().for_each(|words| words.0.at(MOST_BINS + thread_idx()).store(0));
            }
        }
    }

    /// Adds up to four weights, given functions for their `bin` and their `significand`. Four significands must add up
    /// in a `B` without overflow.
    #[inline(always)]
    pub unsafe fn add<B: Bits>(&mut self, weights: &[B], bin: impl Fn(B) -> u32, significand: impl Fn(B) -> B) {
        let [low, high] = Self::words();
        self.own_bin = if self.own_sum == 0 { bin(weights[0]) } else { self.own_bin };
        let (mut own, mut carries) = (B::ZERO, [(0, 0); 4]);
        // SAFETY: each bin is below `MOST_BINS` or is a spare one, and only atomics touch the bins until the next
        // barrier.
        unsafe {
            for (&weight, carry) in weights.iter().zip(&mut carries) {
                let (bin, significand) = (bin(weight), significand(weight));
                own = if bin == self.own_bin { own.wrapping_add(significand) } else { own };
                let bin = opaque(if bin == self.own_bin { Self::spare_bin() } else { bin });
                let significand = significand.widen() as u64;
                *carry = (
                    bin,
                    opaque(((significand + u64::from(low.0.at(bin).atomic_add(significand as u32))) >> 32) as u32),
                );
            }
            let carries = &carries[..weights.len()];
            if carries.iter().fold(0, |any, carry| any | carry.1) != 0 {
                carries.iter().for_each(|&(bin, carried)| _ = high.0.at(bin).atomic_add(carried));
            }
        }
        self.own_sum += if self.own_bin < MOST_BINS { own.widen() as u64 } else { 0 };
    }

    /// Adds the sum in registers to its bin. A thread calls this after its final [`Self::add`].
    #[inline(always)]
    pub unsafe fn end(self) {
        if self.own_sum > 0 {
            // This state matches no bin, and its sum isn't zero, so `add` sends the whole sum to shared memory.
            let mut rest = Self { own_bin: u32::MAX, own_sum: 1 };
            // SAFETY: a sum above zero belongs to a real bin, and the barrier that ends the adding is still to come.
            unsafe { rest.add(&[self.own_sum], |_| self.own_bin, |sum| sum) }
        }
    }

    /// Returns the masses of the bins that this thread owns, given their common `scale`, and clears those bins.
    #[inline(always)]
    pub unsafe fn take(scale: u32) -> Counts<u64> {
        let [low, high] = Self::words();
        // SAFETY: a thread reads and clears only its own bins, after the caller's barrier that ends the adding.
        let [low, high] = unsafe { [low.take(), high.take()] };
        let mut masses = Counts::default();
        for bin in 0..BINS_PER_THREAD {
            masses[bin] = (u64::from(high[bin]) << 32 | u64::from(low[bin])) << scale.min(u64::BITS - 1);
        }
        masses
    }
}
