//! Turns lengths into offsets.

use super::Chain;
use crate::block::{Integers, Length, Strip, block_scan, load_strip, strip_bytes};
use crate::entry::Run;
use crate::fault::{self, FaultSlot};
use crate::shared_field;
use crate::simt::Global;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id, sync_warp, warp_id};
use crate::thread::{Count, Shape, Shaped};

/// Shared memory, before the strips.
#[repr(C)]
struct Tables {
    for_scan: [u64; WARP as usize],
    tile: [u64; 1],
    before_tile: [u64; 1],
}

/// Writes the sum of the lengths before each, and then that of all. Each tile has a block, with [`Self::shared_bytes`],
/// and there is at least one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ExclusiveSum {
    /// The lengths.
    pub lengths: Integers,
    /// If these exist, each is first subtracted from its length. They have the same size.
    pub begins: Integers,
    /// The number of lengths.
    pub len: Length,
    /// A length above this is negative.
    pub longest: u64,
    /// The sums.
    pub offsets: Integers,
    /// Their room: as many as there are lengths, or one more.
    pub room: u64,
    /// The largest sum that they hold, below [`Chain::MOST`]. A larger one is reported, and cut to this.
    pub most: u64,
    /// See [`Chain::take_tile`].
    pub tickets: Global<u64>,
    /// For the tiles' sums.
    pub chain: Chain,
    /// Where to report.
    pub fault: FaultSlot,
}

impl ExclusiveSum {
    /// Lengths for each thread.
    pub const ITEMS: u32 = 16;

    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32) -> u32 {
        size_of::<Tables>() as u32 + strip_bytes(threads, Self::ITEMS, 8)
    }
}

impl Shaped for ExclusiveSum {
    const SHAPE: Shape = Shape::new(&[Self::ITEMS], 64);
}

/// A sum that sticks at the chain's limit instead of wrapping.
#[inline(always)]
fn add(a: u64, b: u64) -> u64 {
    (a + b).min(Chain::MOST)
}

impl Run<(), ()> for ExclusiveSum {
    const REGISTERS: u32 = Self::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let before_tile = shared_field!(Tables, before_tile);
        // SAFETY: the whole block branches alike, and has its own tile. The last barrier follows the look-back.
        unsafe {
            let len = self.len.get_or_report();
            let tile = Chain::take_tile(self.tickets, shared_field!(Tables, tile));
            if tile == 0 && thread_idx() == 0 && self.room > 0 {
                self.offsets.store(0, 0);
            }
            let tile_start = tile * u64::from(block_dim() * Self::ITEMS);
            if tile_start >= len {
                return;
            }

            let strip = Strip::new(size_of::<Tables>() as u32);
            let start = tile_start + u64::from(warp_id() * WARP * Self::ITEMS);
            self.load(&strip, start, len);
            sync_warp();

            let mut mine = 0;
            Count::<Self>::most().for_each(|index| mine = add(mine, strip.in_row(index).load()));
            let (before, own) = block_scan(mine, 0, shared_field!(Tables, for_scan), add);
            if warp_id() == 0 {
                let earlier = self.chain.look_back(tile, own, add);
                if lane_id() == 0 {
                    before_tile.store(earlier);
                }
            }
            sync_threads();

            let end = (len + 1).min(self.room);
            self.sum_row(&strip, start, end, add(before_tile.load(), before));
            sync_warp();

            Count::<Self>::most().for_each(|step| {
                let position = start + u64::from(step * WARP + lane_id()) + 1;
                if position < end {
                    self.offsets.store(position, strip.at_step(step).load());
                }
            });
        }
    }
}

impl ExclusiveSum {
    /// Fills the strip with the lengths from `start` on. Those past `len` are zero, and a negative one is too large for
    /// any sum.
    #[inline(always)]
    unsafe fn load(&self, strip: &Strip<u64, Self>, start: u64, len: u64) {
        let steps = Count::<Self>::most();
        let left = len.saturating_sub(start);
        // SAFETY: only numbers below the length are read, and each lane has its own slots.
        unsafe {
            steps.for_each(|step| strip.at_step(step).store(0));
            let put = |step: u32, number: u64| {
                let length = number.saturating_sub(strip.at_step(step).load());
                let length = if length <= self.longest { length.min(Chain::MOST) } else { Chain::MOST };
                strip.at_step(step).store(if u64::from(step * WARP + lane_id()) < left { length } else { 0 });
            };
            // Any begins go first, and wait in the strip.
            for pass in if self.begins.exist() { 0 } else { 1 }..if left > 0 { 2 } else { 0 } {
                let array = if pass == 0 { self.begins.array } else { self.lengths.array };
                if self.lengths.bytes == 4 {
                    let numbers = load_strip::<u32, Self>(array.cast().at(start), left);
                    steps.for_each(|step| put(step, numbers.get(step).into()));
                } else {
                    let numbers = load_strip::<u64, Self>(array.cast().at(start), left);
                    steps.for_each(|step| put(step, numbers.get(step)));
                }
            }
        }
    }

    /// Replaces each length in the lane's row with the offset after it, given the `sum` before the row. Only the offsets
    /// before `end` count.
    #[inline(always)]
    unsafe fn sum_row(&self, strip: &Strip<u64, Self>, start: u64, end: u64, mut sum: u64) {
        let fits_at_first = sum <= self.most;
        let mut fitting = 0;
        // SAFETY: the row is the lane's own. Sums never fall, so only one lane reports.
        unsafe {
            Count::<Self>::most().for_each(|index| {
                sum = add(sum, strip.in_row(index).load());
                fitting += u32::from(sum <= self.most);
                strip.in_row(index).store(sum.min(self.most));
            });
            let first_bad = start + u64::from(lane_id() * Self::ITEMS + fitting);
            if fits_at_first && sum > self.most && first_bad + 1 < end {
                self.fault.report(fault::BAD_LENGTH, first_bad, self.most);
            }
        }
    }
}
