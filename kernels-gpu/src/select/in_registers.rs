//! Selects in rows that a block or a cluster holds in its registers, in one launch and with one read.
//!
//! The team finds the k-th code by radix selection. That also tells each block how many of the wanted items come before its
//! own, so all write theirs at once, and always to the same places. For a sorted result they send the indices to the first
//! block instead, which sorts them.

use super::histogram::{Bins, Window, bins_for};
use super::piece::{self, Destination, HeldCodes, Piece};
use super::radix_select::Bracket;
use super::ranked::Ranked;
use super::ranking::{self, Listed, TopTask, gather};
use super::rows::Row;
use super::selection::{Goal, Selection};
use super::shortlist::{self, list};
use super::team::{Alone, Cluster, Resident};
use super::tuning::SelectShape;
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::order::{Bits, RadixOrder};
use crate::ptx::Target;
use crate::shared_array;
use crate::simt::thread::{block_dim, for_each_in_block, sync_threads, thread_idx};
use crate::simt::{Global, Shared};
use crate::thread::{Count, Shaped};

/// Each row has a team, whose threads can hold it. Blocks have [`Self::shared_bytes`] and whole warps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SelectInRegisters<const IN_CLUSTER: bool> {
    /// What to do.
    pub selection: Selection,
    /// The blocks in a team: a power of two.
    pub blocks: u32,
    /// Zero, or for a top-k that is sorted, the length of the list: at least k, and no more than the threads can sort.
    pub capacity: u32,
}

/// Each row has one block.
pub type SelectInBlock = SelectInRegisters<false>;
/// Each row has a cluster.
pub type SelectInCluster = SelectInRegisters<true>;

impl<const IN_CLUSTER: bool> Arguments for SelectInRegisters<IN_CLUSTER> {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.selection.declare(uses);
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SelectInBlock {
    const REGISTERS: u32 = SelectShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole block is here, and has its own row.
        unsafe { self.select(order, Alone) }
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SelectInCluster {
    const REGISTERS: u32 = SelectShape::<O::Code>::SHAPE.registers;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let team = Cluster::join(self.blocks, list_end(self.capacity, size_of::<O::Code>() as u32));
        // SAFETY: the whole cluster is here, and has its own row.
        unsafe { self.select(order, team) }
    }
}

/// Shared memory has the list, then any cluster's room, and then the workspace. That has the bins, and then the piece's own list.
#[inline(always)]
const fn list_end(capacity: u32, code_bytes: u32) -> u32 {
    shortlist::list_end(capacity, code_bytes + 4)
}

impl<const IN_CLUSTER: bool> SelectInRegisters<IN_CLUSTER> {
    /// Shared memory for a block whose threads hold this many `items` together.
    pub fn shared_bytes(threads: u32, items: u32, capacity: u32, code_bytes: u32) -> u32 {
        let for_ranking = if capacity > 0 { ranking::shared_bytes(threads, capacity, code_bytes + 4) } else { 0 };
        let workspace_bytes = (4 * bins_for(threads)).max(piece::list_bytes(items));
        for_ranking.max(Self::workspace(threads, capacity, code_bytes) + workspace_bytes)
    }

    #[inline(always)]
    const fn workspace(threads: u32, capacity: u32, code_bytes: u32) -> u32 {
        list_end(capacity, code_bytes) + if IN_CLUSTER { Cluster::room_bytes(threads, 4) } else { 0 }
    }

    #[inline(always)]
    unsafe fn select<O: RadixOrder>(&self, order: &O, mut team: impl Resident) {
        let selection = &self.selection;
        // SAFETY: the whole team is here, and gets the same numbers. The selection's barriers follow the noting of the row, and
        // the team's last follows the sending of the list.
        unsafe {
            let row = selection.rows.get(team.index());
            selection.end_row::<O::Stored>(&team, row);
            if row.kept == 0 {
                return;
            }
            if thread_idx() == 0 {
                noted_row().store(row);
            }
            let piece = self.piece(order, &team, row);
            let codes = piece.codes();
            sync_threads();
            let listed = self.answer(&piece, &codes, &mut team);
            team.sync();

            if listed > 0 && team.member() == 0 {
                let Row { start, len, kept } = noted_row().load();
                let keys = selection.rows.keys.cast().at(start);
                let to = selection.destination(team.index());
                let fetch = |slot: u32| {
                    let index = list::<O::Code>().at(slot).load_head();
                    (index, keys.near(index).load())
                };
                gather(listed, fetch, |slot, (index, key)| {
                    list().at(slot).store(Ranked { index, code: order.code(&order.encode(key)) })
                });
                sync_threads();
                TopTask { keys, indices: Global::NULL, first_index: 0, len, kept, to, places: kept }
                    .write_least(order, Listed { len: listed, capacity: self.capacity, last_tie: u32::MAX });
            }
        }
    }

