//! The distinct keys of 8 or 16 bits, from how often each code was counted. That needs neither a sort nor a second read.

use crate::access::{Arguments, Uses};
use crate::block::{Chain, Integers, ScanRoom, sums};
use crate::entry::KernelBody;
use crate::fault::{self, FaultSlot};
use crate::order::{Bits, DeviceOrder, Narrow};
use crate::simt::thread::{block_dim, grid_dim, thread_idx};
use crate::simt::{Address, Global};
use crate::{shared_array, shared_field};

/// Each code has a thread, in blocks of [`Self::THREADS`] with [`Self::SHARED_BYTES`]. Only equal bits may tie.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListCounted {
    /// The number of keys with each code.
    pub histogram: Global<u64>,
    /// Each key that occurs, in order.
    pub unique: Address,
    /// How often it does, if that is wanted.
    pub lengths: Integers,
    /// How many keys those two have room for. More are reported.
    pub room: u64,
    /// The number of distinct keys.
    pub count: Integers,
    /// The number that had room.
    pub written: Integers,
    /// See [`Chain::take_tile`].
    pub tickets: Global<u64>,
    /// For the blocks' numbers of keys.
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
        // SAFETY: the whole block is here, and each code has one thread. The scan gives each key that occurs its own place,
        // which is written only if it has room.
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
