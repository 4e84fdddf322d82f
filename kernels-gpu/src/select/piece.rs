//! A piece of a row whose codes one block holds in registers, and the stable sorting of its items into a few classes.

use super::tuning::SelectShape;
use crate::block::{Arrays, Span, sums};
use crate::order::RadixOrder;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Global, Shared, pin, zeroed};
use crate::thread::{Count, Registers};

/// A list starts with room for a sum. Then comes the offset of each item in the piece, class by class.
const ROOM_BYTES: u32 = 8 * WARP;

/// Items that a thread has in flight to the output.
const BATCH: usize = 4;

/// Shared memory for the list of a block whose threads hold this many items together.
pub const fn list_bytes(items: u32) -> u32 {
    ROOM_BYTES + 2 * items
}

/// The offsets in a list at the offset `room`.
#[inline(always)]
pub fn entries(room: u32) -> Shared<u16> {
    Shared::at_offset(room + ROOM_BYTES)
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

impl Outlet {
    /// The same, this many `places` further on.
    #[inline(always)]
    pub fn after(self, places: u32) -> Self {
        Self { start: self.start + u64::from(places), ..self }
    }

    /// # Safety
    /// The outlet has both arrays and this place, which no other thread writes.
    #[inline(always)]
    pub unsafe fn put<Stored: Copy>(self, place: u32, key: Stored, index: u64) {
        let position = self.start + u64::from(place);
        // SAFETY: the caller's contract.
        unsafe {
            self.arrays.keys.cast().at(position).store(key);
            self.arrays.values.store_number(position, self.index_bytes, index);
        }
    }

    /// Puts a *blank*, a key of zero bits with an index of -1, in every `step`-th place of `first..end`.
    ///
    /// # Safety
    /// As for [`Self::put`].
    #[inline(always)]
    pub unsafe fn fill_with_blanks<Stored: Copy>(self, mut first: u32, end: u32, step: u32) {
        while first < end {
            // SAFETY: the caller's contract, and keys are valid for any bits.
            unsafe { self.put::<Stored>(first, zeroed(), u64::MAX) };
            first += step;
        }
    }
}

/// Up to 2^15 consecutive items.
pub struct Piece<'a, O: RadixOrder> {
    pub order: &'a O,
    pub keys: Global<O::Stored>,
    /// The index of its first item.
    pub first_index: u32,
    /// Null, or the index of each item.
    pub indices: Global<u32>,
    /// At least one.
    pub len: u32,
    /// Enough to cover the length.
    pub count: Count<SelectShape<O::Code>>,
}

pub type HeldCodes<B> = Registers<B, SelectShape<B>>;

impl<'a, O: RadixOrder> Piece<'a, O> {
    /// All `len` of these `keys`.
    #[inline(always)]
    pub fn whole(order: &'a O, keys: Global<O::Stored>, len: u32) -> Self {
        let count = Count::covering(len, block_dim());
        Self { order, keys, first_index: 0, indices: Global::NULL, len, count }
    }

    /// Spare places get the greatest code, so they rank after every item.
    ///
    /// # Safety
    /// The piece is in bounds.
    #[inline(always)]
    pub unsafe fn codes(&self) -> HeldCodes<O::Code> {
        let order = self.order;
        // SAFETY: the caller's contract.
        unsafe { self.load(|key| order.code(&order.encode(key)), order.greatest_code()) }
    }

    /// What `code_of` makes of each of the thread's keys, and `spare` in the other places.
    ///
    /// # Safety
    /// The piece is in bounds.
    #[inline(always)]
    pub unsafe fn load(&self, code_of: impl Fn(O::Stored) -> O::Code, spare: O::Code) -> HeldCodes<O::Code> {
        let span = Span::new(0, self.len, thread_idx(), self.count);
        // All loads start before the first is used, so the keys wait in the codes' registers.
        let as_code = |key: Global<O::Stored>| {
            // SAFETY: the caller's contract. A code is at least as large as a key, and both are valid for any bits.
            unsafe {
                let mut code: O::Code = zeroed();
                (&raw mut code).cast::<O::Stored>().write_unaligned(key.load());
                code
            }
        };
        let is_full = span.fills_warp(self.count);
        let mut codes = if is_full {
            Registers::from_fn(self.count, |step| as_code(self.keys.near(span.slot(0)).at((step * WARP).into())))
        } else {
            Registers::from_fn(self.count, |step| as_code(self.keys.near(span.link(step).offset)))
        };
        // SAFETY: steps stay below the count, and each word starts with a key.
        self.count.for_each(|step| unsafe {
            let word = codes.get(step);
            codes.set(step, code_of((&raw const word).cast::<O::Stored>().read_unaligned()));
        });
        if !is_full {
            self.count.for_each(|step| {
                if !span.link(step).valid {
                    // SAFETY: steps stay below the count.
                    unsafe { codes.set(step, spare) };
                }
            });
        }
        codes
    }

