//! Deals a row's items to their places in a stable partition around a bracket: first those below its window, then the candidates, and
//! then the rest.
//!
//! A block takes a piece at a time. Each thread has a mask of its items in each class, and one sum counts the classes, 16 bits for each.
//! The threads list their items' slots class by class, as *entries*, so that the writes are consecutive. With four slots each:
//!
//! ```text
//! codes            7 2 5 1    5 9 3 8     the window is 5..=5
//! below            0 1 0 1    0 0 1 0     sums before each thread: 0 and 2, of 3
//! candidates       0 0 1 0    1 0 0 0     0 and 1, of 2
//! entries          1 3 6    2 4    0 5 7
//! ```

use super::SelectWork;
use super::tile::Tile;
use crate::block::{Chain, sums};
use crate::order::{Bits, RadixOrder};
use crate::select::bracket::Bracket;
use crate::select::histogram::Window;
use crate::select::ranked::Ranked;
use crate::select::ranking::TopTask;
use crate::select::selection::Goal;
use crate::select::shortlist::list;
use crate::select::team::{ScatterTeam, find_room};
use crate::simt::thread::{block_dim, for_each_in_block, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::simt::{Shared, highest_bit};

/// What becomes of a row's items.
pub struct Scatter<B> {
    pub bracket: Bracket<B>,
    /// No place from here on is wanted. Of the ties at a rank, only the last before it is.
    pub end: u32,
    /// So many go to the first block's list: none, the candidates, or for a sorted top-k all that are wanted.
    pub listed_len: u32,
}

impl<B: Bits> Scatter<B> {
    pub const NOTHING: Self = Self {
        bracket: Bracket { window: Window::EMPTY, below: 0, within: 0, earlier: [0; 2] },
        end: 0,
        listed_len: 0,
    };

    /// Deals the row of a `query`. It ends with a barrier, after which the first block can read what was listed.
    ///
    /// # Safety
    /// The whole team calls this, after the barrier that ends its search or its last dealing.
    #[inline(always)]
    pub unsafe fn run<O: RadixOrder<Code = B>, Team: ScatterTeam>(
        &self,
        work: &SelectWork,
        tile: Tile<O>,
        task: &TopTask<O::Stored>,
        query: u32,
        team: &mut Team,
    ) {
        let (goal, bracket, index) = (work.selection.goal, self.bracket, team.index());
        let tile_len = work.layout.tile_len(block_dim());
        let mut earlier = bracket.earlier;
        let mut is_first = true;
        // SAFETY: barriers part the phases of a piece, and one follows each. The search counted the same codes, so each item has its
        // own place.
        unsafe {
            team.for_each_tile(task.len, tile_len, |start, end, is_last| {
                if !(is_first && is_last) {
                    tile.read(task.keys, [start, end], true, || {}, |_, _, _| {});
                    sync_threads();
                }
                is_first = false;
                let first_slot = Tile::<O>::first_slot(task.keys.near(start));
                let own = list_entries(tile, [first_slot, first_slot + end - start], bracket.window, goal);
                sync_threads();
                if !Team::IS_RESIDENT {
                    earlier = look_back(work, index * work.selection.queries + query, start / tile_len, own);
                }

                let places = Places::new(bracket, start, own, earlier);
                let wanted = own[0] + own[1].min(self.end.saturating_sub(bracket.below + earlier[1]));
                let item = |entry: u32| {
                    let slot = u32::from(entries(tile).at(entry).load());
                    Ranked { index: start + slot - first_slot, code: tile.slots().at(slot).load() }
                };
                let (first_listed, first_place) = if work.is_sorted != 0 { (0, 0) } else { (own[0], bracket.below) };
                let listed = if self.listed_len > 0 { wanted - first_listed } else { 0 };
                for_each_in_block(listed, |number| {
                    let slot = places.of(first_listed + number) - first_place;
                    Team::send_to_first(
                        list().at(slot),
                        work.list_of::<O>(index).near(slot),
                        item(first_listed + number),
                    );
                });
                // This barrier would wait for any writes to the output.
                if is_last {
                    Team::sync();
                }

                if goal == Goal::Ranks {
                    if thread_idx() == 0
                        && self.listed_len == 0
                        && wanted > own[0]
                        && places.of(wanted - 1) == self.end - 1
                    {
                        task.put(tile.order, 0, item(wanted - 1));
                    }
                } else {
                    for_each_in_block(if goal == Goal::Least { wanted } else { end - start } - listed, |number| {
                        let entry = if number < first_listed { number } else { number + listed };
                        task.put(tile.order, places.of(entry), item(entry));
                    });
                }
                earlier = [earlier[0] + own[0], earlier[1] + own[1]];
            });
        }
    }
}

#[inline(always)]
fn entries<O: RadixOrder>(tile: Tile<O>) -> Shared<u16> {
    Shared::at_offset(tile.layout.workspace)
}

/// Lists the entries of the piece in these `slots`, as far as the `goal` can need them. Returns the number of its items below the
/// `window`, and within it. It holds a barrier.
#[inline(always)]
unsafe fn list_entries<O: RadixOrder>(tile: Tile<O>, slots: [u32; 2], window: Window<O::Code>, goal: Goal) -> [u32; 2] {
    let mine = thread_idx() * tile.layout.items;
    // SAFETY: the sums give each item its own entry, and there is room for a thread's items after the most that can be wanted.
    unsafe {
        let [below, through, any] = tile.classify(slots, window);
        let counts = below.count_ones() | (through ^ below).count_ones() << 16;
        let (before, all) = sums(counts, find_room().cast());
        let [before, all] = [before, all].map(|packed| [packed & 0xFFFF, packed >> 16]);
        let list = |mut items: u32, first: u32| {
            let mut end = entries(tile).at(first + items.count_ones());
            while items != 0 {
                end = end.previous();
                end.store((mine + highest_bit(items)) as u16);
                items ^= 1 << highest_bit(items);
            }
        };
        list(if goal == Goal::Ranks { 0 } else { below }, before[0]);
        list(if all[0] + before[1] < tile.layout.entries { through ^ below } else { 0 }, all[0] + before[1]);
        if goal == Goal::Partition {
            list(any ^ through, all[0] + all[1] + mine.saturating_sub(slots[0]) - before[0] - before[1]);
        }
        all
    }
}

/// Where a piece's entries go in the whole partition. Each class is shifted by its own amount.
#[derive(Clone, Copy)]
struct Places {
    ends: [u32; 2],
    shifts: (u32, u32, u32),
}

impl Places {
    /// For the piece at `start`, with its `own` numbers of the first two classes, and those of all `earlier` pieces.
    #[inline(always)]
    fn new<B: Bits>(bracket: Bracket<B>, start: u32, own: [u32; 2], earlier: [u32; 2]) -> Self {
        let ends = [own[0], own[0] + own[1]];
        let first_above = bracket.through() + (start - earlier[0] - earlier[1]);
        let shifts =
            (earlier[0], (bracket.below + earlier[1]).wrapping_sub(ends[0]), first_above.wrapping_sub(ends[1]));
        Self { ends, shifts }
    }

    #[inline(always)]
    fn of(self, entry: u32) -> u32 {
        let (below, within, above) = self.shifts;
        let through = if entry < self.ends[0] { below } else { within };
        entry.wrapping_add(if entry < self.ends[1] { through } else { above })
    }
}

/// What the pieces before this `number` have in both classes, given its `own`, by this `pair` of chains. It holds a barrier.
#[inline(always)]
unsafe fn look_back(work: &SelectWork, pair: u32, number: u32, own: [u32; 2]) -> [u32; 2] {
    let answers = find_room().cast::<u32>();
    let mut class = warp_id();
    // SAFETY: pieces go by ticket, and each has one whole warp for each chain. The barrier follows the answers.
    unsafe {
        while class < 2 {
            let chain = Chain(work.chains.0.at(u64::from(2 * pair + class) * u64::from(work.chain_len)));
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
