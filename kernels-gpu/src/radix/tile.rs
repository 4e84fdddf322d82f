//! One tile on its way through a pass over memory: into registers, into shared memory in the order of its digits, and
//! out to each digit's place. The stores then come in runs.

use core::marker::PhantomData;

use super::digit::DigitMap;
use super::rank::{Counters, Ranks, SPARE_DIGIT};
use crate::block::{Hop, Link, Span, store_any, store_items};
use crate::order::RadixOrder;
use crate::simt::thread::thread_idx;
use crate::simt::{Shared, byte_of, opaque, pin};
use crate::thread::{Count, Item, Registers, Shape, Shaped, Tag};

/// Each thread's keys, and their digits.
pub struct Held<O: RadixOrder, S> {
    pub keys: Registers<O::Key, S>,
    /// Four to a word, which leaves registers for more items.
    digits: Registers<u32, S>,
}

const DIGITS_PER_WORD: u32 = 4;

/// A thread writes its items in two halves, since it has no registers for all of them and their offsets.
struct Half<S>(PhantomData<S>);

impl<S: Shaped> Shaped for Half<S> {
    const SHAPE: Shape = {
        assert!(S::SHAPE.most().is_multiple_of(2));
        Shape::new(&[S::SHAPE.most() / 2], S::SHAPE.registers)
    };
}

#[inline(always)]
fn shift_of(step: u32) -> u32 {
    8 * (step % DIGITS_PER_WORD)
}

/// Where a tile comes from and goes to.
///
/// # Safety
/// For every method: the whole block calls it, and has a slot of shape `S` for each of the tile's items.
pub struct Passage<'a, O> {
    pub order: &'a O,
    pub hop: Hop,
    /// Where the tile's row or bucket starts. The digits' places count from there.
    pub origin: u64,
    /// New indices count from here.
    pub index_origin: u64,
    /// The tile's first position.
    pub start: u64,
    /// Its number of items, at least one.
    pub len: u32,
}

