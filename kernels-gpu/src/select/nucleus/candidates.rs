//! The *candidates* of a top-p: the weights among which the nucleus ends. They are listed in the shared memory of the
//! team's first block.

use super::units::Units;
use super::weights::{Weights, WholeRow};
use super::{LIST_BYTES, SharedLayout};
use crate::order::Bits;
use crate::select::histogram::Window;
use crate::select::team::{ReadingTeam, ReduceOp, ScatterTeam};
use crate::simt::thread::{for_each_in_block, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Address, Global, Shared, add_if, highest_bit, keep_loop_rolled};
use crate::{shared_array, shared_field};

/// The counters in the first block, which start as zeros.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Counters {
    /// The number of weights that are greater than all candidates, and so are in the nucleus.
    greater: u32,
    /// The number of candidates in the list.
    listed: u32,
    /// The number of candidates that remain for [`Candidates::count_last`] to compare.
    last: u32,
    padding: u32,
}

macro_rules! counter {
    ($name:ident) => {
        shared_field!(SharedLayout, counters).cast::<u32>().at(core::mem::offset_of!(Counters, $name) as u32 / 4)
    };
}

/// The list of candidates. Only the first block reads it, as a team of one.
pub struct Candidates<B> {
    list: Shared<B>,
    pub len: u32,
}

impl<B: Bits> Weights<B> for Candidates<B> {
    #[inline(always)]
    unsafe fn for_each_few(&self, _: &mut impl ReadingTeam, mut visit: impl FnMut(&[B])) {
        // SAFETY: the slot is below the list's length, and a barrier in `gather` separates filling the list from this.
        for_each_in_block(self.len, |slot| visit(&[unsafe { self.list.at(slot).load() }]));
    }
}

impl<B: Bits> Candidates<B> {
    /// Counts the weights above a `window`, and if `lists` is set, also lists the weights within it. Only the team's
    /// first block gets the count and the list.
    ///
    /// # Safety
    /// All threads of the team call this. If it `lists`, the weights within the window fit the list. With tickets,
    /// `in_memory` is the team's zeroed list in global memory, followed by its length. It ends with a barrier of the
    /// team.
    #[inline(always)]
    pub unsafe fn gather<Stored: Bits, Team: ScatterTeam>(
        row: &WholeRow<Stored, B, false>,
        team: &mut Team,
        window: Window<B>,
        lists: bool,
        in_memory: Address,
    ) -> Self {
        let list: Shared<B> = shared_array!(SharedLayout, list).cast();
        let listed_in_memory = in_memory.near(LIST_BYTES).cast::<u32>();
        let mut greater = 0;
        // SAFETY: control flow is uniform across each warp, so all lanes take part in its votes and scans. The atomic
        // counter gives each candidate its own slot, and they all fit. The list and the counters are read only after
        // the team's barrier, or with tickets after the pass has ended.
        unsafe {
            row.for_each_batch(team, |batch| {
                let (mut above, mut reached) = (0u32, 0u32);
                batch.for_each_few(|first_bit, few| {
                    for (index, &weight) in few.iter().enumerate() {
                        above = add_if(above, weight > window.high, 1 << (first_bit + index as u32));
                        reached = add_if(reached, weight >= window.low, 1 << (first_bit + index as u32));
                    }
                });
                greater += above.count_ones();

                let mut within = if lists { reached ^ above } else { 0 };
                if !warp::any(within != 0) {
                    return;
                }
                let through = warp::inclusive_sum(within.count_ones());
                let claim = || Team::add_in_first(counter!(listed), listed_in_memory, through);
                let mut slot = warp::shuffle(if lane_id() == WARP - 1 { claim() } else { 0 }, WARP - 1) + through;
                while within != 0 {
                    slot -= 1;
                    Team::send_to_first(list.at(slot), in_memory.cast().near(slot), batch.get(highest_bit(within)));
                    within ^= 1 << highest_bit(within);
                }
            });
            if Team::IS_RESIDENT {
                let in_warp = warp::sum(greater);
                if lane_id() == 0 {
                    Team::add_in_first(counter!(greater), Global::NULL, in_warp);
                }
                Team::sync_all();
                return Self { list, len: counter!(listed).load() };
            }

            let (greater, len) = (team.reduce(greater.into(), ReduceOp::Sum), listed_in_memory.load());
            if team.member() == 0 {
                for_each_in_block(len, |slot| list.at(slot).store(in_memory.cast().near(slot).load()));
                for_each_in_block(1, |_| counter!(greater).store(greater as u32));
                sync_threads();
            }
            Self { list, len }
        }
    }

    /// Returns the size of the nucleus in the block's first warp, and zero in the others. The weights above the
    /// `window` fall short of the target by `missing` units. The weights within it all tie, or are at most 32.
    ///
    /// # Safety
    /// All threads of the block call this.
    #[inline(always)]
    pub unsafe fn count_last(&self, window: Window<B>, units: Units, missing: u64) -> u64 {
        let last: Shared<B> = shared_array!(SharedLayout, last).cast();
        let is_tied = window.low == window.high;
        // SAFETY: all threads of the block reach the barrier, and until then only atomics touch the counters. The
        // counter gives each weight its own slot in `last`, which has 32. All lanes of the first warp reach the ballot.
        unsafe {
            let mut greater = 0;
            for_each_in_block(self.len, |slot| {
                let weight = self.list.at(slot).load();
                greater += u32::from(weight > window.high);
                if window.contains(weight) && !is_tied {
                    last.at(counter!(last).atomic_add(1)).store(weight);
                }
            });
            counter!(greater).atomic_add(greater);
            sync_threads();
            if thread_idx() >= WARP {
                return 0;
            }

            let (greater, len) = (u64::from(counter!(greater).load()), counter!(last).load());
            if is_tied {
                return greater + missing.div_ceil(units.of(window.low));
            }
            // Each lane takes one weight, which is in the nucleus if the weights that rank before it sum to less than
            // `missing`.
            let own = last.at(lane_id().min(len - 1)).load();
            let (mut before, mut slot) = (0, 0);
            while slot < len {
                keep_loop_rolled();
                let other = last.at(slot).load();
                before += if other > own || other == own && slot < lane_id() { units.of(other) } else { 0 };
                slot += 1;
            }
            greater + u64::from(warp::ballot(lane_id() < len && before < missing).count_ones())
        }
    }
}
