//! The *list*: a buffer in shared memory that collects a top-k's wanted items and a few more, in any order, for
//! [ranking](super::ranking). The blocks of a cluster all append to the first block's list, through distributed shared
//! memory.

use super::histogram::Window;
use super::ranked::Ranked;
use super::team::TeamRoom;
use super::tuning::candidate_shape;
use crate::block::block_reduce;
use crate::order::Bits;
use crate::shared_array;
use crate::simt::cluster::{publish_to_cluster, sync_cluster};
use crate::simt::thread::{sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Shared, highest_bit};

/// No cluster has more blocks.
const MOST_CLUSTER_BLOCKS: u32 = 16;

/// Shared memory starts with this, and then has the list.
#[repr(C)]
pub struct SharedLayout {
    team_room: TeamRoom,
    /// The number of items that were offered to the list, a spare word, and two words for [`hull`].
    words: [u32; 4],
    /// Room for the threshold that a block of a cluster proposes.
    proposal: [u128; 2],
}

/// The list of a block.
#[inline(always)]
pub fn list<B: Copy>() -> Shared<Ranked<B>> {
    Shared::after::<SharedLayout>()
}

/// The offset in shared memory of the end of a list whose items, with their indices, have `item_bytes`. It includes the
/// padding that the merge sort may read.
#[inline(always)]
pub const fn list_end(capacity: u32, item_bytes: u32) -> u32 {
    let slots = capacity + candidate_shape(item_bytes as usize).most() + 1;
    (size_of::<SharedLayout>() as u32 + slots * item_bytes).next_multiple_of(16)
}

/// A block-wide reduction to the smallest window that contains every thread's `window`.
///
/// # Safety
/// All threads of the block call this, and a barrier separates it from any earlier call. It contains at least one
/// barrier. For codes of more than 32 bits, the `room` has a window for each warp.
#[inline(always)]
pub unsafe fn hull<B: Bits>(window: Window<B>, room: Shared<Window<B>>) -> Window<B> {
    let words = shared_array!(SharedLayout, words).at(2);
    // SAFETY: all threads of the block call this. Thread 0 clears the two words before the first barrier, only atomics
    // touch them until the second, and they are read after it.
    unsafe {
        if B::BITS > u32::BITS {
            return block_reduce(window, Window::EMPTY, room, Window::hull);
        }
        if thread_idx() == 0 {
            words.cast().store([0u32; 2]);
        }
        sync_threads();
        // ptxas combines a warp's atomics into one, which is much faster than shuffles. The least `low` is found as the
        // greatest complement, so that both words can start as zero.
        words.atomic_max(!window.low.widen() as u32);
        words.at(1).atomic_max(window.high.widen() as u32);
        sync_threads();
        let [not_low, high]: [u32; 2] = words.cast().load();
        Window { low: B::truncate((!not_low).into()), high: B::truncate(high.into()) }
    }
}

/// The blocks that read one range of keys together, and append to the list of the first of them: a cluster, or one
/// block.
///
/// # Safety
/// For every method: all threads of all the blocks call it, unless it says otherwise.
#[derive(Clone, Copy)]
pub struct BlockSet<const IN_CLUSTER: bool> {
    /// Their number: a power of two.
    pub size: u32,
    /// This block's index among them.
    pub member: u32,
}

impl BlockSet<false> {
    pub const ALONE: Self = Self { size: 1, member: 0 };
}

impl<const IN_CLUSTER: bool> BlockSet<IN_CLUSTER> {
    #[inline(always)]
    fn listed() -> Shared<u32> {
        shared_array!(SharedLayout, words)
    }

    /// Empties the list, and returns the greatest of the blocks' thresholds. It contains a barrier across all the
    /// blocks.
    #[inline(always)]
    pub unsafe fn begin<B: Bits>(self, threshold: Ranked<B>) -> Ranked<B> {
        let proposal = shared_array!(SharedLayout, proposal).cast::<Ranked<B>>();
        // SAFETY: thread 0 writes the counter and the proposal before the barrier, and they are read after it. The mask
        // keeps the peer below `size`, and no block exits before the barrier in `end`.
        unsafe {
            if thread_idx() == 0 {
                Self::listed().store(0);
                if IN_CLUSTER {
                    proposal.store(threshold);
                }
            }
            if !IN_CLUSTER {
                sync_threads();
                return threshold;
            }
            publish_to_cluster();
            warp::reduce(proposal.load_from(lane_id() & (self.size - 1)), MOST_CLUSTER_BLOCKS, Ranked::max)
        }
    }

    /// Appends `item(bit)` for each set bit of `bits`, in no particular order. A thread whose items don't all fit the
    /// `capacity` only counts them. All lanes of a warp call this together, between [`Self::begin`] and [`Self::end`].
    #[inline(always)]
    pub unsafe fn append<B: Bits>(self, capacity: u32, mut bits: u32, item: impl Fn(u32) -> Ranked<B>) {
        let count = bits.count_ones();
        // SAFETY: the atomic counter gives each item its own slot, and none past the capacity is written. All lanes
        // take part in the vote and the scan. The barriers in `begin` and `end` separate this from other uses of the
        // list.
        unsafe {
            let mut slot = 0;
            if IN_CLUSTER {
                if !warp::any(bits != 0) {
                    return;
                }
                let through = warp::inclusive_sum(count);
                let first = if lane_id() == WARP - 1 { Self::listed().atomic_add_in(0, through) } else { 0 };
                slot = warp::shuffle(first, WARP - 1) + through - count;
            } else if bits != 0 {
                slot = Self::listed().atomic_add(count);
            }
            if slot + count > capacity {
                return;
            }
            while bits != 0 {
                let (place, item) = (list().at(slot), item(highest_bit(bits)));
                if IN_CLUSTER {
                    place.store_to(0, item)
                } else {
                    place.store(item)
                }
                bits ^= 1 << highest_bit(bits);
                slot += 1;
            }
        }
    }

    /// In the first block, the number of items that were offered, which may be more than fit. It starts with a barrier
    /// across all the blocks.
    #[inline(always)]
    pub unsafe fn end(self) -> u32 {
        // SAFETY: all threads of the blocks call this, and the barrier separates every `append` from reading the
        // counter.
        unsafe {
            if IN_CLUSTER {
                sync_cluster()
            } else {
                sync_threads()
            }
            Self::listed().load()
        }
    }
}
