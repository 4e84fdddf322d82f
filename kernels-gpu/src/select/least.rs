//! The least item of each row, in any layout. Threads side by side take whichever lie closer together: the items of a
//! row, or the rows.

use super::piece::Outlet;
use super::ranked::Ranked;
use super::tuning::Batch;
use crate::axis::Side;
use crate::block::Arrays;
use crate::entry::Run;
use crate::order::RadixOrder;
use crate::simt::thread::{block_idx, sync_threads, thread_idx};
use crate::simt::{Address, Global, Shared};
use crate::thread::{Count, Registers, Shaped};

/// Writes the least item of each piece of each row. A block has [`Self::THREADS`] threads and [`Self::shared_bytes`], and
/// takes one piece of as many rows as it has threads for.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindLeast {
    /// The keys.
    pub from: Side,
    /// Their indices, row by row, or null to count from the start of each row.
    pub indices: Global<u32>,
    /// The keys and the indices, row by row.
    pub output: Arrays,
    /// The size of an index there.
    pub index_bytes: u32,
    /// The number of rows.
    pub rows: u32,
    /// Their length.
    pub len: u32,
    /// The pieces of each, none of which is empty.
    pub pieces: u32,
    /// The length of all but the last.
    pub piece_len: u32,
    /// A piece has two to this power threads.
    pub width_log: u32,
}

impl FindLeast {
    /// Threads in a block.
    pub const THREADS: u32 = 256;

    /// Shared memory for a block whose items have `item_bytes`, with their indices.
    pub const fn shared_bytes(item_bytes: u32) -> u32 {
        Self::THREADS * item_bytes
    }

    #[inline(always)]
    unsafe fn key<Stored: Copy>(&self, row: Address, index: u32) -> Stored {
        // SAFETY: the caller's index is inside the row.
        unsafe { row.at(u64::from(index).wrapping_mul(self.from.stride)).cast().load() }
    }

    /// The least of the items from `first` on, two to the power `width_log` apart, before `end`.
    #[inline(always)]
    unsafe fn least<O: RadixOrder>(&self, order: &O, row: Address, mut first: u32, end: u32) -> Ranked<O::Code> {
        let batch = Count::<Batch<O::Code>>::most();
        let mut least = Ranked::NONE;
        while first < end {
            let index = |step: u32| (first + (step << self.width_log)).min(end - 1);
            // SAFETY: the indices are inside the row, and steps stay below the count.
            unsafe {
                let keys = Registers::from_fn(batch, |step| self.key(row, index(step)));
                batch.for_each(|step| {
                    least = least.min(Ranked { index: index(step), code: order.code(&order.encode(keys.get(step))) })
                });
            }
            first += batch.get() << self.width_log;
        }
        least
    }
}

impl<O: RadixOrder> Run<O, ()> for FindLeast {
    const REGISTERS: u32 = Batch::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let rows_log = Self::THREADS.ilog2() - self.width_log;
        let (row_in_block, lane, lane_step) = match self.from.is_across != 0 {
            true => (thread_idx() % (1 << rows_log), thread_idx() >> rows_log, 1 << rows_log),
            false => (thread_idx() >> self.width_log, thread_idx() % (1 << self.width_log), 1),
        };
        let piece = block_idx() % self.pieces.max(1);
        let row = ((block_idx() / self.pieces.max(1)) << rows_log) + row_in_block;
        let keys = self.from.row(row.min(self.rows - 1).into());
        let start = piece * self.piece_len;
        let mine = Shared::<Ranked<O::Code>>::new(0).at(thread_idx());

        // SAFETY: spare threads repeat the last row. In each step of the tree, no slot is both read and written.
        unsafe {
            let mut least = self.least(order, keys, start + lane, self.len.min(start + self.piece_len));
            for level in (0..self.width_log).rev() {
                if lane >> level == 1 {
                    mine.store(least);
                }
                sync_threads();
                if lane >> level == 0 {
                    least = least.min(mine.at(lane_step << level).load());
                }
            }

            if lane == 0 && row < self.rows {
                let position = u64::from(row) * u64::from(self.len) + u64::from(least.index);
                let index = if self.indices.is_null() { least.index } else { self.indices.at(position).load() };
                let to = Outlet {
                    arrays: self.output,
                    index_bytes: self.index_bytes,
                    start: u64::from(row) * u64::from(self.pieces),
                };
                to.put::<O::Stored>(piece, self.key(keys, least.index), index.into());
            }
        }
    }
}
