//! The tier in which a block sorts one segment by its codes, as the radix sort's finish does. From about a thousand items that is
//! faster than merging.

use super::{Admission, Worklist};
use crate::access::{Arguments, Uses};
use crate::block::{Evenness, Hop, Moves, Range};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::radix::sort_range;
use crate::radix::tuning::FinishShape;
use crate::simt::thread::{block_idx, grid_dim, sync_threads};
use crate::simt::{Shared, opaque};
use crate::thread::{Shaped, Tag};

/// Sorts rows, or the segments of one width, or those of a small job. Any number of blocks share them, each with the shared memory of a
/// [`Finish`](crate::radix::Finish), and threads enough for the longest.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RadixTier {
    /// The arrays.
    pub hop: Hop,
    /// The segments of a small job, if it has any.
    pub admission: Admission,
    /// If this says that the keys are uneven, it sorts nothing.
    pub evenness: Evenness,
    /// Listed segments...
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
        self.admission.declare(uses);
        uses.reads(&mut self.work).reads(&mut self.evenness);
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for RadixTier {
    const REGISTERS: u32 = FinishShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let first_index = |start: u64| if self.hop.tag_is_value || self.row_len > 0 { 0 } else { start };
        let mut turn = block_idx();
        // SAFETY: the whole block loops alike. Each segment is checked, and has one block. Barriers part the uses of shared memory.
        unsafe {
            if self.evenness.is_even() == Some(false) {
                return;
            }
            if self.admission.check.bounds.count > 0 {
                if !self.admission.admit(Shared::start()) {
                    return;
                }
                sync_threads();
            }
            while let Some(range) = self.range(opaque(turn)) {
                if range.len > 0 {
                    sort_range::<O, T>(order, &self.hop, range, self.has_floats != 0, first_index);
                }
                turn += grid_dim();
                sync_threads();
            }
        }
    }
}

impl RadixTier {
    /// The range with this `index`, if there is one. One that was handed on is empty.
    ///
    /// # Safety
    /// Any plan is complete, and any small job admitted.
    #[inline(always)]
    unsafe fn range(&self, index: u32) -> Option<Range> {
        if self.row_len > 0 {
            let len = self.row_len.into();
            return (index < self.rows).then_some(Range { start: u64::from(index) * len, len });
        }
        let check = &self.admission.check;
        // SAFETY: the checks and the listing have ended, and the index is tested against the count before it is used.
        unsafe {
            if check.bounds.count > 0 {
                let range = (u64::from(index) < check.bounds.count).then(|| check.bounds.get(index.into()))?;
                return Some(if range.len > check.most_len.into() { Range::default() } else { range });
            }
            let (first, end) = self.work.entries(self.width_log);
            (first + u64::from(index) < end).then(|| self.work.get(first + u64::from(index)))
        }
    }
}
