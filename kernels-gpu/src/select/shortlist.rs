//! The last step of a top-k. A block has listed the wanted items of its keys and a few more. It sorts those, and writes
//! the first.

use core::marker::PhantomData;

use super::piece::Destination;
use super::ranked::{ByRank, Ranked};
use super::rows::Row;
use super::team::TeamRoom;
use super::tuning::{CandidateShape, candidate_shape};
use crate::group::{Group, group_merge_sort};
use crate::order::RadixOrder;
use crate::shared_array;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, Shared};
use crate::thread::Count;

/// In a list of up to this many items, or as many as the block has threads up to twice that, each item counts those
/// before it. That takes more instructions than merging, but has no barriers and no chains of loads.
pub const COUNT_UP_TO: u32 = 3 * WARP;

/// Counting reads this many items at once.
const COUNT_STEP: usize = 4;

/// Shared memory starts with this, and then has the list.
#[repr(C)]
pub struct SharedLayout {
    team_room: TeamRoom,
    listed: [u32; 4],
    /// For a kernel that has no registers to keep its row in.
    pub row: [Row; 1],
}

/// The list of a block. Whoever fills it writes only the indices.
#[inline(always)]
pub fn list<B: Copy>() -> Shared<Ranked<B>> {
    Shared::after::<SharedLayout>()
}

/// The number of items that were offered to the list, which may be more than fit.
#[inline(always)]
pub fn listed() -> Shared<u32> {
    shared_array!(SharedLayout, listed)
}

/// Shared memory up to the end of a list of items that have `item_bytes`, with their indices.
#[inline(always)]
pub const fn list_end(capacity: u32, item_bytes: u32) -> u32 {
    size_of::<SharedLayout>() as u32 + (capacity + candidate_shape(item_bytes as usize).most() + 1) * item_bytes
}

/// Lists the index of each of these `bits`, in no particular order, unless that would pass the `capacity`.
///
/// # Safety
/// Barriers part this from the zeroing of [`listed`], and from its reading.
#[inline(always)]
pub unsafe fn append<B: Copy>(capacity: u32, mut bits: u32, index_of: impl Fn(u32) -> u32) {
    if bits == 0 {
        return;
    }
    // SAFETY: the counter gives each item its own slot, and none past the capacity is written.
    unsafe {
        let mut slot = listed().atomic_add(bits.count_ones());
        if slot + bits.count_ones() <= capacity {
            while bits != 0 {
                list::<B>().at(slot).cast().store(index_of(bits.ilog2()));
                bits ^= 1 << bits.ilog2();
                slot += 1;
            }
        }
    }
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

impl<Stored: Copy> TopTask<Stored> {
    /// Writes the wanted items in order, given the length of the list.
    ///
    /// # Safety
    /// The whole block calls this, after a barrier. The list has the wanted items, and no more than the threads can sort.
    #[inline(always)]
    pub unsafe fn write_least<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: u32) {
        // SAFETY: the caller's contract. Ranks differ, so each place has one writer.
        unsafe {
            self.add_codes(order, listed);
            if listed <= block_dim().clamp(COUNT_UP_TO, 2 * COUNT_UP_TO) {
                return self.write_by_counting::<O>(listed);
            }
            let count = Count::<CandidateShape<O::Code>>::covering(listed, block_dim());
            let mut group = Group::of_block();
            group.width = listed.div_ceil(count.get());
            let by_rank = ByRank::<O::Code>(PhantomData);
            group_merge_sort::<_, (), _>(&by_rank, group, list::<O::Code>().cast(), listed, count, false);

            let fetch = |place: u32| self.item(list::<O::Code>().at(place).load_head());
            gather(self.kept, fetch, |place, (index, key)| self.to.put(place, key, index.into()));
        }
    }

    /// The index in its row, and the key, of the item at this `position`.
    #[inline(always)]
    unsafe fn item(&self, position: u32) -> (u32, Stored) {
        // SAFETY: the caller's position is below the length.
        unsafe {
            let index =
                if self.indices.is_null() { self.first_index + position } else { self.indices.near(position).load() };
            (index, self.keys.near(position).load())
        }
    }

    /// Gives the items their codes, and fills the spare slots that sorting may read. It ends with a barrier.
    #[inline(always)]
    unsafe fn add_codes<O: RadixOrder<Stored = Stored>>(&self, order: &O, listed: u32) {
        // SAFETY: each slot has one thread, and [`list_end`] counts the spare ones.
        unsafe {
            let fetch = |slot: u32| {
                let index = list::<O::Code>().at(slot).load_head();
                (index, self.keys.near(index).load())
            };
            gather(listed, fetch, |slot, (index, key)| {
                list().at(slot).store(Ranked { index, code: order.code(&order.encode(key)) })
            });
            if thread_idx() <= Count::<CandidateShape<O::Code>>::most().get() {
                list().at(listed + thread_idx()).store(Ranked::<O::Code>::NONE);
            }
            sync_threads();
        }
    }

    #[inline(always)]
    unsafe fn write_by_counting<O: RadixOrder<Stored = Stored>>(&self, listed: u32) {
        let mut slot = thread_idx();
        while slot < listed {
            // SAFETY: a barrier follows the writing of the list, whose spare slots rank last.
            unsafe {
                let mine = list::<O::Code>().at(slot).load();
                let (index, key) = self.item(mine.index);
                let mut rank = 0;
                for step in 0..listed.div_ceil(COUNT_STEP as u32) {
                    let first = list::<O::Code>().at(step * COUNT_STEP as u32);
                    // Wide loads of items with an odd size would be taken apart in local memory.
                    let others: [Ranked<O::Code>; COUNT_STEP] = if size_of::<Ranked<O::Code>>().is_power_of_two() {
                        first.cast().load()
                    } else {
                        core::array::from_fn(|other| first.at(other as u32).load())
                    };
                    (0..COUNT_STEP).for_each(|other| rank += u32::from(others[other].is_before(mine)));
                }
                if rank < self.kept {
                    self.to.put(rank, key, index.into());
                }
            }
            slot += block_dim();
        }
    }
}

/// Passes what it can `fetch` for each of this thread's share of `len` slots to `finish`, with several in flight.
#[inline(always)]
pub fn gather<T: Copy>(len: u32, fetch: impl Fn(u32) -> T, finish: impl Fn(u32, T)) {
    const BATCH: usize = 4;
    let mut first = thread_idx();
    while first + (BATCH as u32 - 1) * block_dim() < len {
        let fetched: [T; BATCH] = core::array::from_fn(|step| fetch(first + step as u32 * block_dim()));
        (0..BATCH).for_each(|step| finish(first + step as u32 * block_dim(), fetched[step]));
        first += BATCH as u32 * block_dim();
    }
    while first < len {
        finish(first, fetch(first));
        first += block_dim();
    }
}
