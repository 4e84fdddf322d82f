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
pub use tickets::{Teams, Tickets};

use super::histogram::{Amount, Counts, FindRoom, Found, find_bin, sum_of};
use crate::block::block_reduce_by;
use crate::shared_array;
use crate::simt::thread::{block_idx, sync_threads};
use crate::simt::warp::{self, for_each_bit};
use crate::simt::{Global, Shared};

/// What the shared memory of every kernel with a histogram starts with.
#[repr(C)]
pub struct TeamRoom {
    find_room: FindRoom,
    /// With tickets, the block's next one. In a cluster, any mailbox.
    words: [u64; 2],
}

/// For [`find_bin`], and for any sum over the block. A barrier must part two uses.
#[inline(always)]
pub fn find_room() -> Shared<u64> {
    shared_array!(TeamRoom, find_room)
}

/// The length of a part, but for a row's last, is a multiple of this.
pub const PART_UNIT: u32 = 256;

/// The start and the end of one of the `parts` of a row of `len` items. It may be empty.
#[inline(always)]
pub fn part_of(len: u32, parts: u32, part: u32) -> (u32, u32) {
    nth_part(len, len.div_ceil(parts.max(1)), part)
}

/// The same for parts of at least this length.
#[inline(always)]
fn nth_part(len: u32, least_len: u32, part: u32) -> (u32, u32) {
    let each = least_len.next_multiple_of(PART_UNIT);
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
    /// Finds the bin of the last histogram that holds `rank`, given what lies `below` its window. It holds barriers, and
    /// another must part two calls.
    unsafe fn find_bin<T: Amount>(&self, sums: &Self::Sums<T>, below: T, rank: T) -> Found<T>;
}

/// A team that deals out its row's items, a piece at a time.
pub trait ScatterTeam: ReadingTeam {
    /// Whether its blocks all run at once, and each has one part, which is the same in every pass.
    const IS_RESIDENT: bool;

    /// [`Team::add_up`] for the histogram of each of these `topics`, as bits. It calls `visit` with each one's sums.
    #[inline(always)]
    unsafe fn add_up_each(
        &mut self,
        queries: u32,
        counts: impl Fn(u32) -> Counts<u32>,
        mut visit: impl FnMut(&mut Self, u32, Self::Sums<u32>),
    ) {
        for_each_bit(queries, |query| {
            // SAFETY: the whole team is here.
            let sums = unsafe { self.add_up(counts(query)) };
            visit(self, query, sums)
        });
    }

    /// Calls `visit` with the start and the end of each piece that this block takes, in order. A barrier follows each call. In a
    /// resident team, it is also told which is the block's last, which may be empty. Any other ends its pass.
    #[inline(always)]
    unsafe fn for_each_tile(&mut self, len: u32, tile_len: u32, mut visit: impl FnMut(u32, u32, bool)) {
        let visit_part = |mut start: u32, end: u32| {
            loop {
                let is_last = end - start <= tile_len;
                visit(start, end.min(start + tile_len), is_last);
                // SAFETY: the whole block loops alike.
                unsafe { sync_threads() };
                if is_last {
                    return;
                }
                start += tile_len;
            }
        };
        // SAFETY: the whole team is here.
        unsafe { self.for_each_part(len, visit_part) }
    }

    /// Writes to a `place` in the first block's shared memory, or unless the team is resident, `in_memory`. The caller has both to itself.
    unsafe fn send_to_first<T: Copy>(place: Shared<T>, in_memory: Global<T>, value: T);
    /// The same for a counter, to which it adds. Returns what that was.
    unsafe fn add_in_first(counter: Shared<u32>, in_memory: Global<u32>, amount: u32) -> u32;
    /// Orders what a cluster has sent, for after the block's next barrier. Each of its blocks calls this before it ends.
    #[inline(always)]
    unsafe fn sync() {}
    /// A barrier for all threads of a resident team.
    #[inline(always)]
    unsafe fn sync_all() {
        // SAFETY: the whole block is here.
        unsafe { sync_threads() }
    }
}

