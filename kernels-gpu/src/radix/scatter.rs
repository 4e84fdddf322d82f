//! Moves each section's items to their digits' buckets. They are ordered by digit on chip first, so that the stores
//! come in runs. Blocks take the sections in order, so those that run together write next to each other.

use super::digit::Digits;
use super::tuning::ScatterShape;
use super::{FAN, Round, Stretch};
use crate::block::{Hop, Place, Span, exclusive_sum, prefetch, store_any, store_items};
use crate::entry::Run;
use crate::order::RadixOrder;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Shared, opaque, pin};
use crate::thread::{Count, Item, Registers, Shaped, Tag, Tile};

/// If this many lanes share a digit, their atomics would queue for longer than voting takes.
const CROWDED_LANES: u32 = 8;

// Offsets in shared memory, after the room for a sum.
/// For each digit: its items in earlier sections of the bucket, and later the offset in the bucket that slot 0 would go
/// to.
const BASES: u32 = 256;
/// For each digit: its items in the whole bucket.
const TOTALS: u32 = BASES + 8 * FAN;
const TABLE: u32 = TOTALS + 8 * FAN;
/// For each warp and digit: first the count, then the first slot.
const COUNTERS: u32 = TABLE + Digits::<u32>::TABLE_BYTES;

/// A warp's counters. Each eight warps start on other banks, since the threads that sum them sit side by side.
#[inline(always)]
fn counters_of(warp: u32) -> Shared<u32> {
    Shared::new(COUNTERS).at(warp * FAN + ((warp / 8 * WARP * FAN) >> block_dim().trailing_zeros()))
}

/// Writes the round's output and the children's positions. Each section of each stretch has a block of 256, 512 or
/// 1,024 threads, with [`Self::table_bytes`] of shared memory and more for its threads' items.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scatter {
    /// The round.
    pub round: Round,
    /// A block prefetches for the one this far on.
    pub ahead: u32,
}

/// One block's items.
#[derive(Clone, Copy)]
struct Section {
    stretch: Stretch,
    start: u64,
    len: u32,
}

impl Scatter {
    /// Shared memory for a block's tables.
    #[inline(always)]
    pub const fn table_bytes(threads: u32) -> u32 {
        COUNTERS + 4 * (FAN * (threads / WARP) + WARP)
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
        let (stretch, offset) = (unsafe { self.round.stretch(stretch) }?, section * self.round.section_len);
        let len = stretch.len.saturating_sub(offset).min(self.round.section_len);
        (len > 0).then_some(Section { stretch, start: stretch.start + u64::from(offset), len })
    }
}

impl<O: RadixOrder, T: Tag> Run<O, T> for Scatter {
    const REGISTERS: u32 = ScatterShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let (round, hop, count) = (&self.round, self.round.hop(), Count::<ScatterShape<O, T>>::most());
        let tile = Tile::<O::Key, T>::new(Self::table_bytes(block_dim()));
        let my_counters = counters_of(warp_id());
        // SAFETY: the whole block branches alike. The counts were taken with the same digits, so every item has its own
        // slot, and its own position inside the bucket. Barriers part the phases.
        unsafe {
            let Some(Section { stretch, start, len }) = self.section(block_idx()) else { return };
            let span = || Span::new(start, len, thread_idx(), count);

            // New indices count from the start of the row. Those that fit a tag are made whole here.
            let (makes_indices, in_row) = (!hop.tag_is_value && hop.number_bytes != 0, start - stretch.bucket_start);
            let tag_is_index = makes_indices && hop.payload.bytes == 4;
            let input = span();
            let loaded = input.items::<O, T, _>(&hop, count, if tag_is_index { in_row as u32 } else { 0 });
            if let Some(later) = self.section(block_idx() + self.ahead) {
                prefetch::<O, T>(&hop, later.start, later.len);
            }
            self.read_counts(&stretch);
            for piece in 0..FAN / WARP / 4 {
                my_counters.cast().at(piece * WARP + lane_id()).store([0u32; 4]);
            }
            let digits = round.digits::<O::Code>(stretch.owner, TABLE);
            warp::sync_warp();

            // Rank each item among those of its warp and digit. Spare slots repeat the last item, and rank after it.
            let is_partial = !input.fills_warp(count);
            let mut needs_order = T::PRESENT || is_partial || (round.children.is_null() && round.stage > 0);
            let items = Registers::from_fn(count, |step| {
                let key = pin(order.encode(loaded.get(step).key));
                needs_order |= order.may_tie_with_other_bits(&key);
                Item { key, tag: loaded.get(step).tag }
            });
            let mut ranks = digits.of_each(count, |step| order.code(&items.get(step).key));
            if is_partial {
                count.for_each(|step| _ = (!input.place(step).valid).then(|| ranks.set(step, FAN - 1)));
            }
            rank(my_counters, &mut ranks, count, T::PRESENT || warp::any(needs_order));
            sync_threads();

            self.place_digits(&stretch, in_row == 0);
            count.for_each(|step| {
                let ranked = ranks.get(step);
                tile.at(my_counters.at(ranked % FAN).load() + ranked / FAN).put(items.get(step));
            });
            sync_threads();

            let (output, hop) = (span(), Hop { tag_is_value: hop.tag_is_value | tag_is_index, ..hop });
            let base = |digit: u32| Shared::<u64>::new(BASES).at(digit);
            let is_short =
                u64::from(stretch.end - stretch.first) * u64::from(round.section_len << round.sections_log) < 1 << 32;
            if output.fills_warp(count) && is_short && (!T::PRESENT || hop.tag_is_value) {
                let items = Registers::from_fn(count, |step| tile.at(output.slot(step)).item());
                let found = digits.of_each(count, |step| order.code(&items.get(step).key));
                let offsets = Registers::from_fn(count, |step| {
                    opaque(base(found.get(step)).load_head::<u32>().wrapping_add(output.slot(step)))
                });
                return store_items(order, &hop, count, &items, stretch.bucket_start, |step| offsets.get(step));
            }
            let place = |step: u32| {
                let place = output.place(step);
                let digit = digits.of(order.code(&tile.at(place.slot).load_head()));
                Place {
                    position: stretch.bucket_start + base(digit).load().wrapping_add(place.slot.into()),
                    origin: if makes_indices { in_row } else { start },
                    ..place
                }
            };
            store_any(order, &hop, tile, count.get(), place, |place, tag| hop.value_from(place, tag));
        }
    }
}

