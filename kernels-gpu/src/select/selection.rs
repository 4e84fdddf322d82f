//! The request that a [`RadixSelect`](super::RadixSelect) serves, whichever kind of team it has.

use super::RowSet;
use super::destination::Destination;
use super::ranking::TopTask;
use super::team::Team;
use crate::access::{Arguments, Uses};
use crate::block::Arrays;
use crate::simt::Global;
use crate::simt::thread::{block_dim, thread_idx};

/// The most ranks of one launch.
pub const MOST_RANKS: usize = 6;

/// What to write of each row.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Goal {
    /// Its least items, and then blanks. Ties are in their old order.
    Least,
    /// The item at the first rank in its place, with the lower ones before it and the others after.
    Partition,
    /// The key at each rank.
    Ranks,
}

/// The rows of a launch, what is wanted of them, and where that goes.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Selection {
    /// The rows.
    pub rows: RowSet,
    /// The keys and the indices, k for each row. Either may be null.
    pub output: Arrays,
    /// Null, or `2 * rows.count` offsets to write: where each row's items begin in the output, and then where each
    /// row's end. A segmented sort takes them as its segments.
    pub ranges: Global<u64>,
    /// The size of an index in the output, or zero.
    pub index_bytes: u32,
    /// What to write.
    pub goal: Goal,
    /// The ranks, from 0, unless the goal is the least items.
    pub ranks: [u32; MOST_RANKS],
    /// How many of the `ranks` are in use. It is 1 unless the goal is [`Goal::Ranks`].
    pub queries: u32,
}

impl Arguments for Selection {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.rows).writes(&mut self.output).writes(&mut self.ranges);
    }
}

impl Selection {
    /// The rank that this `query` seeks, in a row of which `kept` items are wanted.
    #[inline(always)]
    pub(super) fn rank(&self, kept: u32, query: u32) -> u32 {
        if self.goal == Goal::Least {
            return kept - 1;
        }
        // An index that isn't constant would copy the array to local memory.
        (0..MOST_RANKS).fold(0, |rank, index| rank | if index as u32 == query { self.ranks[index] } else { 0 })
    }

    /// The output of the launch's row with this `index`.
    #[inline(always)]
    pub(super) fn destination(&self, index: u32) -> Destination {
        Destination {
            arrays: self.output,
            index_bytes: self.index_bytes,
            start: u64::from(index) * u64::from(self.rows.k),
        }
    }

    /// For a top-k, fills the places after the row's wanted items with blanks, and writes its entries of `ranges`.
    ///
    /// # Safety
    /// The row exists, and every thread of its team calls this once.
    #[inline(always)]
    pub(super) unsafe fn end_row<Stored: Copy>(&self, team: &impl Team, row: &TopTask<Stored>) {
        if self.goal != Goal::Least || row.kept == row.places && self.ranges.is_null() {
            return;
        }
        let (index, to) = (team.index(), row.to);
        let in_team = team.member() * block_dim() + thread_idx();
        // SAFETY: the team's threads stride over the places `kept..k`, so each has one writer. Only the team's first
        // thread writes the row's two entries of `ranges`.
        unsafe {
            to.fill_with_blanks::<Stored>(row.kept + in_team, self.rows.k, team.size() * block_dim());
            if in_team == 0 && !self.ranges.is_null() {
                self.ranges.near(index).store(to.start);
                self.ranges.near(self.rows.count + index).store(to.start + u64::from(row.kept));
            }
        }
    }
}
