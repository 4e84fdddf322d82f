//! Top-1: a reduction to the least item of each row, in any layout. To coalesce the loads, neighbouring threads take
//! neighbouring items of one row, or the same item of neighbouring rows if those are closer in memory.
//!
//! A long row is split into *pieces*, each reduced by up to one block, and a second launch reduces the pieces' minima.
//! With one piece of six keys and two threads:
//!
//! ```text
//! keys        8 3 5 3 9 4
//! thread 0    8   5   9       its least is 5, at index 2
//! thread 1      3   3   4     its least is 3, at index 1, which is the result
//! ```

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

/// Writes the least item of each piece of each row. A block has [`Self::THREADS`] threads and [`Self::shared_bytes`],
/// and takes one piece of as many rows as it has threads for.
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
    /// The number of pieces of each row. None is empty.
    pub pieces: u32,
    /// The length of all but the last.
    pub piece_len: u32,
    /// The base-2 logarithm of the number of threads that share a piece.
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
        // SAFETY: the caller's index is below the row's length, so this is the address of one of its keys.
        unsafe { row.at(u64::from(index).wrapping_mul(self.from.stride)).cast().load() }
    }

    /// The least of the items from `first` on, two to the power `width_log` apart, before `end`.
    #[inline(always)]
    unsafe fn least<O: RadixOrder>(&self, order: &O, row: Address, mut first: u32, end: u32) -> Ranked<O::Code> {
        let batch = Count::<LoadShape<O::Code>>::most();
        let mut least = Ranked::NONE;
        while first < end {
            let index = |step: u32| (first + (step << self.width_log)).min(end - 1);
            // SAFETY: each index is clamped to `end - 1`, which is inside the row. Steps stay below the batch's count.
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
        // SAFETY: all threads of the block reach the reduction's barriers. Reads are clamped to an existing row, and
        // only member 0 of an existing row writes its piece's result.
        unsafe {
            let own = self.least(order, keys, start + assignment.member, self.len.min(start + self.piece_len));
            let least = self.least_of_members(own, &assignment);
            if assignment.member == 0 && assignment.row < self.rows {
                self.write::<O>(assignment.row, piece, keys, least.index);
            }
        }
    }
}

/// A thread's row, and its index among the *members*: the threads that share a piece of that row.
struct Assignment {
    row: u32,
    member: u32,
    /// The difference in thread index from one member to the next.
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

    /// A tree reduction in shared memory, whose result is in member 0. All threads of the block call this, and it
    /// contains a barrier for each level.
    #[inline(always)]
    unsafe fn least_of_members<B: Bits>(&self, mut least: Ranked<B>, assignment: &Assignment) -> Ranked<B> {
        let mine = Shared::start().at(thread_idx());
        // SAFETY: each thread has a slot. In each level, the upper half of the remaining members writes before the
        // barrier, and the lower half reads after it. No slot is written twice.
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
        // SAFETY: the row exists and `offset` is below its length. Only this thread writes the piece's place.
        unsafe {
            let index = if self.indices.is_null() { offset } else { self.indices.at(position).load() };
            to.put::<O::Stored>(piece, self.key(keys, offset), index.into());
        }
    }
}
