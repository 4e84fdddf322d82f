//! A team that is a thread block cluster, whose blocks read each other's histograms through distributed shared memory.
//! To keep those reads few, the bins form 32 *groups*, and the search has two levels. Each block *publishes* the prefix
//! sums of its histogram in its own shared memory, and a copy of those at the groups' ends. After one cluster barrier,
//! each block adds up all blocks' group ends to find the rank's group, and then all blocks' bin starts in that group:
//!
//! ```text
//! rank 9      ends of groups       starts of the bins of group 1
//! block 0     3   7  15 ..         3  4   4 ..
//! block 1     2   7  13 ..         2  4   6 ..
//! together    5  14  28 ..         5  8  10 ..       8 items lie below its bin 1, which has the rank
//! ```
//!
//! The same reads tell block 1 that the block before it has 4 items below that bin and none within it. Those are its
//! offsets for the scatter. Publishing alternates between two buffers, so a pass needs no second cluster barrier.

use super::super::histogram::{Amount, BINS_PER_THREAD, Counts, Found, MOST_BINS, bins_for, has_bins, start_of};
use super::{MailboxTeam, ReadingTeam, ReduceOp, ScatterTeam, Team, TeamRoom, find_room, nth_part};
use crate::shared_array;
use crate::simt::cluster::{Mailbox, publish_to_cluster, sync_cluster};
use crate::simt::thread::{block_dim, block_idx, for_each_in_block, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Global, Shared, keep_loop_rolled};

/// One block's view of its cluster.
pub struct Cluster {
    /// The number of its blocks is two to this power.
    log: u32,
    /// The offset of [`Self::room_bytes`] in shared memory.
    room: u32,
    /// The size of a bin there.
    amount_bytes: u32,
    /// How often it has published so far. The lowest bit picks the buffer.
    turns: u32,
}

/// The slots for the start of each bin of a group, for the group's end, and for padding.
const STARTS: u32 = MOST_BINS / WARP + 4;

/// What follows the starts of a histogram's bins: its end, and padding.
const AFTER_BINS: u32 = 4;

impl Cluster {
    /// For two to the power `log` blocks: at least two.
    #[inline(always)]
    pub fn join(log: u32, room: u32, amount_bytes: u32) -> Self {
        Self { log, room, amount_bytes, turns: 0 }
    }

    /// The shared memory of a block: the cluster's totals for both levels of the search, and two buffers to publish in.
    #[inline(always)]
    pub const fn room_bytes(threads: u32, amount_bytes: u32) -> u32 {
        (WARP + 2 * STARTS + 2 * (WARP + bins_for(threads) + AFTER_BINS)) * amount_bytes
    }

    /// The prefix sum at the end of each group, over all blocks.
    #[inline(always)]
    fn group_ends<T: Copy>(&self) -> Shared<T> {
        Shared::at_offset(self.room)
    }

    /// The prefix sum at the start of each bin of the rank's group: over all blocks, and over the blocks before this
    /// one.
    #[inline(always)]
    fn bin_starts<T: Copy>(&self) -> Shared<[T; 2]> {
        Shared::at_offset(self.room + WARP * self.amount_bytes)
    }

    /// The buffer that was published most recently: 32 group ends, and then the starts of the bins.
    #[inline(always)]
    fn published<T: Copy>(&self) -> Shared<T> {
        let before = WARP + 2 * STARTS + self.turns % 2 * (WARP + bins_for(block_dim()) + AFTER_BINS);
        Shared::at_offset(self.room + before * self.amount_bytes)
    }

    /// Divides the cluster's blocks among this block's warps, and calls `visit` with each that this warp gets.
    #[inline(always)]
    fn for_each_peer(&self, mut visit: impl FnMut(u32)) {
        let mut peer = warp_id();
        while peer < self.size() {
            keep_loop_rolled();
            visit(peer);
            peer += block_dim() / WARP;
        }
    }

    /// Clears [`Self::bin_starts`] for a search. A barrier separates this from their other uses.
    #[inline(always)]
    unsafe fn clear_bin_starts<T: Amount>(&self) {
        // SAFETY: a group's bins and its end are fewer than `STARTS`, and each slot has one writer.
        for_each_in_block(bins_for(block_dim()) / WARP + 1, |bin| unsafe {
            self.bin_starts().at(bin).store([T::default(); 2])
        });
    }
}

impl Team for Cluster {
    /// The cluster's prefix sum at the end of the group that has this lane's number.
    type Sums<T: Amount> = T;

    #[inline(always)]
    fn index(&self) -> u32 {
        block_idx() >> self.log
    }
    #[inline(always)]
    fn size(&self) -> u32 {
        1 << self.log
    }
    #[inline(always)]
    fn member(&self) -> u32 {
        block_idx() & (self.size() - 1)
    }

    #[inline(always)]
    unsafe fn add_up<T: Amount>(&mut self, counts: Counts<T>) -> T {
        self.turns += 1;
        let threads_in_group = bins_for(block_dim()) / WARP / BINS_PER_THREAD as u32;
        let starts = self.published::<T>().at(WARP);
        // SAFETY: all threads of the cluster call this. Peers finished reading this buffer before the previous cluster
        // barrier. The cluster barrier here separates publishing and clearing the ends from adding them up, and the
        // block's barrier separates that from reading them.
        unsafe {
            let mut end = start_of(&counts, find_room());
            if has_bins() {
                let mut own = counts;
                for bin in 0..BINS_PER_THREAD {
                    (own[bin], end) = (end, end + counts[bin]);
                }
                starts.cast().at(thread_idx()).store(own);
                if (thread_idx() + 1) & (threads_in_group - 1) == 0 {
                    self.published().at(thread_idx() >> threads_in_group.trailing_zeros()).store(end);
                }
                if thread_idx() + 1 == threads_in_group * WARP {
                    starts.at(bins_for(block_dim())).store(end);
                }
            }
            for_each_in_block(WARP, |group| self.group_ends().at(group).store(T::default()));
            publish_to_cluster();

            self.for_each_peer(|peer| {
                self.published::<T>().at(lane_id()).load_from(peer).add_in_block(self.group_ends().at(lane_id()))
            });
            sync_threads();
            self.group_ends().at(lane_id()).load()
        }
    }

