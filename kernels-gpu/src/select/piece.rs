//! A piece of a row whose codes one block holds in registers, and the stable sorting of its items into a few classes.

use super::histogram::{Bins, Window};
use super::radix_select::Bracket;
use super::tuning::SelectShape;
use crate::block::{Arrays, Span, sums};
use crate::order::{Bits, RadixOrder};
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
pub struct Destination {
    /// The keys and the indices. Either may be null.
    pub arrays: Arrays,
    /// The size of an index there, or zero.
    pub index_bytes: u32,
    /// The first item's position.
    pub start: u64,
}

impl Destination {
    /// The same, this many `places` further on.
    #[inline(always)]
    pub fn after(self, places: u32) -> Self {
        Self { start: self.start + u64::from(places), ..self }
    }

    /// # Safety
    /// The destination has both arrays and this place, which no other thread writes.
    #[inline(always)]
    pub unsafe fn put<Stored: Copy>(self, place: u32, key: Stored, index: u64) {
        let position = self.start + u64::from(place);
        // SAFETY: both arrays have this place, which is this thread's.
        unsafe {
            self.arrays.keys.cast().at(position).store(key);
            self.arrays.values.store_number(position, self.index_bytes, index);
        }
    }

    /// # Safety
    /// The destination has keys, and this place, which no other thread writes.
    #[inline(always)]
    pub unsafe fn put_key<Stored: Copy>(self, place: u32, key: Stored) {
        // SAFETY: the keys have this place, which is this thread's.
        unsafe { self.arrays.keys.cast().at(self.start).near(place).store(key) }
    }

    /// Puts a *blank*, a key of zero bits with an index of -1, in every `step`-th place of `first..end`.
    ///
    /// # Safety
    /// As for [`Self::put`].
    #[inline(always)]
    pub unsafe fn fill_with_blanks<Stored: Copy>(self, mut first: u32, end: u32, step: u32) {
        while first < end {
            // SAFETY: the place is below `end`, and is this thread's.
            unsafe { self.put::<Stored>(first, zeroed(), u64::MAX) };
            first += step;
        }
    }
}

