//! Top-p: counts the fewest largest weights of each row whose sum reaches a share of the row's. They are its *nucleus*.
//!
//! Weights are rounded up to whole *units*, so small that the row's sum just fits 63 bits. Sums of integers are exact in
//! any order, so the count repeats. The search is that of `histogram`, with a weight's distance below the row's greatest
//! as its value, and with sums of units in the bins.

use super::histogram::{BINS_PER_THREAD, Bins, Counts, FindRoom, MOST_BINS, Window, find_bin};
use super::rows::Row;
use super::team::Team;
use super::weights::Weights;
use super::{Numbers, RowSet, Teams};
use crate::access::{Arguments, Uses};
use crate::block::block_reduce;
use crate::entry::KernelBody;
use crate::order::Bits;
use crate::shared_array;
use crate::simt::Global;
use crate::simt::thread::{sync_threads, thread_idx};

const LIST_LEN: u32 = 2048;

/// Shared memory.
#[repr(C)]
struct SharedLayout {
    find_room: FindRoom,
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
    /// The teams, with [`Self::TOPICS`] and bins of 8 bytes.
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
        uses.reads(&mut self.rows).reads(&mut self.shares).updates(&mut self.teams.scratch).writes(&mut self.counts);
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
        // SAFETY: the whole team loops alike, and only its first thread writes a count.
        unsafe {
            let mut team = Team::join(&self.teams);
            Masses::clear();
            let mut index = team.first_row();
            while index < self.rows.count {
                let row = self.rows.get(index);
                let among_all = self.rows.first + u64::from(index);
                let share = self.shares.at(among_all).load();
                let count = match self.weight_bytes {
                    2 => self.count::<u16, u32>(&mut team, row, share),
                    4 => self.count::<u32, u32>(&mut team, row, share),
                    _ => self.count::<u64, u64>(&mut team, row, share),
                };
                if team.rank() == 0 && thread_idx() == 0 {
                    self.counts.array.store_number(among_all, self.counts.bytes, count);
                }
                index += team.row_step();
            }
        }
    }
}

impl CountNuclei {
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<SharedLayout>() as u32;
    /// A block leaves two notes: its greatest weight, and its count.
    pub const TOPICS: u32 = 2;

    /// The size of a row's nucleus. Weights are `Stored` so, and `B` in registers.
    #[inline(always)]
    unsafe fn count<Stored: Bits, B: Bits>(&self, team: &mut Team, row: Row, share: f32) -> u64 {
        let (start, end) = team.part_of(row.len);
        let mut part = Weights::<Stored, B>::new(self.rows.keys.cast().at(row.start).near(start), end - start);
        // SAFETY: the whole team is here. All its blocks get the same numbers, so they branch alike.
        unsafe {
            // Bits rise with the weights, and those of NaNs and negative numbers lie above all good ones.
            let mut greatest = B::ZERO;
            part.for_each(|weight| greatest = greatest.max(weight));
            let greatest = over_team(team, 0, greatest.widen() as u64, u64::max);
            if greatest >= self.infinity || !is_share(share) {
                return u64::MAX;
            }
            if greatest == 0 || share == 0.0 {
                return 0;
            }

            let units = Units::new(self.infinity, greatest, row.len);
            let (last, missing) = find_last(&mut part, team, B::truncate(greatest.into()), units, share);
            let mut greater = part.dropped_above;
            part.for_each(|weight| greater += u32::from(weight > last));
            over_team(team, 1, greater.into(), |a, b| a + b) + missing.div_ceil(units.of(last).max(1))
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

    #[inline(always)]
    unsafe fn get(bin: u32) -> u64 {
        // SAFETY: the caller's barrier follows the adding.
        let [low, high] = unsafe {
            [
                shared_array!(SharedLayout, low_words).at(bin).load(),
                shared_array!(SharedLayout, high_words).at(bin).load(),
            ]
        };
        u64::from(high) << 32 | u64::from(low)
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
    part: &mut Weights<Stored, B>,
    team: &mut Team,
    greatest: B,
    units: Units,
    share: f32,
) -> (B, u64) {
    let room = shared_array!(SharedLayout, find_room);
    // Weights of zero lie outside.
    let mut window = Window { low: B::ZERO, high: greatest.previous() };
    let mut below = 0;
    let mut wanted = 0;
    // SAFETY: the whole team is here, and barriers surround the adding.
    unsafe {
        loop {
            add_masses(part, greatest, window, units);
            sync_threads();
            team.pool(0, |bin| Masses::get(bin), 0);
            team.end_pooling();
            let (masses, _) = team.pooled(0, Masses::take(), 0);
            let is_first = wanted == 0;
            if is_first {
                wanted = share_of(find_bin(&masses, 0, u64::MAX, room).below, share);
            }
            let found = find_bin(&masses, below, wanted - 1, room);
            window = window.of_bin(found.bin);
            below = found.below;
            if window.low == window.high {
                return (greatest.wrapping_sub(window.low), wanted - below);
            }
            if is_first {
                let weights =
                    Window { low: greatest.wrapping_sub(window.high), high: greatest.wrapping_sub(window.low) };
                part.keep_only(
                    weights,
                    shared_array!(SharedLayout, list).cast(),
                    LIST_LEN,
                    shared_array!(SharedLayout, listed),
                );
            }
        }
    }
}

/// A thread adds up its own weights while they stay in one bin, since atomics on one bin would queue.
#[inline(always)]
unsafe fn add_masses<Stored: Bits, B: Bits>(part: &Weights<Stored, B>, greatest: B, window: Window<B>, units: Units) {
    let shift = window.shift();
    let mut last_bin = 0;
    let mut sum = 0;
    // SAFETY: the caller's barriers surround the adding.
    unsafe {
        part.for_each(|weight| {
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

/// Combines each thread's `value`, and zero, over the team. It ends with a barrier.
#[inline(always)]
unsafe fn over_team(team: &mut Team, topic: u32, value: u64, combine: impl Fn(u64, u64) -> u64) -> u64 {
    let room = shared_array!(SharedLayout, find_room);
    // SAFETY: the whole team is here.
    unsafe {
        let of_block = block_reduce(value, 0, room, &combine);
        team.leave_note(topic, of_block);
        team.sync();
        if team.is_shared() { team.combine_notes(topic, team.size(), room, combine) } else { of_block }
    }
}
