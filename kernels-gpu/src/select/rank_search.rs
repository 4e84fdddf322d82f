//! A team's exact search for the items at a few ranks of its row.
//!
//! A sample gives each rank a window of codes that almost surely holds it. Each pass over the row then narrows every window
//! to one of its bins, until it has only ties or only one item. If a sample misleads, the first pass shows on which side
//! the rank lies, so that costs a pass or two more.

use super::histogram::{BINS_PER_THREAD, Bins, FindRoom, Found, Window, bins_for, find_bin, rough_root};
use super::piece::{HeldCodes, Piece};
use super::split::MOST_RANKS;
use super::team::Team;
use super::tuning::{LoadShape, SelectShape};
use crate::block::{block_reduce, sample_place};
use crate::order::{Bits, RadixOrder};
use crate::shared_array;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Global, Shared, pin, reciprocal};
use crate::thread::{Count, Registers};

/// How far a window reaches from its rank's place in the sample, in deviations.
const DEVIATIONS: f32 = 4.0;

/// A block takes a sample for every so many items that it has to read, in up to the most batches.
const ITEMS_PER_SAMPLE: u32 = 8;
const MOST_BATCHES: u32 = 8;

/// Shared memory starts with this. Then comes the workspace: the bins of each rank, or whatever follows the search.
#[repr(C)]
pub struct SharedLayout {
    windows: [Window<u128>; MOST_RANKS],
    progress: [RankProgress; MOST_RANKS],
    /// For each rank, the items of the block's own part below its window, and in it.
    own: [[u32; 2]; MOST_RANKS],
    /// For each rank, the pieces in which a pass after the first met codes of its window.
    met: [u32; MOST_RANKS.next_multiple_of(4)],
    window_room: [Window<u128>; WARP as usize],
    pub find_room: FindRoom,
}

/// How far the search for one rank has come.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RankProgress {
    pub rank: u32,
    /// The row's items below the window.
    pub below: u32,
    /// Those in it, once it is settled. If it has the greatest code, spare places count too.
    pub within: u32,
    /// The block's pieces that may have any. Piece `n` has bit `n % 32`.
    pub pieces: u32,
}

/// A block's part of a row.
///
/// # Safety
/// For every method: all threads of the team call it. The part lies in the row, and the row in the keys.
pub struct RowPart<'a, O: RadixOrder> {
    pub order: &'a O,
    /// The row's keys, or the part's candidates.
    pub keys: Global<O::Stored>,
    /// Null, or the candidates' indices.
    pub indices: Global<u32>,
    /// The part's place among those keys. Only a row's last piece has spare places, unless no window can contain them.
    pub start: u32,
    pub end: u32,
}

/// Stands for every piece of a part.
pub const ALL_PIECES: u32 = u32::MAX;

/// The window of the rank with this index.
#[inline(always)]
pub fn window<B: Copy>(query: u32) -> Shared<Window<B>> {
    shared_array!(SharedLayout, windows).at(query).cast()
}

#[inline(always)]
pub unsafe fn progress(query: u32) -> RankProgress {
    // SAFETY: the caller's barrier follows the writing, and the words have no padding.
    let [rank, below, within, pieces] =
        unsafe { pin(shared_array!(SharedLayout, progress).at(query).cast::<[u32; 4]>().load()) };
    RankProgress { rank, below, within, pieces }
}

/// The items of the block's part below the window, and then those in it.
#[inline(always)]
pub fn own(query: u32) -> Shared<u32> {
    shared_array!(SharedLayout, own).at(query).cast()
}

#[inline(always)]
fn bins(query: u32) -> Bins {
    Bins(Shared::after::<SharedLayout>().at(query * bins_for(block_dim())))
}

/// Makes the first thread note a window, and the progress.
#[inline(always)]
unsafe fn note<B: Copy>(query: u32, new_window: Window<B>, progress: RankProgress) {
    if thread_idx() == 0 {
        // SAFETY: the caller's barrier follows every reading of these.
        unsafe {
            window(query).store(new_window);
            shared_array!(SharedLayout, progress).at(query).store(progress);
        }
    }
}

/// Gives a query its `rank`, which lies in the row, and its first window.
///
/// # Safety
/// The whole block calls this. Barriers part it from any other use of the query.
#[inline(always)]
pub unsafe fn begin<B: Copy>(query: u32, rank: u32, first_window: Window<B>) {
    // SAFETY: the caller's contract.
    unsafe {
        bins(query).clear();
        note(query, first_window, RankProgress { rank, below: 0, within: 0, pieces: ALL_PIECES });
        if thread_idx() == 0 {
            own(query).cast().store([0u32; 2]);
            shared_array!(SharedLayout, met).at(query).store(0);
        }
    }
}

