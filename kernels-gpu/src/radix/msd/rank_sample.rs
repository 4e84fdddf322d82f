//! Prepares the first round of a small sort, which would otherwise wait for the one block that sorts its sample.
//!
//! Many blocks draw the same sample, and each finds the ranks of 32 of its keys by counting the samples below them. The
//! keys at evenly spaced ranks are the splitters: with 64 samples and a fan-out of 4, those at ranks 16, 32 and 48.

use core::marker::PhantomData;

use super::digit::Digit;
use super::level::{Bucket, Input, Level};
use super::{MOST_KEY_BYTES, Splitting};
use crate::access::{Arguments, Uses};
use crate::block::{Claims, sample_place};
use crate::entry::KernelBody;
use crate::order::{Bits, DeviceOrder};
use crate::shared_array;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::simt::{Shared, add_if, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// The samples that a thread has in flight.
struct Batch<Key>(PhantomData<Key>);

impl<Key> Shaped for Batch<Key> {
    const SHAPE: Shape = Shape::new(&[if size_of::<Key>() > MOST_KEY_BYTES { 1 } else { 4 }], 64);
}

/// Shared memory, before the sample, as codes or keys.
#[repr(C)]
struct SharedLayout {
    ranks: [u32; WARP as usize],
}

/// Fills in the level of some rows, except for its offsets. Each row has [`Self::blocks_per_row`] blocks with
/// [`Self::shared_bytes`]. The level's list of children is always full, and its fan-out is at least 2.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RankSample {
    /// The rows.
    pub input: Input,
    /// What to fill.
    pub level: Level,
    /// The size of a row's sample: a multiple of 32, and no less than the fan.
    pub samples: u32,
    /// The seed for the sampled positions.
    pub seed: u32,
    /// For a comparator, which may be inconsistent: a cleared bit for each sample of each row, to make the ranks
    /// distinct.
    pub claims: Claims,
}

impl Arguments for RankSample {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.input.declare(uses);
        uses.updates(&mut self.claims);
        self.level.declare(uses, true);
    }
}

impl<O: Splitting> KernelBody<O, ()> for RankSample {
    const REGISTERS: u32 = Batch::<O::Key>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        if const { size_of::<O::Key>() > MOST_KEY_BYTES } {
            return;
        }
        let ranks = shared_array!(SharedLayout, ranks);
        let row = block_idx() / Self::blocks_per_row(self.samples);
        let first = block_idx() % Self::blocks_per_row(self.samples) * WARP;
        // SAFETY: control flow is uniform across the block around the barriers, which separate drawing, counting and
        // reading the ranks. Ranks are distinct, so each splitter has one writer.
        unsafe {
            self.level.clear_next_counters();
            let bucket = Bucket::of(self.input.range(row));
            if first == self.samples {
                return self.publish::<O::DigitBits>(row, bucket);
            }
            if bucket.len == 0 {
                return;
            }
            if warp_id() == 0 {
                ranks.at(lane_id()).store(0);
            }
            self.draw(order, &bucket);
            sync_threads();

            let code = Shared::after::<SharedLayout>().at(first + lane_id()).load();
            ranks.at(lane_id()).atomic_add(self.count_below(&order.splitters(), code, first));
            sync_threads();

            if warp_id() == 0 {
                let fan = self.level.most_fan;
                let mut rank = ranks.at(lane_id()).load();
                if O::MAY_BE_BROKEN {
                    let start = u64::from(row * self.samples);
                    let row_bits = start..start + u64::from(self.samples);
                    rank = (self.claims.take(start + u64::from(rank), row_bits) - start) as u32;
                }
                // Digit `d` starts at the splitter with rank `d * samples / fan`. This finds the only `d` that can
                // match.
                let digit = (rank * fan).div_ceil(self.samples);
                if 0 < digit && digit < fan && digit * self.samples / fan == rank {
                    let splitter = self.level.splitter(self.first_splitter(row), digit - 1);
                    splitter.0.store(code);
                    splitter.1.store(self.position(&bucket, first + lane_id()));
                }
            }
        }
    }
}

impl RankSample {
    /// A block for every 32 samples, and one more that writes the level's other tables.
    #[inline(always)]
    pub const fn blocks_per_row(samples: u32) -> u32 {
        samples / WARP + 1
    }

