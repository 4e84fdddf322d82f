//! The tier in which a block radix sorts one segment on chip, with the routine that finishes the radix sort's buckets.
//! From about a thousand items that is faster than merging.

use super::{SmallJob, Worklist};
use crate::access::{Arguments, Uses};
use crate::block::{Evenness, Hop, Moves, Range};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::radix::sort_range;
use crate::radix::tuning::FinishShape;
use crate::simt::thread::{block_idx, grid_dim, sync_threads};
use crate::simt::{Shared, opaque};
use crate::thread::{Shaped, Tag};

/// Sorts one of three kinds of range: rows of equal length, the segments of a small job, or a worklist's segments of
/// one width. The grid can have any size. A block needs the shared memory of a [`Finish`](crate::radix::Finish), and
/// enough threads for the longest range.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RadixTier {
    /// The arrays.
    pub hop: Hop,
    /// For a small job: its segments. Otherwise their count is zero.
    pub small_job: SmallJob,
    /// If a probe found that the keys are not evenly spread, the launch does nothing, and a merge sort takes the
    /// ranges.
    pub evenness: Evenness,
    /// For a large job: the worklist.
    pub work: Worklist,
    /// For a large job: it sorts the segments that are listed for groups of `2^width_log` threads.
    pub width_log: u32,
    /// For rows: their length. Otherwise zero. An argsort's indices then count from the start of each row.
    pub row_len: u32,
    /// The number of rows.
    pub rows: u32,
    /// Whether the codes are those of `f32` or `f64`. That only affects the speed.
    pub has_floats: u32,
}

impl Arguments for RadixTier {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.hop.declare(uses, Moves::WithinRanges);
        self.small_job.declare(uses);
        uses.reads(&mut self.work).reads(&mut self.evenness);
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for RadixTier {
    const REGISTERS: u32 = FinishShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let first_index = |start: u64| if self.hop.tag_is_value || self.row_len > 0 { 0 } else { start };
        let mut turn = block_idx();
        // SAFETY: the branches and the loop depend on values that all threads of the block share, so they are uniform.
        // Each range is checked, and goes to one block. Barriers separate the offset check's use of shared memory from
        // the first sort's, and each sort's from the next.
        unsafe {
            if self.evenness.is_even() == Some(false) {
                return;
            }
            if self.small_job.check.bounds.count > 0 {
                if !self.small_job.check_and_list_long(Shared::start()) {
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
    /// The range with this `index`, if there is one. A small job's long segments count as empty, since later launches
    /// sort them.
    ///
    /// # Safety
    /// Any worklist is complete, and any small job's offsets have passed their check.
    #[inline(always)]
    unsafe fn range(&self, index: u32) -> Option<Range> {
        if self.row_len > 0 {
            let len = self.row_len.into();
            return (index < self.rows).then_some(Range { start: u64::from(index) * len, len });
        }
        let check = &self.small_job.check;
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
