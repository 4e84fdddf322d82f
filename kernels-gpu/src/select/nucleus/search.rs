//! The radix select of a top-p: passes that narrow a bracket around the least weight of the nucleus.

use super::masses::Masses;
use super::units::{Units, share_of};
use super::weights::Weights;
use crate::order::Bits;
use crate::select::bracket::Bracket;
use crate::select::histogram::{BINS_PER_THREAD, Window};
use crate::select::team::ReadingTeam;
use crate::simt::thread::{sync_threads, thread_idx};

/// The first pass's bins cover this many exponents, from the greatest weight's down. The last bin also takes all lesser
/// weights, whose scale is zero. So all the bins that one thread owns have the same scale.
pub const OCTAVES: u64 = 64;

/// The state that all passes share. A bracket's values are distances below `top`.
pub struct Search<B> {
    /// The greatest float with the same exponent as the row's greatest weight. Counting from here aligns the bins with
    /// the exponents.
    top: B,
    units: Units,
    share: f32,
    /// The target: `share` of the row's total, in units. It is zero until the first pass has found the total.
    pub wanted: u64,
}

impl<B: Bits> Search<B> {
    /// For a row whose `greatest` weight isn't zero. Also returns the first bracket, which contains all weights but
    /// zeros.
    #[inline(always)]
    pub fn new(greatest: u64, units: Units, share: f32) -> (Self, Bracket<B, u64>) {
        let top = B::truncate((greatest | !(u64::MAX << units.fraction_bits)).into());
        (Self { top, units, share, wanted: 0 }, Bracket::new(Window { low: B::ZERO, high: top.previous() }))
    }

    /// Converts a bracket's window of distances to a window of weights.
    #[inline(always)]
    pub fn weights_in(&self, Bracket { window, .. }: Bracket<B, u64>) -> Window<B> {
        Window { low: self.top.wrapping_sub(window.high), high: self.top.wrapping_sub(window.low) }
    }

    /// Makes at least one pass, and goes on until the candidates all tie, or are surely no more than `most`.
    ///
    /// # Safety
    /// All threads of the team call this, after a barrier that follows the clearing of the bins.
    #[inline(always)]
    pub unsafe fn narrow(
        &mut self,
        weights: &impl Weights<B>,
        team: &mut impl ReadingTeam,
        mut bracket: Bracket<B, u64>,
        most: u32,
    ) -> Bracket<B, u64> {
        let near = B::truncate(((OCTAVES << self.units.fraction_bits) - 1).into());
        // SAFETY: barriers separate adding from taking, and taking from the next pass's adding. All blocks get the same
        // sums, so the loop is uniform across the team.
        unsafe {
            loop {
                let (all, is_first) = (bracket.window, self.wanted == 0);
                let window = Window { high: if is_first { all.high.min(near) } else { all.high }, ..all };
                let (shift, highest) = (window.shift(), self.top.wrapping_sub(all.low));
                let bin = |weight: B| match highest.wrapping_sub(weight) {
                    distance if distance > all.span() => Masses::spare_bin(),
                    distance => (distance.min(window.span()) >> shift).widen() as u32,
                };
                let mut masses = Masses::default();
                weights.for_each_few(team, |few| {
                    if few.iter().fold(B::MAX, |least, &weight| least.min(highest.wrapping_sub(weight))) <= all.span() {
                        masses.add(few, bin, |weight| self.units.significand(weight));
                    }
                });
                masses.end();
                sync_threads();

                let first_bin = B::truncate((thread_idx() * BINS_PER_THREAD as u32).into());
                let sums = team.add_up(Masses::take(self.units.scale(highest.wrapping_sub(first_bin << shift))));
                if is_first {
                    self.wanted = share_of(team.total(&sums), self.share);
                }
                bracket = Bracket { window, ..bracket }.narrowed(team.find_bin(&sums, bracket.below, self.wanted - 1));
                bracket.window.high = if bracket.window.high == window.high { all.high } else { bracket.window.high };
                // The bins have no counts. But each candidate weighs at least the window's least weight, so the mass
                // bounds their number.
                let too_many = self.units.of(self.weights_in(bracket).low).saturating_mul(u64::from(most) + 1);
                if bracket.is_tied() || bracket.within < too_many {
                    return bracket;
                }
            }
        }
    }
}
