//! Selects in rows of any length by [radix selection](super::bracket). A row's team usually reads it twice:
//!
//! 1. `search` counts it into a histogram, and finds the bin that holds the rank. That bin's items are the *candidates*.
//! 2. `deal` writes the items on either side of that bin to their places, and sends the candidates to the first block.
//! 3. That block [ranks](super::ranking) them.
//!
//! ```text
//! row, k = 4     31 12 25  7 28 21 44      in bins of ten, the fourth least is in the twenties
//! dealt          12  7  .  .               and the candidates are 25 28 21
//! ranked         12  7 21 25
//! ```
//!
//! If the candidates are too many for the list, further passes narrow their bin, until they fit or tie. Ties need no ranking, since
//! they are dealt in their old order. For a sorted top-k, the items below the bin are listed too.

mod scatter;
mod search;
mod tile;

use core::marker::PhantomData;

use super::bracket::Bracket;
use super::histogram::bins_for;
use super::ranked::Ranked;
use super::ranking::{self, Listed, TopTask};
use super::selection::{Goal, MOST_RANKS, Selection};
use super::shortlist::{list, list_end};
use super::sift::Sifted;
use super::team::{Alone, Cluster, ScatterTeam, Teams, Tickets};
use super::tuning::select_shape;
use crate::access::{Arguments, Uses};
use crate::block::Chain;
use crate::entry::KernelBody;
use crate::order::{Bits, RadixOrder};
use crate::ptx::Target;
use crate::simt::thread::{for_each_in_block, sync_threads, thread_idx};
use crate::simt::warp::{self, lane_id};
use crate::simt::{Address, Global};
use scatter::Scatter;
use search::{Query, Search, of_query};
use tile::Tile;

const REGISTERS: u32 = select_shape(0).registers;

/// Each row has a team of blocks with a power of two threads, and the shared memory of the layout.
#[repr(C)]
pub struct RadixSelect<Team> {
    /// What to do.
    pub work: SelectWork,
    team: PhantomData<Team>,
}

/// Each row has one block.
pub type SelectInBlock = RadixSelect<Alone>;
/// Each row has a cluster.
pub type SelectInCluster = RadixSelect<Cluster>;
/// Each row has several blocks, which take tickets.
pub type SelectByTickets = RadixSelect<Tickets<'static>>;

impl<Team> RadixSelect<Team> {
    /// The kernel that does this `work`.
    pub fn new(work: SelectWork) -> Self {
        Self { work, team: PhantomData }
    }
}

impl<Team> Clone for RadixSelect<Team> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Team> Copy for RadixSelect<Team> {}

/// The arguments of a radix selection.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SelectWork {
    /// What to do.
    pub selection: Selection,
    /// The teams. With tickets they have [`Self::passes`], and bins of a word.
    pub teams: Teams,
    /// With tickets, for the least items: what [`super::SiftRows`] left, if it ran.
    pub sifted: Sifted,
    /// With tickets: for each team, room for a list.
    pub lists: Address,
    /// With tickets: for each query of each team, two chains of zeros.
    pub chains: Chain,
    /// The length of a chain: the most pieces of a row.
    pub chain_len: u32,
    /// Whether a top-k is sorted. The list then has room for k items.
    pub is_sorted: u32,
    /// A block's shared memory.
    pub layout: SelectLayout,
}

/// Shared memory has the list, any cluster's room, and then what these offsets lead to. Ranking later takes all that follows the list.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SelectLayout {
    /// The length of the list: at least 1, and no more than the threads can sort.
    pub capacity: u32,
    /// A thread's slots in the tile: one of the counts of [`select_shape`].
    items: u32,
    /// The most entries of a piece that can be wanted.
    entries: u32,
    queries: u32,
    /// First the bins of each query, and then the entries.
    workspace: u32,
    tile: u32,
    /// The size of it all.
    pub bytes: u32,
}

