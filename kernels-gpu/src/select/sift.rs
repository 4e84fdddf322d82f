//! *Sifting* shortens very long rows before a radix select of a large k. All blocks of a row compute the same
//! [threshold](super::threshold) from the same sample. Each then filters its part of the row, and copies the items that
//! pass, the *candidates*, to one array in global memory, at an offset from a decoupled look-back. The radix select
//! reads only that array, unless too few passed or too many to fit: then it reads the whole row.

use super::destination::Destination;
use super::filter::Filter;
use super::ranked::Ranked;
use super::ranking::{Listed, TopTask};
use super::shortlist::BlockSet;
use super::team::{find_room, part_of};
use super::threshold::Thresholds;
use super::tuning::CandidateShape;
use super::{RowSet, TopRows};
use crate::access::{Arguments, Uses, addresses};
use crate::block::{Arrays, Chain};
use crate::entry::KernelBody;
use crate::global_fields;
use crate::order::{Bits, RadixOrder};
use crate::simt::Global;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::thread::Shaped;

/// What sifting leaves for the selection.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Sifted {
    /// For each row, room for the keys and the `u32` indices of its candidates. Ties among them are in their old order.
    pub candidates: Arrays,
    /// One for each row, or null if nothing is sifted.
    pub summaries: Global<SiftSummary>,
    /// The most candidates of one row.
    pub capacity: u32,
}

addresses!(Sifted: candidates, summaries);

/// How the sifting of a row went. It starts as zeros.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SiftSummary {
    /// The counter from which the row's blocks take their parts, in order.
    tickets: u64,
    /// The number of items that passed the threshold.
    passed: u64,
    /// The number of candidates. It is more than `passed` if a part was copied whole, and may be more than fit.
    candidates: u64,
}

global_fields!(SiftSummary: tickets passed candidates);

impl Sifted {
    /// The task for the row with this `index`: on its candidates, if they are complete and include all wanted items,
    /// and otherwise on the `whole` row.
    ///
    /// # Safety
    /// The row exists, and any sifting has ended.
    #[inline(always)]
    pub(super) unsafe fn instead_of<Stored>(&self, whole: TopTask<Stored>, index: u32) -> TopTask<Stored> {
        if self.summaries.is_null() {
            return whole;
        }
        let summary = self.summaries.near(index);
        // SAFETY: the row has a summary, which the sifting's launch has completed.
        let [passed, len] = unsafe { [SiftSummary::passed(summary).load(), SiftSummary::candidates(summary).load()] };
        if passed < whole.kept.into() || len > self.capacity.into() {
            return whole;
        }
        let (Arrays { keys, values }, start) = (self.candidates, u64::from(index) * u64::from(self.capacity));
        TopTask { keys: keys.cast().at(start), indices: values.cast().at(start), len: len as u32, ..whole }
    }
}

/// Sifts the rows. Each part of each row has a block, with [`Self::shared_bytes`] and a power of two threads.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SiftRows {
    /// The rows.
    pub rows: RowSet,
    /// What it writes.
    pub sifted: Sifted,
    /// The look-back's statuses: a zero for each block.
    pub chain: Chain,
    /// The parts of a row.
    pub parts: u32,
    /// The most samples of a row.
    pub samples: u32,
    /// The capacity of a block's list, which is no more than the block can merge sort. If more items pass, the block
    /// copies its whole part.
    pub capacity: u32,
}

impl Arguments for SiftRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.rows).updates(&mut self.sifted).updates(&mut self.chain);
    }
}

impl SiftRows {
    /// Shared memory for a block whose items have `item_bytes`, with their indices.
    pub const fn shared_bytes(threads: u32, capacity: u32, item_bytes: u32) -> u32 {
        TopRows::shared_bytes(threads, capacity, item_bytes)
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SiftRows {
    const REGISTERS: u32 = CandidateShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let index = block_idx() / self.parts.max(1);
        let summary = self.sifted.summaries.near(index);
        // SAFETY: all threads of the block call this, and every branch is on values that are uniform across it. The
        // ticket is below `parts`, and the look-back gives the block a range of the row's candidates of its own, which
        // is written only if it fits.
        unsafe {
            let row = self.rows.get(index);
            if row.kept == 0 {
                return;
            }
            let row_keys = self.rows.keys.cast::<O::Stored>().at(row.start);
            // The order of an unsorted result depends on this sample, so its places are fixed.
            let threshold = Thresholds { order, keys: row_keys, len: row.len }.sampled(row.kept, self.samples, 0);
            let part = Chain::take_tile(SiftSummary::tickets(summary), find_room()) as u32;

            let (start, end) = part_of(row.len, self.parts, part);
            let keys = row_keys.near(start);
            let len = end - start;
            let (capacity, blocks) = (self.capacity, BlockSet::ALONE);
            let filter = Filter { order, keys, len, capacity, blocks, is_spread: false };
            let nothing = Listed { len: 0, capacity, last_tie: u32::MAX, skipped: 0 };
            let listed = threshold_from(start, threshold).map_or(nothing, |threshold| filter.list_passing(threshold));
            let passed = listed.len;
            let copied = if passed <= self.capacity { passed } else { len };
            if thread_idx() == 0 {
                SiftSummary::passed(summary).atomic_add(passed.into());
                SiftSummary::candidates(summary).atomic_add(copied.into());
            }
            sync_threads();
            let chain = Chain(self.chain.0.near(index * self.parts));
            let earlier = chain.before_tile(part.into(), copied.into(), find_room(), |a, b| a + b);
            if copied == 0 || earlier + u64::from(copied) > self.sifted.capacity.into() {
                return;
            }

            let start_of_room = u64::from(index) * u64::from(self.sifted.capacity);
            let to = Destination { arrays: self.sifted.candidates, index_bytes: 4, start: start_of_room + earlier };
            if passed <= self.capacity {
                TopTask { keys, indices: Global::NULL, first_index: start, len, kept: passed, to, places: passed }
                    .write_least(order, listed);
            } else {
                copy_all(keys, len, start, to);
            }
        }
    }
}

/// Copies `len` keys, whose indices count from `start`, with several in flight.
#[inline(always)]
unsafe fn copy_all<Stored: Copy>(keys: Global<Stored>, len: u32, start: u32, to: Destination) {
    const BATCH: usize = 4;
    let mut first = thread_idx();
    while first < len {
        let offset = |step: usize| first + step as u32 * block_dim();
        // SAFETY: loads are clamped to `len - 1`. The caller owns `len` places, and each offset belongs to one thread.
        unsafe {
            let loaded: [_; BATCH] = core::array::from_fn(|step| keys.near(offset(step).min(len - 1)).load());
            for step in 0..BATCH {
                if offset(step) < len {
                    to.put(offset(step), loaded[step], (start + offset(step)).into());
                }
            }
        }
        first = offset(BATCH);
    }
}

/// The row's threshold, for a part whose indices count from `start`. `None` if no item from there on can pass.
#[inline(always)]
fn threshold_from<B: Bits>(start: u32, Ranked { index, code }: Ranked<B>) -> Option<Ranked<B>> {
    if index >= start {
        return Some(Ranked { index: index - start, code });
    }
    // After the threshold's index, only lesser codes pass.
    (code != B::ZERO).then(|| Ranked { index: u32::MAX, code: code.previous() })
}