    /// Shared memory for a block.
    pub const fn shared_bytes(samples: u32, code_bytes: u32) -> u32 {
        size_of::<SharedLayout>() as u32 + samples * code_bytes
    }

    #[inline(always)]
    fn position(&self, bucket: &Bucket, sample: u32) -> u32 {
        sample_place(bucket.len.into(), self.samples, sample, self.seed) as u32
    }

    #[inline(always)]
    fn first_splitter(&self, row: u32) -> u32 {
        row * self.level.blocks_per_bucket * self.level.splitters_per_tile
    }

    /// Writes all of the row's entries but the splitters.
    #[inline(always)]
    unsafe fn publish<B: Bits>(&self, row: u32, bucket: Bucket) {
        let level = &self.level;
        // SAFETY: this block alone writes the row's entries, and claims in a list that is always full change nothing.
        unsafe {
            let first_tile = level.claim_tiles(row, bucket.len);
            let bucket = Bucket { first_tile, ..bucket };
            if thread_idx() == 0 {
                level.digit(row).store(Digit::<B>::by_splitters(level.most_fan, self.first_splitter(row)));
            }
            level.publish(row, bucket, level.most_fan, level.claim_children(row, level.most_fan));
            level.write_shares(row, bucket, |_| (0, 0));
        }
    }

    /// Loads this thread's samples, and writes their codes to shared memory.
    #[inline(always)]
    unsafe fn draw<O: Splitting>(&self, order: &O, bucket: &Bucket) {
        let keys = self.input.keys.cast::<O::Stored>().at(bucket.start);
        let batch = Count::<Batch<O::Key>>::most();
        let mut first = thread_idx();
        while first < self.samples {
            let sample = |step: u32| first + step * block_dim();
            // SAFETY: positions are below the row's length, and each sample has one thread.
            unsafe {
                let position = |step: u32| self.position(bucket, sample(step).min(self.samples - 1));
                let loaded = Registers::from_fn(batch, |step| keys.near(position(step)).load());
                batch.for_each(|step| {
                    if sample(step) < self.samples {
                        let code = order.as_splitter(loaded.get(step));
                        Shared::after::<SharedLayout>().at(sample(step)).store(code);
                    }
                });
            }
            first += batch.get() * block_dim();
        }
    }

    /// The warps divide the sample among them. This counts how many of this warp's samples come before the lane's
    /// `code`, which is sample `first + lane`. Of two samples that tie, the earlier in the row comes first.
    #[inline(always)]
    unsafe fn count_below<P: DeviceOrder>(&self, order: &P, code: P::Key, first: u32) -> u32 {
        let sample = Shared::after::<SharedLayout>();
        let mut below = 0;
        // SAFETY: a barrier follows the drawing. The sample's length is a multiple of 32, so each group lies within it.
        unsafe {
            let mut start = warp_id() * WARP;
            while start < self.samples {
                if start < first {
                    below += WARP - count_in_group::<P>(sample.at(start), |other| order.is_less(&code, &other));
                } else if start > first {
                    below += count_in_group::<P>(sample.at(start), |other| order.is_less(&other, &code));
                }
                start += block_dim();
            }
            // Within the lanes' own group of 32, ties break differently for each lane. That is slower, so the warps
            // divide the group among them.
            let mut lane = warp_id();
            while lane < WARP {
                let (other, is_earlier) = (sample.at(first + lane).load(), lane < lane_id());
                let (a, b) = if is_earlier { (code, other) } else { (other, code) };
                below += u32::from((order.is_less(&a, &b) != is_earlier) & (lane != lane_id()));
                lane = opaque(lane + block_dim() / WARP);
            }
        }
        below
    }
}

/// How many of 32 `codes` pass the `test`.
#[inline(always)]
unsafe fn count_in_group<P: DeviceOrder>(codes: Shared<P::Key>, test: impl Fn(P::Key) -> bool) -> u32 {
    let mut count = 0;
    // A comparator's loop is not unrolled, since each inlined copy lengthens its user's build.
    for four in 0..if P::MAY_BE_BROKEN { opaque(WARP / 4) } else { WARP / 4 } {
        // SAFETY: `codes` starts an aligned group of 32 samples, and a barrier follows their writing.
        let [a, b, c, d] = unsafe { codes.cast::<[P::Key; 4]>().at(four).load() };
        let counted = |count: u32, code| add_if(count, test(code), 1);
        count = counted(counted(counted(counted(count, a), b), c), d);
    }
    count
}
