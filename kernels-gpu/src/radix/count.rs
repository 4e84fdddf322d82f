//! Counts each section's digits, and sums the counts over all stretches.

use core::marker::PhantomData;

use super::digit::{DigitMap, Digits};
use super::{FAN, Round};
use crate::block::exclusive_sum;
use crate::entry::Run;
use crate::order::RadixOrder;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id};
use crate::simt::{Global, Shared, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// Fills [`Round::counts`] and [`Round::earlier`]. Each stretch has a block of [`FAN`] threads with
/// [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountDigits(pub Round);

impl CountDigits {
    /// The digits' table, and counters for each section.
    pub const fn shared_bytes(sections_log: u32) -> u32 {
        Digits::<u32>::TABLE_BYTES + ((4 * FAN) << sections_log)
    }
}

/// Keys that a thread has in flight.
struct Batch<K>(PhantomData<K>);

impl<K> Shaped for Batch<K> {
    const SHAPE: Shape = Shape::new(&[64 / size_of::<K>() as u32], 48);
}

impl<O: RadixOrder> Run<O, ()> for CountDigits {
    const REGISTERS: u32 = Batch::<O::Key>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let (round, batch) = (&self.0, Count::<Batch<O::Key>>::most());
        let counters = |section: u32| Shared::<u32>::new(Digits::<u32>::TABLE_BYTES).at(section * FAN);
        // SAFETY: the whole block branches alike. Every read is inside the stretch, and digits are below `FAN`.
        // Barriers part the counting from the zeroing and reading of the counters.
        unsafe {
            let Some(stretch) = round.stretch(block_idx()) else { return };
            let (keys, sections) =
                (round.hop().from.keys.cast::<O::Stored>().at(stretch.start), stretch.len.div_ceil(round.section_len));
            (0..sections).for_each(|section| counters(section).at(thread_idx()).store(0));
            let digits = round.digits::<O::Code>(stretch.owner, 0);
            sync_threads();

            // Warps take batches in turn. A section is a whole number of them.
            let code = |key| order.code(&order.encode(key));
            let batched = stretch.len - stretch.len % (WARP * batch.get());
            let mut first = (thread_idx() - lane_id()) * batch.get() + lane_id();
            while first < batched {
                let (from, counters) = (keys.near(opaque(first)), counters(first / round.section_len));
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
            sync_threads();

            if thread_idx() < round.stride {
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

impl SumCounts {
    /// Counts that a thread has in flight.
    pub const BATCH: usize = 8;
    /// A sum for each warp, and the total.
    pub const SHARED_BYTES: u32 = 8 * (WARP + 1);
}

impl Run<(), ()> for SumCounts {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let (total, [row_step, column_step]) = (Shared::<u64>::new(8 * WARP), self.steps);
        let entry = |row: u32| self.counts.at(u64::from(row) * u64::from(row_step)).near(block_idx() * column_step);
        // SAFETY: the whole block loops alike, each count has one owner, and the two barriers take turns.
        unsafe {
            let rows = if self.listed.is_null() { self.rows } else { self.listed.load() as u32 };
            let (mut done, mut carried) = (0, 0);
            while done < rows {
                let first = done + thread_idx() * Self::BATCH as u32;
                let mine: [u64; Self::BATCH] = core::array::from_fn(|index| {
                    if first + (index as u32) < rows { entry(first + index as u32).load() } else { 0 }
                });
                let mut sum =
                    carried + exclusive_sum((0..Self::BATCH).map(|index| mine[index]).sum::<u64>(), Shared::new(0));
                for index in 0..Self::BATCH {
                    sum += mine[index];
                    if first + (index as u32) < rows {
                        entry(first + index as u32).store(sum);
                    }
                }
                if thread_idx() == block_dim() - 1 {
                    total.store(sum);
                }
                sync_threads();
                (done, carried) = (done + block_dim() * Self::BATCH as u32, total.load());
            }
        }
    }
}
