//! Radix selection of a few ranks at once, in a row that is read from memory. Each rank's search is a *query*.
//!
//! A sample gives each query a window of codes that almost surely holds its rank, so the first pass leaves few candidates.
//! The second read copies those to a list, and all later passes read only that. If a sample misleads, the first pass shows
//! on which side the rank lies, which costs a read or two more.

use super::histogram::{Amount, Bins, Found, Window, bins_for, rough_root};
use super::piece::{HeldCodes, Piece};
use super::radix_select::Bracket;
use super::selection::{Goal, MOST_RANKS};
use super::source::Source;
use super::team::{Alone, Team, TeamRoom, Tickets};
use super::tuning::LoadShape;
use crate::block::{Arrays, block_reduce, sample_place};
use crate::order::{Bits, RadixOrder};
use crate::shared_array;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, for_each_bit, lane_id};
use crate::simt::{Shared, reciprocal};
use crate::thread::{Count, Registers};

/// How far a window reaches from its rank's place in the sample, in deviations.
const DEVIATIONS: f32 = 4.0;

/// A block takes a sample for every so many items that it has to read, in up to the most batches.
const ITEMS_PER_SAMPLE: u32 = 8;
const MOST_BATCHES: u32 = 8;

/// Shared memory starts with this. Then comes the workspace: the bins of each query, or whatever follows the search.
#[repr(C)]
pub struct SharedLayout {
    team_room: TeamRoom,
    /// Each query's window, with room for any code.
    codes: [Window<u128>; MOST_RANKS],
    /// Its candidates' indices. This narrows only once their codes are tied.
    indices: [Window<u32>; MOST_RANKS],
    /// As in a [`Bracket`]. If the window has the greatest code, spare places count as within it.
    below_and_within: [[u32; 2]; MOST_RANKS],
    ranks: [u32; MOST_RANKS.next_multiple_of(4)],
    /// What the block has counted below the first window. The first query's then counts a lone block's list.
    counters: [u32; MOST_RANKS.next_multiple_of(4)],
    window_room: [Window<u128>; WARP as usize],
}

/// The search for one rank, by its number.
///
/// # Safety
/// For every method: a barrier parts the changing of a query from its reading.
#[derive(Clone, Copy)]
pub struct Query(pub u32);

impl Query {
    /// Gives it its `rank`, which lies in the row, and its first window. The whole block calls this.
    #[inline(always)]
    pub unsafe fn begin<B: Bits>(self, rank: u32, window: Window<B>, row_len: u32) {
        // SAFETY: each thread clears its own bins, and only the first writes the query's words. A barrier follows.
        unsafe {
            self.bins().clear();
            self.note(Bracket::new(window), Window { low: 0, high: row_len - 1 });
            if thread_idx() == 0 {
                shared_array!(SharedLayout, ranks).at(self.0).store(rank);
                self.counter().store(0);
            }
        }
    }

    #[inline(always)]
    pub unsafe fn bracket<B: Bits>(self) -> Bracket<B> {
        // SAFETY: the query has these words, and a barrier follows their writing.
        unsafe {
            let [below, within] = shared_array!(SharedLayout, below_and_within).at(self.0).load();
            Bracket { window: self.codes(), below, within }
        }
    }

    #[inline(always)]
    unsafe fn codes<B: Bits>(self) -> Window<B> {
        // SAFETY: the query has this window, and a barrier follows its writing.
        unsafe { shared_array!(SharedLayout, codes).at(self.0).cast().load() }
    }

    #[inline(always)]
    unsafe fn indices(self) -> Window<u32> {
        // SAFETY: the query has this window, and a barrier follows its writing.
        unsafe { shared_array!(SharedLayout, indices).at(self.0).load() }
    }

