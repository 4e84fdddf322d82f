//! Finds the offset of the item at any position of a bucket, for the block that samples it.
//!
//! A table in shared memory has the exclusive prefix sum of the runs' lengths, and a binary search in it finds a
//! position's run. If there are more runs than entries, each entry covers several consecutive runs, and the search ends
//! with a walk over them.
//!
//! ```text
//! runs          3 items at 40, none, 2 items at 90
//! table         0  3  3
//! position 4    is in the third run, after 4 - 3 = 1 of its items, so its offset is 91
//! ```

use super::gather::Totals;
use super::level::Runs;
use crate::block::sums;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// The most entries of the table for each thread. A thread sums an odd number of consecutive entries, so that the lanes
/// hit different banks.
const MOST_ENTRIES: u32 = 17;

/// The entries whose runs a thread loads at once.
const BATCH: usize = 6;

/// Maps a bucket's positions to offsets. A bucket of consecutive items needs no table.
#[derive(Clone, Copy)]
pub struct Locator(Option<Table>);

#[derive(Clone, Copy)]
struct Table {
    runs: Runs,
    /// For each entry, the number of items in the runs of all earlier entries.
    before: Shared<u32>,
    entries: u32,
    runs_per_entry: u32,
}

/// The shape of a search for a single position.
struct One;

impl Shaped for One {
    const SHAPE: Shape = Shape::new(&[1], 0);
}

impl Locator {
    /// The most shared memory that the table of a block takes.
    pub const fn table_bytes(threads: u32) -> u32 {
        4 * MOST_ENTRIES * threads
    }

    /// For a bucket of consecutive items, in which an item's offset is its position.
    #[inline(always)]
    pub fn consecutive() -> Self {
        Self(None)
    }

    /// Builds the table for a bucket that has a run in each of so many `tiles`. It ends with a barrier.
    ///
    /// # Safety
    /// All threads of the block call this. The runs exist, `before` has [`Self::table_bytes`], and
    /// `room` has an entry for each warp.
    #[inline(always)]
    pub unsafe fn of_runs(runs: Runs, tiles: u32, before: Shared<u32>, room: Shared<u64>) -> (Self, Totals) {
        let runs_per_entry = tiles.div_ceil(MOST_ENTRIES * block_dim()).max(1);
        let entries = tiles.div_ceil(runs_per_entry);
        let per_thread = entries.div_ceil(block_dim()) | 1;
        let mine = || thread_idx() * per_thread..entries.min((thread_idx() + 1) * per_thread);
        let mut lower = 0;
        // SAFETY: there are at most `MOST_ENTRIES` entries for each thread, and tiles are clamped to the last. In each
        // phase an entry has one thread, and all threads reach the barriers that separate the phases.
        unsafe {
            let mut first = thread_idx();
            while first < entries {
                let entry = |step: usize| first + step as u32 * block_dim();
                let mut lens = [0; BATCH];
                for run in 0..opaque(runs_per_entry) {
                    let tile = |step: usize| entry(step) * runs_per_entry + run;
                    let loaded: [_; BATCH] = core::array::from_fn(|step| runs.get(tile(step).min(tiles - 1)));
                    for step in 0..BATCH {
                        if tile(step) < tiles {
                            (lower, lens[step]) = (lower + loaded[step].lower, lens[step] + loaded[step].len);
                        }
                    }
                }
                for step in 0..BATCH {
                    if entry(step) < entries {
                        before.at(entry(step)).store(lens[step]);
                    }
                }
                first = entry(BATCH);
            }
            sync_threads();

            let len: u32 = mine().map(|entry| before.at(entry).load()).sum();
            let (earlier, all) = sums(u64::from(lower) << u32::BITS | u64::from(len), room);
            let mut sum = earlier as u32;
            for entry in mine() {
                let len = before.at(entry).load();
                before.at(entry).store(sum);
                sum += len;
            }
            sync_threads();
            let totals = Totals { len: all as u32, lower: (all >> u32::BITS) as u32 };
            (Self(Some(Table { runs, before, entries, runs_per_entry })), totals)
        }
    }

    /// The run that contains the item at this `position`, and the number of that run's items before it.
    ///
    /// # Safety
    /// The position is below the bucket's length.
    #[inline(always)]
    pub unsafe fn find(self, position: u32) -> (u32, u32) {
        // SAFETY: a position below the bucket's length lies in one of the table's runs.
        self.0.map_or((0, 0), |table| unsafe { table.search(Count::<One>::most(), |_| position).get(0).into() })
    }

    /// The offset of the item at each step's `position`, from the origin of the bucket's source.
    ///
    /// # Safety
    /// The positions are below the bucket's length.
    #[inline(always)]
    pub unsafe fn offsets<S: Shaped>(self, count: Count<S>, position: impl Fn(u32) -> u32) -> Registers<u32, S> {
        let Some(table) = self.0 else { return Registers::from_fn(count, position) };
        // SAFETY: a position below the bucket's length lies in one of the table's runs.
        unsafe {
            let found = table.search(count, position);
            Registers::from_fn(count, |step| table.runs.get(found.get(step)[0]).offset + found.get(step)[1])
        }
    }
}

impl Table {
    /// [`Locator::find`] for each step. All steps move together, so that their loads overlap.
    #[inline(always)]
    unsafe fn search<S: Shaped>(self, count: Count<S>, position: impl Fn(u32) -> u32) -> Registers<[u32; 2], S> {
        let mut found = Registers::from_fn(count, |step| [0, position(step)]);
        // SAFETY: a barrier follows the writing of the table, and the search stays below its number of entries. It
        // finds the last entry that starts at or before the position, so one of that entry's runs contains it.
        unsafe {
            let mut left = self.entries;
            while left > 1 {
                count.for_each(|step| {
                    let [entry, position] = found.get(step);
                    let is_later = self.before.at(entry + left / 2).load() <= position;
                    found.set(step, [if is_later { entry + left / 2 } else { entry }, position]);
                });
                left -= left / 2;
            }
            count.for_each(|step| {
                let [entry, position] = found.get(step);
                found.set(step, [entry * self.runs_per_entry, position - self.before.at(entry).load()]);
            });
            for _ in 1..self.runs_per_entry {
                count.for_each(|step| {
                    let [run, skipped] = found.get(step);
                    let len = self.runs.get(run).len;
                    found.set(step, if skipped < len { [run, skipped] } else { [run + 1, skipped - len] });
                });
            }
        }
        found
    }
}