impl<O: RadixOrder> RowPart<'_, O> {
    /// Calls `visit` with each of these `pieces`, and its codes, while that returns true.
    #[inline(always)]
    pub unsafe fn while_pieces(&self, pieces: u32, mut visit: impl FnMut(&Piece<O>, &HeldCodes<O::Code>) -> bool) {
        let mut first = self.start;
        while first < self.end {
            if pieces & self.bit_of(first) != 0 {
                let piece = Piece {
                    first_index: first,
                    indices: if self.indices.is_null() { self.indices } else { self.indices.near(first) },
                    ..Piece::whole(self.order, self.keys.near(first), Self::piece_len().min(self.end - first))
                };
                // SAFETY: the type's rule.
                if !visit(&piece, &unsafe { piece.codes() }) {
                    return;
                }
            }
            first += Self::piece_len();
        }
    }

    #[inline(always)]
    fn piece_len() -> u32 {
        block_dim() * Count::<SelectShape<O::Code>>::most().get()
    }

    /// The bit of the piece that starts at `first`.
    #[inline(always)]
    fn bit_of(&self, first: u32) -> u32 {
        1u32.rotate_left((first - self.start) >> Self::piece_len().trailing_zeros())
    }

    /// Settles the window of each of these `queries`, which are begun. If they `may_end_there`, it is enough that
    /// the item of the rank is its window's last. It follows a barrier, and ends with one.
    #[inline(always)]
    pub unsafe fn search(&self, team: &mut Team, queries: u32, may_end_there: bool) {
        // SAFETY: the type's rule. All blocks of the team see the same sample and the same sums, so they loop alike.
        unsafe {
            let mut is_first = true;
            let mut open = (1u32 << queries) - 1;
            while open != 0 {
                self.count(open, is_first);
                sync_threads();
                for_each_bit(open, |query| team.pool(query, |bin| bins(query).0.at(bin).load(), own(query).load()));
                team.end_pooling();
                for_each_bit(open, |query| {
                    open ^= u32::from(self.narrow(team, query, is_first, may_end_there)) << query
                });
                sync_threads();
                is_first = false;
            }
        }
    }

    /// Begins each query, with a window from a sample of the row, which has `row_len` keys. It ends with a barrier.
    #[inline(always)]
    pub unsafe fn guess_windows(&self, team: &Team, row_len: u32, queries: u32, rank_of: impl Fn(u32) -> u32) {
        let batch = Count::<LoadShape<O::Code>>::most();
        let batch_len = batch.get() * block_dim();
        let batches = (row_len / team.size() / (ITEMS_PER_SAMPLE * batch_len)).clamp(1, MOST_BATCHES);
        let samples = batches * batch_len;
        // SAFETY: the type's rule, and barriers part the phases.
        unsafe {
            let codes = self.sample(row_len, 0);
            let mut sampled = Window::EMPTY;
            batch.for_each(|step| sampled = sampled.hull(Window { low: codes.get(step), high: codes.get(step) }));
            (0..queries).for_each(|query| bins(query).clear());
            let sampled =
                block_reduce(sampled, Window::EMPTY, shared_array!(SharedLayout, window_room).cast(), Window::hull);

            batch.for_each(|step| bins(0).count(sampled, sampled.shift(), codes.get(step)));
            for later in 1..batches {
                let codes = self.sample(row_len, later);
                batch.for_each(|step| {
                    bins(0).count(sampled, sampled.shift(), codes.get(step).max(sampled.low).min(sampled.high))
                });
            }
            sync_threads();
            let counts = bins(0).take();
            let around =
                |place: u32| sampled.of_bin(find_bin(&counts, 0, place, shared_array!(SharedLayout, find_room)).bin);
            for query in 0..queries {
                let rank = rank_of(query);
                let share = (rank as f32 * reciprocal(row_len as f32)).min(1.0);
                let middle = (share * samples as f32) as u32;
                let margin = (DEVIATIONS * rough_root(middle as f32 * (1.0 - share))) as u32 + 4;
                let low = if middle >= margin { around(middle - margin).low } else { O::Code::ZERO };
                let high =
                    if middle + margin < samples { around(middle + margin).high } else { self.order.greatest_code() };
                begin(query, rank, Window { low, high });
            }
            sync_threads();
        }
    }

    /// The codes of the thread's samples in the batch with this `number`.
    #[inline(always)]
    unsafe fn sample(&self, row_len: u32, number: u32) -> Registers<O::Code, LoadShape<O::Code>> {
        let batch = Count::<LoadShape<O::Code>>::most();
        let place = |step: u32| {
            sample_place(row_len.into(), batch.get() * block_dim(), step * block_dim() + thread_idx(), number)
        };
        // SAFETY: the places lie in the row, and steps stay below the count.
        unsafe {
            let loaded = Registers::from_fn(batch, |step| self.keys.at(place(step)).load());
            Registers::from_fn(batch, |step| self.order.code(&self.order.encode(loaded.get(step))))
        }
    }

    /// Counts the part's codes into the bins of the `open` queries. The first pass also counts those below each window.
    #[inline(always)]
    unsafe fn count(&self, open: u32, is_first: bool) {
        // SAFETY: the type's rule, and steps stay below the count.
        unsafe {
            let mut pieces = 0;
            for_each_bit(open, |query| pieces |= progress(query).pieces);
            self.while_pieces(pieces, |piece, codes| {
                for_each_bit(open, |query| {
                    let window = window::<O::Code>(query).load();
                    let mut nearest = O::Code::ZERO;
                    if is_first {
                        let mut below = 0;
                        piece.count.for_each(|step| below += u32::from(codes.get(step) < window.low));
                        add_over_warp(own(query), below);
                    } else {
                        // By now few threads have any code in the window.
                        nearest = O::Code::MAX;
                        piece.count.for_each(|step| nearest = nearest.min(codes.get(step).wrapping_sub(window.low)));
                    }
                    if nearest <= window.span() {
                        if !is_first {
                            shared_array!(SharedLayout, met).at(query).atomic_or(self.bit_of(piece.first_index));
                        }
                        let shift = window.shift();
                        piece.count.for_each(|step| bins(query).count(window, shift, codes.get(step)));
                    }
                });
                true
            });
        }
    }

    /// Narrows one query's window, and returns whether it is settled. It holds barriers.
    #[inline(always)]
    unsafe fn narrow(&self, team: &Team, query: u32, is_first: bool, may_end_there: bool) -> bool {
        // SAFETY: the type's rule. A barrier parts the reading of the query from its changing.
        unsafe {
            let old = window::<O::Code>(query).load();
            let known = progress(query);
            let own_counts = bins(query).take();
            let (counts, counted_below) = team.pooled(query, own_counts, own(query).load());
            let below = if is_first { counted_below } else { known.below };
            if known.rank < below {
                sync_threads();
                note(query, Window { low: O::Code::ZERO, high: old.low.previous() }, known);
                if thread_idx() == 0 {
                    own(query).store(0);
                }
                return false;
            }

            let Found { bin, below, within } =
                find_bin(&counts, below, known.rank, shared_array!(SharedLayout, find_room));
            let mut own_below = 0;
            for index in 0..BINS_PER_THREAD {
                let my_bin = thread_idx() * BINS_PER_THREAD as u32 + index as u32;
                own_below += if my_bin < bin { own_counts[index] } else { 0 };
                if my_bin == bin {
                    own(query).at(1).store(own_counts[index]);
                }
            }
            add_over_warp(own(query), own_below);

            let is_past = bin == Found::<u32>::PAST;
            let new = if is_past {
                Window { low: old.high.next(), high: self.order.greatest_code() }
            } else {
                old.of_bin(bin)
            };
            let ends_there = may_end_there && below + within == known.rank + 1;
            let is_settled = !is_past && (new.low == new.high || within == 1 || ends_there);
            let pieces = if is_first { ALL_PIECES } else { shared_array!(SharedLayout, met).at(query).load() };
            note(query, new, RankProgress { below, within, pieces, ..known });
            is_settled
        }
    }
}

#[inline(always)]
fn for_each_bit(mut bits: u32, mut visit: impl FnMut(u32)) {
    while bits != 0 {
        visit(bits.trailing_zeros());
        bits &= bits - 1;
    }
}

#[inline(always)]
unsafe fn add_over_warp(sum: Shared<u32>, value: u32) {
    // SAFETY: all lanes are here, and no thread is reading the sum.
    unsafe {
        let of_warp = warp::reduce(value, WARP, |a, b| a + b);
        if lane_id() == 0 {
            sum.atomic_add(of_warp);
        }
    }
}
