//! The final launch of a join: lists every pair of a needle and a key that ties with it, by a load-balanced search.
//!
//! The work is a merge path of pairs and needles. It has one *step* for each of a needle's pairs, and then one that
//! *finishes* the needle. Every block takes equally many steps, so neither a needle with many pairs nor many needles
//! with none make a block slow. With needles that have 3, 0 and 2 pairs, and 4 steps for each block:
//!
//! ```text
//! needle    0        1  2
//! path      p p p .  .  p p .      p writes a pair, and . finishes a needle
//! block     0        1
//! ```

use crate::access::{Arguments, Uses, addresses};
use crate::block::{Integers, Length};
use crate::entry::KernelBody;
use crate::fault::{self, FaultSlot};
use crate::group::warp_partition_point;
use crate::shared_array;
use crate::simt::thread::{self, block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{lane_id, warp_id};
use crate::simt::{Global, Shared};

/// Where the pairs go.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pairs {
    /// Each pair's position among the keys.
    pub key_positions: Integers,
    /// Each pair's position among the needles.
    pub needle_positions: Integers,
    /// The capacity of both arrays. If there are more pairs, that is reported as a fault.
    pub room: u64,
    /// The number of pairs.
    pub count: Global<u64>,
}

addresses!(Pairs: key_positions, needle_positions, count);

/// Writes the pairs. The grid has at least one block, and covers the path up to the outputs' capacity. A block has at
/// least two warps, and [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListPairs {
    /// The number of needles.
    pub needles: Length,
    /// Each needle's lower bound.
    pub begins: Integers,
    /// The exclusive prefix sum of the needles' numbers of pairs, followed by the total.
    pub offsets: Global<u64>,
    /// What to write.
    pub pairs: Pairs,
    /// The steps of the path that each block takes.
    pub steps_per_block: u32,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for ListPairs {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.needles)
            .reads(&mut self.begins)
            .reads(&mut self.offsets)
            .writes(&mut self.pairs)
            .reports(&mut self.fault);
    }
}

/// The [`ends`] follow this.
#[repr(C)]
struct SharedLayout {
    /// The number of needles that are finished before the block's first step, and after its last.
    bounds: [u64; 2],
}

/// For each needle that the block finishes, where its pairs end, counted from the block's first pair.
#[inline(always)]
fn ends() -> Shared<u32> {
    Shared::after::<SharedLayout>()
}

impl KernelBody<(), ()> for ListPairs {
    const REGISTERS: u32 = 40;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: control flow is uniform across the block, and the blocks' pairs are disjoint and below the capacity.
        // Offsets never decrease, so a block finishes at most `steps_per_block` needles, for which `ends` has room. The
        // barrier here separates the writing of `ends` from the searches in it.
        unsafe {
            let needles = self.needles.get();
            let pairs = self.offsets.at(needles).load();
            if thread::index() == 0 {
                self.write_count(pairs);
            }
            let start = u64::from(block_idx()) * u64::from(self.steps_per_block);
            let kept = pairs.min(self.pairs.room);
            if start >= needles + kept {
                return;
            }

            let [first_needle, last_needle] = self.needles_around(start, needles);
            let first_pair = start - first_needle;
            let end_pair = (start + u64::from(self.steps_per_block) - last_needle).min(kept);
            let finished = (last_needle - first_needle) as u32;
            for needle in (thread_idx()..finished).step_by(block_dim().max(1) as usize) {
                let end = self.offsets.at(first_needle + u64::from(needle) + 1).load();
                ends().at(needle).store((end - first_pair) as u32);
            }
            sync_threads();

            let len = end_pair.saturating_sub(first_pair) as u32;
            for pair in (thread_idx()..len).step_by(block_dim().max(1) as usize) {
                self.write_pair(first_pair + u64::from(pair), first_needle + u64::from(ended_by(pair, finished)));
            }
        }
    }
}

/// The upper bound of `pair` in the first `len` of the [`ends`]. That is its needle, counted from the block's first.
#[inline(always)]
unsafe fn ended_by(pair: u32, len: u32) -> u32 {
    let mut ended = 0;
    let mut step = (len + 1).next_power_of_two() / 2;
    while step > 0 {
        // SAFETY: the caller's barrier follows the writing of the ends, and the index is below their number.
        if ended + step <= len && unsafe { ends().at(ended + step - 1).load() } <= pair {
            ended += step;
        }
        step /= 2;
    }
    ended
}

impl ListPairs {
    /// Shared memory for a block.
    pub const fn shared_bytes(steps_per_block: u32) -> u32 {
        size_of::<SharedLayout>() as u32 + 4 * steps_per_block
    }

    #[inline(always)]
    unsafe fn write_count(&self, pairs: u64) {
        // SAFETY: only the grid's first thread calls this, so the count and the report have one writer.
        unsafe {
            self.pairs.count.store(pairs);
            if pairs > self.pairs.room {
                self.fault.report(fault::SHORT_OUTPUT, pairs, self.pairs.room);
            }
        }
    }

    /// The merge path search: how many needles are finished before step `start`, and before the next block's first
    /// step. The first two warps find one each. It contains one barrier.
    #[inline(always)]
    unsafe fn needles_around(&self, start: u64, needles: u64) -> [u64; 2] {
        let bounds = shared_array!(SharedLayout, bounds);
        // SAFETY: whole warps search, and `offsets` has `needles + 1` items. All threads reach the barrier, which
        // separates the writing of `bounds` from its reading.
        unsafe {
            if warp_id() < 2 {
                let step = start + u64::from(warp_id() * self.steps_per_block);
                // The step that finishes a needle comes after all pairs up to its own, and one step for each earlier
                // needle.
                let is_finished = |needle: u64| self.offsets.at(needle + 1).load() + needle < step;
                let finished = warp_partition_point(0, needles.min(step), is_finished);
                if lane_id() == 0 {
                    bounds.at(warp_id()).store(finished);
                }
            }
            sync_threads();
            [bounds.load(), bounds.at(1).load()]
        }
    }

    #[inline(always)]
    unsafe fn write_pair(&self, pair: u64, needle: u64) {
        // SAFETY: `pair` is below the capacity and has one writer. It belongs to `needle`, which is below the count.
        unsafe {
            self.pairs.key_positions.store(pair, self.begins.load(needle) + pair - self.offsets.at(needle).load());
            self.pairs.needle_positions.store(pair, needle);
        }
    }
}
