//! The blocks that share one row, its *team*, and how they add up their histograms.
//!
//! | Team | Blocks | They meet in |
//! | --- | --- | --- |
//! | [`Alone`] | one | |
//! | [`Cluster`] | up to 16, on Hopper | each other's shared memory |
//! | [`Tickets`] | any number, on any card | global memory |
//!
//! None needs more of the card than one cluster, so a call never waits for another stream's kernel to end.
//!
//! # Safety
//! For every method: all threads of the team make the same calls, and shared memory starts with a [`TeamRoom`].

mod cluster;
mod tickets;

pub use cluster::Cluster;
pub use tickets::{MOST_TOPICS, Teams, Tickets};

use super::histogram::{Amount, Counts, FindRoom, Found, find_bin};
use crate::shared_array;
use crate::simt::Shared;
use crate::simt::thread::{block_idx, sync_threads};

/// What the shared memory of every kernel with a histogram starts with.
#[repr(C)]
pub struct TeamRoom {
    find_room: FindRoom,
    /// In a cluster, what earlier blocks have below the window and within it. With tickets, the block's next one.
    words: [u64; 2],
}

/// For [`find_bin`], and for any sum over the block. A barrier must part two uses.
#[inline(always)]
pub fn find_room() -> Shared<u64> {
    shared_array!(TeamRoom, find_room)
}

/// The start and the end of one of the `parts` of a row of `len` items. It may be empty.
#[inline(always)]
pub fn part_of(len: u32, parts: u32, part: u32) -> (u32, u32) {
    let each = len.div_ceil(parts.max(1)).next_multiple_of(256);
    let start = (part * each).min(len);
    (start, (start + each).min(len))
}

/// A team that makes the passes of a radix selection.
pub trait Team {
    /// The team's histogram, as far as a thread holds it.
    type Sums<T: Amount>;

    /// Its index in the grid, which is that of its row.
    fn index(&self) -> u32;
    /// The number of its blocks.
    fn size(&self) -> u32;
    /// The block's index among them.
    fn member(&self) -> u32;
    /// Adds up the blocks' histograms, of which each thread brings its own bins.
    unsafe fn add_up<T: Amount>(&mut self, counts: Counts<T>) -> Self::Sums<T>;
    /// Finds the bin of the last histogram that holds `rank`, given what lies `below` its window. It ends with a barrier.
    unsafe fn find_bin<T: Amount>(&self, sums: &Self::Sums<T>, below: T, rank: T) -> Found<T>;
}

/// A team whose blocks all run at once, so that they can hold a row between them, in order.
pub trait Resident: Team {
    /// What earlier blocks have below the bin that was last found, and within it.
    unsafe fn in_earlier_blocks(&self) -> [u32; 2];
    /// Writes to the first block's shared memory, after a pass and before a [`Self::sync`].
    unsafe fn send_to_first(&self, place: Shared<u32>, value: u32);
    /// Waits for the team, and orders its accesses to memory. Each block calls this last.
    unsafe fn sync(&self);
}

/// How a team combines one number from each thread.
#[derive(Clone, Copy, PartialEq)]
pub enum Combine {
    Sum,
    Greatest,
}

impl Combine {
    #[inline(always)]
    fn of(self, a: u64, b: u64) -> u64 {
        if self == Self::Sum { a + b } else { a.max(b) }
    }
}

/// A team that reads its row from memory in each pass. Until the next [`Self::for_each_part`], a block keeps its parts.
pub trait Reading: Team {
    /// Shares out a row of `len` items, and calls `visit` with the start and the end of each part that this block takes.
    unsafe fn for_each_part(&mut self, len: u32, visit: impl FnMut(u32, u32));
    /// Combines each thread's `value`, and zero. Barriers surround it.
    unsafe fn reduce(&mut self, value: u64, combine: Combine) -> u64;
    /// The sum of all bins of the last histogram. It ends with a barrier.
    unsafe fn total(&self, sums: &Self::Sums<u64>) -> u64;
}

/// A team of one block.
pub struct Alone;

impl Team for Alone {
    type Sums<T: Amount> = Counts<T>;

    #[inline(always)]
    fn index(&self) -> u32 {
        block_idx()
    }
    #[inline(always)]
    fn size(&self) -> u32 {
        1
    }
    #[inline(always)]
    fn member(&self) -> u32 {
        0
    }
    #[inline(always)]
    unsafe fn add_up<T: Amount>(&mut self, counts: Counts<T>) -> Counts<T> {
        counts
    }
    #[inline(always)]
    unsafe fn find_bin<T: Amount>(&self, sums: &Counts<T>, below: T, rank: T) -> Found<T> {
        // SAFETY: the whole block is here.
        unsafe { find_bin(sums, below, rank, find_room()) }
    }
}

impl Resident for Alone {
    #[inline(always)]
    unsafe fn in_earlier_blocks(&self) -> [u32; 2] {
        [0; 2]
    }
    #[inline(always)]
    unsafe fn send_to_first(&self, place: Shared<u32>, value: u32) {
        // SAFETY: the caller has this place to itself until the next barrier.
        unsafe { place.store(value) }
    }
    #[inline(always)]
    unsafe fn sync(&self) {
        // SAFETY: the whole block is here.
        unsafe { sync_threads() }
    }
}
