//! Fits a digit to a sample of a bucket: the cheapest kind that spreads the sample evenly.

use core::mem::offset_of;

use super::FAN;
use super::digit::{Digits, Split, kind};
use crate::block::{Bucket, block_reduce, exclusive_sum, sample_place, sums};
use crate::group::{Group, group_merge_sort};
use crate::order::{Bits, Integer, RadixOrder};
use crate::shared_array;
use crate::simt::thread::{block_dim, grid_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, Shared, multiply_high, warp};
use crate::thread::{Count, Item, Registers, Shape, Shaped, Tile};

/// Each thread's share of a sample.
struct SampleShape;

impl Shaped for SampleShape {
    const SHAPE: Shape = Shape::new(&[9], 64);
    const SPECIALISES: bool = true;
}

type SampleCodes<B> = Registers<B, SampleShape>;

/// Evenness is tested on a slice for every two threads, so with 18 samples in each. A milder excess shows only in the
/// sum of neighbours. These are the numbers of slices, and the most samples in them: four or five deviations above the
/// mean.
const BANDS: [(u32, u32); 3] = [(1, 40), (4, 105), (16, 360)];

/// A run in a sample has two to this power keys.
const RUN_LOG: u32 = 3;
/// The samples of this many buckets keep memory busy.
const MANY_BUCKETS: u32 = 1024;

/// Entries of the curve that each thread makes.
pub const CELLS_PER_THREAD: u32 = 4;
/// A curve's sample for each digit has a code for this many of the bucket's items, since a long bucket has more to
/// lose...
const ITEMS_PER_CURVE_SAMPLE: u64 = 1 << 16;
/// ...but at least this many, with which the digits' lengths deviate by a tenth...
const FEWEST_PER_DIGIT: u64 = 100;
/// ...and at most this many, for a twentieth.
const MOST_PER_DIGIT: u64 = 400;

/// After this, the counts of the cells and the sorted sample take turns.
#[repr(C, align(16))]
pub(super) struct SharedLayout {
    /// Room to combine two codes from each warp.
    room: [[u128; 2]; WARP as usize],
    slices: [u32; FAN as usize],
    table: [u8; Digits::<u32>::TABLE_BYTES as usize],
    /// The bucket's first stretch.
    pub first_stretch: u32,
}

/// The offset of the digits' table.
pub const TABLE: u32 = offset_of!(SharedLayout, table) as u32;

#[inline(always)]
fn room<T>() -> Shared<T> {
    shared_array!(SharedLayout, room).cast()
}

#[inline(always)]
fn table<T>() -> Shared<T> {
    shared_array!(SharedLayout, table).cast()
}

/// Shared memory for a block of `threads` threads.
pub const fn shared_bytes(threads: u32) -> u32 {
    size_of::<SharedLayout>() as u32 + 8 * (threads * SampleShape::SHAPE.most() + 2)
}

/// The whole block calls each method, and the methods part their phases with barriers.
pub struct Sampler<'a, O: RadixOrder> {
    pub order: &'a O,
    /// The bucket's first key.
    pub keys: Global<O::Stored>,
    pub bucket: Bucket,
    pub fan: u32,
}

