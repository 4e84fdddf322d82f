//! A stable [radix select](super::bracket) in rows of any length, for top-k, partition and the keys at given ranks. A
//! row's team usually reads it twice:
//!
//! 1. `search` counts the row into a histogram, and finds the bin that contains the rank. That bin's items are the
//!    *candidates*.
//! 2. `scatter` writes the items on either side of that bin to their places, as far as they are wanted, and sends the
//!    candidates to the first block's list.
//! 3. That block [ranks](super::ranking) the candidates.
//!
//! ```text
//! row, k = 4     31 12 25  7 28 21 44      in bins of ten, the fourth least is in the twenties
//! scattered      12  7  .  .               and the candidates are 25 28 21
//! ranked         12  7 21 25
//! ```
//!
//! If the candidates are too many for the list, further passes narrow their bin, until they fit or all tie. Ties need
//! no ranking, since the scatter is stable. For a sorted top-k, the items below the bin are listed and ranked too.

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

/// The kernel. Each row has a team of blocks, each with a power of two threads and the layout's shared memory.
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

/// The arguments of [`RadixSelect`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SelectWork {
    /// What to do.
    pub selection: Selection,
    /// The teams. With tickets they have [`Self::passes`], and bins of 4 bytes.
    pub teams: Teams,
    /// With tickets, for the least items: what [`super::SiftRows`] left, if it ran.
    pub sifted: Sifted,
    /// With tickets: for each team, a list in global memory, which its first block copies to shared memory.
    pub lists: Address,
    /// With tickets: the zeroed statuses of the scatter's look-back, two chains for each query of each team.
    pub chains: Chain,
    /// The length of a chain: the most tiles of a row.
    pub chain_len: u32,
    /// Whether a top-k is sorted. The list then has room for k items.
    pub is_sorted: u32,
    /// A block's shared memory.
    pub layout: SelectLayout,
}

/// A block's shared memory: the list, any cluster's room, the queries, the workspace and the tile. Ranking later reuses
/// everything after the list.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SelectLayout {
    /// The list's capacity: at least 1, and no more than the block can merge sort.
    pub capacity: u32,
    /// A thread's slots in the tile: one of the counts of [`select_shape`].
    items: u32,
    /// The most entries of one tile that can be wanted.
    entries: u32,
    /// The offset of the queries' state.
    queries: u32,
    /// The offset of the space that first has each query's bins, and later the scatter's entries.
    workspace: u32,
    /// The offset of the tile.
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

    /// The slots that a tile of this many items needs.
    pub fn slots_for(tile_len: u32) -> u32 {
        tile_len + tile::SPARE_SLOTS
    }

    /// The most items of a tile.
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
        // SAFETY: all threads of the block call this, and no other team has the same row.
        unsafe { self.work.select(order, Alone) }
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SelectInCluster {
    const REGISTERS: u32 = REGISTERS;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let room = list_end(self.work.layout.capacity, size_of::<Ranked<O::Code>>() as u32);
        // SAFETY: all threads of the cluster call this, and no other team has the same row.
        unsafe { self.work.select(order, Cluster::join(self.work.teams.cluster_log, room, 4)) }
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SelectByTickets {
    const REGISTERS: u32 = REGISTERS;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: all threads of the team call this, and no other team has the same row.
        unsafe { self.work.select(order, Tickets::join(&self.work.teams)) }
    }
}

impl SelectWork {
    /// The most passes of a team with tickets: the first histogram, and for each query its further histograms and its
    /// scatter. With codes of more than 4 bytes, two reductions may follow each histogram. Ending the final pass takes
    /// a ticket from one more.
    pub fn passes(threads: u32, queries: u32, code_bytes: u32) -> u32 {
        let for_each_pass = if code_bytes > 4 { 3 } else { 1 };
        1 + queries * (for_each_pass * Teams::passes_for(threads, 8 * code_bytes) + 1) + 1
    }

    #[inline(always)]
    unsafe fn select<O: RadixOrder, Team: ScatterTeam>(&self, order: &O, mut team: Team) {
        let Selection { goal, queries, .. } = self.selection;
        let (is_sorted, capacity) = (self.is_sorted != 0, self.layout.capacity);
        // SAFETY: all threads of the team call this, and its row exists. All get the same brackets, so control flow is
        // uniform across the team. The search and each scatter end with a barrier.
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
                // Each query's scatter would read the row again, whereas one more pass serves all queries.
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

    /// Writes the key of each of these `queries` (a bit mask) whose bracket has narrowed to a code that only one bit
    /// pattern has, and returns their mask. They need no scatter. Each lane passes its own query's `bracket`.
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
        // SAFETY: all lanes take part in the ballot. Only the team's first warp writes, each lane to its own query's
        // place.
        unsafe {
            if let Some(key) = key.filter(|_| team.member() == 0 && thread_idx() == lane_id()) {
                task.to.put(lane_id(), order.decode(key), 0);
            }
            warp::ballot(key.is_some())
        }
    }

    /// Decides what to write and what to list, once the search for a `rank` has ended with this `bracket`.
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

    /// Ranks the listed items, and writes the wanted ones. All threads of the team's first block call this, after a
    /// barrier that follows the scatter.
    #[inline(always)]
    unsafe fn rank_candidates<O: RadixOrder, Team: ScatterTeam>(
        &self,
        order: &O,
        team: &Team,
        task: &TopTask<O::Stored>,
        scatter: &Scatter<O::Code>,
    ) {
        let (len, index) = (scatter.listed_len, team.index());
        // SAFETY: the scatter has filled `len` slots, which is at least 1 and at most the capacity. With tickets they
        // are in global memory, and the barrier separates copying them from ranking them.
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