impl Scatter {
    /// Thread `d` sets the base and the total of digit `d`.
    #[inline(always)]
    unsafe fn read_counts(&self, stretch: &Stretch) {
        let (round, (index, section)) = (&self.round, self.locate(block_idx()));
        let (mut earlier, mut total) = (0, 0);
        // SAFETY: the counts are summed over all stretches, and only this thread uses the digit's entries.
        unsafe {
            if thread_idx() < round.stride {
                let before = |stretch: u32| {
                    let sum = round.count_of(stretch.max(1) - 1).load();
                    if stretch == 0 { 0 } else { sum }
                };
                let (first, mine, end) = (before(stretch.first), before(index), before(stretch.end));
                let within = if section == 0 { 0 } else { round.earlier_than(index, section).load() };
                (earlier, total) = (mine - first + u64::from(within), end - first);
            }
            if thread_idx() < FAN {
                Shared::<u64>::new(BASES).at(thread_idx()).store(earlier);
                Shared::<u64>::new(TOTALS).at(thread_idx()).store(total);
            }
        }
    }

    /// Turns the warps' counts into slots, and completes the bases. The block that `leads` its bucket also places the
    /// children. Ends with a barrier.
    #[inline(always)]
    unsafe fn place_digits(&self, stretch: &Stretch, leads: bool) {
        // Each thread takes one digit in eight warps, in the order of the slots.
        let parts_log = (block_dim() / FAN).trailing_zeros();
        let (digit, part) = (opaque(thread_idx()) >> parts_log, thread_idx() & ((1 << parts_log) - 1));
        let counter = |warp: u32| counters_of(8 * part).at(warp * FAN + digit);
        // SAFETY: the whole block is here, after a barrier, and each counter and base has one thread.
        unsafe {
            let here: u32 = (0..8).map(|warp| counter(warp).load()).sum();
            let total = if part == 0 { Shared::<u64>::new(TOTALS).at(digit).load() } else { 0 };
            // One sum serves the bucket and the section, which has fewer than 2^16 slots.
            let before = exclusive_sum(total << 16 | u64::from(here), Shared::new(0));
            let (offset, mut slot) = (before >> 16, u32::from(before as u16));
            if part == 0 {
                let base = Shared::<u64>::new(BASES).at(digit);
                base.store((base.load() + offset).wrapping_sub(slot.into()));
            }
            if leads && total > 0 && !self.round.children.is_null() {
                self.place_child(stretch.owner, digit, stretch.bucket_start + offset, total);
            }
            let counts: [u32; 8] = core::array::from_fn(|warp| counter(warp as u32).load());
            for warp in 0..8 {
                counter(warp as u32).store(slot);
                slot += counts[warp];
            }
            sync_threads();
        }
    }

    /// Completes the child of a digit, which stays empty if nothing needs it.
    #[inline(always)]
    unsafe fn place_child(&self, owner: u32, digit: u32, start: u64, len: u64) {
        let child = self.round.children.at(u64::from(owner) * u64::from(self.round.stride)).near(digit);
        if start % self.round.buckets.row_len.max(1) < self.round.keep {
            // SAFETY: the digit has items, so it is below the stride. No other block touches the child.
            unsafe { child.cast().store([start, len]) };
        }
    }
}

/// Counts each of the thread's digits, and adds `FAN` times its rank to it. If `in_order`, ranks rise with the slot.
#[inline(always)]
unsafe fn rank<S: Shaped>(counters: Shared<u32>, digits: &mut Registers<u32, S>, count: Count<S>, in_order: bool) {
    // SAFETY: all lanes are here, and the counters are the warp's own.
    unsafe {
        if in_order || warp::ballot(digits.get(0) == warp::shuffle(digits.get(0), 0)).count_ones() >= CROWDED_LANES {
            count.for_each(|step| {
                let digit = digits.get(step);
                digits.set(step, opaque(digit + FAN * warp::take_tickets(counters.at(digit), warp::match_byte(digit))))
            });
        } else {
            count.for_each(|step| {
                let digit = digits.get(step);
                digits.set(step, opaque(digit + FAN * counters.at(digit).atomic_add(1)))
            });
        }
    }
}