impl<O: RadixOrder> Sampler<'_, O> {
    /// Ends with a barrier after any table.
    #[inline(always)]
    pub unsafe fn digits(&self) -> Digits<O::Code> {
        let slices = block_dim() / 2;
        let known = (O::Code::truncate(self.bucket.low), O::Code::truncate(self.bucket.high));
        // SAFETY: the type's rule.
        unsafe {
            let sample = self.draw(0);
            let sampled = extremes(&sample, |code| code, |code| code);

            // The known range has no outliers, so it is better if it is about as tight.
            let width = |(low, high): (O::Code, O::Code)| high.wrapping_sub(low);
            let range = if width(sampled) >= width(known).wrapping_sub(width(known) >> 4) { known } else { sampled };
            let sliced = Split::new(kind::EVEN, slices, range);
            if is_even(|index| sliced.part(sample.get(index))) {
                return Digits { split: Split::new(kind::EVEN, self.fan, range), table: TABLE };
            }
            // Floats of both signs leave most codes unused: those of tiny numbers, in the middle.
            let middle = sampled.1.wrapping_sub(width(sampled) >> 1);
            let (above, below) = extremes(
                &sample,
                |code| if code >= middle { code } else { sampled.1 },
                |code| if code < middle { code } else { sampled.0 },
            );
            let split = Split::curve(self.fan, range, (below, above), CELLS_PER_THREAD * block_dim() - 1);
            let curve = self.curve(split, &sample, 1);
            if is_even(|index| multiply_high(curve.along_curve(sample.get(index)), slices)) {
                let wanted = (self.bucket.len / ITEMS_PER_CURVE_SAMPLE).clamp(FEWEST_PER_DIGIT, MOST_PER_DIGIT) as u32;
                let batches = (self.fan * wanted).div_ceil(block_dim() * SampleShape::SHAPE.most());
                return if batches > 1 { self.curve(split, &sample, batches) } else { curve };
            }
            self.splitters(known, sampled, &sample)
        }
    }

    /// Scattered keys are slow to read, so later batches take runs of neighbours. Among many buckets, so does the
    /// first.
    #[inline(always)]
    unsafe fn draw(&self, batch: u32) -> SampleCodes<O::Code> {
        let count = Count::<SampleShape>::most();
        let run_log = if batch > 0 { RUN_LOG } else { u32::from(grid_dim() >= MANY_BUCKETS) * (RUN_LOG - 1) };
        let runs = (block_dim() * count.get()) >> run_log;
        let in_run = u64::from(thread_idx() % (1 << run_log));
        Registers::from_fn(count, |index| {
            let run = sample_place(self.bucket.len, runs, (index * block_dim() + thread_idx()) >> run_log, batch);
            let place = (run >> run_log << run_log | in_run).min(self.bucket.len - 1);
            // SAFETY: the place is inside the bucket.
            self.order.code(&self.order.encode(unsafe { self.keys.at(place).load() }))
        })
    }

    /// Counts the `first` sample, and more up to this many `batches`, into cells, and sums them.
    #[inline(always)]
    unsafe fn curve(&self, split: Split<O::Code>, first: &SampleCodes<O::Code>, batches: u32) -> Digits<O::Code> {
        let count = Count::<SampleShape>::most();
        let cells = Shared::<u32>::after::<SharedLayout>();
        let mine = Shared::<[u32; CELLS_PER_THREAD as usize]>::after::<SharedLayout>().at(thread_idx());
        let batch_len = block_dim() * count.get();
        // SAFETY: the type's rule. The split has fewer cells than the threads have counters.
        unsafe {
            mine.store([0; _]);
            sync_threads();
            let add = |sample: &SampleCodes<O::Code>| {
                count.for_each(|index| cells.at(split.cell(sample.get(index)).0).increment())
            };
            add(first);
            (1..batches).for_each(|batch| add(&self.draw(batch)));
            sync_threads();

            let counts = mine.load();
            let unit = f32::from(u16::MAX) / (batches * batch_len) as f32;
            let mut below = exclusive_sum(counts[0] + counts[1] + counts[2] + counts[3], room());
            for cell in 0..CELLS_PER_THREAD {
                table().at(CELLS_PER_THREAD * thread_idx() + cell).store((below as f32 * unit) as u16);
                below += counts[cell as usize];
            }
            sync_threads();
        }
        Digits { split, table: TABLE }
    }

    /// Sorts the sample, as offsets of at most 64 bits, and ends each digit at one of its codes.
    #[inline(always)]
    unsafe fn splitters(
        &self,
        known: (O::Code, O::Code),
        (low, high): (O::Code, O::Code),
        sample: &SampleCodes<O::Code>,
    ) -> Digits<O::Code> {
        let count = Count::<SampleShape>::most();
        let fan = self.fan;
        let digit = thread_idx();
        let tile = Tile::<u64, ()>::after::<SharedLayout>();
        let block = Group::of_block();
        let ascending = Integer::ASCENDING;
        let dropped = (O::Code::BITS - high.wrapping_sub(low).leading_zeros()).saturating_sub(64);
        let samples = block_dim() * count.get();
        // SAFETY: the type's rule. Every slot of the tile gets a sample.
        unsafe {
            count.for_each(|index| {
                let key = (sample.get(index).wrapping_sub(low) >> dropped).widen() as u64;
                tile.at(thread_idx() * count.get() + index).put(Item { key, tag: () })
            });
            block.finish_load(&ascending, tile, count, false);
            group_merge_sort(&ascending, block, tile, samples, count, false);

            let end = |digit: u32| {
                if digit + 1 < fan {
                    O::Code::truncate(
                        low.widen() + (u128::from(tile.at((digit + 1) * samples / fan - 1).item().key) << dropped),
                    )
                } else {
                    known.1
                }
            };
            // Where two digits end at the same code, the first ends just before it instead, so that a frequent code has
            // a digit to itself and is then sorted for good.
            let splitter = |digit: u32| {
                let code = end(digit);
                let starts_a_repeat = code == end(digit + 1) && (digit == 0 || end(digit - 1) < code);
                if starts_a_repeat && code > known.0 { code.previous() } else { code }
            };
            // Dropping the digits that no code can have makes the search shorter.
            let is_kept = digit + 1 < fan && (digit == 0 || splitter(digit - 1) < splitter(digit));
            if digit < FAN {
                table().at(digit).store(known.1);
            }
            let (rank, kept) = sums(is_kept.into(), room());
            let split = Split::new(kind::SPLITTERS, kept as u32 + 1, known);
            if is_kept {
                table().at(split.splitter_slot(rank as u32)).store(splitter(digit));
            }
            sync_threads();
            Digits { split, table: TABLE }
        }
    }
}

