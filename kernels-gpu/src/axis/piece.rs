//! A piece of a row whose codes one block holds in registers, and the stable sorting of its items into a few classes.

use super::pivot::{COUNTER_BYTES, Pivot, find_pivot};
use super::tuning::SelectShape;
use crate::block::{Arrays, Span, sums};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Global, Shared, pin};
use crate::thread::{Count, Registers};

// Offsets in shared memory.
/// Room for a sum of up to 16 bytes.
pub const ROOM: u32 = COUNTER_BYTES;
/// The offset of each item in the piece, class by class.
const LIST: u32 = ROOM + 16 * WARP;

/// Items that a thread has in flight to the output.
const BATCH: usize = 4;

/// Shared memory for a block that lists up to `listed` items of a piece.
pub const fn shared_bytes(listed: u32) -> u32 {
    // A thread that lists any of its 32 items lists them all.
    LIST + 2 * (listed + WARP)
}

/// Where items go.
#[derive(Clone, Copy)]
pub struct Outlet {
    /// The keys and the indices. Either may be null.
    pub arrays: Arrays,
    /// The size of an index there, or zero.
    pub index_bytes: u32,
    /// The first item's position.
    pub start: u64,
}

/// Up to 2^15 consecutive items.
pub struct Piece<'a, O: RadixOrder> {
    pub order: &'a O,
    /// The keys, and their indices as `u32`, or null to count from `first_index`.
    pub arrays: Arrays,
    pub start: u64,
    pub first_index: u32,
    /// At least one.
    pub len: u32,
    /// Enough to cover the length.
    pub count: Count<SelectShape<O::Code>>,
}

pub type Codes<B> = Registers<B, SelectShape<B>>;

