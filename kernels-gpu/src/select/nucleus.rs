//! Top-p: counts the fewest largest weights of each row whose sum reaches a share of the row's. They are its *nucleus*.
//!
//! Weights are rounded up to whole *units*, so small that the row's sum just fits 63 bits. Sums of integers are exact in
//! any order, so the count repeats. The search is a radix selection, with a weight's distance below the row's greatest
//! as its value, and with sums of units in the bins.

use super::bracket::Bracket;
use super::histogram::{BINS_PER_THREAD, Bins, Counts, MOST_BINS, Window};
use super::rows::Row;
use super::team::{Cluster, Combine, Dealing, Reading, TeamRoom, Tickets};
use super::weights::Weights;
use super::{Numbers, RowSet, Teams};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::order::Bits;
use crate::ptx::Target;
use crate::shared_array;
use crate::simt::Global;
use crate::simt::thread::{sync_threads, thread_idx};

const LIST_LEN: u32 = 2048;

/// Shared memory starts with this. Any cluster's room follows.
#[repr(C)]
struct SharedLayout {
    team_room: TeamRoom,
    /// Shared memory adds only words quickly, so a bin has two.
    low_words: [u32; MOST_BINS as usize],
    high_words: [u32; MOST_BINS as usize],
    listed: [u32; 4],
    /// The block's weights in the first bin that was found, if they fit.
    list: [u64; LIST_LEN as usize],
}

/// Each row has a team, whose blocks have [`Self::SHARED_BYTES`] and a power of two threads. A row with a bad weight or
/// share gets a count of -1.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountNuclei {
    /// The rows, without nuclei.
    pub rows: RowSet,
    /// The teams, with [`Self::passes`] and one histogram of 8-byte bins.
    pub teams: Teams,
    /// Each row's share.
    pub shares: Global<f32>,
    /// What it writes.
    pub counts: Numbers,
    /// The bits of an infinite weight.
    pub infinity: u64,
    /// The size of a weight: 2, 4 or 8.
    pub weight_bytes: u32,
}

impl Arguments for CountNuclei {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.rows).reads(&mut self.shares).updates(&mut self.teams).writes(&mut self.counts);
    }
}

#[inline(always)]
pub(super) fn is_share(share: f32) -> bool {
    (0.0..=1.0).contains(&share)
}

impl KernelBody<(), ()> for CountNuclei {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: the whole team is here, and has its own row.
        unsafe {
            let mut team = Tickets::join(&self.teams);
            self.count_row(&mut team);
        }
    }
}

/// The same, where each row has a cluster. Its blocks have [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountNucleiInCluster(pub CountNuclei);

impl Arguments for CountNucleiInCluster {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses);
    }
}

impl CountNucleiInCluster {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32) -> u32 {
        CountNuclei::SHARED_BYTES + Cluster::room_bytes(threads, 8)
    }
}

impl KernelBody<(), ()> for CountNucleiInCluster {
    const REGISTERS: u32 = 64;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let mut team = Cluster::join(&self.0.teams, CountNuclei::SHARED_BYTES, 8);
        // SAFETY: the whole cluster is here, and has its own row.
        unsafe {
            self.0.count_row(&mut team);
            Cluster::sync();
        }
    }
}

impl CountNuclei {
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<SharedLayout>() as u32;

    /// The most passes: for the greatest weight, over its bits, for the lists and for the count. The last takes a ticket of
    /// one more.
    pub const fn passes(threads: u32, weight_bytes: u32) -> u32 {
        1 + Teams::passes_for(threads, 8 * weight_bytes) + 3
    }

    /// Writes the count of the team's row.
    #[inline(always)]
    unsafe fn count_row(&self, team: &mut impl Reading) {
        let index = team.index();
        let among_all = self.rows.first + u64::from(index);
        // SAFETY: the whole team is here, and only its first thread writes the count. The first pass has a barrier.
        unsafe {
            Masses::clear();
            if thread_idx() == 0 {
                shared_array!(SharedLayout, listed).store(0);
            }
            let row = self.rows.get(index);
            let share = self.shares.at(among_all).load();
            let count = match self.weight_bytes {
                2 => self.count::<u16, u32>(team, row, share),
                4 => self.count::<u32, u32>(team, row, share),
                _ => self.count::<u64, u64>(team, row, share),
            };
            if team.member() == 0 && thread_idx() == 0 {
                self.counts.array.store_number(among_all, self.counts.bytes, count);
            }
        }
    }

    /// The size of a row's nucleus. Weights are `Stored` so, and `B` in registers.
    #[inline(always)]
    unsafe fn count<Stored: Bits, B: Bits>(&self, team: &mut impl Reading, row: Row, share: f32) -> u64 {
        let mut weights = Weights::<Stored, B>::new(self.rows.keys.cast().at(row.start), row.len);
        // SAFETY: the whole team is here. All its blocks get the same numbers, so they branch alike.
        unsafe {
            // Bits rise with the weights, and those of NaNs and negative numbers lie above all good ones.
            let mut greatest = B::ZERO;
            weights.for_each(team, |weight| greatest = greatest.max(weight));
            let greatest = team.reduce(greatest.widen() as u64, Combine::Greatest);
            if greatest >= self.infinity || !is_share(share) {
                return u64::MAX;
            }
            if greatest == 0 || share == 0.0 {
                return 0;
            }

            let units = Units::new(self.infinity, greatest, row.len);
            let (last, missing) = find_last(&mut weights, team, B::truncate(greatest.into()), units, share);
            let mut greater = 0;
            weights.for_each(team, |weight| greater += u32::from(weight > last));
            let greater = u64::from(weights.dropped_above) + team.reduce(greater.into(), Combine::Sum);
            greater + missing.div_ceil(units.of(last).max(1))
        }
    }
}