    #[inline(always)]
    unsafe fn find_bin<T: Amount>(&self, &group_end: &T, below: T, rank: T) -> Found<T> {
        let (in_group, starts) = (bins_for(block_dim()) / WARP, self.bin_starts::<T>());
        // SAFETY: the cluster barrier in `add_up` follows the publishing. The rank lies in some bin, so `group` is
        // below 32. The two barriers separate clearing the starts, adding them up and reading them. All lanes take part
        // in the ballots.
        unsafe {
            let count_ended = |end: T| warp::ballot(below + end <= rank).count_ones();
            self.clear_bin_starts::<T>();
            let group = count_ended(group_end);
            sync_threads();

            self.for_each_peer(|peer| {
                let start =
                    |bin: u32| self.published::<T>().at(WARP + group * in_group + bin.min(in_group)).load_from(peer);
                let add = |bin: u32, start: T| {
                    if bin <= in_group {
                        start.add_in_block(starts.at(bin).cast());
                        if peer < self.member() {
                            start.add_in_block(starts.at(bin).cast().at(1));
                        }
                    }
                };
                // A group has up to 64 bins and an end, so each lane reads up to three starts.
                let bins = [lane_id(), WARP + lane_id(), 2 * WARP + lane_id()];
                let loaded = [start(bins[0]), start(bins[1]), start(bins[2])];
                (0..3).for_each(|index| add(bins[index], loaded[index]));
            });
            sync_threads();

            let ended = |bin: u32| count_ended(starts.at(in_group.min(bin + 1)).load_head());
            let bin = ended(lane_id()) + ended(WARP + lane_id());
            let [start, end] = [starts.at(bin).load(), starts.at(bin + 1).load()];
            Found {
                bin: group * in_group + bin,
                below: below + start[0],
                within: end[0] - start[0],
                earlier: [start[1], end[1] - start[1]],
            }
        }
    }
}

#[inline(always)]
fn mailbox() -> Mailbox {
    Mailbox(shared_array!(TeamRoom, words))
}

impl MailboxTeam for Cluster {
    #[inline(always)]
    unsafe fn open_mailbox(&self) {
        if self.member() == 0 && thread_idx() == 0 {
            // SAFETY: one thread opens it, once, and the cluster barrier of the first `add_up` separates this from any
            // posting.
            unsafe { mailbox().open() }
        }
    }

    #[inline(always)]
    unsafe fn post(&self, place: Shared<[u32; 2]>, words: [u32; 2]) {
        // SAFETY: the mailbox was opened before an earlier cluster barrier, and only this thread writes the place.
        unsafe { mailbox().post(place, words) }
    }

    #[inline(always)]
    unsafe fn deliver(&self, posted: u32) {
        // SAFETY: all threads of the cluster call this, and have written to other blocks only by the mailbox. After the
        // barrier, no block reads another's histogram, so the others may exit.
        unsafe {
            publish_to_cluster();
            if self.member() == 0 {
                mailbox().receive(posted);
            }
        }
    }
}

impl ScatterTeam for Cluster {
    const IS_RESIDENT: bool = true;

    #[inline(always)]
    unsafe fn send_to_first<T: Copy>(place: Shared<T>, _: Global<T>, value: T) {
        // SAFETY: only this thread writes the place, and cluster barriers separate this from its other uses.
        unsafe { place.store_to(0, value) }
    }
    #[inline(always)]
    unsafe fn add_in_first(counter: Shared<u32>, _: Global<u32>, amount: u32) -> u32 {
        // SAFETY: between two cluster barriers, only atomics touch the counter.
        unsafe { counter.atomic_add_in(0, amount) }
    }
    #[inline(always)]
    unsafe fn sync() {
        // SAFETY: all threads of the cluster call this.
        unsafe { sync_cluster() }
    }
    #[inline(always)]
    unsafe fn sync_all() {
        // SAFETY: all threads of the cluster call this.
        unsafe { sync_cluster() }
    }
}

impl ReadingTeam for Cluster {
    #[inline(always)]
    unsafe fn for_each_part(&mut self, len: u32, mut visit: impl FnMut(u32, u32)) {
        let (start, end) = nth_part(len, (len + self.size() - 1) >> self.log, self.member());
        visit(start, end);
    }

    #[inline(always)]
    unsafe fn reduce(&mut self, value: u64, op: ReduceOp) -> u64 {
        self.turns += 1;
        // SAFETY: all threads of the cluster call this. Peers finished reading this buffer before the previous cluster
        // barrier, and the one here separates writing it from reading it. Only blocks that exist are read.
        unsafe {
            let of_block = op.in_block(value);
            if thread_idx() == 0 {
                self.published().store(of_block);
            }
            publish_to_cluster();
            let of_peer = if lane_id() < self.size() { self.published().load_from(lane_id()) } else { 0 };
            op.in_warp(of_peer)
        }
    }

    #[inline(always)]
    unsafe fn total(&self, &group_end: &u64) -> u64 {
        // SAFETY: all lanes of the warp call this.
        unsafe { warp::shuffle(group_end, WARP - 1) }
    }
}
