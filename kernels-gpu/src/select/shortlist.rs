//! The list in shared memory that gets a top-k's wanted items and a few more, and the blocks that fill it.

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
    /// The number of items that were offered to the list, and then two words for [`hull`].
    words: [u32; 4],
    /// Room for the threshold that a block of a cluster proposes.
    proposal: [u128; 2],
}

/// The list of a block.
#[inline(always)]
pub fn list<B: Copy>() -> Shared<Ranked<B>> {
    Shared::after::<SharedLayout>()
}

/// Shared memory up to the end of a list of items that have `item_bytes`, with their indices.
#[inline(always)]
pub const fn list_end(capacity: u32, item_bytes: u32) -> u32 {
    let slots = capacity + candidate_shape(item_bytes as usize).most() + 1;
    (size_of::<SharedLayout>() as u32 + slots * item_bytes).next_multiple_of(16)
}

/// The smallest window that contains that of each thread.
///
/// # Safety
/// The whole block calls this, and a barrier follows any earlier call. It holds a barrier. For codes of more than a word, the
/// `room` has a window for each warp.
#[inline(always)]
pub unsafe fn hull<B: Bits>(window: Window<B>, room: Shared<Window<B>>) -> Window<B> {
    let words = shared_array!(SharedLayout, words).at(2);
    // SAFETY: only atomics touch the words between the two barriers.
    unsafe {
        if B::BITS > u32::BITS {
            return block_reduce(window, Window::EMPTY, room, Window::hull);
        }
        if thread_idx() == 0 {
            words.cast().store([0u32; 2]);
        }
        sync_threads();
        // The assembler combines a warp's atomics into one, which is much sooner done than shuffles.
        words.atomic_max(!window.low.widen() as u32);
        words.at(1).atomic_max(window.high.widen() as u32);
        sync_threads();
        let [not_low, high]: [u32; 2] = words.cast().load();
        Window { low: B::truncate((!not_low).into()), high: B::truncate(high.into()) }
    }
}

/// The blocks that fill the list of the first of them: a cluster, or one block.
///
/// # Safety
/// For every method: all their threads call it, unless it says otherwise.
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

    /// Empties the list, and returns the last of the blocks' thresholds. It holds a barrier of them all.
    #[inline(always)]
    pub unsafe fn begin<B: Bits>(self, threshold: Ranked<B>) -> Ranked<B> {
        let proposal = shared_array!(SharedLayout, proposal).cast::<Ranked<B>>();
        // SAFETY: the barrier follows the writing, and no block ends before the next.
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

    /// Lists the item of each of these `bits`, in no particular order, unless that would pass the `capacity`. Any whole warps
    /// call this, between [`Self::begin`] and [`Self::end`].
    #[inline(always)]
    pub unsafe fn append<B: Bits>(self, capacity: u32, mut bits: u32, item: impl Fn(u32) -> Ranked<B>) {
        let count = bits.count_ones();
        // SAFETY: the counter gives each item its own slot, and none past the capacity is written.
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

    /// In the first block, the number of items that were offered, which may be more than fit. It starts with a barrier of all.
    #[inline(always)]
    pub unsafe fn end(self) -> u32 {
        // SAFETY: the barrier follows all additions.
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
