//! Fits a digit to a sample of codes. It takes an even digit if the sample is uniform over its range, and otherwise
//! splitters. Two tests decide: a histogram of the sample finds dense regions, and a count of its ties finds keys with
//! few distinct values.

use super::choose::{Sample, SharedLayout};
use super::digit::Digit;
use crate::block::block_reduce;
use crate::order::{Bits, Integer, RadixOrder};
use crate::simt::Shared;
use crate::simt::thread::{block_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP};
use crate::thread::{Count, Registers, Shaped};

/// The histogram's bins are equal *slices* of the sample's range, with this many samples in each on average.
const SAMPLES_PER_SLICE: u32 = 16;

/// A mild excess shows only in the sum over a *band* of neighbouring slices. Each pair is a band's number of slices,
/// and the most samples that it may have: four to six standard deviations above the mean for uniform keys.
const BANDS: [(u32, u32); 3] = [(1, 40), (4, 102), (16, 324)];

/// A stricter limit for the widest band, just under three standard deviations above the mean. A sample that exceeds
/// only this one is [`Spread::Sloping`].
const SLOPING_BAND: (u32, u32) = (16, 300);

/// How a sample is spread over its range, from best to worst for an even digit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    Uniform,
    /// An even digit will do, but its children vary in length, so it takes the larger fan-out of splitters.
    Sloping,
    Skewed,
}

/// Ties make the lengths of children vary, however uniform the distinct keys are. These are the least numbers of
/// distinct keys in a child for [`Spread::Uniform`] and for [`Spread::Sloping`].
const DISTINCT_PER_CHILD: [u32; 2] = [300, 36];

/// An even digit needs this many codes for each of its values. With fewer, rounding would give some values a much
/// larger part of the range than others.
const LEAST_CODES_PER_DIGIT: u32 = 8;

/// Shared memory for the tests of a sample.
#[repr(C)]
pub struct FittingRoom {
    range: [[u128; 2]; WARP as usize],
    /// For each slice, its samples.
    slices: [u32; 1024],
    ties: [u32; WARP as usize],
}

/// The first item of an array in the [`FittingRoom`].
macro_rules! room {
    ($field:ident) => {
        Shared::of_field(core::mem::offset_of!(SharedLayout, for_fitting.$field), |room: &FittingRoom| &room.$field[0])
    };
}

/// Chooses and writes the digit, and returns its fan-out.
///
/// # Safety
/// All threads of the block call this.
#[inline(always)]
pub unsafe fn fit_digit<O: RadixOrder>(order: &O, sample: Sample<O>) -> u32 {
    let Sample { count, even_fan, split_fan, .. } = sample;
    // SAFETY: branches depend only on the bucket and on block-wide reductions, so control flow is uniform across the
    // block. Steps stay below the count. The barrier in `range_of` separates the drawing from `write_splitters`.
    unsafe {
        if split_fan == 1 {
            sample.write_digit(Digit::even(1, [O::Code::ZERO; 2]));
            return 1;
        }
        let keys = sample.draw();
        let codes = Registers::from_fn(count, |step| order.code(&order.encode(keys.get(step))));
        let range = range_of(&codes, count);
        let width = range[1].wrapping_sub(range[0]).widen();
        let has_many_codes = width >= (LEAST_CODES_PER_DIGIT * even_fan).into();
        let mut spread = if has_many_codes { spread_of(&codes, count, range) } else { Spread::Skewed };
        // Where there are fewer codes than items, ties are no sign of gaps between them.
        if spread != Spread::Skewed && width >= sample.bucket.len.into() {
            spread = spread.max(ties_in(&codes, split_fan));
        }

        // If all samples are equal, splitters divide the bucket by position. The sampled positions are evenly spread,
        // so the smaller fan-out is enough.
        let fan = if spread == Spread::Uniform || width == 0 { even_fan } else { split_fan };
        let has_splitters = spread == Spread::Skewed && fan > 1;
        sample.write_digit(if has_splitters {
            Digit::by_splitters(fan, sample.first_splitter())
        } else {
            Digit::even(fan, range)
        });
        if has_splitters {
            sample.write_splitters(&Integer::ASCENDING, &codes, fan);
        }
        fan
    }
}

/// The least and the greatest code of the sample. It contains a barrier.
#[inline(always)]
unsafe fn range_of<B: Bits, S: Shaped>(codes: &Registers<B, S>, count: Count<S>) -> [B; 2] {
    let widest = |a: [B; 2], b: [B; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let none = [B::MAX, B::ZERO];
    let mut mine = none;
    // SAFETY: all threads of the block call this. The room has an entry for each warp, and is used once for each
    // bucket.
    unsafe {
        count.for_each(|step| mine = widest(mine, [codes.get(step); 2]));
        block_reduce(mine, none, room!(range).cast(), widest)
    }
}

/// Tests the histogram of the samples over their `range` against the bands' limits. It ends with a barrier.
#[inline(always)]
unsafe fn spread_of<B: Bits, S: Shaped>(codes: &Registers<B, S>, count: Count<S>, range: [B; 2]) -> Spread {
    let slices = room!(slices);
    let slice = Digit::even(block_dim() * count.get() / SAMPLES_PER_SLICE, range);
    // SAFETY: all threads of the block call this. There are fewer slices than threads, and a counter for each thread.
    // Barriers separate the zeroing, the counting and the reading.
    unsafe {
        slices.at(thread_idx()).store(0);
        sync_threads();
        count.for_each(|step| slices.at(slice.of(codes.get(step))).increment());
        sync_threads();
        let mine = slices.at(thread_idx()).load();
        let exceeds = |(slices, most): (u32, u32)| warp::reduce(mine, slices, |a, b| a + b) > most;
        if sync_threads_or(exceeds(BANDS[0]) | exceeds(BANDS[1]) | exceeds(BANDS[2])) {
            Spread::Skewed
        } else if sync_threads_or(exceeds(SLOPING_BAND)) {
            Spread::Sloping
        } else {
            Spread::Uniform
        }
    }
}

/// The best spread that the ties in the sample allow, with this `fan`. Among n equally frequent keys, one pair of
/// samples in n is a tie, so the ties among the lanes of each warp estimate n. It contains a barrier.
#[inline(always)]
unsafe fn ties_in<B: Bits, S: Shaped>(codes: &Registers<B, S>, fan: u32) -> Spread {
    /// Every thread has at least this many samples.
    const STEPS: u32 = 3;
    // SAFETY: all threads of the block call this. The room has an entry for each warp, and is used once for each
    // bucket.
    let ties = unsafe {
        let word =
            |step: u32| (0..B::BITS / 32).fold(0, |word, at| word ^ (codes.get(step) >> (32 * at)).widen() as u32);
        let mine = (0..STEPS).map(|step| u32::from(warp::rank_in(warp::match_any(word(step))) > 0)).sum();
        block_reduce(mine, 0, room!(ties), |a, b| a + b)
    };
    let pairs = STEPS * block_dim() * (WARP - 1) / 2;
    match DISTINCT_PER_CHILD.map(|distinct| ties > 1 && ties * distinct * fan > pairs) {
        [_, true] => Spread::Skewed,
        [true, _] => Spread::Sloping,
        _ => Spread::Uniform,
    }
}
