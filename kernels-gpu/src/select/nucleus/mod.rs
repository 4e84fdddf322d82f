//! Top-p: counts the fewest largest weights of each row whose sum reaches a share of the row's. They are its *nucleus*.
//!
//! The search is a [radix selection](super::bracket), with a weight's distance below the row's greatest as its value, and with [masses]
//! for counts. A row's team usually reads it three times:
//!
//! 1. It finds the greatest weight, which sets the size of a [unit](units).
//! 2. It adds up the masses, and finds the bin in which their sum reaches the share. That bin's weights are the *candidates*.
//! 3. It counts the greater weights, and lists the candidates in its first block, which goes on alone.

mod masses;
mod search;
mod units;
mod weights;

use core::marker::PhantomData;

use super::histogram::{MOST_BINS, Window};
use super::rows::Row;
use super::team::{Alone, Cluster, Combine, Dealing, TeamRoom, Tickets};
use super::{Numbers, RowSet, Teams};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::order::Bits;
use crate::ptx::Target;
use crate::simt::thread::{block_dim, for_each_in_block, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Address, Global, Shared, add_if};
use crate::{shared_array, shared_field};
use masses::Masses;
use search::Search;
use units::Units;
use weights::{Candidates, Weights, WholeRow};

const LIST_BYTES: u32 = 16 << 10;

/// Shared memory starts with this. Any cluster's room follows.
#[repr(C, align(16))]
struct SharedLayout {
    team_room: TeamRoom,
    /// Those of the bins, and of a spare one for each lane.
    low_words: [u32; (MOST_BINS + WARP) as usize],
    high_words: [u32; (MOST_BINS + WARP) as usize],
    list: [u8; LIST_BYTES as usize],
    listed: u32,
    /// The weights that are greater than the candidates.
    greater: u32,
}

/// Each row has a team, whose blocks have a power of two threads and [`NucleusWork::shared_bytes`]. A row with a bad weight or share gets
/// a count of -1.
#[repr(C)]
pub struct CountNuclei<Team>(pub NucleusWork, pub PhantomData<Team>);

/// Each row has one block.
pub type NucleiInBlock = CountNuclei<Alone>;
/// Each row has a cluster.
pub type NucleiInCluster = CountNuclei<Cluster>;
/// Each row has several blocks, which take tickets.
pub type NucleiByTickets = CountNuclei<Tickets<'static>>;

impl<Team> Clone for CountNuclei<Team> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Team> Copy for CountNuclei<Team> {}

/// The arguments of a count.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NucleusWork {
    /// The teams. With tickets they have [`Self::passes`], and bins of 8 bytes.
    pub teams: Teams,
    /// With tickets: [`Self::LIST_ROOM`] of zeros for each team.
    pub lists: Address,
    /// Each row's share.
    pub shares: Global<f32>,
    /// What it writes.
    pub counts: Numbers,
    /// The bits of an infinite weight.
    pub infinity: u64,
    /// The size of a weight: 2, 4 or 8.
    pub weight_bytes: u32,
    /// The rows, without nuclei.
    pub rows: RowSet,
}

impl<Team> Arguments for CountNuclei<Team> {
    fn declare(&mut self, uses: &mut dyn Uses) {
        let NucleusWork { teams, lists, shares, counts, rows, .. } = &mut self.0;
        uses.reads(rows).reads(shares).updates(teams).updates(lists).writes(counts);
    }
}

impl KernelBody<(), ()> for NucleiInBlock {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: the whole block is here, and has its own row.
        unsafe { self.0.count_row(Alone) }
    }
}

impl KernelBody<(), ()> for NucleiInCluster {
    const REGISTERS: u32 = 64;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: the whole cluster is here, and has its own row.
        unsafe { self.0.count_row(Cluster::join(self.0.teams.cluster_log, size_of::<SharedLayout>() as u32, 8)) }
    }
}

impl KernelBody<(), ()> for NucleiByTickets {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: the whole team is here, and has its own row.
        unsafe { self.0.count_row(Tickets::join(&self.0.teams)) }
    }
}

#[inline(always)]
pub(super) fn is_share(share: f32) -> bool {
    (0.0..=1.0).contains(&share)
}

impl NucleusWork {
    /// A list in global memory, and then its length.
    pub const LIST_ROOM: u32 = LIST_BYTES + 16;

    /// Shared memory for a block, which may be `in_cluster`.
    pub const fn shared_bytes(threads: u32, in_cluster: bool) -> u32 {
        size_of::<SharedLayout>() as u32 + if in_cluster { Cluster::room_bytes(threads, 8) } else { 0 }
    }

    /// The most passes: for the greatest weight, near it, over all bits, and for the list. The last takes a ticket of one more.
    pub const fn passes(threads: u32, weight_bytes: u32) -> u32 {
        2 + Teams::passes_for(threads, 8 * weight_bytes) + 2
    }

    /// Writes the count of the team's row.
    #[inline(always)]
    unsafe fn count_row(&self, mut team: impl Dealing) {
        let index = team.index();
        let among_all = self.rows.first + u64::from(index);
        // SAFETY: the whole team is here, and only its first thread writes the count. The first pass has a barrier.
        unsafe {
            Masses::clear();
            if thread_idx() == 0 {
                shared_field!(SharedLayout, listed).cast().store([0u32; 2]);
            }
            let row = self.rows.get(index);
            let share = self.shares.at(among_all).load();
            let count = match self.weight_bytes {
                2 => self.count::<u16, u32, _>(&mut team, row, share),
                4 => self.count::<u32, u32, _>(&mut team, row, share),
                _ => self.count::<u64, u64, _>(&mut team, row, share),
            };
            if team.member() == 0 && thread_idx() == 0 {
                self.counts.array.store_number(among_all, self.counts.bytes, count);
            }
        }
    }

