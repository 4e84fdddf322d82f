//! Tickets from one atomic for all the lanes that share a counter. Finding those lanes, the atomics, and sharing out the tickets
//! are separate steps, so that warps which take turns need only do the atomics in theirs.

use crate::simt::Shared;
use crate::simt::warp::{self, lane_id};

/// A lane's part in that, as one word: a bin below an amount to add. A lane that leaves the adding to another has
/// [`FOLLOWS`], its rank among those that share the bin, and in the lowest bits the first of them.
#[derive(Clone, Copy)]
pub struct Request(pub u32);

const FOLLOWS: u32 = 1 << 31;
const BIN_BITS: u32 = 16;

impl Request {
    #[inline(always)]
    pub fn alone(bin: u32) -> Self {
        Self(1 << BIN_BITS | bin)
    }

    /// Joins the lanes' equal requests.
    ///
    /// # Safety
    /// All lanes call this.
    #[inline(always)]
    pub unsafe fn pooled(self) -> Self {
        // SAFETY: the caller's contract.
        let peers = unsafe { warp::match_any(self.0) };
        match warp::rank_in(peers) {
            0 => Self(self.0 + ((peers.count_ones() - 1) << BIN_BITS)),
            rank => Self(FOLLOWS | rank << BIN_BITS | peers.trailing_zeros()),
        }
    }

    /// Returns the first ticket, or if another lane takes that, this request.
    ///
    /// # Safety
    /// The bin has one of the `counters`, which only atomics touch.
    #[inline(always)]
    pub unsafe fn send(self, counters: Shared<u32>) -> u32 {
        // SAFETY: the caller's contract.
        unsafe { counters.at(self.0 % (1 << BIN_BITS)).atomic_add_if(self.0 < FOLLOWS, self.0 >> BIN_BITS, self.0) }
    }

    /// The lane's own ticket, from the `answer` that [`Self::send`] gave it.
    ///
    /// # Safety
    /// All lanes call this.
    #[inline(always)]
    pub unsafe fn ticket(answer: u32) -> u32 {
        let follows = answer >= FOLLOWS;
        // SAFETY: the caller's contract.
        let first = unsafe { warp::shuffle(answer, if follows { answer } else { lane_id() }) };
        first + if follows { (answer - FOLLOWS) >> BIN_BITS } else { 0 }
    }
}
