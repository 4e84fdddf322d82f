//! Radix selection in a piece of a row that one block holds in registers.

use super::tuning::SelectShape;
use crate::block::{Arrays, Span, exclusive_sum};
use crate::entry::{Kernel, Run};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Global, Shared};
use crate::thread::{Count, Registers, Shaped};

const DIGIT_BITS: u32 = 8;
const DIGITS: u32 = 1 << DIGIT_BITS;
const DIGITS_PER_LANE: usize = (DIGITS / WARP) as usize;

// Offsets in shared memory, after the room for a sum.
/// Three sets of counters take turns: while one counts, the last is still read and the next is zeroed.
const COUNTERS: u32 = 128;
/// For each item of the output: its offset in the piece.
const SOURCES: u32 = COUNTERS + 3 * 4 * DIGITS;

/// Items that a thread has in flight to the output.
const BATCH: usize = 4;

/// Partitions each piece of each row around its item of some rank: lesser items, ties, then greater items, each in their
/// old order. Each piece has a block with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Select {
    /// The keys, and their indices as `u32`, or null to count from the start of each row.
    pub from: Arrays,
    /// The keys and the indices. Either may be null. Pieces lie end to end there too.
    pub to: Arrays,
    /// A row's length in the input, at most 2^32.
    pub len: u64,
    /// Its length in the output.
    pub len_out: u64,
    /// The size of an index there.
    pub index_bytes: u32,
    /// Pieces in a row.
    pub pieces: u32,
    /// The length of all but the last, at most 2^15.
    pub piece_len: u32,
    /// The rank, from 0.
    pub rank: u32,
    /// The most items that are written for each piece. If they end with that rank, they are only the least ones, and
    /// just ties are in order.
    pub keep: u32,
}

impl Select {
    /// Shared memory for a block.
    pub const fn shared_bytes(keep: u32) -> u32 {
        SOURCES + 2 * keep
    }
}

/// A range of codes that holds the item of the wanted rank.
struct Pivot<B> {
    low: B,
    high: B,
    /// Items below it.
    below: u32,
    /// Items in it.
    within: u32,
}

impl Kernel for Select {
    const NAME: &str = "select";
}

impl<O: RadixOrder> Run<O, ()> for Select {
    const REGISTERS: u32 = SelectShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let (row, piece) = (block_idx() / self.pieces.max(1), block_idx() % self.pieces.max(1));
        let (offset, count) =
            (piece * self.piece_len, Count::<SelectShape<O::Code>>::covering(self.piece_len, block_dim()));
        let (start, len) = (
            u64::from(row) * self.len + u64::from(offset),
            (self.len - u64::from(offset)).min(self.piece_len.into()) as u32,
        );
        let (keep, keys) = (self.keep.min(len), self.from.keys.cast::<O::Stored>().at(start));
        // SAFETY: the whole block is here, and reads only its own piece. Spare slots rank last, so none is kept.
        unsafe {
            let span = Span::new(0, len, thread_idx(), count);
            let code = |key: Global<O::Stored>| order.code(&order.encode(key.load()));
            let codes = match span.fills_warp(count) {
                true => Registers::from_fn(count, |step| code(keys.near(span.slot(0)).at((step * WARP).into()))),
                false => Registers::from_fn(count, |step| {
                    let place = span.place(step);
                    code(keys.near(place.offset)) | if place.valid { O::Code::ZERO } else { order.greatest_code() }
                }),
            };
            let rank = self.rank.min(len - 1);
            let pivot = find_pivot(&codes, count, order.greatest_code(), rank, keep == rank + 1 && keep < len);
            list_sources(&codes, count, &pivot, keep);

            let (first_out, mut first) = (u64::from(row) * self.len_out + u64::from(piece * self.keep), thread_idx());
            while first < keep {
                let place = |index: usize| first + index as u32 * block_dim();
                let items: [_; BATCH] = core::array::from_fn(|index| {
                    let source = u32::from(Shared::<u16>::new(SOURCES).at(place(index).min(keep - 1)).load());
                    let given = self.from.values.cast::<u32>().at(start).near(source);
                    (keys.near(source).load(), if self.from.values.is_null() { offset + source } else { given.load() })
                });
                for index in 0..BATCH {
                    if place(index) < keep && !self.to.keys.is_null() {
                        self.to.keys.cast().at(first_out).near(place(index)).store(items[index].0);
                    }
                    if place(index) < keep && self.index_bytes != 0 {
                        self.to.values.store_number(
                            first_out + u64::from(place(index)),
                            self.index_bytes,
                            items[index].1.into(),
                        );
                    }
                }
                first += BATCH as u32 * block_dim();
            }
        }
    }
}

