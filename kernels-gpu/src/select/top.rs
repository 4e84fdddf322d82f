//! The k least items of each row, sorted, by one block: find a threshold, list what passes it, and sort that.

use core::marker::PhantomData;

use super::histogram::{Bins, FindRoom, bins_for};
use super::piece::Outlet;
use super::ranked::{ByRank, Ranked};
use super::sieve::Sieve;
use super::threshold::Thresholds;
use super::tuning::{CandidateShape, candidate_shape};
use super::{Cut, RowSet};
use crate::block::Arrays;
use crate::entry::Run;
use crate::group::{Group, group_merge_sort};
use crate::order::RadixOrder;
use crate::shared_field;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, Shared};
use crate::thread::{Count, Shaped};

/// Shared memory starts with this. The bins follow, and later the list in their place.
#[repr(C)]
struct Tables {
    find_room: FindRoom,
    passed: [u32; 4],
}

/// Selects in each row, or in each piece. Any number of blocks share them, each with [`Self::shared_bytes`] and a power of
/// two threads.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TopRows {
    /// The rows.
    pub rows: RowSet,
    /// Their pieces.
    pub cut: Cut,
    /// The keys and the indices, k for each row.
    pub output: Arrays,
    /// The size of an index there.
    pub index_bytes: u32,
    /// Whether this launch fills the cut's candidates, rather than the output.
    pub is_for_pieces: u32,
    /// The most samples of a row, up to 2^17.
    pub samples: u32,
    /// The length of the list: at least k, and no more than the threads can sort.
    pub capacity: u32,
}

/// One block's work.
#[derive(Clone, Copy)]
struct Task<Stored> {
    keys: Global<Stored>,
    /// Null to count from `first_index`.
    indices: Global<u32>,
    first_index: u32,
    len: u32,
    kept: u32,
    to: Outlet,
    /// The places to write there.
    places: u32,
}

impl<O: RadixOrder> Run<O, ()> for TopRows {
    const REGISTERS: u32 = CandidateShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole block loops alike. Each task has its own output, and barriers part the phases.
        unsafe {
            let tasks = if self.is_for_pieces != 0 { self.cut.count() } else { self.rows.count };
            let mut index = block_idx();
            while index < tasks {
                let task = if self.is_for_pieces != 0 { self.piece_task(index) } else { Some(self.row_task(index)) };
                if let Some(task) = task {
                    if task.kept > 0 {
                        let listed = self.list_enough(order, &task);
                        sort_list(order, &task, listed);
                    }
                    write::<O>(&task);
                    sync_threads();
                }
                index += grid_dim();
            }
        }
    }
}

impl TopRows {
    /// Shared memory for a block whose items have `item_bytes`, with their indices.
    pub const fn shared_bytes(threads: u32, capacity: u32, item_bytes: u32) -> u32 {
        let for_bins = window_room_offset(threads) + 2 * size_of::<u128>() as u32 * threads / WARP;
        let for_list =
            size_of::<Tables>() as u32 + (capacity + candidate_shape(item_bytes as usize).most() + 1) * item_bytes;
        if for_bins > for_list { for_bins } else { for_list }
    }

    /// A row, or its candidates if it was cut.
    #[inline(always)]
    unsafe fn row_task<Stored: Copy>(&self, index: u32) -> Task<Stored> {
        let k = self.rows.k;
        let to = Outlet { arrays: self.output, index_bytes: self.index_bytes, start: u64::from(index) * u64::from(k) };
        // SAFETY: the caller's row exists.
        let row = unsafe { self.rows.get(index) };
        let keys = self.rows.keys.cast().at(row.start);
        let whole = Task { keys, indices: Global::NULL, first_index: 0, len: row.len, kept: row.kept, to, places: k };
        // SAFETY: the same.
        let Some(pieces) = (unsafe { self.cut.pieces_of(index, row.len) }) else { return whole };

        let Arrays { keys, values } = self.cut.candidates;
        let start = u64::from(pieces.first) * u64::from(k);
        let last_len = row.len - (pieces.count - 1) * pieces.len;
        let len = (pieces.count - 1) * row.kept + row.kept.min(last_len);
        Task { keys: keys.cast().at(start), indices: values.cast().at(start), len, ..whole }
    }

