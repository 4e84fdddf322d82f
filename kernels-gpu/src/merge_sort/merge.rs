//! One merge pass: each block gathers its tile's *part* of every run, and merges the parts on chip.

use super::pass::Meeting;
use super::tuning::MergeShape;
use super::{Pass, Receipt};
use crate::access::{Arguments, Uses};
use crate::block::{Moves, Source, Span, TileInfo, load_tile, store_tile};
use crate::entry::KernelBody;
use crate::group::{Group, Seams, tile_bytes, warp_partition_point};
use crate::order::{DeviceOrder, Ordinary};
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Address, Global, Shared, opaque};
use crate::thread::{Count, Registers, Runs, Shaped, Tag, Tile};
use crate::{shared_array, shared_field};

/// Writes each tile of a pass. A block has at least two warps, and [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MergeTiles(pub Pass);

impl Arguments for MergeTiles {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses, Moves::Anywhere);
        uses.reads(&mut self.0.splits).writes(&mut self.0.receipts);
    }
}

/// Where the parts lie in the tile once they are loaded, one after another. An entry follows the last part.
#[derive(Clone, Copy)]
#[repr(C)]
struct Extent {
    start: u32,
    /// For an even part, the first of the threads that merge it with the next.
    first_thread: u32,
}

/// Where a part comes from: the addresses that slot 0 would have.
#[derive(Clone, Copy)]
#[repr(C)]
struct Origin {
    keys: Address,
    values: Address,
}

/// The table of the tile's parts that are not empty. The tile follows it.
#[repr(C, align(16))]
struct SharedLayout {
    seams: Seams,
    origins: [Origin; WARP as usize],
    extents: [Extent; WARP as usize + 1],
    count: u32,
    /// Passes the second of two searches to the first warp.
    end_split: u64,
}

#[inline(always)]
fn origins() -> Shared<Origin> {
    shared_array!(SharedLayout, origins)
}

#[inline(always)]
fn extents() -> Shared<Extent> {
    shared_array!(SharedLayout, extents)
}

/// A tag that points to a value has its part above this many bits of slot.
const SLOT_BITS: u32 = 24;

impl MergeTiles {
    /// Shared memory for a block whose threads have up to `items` items each.
    pub const fn shared_bytes(threads: u32, items: u32, item_bytes: u32) -> u32 {
        size_of::<SharedLayout>() as u32 + tile_bytes(threads, items, item_bytes)
    }

    /// Threads that a tile's length must leave free: each pair of parts but the last can end inside a thread.
    #[inline(always)]
    pub const fn spare_threads(fan_log: u32) -> u32 {
        (1 << fan_log) / 2 - 1
    }
}

impl<O: DeviceOrder, T: Tag> KernelBody<O, T> for MergeTiles {
    const REGISTERS: u32 = MergeShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let pass = &self.0;
        // SAFETY: the whole block loops alike, and a pass never writes the arrays that it reads.
        unsafe {
            let mut index = block_idx();
            let end = pass.tiles.count();
            while index < end {
                let info = pass.tiles.get(index);
                if let Some(meeting) = pass.meeting(&info) {
                    self.write_tile::<O, T>(order, index, &info, &meeting);
                }
                index += grid_dim();
            }
        }
    }
}

impl MergeTiles {
    /// Writes the tile with this `index`. The whole block calls this.
    #[inline(always)]
    unsafe fn write_tile<O: DeviceOrder, T: Tag>(&self, order: &O, index: u32, info: &TileInfo, meeting: &Meeting) {
        let hop = &meeting.hop;
        let tile = Tile::<O::Key, T>::after::<SharedLayout>();
        let len = info.items();
        let count = Count::<MergeShape<O, T>>::covering(len, block_dim() - Self::spare_threads(self.0.fan_log));
        let span = || Span::new(info.segment + info.offset(), len, thread_idx(), count);
        // SAFETY: parts lie inside their runs and fill the tile exactly, whatever the order answers. Barriers part the
        // phases.
        unsafe {
            let (low, high) = self.splits(order, meeting, index, len);
            if warp_id() == 0 {
                if O::MAY_BE_BROKEN {
                    Receipt::write(self.0.receipts.near(index), low, high);
                }
                describe_parts::<O::Stored>(meeting, low, high, len, count.get());
            }
            sync_threads();

            let input = span();
            let sources = sources(input.slot(0), len);
            let unusual = load_tile(order, hop.tag_is_value, tile, count, sources, |step| input.slot(step));
            let unusual = Group::of_block().finish_load(order, tile, count, unusual);

            if unusual || !O::HAS_UNUSUAL_KEYS {
                merge_parts(order, tile, count);
            } else {
                merge_parts(&Ordinary(order), tile, count);
            }

            let output = span();
            store_tile(order, hop, tile, count, |step| output.link(step), |_, tag| value_of(tag, hop.payload.bytes));
            sync_threads();
        }
    }

