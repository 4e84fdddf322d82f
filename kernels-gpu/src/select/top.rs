//! The sorted top-k for a k far below the row's length. A block finds a [threshold],
//! [filters](super::filter) the row by it into a list in shared memory, and [ranks](super::ranking) that list:
//!
//! ```text
//! row, k = 3       31 12 25  7 28 21 44  9
//! threshold 21        12     7    21     9      four pass, and are listed
//! ranked            7  9 12
//! ```
//!
//! The first threshold comes from [minima] or from a sample. If fewer than k items pass, or more than the list can
//! hold, the block filters again: with a sampled threshold after one from minima, and then with an exact one.
//!
//! In a cluster, the blocks take the row's chunks in turn. Each finds a threshold that its share of k passes, and all
//! use the greatest of those. They fill the first block's list, and that block does the rest.

use super::destination::Destination;
use super::filter::Filter;
use super::ranked::Ranked;
use super::ranking::{self, Listed, TopTask};
use super::shortlist::BlockSet;
use super::threshold::{self, Thresholds};
use super::tuning::CandidateShape;
use super::{Cut, RowSet, minima};
use crate::access::{Arguments, Uses};
use crate::block::Arrays;
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::ptx::Target;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, clock, highest_bit};
use crate::thread::Shaped;

/// The top-k of each row, or of each piece. Each has a block, with [`Self::shared_bytes`] and a power of two threads.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TopRows {
    /// The rows.
    pub rows: RowSet,
    /// Their pieces.
    pub cut: Cut,
    /// The keys and the indices, k for each row.
    pub output: Arrays,
    /// The size of an index there.
    pub index_bytes: u32,
    /// Whether this launch fills the cut's candidates, rather than the output.
    pub is_for_pieces: u32,
    /// Whether the first threshold comes from the minima of a batch. If that fails, or otherwise, it comes from a
    /// sample.
    pub has_minima: u32,
    /// The most samples of a row, up to 2^17.
    pub samples: u32,
    /// The list's capacity: at least k, and no more than the block can merge sort. With minima, it is also at least 32,
    /// or at least the length of every task.
    pub capacity: u32,
}

impl Arguments for TopRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        if self.is_for_pieces != 0 {
            uses.updates(&mut self.cut)
        } else {
            uses.reads(&mut self.cut)
        };
        uses.reads(&mut self.rows).writes(&mut self.output);
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for TopRows {
    const REGISTERS: u32 = CandidateShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the task depends only on the block's index, so all threads call `select` or none does. The grid has a
        // block for each row or piece, and no two tasks share any output.
        unsafe {
            let task =
                if self.is_for_pieces != 0 { self.piece_task(block_idx()) } else { Some(self.row_task(block_idx())) };
            if let Some(task) = task {
                self.select(order, &task, BlockSet::ALONE, self.has_minima != 0);
            }
        }
    }
}

/// The same for whole rows, each of which has a cluster.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TopRowsInCluster {
    /// What to do. It has minima, and no cut.
    pub top: TopRows,
    /// The blocks in a cluster: a power of two.
    pub blocks: u32,
}

impl Arguments for TopRowsInCluster {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.top.declare(uses);
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for TopRowsInCluster {
    const REGISTERS: u32 = CandidateShape::<O::Code>::SHAPE.registers;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let blocks = BlockSet::<true> { size: self.blocks, member: block_idx() & (self.blocks - 1) };
        // SAFETY: the grid has a cluster for each row. All its threads call this with the same task, so control flow is
        // uniform across the cluster.
        unsafe {
            let task = self.top.whole_row(block_idx() >> highest_bit(self.blocks));
            // In a short row, some blocks would have too few stripes for their share.
            self.top.select(order, &task, blocks, task.len >= self.blocks * block_dim());
        }
    }
}

impl TopRows {
    /// Shared memory for a block whose items, with their indices, have `item_bytes`. The list overlays the histogram of
    /// the search for a threshold.
    pub const fn shared_bytes(threads: u32, capacity: u32, item_bytes: u32) -> u32 {
        let for_thresholds = threshold::room_end(threads);
        let for_list = ranking::shared_bytes(threads, capacity, item_bytes);
        if for_thresholds > for_list { for_thresholds } else { for_list }
    }