    /// Answers each query. Returns the number of items that the team has sent to be sorted.
    #[inline(always)]
    unsafe fn answer<O: RadixOrder>(
        &self,
        piece: &Piece<O>,
        codes: &HeldCodes<O::Code>,
        team: &mut impl Resident,
    ) -> u32 {
        let Selection { goal, queries, .. } = self.selection;
        let workspace = Self::workspace(block_dim(), self.capacity, size_of::<O::Code>() as u32);
        let mut query = 0;
        // SAFETY: the whole team is here. A barrier parts each query's use of the workspace from the next.
        unsafe {
            loop {
                let row = noted_row().load();
                let rank = self.selection.rank(row, query);
                let bracket = Held { piece, codes, workspace }.radix_select(team, rank, self.most_wanted(row));

                let row = noted_row().load();
                let held = Held {
                    piece: &Piece { count: piece.count, ..self.piece(piece.order, team, row) },
                    codes,
                    workspace,
                };
                let to = self.selection.destination(team.index());
                if goal != Goal::Ranks {
                    let is_enough = bracket.through() <= self.most_wanted(row);
                    let wanted = if is_enough { bracket.through().min(row.len) } else { row.kept };
                    let is_sent = self.capacity > 0;
                    held.hand_out(team, bracket, wanted, goal == Goal::Partition, (!is_sent).then_some(to));
                    return if is_sent { wanted } else { 0 };
                }
                held.pick(team, bracket, rank, to.after(query));
                query += 1;
                if query == queries {
                    return 0;
                }
                sync_threads();
            }
        }
    }

    /// The most items that a top-k may take from the selection. A few spare ones cost a sort less than another pass would.
    #[inline(always)]
    fn most_wanted(&self, Row { kept, .. }: Row) -> u32 {
        let listed = self.capacity.min((kept + kept / 8).max(block_dim()));
        if self.selection.goal == Goal::Least { listed.max(kept) } else { 0 }
    }

    /// The block's piece of a row that isn't empty. Only the last piece that has items has spare places.
    #[inline(always)]
    fn piece<'a, O: RadixOrder>(&self, order: &'a O, team: &impl Resident, row: Row) -> Piece<'a, O> {
        let count = Count::covering(row.len, team.size() * block_dim());
        let first_index = team.member() * block_dim() * count.get();
        let keys = self.selection.rows.keys.cast().at(row.start).near(first_index.min(row.len - 1));
        let len = row.len.saturating_sub(first_index).min(block_dim() * count.get());
        Piece { order, keys, first_index, indices: Global::NULL, len, count }
    }
}

/// The row is read back from here after each selection, during which the registers are full.
#[inline(always)]
fn noted_row() -> Shared<Row> {
    shared_array!(shortlist::SharedLayout, row)
}

/// A block's piece of its team's row, with the codes.
///
/// # Safety
/// For every method: the whole team calls it, and the piece is in bounds.
struct Held<'a, O: RadixOrder> {
    piece: &'a Piece<'a, O>,
    codes: &'a HeldCodes<O::Code>,
    /// The offset of the workspace in shared memory.
    workspace: u32,
}

impl<O: RadixOrder> Held<'_, O> {
    /// Narrows a window around the `rank`, until it has one code or one item, or until at `most` so many items lie up to
    /// its end. It follows a barrier after any use of the workspace, and ends with one.
    #[inline(always)]
    unsafe fn radix_select(&self, team: &mut impl Resident, rank: u32, most: u32) -> Bracket<O::Code> {
        let bins = Bins(Shared::at_offset(self.workspace));
        let all = Window { low: O::Code::ZERO, high: self.piece.order.greatest_code() };
        // SAFETY: all blocks get the same sums, so they loop alike. A barrier follows each clearing, and each counting.
        unsafe {
            bins.clear();
            sync_threads();
            let pass = |bracket: Bracket<O::Code>| {
                if self.piece.has_any(self.codes, bracket.window) {
                    self.piece.count_into(bins, self.codes, bracket.window);
                }
                sync_threads();
                let sums = team.add_up(bins.take());
                team.find_bin(&sums, bracket.below, rank)
            };
            Bracket::new(all).select(pass, |bracket| bracket.within == 1 || bracket.through() <= most)
        }
    }

    /// Puts the row's items in the order of a partition around the `bracket`, and writes the first `wanted` of them `to` a
    /// destination, or else sends their indices to the first block's list. Only `with_rest` do any above its window count.
    #[inline(always)]
    unsafe fn hand_out(
        &self,
        team: &impl Resident,
        bracket: Bracket<O::Code>,
        wanted: u32,
        with_rest: bool,
        to: Option<Destination>,
    ) {
        let Self { piece, workspace, .. } = *self;
        // SAFETY: the selection counted the same codes, so each item has its own place, which is below `wanted`.
        unsafe {
            let own = piece.list_around(workspace, self.codes, bracket.window, with_rest);
            let (len, place_of) = piece.places(bracket, own, team.in_earlier_blocks(), wanted, with_rest);
            match to {
                Some(to) => piece.copy(workspace, len, to, place_of),
                None => for_each_in_block(len, |entry| {
                    let index = piece.first_index + u32::from(piece::entries(workspace).at(entry).load());
                    team.send_to_first(list::<O::Code>().at(place_of(entry)).cast(), index);
                }),
            }
        }
    }

    /// Writes the key at the `rank` that the `bracket` holds, if this block has it.
    #[inline(always)]
    unsafe fn pick(&self, team: &impl Resident, bracket: Bracket<O::Code>, rank: u32, to: Destination) {
        let Self { piece, workspace, .. } = *self;
        // SAFETY: the candidates are tied, or one. So the rank's place among them is that in their list, in one block.
        unsafe {
            let [within] = piece.list::<1>(workspace, self.codes, |code, _| bracket.window.contains(code), false);
            let entry = (rank - bracket.below).wrapping_sub(team.in_earlier_blocks()[1]);
            if entry < within && thread_idx() == 0 {
                to.put_key(0, piece.keys.near(piece::entries(workspace).at(entry).load().into()).load());
            }
        }
    }
}
