//! Radix selection in a piece of a row that one block holds in registers.

use super::piece::{self, Outlet, Piece};
use super::tuning::SelectShape;
use crate::block::Arrays;
use crate::entry::Run;
use crate::order::RadixOrder;
use crate::simt::thread::{block_dim, block_idx};
use crate::thread::{Count, Shaped};

/// Partitions each piece of each row around its item of some rank, and writes the first items. Each piece has a block
/// with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Select {
    /// The keys, and their indices as `u32`, or null to count from the start of each row.
    pub from: Arrays,
    /// The keys and the indices. Either may be null. Pieces lie end to end there too.
    pub to: Arrays,
    /// A row's length in the input, at most 2^32.
    pub len: u64,
    /// Its length in the output.
    pub len_out: u64,
    /// The size of an index there.
    pub index_bytes: u32,
    /// Pieces in a row.
    pub pieces: u32,
    /// The length of all but the last, at most 2^15.
    pub piece_len: u32,
    /// The rank, from 0.
    pub rank: u32,
    /// The most items that are written for each piece.
    pub keep: u32,
}

impl Select {
    /// Shared memory for a block.
    pub const fn shared_bytes(keep: u32) -> u32 {
        piece::shared_bytes(keep)
    }
}

impl<O: RadixOrder> Run<O, ()> for Select {
    const REGISTERS: u32 = SelectShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let (row, index) = (block_idx() / self.pieces.max(1), block_idx() % self.pieces.max(1));
        let (first_index, count) = (index * self.piece_len, Count::covering(self.piece_len, block_dim()));
        let len = (self.len - u64::from(first_index)).min(self.piece_len.into()) as u32;
        let start = u64::from(row) * self.len + u64::from(first_index);
        let piece = Piece { order, arrays: self.from, start, first_index, len, count };
        let start = u64::from(row) * self.len_out + u64::from(index * self.keep);
        // SAFETY: the whole block is here, and has its own piece of the input and of the output.
        unsafe {
            piece.partition(
                self.rank.min(len - 1),
                self.keep.min(len),
                Outlet { arrays: self.to, index_bytes: self.index_bytes, start },
            )
        }
    }
}
