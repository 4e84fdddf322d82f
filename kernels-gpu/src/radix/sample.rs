//! Chooses each bucket's digit from a sample, and shares the bucket among blocks.

use super::digit::{Scale, least_code};
use super::{Bucket, FAN, Round, Split};
use crate::block::block_range;
use crate::entry::{Kernel, Run};
use crate::group::{Group, group_merge_sort};
use crate::order::{Bits, Integer, RadixOrder};
use crate::simt::Shared;
use crate::simt::thread::{block_dim, block_idx, sync_threads, sync_threads_or, thread_idx};
use crate::thread::{Count, Item, Registers, Shape, Shaped, Tile};

/// Samples for each digit.
const OVERSAMPLING: u32 = 18;
/// With more samples than this in one digit, five deviations above the mean, the codes are not evenly spread.
const MOST_IN_A_DIGIT: u32 = 40;

/// Each thread's share of the sample.
struct Share;

impl Shaped for Share {
    const SHAPE: Shape = Shape::new(&[9], 64);
    const SPECIALISES: bool = true;
}

/// Fills [`Round::splits`], the splitters, the owners, and the children's ranges of codes. Each bucket has a block of
/// [`Self::THREADS`] threads with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChooseDigits(pub Round);

impl ChooseDigits {
    /// Threads in a block.
    pub const THREADS: u32 = FAN * OVERSAMPLING / Share::SHAPE.most();
    const TILE_OFFSET: u32 = 2048 + 16;

    /// Shared memory for a block. Wide codes are sampled by their top 64 bits that vary.
    pub const SHARED_BYTES: u32 = Self::TILE_OFFSET + (FAN * OVERSAMPLING + 1) * 8;
}

impl Kernel for ChooseDigits {
    const NAME: &str = "choose_digits";
}

impl<O: RadixOrder> Run<O, ()> for ChooseDigits {
    const REGISTERS: u32 = if size_of::<O::Code>() <= 8 { 64 } else { 128 };

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let (round, digit, owner) = (&self.0, thread_idx(), u64::from(block_idx()));
        // SAFETY: the whole block branches alike, and writes only its own bucket's entries.
        unsafe {
            let bucket = round.buckets.get(order, block_idx());
            let (low, high) = (O::Code::truncate(bucket.low), O::Code::truncate(bucket.high));
            // If each code can have a digit of its own, that sorts the bucket for good.
            let is_narrow = high.wrapping_sub(low).widen() < round.stride.into();
            let fan = match is_narrow {
                true => high.wrapping_sub(low).widen() as u32 + 1,
                false => bucket.len.div_ceil(round.child_len).clamp(1, round.stride.into()) as u32,
            };
            let mut split = Split { bucket, range: [bucket.low, bucket.high], fan, ..Split::default() };
            let splitters = if fan > 1 && !is_narrow { self.sample(order, &mut split) } else { None };

            if digit < round.stride {
                let [first, last] = splitters.unwrap_or_else(|| even_share::<O::Code>(&split, digit));
                let child = Bucket { start: 0, len: 0, low: first.widen(), high: last.widen() };
                round.children.at(owner * u64::from(round.stride) + u64::from(digit)).store(child);
            }
            if let Some([_, last]) = splitters.filter(|_| digit < FAN) {
                round.splitters.cast::<O::Code>().at(owner * u64::from(FAN) + u64::from(digit)).store(last);
            }

            let first_block = Shared::<u32>::new(2048);
            split.sections = bucket.len.div_ceil(round.section_len.into()) as u32;
            split.blocks = split.sections.div_ceil(round.sections_per_block);
            if digit == 0 {
                let before = round.totals.atomic_add(u64::from(split.sections) << 32 | u64::from(split.blocks));
                (split.first_section, split.first_block) = ((before >> 32) as u32, before as u32);
                round.splits.at(owner).store(split);
                first_block.store(split.first_block);
            }
            sync_threads();
            let mut block = digit;
            while block < split.blocks {
                round.owners.near(first_block.load() + block).store(block_idx());
                block += block_dim();
            }
        }
    }
}

