//! The passes of a radix select, for up to six ranks at once. The search for one rank is a *query*. In every warp, lane
//! i keeps the bracket of query i in its registers.
//!
//! The first pass has one histogram for all queries, over a [window from a sample](crate::select::first_window). Each
//! later pass has a histogram for each query that is still *open*: that has too many candidates.

use core::cell::Cell;

use super::tile::Tile;
use crate::order::{Bits, RadixOrder};
use crate::select::bracket::Bracket;
use crate::select::first_window::Sample;
use crate::select::histogram::{Bins, Window, bins_for};
use crate::select::ranking::TopTask;
use crate::select::selection::{Goal, MOST_RANKS};
use crate::select::team::{ReduceOp, ScatterTeam};
use crate::select::walk::{QUAD, keys_per_load};
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, for_each_bit, lane_id, warp_id};
use crate::simt::{Shared, opaque, zeroed};

/// A query's state in shared memory, where all threads read it during a pass.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Query<B> {
    window: Window<B>,
    shift: u32,
    /// For codes of more than 32 bits, which could take many passes: the range of the candidates that this block has
    /// counted, so that the search can skip the bits that they all share. The words are the greatest [`top_word`], the
    /// greatest complement of a top word, and one more than the greatest position. All three are maxima, so they start
    /// as zero.
    seen: [u32; 3],
}

impl<B: Bits> Query<B> {
    #[inline(always)]
    fn of(window: Window<B>) -> Self {
        Self { window, shift: window.shift(), seen: [0; 3] }
    }
}

/// The 32 most significant bits of a code's offset in a `window`, and the number of bits that were dropped below them.
#[inline(always)]
fn top_word<B: Bits>(window: Window<B>, code: B) -> (u32, u32) {
    let dropped = (B::BITS - window.span().leading_zeros()).saturating_sub(u32::BITS);
    ((code.wrapping_sub(window.low) >> dropped).widen() as u32, dropped)
}

/// Broadcasts the `value` of the lane that keeps this `query`. All lanes of the warp call this.
#[inline(always)]
pub unsafe fn of_query<T: Copy>(value: T, query: u32, queries: u32) -> T {
    // SAFETY: all lanes call this, and `queries` is uniform across the warp.
    if queries > 1 { unsafe { warp::shuffle(value, query) } } else { value }
}

/// A team's search in one row.
///
/// # Safety
/// For every method: all threads of the team call it, and the task's keys are in bounds.
pub struct Search<'a, O: RadixOrder> {
    pub tile: Tile<'a, O>,
    pub task: &'a TopTask<O::Stored>,
    pub goal: Goal,
    pub queries: u32,
    /// The rank that this lane's query seeks. Lanes past the final query repeat that query.
    pub rank: u32,
}

