//! A single-pass prefix scan over one number from each tile, by decoupled look-back (Merrill and Garland, 2016).
//!
//! Each tile has a *status* word. A tile first publishes its *own* number (the paper's aggregate), and later its
//! *total* (the inclusive prefix). To find what precedes it, a tile combines statuses backwards until it meets a total:
//!
//! ```text
//! tile      6           7        8        9
//! status    total 500   own 20   own 31   has 31 + 20 + 500 before it
//! ```
//!
//! Blocks take their tile indices from an atomic counter (*tickets*), and so wait only for blocks that are already
//! running. The numbers are integers, so the result doesn't depend on where the look-back stops.

use crate::access::addresses;
use crate::simt::thread::{let_others_run, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Global, Shared};

/// A status has its number in the low 62 bits. The top two say whether it is unpublished (0), the tile's own number, or
/// its total. A status therefore only grows, and an atomic maximum publishes it.
const OWN: u64 = 1 << 62;
const TOTAL: u64 = 2 << 62;

/// The statuses that a lane loads at once: the look-back reads this many windows of 32 tiles in one round trip. With
/// one window, it could not keep up with the memory bandwidth of a large card.
const WINDOWS: usize = 4;

/// The shared memory of a block that scans one number from each thread.
#[repr(C)]
pub(crate) struct ScanRoom {
    pub for_scan: [u64; WARP as usize],
    pub tile: u64,
    pub before_tile: u64,
}

/// A status for each tile, which is zero at first. Null for a launch of one block.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Chain(pub Global<u64>);

addresses!(Chain: 0);

impl Chain {
    /// The largest number that a status holds.
    pub const MOST: u64 = OWN - 1;

    /// Takes the block's tile index from the counter `tickets`, which is zero at first, or null for a launch of one
    /// block. The word `room` broadcasts the index. It contains one barrier.
    ///
    /// # Safety
    /// All threads of the block call this, once.
    #[inline(always)]
    pub unsafe fn take_tile(tickets: Global<u64>, room: Shared<u64>) -> u64 {
        // SAFETY: all threads reach the barrier, which separates thread 0's write of `room` from the reads. The counter
        // is accessed only with atomics.
        unsafe {
            if thread_idx() == 0 {
                room.store(if tickets.is_null() { 0 } else { tickets.atomic_add(1) });
            }
            sync_threads();
            room.load()
        }
    }

    /// Publishes the tile's `own` number, and returns the exclusive prefix: the numbers of all earlier tiles, combined.
    /// `combine` is associative and commutative, with 0 as its identity.
    ///
    /// # Safety
    /// All lanes of one warp call this, with a `tile` from [`Self::take_tile`]. Every earlier tile gets the same call.
    #[inline(always)]
    pub unsafe fn look_back(self, tile: u64, own: u64, combine: impl Fn(u64, u64) -> u64) -> u64 {
        if self.0.is_null() {
            return 0;
        }
        // SAFETY: all lanes take part. This tile and the earlier ones have statuses, which are accessed only with
        // atomics.
        unsafe {
            self.publish(tile, OWN | own);
            let before = warp::reduce(self.share_of_earlier(tile, &combine), WARP, &combine);
            self.publish(tile, TOTAL | combine(before, own));
            before
        }
    }

    /// [`Self::look_back`] by the block's first warp, which broadcasts the result through `room`. It contains one
    /// barrier.
    ///
    /// # Safety
    /// As for [`Self::look_back`], but all threads of the block call this.
    #[inline(always)]
    pub unsafe fn before_tile(self, tile: u64, own: u64, room: Shared<u64>, combine: impl Fn(u64, u64) -> u64) -> u64 {
        // SAFETY: all lanes of warp 0 look back. The barrier separates lane 0's write of `room` from the reads.
        unsafe {
            if warp_id() == 0 {
                let earlier = self.look_back(tile, own, combine);
                if lane_id() == 0 {
                    room.store(earlier);
                }
            }
            sync_threads();
            room.load()
        }
    }

    #[inline(always)]
    unsafe fn publish(self, tile: u64, status: u64) {
        if lane_id() == 0 {
            // SAFETY: every tile that looks back has a status, and the access is atomic.
            unsafe { self.0.at(tile).atomic_max(status) };
        }
        let_others_run();
    }

    /// The look-back itself. Lane `i` reads the statuses at distances `i + 1`, `i + 33`, .. and returns its part of the
    /// prefix, which the caller reduces over the warp.
    #[inline(always)]
    unsafe fn share_of_earlier(self, tile: u64, combine: impl Fn(u64, u64) -> u64) -> u64 {
        // SAFETY: votes end the loops, so they are uniform across the warp. Only earlier tiles are read: a distance
        // that reaches before tile 0 counts as a total of zero.
        unsafe {
            let read = |distance: u64| if distance <= tile { self.0.at(tile - distance).atomic_load() } else { TOTAL };
            let mut distance = u64::from(lane_id() + 1);
            let mut share = 0;
            loop {
                let mut statuses: [u64; WINDOWS] =
                    core::array::from_fn(|window| read(distance + window as u64 * u64::from(WARP)));
                for _ in 0..WINDOWS {
                    let (totals, is_needed) = loop {
                        let totals = warp::ballot(statuses[0] >= TOTAL);
                        // Only lanes up to the nearest total count. Wait until each of them has a published status.
                        let is_needed = warp::rank_in(totals) == 0;
                        if !warp::any(is_needed && statuses[0] < OWN) {
                            break (totals, is_needed);
                        }
                        let_others_run();
                        statuses[0] = read(distance);
                    };
                    share = combine(share, if is_needed { statuses[0] & Self::MOST } else { 0 });
                    if totals != 0 {
                        return share;
                    }
                    distance += u64::from(WARP);
                    (1..WINDOWS).for_each(|window| statuses[window - 1] = statuses[window]);
                }
            }
        }
    }
}

#[cfg(all(test, feature = "emulator"))]
mod tests {
    use warpsort_emulator::{Launch, Region};

    use super::*;

    /// In a real launch a total is seldom far back, so this lays out the statuses itself. Tile `n` has the number `n`.
    #[test]
    fn a_look_back_reaches_a_total_at_any_distance() {
        const TILE: usize = 300;
        let sum_through = |tile: usize| (tile * (tile + 1) / 2) as u64;
        for last_total in 0..TILE {
            let mut statuses: [u64; TILE + 1] = core::array::from_fn(|tile| OWN | tile as u64);
            statuses[last_total] = TOTAL | sum_through(last_total);
            statuses[TILE] = 0;
            let address = statuses.as_mut_ptr().expose_provenance() as u64;
            let launch = Launch {
                blocks: 1,
                threads: WARP,
                shared_bytes: 0,
                registers: 32,
                resident_blocks: 1,
                cluster_blocks: 1,
                seed: 0,
                regions: &[Region { address, bytes: size_of_val(&statuses) as u64, writable: true }],
                watched: None,
                unfinished: None,
            };
            let chain = Chain(Global::new(address));
            // SAFETY: the statuses outlive the launch, which is one whole warp.
            unsafe { launch.run(&|| _ = chain.look_back(TILE as u64, TILE as u64, |a, b| a + b)) }.unwrap();
            assert_eq!(statuses[TILE], TOTAL | sum_through(TILE), "with a total at {last_total}");
        }
    }
}
