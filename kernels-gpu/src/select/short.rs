//! Partitions rows that one block holds in registers, or finds their least items.

use super::piece::{self, Outlet, Piece};
use super::pivot::{COUNTER_BYTES, find_pivot};
use super::tuning::SelectShape;
use crate::access::{Arguments, Uses};
use crate::block::Arrays;
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::simt::Address;
use crate::simt::thread::block_idx;
use crate::thread::Shaped;

/// Writes the items below the one at some rank, its ties, and the others, each in their old order. Each row has a block
/// with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SplitShortRows {
    /// The keys.
    pub keys: Address,
    /// The keys and the indices. Either may be null.
    pub to: Arrays,
    /// The size of an index there, or zero.
    pub index_bytes: u32,
    /// The length of a row, at most 2^15.
    pub len: u32,
    /// The rank, from 0.
    pub rank: u32,
    /// How many items of a row are written: all, or those up to the rank. Then they are just the least, ties in order.
    pub kept: u32,
}

impl Arguments for SplitShortRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.keys).writes(&mut self.to);
    }
}

impl SplitShortRows {
    /// Shared memory for a block whose threads hold this many items together.
    pub const fn shared_bytes(items: u32) -> u32 {
        COUNTER_BYTES + piece::list_bytes(items)
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SplitShortRows {
    const REGISTERS: u32 = SelectShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let start = u64::from(block_idx()) * u64::from(self.len);
        let row = Piece::whole(order, self.keys.cast().at(start), self.len);
        // SAFETY: the whole block is here, and has its own row of the input and of the output.
        unsafe {
            let codes = row.codes();
            let is_whole = self.kept == self.len;
            let pivot =
                find_pivot(order.greatest_code(), self.rank, !is_whole, |counter| counter.add(&codes, row.count));
            let is_within = |code, class| if class == 0 { code < pivot.low } else { code <= pivot.high };
            row.list::<2>(COUNTER_BYTES, &codes, is_within, is_whole);
            let start = u64::from(block_idx()) * u64::from(self.kept);
            row.copy(COUNTER_BYTES, 0, self.kept, Outlet { arrays: self.to, index_bytes: self.index_bytes, start });
        }
    }
}
