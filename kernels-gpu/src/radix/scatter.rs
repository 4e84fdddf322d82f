//! Moves each section's items to their digits' buckets, a tile at a time. Tiles are ordered by digit on chip first, so
//! that the stores come in runs.

use super::round::{DigitWork, Share};
use super::tuning::ScatterShape;
use super::{Bucket, FAN, Round, Split};
use crate::block::{Hop, Place, Span, exclusive_sum, load_items, store_tile};
use crate::entry::{Kernel, Run};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Shared, opaque, pin};
use crate::thread::{Count, Item, Registers, Shaped, Tag, Tile, partition_point};

/// If this many lanes share a digit, their atomics would queue for longer than voting takes.
const CROWDED_LANES: u32 = 8;

/// Writes the round's output and the children's positions. A block has [`Self::table_bytes`] of shared
/// memory, and more for its threads' items.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Scatter(pub Round);

impl Scatter {
    const BASES: u32 = 256;
    const SPLITTERS: u32 = Self::BASES + 8 * FAN;

    /// Shared memory for a block's tables.
    #[inline(always)]
    pub const fn table_bytes(threads: u32, key_bytes: u32) -> u32 {
        Self::SPLITTERS + FAN * (key_bytes + 4 * threads / WARP)
    }
}

impl Kernel for Scatter {
    const NAME: &str = "scatter";
}

impl<O: RadixOrder, T: Tag> Run<O, T> for Scatter {
    const REGISTERS: u32 = ScatterShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let (round, digit) = (&self.0, thread_idx());
        // SAFETY: the whole block branches alike. The counts were taken with the same digits, so every item has its own
        // position inside the bucket.
        unsafe {
            let Some(share) = round.share() else { return };
            let (split, hop) = (&share.split, round.route.hop(round.stage, round.last_stage));

            // Thread `d` finds where digit `d` starts.
            let len = round.sum_before(split, split.sections);
            let start = split.bucket.start + exclusive_sum(len, Shared::new(0));
            let child =
                round.children.at(u64::from(share.owner) * u64::from(round.stride)).near(digit.min(round.stride - 1));
            let (low, high) = Bucket::codes(child);
            if share.first == 0 && digit < split.fan {
                child.cast().store([start, len]);
            }

            let codes_give_keys = !T::PRESENT && order.key_of(O::Code::ZERO).is_some();
            if !sync_threads_or(!codes_give_keys || (len > 0 && low != high)) {
                return fill(order, round, &hop, &share, start + len, O::Code::truncate(low));
            }
            let tables = Self::table_bytes(block_dim(), size_of::<O::Key>() as u32);
            let mover = Mover::<O, T> {
                order,
                hop: &hop,
                round,
                share: &share,
                start,
                counters: Shared::new(Self::table_bytes(0, size_of::<O::Key>() as u32)),
                bases: Shared::new(Self::BASES),
                tile: Tile::new(tables),
            };
            round.with_digits(&share, Shared::new(Self::SPLITTERS), mover);
        }
    }
}

/// Writes the block's sections of the output from the counts alone, where each digit stands for one key. Thread `d` brings
/// the end of digit `d` and its code.
#[inline(always)]
unsafe fn fill<O: RadixOrder>(order: &O, round: &Round, hop: &Hop, share: &Share, end: u64, code: O::Code) {
    let (ends, codes) = (Shared::<u64>::new(Scatter::BASES), Shared::<O::Code>::new(Scatter::SPLITTERS));
    // SAFETY: the last digit ends with the bucket, and the barrier follows the writing of the tables.
    unsafe {
        if thread_idx() < FAN {
            ends.at(thread_idx()).store(end);
            codes.at(thread_idx()).store(code);
        }
        sync_threads();
        share.for_each_section(round, |_, start, len| {
            let keys = hop.to.keys.cast::<O::Stored>().at(start);
            let (mut digit, mut offset) =
                (partition_point(0, FAN, |digit| ends.at(digit).load() <= start), thread_idx());
            while offset < len {
                let end = (ends.at(digit).load() - start).min(len.into()) as u32;
                let key = order.decode(order.key_of(codes.at(digit).load()).unwrap_unchecked());
                while offset < end {
                    keys.near(offset).store(key);
                    offset += block_dim();
                }
                digit += 1;
            }
        });
    }
}

impl Round {
    /// In thread `d`: the items of digit `d` in the bucket's first `sections` sections.
    #[inline(always)]
    unsafe fn sum_before(&self, split: &Split, sections: u32) -> u64 {
        if thread_idx() >= split.fan || sections == 0 {
            return 0;
        }
        // SAFETY: the caller's sections are the bucket's, and the counts are summed.
        unsafe { self.row(split, thread_idx()).load_number((sections - 1).into(), self.count_bytes) }
    }
}

struct Mover<'a, O: RadixOrder, T> {
    order: &'a O,
    hop: &'a Hop,
    round: &'a Round,
    share: &'a Share,
    /// In thread `d`: where digit `d` starts.
    start: u64,
    /// For each warp and digit: first the count, then the first slot.
    counters: Shared<u32>,
    /// For each digit: the position that slot 0 would go to.
    bases: Shared<u64>,
    tile: Tile<O::Key, T>,
}