/// Narrows the range a digit at a time, until it has one code or one item. If `may_end_there`, it is enough that the item
/// of this `rank` is the range's greatest.
#[inline(always)]
unsafe fn find_pivot<B: Bits, S: Shaped>(
    codes: &Registers<B, S>,
    count: Count<S>,
    greatest: B,
    rank: u32,
    may_end_there: bool,
) -> Pivot<B> {
    let counters = |set: u32| COUNTERS + set % 3 * 4 * DIGITS;
    let lane_counters = |set: u32| Shared::<[u32; DIGITS_PER_LANE]>::new(counters(set)).at(lane_id());
    let (mut low, mut below, mut shift, mut set) = (B::ZERO, 0, B::BITS - greatest.leading_zeros(), 0);
    // SAFETY: the whole block is here. Every warp finds the same digit, so all loop alike.
    unsafe {
        let zero = |set: u32| _ = (warp_id() == 0).then(|| lane_counters(set).store([0; _]));
        zero(0);
        sync_threads();
        loop {
            shift -= DIGIT_BITS;
            let first = Shared::<u32>::new(counters(set));
            count.for_each(|step| {
                let digit = (codes.get(step) ^ low) >> shift;
                first.at(digit.widen() as u32).increment_if(digit < B::truncate(DIGITS.into()));
            });
            zero(set + 1);
            sync_threads();

            // Each lane looks among its own digits, and the first whose digits reach past the rank tells the others.
            let counts = lane_counters(set).load();
            let total: u32 = (0..DIGITS_PER_LANE).map(|index| counts[index]).sum();
            let end = below + warp::inclusive_sum(total);
            let (mut found, mut before) = ([0; 3], end);
            for index in (0..DIGITS_PER_LANE).rev() {
                let reaches_past = before > rank;
                before -= counts[index];
                found = if reaches_past { [index as u32, before, counts[index]] } else { found };
            }
            let lane = warp::ballot(end > rank).trailing_zeros();
            let [index, before, within] = warp::shuffle(found, lane);
            (low, below) = (low | B::truncate((lane * DIGITS_PER_LANE as u32 + index).into()) << shift, before);
            if shift == 0 || within == 1 || (may_end_there && below + within == rank + 1) {
                return Pivot { low, high: low | !(B::MAX << shift), below, within };
            }
            set += 1;
        }
    }
}

/// Writes the first `keep` entries of the sources. Ends with a barrier.
#[inline(always)]
unsafe fn list_sources<B: Bits, S: Shaped>(codes: &Registers<B, S>, count: Count<S>, pivot: &Pivot<B>, keep: u32) {
    // SAFETY: the whole block is here, and the sums give each item its own entry.
    unsafe {
        let (mut lesser, mut no_greater) = (0, 0);
        count.for_each(|step| {
            lesser |= u32::from(codes.get(step) < pivot.low) << step;
            no_greater |= u32::from(codes.get(step) <= pivot.high) << step;
        });
        // From here, lane `n` has the bits of the 32 consecutive items that the warp loaded at step `n`.
        let (lesser, no_greater) = (warp::transpose_bits(lesser), warp::transpose_bits(no_greater));
        let (ties, greater) = (no_greater & !lesser, if lane_id() < count.get() { !no_greater } else { 0 });
        let first = (warp_id() * count.get() + lane_id()) * WARP;
        let before = exclusive_sum(lesser.count_ones() << 16 | ties.count_ones(), Shared::new(0));
        let (lesser_before, ties_before) = (before >> 16, before & 0xFFFF);

        let list = |mut items: u32, mut entry: u32| {
            while items != 0 && entry < keep {
                Shared::new(SOURCES).at(entry).store((first + items.trailing_zeros()) as u16);
                (items, entry) = (items & (items - 1), entry + 1);
            }
        };
        list(lesser, lesser_before);
        list(ties, pivot.below + ties_before);
        list(greater, pivot.below + pivot.within + first - lesser_before - ties_before);
        sync_threads();
    }
}
