//! Finds where each output tile starts in each of the runs that merge: selection in several sorted sequences.
//!
//! One lane follows each run. Items rank by key, then run, then position. At a stride, a run's samples are the last
//! items of its whole blocks of that length, and the lanes together hold the smallest samples, up to some pivot.
//! Halving the stride adds the new samples below the pivot. A few single steps then bring the total back to the
//! wanted rank. At stride 1 the samples are the items, so the split is exact and every tile is full.

use super::Pass;
use super::pass::{Meeting, Run};
use crate::access::{Arguments, Uses};
use crate::block::Moves;
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::warp::{self, lane_id};
use crate::simt::{thread, zeroed};

/// Fills [`Pass::splits`]. Each tile takes as many threads as it has entries there.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SplitRuns(pub Pass);

impl Arguments for SplitRuns {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses, Moves::Nothing);
        uses.writes(&mut self.0.splits).writes(&mut self.0.receipts);
    }
}

impl<O: DeviceOrder> KernelBody<O, ()> for SplitRuns {
    const REGISTERS: u32 = if size_of::<O::Key>() <= 16 { 64 } else { 255 };

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let pass = &self.0;
        let fan = 1 << pass.fan_log;
        // SAFETY: whole warps loop alike, and lanes with no tile follow an empty run. Each writes only its own entry.
        unsafe {
            let mut entry = thread::index();
            let end = u64::from(pass.tiles.count()) << pass.fan_log;
            while entry - u64::from(lane_id()) < end {
                let meeting =
                    (entry < end).then(|| pass.meeting(&pass.tiles.get((entry >> pass.fan_log) as u32))).flatten();
                let taken = split(order, meeting.as_ref(), fan);
                if meeting.is_some() {
                    pass.splits.at(entry).store(taken);
                }
                entry += thread::count();
            }
        }
    }
}

/// How many items of this lane's run go before the tile of its `meeting`. All lanes call this.
#[inline(always)]
unsafe fn split<O: DeviceOrder>(order: &O, meeting: Option<&Meeting>, fan: u32) -> u64 {
    let no_run = Run { arrays: Default::default(), start: 0, len: 0 };
    let run = meeting.map_or(no_run, |meeting| meeting.run(lane_id() & (fan - 1)));
    let rank = meeting.map_or(0, |meeting| meeting.rank);
    let in_earlier_runs = meeting.map_or(0, |meeting| meeting.items_before(lane_id() & (fan - 1)));
    let lanes = SplitLanes { order, run, fan };
    // SAFETY: all lanes are here, and branch alike.
    unsafe {
        if lanes.runs_are_in_order() {
            rank.saturating_sub(in_earlier_runs).min(lanes.run.len)
        } else {
            lanes.select(rank)
        }
    }
}

/// One lane's view of the `fan` lanes that split one tile. All 32 lanes of a warp call its methods together.
struct SplitLanes<'a, O> {
    order: &'a O,
    run: Run,
    fan: u32,
}

/// The lane number of a run that has no sample to offer.
const NO_LANE: u32 = u32::MAX;

impl<O: DeviceOrder> SplitLanes<'_, O> {
    /// Whether, for every tile of the warp, each run ends no later than the next begins.
    #[inline(always)]
    unsafe fn runs_are_in_order(&self) -> bool {
        let run = &self.run;
        let previous = lane_id().wrapping_sub(1);
        // SAFETY: only runs with items are read, and all lanes take part.
        unsafe {
            let (first, last) = if run.len > 0 {
                (run.key(self.order, 0), run.key(self.order, run.len - 1))
            } else {
                (zeroed(), zeroed())
            };
            let previous_last = warp::shuffle(last, previous);
            let previous_has_items = warp::shuffle(u32::from(run.len > 0), previous);
            let has_neighbour = lane_id() & (self.fan - 1) > 0 && run.len > 0 && previous_has_items != 0;
            !warp::any(has_neighbour && self.order.is_less(&first, &previous_last))
        }
    }

    /// How many of this run's items are among the `rank` smallest of all runs. Whatever the order answers, the counts
    /// stay inside their runs and add up to `rank`.
    #[inline(always)]
    unsafe fn select(&self, rank: u64) -> u64 {
        let order = self.order;
        let run = &self.run;
        let lane = lane_id();
        // SAFETY: every read is guarded by the run's length, and all loops run on warp-wide conditions.
        unsafe {
            let members = (u32::MAX >> (32 - self.fan)) << (lane & !(self.fan - 1));
            let votes = |vote| u64::from((warp::ballot(vote) & members).count_ones());
            let runs = votes(run.len > 0);
            let mut level = warp::reduce(u64::BITS - run.len.leading_zeros(), warp::WARP, u32::max);

            // Samples held by this lane and by all of the tile, and the pivot: its key, its lane, and whether it is held.
            let mut taken = 0u64;
            let mut total = 0u64;
            let mut pivot = zeroed::<O::Key>();
            let mut pivot_lane = NO_LANE;
            let mut pivot_held = false;
            while level > 0 {
                level -= 1;
                let samples = run.len >> level;
                let sample = |index: u64| run.key(order, ((index + 1) << level) - 1);

                // Refine: one new sample lies between this run's last held one and its next.
                taken *= 2;
                let below_pivot = pivot_lane != NO_LANE && taken < samples && {
                    let key = sample(taken);
                    match lane.cmp(&pivot_lane) {
                        core::cmp::Ordering::Less => !order.is_less(&pivot, &key),
                        core::cmp::Ordering::Equal => !pivot_held,
                        core::cmp::Ordering::Greater => order.is_less(&key, &pivot),
                    }
                };
                taken += u64::from(below_pivot);
                total = 2 * total + votes(below_pivot);

                // Adjust: on average, half a block of each run lies below the rank but in no held sample.
                let mut wanted = rank.saturating_sub(runs * ((1 << level) - 1) / 2) >> level;
                while warp::any(total != wanted) {
                    let grow = total < wanted;
                    let offers = total != wanted && if grow { taken < samples } else { taken > 0 };
                    let key = if offers { sample(taken - u64::from(!grow)) } else { zeroed() };
                    let (key, winner) = self.extreme(key, if offers { lane } else { NO_LANE }, grow);
                    if winner == NO_LANE {
                        wanted = total;
                    } else {
                        let step = if grow { 1 } else { u64::MAX };
                        total = total.wrapping_add(step);
                        taken = taken.wrapping_add(if winner == lane { step } else { 0 });
                        pivot = key;
                        pivot_lane = winner;
                        pivot_held = grow;
                    }
                }
            }
            taken
        }
    }

    /// The least or greatest offer among the tile's lanes, and the lane that made it.
    #[inline(always)]
    unsafe fn extreme(&self, mut key: O::Key, mut owner: u32, least: bool) -> (O::Key, u32) {
        // SAFETY: all lanes loop alike, and only offered keys are compared.
        unsafe {
            let mut distance = 1;
            while distance < self.fan {
                // Only the lower lane's result matters, and its rival comes from later runs, which lose ties.
                let rival = warp::shuffle_xor(key, distance);
                let rival_owner = warp::shuffle_xor(owner, distance);
                if rival_owner != NO_LANE && (owner == NO_LANE || self.order.is_less(&rival, &key) == least) {
                    key = rival;
                    owner = rival_owner;
                }
                distance *= 2;
            }
            let leader = lane_id() & !(self.fan - 1);
            (warp::shuffle(key, leader), warp::shuffle(owner, leader))
        }
    }
}
