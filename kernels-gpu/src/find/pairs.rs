//! The last step of a join: lists every pair of a needle and a key that ties with it.
//!
//! The work is a *path* that takes each needle's pairs, and then one step to leave the needle. Every block has an equal
//! piece of it, so neither a needle with many pairs nor many needles with none make a block slow (a merge path):
//!
//! ```text
//! needle    0        1  2
//! path      p p p .  .  p p .      p is a pair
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
    /// How many pairs those have room for. More are reported.
    pub room: u64,
    /// The number of pairs.
    pub count: Global<u64>,
}

addresses!(Pairs: key_positions, needle_positions, count);

/// Each piece has a block of at least two warps, with [`Self::shared_bytes`], and there is at least one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListPairs {
    /// The number of needles.
    pub needles: Length,
    /// The position of each needle's first key.
    pub begins: Integers,
    /// The number of pairs before each needle, and then that of all.
    pub offsets: Global<u64>,
    /// What to write.
    pub pairs: Pairs,
    /// The steps in a piece.
    pub piece_len: u32,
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
    /// The number of needles that the path has left at each end of the piece.
    bounds: [u64; 2],
}

/// For each needle that the piece leaves, how many of its pairs come before that step.
#[inline(always)]
fn ends() -> Shared<u32> {
    Shared::after::<SharedLayout>()
}

impl KernelBody<(), ()> for ListPairs {
    const REGISTERS: u32 = 40;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: the whole block branches alike, and has its own pairs. Offsets never fall, so a piece leaves no more
        // needles than it has steps. The second barrier follows the writing of their ends.
        unsafe {
            let needles = self.needles.get();
            let pairs = self.offsets.at(needles).load();
            if thread::index() == 0 {
                self.write_count(pairs);
            }
            let start = u64::from(block_idx()) * u64::from(self.piece_len);
            let kept = pairs.min(self.pairs.room);
            if start >= needles + kept {
                return;
            }

            let [first_needle, last_needle] = self.needles_around(start, needles);
            let first_pair = start - first_needle;
            let end_pair = (start + u64::from(self.piece_len) - last_needle).min(kept);
            let left = (last_needle - first_needle) as u32;
            for needle in (thread_idx()..left).step_by(block_dim().max(1) as usize) {
                let end = self.offsets.at(first_needle + u64::from(needle) + 1).load();
                ends().at(needle).store((end - first_pair) as u32);
            }
            sync_threads();

            let len = end_pair.saturating_sub(first_pair) as u32;
            for pair in (thread_idx()..len).step_by(block_dim().max(1) as usize) {
                self.write_pair(first_pair + u64::from(pair), first_needle + u64::from(ended_by(pair, left)));
            }
        }
    }
}

/// How many of the first `len` ends are at most `pair`.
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
    pub const fn shared_bytes(piece_len: u32) -> u32 {
        size_of::<SharedLayout>() as u32 + 4 * piece_len
    }

    #[inline(always)]
    unsafe fn write_count(&self, pairs: u64) {
        // SAFETY: one thread of the grid is here.
        unsafe {
            self.pairs.count.store(pairs);
            if pairs > self.pairs.room {
                self.fault.report(fault::SHORT_OUTPUT, pairs, self.pairs.room);
            }
        }
    }

    /// How many needles the path has left before the piece with this `start`, and after it. It holds one barrier.
    #[inline(always)]
    unsafe fn needles_around(&self, start: u64, needles: u64) -> [u64; 2] {
        let bounds = shared_array!(SharedLayout, bounds);
        // SAFETY: a search takes a whole warp, and every needle has an offset after it. All threads reach the barrier.
        unsafe {
            if warp_id() < 2 {
                let step = start + u64::from(warp_id() * self.piece_len);
                let is_left = |needle: u64| self.offsets.at(needle + 1).load() + needle < step;
                let left = warp_partition_point(0, needles.min(step), is_left);
                if lane_id() == 0 {
                    bounds.at(warp_id()).store(left);
                }
            }
            sync_threads();
            [bounds.load(), bounds.at(1).load()]
        }
    }

    #[inline(always)]
    unsafe fn write_pair(&self, pair: u64, needle: u64) {
        // SAFETY: the caller's pair has room, and belongs to this needle.
        unsafe {
            self.pairs.key_positions.store(pair, self.begins.load(needle) + pair - self.offsets.at(needle).load());
            self.pairs.needle_positions.store(pair, needle);
        }
    }
}