impl<O: RadixOrder, T: Tag> DigitWork<O::Code> for Mover<'_, O, T> {
    #[inline(always)]
    unsafe fn run(self, digit_of: impl Fn(O::Code) -> u32 + Copy) {
        let tile_len = block_dim() * Count::<ScatterShape<O, T>>::most().get();
        // SAFETY: the whole block loops alike.
        self.share.for_each_section(self.round, |section, start, len| unsafe {
            let (mut done, mut cursor) = (0, self.round.sum_before(&self.share.split, section));
            while done < len {
                self.move_tile(start + u64::from(done), tile_len.min(len - done), &mut cursor, digit_of);
                done += tile_len;
            }
        });
    }
}

impl<O: RadixOrder, T: Tag> Mover<'_, O, T> {
    /// Moves `len` items from `start`. In thread `d`, `cursor` counts the bucket's earlier items of digit `d`.
    #[inline(always)]
    unsafe fn move_tile(&self, start: u64, len: u32, cursor: &mut u64, digit_of: impl Fn(O::Code) -> u32) {
        let (order, hop, tile, count) = (self.order, self.hop, self.tile, Count::<ScatterShape<O, T>>::most());
        let my_counters = self.counters.at(warp_id() * FAN);
        let span = || Span::new(start, len, thread_idx(), count);
        // SAFETY: the whole block is here. Ranks give each item its own slot, and barriers part the phases.
        unsafe {
            // Rank each item among those of its warp and digit. Spare slots repeat the last item, and rank after it.
            let input = span();
            let loaded = load_items::<O, T, _>(hop, count, |step| input.source(hop, step));
            (0..FAN / WARP).for_each(|step| my_counters.at(step * WARP + lane_id()).store(0));
            warp::sync_warp();
            let mut items = Registers::<_, ScatterShape<O, T>>::zeroed();
            let mut needs_order = T::PRESENT || len < block_dim() * count.get();
            let mut ranks = Registers::from_fn(count, |step| {
                let key = pin(order.encode(loaded.get(step).key));
                items.set(step, Item { key, tag: loaded.get(step).tag });
                needs_order |= order.may_tie_with_other_bits(&key);
                let digit = digit_of(order.code(&key));
                opaque(if input.place(step).valid { digit } else { FAN - 1 })
            });
            let is_crowded = warp::ballot(ranks.get(0) == warp::shuffle(ranks.get(0), 0)).count_ones() >= CROWDED_LANES;
            // A digit and its rank share a register.
            if T::PRESENT || warp::any(needs_order) || is_crowded {
                count.for_each(|step| {
                    ranks.set(step, opaque(ranks.get(step) + FAN * stable_rank(my_counters, ranks.get(step))))
                });
            } else {
                count.for_each(|step| {
                    ranks.set(step, opaque(ranks.get(step) + FAN * my_counters.at(ranks.get(step)).atomic_add(1)))
                });
            }
            sync_threads();
            self.place_digits(cursor);
            count.for_each(|step| {
                let ranked = ranks.get(step);
                tile.at(my_counters.at(ranked % FAN).load() + ranked / FAN).put(items.get(step));
            });
            sync_threads();

            let output = span();
            let place = |step: u32| {
                let place = output.place(step);
                let base = self.bases.at(digit_of(order.code(&tile.at(place.slot).load_head()))).load();
                Place { position: base.wrapping_add(place.slot.into()), ..place }
            };
            store_tile(order, hop, tile, count, place, |place, tag| hop.value_from(place, tag));
        }
    }

    /// Turns the warps' counts into slots, and sets the bases. Ends with a barrier.
    #[inline(always)]
    unsafe fn place_digits(&self, cursor: &mut u64) {
        let (digit, warps) = (opaque(thread_idx()), if thread_idx() < FAN { block_dim() / WARP } else { 0 });
        let counter = |warp: u32| self.counters.at(warp * FAN + digit);
        // SAFETY: the whole block is here, after a barrier, and each digit has one thread.
        unsafe {
            // Blocks have a multiple of eight warps, and eight loads at once hide each other's latency.
            let eight =
                |first: u32| -> [u32; 8] { core::array::from_fn(|warp| counter(8 * first + warp as u32).load()) };
            let total: u32 = (0..warps / 8).map(eight).map(|counts| (0..8).map(|warp| counts[warp]).sum::<u32>()).sum();
            let mut slot = exclusive_sum(total, Shared::new(0));
            if digit < FAN {
                self.bases.at(digit).store((self.start + *cursor).wrapping_sub(slot.into()));
                *cursor += u64::from(total);
            }
            for first in 0..warps / 8 {
                let counts = eight(first);
                for warp in 0..8 {
                    counter(8 * first + warp as u32).store(slot);
                    slot += counts[warp];
                }
            }
            sync_threads();
        }
    }
}

/// Counts each lane's digit, and returns its rank, which rises with the lane.
#[inline(always)]
unsafe fn stable_rank(counters: Shared<u32>, digit: u32) -> u32 {
    // SAFETY: all lanes are here, and the counters are the warp's own.
    unsafe {
        // One vote a bit beats `match`, whose time grows with the number of distinct values.
        let mut peers = u32::MAX;
        for bit in 0..FAN.ilog2() {
            let is_set = digit >> bit & 1 == 1;
            let votes = warp::ballot(is_set);
            peers &= if is_set { votes } else { !votes };
        }
        warp::take_tickets(counters.at(digit), peers)
    }
}
