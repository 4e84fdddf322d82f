//! The last kernel of a round: it moves each section's items to their digits' buckets. Blocks take the sections in order,
//! so those that run together write next to each other.

use super::digit::Digits;
use super::rank::{Counters, DigitPart, Ranks};
use super::tile::{Held, Passage};
use super::tuning::{ScatterShape, scatter_shape};
use super::{FAN, Round, Stretch};
use crate::access::{Arguments, Uses};
use crate::block::{Moves, exclusive_sum, prefetch};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::shared_array;
use crate::simt::thread::{block_idx, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP};
use crate::thread::{Count, Shaped, Tag};

/// If this many lanes share a digit, their atomics would queue for longer than voting takes.
const CROWDED_LANES: u32 = 8;

/// Shared memory, before the counters and the tile.
#[repr(C)]
struct SharedLayout {
    room_for_sum: [u64; WARP as usize],
    /// For each digit: its items in earlier sections of the bucket, and later the offset in the bucket that slot 0 would
    /// go to.
    bases: [u64; FAN as usize],
    /// For each digit: its items in the whole bucket.
    totals: [u64; FAN as usize],
    digits: [u8; Digits::<u32>::TABLE_BYTES as usize],
}

/// Writes the round's output and the children's positions. Each section of each stretch has a block of 256, 512 or
/// 1,024 threads, with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scatter {
    /// The round.
    pub round: Round,
    /// A block prefetches for the one this far on.
    pub ahead: u32,
}

impl Arguments for Scatter {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.round.declare(uses, Moves::Anywhere);
    }
}

/// One block's items.
#[derive(Clone, Copy)]
struct Section {
    stretch: Stretch,
    start: u64,
    len: u32,
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for Scatter {
    const REGISTERS: u32 = ScatterShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let round = &self.round;
        // SAFETY: the whole block branches alike. The counts were taken with the same digits, so every item has its own
        // slot, and its own position inside the bucket. Barriers part the phases.
        unsafe {
            let Some(Section { stretch, start, len }) = self.section(block_idx()) else { return };
            let origin = stretch.bucket_start;
            // Rows have indices of their own, but segments don't.
            let index_origin = if round.buckets.table.is_null() { origin } else { 0 };
            let passage = Passage { order, hop: round.hop(), origin, index_origin, start, len };

            let loaded = passage.load_keys::<ScatterShape<O, T>>();
            if let Some(later) = self.section(block_idx() + self.ahead) {
                prefetch::<O, T>(&passage.hop, later.start, later.len);
            }
            self.read_counts(&stretch);
            let digits = round.digits::<O::Code>(stretch.owner, core::mem::offset_of!(SharedLayout, digits) as u32);
            let held = passage.count::<SharedLayout, _>(&loaded, &digits);
            let tags = passage.load_tags::<T, _>();
            sync_threads();

            self.place_digits(&stretch, start == stretch.bucket_start);
            sync_threads();

            if T::PRESENT || self.needs_votes(&passage, &held) {
                held.stage::<SharedLayout, T>(&tags, Counters::take_slot);
            } else {
                held.stage::<SharedLayout, T>(&tags, Counters::take_any_slot);
            }
            sync_threads();

            let stretch_len = u64::from(round.section_len << round.sections_log);
            let fit_a_word = u64::from(stretch.end - stretch.first) * stretch_len < 1 << 32;
            passage.store::<SharedLayout, T, ScatterShape<O, T>>(
                &digits,
                shared_array!(SharedLayout, bases),
                fit_a_word,
            );
        }
    }
}