impl<O: RadixOrder> Search<'_, O> {
    const IS_WIDE: bool = {
        assert!(O::Code::BITS <= u32::BITS || keys_per_load(size_of::<O::Stored>()) == 1, "a wide code comes alone");
        O::Code::BITS > u32::BITS
    };

    /// Narrows each query's bracket until it is tied or `is_enough`. Returns this lane's bracket, and a mask of the
    /// queries whose keys the search has not already written. In a resident team, a block whose part fits one tile
    /// leaves it in shared memory for the scatter. It ends with a barrier.
    #[inline(always)]
    pub unsafe fn run(
        &self,
        team: &mut impl ScatterTeam,
        is_enough: impl Fn(Bracket<O::Code>) -> bool,
    ) -> (Bracket<O::Code>, u32) {
        let mut unwritten = (1 << self.queries) - 1;
        // SAFETY: all blocks of the team see the same sample and the same sums, so control flow is uniform across the
        // team. The barrier that ends each iteration separates reading the queries' state from rewriting it.
        unsafe {
            let mut bracket = self.first_pass(team);
            loop {
                let open = unwritten & warp::ballot(!bracket.is_tied() && !is_enough(bracket));
                if open == 0 {
                    return (bracket, unwritten);
                }
                self.count_candidates(team, open, bracket.window);
                team.add_up_each(
                    open,
                    |query| self.bins(query).take(),
                    |team, query, sums| {
                        let old = warp::shuffle(bracket, query);
                        let mut new = old.narrowed(team.find_bin(&sums, old.below, warp::shuffle(self.rank, query)));
                        if Self::IS_WIDE && self.goal == Goal::Ranks && old.within == 1 {
                            self.write_only_candidate(query);
                            unwritten ^= 1 << query;
                        } else if Self::IS_WIDE && new.within == old.within && !new.is_tied() {
                            new.window = self.within_hull(team, query, old.window, new.window);
                        }
                        bracket = if lane_id().min(self.queries - 1) == query { new } else { bracket };
                    },
                );
                sync_threads();
            }
        }
    }

    #[inline(always)]
    fn bins(&self, query: u32) -> Bins {
        Bins(Shared::at_offset(self.tile.layout.workspace).at(query * bins_for(block_dim())))
    }

    #[inline(always)]
    fn query(&self, query: u32) -> Shared<Query<O::Code>> {
        Shared::at_offset(self.tile.layout.queries).at(query)
    }

    #[inline(always)]
    fn seen(&self, query: u32) -> Shared<u32> {
        self.query(query).cast::<u8>().at(core::mem::offset_of!(Query<O::Code>, seen) as u32).cast()
    }

    /// The query's `shift`, which is the word before `seen`.
    #[inline(always)]
    unsafe fn shift(&self, query: u32) -> u32 {
        // SAFETY: the layout has room for `MOST_RANKS` queries, and a barrier separates writing the query from this.
        unsafe { self.seen(query).previous().load() }
    }

    /// Counts the whole row into one histogram, and returns the bracket of this lane's query. It ends with a barrier.
    #[inline(always)]
    unsafe fn first_pass<Team: ScatterTeam>(&self, team: &mut Team) -> Bracket<O::Code> {
        let (tile, task, bins) = (self.tile, self.task, self.bins(0));
        // SAFETY: the sample and the parts lie in the row, and all threads of a block call `begin` exactly once. Its
        // barrier separates clearing the bins from counting. Further barriers separate counting from taking, and one
        // call of `find_bin` from the next.
        unsafe {
            let wanted = if self.goal == Goal::Least { task.kept } else { task.len };
            let sample = if warp_id() == 0 { Sample::load(task.keys, task.len, wanted) } else { zeroed() };
            let first_window = Cell::new((Window::EMPTY, 0));
            let begin = || {
                bins.clear();
                if warp_id() == 0 {
                    let mut ranks = [self.rank; 2];
                    if self.queries > 1 {
                        ranks = warp::reduce(ranks, WARP, |a, b| [a[0].min(b[0]), a[1].max(b[1])]);
                    }
                    let window = sample.window(tile.order, task.len, ranks);
                    if lane_id() == 0 {
                        self.query(0).store(Query::of(window));
                    }
                }
                sync_threads();
                first_window.set((self.query(0).load_head(), self.shift(0)));
            };
            // A resident block begins while its first keys load. One that takes tickets may get no part, so it begins
            // here.
            if !Team::IS_RESIDENT {
                begin();
            }
            team.for_each_part(task.len, |start, end| {
                let keeps = Team::IS_RESIDENT && end - start <= tile.layout.tile_len(block_dim());
                let begin = || {
                    if Team::IS_RESIDENT {
                        begin()
                    }
                };
                tile.read(task.keys, [start, end], keeps, begin, |_, codes, len| {
                    let (window, shift) = first_window.get();
                    codes.into_iter().take(len).for_each(|code| bins.count_clamped(window, shift, code));
                })
            });
            let (window, _) = first_window.get();
            sync_threads();

            let sums = team.add_up(bins.take());
            let (mut bracket, mut query) = (Bracket::new(window), 0);
            loop {
                let found = team.find_bin(&sums, 0, of_query(self.rank, query, self.queries));
                // Spare lanes repeat the last query.
                if lane_id() >= query {
                    bracket = Bracket::after_clamping(window, found, tile.order.greatest_code());
                }
                query = opaque(query + 1);
                if query == self.queries {
                    return bracket;
                }
                self.bins(query).clear();
                sync_threads();
            }
        }
    }

    /// Reads the row, and counts the candidates of each `open` query into that query's histogram. `window` is the
    /// window of this lane's query. It is called after a barrier, and ends with one.
    #[inline(always)]
    unsafe fn count_candidates(&self, team: &mut impl ScatterTeam, open: u32, window: Window<O::Code>) {
        // SAFETY: threads 0 to 5 each write one query before the first barrier. Between the two barriers, only atomics
        // change the bins and `seen`. The parts lie in the row.
        unsafe {
            if thread_idx() < MOST_RANKS as u32 {
                self.query(thread_idx()).store(Query::of(window));
            }
            sync_threads();
            team.for_each_part(self.task.len, |start, end| {
                self.tile.read(
                    self.task.keys,
                    [start, end],
                    false,
                    || {},
                    |position, codes, len| for_each_bit(open, |query| self.count_quad(query, position, codes, len)),
                )
            });
            sync_threads();
        }
    }

    /// Counts any candidates among the first `len` of these `codes`.
    #[inline(always)]
    unsafe fn count_quad(&self, query: u32, position: u32, codes: [O::Code; QUAD], len: usize) {
        // SAFETY: a barrier separates writing the query from this, and until the next barrier only atomics touch its
        // bins and `seen`.
        unsafe {
            let window: Window<O::Code> = self.query(query).load_head();
            let distances = codes.into_iter().take(len).map(|code| code.wrapping_sub(window.low));
            if distances.fold(O::Code::MAX, Ord::min) > window.span() {
                return;
            }
            let shift = self.shift(query);
            codes.into_iter().take(len).for_each(|code| self.bins(query).count(window, shift, code));
            if Self::IS_WIDE {
                // A wide key is loaded alone, so `codes[0]` is the only code, and is a candidate.
                let (word, _) = top_word(window, codes[0]);
                // Most candidates raise no maximum, so test first: atomics on one word are serialised.
                let raise = |index: u32, word: u32| {
                    if word > self.seen(query).at(index).atomic_load() {
                        self.seen(query).at(index).atomic_max(word);
                    }
                };
                raise(0, word);
                raise(1, !word);
                raise(2, position + 1);
            }
        }
    }

    /// Writes the key of a query's only candidate, if this is the block that counted it.
    #[inline(always)]
    unsafe fn write_only_candidate(&self, query: u32) {
        // SAFETY: a barrier separates the counting from this. Only one block has recorded a position, which is in the
        // row, and only its first thread writes.
        unsafe {
            if let Some(index) = self.seen(query).at(2).load().checked_sub(1).filter(|_| thread_idx() == 0) {
                self.task.to.put(query, self.task.keys.near(index).load(), 0);
            }
        }
    }

    /// Shrinks a `bin` that contains all candidates of the `old` window to the range that they occupy, as far as their
    /// top words tell it. So keys with a long common prefix need no pass for each digit of it.
    #[inline(always)]
    unsafe fn within_hull(
        &self,
        team: &mut impl ScatterTeam,
        query: u32,
        old: Window<O::Code>,
        bin: Window<O::Code>,
    ) -> Window<O::Code> {
        // SAFETY: all threads of the team make the same two reductions, and a barrier separates the counting from this.
        let mut greatest =
            |index: u32| unsafe { team.reduce(self.seen(query).at(index).load().into(), ReduceOp::Greatest) as u32 };
        let (_, dropped) = top_word(old, old.low);
        let distance = |word: u32| O::Code::truncate(word.into()) << dropped;
        let last = distance(greatest(0)) | !(O::Code::MAX << dropped);
        bin.intersection(Window {
            low: old.low.wrapping_add(distance(!greatest(1))),
            high: old.low.wrapping_add(last.min(old.span())),
        })
    }
}