/// Up to 2^15 consecutive items.
pub struct Piece<'a, O: RadixOrder> {
    pub order: &'a O,
    pub keys: Global<O::Stored>,
    /// The position of its first item among those that it is a piece of.
    pub first_index: u32,
    /// The index of each item, or null if that is its position.
    pub indices: Global<u32>,
    /// Even if this is zero, the first key is in bounds.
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
            Registers::from_fn(self.count, |step| as_code(self.keys.near(span.slot(step).min(self.len.max(1) - 1))))
        };
        // SAFETY: steps stay below the count, and each word starts with a key.
        self.count.for_each(|step| unsafe {
            let word = codes.get(step);
            codes.set(step, code_of((&raw const word).cast::<O::Stored>().read_unaligned()));
        });
        if !is_full {
            let has_item = span.only_if(true);
            self.count.for_each(|step| {
                if !has_item(step) {
                    // SAFETY: steps stay below the count.
                    unsafe { codes.set(step, spare) };
                }
            });
        }
        codes
    }

    /// The offset of the thread's item at a `step`.
    #[inline(always)]
    pub fn offset_at(&self, step: u32) -> u32 {
        (warp_id() * self.count.get() + step) * WARP + lane_id()
    }

    /// # Safety
    /// The thread has an item at this `step`.
    #[inline(always)]
    pub unsafe fn key_at(&self, step: u32) -> O::Stored {
        // SAFETY: the step's offset is below the piece's length.
        unsafe { self.keys.near(self.offset_at(step)).load() }
    }

    /// # Safety
    /// The thread has an item at this `step`.
    #[inline(always)]
    pub unsafe fn index_at(&self, step: u32) -> u32 {
        let offset = self.offset_at(step);
        // SAFETY: the step's offset is below the piece's length.
        if self.indices.is_null() { self.first_index + offset } else { unsafe { self.indices.near(offset).load() } }
    }

    /// A bit for each step at which the thread has an item whose code is in the `window`.
    #[inline(always)]
    pub fn steps_within(&self, codes: &HeldCodes<O::Code>, window: Window<O::Code>) -> u32 {
        let mut steps = 0;
        // SAFETY: steps stay below the count.
        self.count.for_each(|step| steps |= u32::from(window.contains(unsafe { codes.get(step) })) << step);
        let real_steps = self.len.saturating_sub(self.offset_at(0)).div_ceil(WARP);
        steps & !u32::MAX.unbounded_shl(real_steps)
    }

    /// Whether any of the thread's codes is in the `window`. After the first pass few are, and this is much cheaper than
    /// counting them.
    #[inline(always)]
    pub fn has_any(&self, codes: &HeldCodes<O::Code>, window: Window<O::Code>) -> bool {
        let mut nearest = O::Code::MAX;
        // SAFETY: steps stay below the count.
        self.count.for_each(|step| nearest = nearest.min(unsafe { codes.get(step) }.wrapping_sub(window.low)));
        nearest <= window.span()
    }

    /// Counts the thread's codes that are in the `window`, those of spare places too.
    ///
    /// # Safety
    /// Barriers part this from the clearing of the bins, and from their reading.
    #[inline(always)]
    pub unsafe fn count_into(&self, bins: Bins, codes: &HeldCodes<O::Code>, window: Window<O::Code>) {
        let shift = window.shift();
        // SAFETY: barriers part these atomics from the clearing of the bins and from their reading.
        self.count.for_each(|step| unsafe { bins.count(window, shift, codes.get(step)) });
    }

    /// [`Self::list`]s the items below a `window`, those within it, and `with_rest` the others. Returns the numbers of the
    /// first two kinds.
    ///
    /// # Safety
    /// As for that function.
    #[inline(always)]
    pub unsafe fn list_around(
        &self,
        room: u32,
        codes: &HeldCodes<O::Code>,
        window: Window<O::Code>,
        with_rest: bool,
    ) -> [u32; 2] {
        let is_within = |code, class| if class == 0 { code < window.low } else { code <= window.high };
        // SAFETY: the caller's contract.
        let [below, through] = unsafe { self.list(room, codes, is_within, with_rest) };
        [below, through - below]
    }

    /// How many entries of such a list come among the first `wanted` of the whole partition, and the place of each there.
    /// The `bracket` has the whole's numbers, beside the piece's `own` and those of all `earlier` pieces.
    #[inline(always)]
    pub fn places(
        &self,
        bracket: Bracket<O::Code>,
        own: [u32; 2],
        earlier: [u32; 2],
        wanted: u32,
        with_rest: bool,
    ) -> (u32, impl Fn(u32) -> u32 + use<O>) {
        // Spare places make these sums wrong only where no item is left to use them.
        let first_within = bracket.below + earlier[1];
        let first_above = bracket.through().wrapping_add(self.first_index).wrapping_sub(earlier[0] + earlier[1]);
        let ends = [own[0], own[0] + own[1]];
        // Each class is shifted by its own amount, taken as a sum of steps: a choice would go through local memory.
        let shifts = [first_within.wrapping_sub(ends[0]), first_above.wrapping_sub(ends[1])];
        let steps = [shifts[0].wrapping_sub(earlier[0]), shifts[1].wrapping_sub(shifts[0])];
        let len = if with_rest { self.len } else { own[0] + own[1].min(wanted.saturating_sub(first_within)) };
        let step = move |class: usize, entry: u32| if entry < ends[class] { 0 } else { steps[class] };
        let place_of =
            move |entry: u32| entry.wrapping_add(earlier[0]).wrapping_add(step(0, entry)).wrapping_add(step(1, entry));
        (len, place_of)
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
                    end = end.previous();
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

    /// Copies the items of the first `len` entries of the list at `room`, each to the place that it has there.
    ///
    /// # Safety
    /// The entries are listed, and the destination has room that no other block writes.
    #[inline(always)]
    pub unsafe fn copy(&self, room: u32, len: u32, to: Destination, place_of: impl Fn(u32) -> u32) {
        let entries = entries(room);
        let mut first = thread_idx();
        // SAFETY: each batch takes only entries below `len`, and each entry has one thread.
        unsafe {
            while first + (BATCH as u32 - 1) * block_dim() < len {
                self.copy_step::<BATCH>(entries, first, to, &place_of);
                first += BATCH as u32 * block_dim();
            }
            while first < len {
                self.copy_step::<1>(entries, first, to, &place_of);
                first += block_dim();
            }
        }
    }

    #[inline(always)]
    unsafe fn copy_step<const N: usize>(
        &self,
        entries: Shared<u16>,
        first: u32,
        to: Destination,
        place_of: &impl Fn(u32) -> u32,
    ) {
        let entry = |index: usize| first + index as u32 * block_dim();
        let places: [u32; N] = core::array::from_fn(|index| place_of(entry(index)));
        // SAFETY: the entries are offsets below the piece's length, and each has its own place.
        unsafe {
            let sources: [u32; N] = core::array::from_fn(|index| entries.at(entry(index)).load().into());
            if !to.arrays.keys.is_null() {
                let keys = sources.map(|source| self.keys.near(source).load());
                (0..N).for_each(|index| to.put_key(places[index], keys[index]));
            }
            if to.index_bytes != 0 {
                let indices = if self.indices.is_null() {
                    sources.map(|source| self.first_index + source)
                } else {
                    sources.map(|source| self.indices.near(source).load())
                };
                for index in 0..N {
                    let position = to.start + u64::from(places[index]);
                    to.arrays.values.store_number(position, to.index_bytes, indices[index].into());
                }
            }
        }
    }
}
