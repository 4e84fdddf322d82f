//! The tier in which a block sorts one segment by its codes, as the radix sort's finish does. From about a thousand items that is
//! faster than merging.

use super::Worklist;
use crate::access::{Arguments, Uses};
use crate::block::{Hop, Moves, Range};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::radix::sort_range;
use crate::radix::tuning::FinishShape;
use crate::simt::opaque;
use crate::simt::thread::{block_idx, grid_dim, sync_threads};
use crate::thread::{Shaped, Tag};

/// Sorts rows, or else the segments of one width. Any number of blocks share them, each with the shared memory of a
/// [`Finish`](crate::radix::Finish), and threads enough for the longest.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RadixTier {
    /// The arrays.
    pub hop: Hop,
    /// The segments...
    pub work: Worklist,
    /// ...whose groups would have two to this power threads.
    pub width_log: u32,
    /// The length of a row, or zero. New indices count from the start of their row.
    pub row_len: u32,
    /// The number of rows.
    pub rows: u32,
    /// Whether the codes are those of `f32` or `f64`. That only affects the speed.
    pub has_floats: u32,
}

impl Arguments for RadixTier {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.hop.declare(uses, Moves::WithinRanges);
        uses.reads(&mut self.work);
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for RadixTier {
    const REGISTERS: u32 = FinishShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let first_index = |start: u64| if self.hop.tag_is_value || self.row_len > 0 { 0 } else { start };
        let mut turn = block_idx();
        // SAFETY: the whole block loops alike. The plan checked each segment, and each has one block.
        unsafe {
            while let Some(range) = self.range(opaque(turn)) {
                sort_range::<O, T>(order, &self.hop, range, self.has_floats != 0, first_index);
                turn += grid_dim();
                sync_threads();
            }
        }
    }
}

impl RadixTier {
    /// # Safety
    /// Unless there are rows, the plan is complete.
    #[inline(always)]
    unsafe fn range(&self, index: u32) -> Option<Range> {
        if self.row_len > 0 {
            let len = self.row_len.into();
            return (index < self.rows).then_some(Range { start: u64::from(index) * len, len });
        }
        // SAFETY: the caller's contract, and the entry is one of this width's.
        unsafe {
            let (first, end) = self.work.entries(self.width_log);
            (first + u64::from(index) < end).then(|| self.work.get(first + u64::from(index)))
        }
    }
}
