//! The top-k of keys of up to four bytes by [radix selection](super::bracket), in the fewest steps. A row has a block or a cluster.
//!
//! 1. It counts the row into a histogram, and finds the bin that holds the k-th item. That bin's items are the *candidates*.
//! 2. It writes the items below that bin, and lists the candidates in the first block.
//! 3. That block [ranks](super::ranking) them. For a sorted top-k, the items below the bin are listed and ranked too.
//!
//! ```text
//! row, k = 4     31 12 25  7 28 21 44      in bins of ten, the fourth least is in the twenties
//! written         7 12  .  .               and 25 28 21 are listed
//! ranked          7 12 21 25
//! ```
//!
//! The last [batch] stays in registers between the first two steps, and any others are read again. Items are written in the order of the
//! threads that hold them, which repeats, but is not their old order.
//!
//! If the candidates are too many for the list, further passes narrow their bin. Where they tie, positions then stand for their codes.

mod batch;
mod steps;

use super::RowSet;
use super::destination::Destination;
use super::histogram::bins_for;
use super::ranked::Ranked;
use super::ranking;
use super::shortlist::list_end;
use super::team::{Alone, Cluster, Dealing};
use super::tuning::candidate_shape;
use crate::access::{Arguments, Uses};
use crate::block::Arrays;
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::ptx::Target;
use crate::simt::thread::{block_dim, thread_idx};
pub use batch::BATCH_LEN;
use batch::RowLoads;
use steps::Top;

const ITEM_BYTES: u32 = size_of::<Ranked<u32>>() as u32;

/// Each row has a block with a power of two threads, and the shared memory of the layout.
///
/// A small launch waits for each cache line of its arguments that it reads, so those that only ragged rows need come last.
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
    /// The keys and the indices, k for each row.
    pub output: Arrays,
    /// The rows.
    pub rows: RowSet,
}

/// The same, where each row has a cluster.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RadixTopInCluster(pub RadixTop);

/// Shared memory has the list, any cluster's room, the first window, and then the workspace. Ranking later takes all that follows the list.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TopLayout {
    /// A row's blocks are two to this power.
    pub cluster_log: u32,
    /// The length of the list: at least 1, and no more than the threads can sort.
    pub capacity: u32,
    /// The offset of the bins, and later of the entries that [`Top::pick`] makes.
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
    }
}

impl Arguments for RadixTopInCluster {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses);
    }
}

impl<O: RadixOrder<Code = u32>> KernelBody<O, ()> for RadixTop {
    const REGISTERS: u32 = candidate_shape(ITEM_BYTES as usize).registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole block is here, and has its own row.
        unsafe { self.select(order, Alone) }
    }
}

impl<O: RadixOrder<Code = u32>> KernelBody<O, ()> for RadixTopInCluster {
    const REGISTERS: u32 = candidate_shape(ITEM_BYTES as usize).registers;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let TopLayout { cluster_log, capacity, .. } = self.0.layout;
        // SAFETY: the whole cluster is here, and has its own row.
        unsafe { self.0.select(order, Cluster::join(cluster_log, list_end(capacity, ITEM_BYTES), 4)) }
    }
}

impl RadixTop {
    #[inline(always)]
    unsafe fn select<O: RadixOrder<Code = u32>>(&self, order: &O, mut team: impl Dealing) {
        let (index, threads) = (team.index(), team.size() * block_dim());
        let in_team = team.member() * block_dim() + thread_idx();
        let start = u64::from(index) * u64::from(self.rows.k);
        let to = Destination { arrays: self.output, index_bytes: self.index_bytes, start };
        // SAFETY: the whole team is here, and gets the same numbers. Each place from `kept` on has one thread.
        unsafe {
            let row = if self.is_ragged != 0 { self.rows.get(index) } else { self.rows.whole(index) };
            let task = self.rows.task(row, to);
            if task.kept > 0 {
                let loads = RowLoads::new(task.keys, task.len, team.size(), team.member());
                let (mut top, window) = Top::begin(self, order, task, loads);
                let bracket = top.search(&mut team, window);
                top.pick(&team, bracket);
                if team.member() == 0 {
                    top.rank(bracket);
                }
            }
            to.fill_with_blanks::<O::Stored>(task.kept + in_team, task.places, threads);
        }
    }
}
