//! Shortens a team's search for many least items. Its blocks take the same threshold from one sample, read their parts
//! once, and copy out the few items that pass. The search then reads only those.

use super::histogram::Window;
use super::piece::Outlet;
use super::ranked::Ranked;
use super::shortlist::TopTask;
use super::sieve::Sieve;
use super::team::part_of;
use super::threshold::Thresholds;
use super::tuning::CandidateShape;
use super::{RowSet, TopRows};
use crate::access::{Arguments, Uses, addresses};
use crate::block::Arrays;
use crate::entry::KernelBody;
use crate::order::{Bits, RadixOrder};
use crate::simt::Global;
use crate::simt::thread::{block_idx, thread_idx};
use crate::thread::Shaped;

/// What sifting leaves for the search. Its blocks have the same parts.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Sifted {
    /// Room for the keys and the `u32` indices that pass in each part. They are sorted.
    pub candidates: Arrays,
    /// How many pass in each part, or null if nothing is sifted.
    pub counts: Global<u32>,
    /// For each row, room for the least code of the sample and that of the threshold.
    pub windows: Global<[u128; 2]>,
    /// The room of a part. If more pass, none is copied.
    pub capacity: u32,
}

addresses!(Sifted: candidates, counts, windows);

impl Sifted {
    #[inline(always)]
    pub(super) fn window<B>(&self, row: u32) -> Global<Window<B>> {
        self.windows.near(row).cast()
    }
}

/// Each row has a block for each of its parts, with [`Self::shared_bytes`] and the threads of the search.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SiftRows {
    /// The rows.
    pub rows: RowSet,
    /// What it writes.
    pub sifted: Sifted,
    /// The parts of a row.
    pub parts: u32,
    /// The most samples of a row.
    pub samples: u32,
}

impl Arguments for SiftRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.rows).writes(&mut self.sifted);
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
        let Sifted { candidates, counts, capacity, .. } = self.sifted;
        let index = block_idx() / self.parts.max(1);
        let part = block_idx() % self.parts.max(1);
        // SAFETY: the whole block is here, and gets the same numbers. It has its own room in the scratch.
        unsafe {
            let row = self.rows.get(index);
            if row.kept == 0 {
                return;
            }
            let row_keys = self.rows.keys.cast::<O::Stored>().at(row.start);
            // The order of an unsorted result depends on this sample, so its places are fixed.
            let (least, threshold) =
                Thresholds { order, keys: row_keys, len: row.len }.sampled(row.kept, self.samples, 0);
            if part == 0 && thread_idx() == 0 {
                self.sifted.window(index).store(Window { low: least, high: threshold.code });
            }

            let (start, end) = part_of(row.len, self.parts, part);
            let keys = row_keys.near(start);
            let len = end - start;
            let sieve = Sieve { order, keys, len, capacity };
            let passed = threshold_from(start, threshold).map_or(0, |threshold| sieve.list_passing(threshold));
            if thread_idx() == 0 {
                counts.near(block_idx()).store(passed);
            }

            if 0 < passed && passed <= capacity {
                let start_of_room = u64::from(block_idx()) * u64::from(capacity);
                let to = Outlet { arrays: candidates, index_bytes: 4, start: start_of_room };
                TopTask { keys, indices: Global::NULL, first_index: start, len, kept: passed, to, places: passed }
                    .write_least(order, passed);
            }
        }
    }
}

/// A row's `threshold`, for indices that count from `start`. `None` if nothing from there on passes.
#[inline(always)]
fn threshold_from<B: Bits>(start: u32, Ranked { index, code }: Ranked<B>) -> Option<Ranked<B>> {
    if index >= start {
        return Some(Ranked { index: index - start, code });
    }
    // After the threshold's index, its own code no longer passes.
    (code != B::ZERO).then(|| Ranked { index: u32::MAX, code: code.previous() })
}
