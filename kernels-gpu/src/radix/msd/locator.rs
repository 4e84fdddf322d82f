//! Finds a gathered bucket's items by their position in it, for the block that samples it.
//!
//! A table in shared memory has the number of items before each run. If there are more runs than entries, each entry stands for
//! a few, and a search ends with a walk over those.

use super::gather::Totals;
use super::level::Runs;
use crate::block::sums;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// The most entries for each thread. It is odd, so that threads which walk their own hit different banks.
const MOST_ENTRIES: u32 = 17;

/// The entries whose runs a thread loads at once.
const BATCH: usize = 6;

/// Where a bucket's items are.
#[derive(Clone, Copy)]
pub struct Locator(Option<Table>);

#[derive(Clone, Copy)]
struct Table {
    runs: Runs,
    before: Shared<u32>,
    entries: u32,
    runs_per_entry: u32,
}

struct One;

impl Shaped for One {
    const SHAPE: Shape = Shape::new(&[1], 0);
}

impl Locator {
    /// An item's offset is its position.
    #[inline(always)]
    pub fn consecutive() -> Self {
        Self(None)
    }

    /// Adds up the runs in so many `tiles`. It ends with a barrier.
    ///
    /// # Safety
    /// The whole block calls this. The runs exist, `before` has [`MOST_ENTRIES`] words for each thread, and `room` one for each warp.
    #[inline(always)]
    pub unsafe fn of_runs(runs: Runs, tiles: u32, before: Shared<u32>, room: Shared<u64>) -> (Self, Totals) {
        let runs_per_entry = tiles.div_ceil(MOST_ENTRIES * block_dim()).max(1);
        let entries = tiles.div_ceil(runs_per_entry);
        let per_thread = entries.div_ceil(block_dim()) | 1;
        let mine = || thread_idx() * per_thread..entries.min((thread_idx() + 1) * per_thread);
        let mut lower = 0;
        // SAFETY: the caller's contract. In each phase an entry has one thread, and barriers part the phases.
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

    /// The run that has the item at this `position`, and the items of that run before it.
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
        // SAFETY: a barrier follows the writing of the table. The last entry that starts at a position or before has it in one of
        // its runs.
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
