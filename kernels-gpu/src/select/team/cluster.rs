//! A team that is one of Hopper's clusters. Each block publishes its histogram in its own shared memory, with the sums of 32
//! groups of bins. After one barrier, each block searches all of them in two steps, so it reads few:
//!
//! ```text
//! rank 9      sums of groups       bins of group 1
//! block 0     3  4  8 ..           1  0  3 ..
//! block 1     2  5  6 ..           2  2  1 ..
//! together    5  9 14 ..           3  2  4 ..       5 + 3 items lie below bin 1, which has the rank
//! ```
//!
//! The same reads tell block 1 that the block before it has 3 + 1 items below that bin and none within it, which is where
//! its own go in the output. Histograms use two rooms in turn, so that a pass needs no second barrier.

use super::super::histogram::{Amount, BINS_PER_THREAD, Counts, Found, MOST_BINS, bins_for, has_bins, sum_of};
use super::{Combine, Dealing, Reading, Team, Teams, find_room, nth_part};
use crate::block::block_reduce;
use crate::simt::cluster::sync_cluster;
use crate::simt::thread::{block_dim, block_idx, for_each_in_block, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Global, Shared};

/// One block's side of its cluster.
pub struct Cluster {
    /// The number of its blocks is two to this power.
    log: u32,
    /// The offset of [`Self::room_bytes`] in shared memory.
    room: u32,
    /// The size of a bin there.
    amount_bytes: u32,
    /// How often it has published so far.
    turns: u32,
}

/// The most bins in a group.
const MOST_IN_A_GROUP: u32 = MOST_BINS / WARP;

/// Where a rank lies in some groups or bins.
#[derive(Clone, Copy)]
#[repr(C)]
struct Place<T> {
    /// What all blocks have before it, and then what the earlier ones have.
    below: [T; 2],
    /// The same within it.
    within: [T; 2],
}

impl Cluster {
    #[inline(always)]
    pub fn join(teams: &Teams, room: u32, amount_bytes: u32) -> Self {
        Self { log: teams.cluster_log, room, amount_bytes, turns: 0 }
    }

    /// The shared memory of a block: two totals for each group and for each bin of one, and two rooms to publish in.
    #[inline(always)]
    pub const fn room_bytes(threads: u32, amount_bytes: u32) -> u32 {
        2 * (WARP + MOST_IN_A_GROUP + WARP + bins_for(threads)) * amount_bytes
    }

    /// For each group, and then for each bin of one: what all blocks have there, and what the earlier ones have.
    #[inline(always)]
    fn totals<T: Copy>(&self) -> Shared<[T; 2]> {
        Shared::at_offset(self.room)
    }

    /// The sums of the groups in this turn's room. The bins follow.
    #[inline(always)]
    fn published<T: Copy>(&self) -> Shared<T> {
        let before = 2 * (WARP + MOST_IN_A_GROUP) + self.turns % 2 * (WARP + bins_for(block_dim()));
        Shared::at_offset(self.room + before * self.amount_bytes)
    }

    /// Finds which of `len` published `amounts` holds the `rank`, given what lies `below` the first. The block adds up their `totals`,
    /// and then each lane takes `N` of those. It holds a barrier.
    ///
    /// # Safety
    /// The whole block calls this, between two barriers of the cluster. The rank lies in these amounts, and a barrier follows the last
    /// reading of the totals.
    #[inline(always)]
    unsafe fn locate<T: Amount, const N: usize>(
        &self,
        amounts: Shared<T>,
        totals: Shared<[T; 2]>,
        len: u32,
        below: [T; 2],
        rank: T,
    ) -> (u32, Place<T>) {
        let only_if = |condition: bool, amount: T| if condition { amount } else { T::default() };
        let peer = thread_idx() & (self.size() - 1);
        // SAFETY: whole warps loop alike. Every block that is read is in the cluster, and so is every amount in its room.
        unsafe {
            for_each_in_block((len / N as u32) << self.log.max(WARP.ilog2() - (len / N as u32).ilog2()), |slot| {
                let first = (slot >> self.log) * N as u32;
                let loaded = amounts.at(first & (len - 1)).cast::<[T; N]>().load_from(peer);
                let mut sums = [[T::default(); 2]; N];
                (0..N).for_each(|index| sums[index] = [loaded[index], only_if(peer < self.member(), loaded[index])]);
                let sums = warp::reduce(sums, self.size(), |mut a, b| {
                    (0..N).for_each(|index| a[index] = [a[index][0] + b[index][0], a[index][1] + b[index][1]]);
                    a
                });
                if peer == 0 && first < len {
                    totals.at(first).cast().store(sums);
                }
            });
            sync_threads();

            // Spare lanes repeat the first ones, so they come after the rank.
            let within: [[T; 2]; N] = totals.at((lane_id() * N as u32) & (len - 1)).cast().load();
            let is_real = lane_id() * (N as u32) < len;
            let in_lane = [0, 1].map(|of| (0..N).fold(T::default(), |sum, index| sum + within[index][of]));
            let mut ends = [0, 1].map(|of| below[of] + warp::inclusive_sum(only_if(is_real, in_lane[of])));
            let lane = warp::ballot(rank < ends[0]).trailing_zeros();
            let mut found = (0, Place { below, within: below });
            for index in (0..N).rev() {
                let starts = [0, 1].map(|of| ends[of] - only_if(is_real, within[index][of]));
                if rank < ends[0] {
                    found = (index as u32, Place { below: starts, within: within[index] });
                }
                ends = starts;
            }
            (lane * N as u32 + warp::shuffle(found.0, lane), warp::shuffle(found.1, lane))
        }
    }
}

