//! A *team* is the blocks that share one row. The selection kernels are generic over the kind of team, which decides
//! how the row is divided into *parts*, and how the blocks add up their histograms.
//!
//! | Team | Blocks | Histograms are added up in |
//! | --- | --- | --- |
//! | [`Alone`] | one | |
//! | [`Cluster`] | up to 16, from Hopper on | distributed shared memory |
//! | [`Tickets`] | any number, on any card | global memory |
//!
//! A team is *resident* if all its blocks are sure to run at the same time, as the first two kinds are. No team needs a
//! cooperative launch, or more of the card than one cluster, so a call never waits for another stream's kernel to end.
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
    /// With tickets, the block's next ticket. In a cluster, the mailbox.
    words: [u64; 2],
}

/// Shared memory for [`find_bin`], and for any scan or reduction over the block. A barrier must separate two uses.
#[inline(always)]
pub fn find_room() -> Shared<u64> {
    shared_array!(TeamRoom, find_room)
}

/// The length of every part but a row's last is a multiple of this.
pub const PART_UNIT: u32 = 256;

/// The start and the end of one of the `parts` of a row of `len` items. It may be empty.
#[inline(always)]
pub fn part_of(len: u32, parts: u32, part: u32) -> (u32, u32) {
    nth_part(len, len.div_ceil(parts.max(1)), part)
}

/// The same, for parts whose length is `least_len` rounded up to a multiple of [`PART_UNIT`].
#[inline(always)]
fn nth_part(len: u32, least_len: u32, part: u32) -> (u32, u32) {
    let each = least_len.next_multiple_of(PART_UNIT);
    let start = (part * each).min(len);
    (start, (start + each).min(len))
}

/// What every kernel needs of a team: adding up the blocks' histograms, and searching the sum.
pub trait Team {
    /// The share of the team's summed histogram that one thread keeps in registers.
    type Sums<T: Amount>;

    /// Its index in the grid, which is that of its row.
    fn index(&self) -> u32;
    /// The number of its blocks.
    fn size(&self) -> u32;
    /// The block's index among them.
    fn member(&self) -> u32;
    /// Adds up the blocks' histograms. Each thread passes the bins that it owns.
    unsafe fn add_up<T: Amount>(&mut self, counts: Counts<T>) -> Self::Sums<T>;
    /// Finds the bin that contains `rank` in the histogram that was added up most recently, given the total `below` its
    /// window. It contains barriers, and another barrier must separate two calls.
    unsafe fn find_bin<T: Amount>(&self, sums: &Self::Sums<T>, below: T, rank: T) -> Found<T>;
}

/// A team that can scatter its row's items a tile at a time, and collect some of them in its first block.
pub trait ScatterTeam: ReadingTeam {
    /// Whether all its blocks run at the same time. Each then has one part, which is the same in every pass.
    const IS_RESIDENT: bool;

    /// Runs [`Team::add_up`] on the histogram of each query in the mask `queries`, and calls `visit` with each result.
    #[inline(always)]
    unsafe fn add_up_each(
        &mut self,
        queries: u32,
        counts: impl Fn(u32) -> Counts<u32>,
        mut visit: impl FnMut(&mut Self, u32, Self::Sums<u32>),
    ) {
        for_each_bit(queries, |query| {
            // SAFETY: all threads of the team call this with the same mask, so they make the same calls.
            let sums = unsafe { self.add_up(counts(query)) };
            visit(self, query, sums)
        });
    }

    /// Calls `visit` with the start and the end of each tile that this block takes, in order. A barrier follows each
    /// call. In a resident team, the third argument marks the block's final tile, which may be empty. With tickets it
    /// is always false, and this call ends the pass.
    #[inline(always)]
    unsafe fn for_each_tile(&mut self, len: u32, tile_len: u32, mut visit: impl FnMut(u32, u32, bool)) {
        let visit_part = |mut start: u32, end: u32| {
            loop {
                let is_last = end - start <= tile_len;
                visit(start, end.min(start + tile_len), is_last);
                // SAFETY: all threads of the block have the same part, so the loop is uniform across it.
                unsafe { sync_threads() };
                if is_last {
                    return;
                }
                start += tile_len;
            }
        };
        // SAFETY: all threads of the team call this.
        unsafe { self.for_each_part(len, visit_part) }
    }

