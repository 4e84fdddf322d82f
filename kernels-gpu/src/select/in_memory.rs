//! Selects in rows of any length, which a team reads from memory: twice to find the ranks, and once to write the result.

use super::Sifted;
use super::histogram::bins_for;
use super::piece::{self, Destination};
use super::rows::Row;
use super::search::{Query, Search, SharedLayout};
use super::selection::{Goal, Selection};
use super::source::Source;
use super::team::{Team, Teams, Tickets, find_room};
use super::tuning::{SelectShape, select_shape};
use crate::access::{Arguments, Uses};
use crate::block::{Arrays, Chain};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::simt::Global;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{WARP, for_each_bit, lane_id, warp_id};
use crate::thread::Shaped;

/// Where pieces are listed, once the bins aren't needed.
const WORKSPACE: u32 = size_of::<SharedLayout>() as u32;

/// Each row has a team, whose blocks have [`Self::shared_bytes`] and a power of two threads.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SelectInMemory {
    /// What to do.
    pub selection: Selection,
    /// The teams, with [`Self::passes`], and a histogram of words for each query.
    pub teams: Teams,
    /// For the least items: what [`super::SiftRows`] left, if it ran.
    pub sifted: Sifted,
    /// For each team, room for the keys and the `u32` indices of its candidates.
    pub lists: Arrays,
    /// For each team of several blocks, two chains of zeros, unless the goal is the ranks.
    pub chains: Chain,
    /// The length of one of those lists.
    pub capacity: u32,
    /// The length of one of those chains: [`Self::most_pieces`].
    pub chain_len: u32,
}

impl Arguments for SelectInMemory {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.selection.declare(uses);
        uses.updates(&mut self.teams).updates(&mut self.lists).updates(&mut self.chains);
        // The summaries are zeroed together with the teams' scratch, so they lie in one array.
        uses.reads(&mut self.sifted.candidates).updates(&mut self.sifted.summaries);
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for SelectInMemory {
    const REGISTERS: u32 = SelectShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let Selection { goal, queries, .. } = self.selection;
        // SAFETY: the whole team is here, and has its own row. Each phase ends with a barrier.
        unsafe {
            let mut team = Tickets::join(&self.teams);
            let index = team.index();
            let row = self.selection.rows.get(index);
            self.selection.end_row::<O::Stored>(&team, row);
            if row.kept == 0 {
                return;
            }
            let mut search = self.begin_search(order, &team, index, row);
            search.settle(&mut team, queries);
            if goal == Goal::Ranks {
                pick(&search, &mut team, queries, self.selection.destination(index));
            } else {
                self.place(order, &mut team, index);
            }
        }
    }
}