    #[inline(always)]
    unsafe fn piece_task<Stored: Copy>(&self, piece: u32) -> Option<Task<Stored>> {
        // SAFETY: the caller's piece is below the count, so its owner exists.
        unsafe {
            let owner = self.cut.owner(piece)?;
            let row = self.rows.get(owner);
            let pieces = self.cut.pieces_of(owner, row.len).filter(|pieces| piece - pieces.first < pieces.count)?;
            let first_index = (piece - pieces.first) * pieces.len;
            let len = pieces.len.min(row.len - first_index);
            let start = u64::from(pieces.first) * u64::from(self.rows.k) + u64::from((piece - pieces.first) * row.kept);
            Some(Task {
                keys: self.rows.keys.cast().at(row.start).near(first_index),
                indices: Global::NULL,
                first_index,
                len,
                kept: row.kept.min(len),
                to: Outlet { arrays: self.cut.candidates, index_bytes: 4, start },
                places: row.kept.min(len),
            })
        }
    }

    /// Lists the indices of the wanted items and of some more, and returns their number.
    #[inline(always)]
    unsafe fn list_enough<O: RadixOrder>(&self, order: &O, task: &Task<O::Stored>) -> u32 {
        let Task { keys, len, kept, .. } = *task;
        let sieve =
            Sieve { order, keys, len, list: list(), capacity: self.capacity, passed: shared_field!(Tables, passed) };
        let thresholds = Thresholds {
            order,
            keys,
            len,
            bins: Bins(Shared::new(size_of::<Tables>() as u32)),
            find_room: shared_field!(Tables, find_room),
            window_room: Shared::new(window_room_offset(block_dim())),
        };
        // SAFETY: the whole block is here, and gets the same numbers.
        unsafe {
            let needs_all = len <= self.capacity.min(kept + kept / 2 + WARP);
            let mut threshold = if needs_all { Ranked::NONE } else { thresholds.sampled(kept, self.samples) };
            loop {
                let passed = sieve.list_passing(threshold);
                if kept <= passed && passed <= self.capacity {
                    return passed;
                }
                threshold = thresholds.exact(kept, self.capacity);
            }
        }
    }
}

#[inline(always)]
const fn window_room_offset(threads: u32) -> u32 {
    size_of::<Tables>() as u32 + 4 * bins_for(threads)
}

#[inline(always)]
fn list<B: Copy>() -> Shared<Ranked<B>> {
    Shared::new(size_of::<Tables>() as u32)
}

/// Gives the `listed` items their codes, and sorts them. It ends with a barrier.
#[inline(always)]
unsafe fn sort_list<O: RadixOrder>(order: &O, task: &Task<O::Stored>, listed: u32) {
    let count = Count::<CandidateShape<O::Code>>::covering(listed, block_dim());
    let mut group = Group::of_block();
    group.width = listed.div_ceil(count.get());
    // SAFETY: the whole block is here, after a barrier. The list has room for the slots that a merge may touch.
    unsafe {
        let fetch = |slot: u32| {
            let index = list::<O::Code>().at(slot).load_head();
            (index, task.keys.near(index).load())
        };
        gather(listed, fetch, |slot, (index, key)| {
            list().at(slot).store(Ranked { index, code: order.code(&order.encode(key)) })
        });
        if thread_idx() <= count.get() {
            list().at(listed + thread_idx()).store(Ranked::<O::Code>::NONE);
        }
        sync_threads();
        group_merge_sort::<_, (), _>(
            &ByRank::<O::Code>(PhantomData),
            group,
            list::<O::Code>().cast(),
            listed,
            count,
            false,
        );
    }
}

/// Writes the first items of the list, and then blanks.
#[inline(always)]
unsafe fn write<O: RadixOrder>(task: &Task<O::Stored>) {
    // SAFETY: the list has the wanted items, whose positions are inside the task's keys.
    unsafe {
        let fetch = |place: u32| {
            let position = list::<O::Code>().at(place).load_head::<u32>();
            let index =
                if task.indices.is_null() { task.first_index + position } else { task.indices.near(position).load() };
            (index, task.keys.near(position).load())
        };
        gather(task.kept, fetch, |place, (index, key)| task.to.put(place, key, index.into()));
        task.to.fill_with_blanks::<O::Stored>(task.kept + thread_idx(), task.places, block_dim());
    }
}

/// Passes what it can `fetch` for each of this thread's share of `len` slots to `finish`, with several in flight.
#[inline(always)]
fn gather<T: Copy>(len: u32, fetch: impl Fn(u32) -> T, finish: impl Fn(u32, T)) {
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