    /// Sends a value to the first block: to a `place` in its shared memory if the team is resident, and otherwise to
    /// the address `in_memory`. No other thread writes either.
    unsafe fn send_to_first<T: Copy>(place: Shared<T>, in_memory: Global<T>, value: T);
    /// Adds atomically to a counter, which is chosen in the same way, and returns its previous value.
    unsafe fn add_in_first(counter: Shared<u32>, in_memory: Global<u32>, amount: u32) -> u32;
    /// In a cluster, a barrier, after which the first block can read what was sent. Each block calls it before it
    /// exits, so that no peer reads the shared memory of a block that is gone. In other teams it does nothing.
    #[inline(always)]
    unsafe fn sync() {}
    /// A barrier for all threads of a resident team.
    #[inline(always)]
    unsafe fn sync_all() {
        // SAFETY: all threads of the block call this.
        unsafe { sync_threads() }
    }
}

/// A resident team that sends its first block a known number of items, once. A cluster does so through an mbarrier, the
/// [mailbox](crate::simt::cluster::Mailbox), which is faster than a full cluster barrier.
pub trait MailboxTeam: Team {
    /// Initialises the mailbox. It is called before the first [`Team::add_up`].
    unsafe fn open_mailbox(&self);
    /// Writes to a `place` in the first block's shared memory, which no other thread writes.
    unsafe fn post(&self, place: Shared<[u32; 2]>, words: [u32; 2]);
    /// A barrier, after which the first block can read all `posted` items. Each block calls this before it exits.
    unsafe fn deliver(&self, posted: u32);
}

/// The operator of a team's reduction.
#[derive(Clone, Copy, PartialEq)]
pub enum ReduceOp {
    Sum,
    Greatest,
}

impl ReduceOp {
    /// All lanes of the warp call this.
    #[inline(always)]
    unsafe fn in_warp(self, value: u64) -> u64 {
        // SAFETY: all lanes call this with the same operator, so they take part in the same warp operations.
        unsafe {
            if self == Self::Sum {
                return warp::sum(value);
            }
            // The warp's maximum works on 32 bits. So find the greatest high word, and then the greatest low word that
            // goes with it.
            let high = warp::greatest((value >> 32) as u32);
            u64::from(high) << 32
                | u64::from(warp::greatest(if (value >> 32) as u32 == high { value as u32 } else { 0 }))
        }
    }

    /// All threads of the block call this. It contains a barrier, and uses the [`find_room`].
    #[inline(always)]
    unsafe fn in_block(self, value: u64) -> u64 {
        // SAFETY: all threads of the block call this. The `find_room` has a slot for each warp, and a barrier separates
        // this from its previous use.
        unsafe { block_reduce_by(value, 0, find_room(), |value| self.in_warp(value)) }
    }
}

/// A team that divides its row into parts for each pass, and reads them from global memory. A block keeps its parts
/// until the next [`Self::for_each_part`].
pub trait ReadingTeam: Team {
    /// Divides a row of `len` items, and calls `visit` with the start and the end of each part that this block takes.
    unsafe fn for_each_part(&mut self, len: u32, visit: impl FnMut(u32, u32));
    /// Reduces the `value` of all threads of the team, and returns the result to each. It contains barriers.
    unsafe fn reduce(&mut self, value: u64, op: ReduceOp) -> u64;
    /// The sum of all bins of the histogram that was added up most recently.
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
        // SAFETY: all threads of the block call this, and a barrier separates it from the previous use of the
        // `find_room`.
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
        // SAFETY: all threads of the block call this. The barrier separates reading the `find_room` from its next use.
        unsafe {
            let combined = op.in_block(value);
            sync_threads();
            combined
        }
    }

    #[inline(always)]
    unsafe fn total(&self, sums: &Counts<u64>) -> u64 {
        // SAFETY: all threads of the block call this.
        unsafe { Alone.reduce(sum_of(sums), ReduceOp::Sum) }
    }
}

impl MailboxTeam for Alone {
    #[inline(always)]
    unsafe fn open_mailbox(&self) {}

    #[inline(always)]
    unsafe fn post(&self, place: Shared<[u32; 2]>, [low, high]: [u32; 2]) {
        // SAFETY: the place is aligned to 8 bytes, only this thread writes it, and it is read after the barrier in
        // `deliver`.
        unsafe { place.cast().store(u64::from(high) << 32 | u64::from(low)) }
    }

    #[inline(always)]
    unsafe fn deliver(&self, _: u32) {
        // SAFETY: all threads of the block call this.
        unsafe { sync_threads() }
    }
}

impl ScatterTeam for Alone {
    const IS_RESIDENT: bool = true;

    #[inline(always)]
    unsafe fn send_to_first<T: Copy>(place: Shared<T>, _: Global<T>, value: T) {
        // SAFETY: only this thread writes the place, which is read after the block's next barrier.
        unsafe { place.store(value) }
    }
    #[inline(always)]
    unsafe fn add_in_first(counter: Shared<u32>, _: Global<u32>, amount: u32) -> u32 {
        // SAFETY: only atomics touch the counter until the next barrier.
        unsafe { counter.atomic_add(amount) }
    }
}
