//! The k least items of each row, sorted, by one block: find a threshold, list what passes it, and sort that.

use super::piece::Destination;
use super::ranked::Ranked;
use super::shortlist::{self, TopTask};
use super::sieve::Sieve;
use super::threshold::{self, Thresholds};
use super::tuning::CandidateShape;
use super::{Cut, RowSet};
use crate::access::{Arguments, Uses};
use crate::block::Arrays;
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, clock};
use crate::thread::Shaped;

/// Selects in each row, or in each piece. Any number of blocks share them, each with [`Self::shared_bytes`] and a power of
/// two threads.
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
    /// The most samples of a row, up to 2^17.
    pub samples: u32,
    /// The length of the list: at least k, and no more than the threads can sort.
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
        // SAFETY: the whole block is here.
        unsafe { self.do_tasks(order, |task| self.list_enough(order, task)) }
    }
}

impl TopRows {
    /// Shared memory for a block whose items have `item_bytes`, with their indices. The list takes the thresholds' room.
    pub const fn shared_bytes(threads: u32, capacity: u32, item_bytes: u32) -> u32 {
        let for_thresholds = threshold::room_end(threads);
        let for_list = shortlist::list_end(capacity, item_bytes);
        if for_thresholds > for_list { for_thresholds } else { for_list }
    }

    /// Does the block's share of the launch.
    ///
    /// # Safety
    /// The whole block calls this. `list_enough` lists a task's wanted items, returns the length of the list, and ends
    /// with a barrier.
    #[inline(always)]
    pub(super) unsafe fn do_tasks<O: RadixOrder>(&self, order: &O, list_enough: impl Fn(&TopTask<O::Stored>) -> u32) {
        // SAFETY: the whole block loops alike. Each task has its own output, and barriers part the phases.
        unsafe {
            let tasks = if self.is_for_pieces != 0 { self.cut.count() } else { self.rows.count };
            let mut index = block_idx();
            while index < tasks {
                let task = if self.is_for_pieces != 0 { self.piece_task(index) } else { Some(self.row_task(index)) };
                if let Some(task) = task {
                    if task.kept > 0 {
                        task.write_least(order, list_enough(&task));
                    }
                    task.to.fill_with_blanks::<O::Stored>(task.kept + thread_idx(), task.places, block_dim());
                    sync_threads();
                }
                index += grid_dim();
            }
        }
    }

    /// A row, or its candidates if it was cut.
    #[inline(always)]
    unsafe fn row_task<Stored: Copy>(&self, index: u32) -> TopTask<Stored> {
        let k = self.rows.k;
        let to =
            Destination { arrays: self.output, index_bytes: self.index_bytes, start: u64::from(index) * u64::from(k) };
        // SAFETY: the caller's row exists.
        let row = unsafe { self.rows.get(index) };
        let keys = self.rows.keys.cast().at(row.start);
        let whole =
            TopTask { keys, indices: Global::NULL, first_index: 0, len: row.len, kept: row.kept, to, places: k };
        // SAFETY: the row exists, and an earlier launch has listed any pieces.
        let Some(pieces) = (unsafe { self.cut.pieces_of(index, row.len) }) else { return whole };

        let Arrays { keys, values } = self.cut.candidates;
        let start = u64::from(pieces.first) * u64::from(k);
        let last_len = row.len - (pieces.count - 1) * pieces.len;
        let len = (pieces.count - 1) * row.kept + row.kept.min(last_len);
        TopTask { keys: keys.cast().at(start), indices: values.cast().at(start), len, ..whole }
    }

    #[inline(always)]
    unsafe fn piece_task<Stored: Copy>(&self, piece: u32) -> Option<TopTask<Stored>> {
        // SAFETY: the caller's piece is below the count, so its owner exists.
        unsafe {
            let owner = self.cut.owner(piece)?;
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

    /// Lists the indices of the wanted items and of some more, and returns their number.
    #[inline(always)]
    unsafe fn list_enough<O: RadixOrder>(&self, order: &O, task: &TopTask<O::Stored>) -> u32 {
        let TopTask { keys, len, kept, .. } = *task;
        let sieve = Sieve { order, keys, len, capacity: self.capacity };
        let thresholds = Thresholds { order, keys, len };
        // SAFETY: the whole block is here, and gets the same numbers.
        unsafe {
            let needs_all = len <= self.capacity.min(kept + kept / 2 + WARP);
            // No result depends on the samples' places, so they come from the clock, and no input can be built against them.
            let mut threshold =
                if needs_all { Ranked::NONE } else { thresholds.sampled(kept, self.samples, clock()).1 };
            loop {
                let passed = sieve.list_passing(threshold);
                if kept <= passed && passed <= self.capacity {
                    return passed;
                }
                threshold = thresholds.exact(kept, self.capacity);
            }
        }
    }
}
