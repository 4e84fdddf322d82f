//! Top-p: counts the fewest largest weights of each row whose sum reaches a share of the row's. They are its *nucleus*.
//!
//! The search is a [radix selection](super::bracket), with a weight's distance below the row's greatest as its value, and with [masses]
//! for counts. A row's team usually reads it three times:
//!
//! 1. It finds the greatest weight, which sets the size of a [unit](units).
//! 2. It adds up the masses, and finds the bin in which their sum reaches the share. That bin's weights are the *candidates*.
//! 3. It counts the greater weights, and lists the candidates in its first block, which goes on alone.

mod candidates;
mod masses;
mod search;
mod units;
mod weights;

use core::marker::PhantomData;

use super::histogram::MOST_BINS;
use super::rows::Row;
use super::team::{Alone, Cluster, ReduceOp, ScatterTeam, TeamRoom, Tickets};
use super::{Numbers, RowSet, Teams};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::order::Bits;
use crate::ptx::Target;
use crate::shared_field;
use crate::simt::thread::thread_idx;
use crate::simt::warp::WARP;
use crate::simt::{Address, Global, launch};
use candidates::{Candidates, Counters};
use masses::Masses;
use search::Search;
use units::Units;
use weights::{Weights, WholeRow};

const LIST_BYTES: u32 = 16 << 10;

/// Shared memory starts with this. Any cluster's room follows.
#[repr(C, align(16))]
struct SharedLayout {
    team_room: TeamRoom,
    /// Those of the bins, and of a spare one for each lane.
    low_words: [u32; (MOST_BINS + WARP) as usize],
    high_words: [u32; (MOST_BINS + WARP) as usize],
    list: [u8; LIST_BYTES as usize],
    /// The last few candidates.
    last: [u64; WARP as usize],
    counters: Counters,
}

/// Each row has a team, whose blocks have a power of two threads, at least [`NucleusWork::LEAST_THREADS`], and
/// [`NucleusWork::shared_bytes`]. A row with a bad weight or share gets a count of -1.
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

/// Weights that are `Stored` so, and `B` in registers. It takes the place of an order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WeightFormat<Stored, B> {
    infinity: u64,
    types: PhantomData<(Stored, B)>,
}

impl<Stored, B> WeightFormat<Stored, B> {
    /// That in which an infinite weight has these bits.
    pub fn new(infinity: u64) -> Self {
        Self { infinity, types: PhantomData }
    }
}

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
    /// Whether the next launch may run beside this one.
    pub lets_next_start: u32,
    /// The rows, without nuclei.
    pub rows: RowSet,
}

impl<Team> Arguments for CountNuclei<Team> {
    fn declare(&mut self, uses: &mut dyn Uses) {
        let NucleusWork { teams, lists, shares, counts, rows, .. } = &mut self.0;
        uses.reads(rows).reads(shares).updates(teams).updates(lists).writes(counts);
    }
}

impl<Stored: Bits, B: Bits> KernelBody<WeightFormat<Stored, B>, ()> for NucleiInBlock {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, format: &WeightFormat<Stored, B>) {
        // SAFETY: the whole block is here, and has its own row.
        unsafe { self.0.count_row(format, Alone) }
    }
}

impl<Stored: Bits, B: Bits> KernelBody<WeightFormat<Stored, B>, ()> for NucleiInCluster {
    const REGISTERS: u32 = 64;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, format: &WeightFormat<Stored, B>) {
        // SAFETY: the whole cluster is here, and has its own row.
        unsafe {
            self.0.count_row(format, Cluster::join(self.0.teams.cluster_log, size_of::<SharedLayout>() as u32, 8))
        }
    }
}

impl<Stored: Bits, B: Bits> KernelBody<WeightFormat<Stored, B>, ()> for NucleiByTickets {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, format: &WeightFormat<Stored, B>) {
        // SAFETY: the whole team is here, and has its own row.
        unsafe { self.0.count_row(format, Tickets::join(&self.0.teams)) }
    }
}

#[inline(always)]
pub(super) fn is_share(share: f32) -> bool {
    (0.0..=1.0).contains(&share)
}

impl NucleusWork {
    /// With fewer, the bins of one thread could have two scales.
    pub const LEAST_THREADS: u32 = search::OCTAVES as u32;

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
    unsafe fn count_row<Stored: Bits, B: Bits>(&self, format: &WeightFormat<Stored, B>, mut team: impl ScatterTeam) {
        if self.lets_next_start != 0 {
            launch::let_next_start();
        }
        let index = team.index();
        let among_all = self.rows.first + u64::from(index);
        // SAFETY: the whole team is here, and only its first thread writes the count. The first pass has a barrier.
        unsafe {
            Masses::clear();
            if thread_idx() == 0 {
                shared_field!(SharedLayout, counters).store(Counters::default());
            }
            let row = self.rows.get(index);
            let share = self.shares.at(among_all).load();
            let count = self.count(format, &mut team, row, share);
            if team.member() == 0 && thread_idx() == 0 {
                self.counts.array.store_number(among_all, self.counts.bytes, count);
            }
        }
    }

    /// In the team's first thread, the size of a row's nucleus.
    #[inline(always)]
    unsafe fn count<Stored: Bits, B: Bits, Team: ScatterTeam>(
        &self,
        format: &WeightFormat<Stored, B>,
        team: &mut Team,
        row: Row,
        share: f32,
    ) -> u64 {
        let stored = self.rows.keys.cast().at(row.start);
        let signed = WholeRow::<Stored, B, true> { stored, len: row.len, bits: PhantomData };
        let weights = WholeRow::<Stored, B, false> { stored, len: row.len, bits: PhantomData };
        // SAFETY: the whole team is here. All its blocks get the same numbers, so they branch alike until the first goes on alone.
        unsafe {
            // Bits rise with the weights, and those of NaNs and negative numbers lie above all good ones.
            let mut greatest = B::ZERO;
            signed.for_each_few(team, |few| few.iter().for_each(|&weight| greatest = greatest.max(weight)));
            let greatest = team.reduce(greatest.widen() as u64, ReduceOp::Greatest);
            let is_bad = greatest >= format.infinity || !is_share(share);
            if is_bad || greatest == 0 || share == 0.0 {
                Team::sync();
                return if is_bad { u64::MAX } else { 0 };
            }

            let units = Units::new(format.infinity, greatest, row.len);
            let (mut search, all) = Search::new(greatest, units, share);
            let mut bracket = search.narrow(&weights, team, all, LIST_BYTES / size_of::<B>() as u32);

            let in_memory = self.lists.at(u64::from(team.index()) * u64::from(Self::LIST_ROOM));
            let candidates =
                Candidates::gather(&weights, team, search.weights_in(bracket), !bracket.is_tied(), in_memory);
            if team.member() > 0 {
                return 0;
            }
            if candidates.len > WARP {
                bracket = search.narrow(&candidates, &mut Alone, bracket, WARP);
            }
            candidates.count_last(search.weights_in(bracket), units, search.wanted - bracket.below)
        }
    }
}
