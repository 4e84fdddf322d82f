//! Counts each section's digits, and sums the counts over each bucket's sections.

use core::marker::PhantomData;

use super::round::{DigitWork, Share};
use super::{FAN, Round};
use crate::block::exclusive_sum;
use crate::entry::{Kernel, Run};
use crate::order::RadixOrder;
use crate::simt::thread::{self, block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// Fills [`Round::counts`]. A block has [`Self::SHARED_BYTES`].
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
        let (round, counts) = (&self.0, Shared::<u32>::new(0));
        // SAFETY: the whole block branches alike, and a barrier follows the zeroing.
        unsafe {
            let Some(share) = round.share() else { return };
            if thread_idx() < FAN {
                counts.at(thread_idx()).store(0);
            }
            round.with_digits(&share, Shared::new(4 * FAN), Tally { round, order, share: &share, counts });
        }
    }
}

struct Tally<'a, O> {
    round: &'a Round,
    order: &'a O,
    share: &'a Share,
    counts: Shared<u32>,
}

impl<O: RadixOrder> DigitWork<O::Code> for Tally<'_, O> {
    #[inline(always)]
    unsafe fn run(self, digit_of: impl Fn(O::Code) -> u32 + Copy) {
        let (Self { round, order, share, counts }, batch) = (self, Count::<Batch<O::Key>>::most());
        let (keys, fan) =
            (round.route.hop(round.stage, round.last_stage).from.keys.cast::<O::Stored>(), share.split.fan);
        // SAFETY: every read is inside the section, and digits are below `FAN`. Barriers part the counting from the
        // reading and zeroing of the counters.
        share.for_each_section(round, |section, start, len| unsafe {
            let count = |key| counts.at(digit_of(order.code(&order.encode(key)))).increment();
            let mut first = if fan == 1 { len } else { (thread_idx() - lane_id()) * batch.get() + lane_id() };
            while first + (batch.get() - 1) * WARP < len {
                let from = keys.at(start).near(opaque(first));
                let loaded = Registers::from_fn(batch, |step| from.at((step * WARP).into()).load());
                batch.for_each(|step| count(loaded.get(step)));
                first += block_dim() * batch.get();
            }
            while first < len {
                count(keys.at(start).near(first).load());
                first += WARP;
            }
            sync_threads();
            if thread_idx() < fan {
                let count = if fan == 1 { len } else { counts.at(thread_idx()).load() };
                round.row(&share.split, thread_idx()).store_number(section.into(), round.count_bytes, count.into());
                counts.at(thread_idx()).store(0);
            }
            sync_threads();
        });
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
    /// Two to this power threads share a row: part of a warp, or a whole block with [`Self::SHARED_BYTES`].
    pub width_log: u32,
}

impl SumCounts {
    /// Counts that a thread has in flight.
    pub const BATCH: usize = 8;
    /// A sum for each warp, and the total.
    pub const SHARED_BYTES: u32 = 8 * (WARP + 1);
}

impl Kernel for SumCounts {
    const NAME: &str = "sum_counts";
}

impl Run<(), ()> for SumCounts {
    const REGISTERS: u32 = 48;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let (round, width) = (&self.round, 1 << self.width_log);
        let (row, member) = ((thread::index() >> self.width_log) as u32, thread_idx() & (width - 1));
        let (bucket, digit) = (row / round.stride.max(1), row % round.stride.max(1));
        // SAFETY: threads with no row have no counts, and those that meet loop alike. Each count has one owner.
        unsafe {
            let split = round.splits.near(bucket.min(self.buckets - 1)).load();
            let (counts, len) =
                (round.row(&split, digit), if bucket < self.buckets && digit < split.fan { split.sections } else { 0 });
            let (mut done, mut carried) = (0, 0);
            while warp::any(done < len) {
                let entry = |index: usize| {
                    Some(done + member * Self::BATCH as u32 + index as u32).filter(|&entry| entry < len).map(u64::from)
                };
                let mine: [u64; Self::BATCH] = core::array::from_fn(|index| {
                    entry(index).map_or(0, |entry| counts.load_number(entry, round.count_bytes))
                });
                let (before, total) = self.scan((0..Self::BATCH).map(|index| mine[index]).sum(), member);
                let mut sum = carried + before;
                for index in 0..Self::BATCH {
                    sum += mine[index];
                    entry(index).inspect(|&entry| counts.store_number(entry, round.count_bytes, sum));
                }
                (done, carried) = (done + width * Self::BATCH as u32, carried + total);
            }
        }
    }
}

impl SumCounts {
    /// The sum of `value` over the row's threads below this one, and over all of them.
    #[inline(always)]
    unsafe fn scan(&self, value: u64, member: u32) -> (u64, u64) {
        let (width, total) = (1 << self.width_log, Shared::<u64>::new(8 * WARP));
        // SAFETY: the caller brings the whole warp, or the whole block if that shares a row. The two barriers take turns.
        unsafe {
            if width <= WARP {
                let inclusive = warp::inclusive_sum(value);
                let before = inclusive - value - warp::shuffle_within(inclusive - value, width, 0);
                return (before, warp::shuffle_within(before + value, width, width - 1));
            }
            let before = exclusive_sum(value, Shared::new(0));
            if member == width - 1 {
                total.store(before + value);
            }
            sync_threads();
            (before, total.load())
        }
    }
}