    #[inline(always)]
    unsafe fn note<B: Bits>(self, bracket: Bracket<B>, indices: Window<u32>) {
        if thread_idx() == 0 {
            // SAFETY: only the first thread writes, and barriers part that from the reading.
            unsafe {
                shared_array!(SharedLayout, codes).at(self.0).cast().store(bracket.window);
                shared_array!(SharedLayout, indices).at(self.0).store(indices);
                shared_array!(SharedLayout, below_and_within).at(self.0).store([bracket.below, bracket.within]);
            }
        }
    }

    #[inline(always)]
    fn counter(self) -> Shared<u32> {
        shared_array!(SharedLayout, counters).at(self.0)
    }

    #[inline(always)]
    fn bins(self) -> Bins {
        Bins(Shared::after::<SharedLayout>().at(self.0 * bins_for(block_dim())))
    }

    /// A bit for each of the thread's items of a piece that is a candidate.
    #[inline(always)]
    pub unsafe fn candidates<O: RadixOrder>(self, piece: &Piece<O>, codes: &HeldCodes<O::Code>) -> u32 {
        // SAFETY: a barrier follows the writing of the query's windows, and only steps with an item have a bit.
        unsafe {
            let indices = self.indices();
            let mut steps = piece.steps_within(codes, self.codes());
            for_each_bit(steps, |step| steps ^= u32::from(!indices.contains(piece.index_at(step))) << step);
            steps
        }
    }

    /// The key at its rank, if its candidates are known to have the same bits.
    #[inline(always)]
    pub unsafe fn known_key<O: RadixOrder>(self, order: &O) -> Option<O::Stored> {
        // SAFETY: a barrier follows the writing of the query's window.
        let window = unsafe { self.codes::<O::Code>() };
        order.only_key_with(window.low).filter(|_| window.low == window.high).map(|key| order.decode(key))
    }
}

/// A team's search in one row.
///
/// # Safety
/// For every method: the whole team calls it, and the source is in bounds. It follows a barrier, and ends with one.
pub struct Search<'a, O: RadixOrder> {
    pub source: Source<'a, O>,
    pub goal: Goal,
    /// Room for the keys and the `u32` indices of each team's candidates.
    pub lists: Arrays,
    /// The length of one of those lists.
    pub capacity: u32,
}

