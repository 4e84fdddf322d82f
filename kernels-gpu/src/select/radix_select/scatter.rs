//! Scatters a row's items into a stable three-way partition around a bracket: first the items below its window, then
//! the candidates, and then the rest.
//!
//! A block takes one tile at a time. Each thread makes a bit mask of its items in each class, and one prefix sum counts
//! the first two classes, in 16 bits each. The threads then write their items' slot numbers, called *entries*, to
//! shared memory, grouped by class. Consecutive threads take consecutive entries, so the writes to the output are
//! coalesced. With two threads of four slots each:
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

/// Says which of a row's items are written, and which are listed for ranking.
pub struct Scatter<B> {
    pub bracket: Bracket<B>,
    /// No place from here on is wanted. For [`Goal::Ranks`], if the candidates tie, only the item at `end - 1` is
    /// written.
    pub end: u32,
    /// How many items go to the first block's list: none, the candidates, or for a sorted top-k all before `end`.
    pub listed_len: u32,
}

impl<B: Bits> Scatter<B> {
    pub const NOTHING: Self = Self {
        bracket: Bracket { window: Window::EMPTY, below: 0, within: 0, earlier: [0; 2] },
        end: 0,
        listed_len: 0,
    };

    /// Scatters the row for one `query`. It ends with a barrier, after which the first block can read the list.
    ///
    /// # Safety
    /// All threads of the team call this, after the barrier that ends the search or the previous scatter.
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
        // SAFETY: all threads of the team call this. Barriers separate loading a tile, writing its entries and reading
        // them, and one follows each tile. The search counted the same codes, so the prefix sums give each item its own
        // place in the output or slot in the list, within the bracket's counts.
        unsafe {
            team.for_each_tile(task.len, tile_len, |start, end, is_last| {
                // If a resident block's whole part is one tile, the search has left it in shared memory.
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
                // The cluster's barrier comes before the writes to the output, so that it need not wait for them.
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

/// Writes the entries of the tile whose items are in these `slots`, as far as the `goal` can need them. Returns the
/// numbers of its items below the `window`, and within it. It contains a barrier.
#[inline(always)]
unsafe fn list_entries<O: RadixOrder>(tile: Tile<O>, slots: [u32; 2], window: Window<O::Code>, goal: Goal) -> [u32; 2] {
    let mine = thread_idx() * tile.layout.items;
    // SAFETY: all threads of the block call this, after a barrier that follows the loading of the tile. The prefix sums
    // give each item its own entry. A thread writes candidates only if its first is below `layout.entries`, and the
    // layout has room for one thread's items past that.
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

/// Maps a tile's entries to places in the row's partition, by adding an offset for each class.
#[derive(Clone, Copy)]
struct Places {
    ends: [u32; 2],
    shifts: (u32, u32, u32),
}

impl Places {
    /// For the tile at position `start`. `own` has its numbers of items below and within the window, and `earlier` has
    /// the totals of all tiles before it.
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

/// A decoupled look-back over this `pair` of chains, one for each of the first two classes. It publishes the `own`
/// counts of the tile with this `number`, and returns the totals of all earlier tiles. It contains a barrier.
#[inline(always)]
unsafe fn look_back(work: &SelectWork, pair: u32, number: u32, own: [u32; 2]) -> [u32; 2] {
    let answers = find_room().cast::<u32>();
    let mut class = warp_id();
    // SAFETY: tiles are taken by ticket, so every earlier tile belongs to a block that has started. All lanes of one
    // warp look back along each chain, and the barrier separates writing the answers from reading them.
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
