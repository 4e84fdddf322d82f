//! The top-k of keys of up to four bytes, by a [radix select](super::bracket) that keeps the codes in registers. It is
//! not stable, and so takes fewer instructions than [`RadixSelect`](super::RadixSelect). Each row has a block or a
//! cluster.
//!
//! 1. The team counts the row into a histogram, and finds the bin that contains the k-th item. That bin's items are the
//!    *candidates*.
//! 2. It writes the items below that bin, and sends the candidates to the first block's list.
//! 3. That block [ranks](super::ranking) them. For a sorted top-k, the items below the bin are listed and ranked too.
//!
//! ```text
//! row, k = 4     31 12 25  7 28 21 44      in bins of ten, the fourth least is in the twenties
//! written         7 12  .  .               and 25 28 21 are listed
//! ranked          7 12 21 25
//! ```
//!
//! The final [batch] stays in registers between the first two steps, and any others are read again. Items are written
//! in the order of the threads that hold them, which is deterministic, but is not their input order.
//!
//! If the candidates are too many for the list, further passes narrow their bin. If they all tie, further passes select
//! among them by position.
//!
//! In a top-p of a few rows, this kernel runs at the same time as the one that counts the nuclei. It writes k items,
//! then waits for the count, and blanks the items past it.

mod batch;
mod steps;

use super::destination::Destination;
use super::histogram::bins_for;
use super::ranked::Ranked;
use super::ranking;
use super::shortlist::list_end;
use super::team::{Alone, Cluster, MailboxTeam};
use super::tuning::candidate_shape;
use super::{CheckRows, Numbers, RowSet};
use crate::access::{Arguments, Uses};
use crate::block::Arrays;
use crate::entry::KernelBody;
use crate::fault::FaultSlot;
use crate::order::RadixOrder;
use crate::ptx::Target;
use crate::simt::thread::{block_dim, block_idx, sync_threads, sync_threads_or, thread_idx};
use crate::simt::{Global, launch};
pub use batch::BATCH_LEN;
use batch::RowLoads;
use steps::Top;

const ITEM_BYTES: u32 = size_of::<Ranked<u32>>() as u32;

/// Each row has a block with a power of two threads, and the shared memory of the layout.
///
/// A short kernel pays a miss for each cache line of its arguments that it reads, so the fields that only ragged rows
/// need come last.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RadixTop {
    /// A block's shared memory.
    pub layout: TopLayout,
    /// Whether the k items are sorted. The list then has room for them.
    pub is_sorted: u32,
    /// What [`RowSet::is_ragged`] says.
    pub is_ragged: u32,
    /// The size of an index in the output.
    pub index_bytes: u32,
    /// Whether the previous launch may still be counting the `nuclei`. If so, the items are sorted, and a block has at
    /// least as many threads as there are rows.
    pub is_beside_count: u32,
    /// The keys and the indices, k for each row.
    pub output: Arrays,
    /// The rows.
    pub rows: RowSet,
    /// If `is_beside_count`: the counts that the previous launch writes.
    pub nuclei: Numbers,
    /// If `is_beside_count`: each row's p, to be checked.
    pub shares: Global<f32>,
    /// If `is_beside_count`: where to report an invalid row.
    pub fault: FaultSlot,
}

/// The same, where each row has a cluster.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RadixTopInCluster(pub RadixTop);

/// A block's shared memory: the list, any cluster's room, the first window, and the workspace. Ranking later reuses
/// everything after the list.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TopLayout {
    /// A row's blocks are two to this power.
    pub cluster_log: u32,
    /// The list's capacity: at least 1, and no more than the block can merge sort.
    pub capacity: u32,
    /// The offset of the bins, and later of the entries that [`Top::scatter`] makes.
    workspace: u32,
    /// The size of it all.
    pub bytes: u32,
}

impl TopLayout {
    /// For rows that have so many `blocks` and `threads`, and write up to `k` items without listing them.
    pub fn new(blocks: u32, threads: u32, k: u32, capacity: u32) -> Self {
        let workspace =
            list_end(capacity, ITEM_BYTES) + if blocks > 1 { Cluster::room_bytes(threads, 4) } else { 0 } + 16;
        let entries = k.saturating_add(capacity).min(threads * BATCH_LEN);
        let bytes = (workspace + (4 * bins_for(threads)).max(2 * entries))
            .max(ranking::shared_bytes(threads, capacity, ITEM_BYTES));
        Self { cluster_log: blocks.ilog2(), capacity, workspace, bytes }
    }
}

