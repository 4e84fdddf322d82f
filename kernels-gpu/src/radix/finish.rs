//! Sorts a bucket that fits a block: count into about one bin an item, then rank each item among its few neighbours.

use super::Buckets;
use super::digit::Scale;
use super::tuning::FinishShape;
use crate::block::{Place, Range, Route, Span, block_range, exclusive_sum, store_tile};
use crate::entry::{Kernel, Run};
use crate::group::{Group, group_merge_sort};
use crate::merge_sort::TileList;
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, block_idx, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{lane_id, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Registers, Shaped, Tag, Tile};

// An item's mark is one word: its bin, then the next few bits of its place in the range, then its slot. So marks compare
// as their items do, stably, except where they agree in all but the slot.
const SLOT_BITS: u32 = 13;
const FINE_BITS: u32 = 5;
const BIN_SHIFT: u32 = SLOT_BITS + FINE_BITS;

/// With more items than this in a bin, merging is faster.
const MOST_IN_A_BIN: u32 = 16;

/// Sorts each bucket that fits, and lists the tiles of the others. Each has a block with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FinishBuckets {
    /// The arrays.
    pub route: Route,
    /// The buckets.
    pub buckets: Buckets,
    /// Where longer buckets go.
    pub tiles: TileList,
    /// The longest bucket that fits: a count of the shape for each thread, and below 8,192.
    pub capacity: u32,
    /// Whether the input is the output, so that a bucket of ties needs no work.
    pub in_place: u32,
}

impl FinishBuckets {
    const COUNTERS: u32 = 1024;

    /// Words of counters for each thread, each with two bins. The number is odd, for the banks' sake.
    #[inline(always)]
    const fn counter_words(items: u32) -> u32 {
        items.div_ceil(2) | 1
    }

    #[inline(always)]
    const fn marks_offset(threads: u32, items: u32) -> u32 {
        Self::COUNTERS + 4 * threads * Self::counter_words(items)
    }

    #[inline(always)]
    const fn tile_offset(threads: u32, items: u32) -> u32 {
        Self::marks_offset(threads, items) + 4 * (threads * items + 2 * MOST_IN_A_BIN)
    }

    /// Shared memory for a block whose threads have up to `items` items each.
    pub const fn shared_bytes(threads: u32, items: u32, item_bytes: u32) -> u32 {
        Self::tile_offset(threads, items) + (threads * items + 1) * item_bytes
    }
}

impl Kernel for FinishBuckets {
    const NAME: &str = "finish_buckets";
}

impl<O: RadixOrder, T: Tag> Run<O, T> for FinishBuckets {
    const REGISTERS: u32 = FinishShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let (block, hop) = (Group::of_block(), self.route.hop(0, 0));
        // SAFETY: the whole block branches alike, and only it touches the bucket. Barriers part the phases.
        unsafe {
            let bucket = self.buckets.get(order, block_idx());
            let all_tie = bucket.low == bucket.high;
            if bucket.len == 0 || (all_tie && self.in_place != 0) {
                return;
            }
            if bucket.len > self.capacity.into() {
                if warp_id() == 0 {
                    self.tiles.append(
                        Range { start: bucket.start, len: if lane_id() == 0 { bucket.len } else { 0 } },
                        all_tie,
                    );
                }
                return;
            }

            let (len, count) =
                (bucket.len as u32, Count::<FinishShape<O, T>>::covering(bucket.len as u32, block.width));
            let span = || Span::new(bucket.start, len, block.rank, count);
            let sorter = Sorter::<O, T> {
                order,
                len,
                counters: Shared::new(Self::COUNTERS),
                marks: Shared::<u32>::new(Self::marks_offset(block.width, count.get())).at(MOST_IN_A_BIN),
                tile: Tile::new(Self::tile_offset(block.width, count.get())),
            };
            let unusual = span().load(order, &hop, sorter.tile, count);
            match sorter.mark(span(), count) {
                Marks::Binned(binning) => {
                    let output = span();
                    let place = |step: u32| {
                        let place = output.place(step);
                        let (slot, rank) = sorter.settle(place.offset, binning);
                        Place { slot, position: bucket.start + u64::from(rank), ..place }
                    };
                    return store_tile(order, &hop, sorter.tile, count, place, |place, tag| hop.value_from(place, tag));
                }
                Marks::Crowded => group_merge_sort(
                    order,
                    block,
                    sorter.tile,
                    len,
                    count,
                    block.finish_load(order, sorter.tile, count, unusual),
                ),
                Marks::AllTie => {}
            }
            span().store(order, &hop, sorter.tile, count);
        }
    }
}

enum Marks {
    /// The marks lie bin by bin.
    Binned(Binning),
    Crowded,
    AllTie,
}

/// How much is left to do within a bin.
#[derive(Clone, Copy, PartialEq)]
enum Binning {
    /// Nothing: its items are the same bits.
    Identical,
    /// Comparing marks.
    Exact,
    /// That, and comparing keys where marks agree in all but the slot.
    Rough,
}