impl ChooseDigits {
    /// Narrows the split's range to the sample's. If that would leave digits uneven, it switches to splitters, and
    /// returns the codes of this thread's digit.
    #[inline(always)]
    unsafe fn sample<O: RadixOrder>(&self, order: &O, split: &mut Split) -> Option<[O::Code; 2]> {
        let (round, Split { bucket, fan, .. }, count) = (&self.0, *split, Count::<Share>::most());
        let (known_low, known_high) = (O::Code::truncate(bucket.low), O::Code::truncate(bucket.high));
        let (keys, samples) =
            (round.route.hop(round.stage, round.last_stage).from.keys.cast().at(bucket.start), fan * OVERSAMPLING);
        let (tally, first) = (Shared::<u32>::new(1024), thread_idx() * count.get());
        // SAFETY: samples lie inside the bucket. The whole block branches alike, and barriers part the phases.
        unsafe {
            // One sample from each stretch, at a scrambled place, so that periodic input doesn't fool it.
            let codes = Registers::from_fn(count, |index| {
                let sample = (first + index).min(samples - 1);
                let place = u64::from(sample) << 8
                    | u64::from((sample.wrapping_mul(0x9E37_79B9) >> 15).wrapping_mul(0x85EB_CA6B) >> 24);
                order.code(&order.encode(keys.at(place * bucket.len / (u64::from(samples) << 8)).load()))
            });
            let (mut low, mut high) = (codes.get(0), codes.get(0));
            count.for_each(|index| (low, high) = (low.min(codes.get(index)), high.max(codes.get(index))));
            if thread_idx() < FAN {
                tally.at(thread_idx()).store(0);
            }
            let (low, high) = block_range(low, high, Shared::new(0));

            // The known range has no outliers, so it is better if it is about as tight.
            let known = known_high.wrapping_sub(known_low);
            let fills_known = high.wrapping_sub(low) >= known.wrapping_sub(known >> 4);
            let (from, to) = if fills_known { (known_low, known_high) } else { (low, high) };
            let (scale, mut is_uneven) = (Scale::new(from, to, fan), false);
            count.for_each(|index| {
                is_uneven |=
                    first + index < samples && tally.at(scale.of(codes.get(index))).atomic_add(1) >= MOST_IN_A_DIGIT
            });
            split.range = [from.widen(), to.widen()];
            if !sync_threads_or(is_uneven) {
                return None;
            }

            // Splitters: sort the sample, as offsets of at most 64 bits.
            let dropped = (O::Code::BITS - high.wrapping_sub(low).leading_zeros()).saturating_sub(64);
            let (tile, block, ascending) =
                (Tile::<u64, ()>::new(Self::TILE_OFFSET), Group::of_block(), Integer::ASCENDING);
            count.for_each(|index| {
                tile.at(first + index)
                    .put(Item { key: (codes.get(index).wrapping_sub(low) >> dropped).widen() as u64, tag: () })
            });
            block.finish_load(&ascending, tile, count, false);
            group_merge_sort(&ascending, block, tile, samples, count, false);

            // Digit `d` ends at a sample. Where two end at the same code, the first ends just before it instead, so
            // that a frequent code has a digit to itself and is then sorted for good.
            let sampled = |digit: u32| match digit + 1 < fan {
                true => O::Code::truncate(
                    low.widen() + (u128::from(tile.at((digit + 1) * OVERSAMPLING - 1).item().key) << dropped),
                ),
                false => known_high,
            };
            let last = |digit: u32| {
                let starts_a_repeat =
                    sampled(digit) == sampled(digit + 1) && (digit == 0 || sampled(digit - 1) < sampled(digit));
                if starts_a_repeat && digit + 1 < fan && sampled(digit) > known_low {
                    sampled(digit).previous()
                } else {
                    sampled(digit)
                }
            };
            split.by_splitters = 1;
            Some([if thread_idx() == 0 { known_low } else { last(thread_idx() - 1).next() }, last(thread_idx())])
        }
    }
}

/// The lowest and highest code that get `digit` when the split's range is shared evenly. Junk if none does.
#[inline(always)]
fn even_share<B: Bits>(split: &Split, digit: u32) -> [B; 2] {
    let (low, high) = (B::truncate(split.bucket.low), B::truncate(split.bucket.high));
    let scale = Scale::new(B::truncate(split.range[0]), B::truncate(split.range[1]), split.fan);
    let first_of = |digit: u32| least_code(low, high, |code| scale.of(code) >= digit);
    [first_of(digit), if scale.of(high) <= digit { high } else { first_of(digit + 1).previous() }]
}