    /// Does one task. All the `blocks` take part in filtering by a threshold from minima. Only the first block, which
    /// has the list, takes part in any retry, and in the ranking.
    #[inline(always)]
    unsafe fn select<O: RadixOrder, const IN_CLUSTER: bool>(
        &self,
        order: &O,
        task: &TopTask<O::Stored>,
        blocks: BlockSet<IN_CLUSTER>,
        has_minima: bool,
    ) {
        let (TopTask { keys, len, kept, .. }, capacity) = (*task, self.capacity);
        let is_enough = |listed: Listed| kept <= listed.len && listed.len <= capacity;
        let needs_all = len <= capacity.min(kept + kept / 2 + WARP);
        let mut listed = Listed { len: 0, capacity, last_tie: u32::MAX, skipped: 0 };
        // SAFETY: all threads of the blocks call this with the same task, and `listed` is uniform across the first
        // block. The others leave only after the cluster's barrier that ends `list_passing`, or without having touched
        // another block. A barrier separates each search from the previous use of the list.
        unsafe {
            if has_minima && kept > 0 && !needs_all {
                let filter = Filter { order, keys, len, capacity, blocks, is_spread: true };
                let quota = if IN_CLUSTER { (kept + blocks.size - 1) >> highest_bit(blocks.size) } else { kept };
                // Each piece's candidates are sorted, so no batch of them is a fair sample.
                let may_estimate = !IN_CLUSTER && task.indices.is_null();
                listed =
                    filter.list_passing(minima::threshold(order, &filter.walk([0, len]), len, quota, may_estimate));
            }
            if blocks.member > 0 {
                return;
            }
            if !is_enough(listed) {
                sync_threads();
                let filter = Filter { order, keys, len, capacity, blocks: BlockSet::ALONE, is_spread: false };
                let thresholds = Thresholds { order, keys, len };
                // No result depends on the samples' positions, so they are seeded by the clock, and no input can be
                // built against them.
                let mut threshold =
                    if needs_all { Ranked::NONE } else { thresholds.sampled(kept, self.samples, clock()) };
                loop {
                    listed = filter.list_passing(threshold);
                    if is_enough(listed) {
                        break;
                    }
                    threshold = thresholds.exact(kept, capacity);
                }
            }
            task.write_least(order, listed);
            task.to.fill_with_blanks::<O::Stored>(kept + thread_idx(), task.places, block_dim());
        }
    }

    #[inline(always)]
    unsafe fn whole_row<Stored: Copy>(&self, index: u32) -> TopTask<Stored> {
        let k = self.rows.k;
        let to =
            Destination { arrays: self.output, index_bytes: self.index_bytes, start: u64::from(index) * u64::from(k) };
        // SAFETY: the caller's index is below the number of rows.
        unsafe { self.rows.task(self.rows.get(index), to) }
    }

    /// The task for a row, or for its candidates if it was cut.
    #[inline(always)]
    unsafe fn row_task<Stored: Copy>(&self, index: u32) -> TopTask<Stored> {
        // SAFETY: the caller's index is below the number of rows.
        let whole = unsafe { self.whole_row(index) };
        // SAFETY: the row exists, and an earlier launch has listed any pieces.
        let Some(pieces) = (unsafe { self.cut.pieces_of(index, whole.len) }) else { return whole };

        let Arrays { keys, values } = self.cut.candidates;
        let start = u64::from(pieces.first) * u64::from(self.rows.k);
        let last_len = whole.len - (pieces.count - 1) * pieces.len;
        let len = (pieces.count - 1) * whole.kept + whole.kept.min(last_len);
        TopTask { keys: keys.cast().at(start), indices: values.cast().at(start), len, ..whole }
    }

    /// The task for a piece, which writes its row's candidates. `None` if no row uses this piece.
    #[inline(always)]
    unsafe fn piece_task<Stored: Copy>(&self, piece: u32) -> Option<TopTask<Stored>> {
        // SAFETY: a piece below the count has an entry, and any owner exists.
        unsafe {
            let owner = (piece < self.cut.count()).then(|| self.cut.owner(piece))??;
            let row = self.rows.get(owner);
            let pieces = self.cut.pieces_of(owner, row.len).filter(|pieces| piece - pieces.first < pieces.count)?;
            let first_index = (piece - pieces.first) * pieces.len;
            let len = pieces.len.min(row.len - first_index);
            let start = u64::from(pieces.first) * u64::from(self.rows.k) + u64::from((piece - pieces.first) * row.kept);
            Some(TopTask {
                keys: self.rows.keys.cast().at(row.start).near(first_index),
                indices: Global::NULL,
                first_index,
                len,
                kept: row.kept.min(len),
                to: Destination { arrays: self.cut.candidates, index_bytes: 4, start },
                places: row.kept.min(len),
            })
        }
    }
}
