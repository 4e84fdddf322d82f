//! `unique` for keys of 8 or 16 bits: compacts the bins of their histogram that aren't empty. That needs neither a sort
//! nor a second read of the keys. A histogram of `0 2 0 1` gives the keys with the codes 1 and 3, and the lengths 2 and
//! 1.

use crate::access::{Arguments, Uses};
use crate::block::{Chain, Integers, ScanRoom, sums};
use crate::entry::KernelBody;
use crate::fault::{self, FaultSlot};
use crate::order::{Bits, DeviceOrder, Narrow};
use crate::simt::thread::{block_dim, grid_dim, thread_idx};
use crate::simt::{Address, Global};
use crate::{shared_array, shared_field};

/// Each code has a thread, in blocks of [`Self::THREADS`] with [`Self::SHARED_BYTES`]. The keys are rebuilt from their
/// codes, so the order must be one in which only equal bits tie.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListCounted {
    /// The number of keys with each code.
    pub histogram: Global<u64>,
    /// Each key that occurs, in order.
    pub unique: Address,
    /// Null, or how often each occurs.
    pub lengths: Integers,
    /// How many keys `unique` and `lengths` have room for. If there are more, that is reported as a fault.
    pub room: u64,
    /// The number of distinct keys.
    pub count: Integers,
    /// The number of keys that were written: the lesser of the count and `room`.
    pub written: Integers,
    /// See [`Chain::take_tile`].
    pub tickets: Global<u64>,
    /// The look-back state for the blocks' numbers of distinct keys.
    pub chain: Chain,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for ListCounted {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.histogram).writes(&mut self.unique).writes(&mut self.lengths);
        uses.writes(&mut self.count).writes(&mut self.written).reports(&mut self.fault);
        uses.updates(&mut self.tickets).updates(&mut self.chain);
    }
}

impl ListCounted {
    /// Threads in a block.
    pub const THREADS: u32 = 256;
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<ScanRoom>() as u32;
}

impl<B: Bits> KernelBody<Narrow<B>, ()> for ListCounted {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, order: &Narrow<B>) {
        // SAFETY: all threads of the block reach the barriers, and the grid has one thread for each bin. The scan gives
        // each key that occurs a distinct index, which is checked against `room`.
        unsafe {
            let tile = Chain::take_tile(self.tickets, shared_field!(ScanRoom, tile));
            let code = tile as u32 * block_dim() + thread_idx();
            let length = self.histogram.near(code).load();
            let occurs = u64::from(length > 0);
            let (in_tile, own) = sums(occurs, shared_array!(ScanRoom, for_scan));
            let place = in_tile + self.chain.before_tile(tile, own, shared_field!(ScanRoom, before_tile), |a, b| a + b);

            if length > 0 && place < self.room {
                self.unique.cast().at(place).store(order.decode(order.key_of(code)));
                self.lengths.store(place, length);
            }
            if code + 1 == grid_dim() * block_dim() {
                let count = place + occurs;
                self.count.store(0, count);
                self.written.store(0, count.min(self.room));
                if count > self.room {
                    self.fault.report(fault::SHORT_OUTPUT, count, self.room);
                }
            }
        }
    }
}