impl<O: RadixOrder> Passage<'_, O> {
    #[inline(always)]
    pub fn span<S: Shaped>(&self) -> Span {
        Span::new(self.start, self.len, thread_idx(), Count::<S>::most())
    }

    #[inline(always)]
    fn makes_indices(&self) -> bool {
        !self.hop.tag_is_value && self.hop.number_bytes != 0
    }

    /// New indices that fit a tag are made whole as they are loaded.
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

    /// Starts the loads of its tags. They aren't needed for the counting, which has no registers for them.
    #[inline(always)]
    pub unsafe fn load_tags<T: Tag, S: Shaped>(&self) -> Registers<T, S> {
        let first_tag = if self.tag_is_index() { (self.start - self.index_origin) as u32 } else { 0 };
        // SAFETY: the tile lies in the input.
        unsafe { self.span::<S>().tags(&self.hop, Count::most(), first_tag) }
    }

    /// Finds the digits of the `loaded` keys, and counts them in the warp's counters.
    #[inline(always)]
    pub unsafe fn count<SharedLayout, S: Shaped>(
        &self,
        loaded: &Registers<O::Stored, S>,
        map: &impl DigitMap<O::Code>,
    ) -> Held<O, S> {
        let count = Count::<S>::most();
        let span = self.span::<S>();
        // SAFETY: the type's rule, and steps stay below the count.
        unsafe {
            let counters = Ranks::<SharedLayout>::counters();
            counters.clear();
            let keys = Registers::from_fn(count, |step| pin(self.order.encode(loaded.get(step))));
            let digits = map.of_each(count, |step| self.order.code(&keys.get(step)));
            let mut held = Held { keys, digits: Registers::from_fn(count, |_| 0) };
            count.for_each(|step| held.set_digit(step, digits.get(step)));
            if !span.fills_warp(count) {
                count.for_each(|step| held.set_digit(step, if span.link(step).valid { 0 } else { SPARE_DIGIT }));
            }
            held.pin_digits();
            count.for_each(|step| counters.count(held.digit(step)));
            held.pin_digits();
            held
        }
    }

    /// Writes the ordered tile. For each digit, `bases` has the offset from the origin that slot 0 would go to, modulo
    /// 2^32 if all offsets `fit_a_word`. A barrier follows the writing of both.
    #[inline(always)]
    pub unsafe fn store<SharedLayout, T: Tag, S: Shaped>(
        &self,
        map: &impl DigitMap<O::Code>,
        bases: Shared<u64>,
        fit_a_word: bool,
    ) {
        let order = self.order;
        let count = Count::<S>::most();
        let span = self.span::<S>();
        let tile = Ranks::<SharedLayout>::tile::<O::Key, T>();
        let hop = Hop { tag_is_value: self.hop.tag_is_value | self.tag_is_index(), ..self.hop };
        // SAFETY: the type's rule. The bases come from counts of the same digits, so each item has its own position.
        unsafe {
            if span.fills_warp(count) && fit_a_word && (!T::PRESENT || hop.tag_is_value) {
                let half = Count::<Half<S>>::most();
                let store_from = |first: u32| {
                    let slot = |step: u32| span.slot(first + step);
                    let items = Registers::from_fn(half, |step| tile.at(slot(step)).item());
                    let digits = map.of_each(half, |step| order.code(&items.get(step).key));
                    let base = |step: u32| bases.at(digits.get(step)).load_head::<u32>();
                    let offsets = Registers::from_fn(half, |step| opaque(base(step).wrapping_add(slot(step))));
                    store_items(order, &hop, half, &items, self.origin, |step| offsets.get(step));
                };
                store_from(0);
                return store_from(half.get());
            }
            let link = |step: u32| {
                let link = span.link(step);
                let digit = map.of(order.code(&tile.at(link.slot).load_head()));
                Link {
                    position: self.origin + bases.at(digit).load().wrapping_add(link.slot.into()),
                    origin: if self.makes_indices() { self.start - self.index_origin } else { self.start },
                    ..link
                }
            };
            store_any(order, &hop, tile, count.get(), link, |link, tag| hop.value_from(link, tag));
        }
    }
}

impl<O: RadixOrder, S: Shaped> Held<O, S> {
    /// # Safety
    /// The step is below the count.
    #[inline(always)]
    pub unsafe fn digit(&self, step: u32) -> u32 {
        // SAFETY: the caller's contract.
        byte_of(unsafe { self.digits.get(step / DIGITS_PER_WORD) }, step % DIGITS_PER_WORD)
    }

    /// Sets these `bits` in a digit.
    #[inline(always)]
    unsafe fn set_digit(&mut self, step: u32, bits: u32) {
        let word = step / DIGITS_PER_WORD;
        // SAFETY: the caller's step is below the count.
        unsafe { self.digits.set(word, self.digits.get(word) | bits << shift_of(step)) };
    }

    /// Keeps the compiler from holding the digits unpacked as well.
    #[inline(always)]
    fn pin_digits(&mut self) {
        // SAFETY: steps stay below the count.
        Count::<S>::most().for_each(|word| unsafe { self.digits.set(word, opaque(self.digits.get(word))) });
    }

    /// Puts each item in the slot that `take_slot` gives for its digit.
    ///
    /// # Safety
    /// The whole warp calls this, after the barrier that follows the assigning of slots.
    #[inline(always)]
    pub unsafe fn stage<SharedLayout, T: Tag>(
        &self,
        tags: &Registers<T, S>,
        take_slot: unsafe fn(Counters, u32) -> u32,
    ) {
        let counters = Ranks::<SharedLayout>::counters();
        let tile = Ranks::<SharedLayout>::tile::<O::Key, T>();
        // SAFETY: the caller's contract. These digits were counted, so each item gets its own slot.
        Count::<S>::most().for_each(|step| unsafe {
            let slot = take_slot(counters, self.digit(step));
            tile.at(slot).put(Item { key: self.keys.get(step), tag: tags.get(step) })
        });
    }
}