struct Sorter<'a, O: RadixOrder, T> {
    order: &'a O,
    len: u32,
    counters: Shared<u32>,
    /// Has [`MOST_IN_A_BIN`] sentinels on each side.
    marks: Shared<u32>,
    tile: Tile<O::Key, T>,
}

impl<O: RadixOrder, T: Tag> Sorter<'_, O, T> {
    /// Makes the marks of the items that this thread just loaded. Ends with a barrier.
    #[inline(always)]
    unsafe fn mark(&self, span: Span, count: Count<FinishShape<O, T>>) -> Marks {
        let words = FinishBuckets::counter_words(count.get());
        let (mine, counter) =
            (self.counters.at(thread_idx() * words), |mark: u32| self.counters.at(mark >> (BIN_SHIFT + 1)));
        let half = |mark: u32| 16 * (mark >> BIN_SHIFT & 1);
        // SAFETY: bins are below twice the number of words, and no count passes 16 bits. Barriers part the phases.
        unsafe {
            let codes = Registers::from_fn(count, |step| self.order.code(&self.tile.at(span.slot(step)).load_head()));
            let (mut low, mut high) = (codes.get(0), codes.get(0));
            count.for_each(|step| (low, high) = (low.min(codes.get(step)), high.max(codes.get(step))));
            (0..words).for_each(|word| mine.at(word).store(0));
            let (low, high) = block_range(low, high, Shared::new(0));
            if low == high {
                return Marks::AllTie;
            }

            // Bin 0 stays empty, so that no mark is like a sentinel.
            let places = (2 * words * block_dim() - 1) << FINE_BITS;
            let scale = Scale::new(low, high, places);
            let marks = Registers::from_fn(count, |step| {
                (scale.of_inner(codes.get(step)) << SLOT_BITS) + (1 << BIN_SHIFT) + span.slot(step)
            });
            count.for_each(|step| {
                _ = span.place(step).valid.then(|| counter(marks.get(step)).atomic_add(1 << half(marks.get(step))))
            });
            sync_threads();

            let (mut total, mut fullest) = (0, 0);
            for word in 0..words {
                let pair = mine.at(word).load();
                (total, fullest) = (total + (pair & 0xFFFF) + (pair >> 16), fullest.max(pair & 0xFFFF).max(pair >> 16));
            }
            let mut start = exclusive_sum(total, Shared::new(512));
            for word in 0..words {
                let pair = mine.at(word).load();
                mine.at(word).store(start | (start + (pair & 0xFFFF)) << 16);
                start += (pair & 0xFFFF) + (pair >> 16);
            }
            let binning = match high.wrapping_sub(low).widen() {
                range if range < (places >> FINE_BITS).into() && !T::PRESENT && self.order.key_of(low).is_some() => {
                    Binning::Identical
                }
                range if range < places.into() => Binning::Exact,
                _ => Binning::Rough,
            };
            if sync_threads_or(fullest > MOST_IN_A_BIN && binning != Binning::Identical) {
                return Marks::Crowded;
            }

            count.for_each(|step| {
                if span.place(step).valid {
                    let mark = marks.get(step);
                    self.marks.at(counter(mark).atomic_add(1 << half(mark)) >> half(mark) & 0xFFFF).store(mark);
                }
            });
            if thread_idx() < MOST_IN_A_BIN {
                self.marks.at(!thread_idx()).store(0);
                self.marks.at(self.len + thread_idx()).store(u32::MAX);
            }
            sync_threads();
            Marks::Binned(binning)
        }
    }

    /// The slot and the final rank of the item whose mark lies at `index`.
    #[inline(always)]
    unsafe fn settle(&self, index: u32, binning: Binning) -> (u32, u32) {
        let here = self.marks.at(opaque(index));
        let slot_of = |mark: u32| mark & ((1 << SLOT_BITS) - 1);
        // SAFETY: no bin is wider than the sentinels, and a barrier follows the writing of marks and items.
        unsafe {
            // Marks of other bins are already on the right side, so only the end of the search needs the bin.
            let (mark, mut rank, mut nearest, mut distance) = (here.load(), index, u32::MAX, 0u32);
            if binning == Binning::Identical {
                return (slot_of(mark), rank);
            }
            loop {
                let mut outermost = 0;
                for _ in 0..2 {
                    distance += 1;
                    let (before, after) = (here.at(distance.wrapping_neg()).load(), here.at(distance).load());
                    rank = rank + u32::from(after < mark) - u32::from(before > mark);
                    outermost = (before ^ mark).min(after ^ mark);
                    nearest = nearest.min(outermost);
                }
                if outermost >> BIN_SHIFT != 0 {
                    break;
                }
            }

            if nearest >> SLOT_BITS == 0 && binning == Binning::Rough {
                let code = |mark: u32| self.order.code(&self.tile.at(slot_of(mark)).load_head());
                let (mine, mut offset) = (code(mark), 1u32.wrapping_sub(distance));
                while offset != distance {
                    let other = here.at(offset).load();
                    if (other ^ mark) >> SLOT_BITS == 0 && code(other) != mine {
                        rank = rank + u32::from(code(other) < mine) - u32::from(other < mark);
                    }
                    offset = offset.wrapping_add(1);
                }
            }
            (slot_of(mark), rank)
        }
    }
}
