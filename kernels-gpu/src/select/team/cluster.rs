//! A team that is one of Hopper's clusters. Each block publishes its histogram in its own shared memory, with the sums of 32
//! groups of bins. After one barrier, a warp of each block searches all of them in two steps, so it reads few:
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

use super::super::histogram::{Amount, BINS_PER_THREAD, Counts, Found, bins_for, has_bins, sum_of};
use super::{Combine, Dealing, Reading, Team, TeamRoom, find_room, nth_part};
use crate::block::block_reduce;
use crate::shared_array;
use crate::simt::cluster::sync_cluster;
use crate::simt::thread::{block_dim, block_idx, for_each_in_block, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Global, Shared, highest_bit};
use crate::thread::{Count, Registers, Shape, Shaped};

/// One block's side of its cluster.
pub struct Cluster {
    /// A power of two, and at least 2.
    size: u32,
    /// The offset of [`Self::room_bytes`] in shared memory.
    room: u32,
    /// The size of a bin there.
    amount_bytes: u32,
    /// How often it has published so far.
    turns: u32,
}

/// The blocks whose `T`s a lane reads at once.
struct Peers<T>(core::marker::PhantomData<T>);

impl<T> Shaped for Peers<T> {
    const SHAPE: Shape = Shape::new(
        match size_of::<T>() {
            ..=4 => &[2, 4, 8, 16],
            5..=8 => &[2, 4, 8],
            _ => &[2, 4],
        },
        0,
    );
}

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
    pub fn join(size: u32, room: u32, amount_bytes: u32) -> Self {
        Self { size, room, amount_bytes, turns: 0 }
    }

    /// The shared memory that a block publishes in.
    #[inline(always)]
    pub const fn room_bytes(threads: u32, amount_bytes: u32) -> u32 {
        2 * (WARP + bins_for(threads)) * amount_bytes
    }

    /// The sums of the groups in this turn's room. The bins follow.
    #[inline(always)]
    fn published<T: Copy>(&self) -> Shared<T> {
        Shared::at_offset(self.room + self.turns % 2 * Self::room_bytes(block_dim(), self.amount_bytes) / 2)
    }

    /// Finds which of `len` published `amounts` holds the `rank`, given what lies `below` the first. Each lane takes `N` of
    /// them.
    ///
    /// # Safety
    /// One whole warp calls this, between two barriers of the cluster. The rank lies in these amounts.
    #[inline(always)]
    unsafe fn locate<T: Amount, const N: usize>(
        &self,
        amounts: Shared<T>,
        len: u32,
        below: [T; 2],
        rank: T,
    ) -> (u32, Place<T>) {
        let only_if = |condition: bool, amount: T| if condition { amount } else { T::default() };
        // Spare lanes repeat the first ones, so they come after the rank.
        let mine = amounts.at((lane_id() * N as u32) & (len - 1)).cast::<[T; N]>();
        let mut within = [[T::default(); 2]; N];
        let mut first = 0;
        // SAFETY: the caller's contract. Every block that is read is in the cluster, and so is every amount in its room.
        unsafe {
            let count = Count::<Peers<[T; N]>>::covering(self.size, 1);
            while first < self.size {
                let loaded = Registers::from_fn(count, |step| mine.load_from(first + step));
                count.for_each(|step| {
                    for index in 0..N {
                        let [all, earlier] = &mut within[index];
                        *earlier = if first + step == self.member() { *all } else { *earlier };
                        *all = *all + loaded.get(step)[index];
                    }
                });
                first += Count::<Peers<[T; N]>>::most().get();
            }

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

#[inline(always)]
fn earlier_slots<T>() -> Shared<[T; 2]> {
    shared_array!(TeamRoom, words).cast()
}

impl Team for Cluster {
    type Sums<T: Amount> = ();

    #[inline(always)]
    fn index(&self) -> u32 {
        block_idx() >> self.size.trailing_zeros()
    }
    #[inline(always)]
    fn size(&self) -> u32 {
        self.size
    }
    #[inline(always)]
    fn member(&self) -> u32 {
        block_idx() & (self.size - 1)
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
        // SAFETY: the cluster's barrier follows the publishing, and every reading of the last answer. One lane writes the
        // new one, after its warp has read, and before the block's barrier.
        unsafe {
            if warp_id() == 0 {
                let (group, place) = self.locate::<T, 1>(self.published(), WARP, [below, T::default()], rank);
                let bins = self.published().at(WARP + group * in_group);
                let (bin, Place { below, within }) = self.locate::<T, 2>(bins, in_group, place.below, rank);
                warp::sync_warp();
                if lane_id() == 0 {
                    let earlier = [below[1], within[1]];
                    Found { bin: group * in_group + bin, below: below[0], within: within[0], earlier }
                        .store(find_room());
                    earlier_slots().store(earlier);
                }
            }
            sync_threads();
            Found { earlier: earlier_slots().load(), ..Found::load(find_room()) }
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
        let (start, end) = nth_part(len, (len + self.size - 1) >> highest_bit(self.size), self.member());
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
            let of_peer = if lane_id() < self.size { self.published().load_from(lane_id()) } else { 0 };
            warp::reduce(of_peer, WARP, |a, b| combine.of(a, b))
        }
    }

    #[inline(always)]
    unsafe fn total(&self, _: &()) -> u64 {
        let mut sum = 0;
        // SAFETY: the whole block is here, after the cluster's barrier that follows the publishing.
        unsafe {
            for_each_in_block(self.size * WARP, |slot| {
                sum += self.published::<u64>().at(slot % WARP).load_from(slot / WARP)
            });
            let total = block_reduce(sum, 0, find_room(), |a, b| a + b);
            sync_threads();
            total
        }
    }
}
