//! The final step of a top-k. A block's [list](super::shortlist) has the wanted items and a few more. The block finds
//! the rank of each item in the list, and writes the wanted ones to those places of the output.
//!
//! The method is a bucket sort. The items are counted into bins of equal width. An item's rank is the start of its bin,
//! plus the number of items in that bin which come before it:
//!
//! ```text
//! listed codes    31 12 35 17 11
//! bins of ten     (12 17 11) (31 35)      which start at 0 and 3
//! ranks           3  1  4  2  0
//! ```
//!
//! If a bin has too many items, the list is merge sorted instead. A very short list is ranked by comparing all pairs.

use core::marker::PhantomData;

use super::destination::Destination;
use super::histogram::Window;
use super::ranked::{ByRank, Ranked};
use super::shortlist::{hull, list, list_end};
use super::team::find_room;
use super::tuning::CandidateShape;
use crate::block::exclusive_sum;
use crate::group::{Group, group_merge_sort};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, for_each_in_block, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Global, Shared, add_if, highest_bit, keep_loop_rolled, opaque, reciprocal};
use crate::thread::Count;

/// All pairs are compared if each thread then makes at most this many comparisons.
const FEW: u32 = WARP;

const BINS_PER_THREAD: usize = 4;

/// With more items than this in a bin, comparing all of its pairs is too expensive, and the list is merge sorted.
const CROWDED: u32 = 96;

/// Shared memory for a block that ranks a list of this `capacity`. After the list come four zeros, which serve as the
/// end of the bin before the first, then the bins, and then the items' `u16` slot numbers, grouped by bin. Before those
/// numbers are written, [`hull`] uses their space for a window of each warp.
pub const fn shared_bytes(threads: u32, capacity: u32, item_bytes: u32) -> u32 {
    let for_windows = threads / WARP * size_of::<Window<u128>>() as u32;
    let for_slots = if 2 * capacity > for_windows { 2 * capacity } else { for_windows };
    list_end(capacity, item_bytes) + 4 * BINS_PER_THREAD as u32 * (1 + threads) + for_slots
}

/// Describes the contents of a block's list.
#[derive(Clone, Copy)]
pub struct Listed {
    /// The number of items in the list.
    pub len: u32,
    /// The list's capacity: below 2^16, and no more than the block can merge sort.
    pub capacity: u32,
    /// If many items tie for the greatest code, a bound on their indices, by which they are spread over the bins.
    /// Otherwise `u32::MAX`. It only affects the speed.
    pub last_tie: u32,
    /// This many of the least items are not written.
    pub skipped: u32,
}

/// The input and the output of one selection: a row, a piece of a row, or a row's candidates.
#[derive(Clone, Copy)]
pub struct TopTask<Stored> {
    pub keys: Global<Stored>,
    /// The keys' indices in their row, or null to count from `first_index`.
    pub indices: Global<u32>,
    pub first_index: u32,
    pub len: u32,
    /// How many items are wanted.
    pub kept: u32,
    pub to: Destination,
    /// The number of places at the destination. Those from `kept` on get blanks.
    pub places: u32,
}

/// Maps an item to a bin, so that bins never fall as ranks rise. The index counts as a fraction of a code, so that ties
/// spread over several bins too.
#[derive(Clone, Copy)]
struct Binning<B> {
    window: Window<B>,
    per_index: f32,
    per_code: f32,
    /// The items with the greatest code, which often tie in large numbers, have the bins from this one on.
    first_for_last: f32,
    per_last_index: f32,
    last_bin: f32,
}

impl<B: Bits> Binning<B> {
    /// For items with codes in a `window`, and indices below `len`.
    #[inline(always)]
    fn new(window: Window<B>, len: u32, last_tie: u32) -> Self {
        /// Below one by more than any rounding error here, so that a scaled value stays below the start of the next
        /// range.
        const ALMOST: f32 = 0.999;
        let bins = (BINS_PER_THREAD as u32 * block_dim()) as f32;
        let for_each_code = bins * reciprocal(window.span().magnitude() + B::UNIT);
        let for_last = (for_each_code * B::UNIT).max(if last_tie < len { bins / 2.0 } else { 1.0 }).min(bins);
        Self {
            window,
            per_index: ALMOST * B::UNIT * reciprocal(len as f32),
            per_code: ALMOST * (bins - for_last).max(0.0) * reciprocal(window.span().magnitude().max(B::UNIT)),
            first_for_last: bins - for_last,
            per_last_index: ALMOST * for_last * reciprocal(last_tie.min(len).max(1) as f32),
            last_bin: bins - 1.0,
        }
    }

