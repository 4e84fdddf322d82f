//! The least item of each row, in any layout. Threads side by side take whichever lie closer together: the items of a
//! row, or the rows.

use super::destination::Destination;
use super::ranked::Ranked;
use super::tuning::LoadShape;
use crate::access::{Arguments, Uses};
use crate::block::{Arrays, Side};
use crate::entry::KernelBody;
use crate::order::{Bits, RadixOrder};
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

impl Arguments for FindLeast {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.from).reads(&mut self.indices).writes(&mut self.output);
    }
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
        let batch = Count::<LoadShape<O::Code>>::most();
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

impl<O: RadixOrder> KernelBody<O, ()> for FindLeast {
    const REGISTERS: u32 = LoadShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let assignment = self.assignment();
        let piece = block_idx() % self.pieces.max(1);
        let start = piece * self.piece_len;
        // Spare threads repeat the last row.
        let keys = self.from.row(assignment.row.min(self.rows - 1).into());
        // SAFETY: the whole block is here, and each piece of each row has one first member.
        unsafe {
            let own = self.least(order, keys, start + assignment.member, self.len.min(start + self.piece_len));
            let least = self.least_of_members(own, &assignment);
            if assignment.member == 0 && assignment.row < self.rows {
                self.write::<O>(assignment.row, piece, keys, least.index);
            }
        }
    }
}

/// A thread's place among those that share a piece of a row.
struct Assignment {
    row: u32,
    member: u32,
    /// The threads from one member to the next.
    step: u32,
}

impl FindLeast {
    #[inline(always)]
    fn assignment(&self) -> Assignment {
        let rows_log = Self::THREADS.ilog2() - self.width_log;
        let first_row = (block_idx() / self.pieces.max(1)) << rows_log;
        let thread = thread_idx();
        if self.from.is_across != 0 {
            Assignment { row: first_row + thread % (1 << rows_log), member: thread >> rows_log, step: 1 << rows_log }
        } else {
            Assignment { row: first_row + (thread >> self.width_log), member: thread % (1 << self.width_log), step: 1 }
        }
    }

    /// Gives the first member the least of all. The whole block calls this, and it holds a barrier for each level.
    #[inline(always)]
    unsafe fn least_of_members<B: Bits>(&self, mut least: Ranked<B>, assignment: &Assignment) -> Ranked<B> {
        let mine = Shared::start().at(thread_idx());
        // SAFETY: in each level, the upper half of the members that are left writes, and the lower half reads.
        unsafe {
            for level in (0..self.width_log).rev() {
                if assignment.member >> level == 1 {
                    mine.store(least);
                }
                sync_threads();
                if assignment.member >> level == 0 {
                    least = least.min(mine.at(assignment.step << level).load());
                }
            }
        }
        least
    }

    /// Writes the item at this `offset` of a row's `keys` as the least of that `piece`.
    #[inline(always)]
    unsafe fn write<O: RadixOrder>(&self, row: u32, piece: u32, keys: Address, offset: u32) {
        let position = u64::from(row) * u64::from(self.len) + u64::from(offset);
        let start = u64::from(row) * u64::from(self.pieces);
        let to = Destination { arrays: self.output, index_bytes: self.index_bytes, start };
        // SAFETY: the caller's item exists, and it alone writes this piece's place.
        unsafe {
            let index = if self.indices.is_null() { offset } else { self.indices.at(position).load() };
            to.put::<O::Stored>(piece, self.key(keys, offset), index.into());
        }
    }
}
