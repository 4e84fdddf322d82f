//! Counts each chunk's digits, and sums the counts over each bucket's chunks.

use core::marker::PhantomData;

use super::round::{Chunk, DigitWork};
use super::{FAN, Round};
use crate::entry::{Kernel, Run};
use crate::order::RadixOrder;
use crate::simt::thread::{self, block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// Fills [`Round::counts`]. Each chunk has a block with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountDigits(pub Round);

impl CountDigits {
    /// The counters, and the widest splitters.
    pub const SHARED_BYTES: u32 = FAN * (4 + 16);
}

/// Keys that a thread has in flight.
struct Batch<K>(PhantomData<K>);

impl<K> Shaped for Batch<K> {
    const SHAPE: Shape = Shape::new(&[64 / size_of::<K>() as u32], 48);
}

impl Kernel for CountDigits {
    const NAME: &str = "count_digits";
}

impl<O: RadixOrder> Run<O, ()> for CountDigits {
    const REGISTERS: u32 = Batch::<O::Key>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let (round, counts, digit) = (&self.0, Shared::<u32>::new(0), thread_idx());
        // SAFETY: the whole block branches alike. Barriers part the zeroing, the counting and the reading.
        unsafe {
            let Some(chunk) = round.chunk() else { return };
            if digit < FAN {
                counts.at(digit).store(if chunk.split.fan == 1 { chunk.len as u32 } else { 0 });
            }
            if chunk.split.fan > 1 {
                round.with_digits(&chunk, Shared::new(4 * FAN), Tally { round, order, chunk: &chunk, counts });
            }
            sync_threads();
            if digit < chunk.split.fan {
                round.row(&chunk.split, digit).near(chunk.index).store(counts.at(digit).load().into());
            }
        }
    }
}

struct Tally<'a, O> {
    round: &'a Round,
    order: &'a O,
    chunk: &'a Chunk,
    counts: Shared<u32>,
}

impl<O: RadixOrder> DigitWork<O::Code> for Tally<'_, O> {
    #[inline(always)]
    unsafe fn run(self, digit: impl Fn(O::Code) -> u32 + Copy) {
        let (Self { round, order, chunk, counts }, batch) = (self, Count::<Batch<O::Key>>::most());
        let keys = round.route.hop(round.stage, round.last_stage).from.keys.cast::<O::Stored>().at(chunk.start);
        // SAFETY: every read is inside the chunk, and digits are below `FAN`.
        unsafe {
            let count = |key| counts.at(digit(order.code(&order.encode(key)))).increment();
            let (mut first, len) = ((thread_idx() - lane_id()) * batch.get() + lane_id(), chunk.len as u32);
            while first + (batch.get() - 1) * WARP < len {
                let from = keys.near(opaque(first));
                let loaded = Registers::from_fn(batch, |step| from.at((step * WARP).into()).load());
                batch.for_each(|step| count(loaded.get(step)));
                first += block_dim() * batch.get();
            }
            while first < len {
                count(keys.near(first).load());
                first += WARP;
            }
        }
    }
}

/// Turns each row of [`Round::counts`] into running sums.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SumCounts {
    /// The round.
    pub round: Round,
    /// The number of its buckets.
    pub buckets: u32,
    /// Two to this power lanes share a row.
    pub lanes_log: u32,
}

impl Kernel for SumCounts {
    const NAME: &str = "sum_counts";
}

impl Run<(), ()> for SumCounts {
    const REGISTERS: u32 = 48;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        /// Counts that a lane has in flight.
        const BATCH: usize = 8;
        let (round, width) = (&self.round, 1 << self.lanes_log);
        let (row, member) = ((thread::index() >> self.lanes_log) as u32, lane_id() & (width - 1));
        let (bucket, digit) = (row / round.stride.max(1), row % round.stride.max(1));
        // SAFETY: lanes with no row have no counts, and a warp loops as one. Each count has one reader and writer.
        unsafe {
            let split = round.splits.near(bucket.min(self.buckets - 1)).load();
            let (counts, len) =
                (round.row(&split, digit), if bucket < self.buckets && digit < split.fan { split.chunks } else { 0 });
            let (mut first, mut carried) = (member * BATCH as u32, 0);
            while warp::any(first < len) {
                let mine: [u64; BATCH] = core::array::from_fn(|index| {
                    if first + (index as u32) < len { counts.near(first).at(index as u64).load() } else { 0 }
                });
                let total: u64 = (0..BATCH).map(|index| mine[index]).sum();
                let mut inclusive = total;
                for level in 0..self.lanes_log {
                    let below = warp::shuffle(inclusive, lane_id().wrapping_sub(1 << level));
                    inclusive += if member >> level > 0 { below } else { 0 };
                }
                let mut sum = carried + inclusive - total;
                for index in 0..BATCH {
                    sum += mine[index];
                    if first + (index as u32) < len {
                        counts.near(first).at(index as u64).store(sum);
                    }
                }
                carried += warp::shuffle(inclusive, lane_id() | (width - 1));
                first += width * BATCH as u32;
            }
        }
    }
}
