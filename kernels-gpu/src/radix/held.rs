//! The keys that a thread holds while its block orders a tile by digit.

use super::rank::{Counters, Ranks, SPARE_DIGIT};
use crate::block::Span;
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{byte_of, opaque, pin};
use crate::thread::{Count, Item, Registers, Shaped, Tag};

/// Digits are found this many at a time, so that their lookups overlap, and then share a word.
pub const DIGITS_PER_WORD: u32 = 4;

/// A thread's keys, and their digits.
pub struct HeldKeys<K, S> {
    pub keys: Registers<K, S>,
    digits: Registers<u32, S>,
    pub count: Count<S>,
}

impl<K: Copy, S: Shaped> HeldKeys<K, S> {
    /// The first `count` of these keys, whose digits are all zero.
    #[inline(always)]
    pub fn new(keys: Registers<K, S>, count: Count<S>) -> Self {
        Self { keys, digits: Registers::zeroed(), count }
    }

    /// Sets the digits to what `digits_of` gives for the keys from some step on. They are below [`FAN`](super::FAN).
    #[inline(always)]
    pub fn find_digits(&mut self, digits_of: impl Fn(u32, [K; 4]) -> [u32; 4]) {
        self.count.for_each(|step| {
            if step % DIGITS_PER_WORD == 0 {
                // SAFETY: indices stay below the shape's largest count, and keys have no padding.
                unsafe {
                    let key = |index: u32| pin(self.keys.get((step + index).min(S::SHAPE.most() - 1)));
                    let [a, b, c, d] = digits_of(step, [key(0), key(1), key(2), key(3)]);
                    self.digits.set(step / DIGITS_PER_WORD, opaque(a + (b << 8) + (c << 16) + (d << 24)));
                }
            }
        });
    }

    /// Gives every key this `digit`.
    #[inline(always)]
    pub fn set_digits(&mut self, digit: u32) {
        self.find_digits(|_, _| [digit; 4]);
    }

    /// Whether all of the warp's keys have the same `code`. Most warps that differ show it in their first keys.
    ///
    /// # Safety
    /// The whole warp calls this.
    #[inline(always)]
    pub unsafe fn all_same_code<B: Copy + PartialEq>(&self, code: impl Fn(&K) -> B) -> bool {
        // SAFETY: all lanes shuffle and vote, and they return together.
        unsafe {
            let first = warp::shuffle(code(&self.keys.get(0)), 0);
            let mut differs = code(&self.keys.get(0)) != first;
            if warp::any(differs) {
                return false;
            }
            self.count.for_each(|step| differs |= code(&pin(self.keys.get(step))) != first);
            !warp::any(differs)
        }
    }

    /// Adds one to the digit of each step whose key `passes`. It must stay below [`FAN`](super::FAN).
    #[inline(always)]
    pub fn raise_digits(&mut self, passes: impl Fn(u32, K) -> bool) {
        // SAFETY: steps stay below the count.
        self.count.for_each(|step| unsafe {
            let word = step / DIGITS_PER_WORD;
            let one = if passes(step, pin(self.keys.get(step))) { 1 << shift_of(step) } else { 0 };
            self.digits.set(word, self.digits.get(word) + one);
        });
    }

    /// # Safety
    /// The step is below the count.
    #[inline(always)]
    pub unsafe fn digit(&self, step: u32) -> u32 {
        // SAFETY: a step below the count has a word of digits.
        byte_of(unsafe { self.digits.get(step / DIGITS_PER_WORD) }, step % DIGITS_PER_WORD)
    }

    /// Counts the digits in the warp's counters. The `span` says which of the thread's slots have items.
    ///
    /// # Safety
    /// The whole warp calls this, and has cleared its counters.
    #[inline(always)]
    pub unsafe fn count_digits<SharedLayout>(&mut self, span: Span) {
        let counters = Ranks::<SharedLayout>::counters();
        // SAFETY: the counters are the warp's own, and each digit has one.
        unsafe {
            if !span.fills_warp(self.count) {
                self.count.for_each(|step| {
                    let word = step / DIGITS_PER_WORD;
                    let spare = if span.link(step).valid { 0 } else { SPARE_DIGIT << shift_of(step) };
                    self.digits.set(word, self.digits.get(word) | spare);
                });
            }
            self.pin_digits();
            self.count.for_each(|step| counters.count(self.digit(step)));
            self.pin_digits();
        }
    }

    /// Keeps the compiler from holding the digits unpacked as well.
    #[inline(always)]
    fn pin_digits(&mut self) {
        // SAFETY: indices stay below the largest count.
        Count::<S>::most().for_each(|word| unsafe { self.digits.set(word, opaque(self.digits.get(word))) });
    }

    /// Whether all of the warp's keys have the same digit, as sorted and frequent keys mostly do.
    ///
    /// # Safety
    /// The whole warp calls this.
    #[inline(always)]
    pub unsafe fn all_same_digit(&self) -> bool {
        // SAFETY: all lanes shuffle and vote.
        unsafe {
            let first = warp::shuffle(self.digit(0), 0) * 0x0101_0101;
            let mut differing = 0;
            self.count.for_each(|step| {
                if step % DIGITS_PER_WORD == 0 {
                    differing |= self.digits.get(step / DIGITS_PER_WORD) ^ first;
                }
            });
            !warp::any(differing != 0)
        }
    }

    /// [`Self::stage`] for a warp whose keys [share one digit](Self::all_same_digit).
    ///
    /// # Safety
    /// As for that function.
    #[inline(always)]
    pub unsafe fn stage_in_order<SharedLayout, T: Tag>(&self, tags: &Registers<T, S>) {
        // SAFETY: the caller's contract. The warp has a slot for each of its items, from the first of that digit.
        unsafe {
            let first = Ranks::<SharedLayout>::counters().next_slot(self.digit(0)) + lane_id();
            let tile = Ranks::<SharedLayout>::tile::<K, T>().at(first);
            self.count
                .for_each(|step| tile.at(step * WARP).put(Item { key: self.keys.get(step), tag: tags.get(step) }));
        }
    }

    /// Puts each item in the slot of the tile that `take_slot` gives for its digit.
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
        let tile = Ranks::<SharedLayout>::tile::<K, T>();
        // SAFETY: the caller's contract. These digits were counted, so each item gets its own slot.
        self.count.for_each(|step| unsafe {
            let slot = take_slot(counters, self.digit(step));
            tile.at(slot).put(Item { key: self.keys.get(step), tag: tags.get(step) })
        });
    }
}

#[inline(always)]
fn shift_of(step: u32) -> u32 {
    8 * (step % DIGITS_PER_WORD)
}