/// A resident team whose first block gets a known number of items, once.
pub trait MailboxTeam: Team {
    /// Comes before the first histogram is added up.
    unsafe fn open_mailbox(&self);
    /// Writes to a `place` in the first block's shared memory, which the caller has to itself.
    unsafe fn post(&self, place: Shared<[u32; 2]>, words: [u32; 2]);
    /// A barrier, after which the first block has all that was `posted`. Each block calls this before it ends.
    unsafe fn deliver(&self, posted: u32);
}

/// How a team combines one number from each thread.
#[derive(Clone, Copy, PartialEq)]
pub enum ReduceOp {
    Sum,
    Greatest,
}

impl ReduceOp {
    /// The whole warp calls this.
    #[inline(always)]
    unsafe fn in_warp(self, value: u64) -> u64 {
        // SAFETY: all lanes are here, and branch alike.
        unsafe {
            if self == Self::Sum {
                return warp::sum(value);
            }
            let high = warp::greatest((value >> 32) as u32);
            u64::from(high) << 32
                | u64::from(warp::greatest(if (value >> 32) as u32 == high { value as u32 } else { 0 }))
        }
    }

    /// The whole block calls this. It holds a barrier, and uses the [`find_room`].
    #[inline(always)]
    unsafe fn in_block(self, value: u64) -> u64 {
        // SAFETY: the whole block is here.
        unsafe { block_reduce_by(value, 0, find_room(), |value| self.in_warp(value)) }
    }
}

/// A team that reads its row from memory in each pass. Until the next [`Self::for_each_part`], a block keeps its parts.
pub trait ReadingTeam: Team {
    /// Shares out a row of `len` items, and calls `visit` with the start and the end of each part that this block takes.
    unsafe fn for_each_part(&mut self, len: u32, visit: impl FnMut(u32, u32));
    /// Combines each thread's `value`, and zero. Barriers surround it.
    unsafe fn reduce(&mut self, value: u64, op: ReduceOp) -> u64;
    /// The sum of all bins of the last histogram.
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

impl ReadingTeam for Alone {
    #[inline(always)]
    unsafe fn for_each_part(&mut self, len: u32, mut visit: impl FnMut(u32, u32)) {
        visit(0, len);
    }

    #[inline(always)]
    unsafe fn reduce(&mut self, value: u64, op: ReduceOp) -> u64 {
        // SAFETY: the whole block is here.
        unsafe {
            let combined = op.in_block(value);
            sync_threads();
            combined
        }
    }

    #[inline(always)]
    unsafe fn total(&self, sums: &Counts<u64>) -> u64 {
        // SAFETY: the whole block is here.
        unsafe { Alone.reduce(sum_of(sums), ReduceOp::Sum) }
    }
}

impl MailboxTeam for Alone {
    #[inline(always)]
    unsafe fn open_mailbox(&self) {}

    #[inline(always)]
    unsafe fn post(&self, place: Shared<[u32; 2]>, [low, high]: [u32; 2]) {
        // SAFETY: the caller has this place to itself until the next barrier.
        unsafe { place.cast().store(u64::from(high) << 32 | u64::from(low)) }
    }

    #[inline(always)]
    unsafe fn deliver(&self, _: u32) {
        // SAFETY: the whole block is here.
        unsafe { sync_threads() }
    }
}

impl ScatterTeam for Alone {
    const IS_RESIDENT: bool = true;

    #[inline(always)]
    unsafe fn send_to_first<T: Copy>(place: Shared<T>, _: Global<T>, value: T) {
        // SAFETY: the caller has this place to itself until the next barrier.
        unsafe { place.store(value) }
    }
    #[inline(always)]
    unsafe fn add_in_first(counter: Shared<u32>, _: Global<u32>, amount: u32) -> u32 {
        // SAFETY: only atomics touch the counter until the next barrier.
        unsafe { counter.atomic_add(amount) }
    }
}