    /// In the team's first thread, the size of a row's nucleus. Weights are `Stored` so, and `B` in registers.
    #[inline(always)]
    unsafe fn count<Stored: Bits, B: Bits, Team: Dealing>(&self, team: &mut Team, row: Row, share: f32) -> u64 {
        let stored = self.rows.keys.cast().at(row.start);
        let signed = WholeRow::<Stored, B, true> { stored, len: row.len, bits: PhantomData };
        let weights = WholeRow::<Stored, B, false> { stored, len: row.len, bits: PhantomData };
        // SAFETY: the whole team is here. All its blocks get the same numbers, so they branch alike until the first goes on alone.
        unsafe {
            // Bits rise with the weights, and those of NaNs and negative numbers lie above all good ones.
            let mut greatest = B::ZERO;
            signed.for_each(team, |weight| greatest = greatest.max(weight));
            let greatest = team.reduce(greatest.widen() as u64, Combine::Greatest);
            let is_bad = greatest >= self.infinity || !is_share(share);
            if is_bad || greatest == 0 || share == 0.0 {
                Team::sync();
                return if is_bad { u64::MAX } else { 0 };
            }

            let units = Units::new(self.infinity, greatest, row.len);
            let (mut search, all) = Search::new(greatest, units, share);
            let mut bracket = search.narrow(&weights, team, all, LIST_BYTES / size_of::<B>() as u32);

            let candidates = self.gather(&weights, team, search.weights_in(bracket), !bracket.is_tied());
            if team.member() > 0 {
                return 0;
            }
            let greater = shared_field!(SharedLayout, greater);
            if !bracket.is_tied() {
                bracket = search.narrow(&candidates, &mut Alone, bracket, 1);
                let (last, mut among_candidates) = (search.weights_in(bracket).high, 0);
                candidates.for_each(&mut Alone, |weight| among_candidates += u32::from(weight > last));
                greater.atomic_add(among_candidates);
                sync_threads();
            }
            // What is missing comes from one weight, or from ties.
            let missing = search.wanted - bracket.below;
            let of_last =
                if bracket.is_tied() { missing.div_ceil(units.of(search.weights_in(bracket).low)) } else { 1 };
            u64::from(greater.load()) + of_last
        }
    }

    /// Gives the first block the number of weights above a `window`. If it `lists` those within, which then fit, that block gets them too.
    /// It ends with a barrier of the team.
    #[inline(always)]
    unsafe fn gather<B: Bits, Team: Dealing>(
        &self,
        weights: &impl Weights<B>,
        team: &mut Team,
        window: Window<B>,
        lists: bool,
    ) -> Candidates<B> {
        let list: Shared<B> = shared_array!(SharedLayout, list).cast();
        let [listed, greater] = [shared_field!(SharedLayout, listed), shared_field!(SharedLayout, greater)];
        let in_memory = self.lists.at(u64::from(team.index()) * u64::from(Self::LIST_ROOM));
        let listed_in_memory = in_memory.near(LIST_BYTES).cast::<u32>();
        let mut above = 0;
        // SAFETY: counters give each candidate its own slot, and barriers part their changing from their reading.
        unsafe {
            weights.for_each_few(team, |few| {
                few.iter().for_each(|&weight| above = add_if(above, weight > window.high, 1));
                let distances = few.iter().map(|weight| weight.wrapping_sub(window.low));
                if (distances.fold(B::MAX, Ord::min) <= window.span()) & lists {
                    let candidates = few.iter().filter(|&&weight| window.contains(weight));
                    let mut slot = list.at(listed.atomic_add(candidates.clone().count() as u32));
                    candidates.for_each(|&weight| {
                        slot.store(weight);
                        slot = slot.at(1);
                    });
                }
            });
            let above_in_warp = warp::reduce(above, WARP, |a, b| a + b);
            if Team::IS_RESIDENT && lane_id() == 0 {
                Team::add_in_first(greater, Global::NULL, above_in_warp);
            }
            if team.member() > 0 || !Team::IS_RESIDENT {
                sync_threads();
                let (len, mut start) = (listed.load(), thread_idx() - lane_id());
                while start < len {
                    let claim = || Team::add_in_first(listed, listed_in_memory, WARP.min(len - start));
                    let slot = warp::shuffle(if lane_id() == 0 { claim() } else { 0 }, 0) + lane_id();
                    if start + lane_id() < len {
                        Team::send_to_first(
                            list.at(slot),
                            in_memory.cast().near(slot),
                            list.at(start + lane_id()).load(),
                        );
                    }
                    start += block_dim();
                }
            }
            if Team::IS_RESIDENT {
                Team::sync_all();
                return Candidates { list, len: listed.load() };
            }

            let (above, len) = (team.reduce(above.into(), Combine::Sum), listed_in_memory.load());
            if team.member() == 0 {
                for_each_in_block(len, |slot| list.at(slot).store(in_memory.cast().near(slot).load()));
                for_each_in_block(1, |_| greater.store(above as u32));
                sync_threads();
            }
            Candidates { list, len }
        }
    }
}