    /// Lists the items class by class, each in their old order, at the offset `room`. A code belongs to the first class
    /// that `is_within` finds it within, or else to one more, which is only listed `with_rest`. Returns where the first `N`
    /// end, and ends with a barrier.
    ///
    /// Each lane gets a mask of 32 consecutive items for each class, and one sum counts all classes, 16 bits for each.
    /// With masks of four items, and the classes "below 5" and "at most 5":
    ///
    /// ```text
    /// codes            7 2 5 1    5 9 3 8
    /// below 5          0 1 0 1    0 0 1 0     sums before each lane: 0 and 2, of 3
    /// at most 5        0 1 1 1    1 0 1 0     0 and 3, of 5
    /// listed offsets   1 3 6    2 4    0 5 7
    /// ```
    ///
    /// # Safety
    /// The whole block calls this, and a barrier follows any earlier listing. `N` is at most 4, and a code that is
    /// within one class is within all later ones.
    #[inline(always)]
    pub unsafe fn list<const N: usize>(
        &self,
        room: u32,
        codes: &HeldCodes<O::Code>,
        is_within: impl Fn(O::Code, usize) -> bool,
        with_rest: bool,
    ) -> [u32; N] {
        // SAFETY: the caller's contract. The sums give each item its own entry, and spare places come after them all.
        unsafe {
            let mut masks = [0u32; N];
            let mut packed = 0;
            self.count.for_each(|step| {
                (0..N).for_each(|class| masks[class] |= u32::from(is_within(codes.get(step), class)) << step)
            });
            // From here, lane `n` has the bits of the 32 consecutive items that the warp loaded at step `n`.
            for class in 0..N {
                masks[class] = warp::transpose_bits(masks[class]);
                packed |= u64::from(masks[class].count_ones()) << (16 * class);
            }
            let (before, ends) = sums(packed, Shared::at_offset(room));
            let before = pin(before);
            let ends = pin(ends);
            let field = |packed: u64, class: usize| u32::from((packed >> (16 * class)) as u16);

            let first = (warp_id() * self.count.get() + lane_id()) * WARP;
            let list = |mut items: u32, entry: u32| {
                let mut end = entries(room).at(entry + items.count_ones());
                while items != 0 {
                    end = end.at(u32::MAX);
                    end.store((first + items.ilog2()) as u16);
                    items ^= 1 << items.ilog2();
                }
            };
            // The items of earlier classes in this lane, and how many of theirs lie in it or after it.
            let mut listed = 0;
            let mut later = 0;
            for class in 0..N {
                list(masks[class] & !listed, later + field(before, class));
                listed = masks[class];
                later = field(ends, class) - field(before, class);
            }
            list(if with_rest && lane_id() < self.count.get() { !listed } else { 0 }, later + first);
            sync_threads();
            core::array::from_fn(|class| field(ends, class).min(self.len))
        }
    }

    /// Copies the items of `len` entries of the list at `room`, from `first_entry` on.
    ///
    /// # Safety
    /// The entries are listed, and the outlet has room that no other block writes.
    #[inline(always)]
    pub unsafe fn copy(&self, room: u32, first_entry: u32, len: u32, to: Outlet) {
        let entries = entries(room).at(first_entry);
        let mut first = thread_idx();
        // SAFETY: the caller's contract, and each step's offsets are below the length.
        unsafe {
            while first + (BATCH as u32 - 1) * block_dim() < len {
                self.copy_step::<BATCH>(entries, first, to);
                first += BATCH as u32 * block_dim();
            }
            while first < len {
                self.copy_step::<1>(entries, first, to);
                first += block_dim();
            }
        }
    }

    #[inline(always)]
    unsafe fn copy_step<const N: usize>(&self, entries: Shared<u16>, first: u32, to: Outlet) {
        let offset = |index: usize| first + index as u32 * block_dim();
        // SAFETY: as for `copy`.
        unsafe {
            let sources: [u32; N] = core::array::from_fn(|index| entries.at(offset(index)).load().into());
            if !to.arrays.keys.is_null() {
                let keys = sources.map(|source| self.keys.near(source).load());
                (0..N).for_each(|index| to.arrays.keys.cast().at(to.start).near(offset(index)).store(keys[index]));
            }
            if to.index_bytes != 0 {
                let indices = if self.indices.is_null() {
                    sources.map(|source| self.first_index + source)
                } else {
                    sources.map(|source| self.indices.near(source).load())
                };
                for index in 0..N {
                    let position = to.start + u64::from(offset(index));
                    to.arrays.values.store_number(position, to.index_bytes, indices[index].into());
                }
            }
        }
    }
}