/// The least of all codes as `for_least` changes them, and the greatest as `for_greatest` does. It holds a barrier.
#[inline(always)]
unsafe fn extremes<B: Bits>(
    sample: &SampleCodes<B>,
    for_least: impl Fn(B) -> B,
    for_greatest: impl Fn(B) -> B,
) -> (B, B) {
    let widest = |a: [B; 2], b: [B; 2]| [a[0].min(b[0]), a[1].max(b[1])];
    let none = [B::MAX, B::ZERO];
    let mut mine = none;
    // SAFETY: the whole block is here, and a barrier follows any earlier use of the room.
    unsafe {
        Count::<SampleShape>::most()
            .for_each(|index| mine = widest(mine, [for_least(sample.get(index)), for_greatest(sample.get(index))]));
        block_reduce(mine, none, room(), widest).into()
    }
}

/// Whether no band of slices gets too many of the samples. Ends with a barrier.
#[inline(always)]
unsafe fn is_even(slice_of: impl Fn(u32) -> u32) -> bool {
    let slices = shared_array!(SharedLayout, slices);
    let has_slice = thread_idx() < block_dim() / 2;
    // SAFETY: the whole block is here, the caller's slices are below half of its threads, and barriers part the phases.
    unsafe {
        if has_slice {
            slices.at(thread_idx()).store(0);
        }
        sync_threads();
        Count::<SampleShape>::most().for_each(|index| slices.at(slice_of(index)).increment());
        sync_threads();
        let in_slice = if has_slice { slices.at(thread_idx()).load() } else { 0 };
        let is_crowded = BANDS.map(|(slices, most)| warp::reduce(in_slice, slices, |a, b| a + b) > most);
        !sync_threads_or(is_crowded[0] | is_crowded[1] | is_crowded[2])
    }
}
