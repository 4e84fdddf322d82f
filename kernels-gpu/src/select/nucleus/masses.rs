//! The histogram of a top-p, whose bins hold sums of [units](super::units), their *masses*. The weights of a bin have one scale, so it adds up
//! their amounts.

use super::SharedLayout;
use crate::order::Bits;
use crate::select::histogram::{BINS_PER_THREAD, Bins, Counts, MOST_BINS};
use crate::shared_array;
use crate::simt::opaque;
use crate::simt::thread::thread_idx;
use crate::simt::warp::{WARP, lane_id};

/// One thread's additions to the block's bins. Shared memory adds only words quickly, so a bin has a low and a high one.
///
/// Atomics on one bin would queue, so a thread keeps the sum for the bin of its first weight in registers.
///
/// # Safety
/// For every method: barriers part the adding from the clearing and the taking.
#[derive(Clone, Copy, Default)]
pub struct Masses {
    own_bin: u32,
    own_sum: u64,
}

impl Masses {
    /// What isn't to be added goes to the lane's own spare bin, which takes no branch.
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
        // SAFETY: the type's rule.
        unsafe {
            low.clear();
            high.clear();
            if thread_idx() < WARP {
                [low, high].into_iter().for_each(|words| words.0.at(MOST_BINS + thread_idx()).store(0));
            }
        }
    }

    /// Adds up to four weights, given their `bin` and their `amount`, of which four add up in a `B`.
    #[inline(always)]
    pub unsafe fn add<B: Bits>(&mut self, weights: &[B], bin: impl Fn(B) -> u32, significand: impl Fn(B) -> B) {
        let [low, high] = Self::words();
        self.own_bin = if self.own_sum == 0 { bin(weights[0]) } else { self.own_bin };
        let (mut own, mut carries) = (B::ZERO, [(0, 0); 4]);
        // SAFETY: the type's rule, and only atomics touch the bins meanwhile.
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

    /// Ends the thread's additions.
    #[inline(always)]
    pub unsafe fn end(self) {
        if self.own_sum > 0 {
            let mut rest = Self { own_bin: u32::MAX, own_sum: 1 };
            // SAFETY: the type's rule.
            unsafe { rest.add(&[self.own_sum], |_| self.own_bin, |sum| sum) }
        }
    }

    /// The masses of the thread's own bins, given their `scale` if they have any. It clears them.
    #[inline(always)]
    pub unsafe fn take(scale: u32) -> Counts<u64> {
        let [low, high] = Self::words();
        // SAFETY: the type's rule.
        let [low, high] = unsafe { [low.take(), high.take()] };
        let mut masses = Counts::default();
        for bin in 0..BINS_PER_THREAD {
            masses[bin] = (u64::from(high[bin]) << 32 | u64::from(low[bin])) << scale.min(u64::BITS - 1);
        }
        masses
    }
}