impl Team for Cluster {
    type Sums<T: Amount> = ();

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
    unsafe fn add_up<T: Amount>(&mut self, counts: Counts<T>) {
        self.turns += 1;
        let threads_in_group = bins_for(block_dim()) / WARP / BINS_PER_THREAD as u32;
        // SAFETY: whole warps have bins. This room was last read before the cluster's last barrier.
        unsafe {
            if has_bins() {
                self.published::<T>().at(WARP).cast().at(thread_idx()).store(counts);
                let sum = warp::reduce(sum_of(&counts), threads_in_group, T::add);
                if thread_idx() & (threads_in_group - 1) == 0 {
                    self.published().at(thread_idx() >> threads_in_group.trailing_zeros()).store(sum);
                }
            }
            sync_cluster();
        }
    }

    #[inline(always)]
    unsafe fn find_bin<T: Amount>(&self, _: &(), below: T, rank: T) -> Found<T> {
        let in_group = bins_for(block_dim()) / WARP;
        // SAFETY: the cluster's barrier follows the publishing. Each step's barrier follows the reading of the other's totals.
        unsafe {
            let (group, place) =
                self.locate::<T, 1>(self.published(), self.totals(), WARP, [below, T::default()], rank);
            let bins = self.published().at(WARP + group * in_group);
            let (bin, Place { below, within }) =
                self.locate::<T, 2>(bins, self.totals().at(WARP), in_group, place.below, rank);
            Found { bin: group * in_group + bin, below: below[0], within: within[0], earlier: [below[1], within[1]] }
        }
    }
}

impl Dealing for Cluster {
    const IS_RESIDENT: bool = true;

    #[inline(always)]
    unsafe fn send_to_first<T: Copy>(place: Shared<T>, _: Global<T>, value: T) {
        // SAFETY: the caller has this place to itself, between two barriers of the cluster.
        unsafe { place.store_to(0, value) }
    }
    #[inline(always)]
    unsafe fn sync() {
        // SAFETY: the whole cluster is here.
        unsafe { sync_cluster() }
    }
}

impl Reading for Cluster {
    #[inline(always)]
    unsafe fn for_each_part(&mut self, len: u32, mut visit: impl FnMut(u32, u32)) {
        let (start, end) = nth_part(len, (len + self.size() - 1) >> self.log, self.member());
        visit(start, end);
    }

    #[inline(always)]
    unsafe fn reduce(&mut self, value: u64, combine: Combine) -> u64 {
        self.turns += 1;
        // SAFETY: the whole cluster is here. This room was last read before its last barrier.
        unsafe {
            let of_block = block_reduce(value, 0, find_room(), |a, b| combine.of(a, b));
            if thread_idx() == 0 {
                self.published().store(of_block);
            }
            sync_cluster();
            let of_peer = if lane_id() < self.size() { self.published().load_from(lane_id()) } else { 0 };
            warp::reduce(of_peer, WARP, |a, b| combine.of(a, b))
        }
    }

    #[inline(always)]
    unsafe fn total(&self, _: &()) -> u64 {
        let mut sum = 0;
        // SAFETY: the whole block is here, after the cluster's barrier that follows the publishing.
        unsafe {
            for_each_in_block(self.size() * WARP, |slot| {
                sum += self.published::<u64>().at(slot % WARP).load_from(slot / WARP)
            });
            let total = block_reduce(sum, 0, find_room(), |a, b| a + b);
            sync_threads();
            total
        }
    }
}