impl SelectLayout {
    /// For blocks that may be `in_cluster`, and have so many `threads`, each with so many `items`.
    pub fn new(
        selection: &Selection,
        in_cluster: bool,
        threads: u32,
        items: u32,
        capacity: u32,
        code_bytes: u32,
    ) -> Self {
        let slots = threads * items;
        let entries =
            if selection.goal == Goal::Least { selection.rows.k.saturating_add(capacity).min(slots) } else { slots };
        let queries = list_end(capacity, code_bytes + 4) + if in_cluster { Cluster::room_bytes(threads, 4) } else { 0 };
        let workspace = queries + (MOST_RANKS * size_of::<Query<u128>>()) as u32;
        let tile =
            workspace + (4 * bins_for(threads) * selection.queries).max(2 * (entries + items)).next_multiple_of(16);
        let bytes = (tile + slots * code_bytes).max(ranking::shared_bytes(threads, capacity, code_bytes + 4));
        Self { capacity, items, entries, queries, workspace, tile, bytes }
    }

    /// The slots that a piece of this length needs.
    pub fn slots_for(tile_len: u32) -> u32 {
        tile_len + tile::SPARE_SLOTS
    }

    /// The most items of a piece.
    #[inline(always)]
    pub fn tile_len(&self, threads: u32) -> u32 {
        threads * self.items - tile::SPARE_SLOTS
    }
}