impl<O: RadixOrder> Search<'_, O> {
    /// Begins each query, with a window from a sample of the source, which is a row.
    #[inline(always)]
    pub unsafe fn guess_windows(&self, team: &Tickets, queries: u32, rank_of: impl Fn(u32) -> u32) {
        let Source { order, len, .. } = self.source;
        let batch = Count::<LoadShape<O::Code>>::most();
        let batch_len = batch.get() * block_dim();
        let batches = (len / team.size() / (ITEMS_PER_SAMPLE * batch_len)).clamp(1, MOST_BATCHES);
        let samples = batches * batch_len;
        let bins = Query(0).bins();
        // SAFETY: barriers follow the clearing and the counting, and those of `find_bin` the taking.
        unsafe {
            let codes = self.sample(0);
            let mut sampled = Window::EMPTY;
            batch.for_each(|step| sampled = sampled.hull(Window { low: codes.get(step), high: codes.get(step) }));
            bins.clear();
            let sampled =
                block_reduce(sampled, Window::EMPTY, shared_array!(SharedLayout, window_room).cast(), Window::hull);

            batch.for_each(|step| bins.count(sampled, sampled.shift(), codes.get(step)));
            for later in 1..batches {
                let codes = self.sample(later);
                batch.for_each(|step| {
                    bins.count(sampled, sampled.shift(), codes.get(step).max(sampled.low).min(sampled.high))
                });
            }
            sync_threads();
            let counts = bins.take();
            let around = |place: u32| sampled.of_bin(Alone.find_bin(&counts, 0, place).bin);
            for query in 0..queries {
                let rank = rank_of(query);
                let share = (rank as f32 * reciprocal(len as f32)).min(1.0);
                let middle = (share * samples as f32) as u32;
                let margin = (DEVIATIONS * rough_root(middle as f32 * (1.0 - share))) as u32 + 4;
                let low = if middle >= margin { around(middle - margin).low } else { O::Code::ZERO };
                let high = if middle + margin < samples { around(middle + margin).high } else { order.greatest_code() };
                Query(query).begin(rank, Window { low, high }, len);
            }
            sync_threads();
        }
    }

    /// The codes of the thread's samples in the batch with this `number`.
    #[inline(always)]
    unsafe fn sample(&self, number: u32) -> Registers<O::Code, LoadShape<O::Code>> {
        let Source { order, keys, len, .. } = self.source;
        let batch = Count::<LoadShape<O::Code>>::most();
        let place =
            |step: u32| sample_place(len.into(), batch.get() * block_dim(), step * block_dim() + thread_idx(), number);
        // SAFETY: the places lie in the source, and steps stay below the count.
        unsafe {
            let loaded = Registers::from_fn(batch, |step| keys.at(place(step)).load());
            Registers::from_fn(batch, |step| order.code(&order.encode(loaded.get(step))))
        }
    }

    /// Narrows these `queries`, which are begun, as far as the goal needs. The source then has all their candidates.
    #[inline(always)]
    pub unsafe fn settle(&mut self, team: &mut Tickets, queries: u32) {
        let mut open = (1u32 << queries) - 1;
        let mut is_first = true;
        // SAFETY: all blocks of the team see the same sample and the same sums, so they loop alike.
        unsafe {
            loop {
                team.work_apart(self.source.is_short());
                self.count(team, open, is_first);
                for_each_bit(open, |query| open ^= u32::from(self.narrow(team, Query(query), is_first)) << query);
                sync_threads();
                is_first = false;
                if open == 0 {
                    return team.work_apart(false);
                }
                self.shorten(team, queries, open);
            }
        }
    }

    /// Whether a query with this window counts its candidates by their indices. Only the key at a rank depends on those.
    #[inline(always)]
    fn is_by_index(&self, window: Window<O::Code>) -> bool {
        self.goal == Goal::Ranks && window.low == window.high
    }

    /// Makes a pass for the `open` queries. The first also counts the items below each window.
    #[inline(always)]
    unsafe fn count(&self, team: &mut Tickets, open: u32, is_first: bool) {
        let count_piece = |piece: &Piece<O>, codes: &HeldCodes<O::Code>, query: Query| {
            // SAFETY: all lanes are here, and steps stay below the count. Only atomics touch the bins and the counter.
            unsafe {
                let window = query.codes::<O::Code>();
                if is_first {
                    let mut below = 0;
                    piece.count.for_each(|step| below += u32::from(codes.get(step) < window.low));
                    let below = warp::reduce(below, WARP, |a, b| a + b);
                    if lane_id() == 0 {
                        query.counter().atomic_add(below);
                    }
                } else if !piece.has_any(codes, window) {
                    return;
                }
                if self.is_by_index(window) {
                    let indices = query.indices();
                    let count = |step| query.bins().count(indices, indices.shift(), piece.index_at(step));
                    for_each_bit(piece.steps_within(codes, window), count);
                } else {
                    piece.count_into(query.bins(), codes, window);
                }
            }
        };
        // SAFETY: a barrier follows the counting. A block without a part has counted nothing, so it adds nothing.
        unsafe {
            self.source.for_each_piece(team, |piece, codes| {
                for_each_bit(open, |query| count_piece(piece, codes, Query(query)))
            });
            if team.is_shared() {
                for_each_bit(open, |query| {
                    team.hand_in(query, &Query(query).bins().take());
                    if is_first && thread_idx() == 0 && Query(query).counter().load() != 0 {
                        u64::from(Query(query).counter().load()).add_to(team.word(query));
                    }
                });
                team.end_pass();
            }
        }
    }

    /// Narrows one query after a pass, and returns whether it is settled. The caller's barrier follows.
    #[inline(always)]
    unsafe fn narrow(&self, team: &Tickets, query: Query, is_first: bool) -> bool {
        let order = self.source.order;
        // SAFETY: the whole block is here. The barriers of `find_bin` part the reading of the query from its changing.
        unsafe {
            let old = query.bracket::<O::Code>();
            let indices = query.indices();
            let rank = shared_array!(SharedLayout, ranks).at(query.0).load();
            let counts = if team.is_shared() { team.sums(query.0) } else { query.bins().take() };
            let below = match (is_first, team.is_shared()) {
                (false, _) => old.below,
                (true, false) => query.counter().load(),
                (true, true) => team.last_word(query.0) as u32,
            };
            let found = team.find_bin(&counts, below.min(rank), rank);

            if rank < below || found.bin == Found::<u32>::PAST {
                let before = Window { low: O::Code::ZERO, high: old.window.low.previous() };
                let after = Window { low: old.window.high.next(), high: order.greatest_code() };
                let (window, below) = if rank < below { (before, 0) } else { (after, found.below) };
                // The candidates there aren't counted yet, so no list may be taken to hold them.
                query.note(Bracket { window, below, within: u32::MAX }, indices);
                return false;
            }
            let is_by_index = self.is_by_index(old.window);
            let new =
                if is_by_index { Bracket { window: old.window, ..old.narrowed(found) } } else { old.narrowed(found) };
            query.note(new, if is_by_index { indices.of_bin(found.bin) } else { indices });
            new.within == 1
                || match self.goal {
                    Goal::Least => new.is_tied() || new.through() == rank + 1,
                    Goal::Partition => new.is_tied(),
                    Goal::Ranks => new.is_tied() && order.only_key_with(new.window.low).is_some(),
                }
        }
    }

    /// The queries whose candidates still matter, as bits.
    #[inline(always)]
    pub unsafe fn unanswered(&self, queries: u32) -> u32 {
        // SAFETY: a barrier follows the changing of the queries.
        let is_known =
            |query| self.goal == Goal::Ranks && unsafe { Query(query).known_key(self.source.order) }.is_some();
        (0..queries).fold(0, |bits, query| bits | u32::from(!is_known(query)) << query)
    }

    /// Copies the candidates of a long source to the team's list, in any order, if they fit. That becomes the source.
    #[inline(always)]
    unsafe fn shorten(&mut self, team: &mut Tickets, queries: u32, open: u32) {
        // SAFETY: the counter gives each candidate its own place, and the last pass showed that they fit. Barriers surround
        // the counter's use, and `end_pass` comes before the list is read.
        unsafe {
            let wanted = open | self.unanswered(queries);
            let mut candidates = 0;
            for_each_bit(wanted, |query| candidates += u64::from(Query(query).bracket::<O::Code>().within));
            if self.source.is_short() || candidates > self.capacity.into() {
                return;
            }

            let list = Source::listed(self.source.order, self.lists, self.capacity, team.index(), 0);
            let word = team.is_shared().then(|| team.word(0));
            if thread_idx() == 0 {
                Query(0).counter().store(0);
            }
            self.source.for_each_piece(team, |piece, codes| {
                let mut steps = 0;
                for_each_bit(wanted, |query| steps |= Query(query).candidates(piece, codes));
                if steps != 0 {
                    let mut place = match word {
                        Some(word) => word.atomic_add(steps.count_ones().into()) as u32,
                        None => Query(0).counter().atomic_add(steps.count_ones()),
                    };
                    for_each_bit(steps, |step| {
                        list.keys.near(place).store(piece.key_at(step));
                        list.indices.near(place).store(piece.index_at(step));
                        place += 1;
                    });
                }
            });
            team.end_pass();
            let len = if team.is_shared() { team.last_word(0) as u32 } else { Query(0).counter().load() };
            self.source = Source { len, ..list };
            self.capacity = 0;
        }
    }
}