impl SelectInMemory {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, queries: u32, code_bytes: usize) -> u32 {
        let for_bins = 4 * bins_for(threads) * queries;
        let for_list = piece::list_bytes(threads * select_shape(code_bytes).most());
        WORKSPACE + if for_bins > for_list { for_bins } else { for_list }
    }

    /// The most passes: one that misses, those over the codes and any over the indices, one that lists the candidates, and
    /// one that writes.
    pub fn passes(threads: u32, goal: Goal, code_bytes: usize) -> u32 {
        let by_index = if goal == Goal::Ranks { Teams::passes_for(threads, u32::BITS) } else { 0 };
        1 + Teams::passes_for(threads, 8 * code_bytes as u32) + by_index + 2
    }

    /// The most pieces that a team of `blocks` makes of up to `len` items.
    pub fn most_pieces(len: u32, blocks: u32, threads: u32, code_bytes: usize) -> u32 {
        blocks.max(len.div_ceil(threads * select_shape(code_bytes).most()))
    }

    /// What was sifted from a row, or else all of it.
    #[inline(always)]
    unsafe fn source<'a, O: RadixOrder>(&self, order: &'a O, index: u32, row: Row) -> Source<'a, O> {
        let keys = self.selection.rows.keys.cast().at(row.start);
        // SAFETY: the caller's row exists.
        match unsafe { self.sifted.usable_len(index, row.kept) } {
            Some(len) => Source::listed(order, self.sifted.candidates, self.sifted.capacity, index, len),
            None => Source { order, keys, indices: Global::NULL, len: row.len },
        }
    }

    /// Gives each query its first window. It ends with a barrier.
    #[inline(always)]
    unsafe fn begin_search<'a, O: RadixOrder>(
        &self,
        order: &'a O,
        team: &Tickets,
        index: u32,
        row: Row,
    ) -> Search<'a, O> {
        let Self { lists, capacity, .. } = *self;
        // SAFETY: the whole team is here, and reads the same summary.
        unsafe {
            let search = Search { source: self.source(order, index, row), goal: self.selection.goal, lists, capacity };
            if search.source.indices.is_null() {
                search.guess_windows(team, self.selection.queries, |query| self.selection.rank(row, query));
            } else {
                Query(0).begin(row.kept - 1, self.sifted.window::<O::Code>(index).load(), row.len);
                sync_threads();
            }
            search
        }
    }

    /// Writes the items below the first query's window, those in it, and for a partition the others.
    #[inline(always)]
    unsafe fn place<O: RadixOrder>(&self, order: &O, team: &mut Tickets, index: u32) {
        let with_rest = self.selection.goal == Goal::Partition;
        let is_shared = team.is_shared();
        let mut so_far = [0; 2];
        // SAFETY: the whole team is here, and a barrier follows the work on each piece. The search counted the same codes, so
        // each item has its own place.
        unsafe {
            let row = self.selection.rows.get(index);
            let source = self.source(order, index, row);
            let piece_len = source.piece_len(team);
            team.share_out(source.len.div_ceil(piece_len), |number| {
                let bracket = Query(0).bracket::<O::Code>();
                if !with_rest && so_far[0] + so_far[1].min(row.kept - bracket.below) == row.kept {
                    return;
                }
                let piece = source.piece(number * piece_len, piece_len);
                let own = piece.list_around(WORKSPACE, &piece.codes(), bracket.window, with_rest);
                let earlier = if is_shared { self.look_back(index, number, own) } else { so_far };
                if !is_shared {
                    so_far = [earlier[0] + own[0], earlier[1] + own[1]];
                }
                let (len, place_of) = piece.places(Query(0).bracket(), own, earlier, row.kept, with_rest);
                piece.copy(WORKSPACE, len, self.selection.destination(index), place_of);
            });
        }
    }

    /// What the pieces before this `number` have in both classes, given its `own`. It holds a barrier.
    #[inline(always)]
    unsafe fn look_back(&self, row: u32, number: u32, own: [u32; 2]) -> [u32; 2] {
        let answers = find_room().cast::<u32>();
        let mut class = warp_id();
        // SAFETY: pieces go by ticket, and each has one whole warp for each chain. The barrier follows the answers.
        unsafe {
            while class < 2 {
                let chain = Chain(self.chains.0.at(u64::from(2 * row + class) * u64::from(self.chain_len)));
                let own = if class == 0 { own[0] } else { own[1] };
                let earlier = chain.look_back(number.into(), own.into(), |a, b| a + b);
                if lane_id() == 0 {
                    answers.at(class).store(earlier as u32);
                }
                class += block_dim() / WARP;
            }
            sync_threads();
            answers.cast().load()
        }
    }
}

/// Writes the key at each query's rank. It is known from the code, or else it is that of the query's one candidate.
#[inline(always)]
unsafe fn pick<O: RadixOrder>(search: &Search<O>, team: &mut Tickets, queries: u32, to: Destination) {
    // SAFETY: the whole team is here, and each key has one writer.
    unsafe {
        if team.member() == 0
            && thread_idx() < queries
            && let Some(key) = Query(thread_idx()).known_key(search.source.order)
        {
            to.put_key(thread_idx(), key);
        }
        let wanted = search.unanswered(queries);
        if wanted == 0 {
            return;
        }
        search.source.for_each_piece(team, |piece, codes| {
            for_each_bit(wanted, |query| {
                for_each_bit(Query(query).candidates(piece, codes), |step| to.put_key(query, piece.key_at(step)))
            })
        });
    }
}