impl<O: RadixOrder> Piece<'_, O> {
    #[inline(always)]
    fn keys(&self) -> Global<O::Stored> {
        self.arrays.keys.cast().at(self.start)
    }

    /// Spare places get the greatest code, so they rank after every item.
    ///
    /// # Safety
    /// The piece is in bounds.
    #[inline(always)]
    pub unsafe fn codes(&self) -> Codes<O::Code> {
        let (order, span) = (self.order, Span::new(0, self.len, thread_idx(), self.count));
        // SAFETY: the caller's contract.
        let code = |key: Global<O::Stored>| order.code(&order.encode(unsafe { key.load() }));
        match span.fills_warp(self.count) {
            true => {
                Registers::from_fn(self.count, |step| code(self.keys().near(span.slot(0)).at((step * WARP).into())))
            }
            false => Registers::from_fn(self.count, |step| {
                let place = span.place(step);
                code(self.keys().near(place.offset)) | if place.valid { O::Code::ZERO } else { order.greatest_code() }
            }),
        }
    }

    /// Lists the items class by class, each in their old order, up to `keep` in all. A code belongs to the first class
    /// that `is_within` finds it within, or else to one more. Returns where the first `N` end, and ends with a barrier.
    ///
    /// # Safety
    /// The whole block calls this, and a barrier follows any earlier listing. `N` is at most 4, and a code that is
    /// within one class is within all later ones.
    #[inline(always)]
    pub unsafe fn list<const N: usize>(
        &self,
        codes: &Codes<O::Code>,
        is_within: impl Fn(O::Code, usize) -> bool,
        keep: u32,
    ) -> [u32; N] {
        // SAFETY: the caller's contract. The sums give each item its own entry, and spare places come after them all.
        unsafe {
            let (mut masks, mut packed) = ([0u32; N], 0);
            self.count.for_each(|step| {
                (0..N).for_each(|class| masks[class] |= u32::from(is_within(codes.get(step), class)) << step)
            });
            // From here, lane `n` has the bits of the 32 consecutive items that the warp loaded at step `n`.
            for class in 0..N {
                masks[class] = warp::transpose_bits(masks[class]);
                packed |= u64::from(masks[class].count_ones()) << (16 * class);
            }
            let (before, ends) = sums(packed, Shared::new(ROOM));
            let (before, ends) = (pin(before), pin(ends));
            let field = |packed: u64, class: usize| u32::from((packed >> (16 * class)) as u16);

            let first = (warp_id() * self.count.get() + lane_id()) * WARP;
            let list = |items: u32, entry: u32| {
                let (mut items, mut end) =
                    (if entry < keep { items } else { 0 }, Shared::new(LIST).at(entry + items.count_ones()));
                while items != 0 {
                    end = end.at(u32::MAX);
                    end.store((first + items.ilog2()) as u16);
                    items ^= 1 << items.ilog2();
                }
            };
            // The items of earlier classes in this lane, and how many of theirs lie in it or after it.
            let (mut listed, mut later) = (0, 0);
            for class in 0..N {
                list(masks[class] & !listed, later + field(before, class));
                (listed, later) = (masks[class], field(ends, class) - field(before, class));
            }
            list(if lane_id() < self.count.get() { !listed } else { 0 }, later + first);
            sync_threads();
            core::array::from_fn(|class| field(ends, class).min(self.len))
        }
    }

    /// Copies the items of `len` entries of the list, from `first_entry` on.
    ///
    /// # Safety
    /// The entries are listed, and the outlet has room that no other block writes.
    #[inline(always)]
    pub unsafe fn copy(&self, first_entry: u32, len: u32, to: Outlet) {
        let mut first = thread_idx();
        // SAFETY: the caller's contract, and each step's offsets are below the length.
        unsafe {
            while first + (BATCH as u32 - 1) * block_dim() < len {
                self.copy_step::<BATCH>(first_entry, first, to);
                first += BATCH as u32 * block_dim();
            }
            while first < len {
                self.copy_step::<1>(first_entry, first, to);
                first += block_dim();
            }
        }
    }

    #[inline(always)]
    unsafe fn copy_step<const N: usize>(&self, first_entry: u32, first: u32, to: Outlet) {
        let offset = |index: usize| first + index as u32 * block_dim();
        // SAFETY: as for `copy`.
        unsafe {
            let sources: [u32; N] =
                core::array::from_fn(|index| Shared::<u16>::new(LIST).at(first_entry + offset(index)).load().into());
            if !to.arrays.keys.is_null() {
                let keys = sources.map(|source| self.keys().near(source).load());
                (0..N).for_each(|index| to.arrays.keys.cast().at(to.start).near(offset(index)).store(keys[index]));
            }
            if to.index_bytes != 0 {
                let indices = match self.arrays.values.is_null() {
                    true => sources.map(|source| self.first_index + source),
                    false => sources.map(|source| self.arrays.values.cast().at(self.start).near(source).load()),
                };
                for index in 0..N {
                    to.arrays.values.store_number(
                        to.start + u64::from(offset(index)),
                        to.index_bytes,
                        indices[index].into(),
                    );
                }
            }
        }
    }

    /// Partitions the piece around its item of this `rank`: lesser items, ties, then greater items, each in their old
    /// order. Only the first `keep` are written. If they end with that rank, they are just the least ones, ties in
    /// order.
    ///
    /// # Safety
    /// The whole block calls this, first of all that use shared memory. The outlet is as for [`Self::copy`].
    #[inline(always)]
    pub unsafe fn partition(&self, rank: u32, keep: u32, to: Outlet) {
        // SAFETY: the caller's contract.
        unsafe {
            let (codes, may_end_there) = (self.codes(), keep == rank + 1 && keep < self.len);
            let Pivot { low, high } =
                find_pivot(self.order.greatest_code(), rank, may_end_there, |counter| counter.add(&codes, self.count));
            self.list::<2>(&codes, |code, class| if class == 0 { code < low } else { code <= high }, keep);
            self.copy(0, keep, to);
        }
    }
}
