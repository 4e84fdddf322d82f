//! Top-p. A row's *nucleus* is the smallest set of its largest weights whose sum reaches the row's *share* p of the
//! total. This kernel counts the nucleus, and a top-k then selects that many items.
//!
//! The method is a [radix select](super::bracket) whose bins hold sums of weights ([masses]) instead of counts. It
//! ranks a weight by the distance of its bits below the top of the row's range, so the largest weights come first. A
//! row's team usually reads the row three times:
//!
//! 1. It finds the greatest weight, which sets the size of a fixed-point [unit](units).
//! 2. It builds the histogram, and finds the bin in which the running sum reaches the share. That bin's weights are the
//!    *candidates*.
//! 3. It counts the weights above that bin, and lists the candidates in its first block, which finishes alone.
//!
//! ```text
//! weights, p = 0.75    5 40 12 25 18             the target is 75 of 100
//! bins of ten          (40) (25) (12 18) (5)     the running sums are 40, 65, 95 and 100
//! candidates           18 12                     65 + 18 reaches 75, so the nucleus has 2 + 1 weights
//! ```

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

/// Shared memory starts with this. In a cluster, [`Cluster::room_bytes`] follow.
#[repr(C, align(16))]
struct SharedLayout {
    team_room: TeamRoom,
    /// The low words of the bins, and of a spare bin for each lane.
    low_words: [u32; (MOST_BINS + WARP) as usize],
    high_words: [u32; (MOST_BINS + WARP) as usize],
    list: [u8; LIST_BYTES as usize],
    /// The final candidates, at most one for each lane, which one warp compares.
    last: [u64; WARP as usize],
    counters: Counters,
}

/// Counts each row's nucleus. Each row has a team, whose blocks have [`NucleusWork::shared_bytes`] and a power of two
/// threads, at least [`NucleusWork::LEAST_THREADS`]. A row with an invalid weight or share gets a count of -1.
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

/// The float format of the weights, whose bits are a `Stored` in memory and a `B` in registers. The kernel takes it
/// where other kernels take an order.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WeightFormat<Stored, B> {
    infinity: u64,
    types: PhantomData<(Stored, B)>,
}

impl<Stored, B> WeightFormat<Stored, B> {
    /// The format in which positive infinity has these bits. They tell where the exponent lies.
    pub fn new(infinity: u64) -> Self {
        Self { infinity, types: PhantomData }
    }
}

/// The arguments of [`CountNuclei`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NucleusWork {
    /// The teams. With tickets they have [`Self::passes`], and bins of 8 bytes.
    pub teams: Teams,
    /// With tickets: [`Self::LIST_ROOM`] of zeros for each team.
    pub lists: Address,
    /// Each row's p.
    pub shares: Global<f32>,
    /// The output: the size of each row's nucleus.
    pub counts: Numbers,
    /// Whether the next launch may start while this one runs (programmatic dependent launch).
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
        // SAFETY: all threads of the block call this, and no other team has the same row.
        unsafe { self.0.count_row(format, Alone) }
    }
}

impl<Stored: Bits, B: Bits> KernelBody<WeightFormat<Stored, B>, ()> for NucleiInCluster {
    const REGISTERS: u32 = 64;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, format: &WeightFormat<Stored, B>) {
        // SAFETY: all threads of the cluster call this, and no other team has the same row.
        unsafe {
            self.0.count_row(format, Cluster::join(self.0.teams.cluster_log, size_of::<SharedLayout>() as u32, 8))
        }
    }
}

impl<Stored: Bits, B: Bits> KernelBody<WeightFormat<Stored, B>, ()> for NucleiByTickets {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, format: &WeightFormat<Stored, B>) {
        // SAFETY: all threads of the team call this, and no other team has the same row.
        unsafe { self.0.count_row(format, Tickets::join(&self.0.teams)) }
    }
}

#[inline(always)]
pub(super) fn is_share(share: f32) -> bool {
    (0.0..=1.0).contains(&share)
}

impl NucleusWork {
    /// With fewer threads there are fewer than eight bins for each exponent, so one thread's bins could have two
    /// scales.
    pub const LEAST_THREADS: u32 = search::OCTAVES as u32;

    /// The bytes of one team's list in global memory, and of its length, which follows it.
    pub const LIST_ROOM: u32 = LIST_BYTES + 16;

    /// Shared memory for a block, which may be `in_cluster`.
    pub const fn shared_bytes(threads: u32, in_cluster: bool) -> u32 {
        size_of::<SharedLayout>() as u32 + if in_cluster { Cluster::room_bytes(threads, 8) } else { 0 }
    }

    /// The most passes that need scratch: one for the greatest weight, one over the exponents near it, enough to narrow
    /// all bits, and one to list the candidates. Ending the final pass takes a ticket from one more.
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
        // SAFETY: all threads of the team call this, its row exists, and only its first thread writes the count. The
        // barriers of the first reduction separate clearing the bins and the counters from their use.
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
        // SAFETY: all threads of the team call this, and the row is in bounds. All blocks get the same sums, so control
        // flow is uniform across the team until `gather`, after which only the first block goes on.
        unsafe {
            // As integers, the bits of valid weights rise with their values. Infinity, NaNs and negative numbers lie
            // above all of them, so one maximum also finds any invalid weight.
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
