//! The last step of a top-k. A block has [listed](super::shortlist) the wanted items of its keys and a few more. It finds the rank
//! of each, and writes those that are wanted.
//!
//! The items are counted into bins that share their range equally. An item's rank is its bin's start, plus the items of that bin
//! which come before it:
//!
//! ```text
//! listed codes    31 12 35 17 11
//! bins of ten     (12 17 11) (31 35)      which start at 0 and 3
//! ranks           3  1  4  2  0
//! ```
//!
//! If a bin is crowded, the list is merge sorted instead.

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

/// In a short list, each item is compared with all others, as long as a thread then makes at most this many comparisons.
const FEW: u32 = WARP;

const BINS_PER_THREAD: usize = 4;

/// A bin with more items than this is crowded.
const CROWDED: u32 = 96;

/// Shared memory for a block that ranks a list of this `capacity`. After the list come some zeros, the bins, and the items' slots
/// bin by bin. Earlier, the room of those has a window for each warp.
pub const fn shared_bytes(threads: u32, capacity: u32, item_bytes: u32) -> u32 {
    let for_windows = threads / WARP * size_of::<Window<u128>>() as u32;
    let for_slots = if 2 * capacity > for_windows { 2 * capacity } else { for_windows };
    list_end(capacity, item_bytes) + 4 * BINS_PER_THREAD as u32 * (1 + threads) + for_slots
}

/// What a block has listed.
#[derive(Clone, Copy)]
pub struct Listed {
    pub len: u32,
    /// That of the list: below 2^16, and no more than the threads can sort.
    pub capacity: u32,
    /// If many items tie with the last, the greatest index among those, and otherwise the greatest word. It only affects the speed.
    pub last_tie: u32,
    /// So many of the least are not written.
    pub skipped: u32,
}

/// One block's work: a row, a piece of one, or a row's candidates.
#[derive(Clone, Copy)]
pub struct TopTask<Stored> {
    pub keys: Global<Stored>,
    /// Null to count from `first_index`.
    pub indices: Global<u32>,
    pub first_index: u32,
    pub len: u32,
    /// How many items are wanted.
    pub kept: u32,
    pub to: Destination,
    /// The places to write there.
    pub places: u32,
}

/// Gives each item a bin, which rises with its rank. An index counts as a fraction of a code, so that ties spread too.
#[derive(Clone, Copy)]
struct Binning<B> {
    window: Window<B>,
    per_index: f32,
    per_code: f32,
    /// The items with the greatest code have the bins from this one on.
    first_for_last: f32,
    per_last_index: f32,
    last_bin: f32,
}

impl<B: Bits> Binning<B> {
    /// For items with codes in a `window`, and indices below `len`.
    #[inline(always)]
    fn new(window: Window<B>, len: u32, last_tie: u32) -> Self {
        /// Below one by more than any rounding here.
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
        // SAFETY: no term is negative, and the minimum is a bin.
        unsafe { bin.min(self.last_bin).to_int_unchecked() }
    }
}

/// For each method: the whole block calls it, after a barrier. The list has the wanted items.
impl<Stored: Copy> TopTask<Stored> {
    /// Writes the wanted items in order.
    #[inline(always)]
    pub unsafe fn write_least<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: Listed) {
        // SAFETY: the whole block branches alike. Ranks differ, so each place has one writer.
        unsafe {
            if listed.len * listed.len.next_power_of_two() <= FEW * block_dim() {
                self.write_by_comparing(order, listed);
            } else if !self.write_by_bins(order, listed) {
                self.write_by_merging(order, listed);
            }
        }
    }

    /// Each item has a group of lanes, which share the others.
    #[inline(always)]
    unsafe fn write_by_comparing<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: Listed) {
        let len = listed.len;
        let log = (highest_bit(block_dim()) - len.next_power_of_two().ilog2()).min(WARP.ilog2());
        let (slot, member) = (thread_idx() >> log, thread_idx() & ((1 << log) - 1));
        // SAFETY: whole warps branch alike, and read only listed slots.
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

    /// Writes nothing, and returns false, if a bin with wanted items is crowded.
    #[inline(always)]
    unsafe fn write_by_bins<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: Listed) -> bool {
        let zeros =
            Shared::<[u32; BINS_PER_THREAD]>::at_offset(list_end(listed.capacity, size_of::<Ranked<O::Code>>() as u32));
        let mine = zeros.at(1 + thread_idx());
        let bins = zeros.at(1).cast::<u32>();
        let slots = zeros.at(1 + block_dim()).cast::<u16>();
        let item = |slot: u32| list::<O::Code>().at(slot);
        // SAFETY: barriers part the clearing of the bins, the counting, the sum, the placing and the reading. Only atomics touch
        // a bin that isn't the thread's own, and each place is below the list's length.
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

            // Each bin now holds its end.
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

    #[inline(always)]
    unsafe fn write_by_merging<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: Listed) {
        let len = listed.len;
        let count = Count::<CandidateShape<O::Code>>::covering(len, block_dim());
        let mut group = Group::of_block();
        group.width = len.div_ceil(count.get());
        // SAFETY: the list has room for the spare slots that sorting may read, and a barrier follows their writing.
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

    /// Only this thread has the item's `rank`.
    #[inline(always)]
    unsafe fn put_if_wanted<O: RadixOrder<Stored = Stored>>(
        &self,
        order: &O,
        listed: Listed,
        rank: u32,
        item: Ranked<O::Code>,
    ) {
        if (listed.skipped..self.kept).contains(&rank) {
            // SAFETY: the destination has the wanted places.
            unsafe { self.put(order, rank - listed.skipped, item) };
        }
    }

    /// Writes an item, whose index is its position among the task's keys. Only this thread has that `place`.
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

/// How many of the list's items in the `slot` of each place from `first` to `end` come before this one. There is a first.
#[inline(always)]
unsafe fn count_before<B: Bits>(item: Ranked<B>, mut first: u32, end: u32, slot: impl Fn(u32) -> u32) -> u32 {
    let mut before = 0;
    // Two at a time wait for their loads together.
    loop {
        keep_loop_rolled();
        // SAFETY: the caller's slots are listed, and no thread is writing the list.
        let [one, next] = unsafe { [list().at(slot(first)).load(), list().at(slot((first + 1).min(end - 1))).load()] };
        before = add_if(before, Ranked::is_before(one, item), 1);
        before = add_if(before, Ranked::is_before(next, item) & (first + 1 < end), 1);
        first = opaque(first + 2);
        if first >= end {
            return before;
        }
    }
}
