//! The keys that a thread holds in registers while its block orders a tile by digit.
//!
//! A thread has one key for each *step*. At each step, the lanes of a warp have 32 consecutive items. The keys' digits
//! are found, counted in the warp's histogram, and then used to *stage* the items: to scatter them to their slots in
//! shared memory.

use super::rank::{Counters, Ranks, SPARE_DIGIT};
use crate::block::Span;
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{byte_of, opaque, pin};
use crate::thread::{Count, Item, Registers, Shaped, Tag};

/// Digits are found this many at a time, so that their lookups overlap, and are packed into one word, a byte each.
pub const DIGITS_PER_WORD: u32 = 4;

/// A thread's keys, and their digits.
pub struct HeldKeys<K, S> {
    pub keys: Registers<K, S>,
    digits: Registers<u32, S>,
    pub count: Count<S>,
}

impl<K: Copy, S: Shaped> HeldKeys<K, S> {
    /// Holds the first `count` of the `keys`. All digits start as zero.
    #[inline(always)]
    pub fn new(keys: Registers<K, S>, count: Count<S>) -> Self {
        Self { keys, digits: Registers::zeroed(), count }
    }

    /// Sets all digits. `digits_of` takes a step and the four keys from that step on, and returns their digits, which
    /// are below [`FAN`](super::FAN).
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

    /// Whether all of the warp's keys have the same `code`. It checks the first step alone first, which settles most
    /// warps.
    ///
    /// # Safety
    /// All lanes of the warp call this.
    #[inline(always)]
    pub unsafe fn all_same_code<B: Copy + PartialEq>(&self, code: impl Fn(&K) -> B) -> bool {
        // SAFETY: all lanes shuffle and vote, and the early return is uniform across the warp.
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

    /// Adds one to the digit of each step whose key `passes`. The digit must stay below [`FAN`](super::FAN), or it
    /// would carry into the next one's byte.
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

    /// Adds the digits to the warp's histogram. The `span` says which of the thread's slots have items. The other slots
    /// get [`SPARE_DIGIT`], and are counted too.
    ///
    /// # Safety
    /// All lanes of the warp call this, after clearing the warp's counters.
    #[inline(always)]
    pub unsafe fn count_digits<SharedLayout>(&mut self, span: Span) {
        let counters = Ranks::<SharedLayout>::counters();
        // SAFETY: only this warp touches its counters until the next barrier, and a digit is a byte, so it has one.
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
            // The product repeats the digit in all four bytes, so that one comparison covers a word of digits.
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

    /// A faster [`Self::stage`] for a warp whose keys [all have the same digit](Self::all_same_digit), and so keep
    /// their order.
    ///
    /// # Safety
    /// All lanes of the warp call this, after the barrier that follows [`Ranks::assign_slots`].
    #[inline(always)]
    pub unsafe fn stage_in_order<SharedLayout, T: Tag>(&self, tags: &Registers<T, S>) {
        // SAFETY: all of the warp's items were counted under this digit, so the prefix sum reserved a consecutive slot
        // for each, from the counter's value on.
        unsafe {
            let first = Ranks::<SharedLayout>::counters().next_slot(self.digit(0)) + lane_id();
            let tile = Ranks::<SharedLayout>::tile::<K, T>().at(first);
            self.count
                .for_each(|step| tile.at(step * WARP).put(Item { key: self.keys.get(step), tag: tags.get(step) }));
        }
    }

    /// Scatters each item to the slot of the tile that `take_slot` gives for its digit.
    ///
    /// # Safety
    /// All lanes of the warp call this, after the barrier that follows [`Ranks::assign_slots`].
    #[inline(always)]
    pub unsafe fn stage<SharedLayout, T: Tag>(
        &self,
        tags: &Registers<T, S>,
        take_slot: unsafe fn(Counters, u32) -> u32,
    ) {
        let counters = Ranks::<SharedLayout>::counters();
        let tile = Ranks::<SharedLayout>::tile::<K, T>();
        // SAFETY: all lanes take each step together. The same digits were counted, so the prefix sum reserved a
        // different slot of the tile for each item.
        self.count.for_each(|step| unsafe {
            let slot = take_slot(counters, self.digit(step));
            tile.at(slot).put(Item { key: self.keys.get(step), tag: tags.get(step) })
        });
    }
}

/// Where a step's digit lies in its word.
#[inline(always)]
fn shift_of(step: u32) -> u32 {
    8 * (step % DIGITS_PER_WORD)
}
