//! One merge pass: each block gathers its tile's piece of every run, and merges the pieces on chip.

use super::Pass;
use super::tiles::Meeting;
use super::tuning::MergeShape;
use crate::block::{Source, Span, load_tile, store_tile};
use crate::entry::Run;
use crate::group::{Group, tile_bytes, warp_partition_point};
use crate::order::{KeyOrder, Ordinary};
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Address, Global, Shared, opaque};
use crate::thread::{Count, Registers, Runs, Shaped, Tag, Tile, merge_share};

/// Writes each tile of a pass. A block has at least two warps, and [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MergeTiles(pub Pass);

/// Where the pieces lie in the tile once they are loaded, one after another. An entry follows the last piece.
#[derive(Clone, Copy)]
#[repr(C)]
struct Extent {
    start: u32,
    /// For an even piece, the first of the threads that merge it with the next.
    first_thread: u32,
}

/// Where a piece comes from: the addresses that slot 0 would have.
#[derive(Clone, Copy)]
#[repr(C)]
struct Origin {
    keys: Address,
    values: Address,
}

/// The tile's pieces that are not empty, in shared memory.
#[derive(Clone, Copy)]
struct Pieces {
    origins: Shared<Origin>,
    extents: Shared<Extent>,
    count: Shared<u32>,
    /// Passes the second of two searches to the first warp.
    end_split: Shared<u64>,
}

/// A tag that points to a value has its piece above this many bits of slot.
const SLOT_BITS: u32 = 24;

impl MergeTiles {
    /// Shared memory for the table of pieces.
    const TABLE_BYTES: u32 = 800;

    /// Shared memory for a block whose threads have up to `items` items each.
    pub const fn shared_bytes(threads: u32, items: u32, item_bytes: u32) -> u32 {
        Self::TABLE_BYTES + tile_bytes(threads, items, item_bytes)
    }

    /// Threads that a tile's length must leave free: each pair of pieces but the last can end inside a thread.
    #[inline(always)]
    pub const fn spare_threads(fan_log: u32) -> u32 {
        (1 << fan_log) / 2 - 1
    }
}

impl<O: KeyOrder, T: Tag> Run<O, T> for MergeTiles {
    const REGISTERS: u32 = MergeShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let pass = &self.0;
        let pieces = Pieces {
            origins: Shared::new(0),
            extents: Shared::new(512),
            count: Shared::new(776),
            end_split: Shared::new(784),
        };
        let tile = Tile::<O::Key, T>::new(Self::TABLE_BYTES);
        // SAFETY: the whole block loops alike. Pieces lie inside their runs and fill the tile exactly, whatever the
        // order answers. A pass never writes the arrays that it reads. Barriers part the phases.
        unsafe {
            let (mut index, end) = (block_idx(), pass.tiles.count());
            while index < end {
                let info = pass.tiles.get(index);
                if let Some(meeting) = pass.meeting(&info) {
                    let (hop, len) = (&meeting.hop, info.items());
                    let count =
                        Count::<MergeShape<O, T>>::covering(len, block_dim() - Self::spare_threads(pass.fan_log));
                    let span = || Span::new(info.segment + info.offset(), len, thread_idx(), count);

                    let (low, high) = self.splits(order, &meeting, index, len, pieces);
                    if warp_id() == 0 {
                        pieces.describe::<O::Stored>(&meeting, low, high, len, count.get());
                    }
                    sync_threads();
                    let input = span();
                    let unusual =
                        load_tile(order, hop.tag_is_value, tile, count, pieces.sources(input.slot(0), len), |step| {
                            input.slot(step)
                        });
                    if Group::of_block().finish_load(order, tile, count, unusual) || !O::HAS_UNUSUAL_KEYS {
                        pieces.merge(order, tile, count);
                    } else {
                        pieces.merge(&Ordinary(order), tile, count);
                    }
                    let value = |_, tag: u32| {
                        let slot = u64::from(tag & ((1 << SLOT_BITS) - 1));
                        pieces.origins.at(tag >> SLOT_BITS).load().values.at(slot * u64::from(hop.payload.bytes))
                    };
                    let output = span();
                    store_tile(order, hop, tile, count, |step| output.place(step), value);
                    sync_threads();
                }
                index += grid_dim();
            }
        }
    }
}

impl MergeTiles {
    /// In lane `i` of the first warp, the range of run `i` that belongs to the tile.
    #[inline(always)]
    unsafe fn splits<O: KeyOrder>(
        &self,
        order: &O,
        meeting: &Meeting,
        tile: u32,
        len: u32,
        pieces: Pieces,
    ) -> (u64, u64) {
        let (pass, lane) = (&self.0, lane_id());
        let (rank, end_rank) = (meeting.rank, meeting.rank + u64::from(len));
        // SAFETY: `SplitRuns` wrote the entries of every tile of the meeting. A search stays inside both runs, and
        // takes a whole warp. The whole block reaches the barrier.
        unsafe {
            if !pass.splits.is_null() {
                if thread_idx() >> pass.fan_log != 0 {
                    return (0, 0);
                }
                let entry = pass.splits.at((u64::from(tile) << pass.fan_log) + u64::from(lane));
                let is_last = end_rank == meeting.len;
                return (
                    entry.load(),
                    if is_last { meeting.run(lane).len } else { entry.at(1 << pass.fan_log).load() },
                );
            }

            let mut from_a = 0;
            if warp_id() < 2 {
                let (a, b, rank) = (meeting.run(0), meeting.run(1), if warp_id() == 0 { rank } else { end_rank });
                from_a = warp_partition_point(rank.saturating_sub(b.len), rank.min(a.len), |taken| {
                    !order.is_less(&b.key(order, rank - 1 - taken), &a.key(order, taken))
                });
                if thread_idx() == WARP {
                    pieces.end_split.store(from_a);
                }
            }
            sync_threads();
            match thread_idx() {
                0 => (from_a, pieces.end_split.load()),
                1 => (rank - from_a, end_rank - pieces.end_split.load()),
                _ => (0, 0),
            }
        }
    }
}

