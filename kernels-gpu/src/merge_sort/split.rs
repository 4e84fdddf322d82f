//! Finds where each output tile starts in each run of its run set. This is multisequence selection: given a rank, find
//! how many items of each sorted run lie below it.
//!
//! One lane follows each run. Items are ordered by key, then run, then position, so no two tie. The search refines a
//! power-of-two stride. At each stride, a run's *samples* are the last items of its whole blocks of that length, and
//! the lanes have together *taken* the smallest samples, up to a *pivot*. Halving the stride doubles the samples taken,
//! and each lane tests one more against the pivot. Single steps then take the least remaining sample, or give back the
//! greatest, until the total suits the wanted rank. At stride 1 the samples are the items, so the split is exact and
//! every tile but a run set's last is full.
//!
//! For rank 5 in the runs `1 4 7 9` and `2 3 5 8`:
//!
//! ```text
//! stride    samples              taken          after single steps
//! 4         9 | 8                none           none
//! 2         4 9 | 3 8            none           4 | 3, with the pivot 4
//! 1         1 4 7 9 | 2 3 5 8    1 4 | 2 3      1 4 | 2 3 5
//! ```

use super::Pass;
use super::pass::{Run, RunSet};
use crate::access::{Arguments, Uses};
use crate::block::Moves;
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::warp::{self, lane_id};
use crate::simt::{thread, zeroed};

/// Fills [`Pass::splits`], with a thread for each entry.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SplitRuns(pub Pass);

impl Arguments for SplitRuns {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses, Moves::Nothing);
        uses.writes(&mut self.0.splits).writes(&mut self.0.records);
    }
}

impl<O: DeviceOrder> KernelBody<O, ()> for SplitRuns {
    const REGISTERS: u32 = if size_of::<O::Key>() <= 16 { 64 } else { 255 };

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let pass = &self.0;
        let fan = 1 << pass.fan_log;
        // SAFETY: the loop tests lane 0's entry, so it is uniform across the warp, and lanes with no tile follow an
        // empty run. Each thread writes only its own entry, and only if that is below `end`.
        unsafe {
            let mut entry = thread::index();
            let end = u64::from(pass.tiles.count()) << pass.fan_log;
            while entry - u64::from(lane_id()) < end {
                let run_set =
                    (entry < end).then(|| pass.run_set(&pass.tiles.get((entry >> pass.fan_log) as u32))).flatten();
                let taken = split(order, run_set.as_ref(), fan);
                if run_set.is_some() {
                    pass.splits.at(entry).store(taken);
                }
                entry += thread::count();
            }
        }
    }
}

/// How many items of this lane's run go before the tile of its `run_set`. All lanes call this.
#[inline(always)]
unsafe fn split<O: DeviceOrder>(order: &O, run_set: Option<&RunSet>, fan: u32) -> u64 {
    let no_run = Run { arrays: Default::default(), start: 0, len: 0 };
    let run = run_set.map_or(no_run, |run_set| run_set.run(lane_id() & (fan - 1)));
    let rank = run_set.map_or(0, |run_set| run_set.rank);
    let in_earlier_runs = run_set.map_or(0, |run_set| run_set.items_before(lane_id() & (fan - 1)));
    let lanes = SplitLanes { order, run, fan };
    // SAFETY: all lanes call this, and the branch depends on a vote, so it is uniform across the warp.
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

/// Stands for the lane of a sample where there is no sample.
const NO_LANE: u32 = u32::MAX;

impl<O: DeviceOrder> SplitLanes<'_, O> {
    /// Whether, for every tile of the warp, each run's last key is at most the next run's first. The merge is then a
    /// concatenation, and needs no search.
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
        // SAFETY: only samples below `run.len >> level` are read, which lie inside the run. Both loops run on warp-wide
        // conditions, so they are uniform across the warp.
        unsafe {
            // The mask of the `fan` lanes that share this tile.
            let members = (u32::MAX >> (32 - self.fan)) << (lane & !(self.fan - 1));
            let votes = |vote| u64::from((warp::ballot(vote) & members).count_ones());
            let runs = votes(run.len > 0);
            let mut level = warp::reduce(u64::BITS - run.len.leading_zeros(), warp::WARP, u32::max);

            // `taken` counts this run's taken samples, and `total` those of all runs. The pivot is the sample that the
            // latest single step took or gave back.
            let mut taken = 0u64;
            let mut total = 0u64;
            let mut pivot = zeroed::<O::Key>();
            let mut pivot_lane = NO_LANE;
            let mut is_pivot_taken = false;
            while level > 0 {
                level -= 1;
                let samples = run.len >> level;
                let sample = |index: u64| run.key(order, ((index + 1) << level) - 1);

                // Refine: halving the stride puts one new sample between this run's last taken sample and the next.
                // Take it if it precedes the pivot.
                taken *= 2;
                let below_pivot = pivot_lane != NO_LANE && taken < samples && {
                    let key = sample(taken);
                    match lane.cmp(&pivot_lane) {
                        core::cmp::Ordering::Less => !order.is_less(&pivot, &key),
                        core::cmp::Ordering::Equal => !is_pivot_taken,
                        core::cmp::Ordering::Greater => order.is_less(&key, &pivot),
                    }
                };
                taken += u64::from(below_pivot);
                total = 2 * total + votes(below_pivot);

                // Adjust: on average, each run has half a block of items below the rank that no taken sample covers. So
                // aim that much lower, which at stride 1 is the rank itself.
                let mut wanted = rank.saturating_sub(runs * ((1 << level) - 1) / 2) >> level;
                while warp::any(total != wanted) {
                    let grow = total < wanted;
                    let offers = total != wanted && if grow { taken < samples } else { taken > 0 };
                    let key = if offers { sample(taken - u64::from(!grow)) } else { zeroed() };
                    let (key, winner) = self.extreme(key, if offers { lane } else { NO_LANE }, grow);
                    if winner == NO_LANE {
                        wanted = total;
                    } else {
                        // `u64::MAX` is -1 in the wrapping sums.
                        let step = if grow { 1 } else { u64::MAX };
                        total = total.wrapping_add(step);
                        taken = taken.wrapping_add(if winner == lane { step } else { 0 });
                        pivot = key;
                        pivot_lane = winner;
                        is_pivot_taken = grow;
                    }
                }
            }
            taken
        }
    }

    /// Among the tile's lanes whose `owner` is not `NO_LANE`, the `least` key or else the greatest, and its lane.
    #[inline(always)]
    unsafe fn extreme(&self, mut key: O::Key, mut owner: u32, least: bool) -> (O::Key, u32) {
        // SAFETY: `fan` is the same in all lanes, so all take part in each shuffle. Only keys that have an owner are
        // compared.
        unsafe {
            let mut distance = 1;
            while distance < self.fan {
                // Only the lower lane's result is used. Its rival comes from later runs, and so counts as greater in a
                // tie.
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
