//! Moves each chunk's items to their digits' buckets, a tile at a time. Tiles are ordered by digit on chip first, so
//! that the stores come in runs.

use super::round::{Chunk, DigitWork};
use super::tuning::ScatterShape;
use super::{Bucket, FAN, Round};
use crate::block::{Hop, Place, Span, exclusive_sum, load_items, store_tile};
use crate::entry::{Kernel, Run};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Item, Registers, Shaped, Tag, Tile};

/// If this many lanes share a digit, their atomics would queue for longer than voting takes.
const CROWDED_LANES: u32 = 8;

/// Writes the round's output and the children's positions. Each chunk has a block with [`Self::table_bytes`] of shared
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
            let Some(chunk) = round.chunk() else { return };
            let (split, hop) = (&chunk.split, round.route.hop(round.stage, round.last_stage));

            // Thread `d` finds where digit `d` starts in the bucket, and where this chunk's part of it does.
            let sum_before = |chunk: u32| {
                if digit < split.fan && chunk > 0 { round.row(split, digit).near(chunk - 1).load() } else { 0 }
            };
            let (len, before) = (sum_before(split.chunks), sum_before(chunk.index));
            let start = split.bucket.start + exclusive_sum(len, Shared::new(0));
            let child =
                round.children.at(u64::from(chunk.owner) * u64::from(round.stride)).near(digit.min(round.stride - 1));
            let (low, high) = Bucket::codes(child);
            if chunk.index == 0 && digit < split.fan {
                child.cast().store([start, len]);
            }

            let may_reorder_ties = !T::PRESENT && order.key_of(O::Code::ZERO).is_some();
            if !sync_threads_or(!may_reorder_ties || (len > 0 && low != high)) {
                return fill(order, &hop, &chunk, start + len, O::Code::truncate(low));
            }
            let tables = Self::table_bytes(block_dim(), size_of::<O::Key>() as u32);
            let mover = Mover::<O, T> {
                order,
                hop: &hop,
                chunk: &chunk,
                may_reorder_ties,
                cursor: start + before,
                counters: Shared::new(Self::table_bytes(0, size_of::<O::Key>() as u32)),
                bases: Shared::new(Self::BASES),
                tile: Tile::new(tables),
            };
            round.with_digits(&chunk, Shared::new(Self::SPLITTERS), mover);
        }
    }
}

/// Writes the chunk's part of the output from the counts alone, where each digit stands for one key. Thread `d` brings
/// the end of digit `d` and its code.
#[inline(always)]
unsafe fn fill<O: RadixOrder>(order: &O, hop: &Hop, chunk: &Chunk, end: u64, code: O::Code) {
    let (ends, codes) = (Shared::<u64>::new(Scatter::BASES), Shared::<O::Code>::new(Scatter::SPLITTERS));
    // SAFETY: the last digit ends with the bucket, and the barrier follows the writing of the tables.
    unsafe {
        if thread_idx() < FAN {
            ends.at(thread_idx()).store(end);
            codes.at(thread_idx()).store(code);
        }
        sync_threads();
        let keys = hop.to.keys.cast::<O::Stored>().at(chunk.start);
        let (mut digit, mut offset) =
            (crate::thread::partition_point(0, FAN, |digit| ends.at(digit).load() <= chunk.start), thread_idx());
        while offset < chunk.len as u32 {
            let end = (ends.at(digit).load() - chunk.start).min(chunk.len) as u32;
            let key = order.decode(order.key_of(codes.at(digit).load()).unwrap_unchecked());
            while offset < end {
                keys.near(offset).store(key);
                offset += block_dim();
            }
            digit += 1;
        }
    }
}

struct Mover<'a, O: RadixOrder, T> {
    order: &'a O,
    hop: &'a Hop,
    chunk: &'a Chunk,
    may_reorder_ties: bool,
    /// In thread `d`: where the next item of digit `d` goes.
    cursor: u64,
    /// For each warp and digit: first the count, then the first slot.
    counters: Shared<u32>,
    /// For each digit: the position that slot 0 would go to.
    bases: Shared<u64>,
    tile: Tile<O::Key, T>,
}

impl<O: RadixOrder, T: Tag> DigitWork<O::Code> for Mover<'_, O, T> {
    #[inline(always)]
    unsafe fn run(mut self, digit_of: impl Fn(O::Code) -> u32 + Copy) {
        let (order, hop, chunk, tile, count) =
            (self.order, self.hop, self.chunk, self.tile, Count::<ScatterShape<O, T>>::most());
        let my_counters = self.counters.at(warp_id() * FAN);
        let (mut done, tile_len) = (0, block_dim() * count.get());
        // SAFETY: the whole block loops alike. Ranks give each item its own slot, and barriers part the phases.
        unsafe {
            while done < chunk.len as u32 {
                let len = tile_len.min(chunk.len as u32 - done);
                let span =
                    || Span::new(chunk.split.bucket.start, chunk.start + u64::from(done), len, thread_idx(), count);

                // Rank each item among those of its warp and digit. Spare slots repeat the last item, and rank after it.
                let input = span();
                let loaded = load_items::<O, T, _>(hop, count, |step| input.place(step).source(hop));
                (0..FAN / WARP).for_each(|step| my_counters.at(step * WARP + lane_id()).store(0));
                warp::sync_warp();
                let digit_at = |step: u32| {
                    if input.place(step).valid {
                        digit_of(order.code(&order.encode(loaded.get(step).key)))
                    } else {
                        FAN - 1
                    }
                };
                let first = digit_at(0);
                let is_crowded = warp::ballot(first == warp::shuffle(first, 0)).count_ones() >= CROWDED_LANES;
                let ranks = match self.may_reorder_ties && len == tile_len && !is_crowded {
                    true => Registers::from_fn(count, |step| {
                        with_rank(digit_at(step), |digit| my_counters.at(digit).atomic_add(1))
                    }),
                    false => Registers::from_fn(count, |step| {
                        with_rank(digit_at(step), |digit| stable_rank(my_counters, digit))
                    }),
                };
                sync_threads();
                self.place_digits();
                count.for_each(|step| {
                    let (Item { key, tag }, ranked) = (loaded.get(step), ranks.get(step));
                    tile.at(my_counters.at(ranked % FAN).load() + ranked / FAN)
                        .put(Item { key: order.encode(key), tag });
                });
                sync_threads();

                let output = span();
                let place = |step: u32| {
                    let place = output.place(step);
                    let base = self.bases.at(digit_of(order.code(&tile.at(place.slot).load_head()))).load();
                    Place { position: base.wrapping_add(place.slot.into()), ..place }
                };
                store_tile(order, hop, tile, count, place, |place, tag| hop.value_from(place, tag));
                done += len;
            }
        }
    }
}

impl<O: RadixOrder, T: Tag> Mover<'_, O, T> {
    /// Turns the warps' counts into slots, and sets the bases. Ends with a barrier.
    #[inline(always)]
    unsafe fn place_digits(&mut self) {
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
                self.bases.at(digit).store(self.cursor.wrapping_sub(slot.into()));
                self.cursor += u64::from(total);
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

/// A digit and its rank in one register.
#[inline(always)]
fn with_rank(digit: u32, rank: impl Fn(u32) -> u32) -> u32 {
    rank(digit) * FAN + digit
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