    #[inline(always)]
    fn of(self, Ranked { index, code }: Ranked<B>) -> u32 {
        let bin = if code == self.window.high {
            self.first_for_last + index as f32 * self.per_last_index
        } else {
            (code.wrapping_sub(self.window.low).magnitude() + index as f32 * self.per_index) * self.per_code
        };
        // SAFETY: no term is negative, and `min` returns at most the last bin, so the value fits a `u32`.
        unsafe { bin.min(self.last_bin).to_int_unchecked() }
    }
}

/// For each `write` method: all threads of the block call it, after a barrier that follows the filling of the list. The
/// list has all wanted items.
impl<Stored: Copy> TopTask<Stored> {
    /// Writes the wanted items in order.
    #[inline(always)]
    pub unsafe fn write_least<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: Listed) {
        // SAFETY: the list's length and the result of `write_by_bins` are uniform across the block. No two items have
        // the same rank, so each place has one writer.
        unsafe {
            if listed.len * listed.len.next_power_of_two() <= FEW * block_dim() {
                self.write_by_comparing(order, listed);
            } else if !self.write_by_bins(order, listed) {
                self.write_by_merging(order, listed);
            }
        }
    }

    /// Ranks by comparing all pairs. Each item gets a power of two lanes, which divide the other items among them.
    #[inline(always)]
    unsafe fn write_by_comparing<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: Listed) {
        let len = listed.len;
        let log = (highest_bit(block_dim()) - len.next_power_of_two().ilog2()).min(WARP.ilog2());
        let (slot, member) = (thread_idx() >> log, thread_idx() & ((1 << log) - 1));
        // SAFETY: the early return is uniform across a warp, so all lanes take part in the reduction. Every slot that
        // is read is below `len`.
        unsafe {
            if (thread_idx() - lane_id()) >> log >= len {
                return;
            }
            let item = list().at(slot.min(len - 1)).load();
            let other = |turn: u32| member + (turn << log);
            let turns = (len + (1 << log) - 1 - member) >> log;
            let before = if turns > 0 { count_before(item, 0, turns, other) } else { 0 };
            let rank = warp::reduce(before, 1 << log, |a, b| a + b);
            if member == 0 && slot < len {
                self.put_if_wanted(order, listed, rank, item);
            }
        }
    }

    /// Ranks by bucket sort. If a bin with wanted items has more than [`CROWDED`], it writes nothing and returns false.
    #[inline(always)]
    unsafe fn write_by_bins<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: Listed) -> bool {
        let zeros =
            Shared::<[u32; BINS_PER_THREAD]>::at_offset(list_end(listed.capacity, size_of::<Ranked<O::Code>>() as u32));
        let mine = zeros.at(1 + thread_idx());
        let bins = zeros.at(1).cast::<u32>();
        let slots = zeros.at(1 + block_dim()).cast::<u16>();
        let item = |slot: u32| list::<O::Code>().at(slot);
        // SAFETY: all threads of the block call this. Barriers separate clearing the bins, counting, the prefix sum,
        // scattering the slot numbers and reading them. A bin that isn't the thread's own is changed only by atomics.
        // The counts add up to the list's length, so each scattered place is below it.
        unsafe {
            let mut window = Window::EMPTY;
            for_each_in_block(listed.len, |slot| window = window.hull(Window::of(item(slot).load().code)));
            mine.store([0; _]);
            if thread_idx() == 0 {
                zeros.store([0; _]);
            }
            let binning = Binning::new(hull(window, slots.cast()), self.len, listed.last_tie);
            for_each_in_block(listed.len, |slot| bins.at(binning.of(item(slot).load())).increment());
            sync_threads();

            let mut counts = mine.load();
            let mut start = exclusive_sum((0..BINS_PER_THREAD).map(|bin| counts[bin]).sum(), find_room().cast());
            let mut is_crowded = false;
            for bin in 0..BINS_PER_THREAD {
                is_crowded |= (counts[bin] > CROWDED) & (start < self.kept);
                start += core::mem::replace(&mut counts[bin], start);
            }
            mine.store(counts);
            if sync_threads_or(is_crowded) {
                return false;
            }
            for_each_in_block(listed.len, |slot| {
                slots.at(bins.at(binning.of(item(slot).load())).atomic_add(1)).store(slot as u16)
            });
            sync_threads();

            // The scatter has advanced each bin's offset to its end, so a bin starts at the previous bin's offset.
            let slot_at = |place: u32| u32::from(slots.at(place).load());
            let mut place = thread_idx();
            while place < listed.len {
                let item = item(slot_at(place)).load();
                let bin = bins.at(binning.of(item));
                let start = bin.previous().load();
                if start >= self.kept {
                    break;
                }
                self.put_if_wanted(order, listed, start + count_before(item, start, bin.load(), slot_at), item);
                place += block_dim();
            }
            true
        }
    }

    /// Ranks by merge sorting the list in place.
    #[inline(always)]
    unsafe fn write_by_merging<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: Listed) {
        let len = listed.len;
        let count = Count::<CandidateShape<O::Code>>::covering(len, block_dim());
        let mut group = Group::of_block();
        group.width = len.div_ceil(count.get());
        // SAFETY: `list_end` leaves room for the padding that the sort may read past `len`, and the barrier separates
        // writing the padding from the sort. The sort ends with a barrier, and `kept` is at most `len`.
        unsafe {
            if thread_idx() <= Count::<CandidateShape<O::Code>>::most().get() {
                list().at(len + thread_idx()).store(Ranked::<O::Code>::NONE);
            }
            sync_threads();
            let by_rank = ByRank::<O::Code>(PhantomData);
            group_merge_sort::<_, (), _>(&by_rank, group, list::<O::Code>().cast(), len, count, false);
            for_each_in_block(self.kept, |rank| self.put_if_wanted(order, listed, rank, list().at(rank).load()));
        }
    }

    /// Writes the item if its `rank` is wanted. No other thread calls this with the same rank.
    #[inline(always)]
    unsafe fn put_if_wanted<O: RadixOrder<Stored = Stored>>(
        &self,
        order: &O,
        listed: Listed,
        rank: u32,
        item: Ranked<O::Code>,
    ) {
        if (listed.skipped..self.kept).contains(&rank) {
            // SAFETY: the destination has a place for each rank in `skipped..kept`, and only this thread has this rank.
            unsafe { self.put(order, rank - listed.skipped, item) };
        }
    }

    /// Writes an item, whose index is its position among the task's keys. Only this thread writes that `place`. The key
    /// is decoded from the code if only one bit pattern has that code, and is otherwise read again.
    #[inline(always)]
    pub unsafe fn put<O: RadixOrder<Stored = Stored>>(&self, order: &O, place: u32, item: Ranked<O::Code>) {
        let Ranked { index: position, code } = item;
        // SAFETY: the position is below the length, and the destination has the wanted places.
        unsafe {
            let key = match order.only_key_with(code) {
                Some(key) => order.decode(key),
                None => self.keys.near(position).load(),
            };
            let index =
                if self.indices.is_null() { self.first_index + position } else { self.indices.near(position).load() };
            self.to.put(place, key, index.into());
        }
    }
}

/// Counts the list's items that come before `item`, among those in `slot(first)` to `slot(end - 1)`. The range is not
/// empty.
#[inline(always)]
unsafe fn count_before<B: Bits>(item: Ranked<B>, mut first: u32, end: u32, slot: impl Fn(u32) -> u32) -> u32 {
    let mut before = 0;
    // Each iteration takes two items, so that their loads overlap.
    loop {
        keep_loop_rolled();
        // SAFETY: both arguments of `slot` are below `end`, so they give filled slots. No thread is writing the list.
        let [one, next] = unsafe { [list().at(slot(first)).load(), list().at(slot((first + 1).min(end - 1))).load()] };
        before = add_if(before, Ranked::is_before(one, item), 1);
        before = add_if(before, Ranked::is_before(next, item) & (first + 1 < end), 1);
        first = opaque(first + 2);
        if first >= end {
            return before;
        }
    }
}
