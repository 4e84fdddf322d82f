//! Finds the items at some ranks of each row exactly, and then writes what is wanted of the row.

use super::histogram::{Window, bins_for};
use super::piece::{self, Outlet};
use super::rank_search::{ALL_PIECES, RowPart, SharedLayout, begin, own, progress, window};
use super::rows::Row;
use super::team::Team;
use super::tuning::{SelectShape, select_shape};
use super::{RowSet, Sifted, Teams};
use crate::access::{Arguments, Uses};
use crate::block::{Arrays, block_reduce};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::shared_array;
use crate::simt::Global;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::thread::Shaped;

/// The most ranks of one launch.
pub const MOST_RANKS: usize = 6;

/// Where pieces are listed, once the bins aren't needed.
const WORKSPACE: u32 = size_of::<SharedLayout>() as u32;

/// What to write of each row.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub enum Goal {
    /// Its least items, and then blanks. Ties keep their order, and the rest is unsorted.
    Least,
    /// The items below the one at the first rank, its ties, and the others, each in their old order.
    Partition,
    /// The key at each rank.
    Ranks,
}

/// Each row has a team, whose blocks have [`Self::shared_bytes`] and a power of two threads.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SplitRows {
    /// The rows.
    pub rows: RowSet,
    /// The teams, with a topic for each rank.
    pub teams: Teams,
    /// For the least items: what [`super::SiftRows`] left, if it ran.
    pub sifted: Sifted,
    /// The keys and the indices, k for each row. Either may be null.
    pub output: Arrays,
    /// Null, or room for each row's first position in the output, and then for the end of each row's items.
    pub ranges: Global<u64>,
    /// The size of an index there, or zero.
    pub index_bytes: u32,
    /// What to write.
    pub goal: Goal,
    /// The ranks, from 0, unless the goal is the least items.
    pub ranks: [u32; MOST_RANKS],
}

impl Arguments for SplitRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.rows).reads(&mut self.sifted).updates(&mut self.teams.scratch);
        uses.writes(&mut self.output).writes(&mut self.ranges);
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SplitRows {
    const REGISTERS: u32 = SelectShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole team loops alike. The search counted the same codes, so every item has its own position.
        unsafe {
            let mut team = Team::join(&self.teams);
            let mut index = team.first_row();
            while index < self.rows.count {
                let row = self.rows.get(index);
                let start = u64::from(index) * u64::from(self.rows.k);
                let to = Outlet { arrays: self.output, index_bytes: self.index_bytes, start };
                if row.kept > 0 {
                    let part = self.begin_search(order, &team, index, row);
                    part.search(&mut team, self.teams.topics, self.goal == Goal::Least);

                    (0..self.teams.topics).for_each(|query| team.leave_note(query, own(query).cast().load()));
                    team.sync();
                    match self.goal {
                        Goal::Ranks => (0..self.teams.topics).for_each(|query| pick(&part, &team, query, to)),
                        _ => place(&part, &team, row.kept, self.goal == Goal::Partition, to),
                    }
                    sync_threads();
                }
                if self.goal == Goal::Least {
                    self.end_row::<O>(&team, index, row, to);
                }
                index += team.row_step();
            }
        }
    }
}

