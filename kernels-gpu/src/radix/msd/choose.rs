//! Prepares a round, with a block for each bucket. The block adds up the bucket's runs, draws a sample of it, and fits a digit
//! to that: an even one if it spreads the sample well, and otherwise splitters from the sorted sample.

use super::digit::{Digit, NO_POSITION};
use super::level::{Bucket, Child, Input, Level, for_each_in_block};
use super::places::Places;
use crate::access::{Arguments, Uses};
use crate::block::{block_reduce, sample_place};
use crate::entry::KernelBody;
use crate::group::{Group, group_merge_sort, tile_bytes};
use crate::order::{Bits, Integer, RadixOrder};
use crate::radix::tuning::{SampleShape, sample_shape};
use crate::simt::Shared;
use crate::simt::thread::{block_dim, block_idx, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP};
use crate::thread::{Count, Item, Registers, Shaped, Tile};
use crate::{shared_array, shared_field};

/// Evenness is tested on equal slices of the sample's range, with this many samples in each on average.
const SAMPLES_PER_SLICE: u32 = 16;

/// A mild excess shows only in the sum of neighbouring slices. These are numbers of slices, and the most samples that they may
/// have: four to six deviations above the mean.
const BANDS: [(u32, u32); 3] = [(1, 40), (4, 102), (16, 324)];

/// Such a band with fewer than three deviations to spare.
const SLOPING_BAND: (u32, u32) = (16, 300);

#[derive(Clone, Copy, PartialEq)]
enum Spread {
    Even,
    /// An even digit will do, but its children need as much room as those of splitters.
    Sloping,
    Skewed,
}

/// With fewer codes than this for each, even digits would differ too much in how many they get.
const LEAST_CODES_PER_DIGIT: u32 = 8;

/// Shared memory, before the table of [`Places`], which the sample later replaces.
#[repr(C, align(16))]
struct SharedLayout {
    room_for_range: [[u128; 2]; WARP as usize],
    room_for_sum: [u64; WARP as usize],
    /// For each slice, its samples.
    slices: [u32; 1024],
    claimed: [u32; 2],
}

/// Fills a level, but for its offsets. Each bucket has a block with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChooseDigit {
    /// The buckets.
    pub input: Input,
    /// What to fill.
    pub level: Level,
    /// The length that children should have if the keys are even...
    pub even_len: u32,
    /// ...and otherwise, when they vary more. It is no greater.
    pub split_len: u32,
    /// The samples for each child, as far as the block can hold them.
    pub oversampling: u32,
    /// What the sample's places are drawn from.
    pub seed: u32,
}

impl Arguments for ChooseDigit {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.input);
        self.level.declare(uses, true);
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for ChooseDigit {
    const REGISTERS: u32 = SampleShape::<O, ()>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let claimed = shared_field!(SharedLayout, claimed);
        // SAFETY: the whole block branches alike, and writes only its own bucket's entries. The barrier follows the claim.
        unsafe {
            let (bucket, places) = self.bucket();
            self.level.write_shares(block_idx(), bucket.len, |position| places.find(position));
            let fan = if bucket.len > 0 { self.fit_digit(order, &bucket, places) } else { 0 };
            if thread_idx() == 0 {
                claimed.store(self.level.claim(block_idx(), bucket.len, fan));
            }
            sync_threads();
            self.level.publish(block_idx(), bucket, fan, claimed.load());
        }
    }
}