impl Arguments for RadixTop {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.rows).writes(&mut self.output);
        uses.reads(&mut self.nuclei).reads(&mut self.shares).reports(&mut self.fault);
    }
}

impl Arguments for RadixTopInCluster {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses);
    }
}

impl<O: RadixOrder<Code = u32>> KernelBody<O, ()> for RadixTop {
    const REGISTERS: u32 = candidate_shape(ITEM_BYTES as usize).registers;
    const WAITS_BY_ITSELF: bool = true;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: all threads of the block call this, and no other team has the same row.
        unsafe { self.select(order, Alone) }
    }
}

impl<O: RadixOrder<Code = u32>> KernelBody<O, ()> for RadixTopInCluster {
    const REGISTERS: u32 = candidate_shape(ITEM_BYTES as usize).registers;
    const WAITS_BY_ITSELF: bool = true;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let TopLayout { cluster_log, capacity, .. } = self.0.layout;
        // SAFETY: all threads of the cluster call this, and no other team has the same row.
        unsafe { self.0.select(order, Cluster::join(cluster_log, list_end(capacity, ITEM_BYTES), 4)) }
    }
}

impl RadixTop {
    #[inline(always)]
    unsafe fn select<O: RadixOrder<Code = u32>>(&self, order: &O, mut team: impl MailboxTeam) {
        let (index, threads) = (team.index(), team.size() * block_dim());
        let in_team = team.member() * block_dim() + thread_idx();
        let start = u64::from(index) * u64::from(self.rows.k);
        let to = Destination { arrays: self.output, index_bytes: self.index_bytes, start };
        // SAFETY: all threads of the team call this, and its row exists. All get the same bracket, so control flow is
        // uniform across the team. Each place from `kept` on has one writer. A count that runs beside this launch
        // writes only the nuclei and its own scratch, and reads none of the output.
        unsafe {
            if self.is_beside_count == 0 {
                launch::wait_for_previous();
            } else {
                launch::see_earlier_results();
            }
            let row = if self.is_ragged != 0 { self.rows.get(index) } else { self.rows.whole(index) };
            let task = self.rows.task(row, to);
            if task.kept > 0 {
                let loads = RowLoads::new(task.keys, task.len, team.size(), team.member());
                team.open_mailbox();
                let (mut top, window) = Top::begin(self, order, task, loads);
                let bracket = top.search(&mut team, window);
                top.scatter(&team, bracket);
                if team.member() == 0 {
                    top.rank(bracket);
                }
            }
            to.fill_with_blanks::<O::Stored>(task.kept + in_team, task.places, threads);
            if self.is_beside_count != 0 && team.member() == 0 {
                self.keep_nucleus::<O::Stored>(index, to, task.kept);
            }
        }
    }

    /// Waits for the count, and blanks the `written` items that lie past the nucleus of the row with this `index`.
    #[inline(always)]
    unsafe fn keep_nucleus<Stored: Copy>(&self, index: u32, to: Destination, written: u32) {
        let check =
            CheckRows { rows: RowSet { nuclei: self.nuclei, ..self.rows }, shares: self.shares, fault: self.fault };
        // SAFETY: all threads of the block call this, and the first barrier separates writing the items from blanking
        // them. The counts are read after the wait, and only those of rows that exist.
        unsafe {
            sync_threads();
            launch::wait_for_previous();
            let count_of =
                |row: u32| self.nuclei.array.load_number(self.rows.first + u64::from(row), self.nuclei.bytes);
            let [count, of_some_row] = [count_of(index), count_of(thread_idx().min(self.rows.count - 1))];
            let kept = if count > self.nuclei.most.into() { 0 } else { written.min(count as u32) };
            to.fill_with_blanks::<Stored>(kept + thread_idx(), written, block_dim());
            // An invalid weight or share shows as a count out of range. Only then, or with ragged rows, is the full
            // check run.
            if block_idx() == 0 && sync_threads_or(self.is_ragged != 0 || of_some_row > self.nuclei.most.into()) {
                check.run(&());
            }
        }
    }
}
