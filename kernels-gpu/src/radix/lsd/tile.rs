//! Moves one tile in a sweep: into registers, then into shared memory in the order of its digits, and then to the
//! output. Items with the same digit are neighbours in shared memory and in the output, so their stores coalesce.

use core::marker::PhantomData;

use super::bit_digit::BitDigit;
use crate::block::{Hop, Link, Span, store_any, store_items};
use crate::order::RadixOrder;
use crate::radix::held::HeldKeys;
use crate::radix::rank::Ranks;
use crate::simt::thread::thread_idx;
use crate::simt::{Shared, opaque, pin};
use crate::thread::{Count, Registers, Shape, Shaped, Tag};

/// A thread writes its items in two halves, since it has no registers for all of them and their offsets.
struct Half<S>(PhantomData<S>);

impl<S: Shaped> Shaped for Half<S> {
    const SHAPE: Shape = {
        assert!(S::SHAPE.most().is_multiple_of(2));
        Shape::new(&[S::SHAPE.most() / 2], S::SHAPE.registers)
    };
}

/// Where a tile comes from and goes to.
///
/// # Safety
/// For every method: all threads of the block call it, and with shape `S` they have a slot for each of the tile's
/// items.
pub struct SweepTile<'a, O> {
    pub order: &'a O,
    pub hop: Hop,
    /// The tile's first position.
    pub start: u64,
    /// Its number of items, at least one.
    pub len: u32,
}

impl<O: RadixOrder> SweepTile<'_, O> {
    #[inline(always)]
    pub fn span<S: Shaped>(&self) -> Span {
        Span::new(self.start, self.len, thread_idx(), Count::<S>::most())
    }

    /// Whether this sweep creates the indices of an argsort, instead of moving values that exist.
    #[inline(always)]
    fn makes_indices(&self) -> bool {
        !self.hop.tag_is_value && self.hop.number_bytes != 0
    }

    /// Whether new indices have 32 bits. A tag is then the item's index in the array, and not its offset in the tile,
    /// and is stored like a value.
    #[inline(always)]
    fn tag_is_index(&self) -> bool {
        self.makes_indices() && self.hop.payload.bytes == 4
    }

    /// Starts the loads of the thread's keys.
    #[inline(always)]
    pub unsafe fn load_keys<S: Shaped>(&self) -> Registers<O::Stored, S> {
        // SAFETY: the tile lies in the input.
        unsafe { self.span::<S>().keys(&self.hop, Count::most()) }
    }

    /// Starts the loads of the thread's tags. They are loaded after the counting, which has no registers to spare.
    #[inline(always)]
    pub unsafe fn load_tags<T: Tag, S: Shaped>(&self) -> Registers<T, S> {
        let first_tag = if self.tag_is_index() { self.start as u32 } else { 0 };
        // SAFETY: the tile lies in the input.
        unsafe { self.span::<S>().tags(&self.hop, Count::most(), first_tag) }
    }

    /// Finds the digits of the `loaded` keys, and counts them in the warp's counters.
    #[inline(always)]
    pub unsafe fn count<SharedLayout, S: Shaped>(
        &self,
        loaded: &Registers<O::Stored, S>,
        digit: BitDigit,
    ) -> HeldKeys<O::Key, S> {
        let count = Count::<S>::most();
        // SAFETY: all lanes of each warp take part, and the warp clears its counters before it counts in them.
        unsafe {
            Ranks::<SharedLayout>::counters().clear();
            let mut held =
                HeldKeys::new(Registers::from_fn(count, |step| pin(self.order.encode(loaded.get(step)))), count);
            let digit = |key: &O::Key| digit.digit(self.order.code(key));
            held.find_digits(|_, [a, b, c, d]| [digit(&a), digit(&b), digit(&c), digit(&d)]);
            held.count_digits::<SharedLayout>(self.span::<S>());
            held
        }
    }

    /// Scatters the ordered tile to the output: the item in a slot goes to `bases[digit] + slot`, modulo 2^32. Call it
    /// after the barrier that follows the writing of the tile and of `bases`.
    #[inline(always)]
    pub unsafe fn store<SharedLayout, T: Tag, S: Shaped>(&self, digit: BitDigit, bases: Shared<u32>) {
        let order = self.order;
        let count = Count::<S>::most();
        let span = self.span::<S>();
        let tile = Ranks::<SharedLayout>::tile::<O::Key, T>();
        let hop = Hop { tag_is_value: self.hop.tag_is_value | self.tag_is_index(), ..self.hop };
        // SAFETY: a barrier follows the writing of the tile and the bases. The bases are prefix sums of the counts of
        // these same digits, so each item gets a different position below the array's length.
        unsafe {
            if span.fills_warp(count) && (!T::PRESENT || hop.tag_is_value) {
                let half = Count::<Half<S>>::most();
                let store_from = |first: u32| {
                    let slot = |step: u32| span.slot(first + step);
                    let items = Registers::from_fn(half, |step| tile.at(slot(step)).item());
                    let digits = Registers::from_fn(half, |step| digit.digit(order.code(&items.get(step).key)));
                    let base = |step: u32| bases.at(digits.get(step)).load();
                    let offsets = Registers::from_fn(half, |step| opaque(base(step).wrapping_add(slot(step))));
                    store_items(order, &hop, half, &items, 0, |step| offsets.get(step));
                };
                store_from(0);
                return store_from(half.get());
            }
            let link = |step: u32| {
                let link = span.link(step);
                let base = bases.at(digit.digit(order.code(&tile.at(link.slot).load_head()))).load();
                Link { position: base.wrapping_add(link.slot).into(), ..link }
            };
            store_any(order, &hop, tile, count.get(), link, |link, tag| hop.value_from(link, tag));
        }
    }
}