/// The whole block calls each method.
impl ChooseDigit {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, code_bytes: u32) -> u32 {
        size_of::<SharedLayout>() as u32 + tile_bytes(threads, sample_shape(code_bytes as usize).most(), code_bytes + 4)
    }

    /// The block's bucket, and where its items are. It ends with a barrier if those are runs.
    #[inline(always)]
    unsafe fn bucket(&self) -> (Bucket, Places) {
        let Input { children, offsets, .. } = &self.input;
        // SAFETY: listed children exist, and so do their runs. The sample has more room than the table needs.
        unsafe {
            if children.entries.is_null() {
                return (Bucket::of(self.input.range(block_idx())), Places::consecutive());
            }
            let is_listed = block_idx() < children.len();
            let source = if is_listed { children.entries.near(block_idx()).load() } else { Child::default() };
            let table = Shared::after::<SharedLayout>();
            let (places, totals) = Places::of_runs(
                offsets.runs_of(source),
                source.tiles(),
                table,
                shared_array!(SharedLayout, room_for_sum),
            );
            (Bucket { start: source.origin + u64::from(totals.lower), len: totals.len, first_tile: 0, source }, places)
        }
    }

    /// Writes the digit of a bucket that has items, and returns its number of values.
    #[inline(always)]
    unsafe fn fit_digit<O: RadixOrder>(&self, order: &O, bucket: &Bucket, places: Places) -> u32 {
        let fan_for = |child_len: u32| bucket.len.div_ceil(child_len).min(self.level.most_fan);
        let (even_fan, split_fan) = (fan_for(self.even_len), fan_for(self.split_len));
        let count = Count::<SampleShape<O, ()>>::covering(self.oversampling * split_fan, block_dim());
        let samples = block_dim() * count.get();
        let index = |step: u32| step * block_dim() + thread_idx();
        let position =
            |step: u32| sample_place(bucket.len.into(), samples, index(step), self.seed ^ block_idx()) as u32;
        let keys = self.input.keys.cast::<O::Stored>().at(bucket.source.origin);
        // SAFETY: positions are below the bucket's length, and steps below the count. Every slot of the tile gets a sample.
        unsafe {
            let offsets = places.offsets(count, position);
            let loaded = Registers::from_fn(count, |step| keys.near(offsets.get(step)).load());
            let codes = Registers::from_fn(count, |step| order.code(&order.encode(loaded.get(step))));
            let range = range_of(&codes, count);
            let has_many_codes = range[1].wrapping_sub(range[0]).widen() >= (LEAST_CODES_PER_DIGIT * even_fan).into();
            let spread = if has_many_codes { spread_of(&codes, count, range) } else { Spread::Skewed };
            let fan = if spread == Spread::Even { even_fan } else { split_fan };
            let has_splitters = spread == Spread::Skewed && fan > 1;
            if thread_idx() == 0 {
                let digit = if has_splitters { Digit::by_splitters(fan) } else { Digit::even(fan, range) };
                self.level.digit(block_idx()).store(digit);
            }
            if !has_splitters {
                return fan;
            }

            let tile = Tile::after::<SharedLayout>();
            count.for_each(|step| tile.at(index(step)).put(Item { key: codes.get(step), tag: position(step) }));
            Group::of_block().finish_load(&Integer::ASCENDING, tile, count, false);
            group_merge_sort(&Integer::ASCENDING, Group::of_block(), tile, samples, count, false);
            self.write_splitters(tile, samples, fan);
            fan
        }
    }

    /// Takes splitters at equal distances in the sorted sample, after a barrier.
    #[inline(always)]
    unsafe fn write_splitters<B: Bits>(&self, sample: Tile<B, u32>, samples: u32, fan: u32) {
        // SAFETY: ranks stay below the number of samples, and each splitter has one thread.
        for_each_in_block(fan - 1, |digit| unsafe {
            let rank = (digit + 1) * samples / fan;
            let Item { key, tag } = sample.at(rank).item();
            let ties = |other: u32| sample.at(other).item().key == key;
            let is_repeated = ties(rank.saturating_sub(1)) || ties((rank + 1).min(samples - 1));
            let (code, position) = self.level.splitter(block_idx(), digit);
            code.store(key);
            position.store(if is_repeated { tag } else { NO_POSITION });
        });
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
        block_reduce(mine, none, shared_array!(SharedLayout, room_for_range).cast(), widest)
    }
}

/// How the samples fall into bands of slices of their `range`. It ends with a barrier.
#[inline(always)]
unsafe fn spread_of<B: Bits, S: Shaped>(codes: &Registers<B, S>, count: Count<S>, range: [B; 2]) -> Spread {
    let slices = shared_array!(SharedLayout, slices);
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
            Spread::Even
        }
    }
}
