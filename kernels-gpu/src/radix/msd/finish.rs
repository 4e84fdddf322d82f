//! The last kernel of the rounds, which gathers each bucket, sorts it on chip, and writes it to the output.
//!
//! Several small blocks share a multiprocessor best, but buckets vary. So a long sort launches this twice: small blocks list
//! the buckets that are too long for them, and the largest blocks then take those in turn. A bucket that is too long for those
//! too is sorted [in parts](super::overflow).

use super::bins::{self, Bins};
use super::gather;
use super::level::{Children, Offsets};
use super::{bucket_sort, overflow};
use crate::access::{Arguments, Uses};
use crate::block::{Hop, Link, Moves, store_any, store_items};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::radix::tuning::FinishShape;
use crate::simt::opaque;
use crate::simt::thread::{block_idx, grid_dim, sync_threads, thread_idx};
use crate::thread::{Count, Registers, Shaped, Tag};

/// Sorts the children. Any number of blocks share them, each with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Finish {
    /// The arrays.
    pub hop: Hop,
    /// The last round's offsets.
    pub offsets: Offsets,
    /// The buckets to sort.
    pub children: Children,
    /// Where those go that don't fit a block, if there is a later launch.
    pub too_long: Children,
}

impl Arguments for Finish {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.hop.declare(uses, Moves::Anywhere);
        uses.reads(&mut self.offsets).reads(&mut self.children).updates(&mut self.too_long);
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for Finish {
    const REGISTERS: u32 = FinishShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let mut turn = block_idx();
        let mut done = 0;
        // SAFETY: the whole block loops alike, and the barrier parts one turn's use of shared memory from the next one's.
        unsafe {
            while turn < self.children.len() {
                done = self.sort_next_part::<O, T>(order, turn, done);
                turn += if done == 0 { grid_dim() } else { 0 };
                sync_threads();
            }
        }
    }
}

impl Finish {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        bins::shared_bytes(threads, item_bytes)
    }

    /// Sorts what a block can hold of a child, after the items that are `done`. Returns how many are done then, or zero once
    /// nothing is left to do.
    #[inline(always)]
    unsafe fn sort_next_part<O: RadixOrder, T: Tag>(&self, order: &O, turn: u32, done: u32) -> u32 {
        let hop = self.hop;
        let map = bins::gather();
        // SAFETY: the whole block branches alike. The child is listed, so its runs exist, and no other block has its place in
        // the output.
        unsafe {
            // It is loaded again where it is needed, since there are no registers to keep it in.
            let child = || self.children.entries.near(opaque(turn)).load();
            let source = child();
            if source.tiles() == 0 {
                return 0;
            }
            bins::reset();
            let prefetch = |run| gather::prefetch::<O, T>(&hop, source.origin, run);
            map.build(self.offsets.runs_of(source), 0..source.tiles(), done, bins::capacity(), prefetch);
            let len = map.totals().len;
            if len > bins::capacity() && !self.too_long.entries.is_null() {
                if thread_idx() == 0 {
                    self.too_long.entries.near(self.too_long.listed.atomic_add(1)).store(source);
                }
                return 0;
            }
            if len == 0 {
                return 0;
            }

            let bins = Bins::<O, T>::new(order, bins::capacity().min(len - done));
            bucket_sort::sort(&bins, &hop, source.origin);

            let (source, totals) = (child(), map.totals());
            let is_part = totals.len > bins.len;
            if is_part {
                overflow::count_others(&bins, &hop, source, self.offsets.runs_of(source));
            }
            store(&bins, &hop, source.origin, source.origin + u64::from(totals.lower), is_part);
            if done + bins.len < totals.len { done + bins.len } else { 0 }
        }
    }
}

/// Writes the sorted items of a bucket that goes to `start`, and whose tags count from `origin`.
///
/// # Safety
/// A barrier follows the writing of the marks, or if the items are only `part` of the bucket, of what replaces those.
#[inline(always)]
unsafe fn store<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, hop: &Hop, origin: u64, start: u64, is_part: bool) {
    let span = bins.span();
    let count = Count::<FinishShape<O, T>>::most();
    // SAFETY: the caller's contract. Every slot of a warp with items has a mark.
    unsafe {
        let slot = |step: u32| bins::marks().at(span.slot(step)).load().slot();
        if span.fills_warp(count) && (!T::PRESENT || hop.tag_is_value) && !is_part {
            let items = Registers::from_fn(count, |step| bins.tile().at(slot(step)).item());
            store_items(bins.order, hop, count, &items, start, |step| span.slot(step));
        } else if bins.warp_has_items() {
            let link = |step: u32| {
                let link = span.link(step);
                let (slot, others) =
                    if is_part { (link.slot, bins::counter(link.slot).load()) } else { (slot(step), 0) };
                Link { slot, position: start + u64::from(link.slot + others), origin, ..link }
            };
            store_any(bins.order, hop, bins.tile(), count.get(), link, |link, tag| hop.value_from(link, tag));
        }
    }
}
