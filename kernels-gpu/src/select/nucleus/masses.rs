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
    pub const NO_BIN: u32 = u32::MAX;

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

    /// Adds up to four weights, given their `bin` and their `amount`. That of a weight which doesn't count is [`Self::NO_BIN`].
    #[inline(always)]
    pub unsafe fn add<W: Copy, B: Bits>(&mut self, weights: &[W], bin: impl Fn(W) -> u32, amount: impl Fn(W) -> B) {
        let [low, high] = Self::words();
        let mut additions = [(Self::NO_BIN, 0); 4];
        weights.iter().zip(&mut additions).for_each(|(&weight, addition)| addition.0 = bin(weight));
        if additions.iter().fold(Self::NO_BIN, |all, addition| all & addition.0) == Self::NO_BIN {
            return;
        }
        self.own_bin = if self.own_sum == 0 { additions[0].0 % MOST_BINS } else { self.own_bin };
        // SAFETY: the type's rule, and only atomics touch the bins meanwhile.
        unsafe {
            // With no branch, the carries are on their way together. So what isn't to be added goes to the lane's spare bin.
            for (&weight, (bin, carried)) in weights.iter().zip(&mut additions) {
                let amount = amount(weight).widen() as u64;
                self.own_sum += if *bin == self.own_bin { amount } else { 0 };
                *bin = opaque(if *bin == self.own_bin { Self::NO_BIN } else { *bin }.min(MOST_BINS + lane_id()));
                *carried = ((amount + u64::from(low.0.at(*bin).atomic_add(amount as u32))) >> 32) as u32;
            }
            for &(bin, carried) in additions[..weights.len()].iter().filter(|addition| addition.1 > 0) {
                high.0.at(bin).atomic_add(carried);
            }
        }
    }

    /// Ends the thread's additions.
    #[inline(always)]
    pub unsafe fn end(self) {
        if self.own_sum > 0 {
            // SAFETY: the type's rule.
            unsafe { Self { own_bin: Self::NO_BIN, own_sum: 1 }.add(&[self], |own| own.own_bin, |own| own.own_sum) }
        }
    }

    /// The masses of the thread's own bins, given the `scale` of a bin that has any. It clears them.
    #[inline(always)]
    pub unsafe fn take(scale: impl Fn(u32) -> u32) -> Counts<u64> {
        let [low, high] = Self::words();
        // SAFETY: the type's rule.
        let [low, high] = unsafe { [low.take(), high.take()] };
        let mut masses = Counts::default();
        for bin in 0..BINS_PER_THREAD {
            let scale = scale(thread_idx() * BINS_PER_THREAD as u32 + bin as u32).min(u64::BITS - 1);
            masses[bin] = (u64::from(high[bin]) << 32 | u64::from(low[bin])) << scale;
        }
        masses
    }
}
