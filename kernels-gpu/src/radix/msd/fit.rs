//! Fits a digit to a sample of codes: an even one if that spreads the sample well, and otherwise splitters.

use super::choose::{Sample, SharedLayout};
use super::digit::Digit;
use crate::block::block_reduce;
use crate::order::{Bits, Integer, RadixOrder};
use crate::simt::Shared;
use crate::simt::thread::{block_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP};
use crate::thread::{Count, Registers, Shaped};

/// Evenness is tested on equal slices of the sample's range, with this many samples in each on average.
const SAMPLES_PER_SLICE: u32 = 16;

/// A mild excess shows only in the sum of neighbouring slices. These are numbers of slices, and the most samples that they may
/// have: four to six deviations above the mean.
const BANDS: [(u32, u32); 3] = [(1, 40), (4, 102), (16, 324)];

/// Such a band with fewer than three deviations to spare.
const SLOPING_BAND: (u32, u32) = (16, 300);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Spread {
    Uniform,
    /// An even digit will do, but its children need as much room as those of splitters.
    Sloping,
    Skewed,
}

/// Ties make the lengths of children vary, however evenly the distinct keys lie. An even digit suits a child that has this many
/// distinct keys, or with more room, this many.
const DISTINCT_PER_CHILD: [u32; 2] = [300, 36];

/// With fewer codes than this for each, even digits would differ too much in how many they get.
const LEAST_CODES_PER_DIGIT: u32 = 8;

/// Shared memory for the tests of a sample.
#[repr(C)]
pub struct FittingRoom {
    range: [[u128; 2]; WARP as usize],
    /// For each slice, its samples.
    slices: [u32; 1024],
    ties: [u32; WARP as usize],
}

/// The first item of an array in that room.
macro_rules! room {
    ($field:ident) => {
        Shared::of_field(core::mem::offset_of!(SharedLayout, for_fitting.$field), |room: &FittingRoom| &room.$field[0])
    };
}

/// Writes the digit, and returns its number of values.
///
/// # Safety
/// The whole block calls this.
#[inline(always)]
pub unsafe fn fit_digit<O: RadixOrder>(order: &O, sample: Sample<O>) -> u32 {
    let Sample { count, even_fan, split_fan, .. } = sample;
    // SAFETY: the whole block branches alike, and steps stay below the count.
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

        // The copies of one key are split by their positions, which a sample takes evenly.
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

/// The least and the greatest code of the sample. It holds a barrier.
#[inline(always)]
unsafe fn range_of<B: Bits, S: Shaped>(codes: &Registers<B, S>, count: Count<S>) -> [B; 2] {
    let widest = |a: [B; 2], b: [B; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let none = [B::MAX, B::ZERO];
    let mut mine = none;
    // SAFETY: the whole block is here, and uses this room once.
    unsafe {
        count.for_each(|step| mine = widest(mine, [codes.get(step); 2]));
        block_reduce(mine, none, room!(range).cast(), widest)
    }
}

/// How the samples fall into bands of slices of their `range`. It ends with a barrier.
#[inline(always)]
unsafe fn spread_of<B: Bits, S: Shaped>(codes: &Registers<B, S>, count: Count<S>, range: [B; 2]) -> Spread {
    let slices = room!(slices);
    let slice = Digit::even(block_dim() * count.get() / SAMPLES_PER_SLICE, range);
    // SAFETY: the whole block is here, there are fewer slices than threads, and barriers part the phases.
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

/// The spread that the ties in the sample allow, with this `fan`. Among n distinct keys, one pair of samples in n is a tie. It
/// holds a barrier.
#[inline(always)]
unsafe fn ties_in<B: Bits, S: Shaped>(codes: &Registers<B, S>, fan: u32) -> Spread {
    /// Every thread has this many samples.
    const STEPS: u32 = 3;
    // SAFETY: the whole block is here, and uses this room once.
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