/// Turns the bits of weights into units.
#[derive(Clone, Copy)]
struct Units {
    fraction_bits: u32,
    /// Shifts the greatest weight's digits to the top of a word.
    to_top: u32,
    /// Less a weight's exponent, this shifts them from there to their place.
    from_top: u32,
}

impl Units {
    #[inline(always)]
    fn new(infinity: u64, greatest: u64, len: u32) -> Self {
        let fraction_bits = infinity.trailing_zeros();
        let (digits, exponent) = parts(greatest, fraction_bits);
        let room_for_sum = u32::BITS - len.leading_zeros() + 1;
        Self { fraction_bits, to_top: digits.leading_zeros(), from_top: room_for_sum + exponent }
    }

    /// The units of a weight that isn't zero.
    #[inline(always)]
    fn of<B: Bits>(self, weight: B) -> u64 {
        let (digits, exponent) = parts(weight, self.fraction_bits);
        ((digits << self.to_top) - 1).checked_shr(self.from_top - exponent).unwrap_or(0) + 1
    }
}

/// A float that isn't negative as its digits, and the power of two that they are multiplied by, but for a constant.
#[inline(always)]
fn parts<B: Bits>(bits: B, fraction_bits: u32) -> (u64, u32) {
    let exponent = ((bits >> fraction_bits).widen() as u32).max(1);
    (bits.wrapping_sub(B::truncate((exponent - 1).into()) << fraction_bits).widen() as u64, exponent)
}

/// `share` of `total`, rounded up.
#[inline(always)]
fn share_of(total: u64, share: f32) -> u64 {
    const FRACTION_BITS: u32 = f32::MANTISSA_DIGITS - 1;
    let (digits, exponent) = parts(share.to_bits(), FRACTION_BITS);
    let (_, exponent_of_one) = parts(1f32.to_bits(), FRACTION_BITS);
    let product = u128::from(total) * u128::from(digits);
    ((product - 1) >> (FRACTION_BITS + exponent_of_one - exponent).min(u128::BITS - 1)) as u64 + 1
}

/// The block's bins of units.
struct Masses;

impl Masses {
    #[inline(always)]
    unsafe fn add(bin: u32, units: u64) {
        // SAFETY: the caller's barrier follows the clearing of the bins.
        unsafe {
            let before = shared_array!(SharedLayout, low_words).at(bin).atomic_add(units as u32);
            let carried = (units + u64::from(before)) >> 32;
            if carried != 0 {
                shared_array!(SharedLayout, high_words).at(bin).atomic_add(carried as u32);
            }
        }
    }

    /// The thread's own bins, which it clears.
    #[inline(always)]
    unsafe fn take() -> Counts<u64> {
        // SAFETY: the caller's barriers surround the adding.
        let [low, high] = unsafe {
            [Bins(shared_array!(SharedLayout, low_words)).take(), Bins(shared_array!(SharedLayout, high_words)).take()]
        };
        core::array::from_fn::<_, BINS_PER_THREAD, _>(|bin| u64::from(high[bin]) << 32 | u64::from(low[bin]))
    }

    #[inline(always)]
    unsafe fn clear() {
        // SAFETY: the caller's barrier follows.
        unsafe {
            Bins(shared_array!(SharedLayout, low_words)).clear();
            Bins(shared_array!(SharedLayout, high_words)).clear();
        }
    }
}

/// The least weight of the nucleus, and the units that it and its ties must add to the greater ones.
#[inline(always)]
unsafe fn find_last<Stored: Bits, B: Bits>(
    weights: &mut Weights<Stored, B>,
    team: &mut impl Reading,
    greatest: B,
    units: Units,
    share: f32,
) -> (B, u64) {
    let mut wanted = 0;
    let mut passes = 0;
    // SAFETY: the whole team is here. Barriers surround the adding.
    let pass = |Bracket { window, below, .. }: Bracket<B, u64>| unsafe {
        if passes == 1 {
            let kept = Window { low: greatest.wrapping_sub(window.high), high: greatest.wrapping_sub(window.low) };
            let list = shared_array!(SharedLayout, list).cast();
            weights.keep_only(team, kept, list, LIST_LEN, shared_array!(SharedLayout, listed));
        }
        add_masses(weights, team, greatest, window, units);
        sync_threads();
        let sums = team.add_up(Masses::take());
        if passes == 0 {
            wanted = share_of(team.total(&sums), share);
        }
        passes += 1;
        team.find_bin(&sums, below, wanted - 1)
    };
    // Weights of zero lie outside.
    let bracket = Bracket::new(Window { low: B::ZERO, high: greatest.previous() }).select(pass, |_| false);
    (greatest.wrapping_sub(bracket.window.low), wanted - bracket.below)
}

/// A thread adds up its own weights while they stay in one bin, since atomics on one bin would queue.
#[inline(always)]
unsafe fn add_masses<Stored: Bits, B: Bits>(
    weights: &Weights<Stored, B>,
    team: &mut impl Reading,
    greatest: B,
    window: Window<B>,
    units: Units,
) {
    let shift = window.shift();
    let mut last_bin = 0;
    let mut sum = 0;
    // SAFETY: the caller's barriers surround the adding.
    unsafe {
        weights.for_each(team, |weight| {
            if window.contains(greatest.wrapping_sub(weight)) {
                let bin = window.bin(greatest.wrapping_sub(weight), shift);
                if bin != last_bin && sum != 0 {
                    Masses::add(last_bin, core::mem::take(&mut sum));
                }
                last_bin = bin;
                sum += units.of(weight);
            }
        });
        if sum != 0 {
            Masses::add(last_bin, sum);
        }
    }
}