impl SplitRows {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, ranks: u32, code_bytes: usize) -> u32 {
        let for_bins = 4 * bins_for(threads) * ranks;
        let for_list = piece::list_bytes(threads * select_shape(code_bytes).most());
        WORKSPACE + if for_bins > for_list { for_bins } else { for_list }
    }

    /// Gives each query its first window, and returns what the block has to search. It ends with a barrier.
    #[inline(always)]
    unsafe fn begin_search<'a, O: RadixOrder>(
        &self,
        order: &'a O,
        team: &Team,
        index: u32,
        row: Row,
    ) -> RowPart<'a, O> {
        let (start, end) = team.part_of(row.len);
        let part = RowPart { order, keys: self.rows.keys.cast().at(row.start), indices: Global::NULL, start, end };
        let Sifted { candidates, counts, capacity, .. } = self.sifted;
        // SAFETY: the whole team is here, and reads the same counts and the same window.
        unsafe {
            if !counts.is_null() && self.passed(index) >= row.kept {
                let first_window = self.sifted.window::<O::Code>(index).load();
                // Spare places have the greatest code.
                if first_window.high < order.greatest_code() {
                    begin(0, row.kept - 1, first_window);
                    sync_threads();
                    let passed = counts.near(block_idx()).load();
                    let room = u64::from(block_idx()) * u64::from(capacity);
                    let keys = candidates.keys.cast().at(room);
                    let indices = candidates.values.cast().at(room);
                    return if passed <= capacity {
                        RowPart { order, keys, indices, start: 0, end: passed }
                    } else {
                        part
                    };
                }
            }
            let rank_of = |query: u32| if self.goal == Goal::Least { row.kept - 1 } else { self.rank(query) };
            part.guess_windows(team, row.len, self.teams.topics, rank_of);
            part
        }
    }

    /// How many items of a row passed the sifting. It holds a barrier.
    #[inline(always)]
    unsafe fn passed(&self, index: u32) -> u32 {
        let mut sum = 0;
        let mut part = thread_idx();
        // SAFETY: the whole block is here, and each part has a count.
        unsafe {
            while part < self.teams.size {
                sum += self.sifted.counts.near(index * self.teams.size + part).load();
                part += block_dim();
            }
            block_reduce(sum, 0, shared_array!(SharedLayout, find_room).cast(), |a, b| a + b)
        }
    }

    /// An index that isn't constant would copy the array to local memory.
    #[inline(always)]
    fn rank(&self, query: u32) -> u32 {
        (0..MOST_RANKS).fold(0, |rank, index| rank | if index as u32 == query { self.ranks[index] } else { 0 })
    }

    /// Writes the row's blanks and its range.
    #[inline(always)]
    unsafe fn end_row<O: RadixOrder>(&self, team: &Team, index: u32, row: Row, to: Outlet) {
        let in_team = team.rank() * block_dim() + thread_idx();
        // SAFETY: each place has one writer.
        unsafe {
            to.fill_with_blanks::<O::Stored>(row.kept + in_team, self.rows.k, self.teams.size * block_dim());
            if in_team == 0 && !self.ranges.is_null() {
                self.ranges.near(index).store(to.start);
                self.ranges.near(self.rows.count + index).store(to.start + u64::from(row.kept));
            }
        }
    }
}

/// The items of earlier blocks below a query's window, and in it.
#[inline(always)]
unsafe fn in_earlier_parts(team: &Team, query: u32) -> [u32; 2] {
    if !team.is_shared() {
        return [0; 2];
    }
    // SAFETY: the whole team is here, after the barrier that follows its notes.
    let both = unsafe { team.combine_notes(query, team.rank(), shared_array!(SharedLayout, find_room), |a, b| a + b) };
    [both as u32, (both >> 32) as u32]
}

/// Writes the part's items that come among the first `kept`: those below the window, those in it, and `with_rest` the
/// others.
#[inline(always)]
unsafe fn place<O: RadixOrder>(part: &RowPart<O>, team: &Team, kept: u32, with_rest: bool, to: Outlet) {
    // SAFETY: the whole team is here. The barrier keeps each listing from the last use of shared memory.
    unsafe {
        let Window { low, high } = window::<O::Code>(0).load();
        let found = progress(0);
        let [earlier_below, earlier_within] = in_earlier_parts(team, 0);
        // Spare places make these sums too large only where no item is left to use them.
        let earlier_above = part.start.saturating_sub(earlier_below + earlier_within);
        let end_below = earlier_below + own(0).load();
        // Where the next item of each class goes.
        let mut next = [earlier_below, found.below + earlier_within, found.below + found.within + earlier_above];
        part.while_pieces(ALL_PIECES, |piece, codes| {
            sync_threads();
            let ends = piece.list::<2>(
                WORKSPACE,
                codes,
                |code, class| if class == 0 { code < low } else { code <= high },
                with_rest,
            );
            let firsts = [0, ends[0], ends[1]];
            let lens = [ends[0], ends[1] - ends[0], if with_rest { piece.len - ends[1] } else { 0 }];
            for class in 0..3 {
                let len = lens[class].min(kept.saturating_sub(next[class]));
                piece.copy(WORKSPACE, firsts[class], len, to.after(next[class]));
                next[class] += len;
            }
            with_rest || next[0] < end_below || next[1] < kept
        });
    }
}

/// Writes the key at a query's rank, if the part has it.
#[inline(always)]
unsafe fn pick<O: RadixOrder>(part: &RowPart<O>, team: &Team, query: u32, to: Outlet) {
    // SAFETY: the whole team is here. The barrier keeps each listing from the last use of shared memory.
    unsafe {
        let window = window::<O::Code>(query).load();
        let found = progress(query);
        let mut to_skip = (found.rank - found.below).wrapping_sub(in_earlier_parts(team, query)[1]);
        if to_skip < own(query).at(1).load() {
            part.while_pieces(found.pieces, |piece, codes| {
                sync_threads();
                let [within] = piece.list::<1>(WORKSPACE, codes, |code, _| window.contains(code), false);
                if to_skip < within {
                    piece.copy(WORKSPACE, to_skip, 1, to.after(query));
                    return false;
                }
                to_skip -= within;
                true
            });
        }
    }
}