impl Pieces {
    /// Fills the table. One warp calls this, with run `i`'s range in lane `i`.
    #[inline(always)]
    unsafe fn describe<Stored>(self, meeting: &Meeting, low: u64, high: u64, len: u32, items: u32) {
        // SAFETY: all lanes take part, and each writes its own entry.
        unsafe {
            // A comparator that is no order can give ranges that run backwards or add up to too much, never too little.
            let wanted = high.saturating_sub(low).min(len.into()) as u32;
            let wanted_end = warp::inclusive_sum(wanted);
            let start = wanted_end - wanted;
            let has_items = wanted > 0 && start < len;
            let present = warp::ballot(has_items);
            if has_items {
                let (piece, run) = (warp::rank_in(present), meeting.run(lane_id()));
                let position = (run.start + low).wrapping_sub(start.into());
                self.origins.at(piece).store(Origin {
                    keys: run.arrays.keys.cast::<Stored>().at(position).cast(),
                    values: run.arrays.values.at(position.wrapping_mul(meeting.hop.payload.bytes.into())),
                });
                self.extents.at(piece).store(Extent { start, first_thread: start / items.max(1) + piece / 2 });
            }
            if lane_id() == 0 {
                self.extents.at(present.count_ones()).store(Extent { start: len, first_thread: 0 });
                self.count.store(present.count_ones());
            }
        }
    }

    /// The source of each of a thread's steps, for steps taken in order.
    #[inline(always)]
    unsafe fn sources<Stored>(self, first_slot: u32, len: u32) -> impl FnMut(u32) -> Source<Stored> {
        // The piece that the last step read from, where it ends, and what step 0 would read if the piece reached back.
        let (mut piece, mut end_offset) = (0, 0i32);
        let mut base = Source::<Stored> { key: Global::NULL, value: Global::NULL, tag: 0 };
        #[inline(always)]
        move |step| {
            let offset = step * WARP;
            if offset as i32 >= end_offset {
                let slot = (first_slot + offset).min(len - 1);
                // SAFETY: the pieces cover every slot below `len`, and a barrier follows the writing of the table.
                let (origin, end) = unsafe {
                    let mut end = self.extents.at(piece + 1).load_head::<u32>();
                    while slot >= end {
                        piece += 1;
                        end = self.extents.at(piece + 1).load_head();
                    }
                    (self.origins.at(piece).load(), end)
                };
                let back = slot.wrapping_sub(offset);
                let wide = i64::from(back as i32) as u64;
                base = Source {
                    key: origin.keys.cast().at(wide),
                    value: origin.values.cast().at(wide),
                    tag: (piece << SLOT_BITS).wrapping_add(back),
                };
                end_offset = end as i32 - first_slot as i32;
            }
            Source {
                key: base.key.at(offset.into()),
                value: base.value.at(offset.into()),
                tag: base.tag.wrapping_add(offset),
            }
        }
    }

    /// Merges the pieces in rounds of pairs, and leaves the result at the start of the tile. A round's output starts at
    /// the first slot of its first thread, so there are gaps between runs until the last round.
    #[inline(always)]
    unsafe fn merge<O: KeyOrder, T: Tag, S: Shaped>(self, order: &O, tile: Tile<O::Key, T>, count: Count<S>) {
        // SAFETY: the whole block runs the same rounds. A thread writes only its own slots, between two barriers.
        unsafe {
            let (pieces, thread) = (self.count.load(), opaque(thread_idx()));
            let extent = |piece: u32| self.extents.at(piece.min(pieces)).load();
            let mut my_pair = 0;
            while my_pair + 2 < pieces && extent(my_pair + 2).first_thread <= thread {
                my_pair += 2;
            }

            let (mut side, mut items) = (1, Registers::zeroed());
            while side < pieces {
                let piece = my_pair & !(2 * side - 1);
                let (a, b, after) = (extent(piece), extent(piece + side), extent(piece + 2 * side));
                let slot = |run: Extent| tile.at(if side == 1 { run.start } else { run.first_thread * count.get() });
                let runs = Runs { a: slot(a), a_len: b.start - a.start, b: slot(b), b_len: after.start - b.start };
                let first = (thread - a.first_thread) * count.get();
                let has_items = first < after.start - a.start;

                if has_items {
                    merge_share(order, runs, first, count, &mut items);
                }
                sync_threads();
                if has_items {
                    count.for_each(|index| tile.at(thread * count.get()).at(index).put(items.get(index)));
                }
                sync_threads();
                side *= 2;
            }
        }
    }
}
