//! The last kernels of the rounds, which gather each bucket, sort it on chip, and write it to the output.
//!
//! Several small blocks share a multiprocessor best, but buckets vary. So a long sort takes two launches: small blocks list
//! the buckets that are too long for them, and the largest blocks then take those in turn. A bucket that is too long for those
//! too is sorted [in parts](super::overflow).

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

/// Sorts the children, of any length. Any number of blocks share them, each with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Finish {
    /// The arrays.
    pub hop: Hop,
    /// The last round's offsets.
    pub offsets: Offsets,
    /// The buckets to sort.
    pub children: Children,
    /// Whether there are any.
    pub gate: Gate,
}

impl Arguments for Finish {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.hop.declare(uses, Moves::Anywhere);
        uses.reads(&mut self.offsets).reads(&mut self.children).reads(&mut self.gate);
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for Finish {
    const REGISTERS: u32 = (1 << 16) / FinishShape::<O, T>::SHAPE.most_threads() / 8 * 8;
    const WAITS_BY_ITSELF: bool = true;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let mut index = block_idx();
        let mut done = 0;
        // SAFETY: the whole block loops alike, and the barrier parts one part's use of shared memory from the next one's.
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

/// Sorts the children that fit, and lists the others. Each has a block with [`Finish::shared_bytes`]. With no loop, this needs
/// fewer registers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FinishShort {
    /// What to sort.
    pub finish: Finish,
    /// Where those go that don't fit.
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
        // SAFETY: the whole block branches alike. The list has room for every child that is this long.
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

/// For each method, the child with this `index` is listed.
impl Finish {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        bins::shared_bytes(threads, item_bytes)
    }

    /// It is loaded wherever it is needed, since there are no registers to keep it in.
    #[inline(always)]
    unsafe fn child(&self, index: u32) -> Child {
        // SAFETY: the caller's contract.
        unsafe { self.children.entries.near(opaque(index)).load() }
    }

    /// Finds as many of a child's items as the block can hold, after those that are `done`, and returns its whole length.
    #[inline(always)]
    unsafe fn gather<O: RadixOrder, T: Tag>(&self, index: u32, done: u32) -> u32 {
        // SAFETY: the whole block is here, after a barrier, and branches alike. A listed child's runs exist.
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
