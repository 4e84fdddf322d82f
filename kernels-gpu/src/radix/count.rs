//! Counts each section's digits, and sums the counts over all stretches.

use super::digit::{DigitMap, Digits};
use super::tuning::CountShape;
use super::{FAN, Round, Stretch};
use crate::access::{Arguments, Uses};
use crate::block::{Moves, exclusive_sum};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id};
use crate::simt::{Global, Shared, opaque};
use crate::thread::{Count, Registers, Shaped};
use crate::{shared_array, shared_field};

/// Fills [`Round::counts`] and [`Round::earlier`]. Each stretch has a block of [`FAN`] threads with
/// [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountDigits(pub Round);

impl Arguments for CountDigits {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses, Moves::Nothing);
    }
}

impl CountDigits {
    /// The digits' table, and counters for each section.
    pub const fn shared_bytes(sections_log: u32) -> u32 {
        Digits::<u32>::TABLE_BYTES + ((4 * FAN) << sections_log)
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for CountDigits {
    const REGISTERS: u32 = CountShape::<O::Key>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let round = &self.0;
        // SAFETY: the whole block branches alike. Barriers part the counting from the zeroing and reading of the
        // counters.
        unsafe {
            let Some(stretch) = round.stretch(block_idx()) else { return };
            let sections = stretch.len.div_ceil(round.section_len);
            (0..sections).for_each(|section| counters(section).at(thread_idx()).store(0));
            let digits = round.digits::<O::Code>(stretch.owner, 0);
            sync_threads();

            self.count(order, &stretch, sections, &digits);
            sync_threads();

            self.publish(sections);
        }
    }
}

/// A section's counter for each digit. They follow the digits' table.
#[inline(always)]
fn counters(section: u32) -> Shared<u32> {
    Shared::at_offset(Digits::<u32>::TABLE_BYTES).at(section * FAN)
}

impl CountDigits {
    #[inline(always)]
    unsafe fn count<O: RadixOrder>(&self, order: &O, stretch: &Stretch, sections: u32, digits: &Digits<O::Code>) {
        let round = &self.0;
        let keys = round.hop().from.keys.cast::<O::Stored>().at(stretch.start);
        let code = |key| order.code(&order.encode(key));
        let batch = Count::<CountShape<O::Key>>::most();
        let batched = stretch.len - stretch.len % (WARP * batch.get());
        // SAFETY: every read is inside the stretch, and digits are below `FAN`.
        unsafe {
            // Warps take batches in turn. A section is a whole number of them.
            let mut first = (thread_idx() - lane_id()) * batch.get() + lane_id();
            while first < batched {
                let from = keys.near(opaque(first));
                let counters = counters(first / round.section_len);
                let loaded = Registers::from_fn(batch, |step| from.at((step * WARP).into()).load());
                let found = digits.of_each(batch, |step| code(loaded.get(step)));
                batch.for_each(|step| counters.at(found.get(step)).increment());
                first += block_dim() * batch.get();
            }
            let mut index = batched + thread_idx();
            while index < stretch.len {
                counters(sections - 1).at(digits.of(code(keys.near(index).load()))).increment();
                index += block_dim();
            }
        }
    }

    /// Writes how often this thread's digit occurs before each section, and in the whole stretch.
    #[inline(always)]
    unsafe fn publish(&self, sections: u32) {
        let round = &self.0;
        if thread_idx() < round.stride {
            // SAFETY: the caller's barrier follows the counting, and the stretch has its own entries.
            unsafe {
                let mut total = counters(0).at(thread_idx()).load();
                for section in 1..sections {
                    round.earlier_than(block_idx(), section).store(total as u16);
                    total += counters(section).at(thread_idx()).load();
                }
                round.count_of(block_idx()).store(total.into());
            }
        }
    }
}

/// The shared memory of [`SumCounts`].
#[repr(C)]
struct SharedLayout {
    room_for_sum: [u64; WARP as usize],
    /// The sum of the rows that are done.
    total: u64,
}

/// Turns each column of a table into running sums. Each column has a block with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SumCounts {
    /// The table.
    pub counts: Global<u64>,
    /// The entries from one row to the next, and from one column to the next.
    pub steps: [u32; 2],
    /// The number of its rows, or null.
    pub listed: Global<u64>,
    /// That number otherwise.
    pub rows: u32,
}

impl Arguments for SumCounts {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.listed).updates(&mut self.counts);
    }
}

impl SumCounts {
    /// Counts that a thread has in flight.
    pub const BATCH: usize = 8;
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<SharedLayout>() as u32;

    /// The block's entry in this `row`.
    #[inline(always)]
    fn entry(&self, row: u32) -> Global<u64> {
        let [row_step, column_step] = self.steps;
        self.counts.at(u64::from(row) * u64::from(row_step)).near(block_idx() * column_step)
    }

    /// Sums a batch of rows from this thread's `first`, and returns the running sum after it. It holds one barrier.
    #[inline(always)]
    unsafe fn sum_batch(&self, first: u32, rows: u32, carried: u64) -> u64 {
        let row = |index: usize| Some(first + index as u32).filter(|&row| row < rows);
        // SAFETY: the whole block is here, and each count has one owner.
        unsafe {
            let mine: [u64; Self::BATCH] =
                core::array::from_fn(|index| row(index).map_or(0, |row| self.entry(row).load()));
            let own_sum = (0..Self::BATCH).map(|index| mine[index]).sum::<u64>();
            let mut sum = carried + exclusive_sum(own_sum, shared_array!(SharedLayout, room_for_sum));
            for index in 0..Self::BATCH {
                sum += mine[index];
                if let Some(row) = row(index) {
                    self.entry(row).store(sum);
                }
            }
            sum
        }
    }
}

impl KernelBody<(), ()> for SumCounts {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let total = shared_field!(SharedLayout, total);
        // SAFETY: the whole block loops alike, and the two barriers take turns.
        unsafe {
            let rows = if self.listed.is_null() { self.rows } else { self.listed.load() as u32 };
            let mut done = 0;
            let mut carried = 0;
            while done < rows {
                let sum = self.sum_batch(done + thread_idx() * Self::BATCH as u32, rows, carried);
                if thread_idx() == block_dim() - 1 {
                    total.store(sum);
                }
                sync_threads();

                done += block_dim() * Self::BATCH as u32;
                carried = total.load();
            }
        }
    }
}
