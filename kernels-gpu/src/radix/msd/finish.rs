//! The finish: the kernels after the final round, which gather each bucket, sort it on chip, and write it to the
//! output.
//!
//! Small blocks are fastest, since several fit a multiprocessor, but the buckets' lengths vary. So a long sort takes
//! two launches. In [`FinishShort`], small blocks sort the buckets that fit, and list the others. [`Finish`] then sorts
//! the listed ones with the largest blocks. A bucket that is too long even for those is sorted [in
//! parts](super::overflow).

use super::bins::{self, Bins};
use super::bucket_sort::{self, Source};
use super::level::{Child, Children, Offsets};
use super::output::Output;
use super::{gather, overflow};
use crate::access::{Arguments, Uses};
use crate::block::{Hop, Moves};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::radix::Gate;
use crate::radix::tuning::FinishShape;
use crate::simt::opaque;
use crate::simt::thread::{block_idx, grid_dim, sync_threads, thread_idx};
use crate::thread::{Shaped, Tag};

/// Sorts children of any length. Any number of blocks take them in a grid-stride loop, each with
/// [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Finish {
    /// The arrays.
    pub hop: Hop,
    /// The final round's offsets.
    pub offsets: Offsets,
    /// The buckets to sort.
    pub children: Children,
    /// Whether the rounds have work.
    pub gate: Gate,
}

impl Arguments for Finish {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.hop.declare(uses, Moves::Anywhere);
        uses.reads(&mut self.offsets).reads(&mut self.children).reads(&mut self.gate);
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for Finish {
    // The largest block may use all of a multiprocessor's 2^16 registers, which a thread gets in multiples of 8.
    const REGISTERS: u32 = (1 << 16) / FinishShape::<O, T>::SHAPE.most_threads() / 8 * 8;
    const WAITS_BY_ITSELF: bool = true;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let mut index = block_idx();
        let mut done = 0;
        // SAFETY: all threads pass the gate first. Control flow is uniform across the block, and the barrier separates
        // each bucket's or part's use of shared memory from the next one's.
        unsafe {
            if !self.gate.is_open(true) {
                return;
            }
            while index < self.children.len() {
                let len = self.gather::<O, T>(index, done);
                if len > 0 {
                    let bins = Bins::<O, T>::new(order, bins::capacity().min(len - done));
                    let sorted = bucket_sort::sort(&bins, &self.hop, Source::Runs, len > bins.len);
                    if len > bins.len {
                        let child = self.child(index);
                        overflow::count_others(&bins, &self.hop, child, self.offsets.runs_of(child));
                    }
                    Output::of_bucket(len > bins.len).store(&bins, &self.hop, sorted);
                }
                done += bins::capacity();
                if done >= len {
                    (index, done) = (index + grid_dim(), 0);
                }
                sync_threads();
            }
        }
    }
}

/// Sorts the children that fit a block, and lists the others. Each child has a block with [`Finish::shared_bytes`].
/// With no loop, this needs fewer registers than [`Finish`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FinishShort {
    /// What to sort.
    pub finish: Finish,
    /// The list for the children that don't fit.
    pub too_long: Children,
}

impl Arguments for FinishShort {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.finish.declare(uses);
        uses.updates(&mut self.too_long);
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for FinishShort {
    const REGISTERS: u32 = FinishShape::<O, T>::SHAPE.registers;
    const WAITS_BY_ITSELF: bool = true;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let Self { finish, too_long } = self;
        // SAFETY: all threads pass the gate first, and control flow is uniform across the block around each barrier.
        // The list has room for as many children above the capacity as the array can have.
        unsafe {
            if !finish.gate.is_open(false) {
                return;
            }
            let len = if block_idx() < finish.children.len() { finish.gather::<O, T>(block_idx(), 0) } else { 0 };
            if len > bins::capacity() && thread_idx() == 0 {
                too_long.entries.near(too_long.listed.atomic_add(1)).store(finish.child(block_idx()));
            }
            if 0 < len && len <= bins::capacity() {
                let bins = Bins::<O, T>::new(order, len);
                let sorted = bucket_sort::sort(&bins, &finish.hop, Source::Runs, false);
                Output::of_bucket(false).store(&bins, &finish.hop, sorted);
            }
        }
    }
}

/// In each method that takes an `index`, it is that of a listed child.
impl Finish {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        bins::shared_bytes(threads, item_bytes)
    }

    /// Loads a child. Each use loads it again, since there are no registers to keep it in.
    #[inline(always)]
    unsafe fn child(&self, index: u32) -> Child {
        // SAFETY: the index is below the list's length, and an earlier launch wrote the entry.
        unsafe { self.children.entries.near(opaque(index)).load() }
    }

    /// Builds the gather's map for as many of a child's items as the block can hold, after the first `done`. Returns
    /// the child's whole length.
    #[inline(always)]
    unsafe fn gather<O: RadixOrder, T: Tag>(&self, index: u32, done: u32) -> u32 {
        // SAFETY: all threads of the block call this, after a barrier that follows any earlier use of shared memory,
        // and all read the same child. A listed child's runs exist.
        unsafe {
            let child = self.child(index);
            if child.tiles() == 0 {
                return 0;
            }
            bins::reset(child.origin);
            let prefetch = |run| gather::prefetch::<O, T>(&self.hop, child.origin, run);
            bins::gather().build(self.offsets.runs_of(child), 0..child.tiles(), done, bins::capacity(), prefetch);
            bins::gather().totals().len
        }
    }
}