impl<Team> Arguments for RadixSelect<Team> {
    fn declare(&mut self, uses: &mut dyn Uses) {
        let work = &mut self.work;
        work.selection.declare(uses);
        uses.updates(&mut work.teams).updates(&mut work.lists).updates(&mut work.chains);
        // The summaries are zeroed together with the teams' scratch, so they lie in one array.
        uses.reads(&mut work.sifted.candidates).updates(&mut work.sifted.summaries);
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SelectInBlock {
    const REGISTERS: u32 = REGISTERS;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole block is here, and has its own row.
        unsafe { self.work.select(order, Alone) }
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SelectInCluster {
    const REGISTERS: u32 = REGISTERS;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let room = list_end(self.work.layout.capacity, size_of::<Ranked<O::Code>>() as u32);
        // SAFETY: the whole cluster is here, and has its own row.
        unsafe { self.work.select(order, Cluster::join(self.work.teams.cluster_log, room, 4)) }
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SelectByTickets {
    const REGISTERS: u32 = REGISTERS;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole team is here, and has its own row.
        unsafe { self.work.select(order, Tickets::join(&self.work.teams)) }
    }
}

impl SelectWork {
    /// The most meetings of a team: for each query, those of each pass and one after the dealing. The last takes a ticket of one more.
    pub fn passes(threads: u32, queries: u32, code_bytes: u32) -> u32 {
        let for_each_pass = if code_bytes > 4 { 3 } else { 1 };
        1 + queries * (for_each_pass * Teams::passes_for(threads, 8 * code_bytes) + 1) + 1
    }

    #[inline(always)]
    unsafe fn select<O: RadixOrder, Team: ScatterTeam>(&self, order: &O, mut team: Team) {
        let Selection { goal, queries, .. } = self.selection;
        let (is_sorted, capacity) = (self.is_sorted != 0, self.layout.capacity);
        // SAFETY: the whole team is here, and gets the same numbers. The search and each dealing end with a barrier.
        unsafe {
            let rows = &self.selection.rows;
            let whole = rows.task(rows.get(team.index()), self.selection.destination(team.index()));
            self.selection.end_row(&team, &whole);
            if whole.kept == 0 {
                return;
            }
            let task = if Team::IS_RESIDENT { whole } else { self.sifted.instead_of(whole, team.index()) };
            let tile = Tile::new(order, &self.layout);
            let is_enough = |bracket: Bracket<O::Code>| match goal {
                // Each dealing would read the row again, where a pass serves all queries.
                _ if queries > 1 => false,
                _ if is_sorted => bracket.through() <= capacity,
                _ => bracket.within <= capacity || goal == Goal::Least && bracket.through() == task.kept,
            };
            let rank = self.selection.rank(task.kept, lane_id().min(queries - 1));
            let (bracket, mut unwritten) = Search { tile, task: &task, goal, queries, rank }.run(&mut team, is_enough);

            if goal == Goal::Ranks {
                unwritten &= !self.write_known_keys(order, &team, &task, bracket, unwritten);
            }
            let mut scatter = Scatter::NOTHING;
            warp::for_each_bit(unwritten, |query| {
                let (bracket, rank) = (of_query(bracket, query, queries), of_query(rank, query, queries));
                scatter = self.scatter(&task, bracket, rank);
                scatter.run(self, tile, &TopTask { to: task.to.after(query), ..task }, query, &mut team);
            });
            if goal == Goal::Ranks {
                Team::sync();
            }
            if scatter.listed_len > 0 && team.member() == 0 {
                self.rank_candidates(order, &team, &task, &scatter);
            }
        }
    }

    /// Writes the key of each of these `queries` whose candidates have the same bits, and returns those. Each lane has its query's
    /// `bracket`.
    #[inline(always)]
    unsafe fn write_known_keys<O: RadixOrder>(
        &self,
        order: &O,
        team: &impl ScatterTeam,
        task: &TopTask<O::Stored>,
        bracket: Bracket<O::Code>,
        queries: u32,
    ) -> u32 {
        let key =
            order.only_key_with(bracket.window.low).filter(|_| bracket.is_tied() && queries >> lane_id() & 1 == 1);
        // SAFETY: all lanes vote, and each key has one writer.
        unsafe {
            if let Some(key) = key.filter(|_| team.member() == 0 && thread_idx() == lane_id()) {
                task.to.put(lane_id(), order.decode(key), 0);
            }
            warp::ballot(key.is_some())
        }
    }

    /// What to do with the items, once the search for a `rank` has ended with this `bracket`.
    #[inline(always)]
    fn scatter<Stored, B: Bits>(&self, task: &TopTask<Stored>, bracket: Bracket<B>, rank: u32) -> Scatter<B> {
        let goal = self.selection.goal;
        let is_exact = bracket.is_tied() || goal == Goal::Least && bracket.through() == task.kept;
        let end = match goal {
            Goal::Partition => task.len,
            _ if is_exact => rank + 1,
            _ => bracket.through(),
        };
        let listed_len = match self.is_sorted != 0 {
            true => end,
            false if is_exact => 0,
            false => bracket.within,
        };
        Scatter { bracket, end, listed_len }
    }

    /// The first block calls this, after a barrier that follows the dealing.
    #[inline(always)]
    unsafe fn rank_candidates<O: RadixOrder, Team: ScatterTeam>(
        &self,
        order: &O,
        team: &Team,
        task: &TopTask<O::Stored>,
        scatter: &Scatter<O::Code>,
    ) {
        let (len, index) = (scatter.listed_len, team.index());
        // SAFETY: the team has filled the list, here or in global memory, and a barrier follows any copying.
        unsafe {
            if !Team::IS_RESIDENT {
                for_each_in_block(len, |slot| list().at(slot).store(self.list_of::<O>(index).near(slot).load()));
                sync_threads();
            }
            let first = if self.is_sorted != 0 { 0 } else { scatter.bracket.below };
            let last_tie =
                if scatter.bracket.is_tied() { list::<O::Code>().at(len - 1).load().index } else { u32::MAX };
            let [rank, ..] = self.selection.ranks;
            let (skipped, kept, first_place) = match self.selection.goal {
                Goal::Ranks => (rank - first, rank - first + 1, 0),
                _ => (0, len.min(task.kept - first), first),
            };
            TopTask { kept, to: task.to.after(first_place), ..*task }
                .write_least(order, Listed { len, capacity: self.layout.capacity, last_tie, skipped });
        }
    }

    /// Where a team with tickets lists its candidates.
    #[inline(always)]
    fn list_of<O: RadixOrder>(&self, team: u32) -> Global<Ranked<O::Code>> {
        self.lists.cast().at(u64::from(team) * u64::from(self.layout.capacity))
    }
}
