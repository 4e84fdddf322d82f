//! Turns lengths into offsets: an exclusive prefix sum that checks for negative lengths and for overflow.

use crate::access::{Arguments, Uses};
use crate::block::{Chain, Integers, Length, ScanRoom, Strip, block_scan, load_strip, strip_bytes};
use crate::entry::KernelBody;
use crate::fault::{self, FaultSlot};
use crate::shared_array;
use crate::shared_field;
use crate::simt::Global;
use crate::simt::Shared;
use crate::simt::thread::{block_dim, thread_idx};
use crate::simt::warp::{WARP, lane_id, sync_warp, warp_id};
use crate::thread::{Count, Shape, Shaped};

/// The arrays of a prefix sum. Offset `i` is the sum of the lengths before `i`, and a final offset is the total.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sum {
    /// The lengths.
    pub lengths: Integers,
    /// If these exist, `lengths` has the ends of ranges, and a length is an end less its begin. Both have the same
    /// integer size.
    pub begins: Integers,
    /// The number of lengths.
    pub len: Length,
    /// The greatest valid length. Lengths are read as unsigned, so a negative one is above this.
    pub longest: u64,
    /// The sums.
    pub offsets: Integers,
    /// The capacity of `offsets`: the number of lengths, or one more for the total.
    pub room: u64,
    /// The greatest valid offset, below [`Chain::MOST`]. A greater one is reported, and clamped to this.
    pub most: u64,
}

/// Writes the offsets. Each tile has a block, with [`Self::shared_bytes`], and there is at least one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ExclusiveSum {
    /// The arrays.
    pub sum: Sum,
    /// See [`Chain::take_tile`].
    pub tickets: Global<u64>,
    /// The look-back state for the tiles' sums.
    pub chain: Chain,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for ExclusiveSum {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.sum.lengths)
            .reads(&mut self.sum.begins)
            .reads(&mut self.sum.len)
            .writes(&mut self.sum.offsets);
        uses.updates(&mut self.tickets).updates(&mut self.chain).reports(&mut self.fault);
    }
}

impl ExclusiveSum {
    /// Lengths for each thread.
    pub const ITEMS: u32 = 16;

    /// Shared memory for a block: the scan's, and then the strips.
    pub const fn shared_bytes(threads: u32) -> u32 {
        size_of::<ScanRoom>() as u32 + strip_bytes(threads, Self::ITEMS, 8)
    }
}

impl Shaped for ExclusiveSum {
    const SHAPE: Shape = Shape::new(&[Self::ITEMS], 64);
}

/// A sum that saturates at the greatest number that the look-back can carry.
#[inline(always)]
fn add(a: u64, b: u64) -> u64 {
    (a + b).min(Chain::MOST)
}

impl KernelBody<(), ()> for ExclusiveSum {
    const REGISTERS: u32 = Self::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: control flow is uniform across the block, whose ticket gives it a tile of its own. Stores stay below
        // `room`. Each warp has its own strip, and warp barriers separate its accesses by step from those by row.
        unsafe {
            let len = self.sum.len.get_or_report();
            let tile = Chain::take_tile(self.tickets, shared_field!(ScanRoom, tile));
            if tile == 0 && thread_idx() == 0 && self.sum.room > 0 {
                self.sum.offsets.store(0, 0);
            }
            let tile_start = tile * u64::from(block_dim() * Self::ITEMS);
            if tile_start >= len {
                return;
            }

            let strip = Strip::new(Shared::after::<ScanRoom>());
            let start = tile_start + u64::from(warp_id() * WARP * Self::ITEMS);
            self.load(&strip, start, len);
            sync_warp();

            // The strip transposes the coalesced loads, so that each lane has a row of consecutive lengths.
            let mut mine = 0;
            Count::<Self>::most().for_each(|index| mine = add(mine, strip.in_row(index).load()));
            let (before, own) = block_scan(mine, 0, shared_array!(ScanRoom, for_scan), add);
            let before_tile = self.chain.before_tile(tile, own, shared_field!(ScanRoom, before_tile), add);

            let end = (len + 1).min(self.sum.room);
            self.sum_row(&strip, start, end, add(before_tile, before));
            sync_warp();

            Count::<Self>::most().for_each(|step| {
                let position = start + u64::from(step * WARP + lane_id()) + 1;
                if position < end {
                    self.sum.offsets.store(position, strip.at_step(step).load());
                }
            });
        }
    }
}

impl ExclusiveSum {
    /// Fills the strip with the lengths from `start` on. Those past `len` become zero. A negative one becomes
    /// [`Chain::MOST`], so that it is reported as an overflow.
    #[inline(always)]
    unsafe fn load(&self, strip: &Strip<u64, Self>, start: u64, len: u64) {
        let steps = Count::<Self>::most();
        let left = len.saturating_sub(start);
        // SAFETY: only numbers below the length are read, and each lane has its own slots.
        unsafe {
            steps.for_each(|step| strip.at_step(step).store(0));
            let put = |step: u32, number: u64| {
                let length = number.saturating_sub(strip.at_step(step).load());
                let length = if length <= self.sum.longest { length.min(Chain::MOST) } else { Chain::MOST };
                strip.at_step(step).store(if u64::from(step * WARP + lane_id()) < left { length } else { 0 });
            };
            // Pass 0 loads any begins into the strip. Pass 1 loads the lengths, and subtracts what the strip has.
            for pass in if self.sum.begins.exist() { 0 } else { 1 }..if left > 0 { 2 } else { 0 } {
                let array = if pass == 0 { self.sum.begins.array } else { self.sum.lengths.array };
                if self.sum.lengths.bytes == 4 {
                    let numbers = load_strip::<u32, Self>(array.cast().at(start), left);
                    steps.for_each(|step| put(step, numbers.get(step).into()));
                } else {
                    let numbers = load_strip::<u64, Self>(array.cast().at(start), left);
                    steps.for_each(|step| put(step, numbers.get(step)));
                }
            }
        }
    }

    /// Replaces each length in the lane's row with its inclusive sum, given the `sum` before the row. Reports the first
    /// sum that is too large, if its offset's index is below `end`.
    #[inline(always)]
    unsafe fn sum_row(&self, strip: &Strip<u64, Self>, start: u64, end: u64, mut sum: u64) {
        let fits_at_first = sum <= self.sum.most;
        let mut fitting = 0;
        // SAFETY: only this lane accesses its row. Sums never decrease, so at most one lane of the grid sees them cross
        // the limit, and reports.
        unsafe {
            Count::<Self>::most().for_each(|index| {
                sum = add(sum, strip.in_row(index).load());
                fitting += u32::from(sum <= self.sum.most);
                strip.in_row(index).store(sum.min(self.sum.most));
            });
            let first_bad = start + u64::from(lane_id() * Self::ITEMS + fitting);
            if fits_at_first && sum > self.sum.most && first_bad + 1 < end {
                self.fault.report(fault::BAD_LENGTH, first_bad, self.sum.most);
            }
        }
    }
}