    /// In lane `i` of the first warp, the range of run `i` that belongs to the tile.
    #[inline(always)]
    unsafe fn splits<O: DeviceOrder>(&self, order: &O, meeting: &Meeting, tile: u32, len: u32) -> (u64, u64) {
        let pass = &self.0;
        let end_split = shared_field!(SharedLayout, end_split);
        let lane = lane_id();
        let rank = meeting.rank;
        let end_rank = meeting.rank + u64::from(len);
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
                let a = meeting.run(0);
                let b = meeting.run(1);
                let rank = if warp_id() == 0 { rank } else { end_rank };
                from_a = warp_partition_point(rank.saturating_sub(b.len), rank.min(a.len), |taken| {
                    !order.is_less(&b.key(order, rank - 1 - taken), &a.key(order, taken))
                });
                if thread_idx() == WARP {
                    end_split.store(from_a);
                }
            }
            sync_threads();
            match thread_idx() {
                0 => (from_a, end_split.load()),
                1 => (rank - from_a, end_rank - end_split.load()),
                _ => (0, 0),
            }
        }
    }
}

/// Where the value is that a `tag` points to.
#[inline(always)]
unsafe fn value_of(tag: u32, value_bytes: u32) -> Address {
    let slot = u64::from(tag & ((1 << SLOT_BITS) - 1));
    // SAFETY: the caller's tag came from [`sources`], so its part is in the table.
    unsafe { origins().at(tag >> SLOT_BITS).load() }.values.at(slot * u64::from(value_bytes))
}

/// Fills the table. One warp calls this, with run `i`'s range in lane `i`.
#[inline(always)]
unsafe fn describe_parts<Stored>(meeting: &Meeting, low: u64, high: u64, len: u32, items: u32) {
    // SAFETY: all lanes take part, and each writes its own entry.
    unsafe {
        // A comparator that is no order can give ranges that run backwards or add up to too much, never too little.
        let wanted = high.saturating_sub(low).min(len.into()) as u32;
        let wanted_end = warp::inclusive_sum(wanted);
        let start = wanted_end - wanted;
        let has_items = wanted > 0 && start < len;
        let present = warp::ballot(has_items);
        if has_items {
            let part = warp::rank_in(present);
            let run = meeting.run(lane_id());
            let position = (run.start + low).wrapping_sub(start.into());
            origins().at(part).store(Origin {
                keys: run.arrays.keys.cast::<Stored>().at(position).cast(),
                values: run.arrays.values.at(position.wrapping_mul(meeting.hop.payload.bytes.into())),
            });
            extents().at(part).store(Extent { start, first_thread: start / items.max(1) + part / 2 });
        }
        if lane_id() == 0 {
            extents().at(present.count_ones()).store(Extent { start: len, first_thread: 0 });
            shared_field!(SharedLayout, count).store(present.count_ones());
        }
    }
}

/// The source of each of a thread's steps, for steps taken in order.
#[inline(always)]
unsafe fn sources<Stored>(first_slot: u32, len: u32) -> impl FnMut(u32) -> Source<Stored> {
    // The part that the last step read from, where it ends, and what step 0 would read if the part reached back.
    let mut part = 0;
    let mut end_offset = 0i32;
    let mut base = Source::<Stored> { key: Global::NULL, value: Global::NULL, tag: 0 };
    #[inline(always)]
    move |step| {
        let offset = step * WARP;
        if offset as i32 >= end_offset {
            let slot = (first_slot + offset).min(len - 1);
            // SAFETY: the parts cover every slot below `len`, and a barrier follows the writing of the table.
            let (origin, end) = unsafe {
                let mut end = extents().at(part + 1).load_head::<u32>();
                while slot >= end {
                    part += 1;
                    end = extents().at(part + 1).load_head();
                }
                (origins().at(part).load(), end)
            };
            let back = slot.wrapping_sub(offset);
            let wide = i64::from(back as i32) as u64;
            base = Source {
                key: origin.keys.cast().at(wide),
                value: origin.values.cast().at(wide),
                tag: (part << SLOT_BITS).wrapping_add(back),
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

/// Merges the parts in pairs, level by level, and leaves the result at the start of the tile. A level's output starts at
/// the first slot of its first thread, so there are gaps between runs until the last level.
#[inline(always)]
unsafe fn merge_parts<O: DeviceOrder, T: Tag, S: Shaped>(order: &O, tile: Tile<O::Key, T>, count: Count<S>) {
    // SAFETY: the whole block runs the same levels. A thread writes only its own slots, between two barriers.
    unsafe {
        let parts = shared_field!(SharedLayout, count).load();
        let thread = opaque(thread_idx());
        let extent = |part: u32| extents().at(part.min(parts)).load();
        let mut my_pair = 0;
        while my_pair + 2 < parts && extent(my_pair + 2).first_thread <= thread {
            my_pair += 2;
        }

        let mut side = 1;
        let mut items = Registers::zeroed();
        while side < parts {
            let part = my_pair & !(2 * side - 1);
            let a = extent(part);
            let b = extent(part + side);
            let after = extent(part + 2 * side);
            let slot = |run: Extent| tile.at(if side == 1 { run.start } else { run.first_thread * count.get() });
            let runs = Runs { a: slot(a), a_len: b.start - a.start, b: slot(b), b_len: after.start - b.start };
            let first = (thread - a.first_thread) * count.get();
            let has_items = first < after.start - a.start;

            Group::of_block().merge(order, runs, has_items.then_some(first), count, &mut items);
            if has_items {
                count.for_each(|index| tile.at(thread * count.get()).at(index).put(items.get(index)));
            }
            sync_threads();
            side *= 2;
        }
    }
}