impl Scatter {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        Ranks::<SharedLayout>::shared_bytes(threads, threads * scatter_shape(item_bytes as usize).most() * item_bytes)
    }

    /// The block's stretch, and its section there.
    #[inline(always)]
    fn locate(&self, block: u32) -> (u32, u32) {
        (block >> self.round.sections_log, block & ((1 << self.round.sections_log) - 1))
    }

    #[inline(always)]
    unsafe fn section(&self, block: u32) -> Option<Section> {
        let (stretch, section) = self.locate(block);
        // SAFETY: the digits are chosen.
        let stretch = unsafe { self.round.stretch(stretch) }?;
        let offset = section * self.round.section_len;
        let len = stretch.len.saturating_sub(offset).min(self.round.section_len);
        (len > 0).then_some(Section { stretch, start: stretch.start + u64::from(offset), len })
    }

    /// Whether a warp of keys without values must take its slots by voting: because their order shows, or because
    /// atomics would be slower.
    #[inline(always)]
    unsafe fn needs_votes<O: RadixOrder, S: Shaped>(&self, passage: &Passage<O>, held: &Held<O, S>) -> bool {
        let count = Count::<S>::most();
        let builds_on_earlier_bytes = self.round.children.is_null() && self.round.stage > 0;
        let mut order_shows = builds_on_earlier_bytes || !passage.span::<S>().fills_warp(count);
        // SAFETY: all lanes are here, and steps stay below the count.
        unsafe {
            count.for_each(|step| order_shows |= passage.order.may_tie_with_other_bits(&held.keys.get(step)));
            let digit = held.digit(0);
            warp::any(order_shows) || warp::ballot(digit == warp::shuffle(digit, 0)).count_ones() >= CROWDED_LANES
        }
    }

    /// Thread `d` sets the base and the total of digit `d`.
    #[inline(always)]
    unsafe fn read_counts(&self, stretch: &Stretch) {
        let round = &self.round;
        let (index, section) = self.locate(block_idx());
        let mut earlier = 0;
        let mut total = 0;
        // SAFETY: the counts are summed over all stretches, and only this thread uses the digit's entries.
        unsafe {
            if thread_idx() < round.stride {
                let before = |stretch: u32| {
                    let sum = round.count_of(stretch.max(1) - 1).load();
                    if stretch == 0 { 0 } else { sum }
                };
                let [before_bucket, before_stretch, through_bucket] = [stretch.first, index, stretch.end].map(before);
                let in_stretch = if section == 0 { 0 } else { round.earlier_than(index, section).load() };
                earlier = before_stretch - before_bucket + u64::from(in_stretch);
                total = through_bucket - before_bucket;
            }
            if thread_idx() < FAN {
                shared_array!(SharedLayout, bases).at(thread_idx()).store(earlier);
                shared_array!(SharedLayout, totals).at(thread_idx()).store(total);
            }
        }
    }

    /// Assigns the warps' slots, and completes the bases. The block that `starts_bucket` also places the children. It
    /// holds one barrier.
    #[inline(always)]
    unsafe fn place_digits(&self, stretch: &Stretch, starts_bucket: bool) {
        /// A section has fewer than two to this power slots, so one sum serves both it and the bucket.
        const SLOT_BITS: u32 = 16;
        let part = DigitPart::mine();
        // SAFETY: the whole block is here, after a barrier, and each base has one thread.
        unsafe {
            let in_section = Ranks::<SharedLayout>::count_in(part);
            let in_bucket = if part.leads() { shared_array!(SharedLayout, totals).at(part.digit).load() } else { 0 };
            let before = exclusive_sum(
                in_bucket << SLOT_BITS | u64::from(in_section),
                shared_array!(SharedLayout, room_for_sum),
            );
            let offset = before >> SLOT_BITS;
            let slot = before % (1 << SLOT_BITS);
            if part.leads() {
                let base = shared_array!(SharedLayout, bases).at(part.digit);
                base.store((base.load() + offset).wrapping_sub(slot));
            }
            if starts_bucket && in_bucket > 0 && !self.round.children.is_null() {
                self.place_child(stretch.owner, part.digit, stretch.bucket_start + offset, in_bucket);
            }
            Ranks::<SharedLayout>::assign_slots(part, slot as u32);
        }
    }

    /// Completes the child of a digit.
    #[inline(always)]
    unsafe fn place_child(&self, owner: u32, digit: u32, start: u64, len: u64) {
        let child = self.round.children.at(u64::from(owner) * u64::from(self.round.stride)).near(digit);
        // SAFETY: the digit has items, so it is below the stride. No other block touches the child.
        unsafe { child.cast().store([start, len]) };
    }
}
