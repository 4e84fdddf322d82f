//! One merge pass. A block writes one output tile at a time. It loads the tile's *part* of each run, which is the items
//! between two splits, lays the parts end to end in shared memory, and merges them in pairs until one is left.

use super::pass::RunSet;
use super::tuning::MergeShape;
use super::{Pass, SplitRecord};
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

/// Writes each output tile of a pass. A block needs [`Self::shared_bytes`] of shared memory, and at least two warps if
/// it finds its own splits.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MergeTiles(pub Pass);

impl Arguments for MergeTiles {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses, Moves::Anywhere);
        uses.reads(&mut self.0.splits).writes(&mut self.0.records);
    }
}

/// Where a part lies in the tile once it is loaded. It ends where the next begins, so one more entry follows the last
/// part.
#[derive(Clone, Copy)]
#[repr(C)]
struct Extent {
    start: u32,
    /// For a part with an even index, the first of the threads that merge it with the next part.
    first_thread: u32,
}

/// Where a part comes from in global memory. The addresses are biased, so that the tile's slot `i` loads element `i`.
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
    /// Where a block finds its own splits: passes the split at the tile's end from warp 1 to warp 0.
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

/// A tag that points to a value is `part << SLOT_BITS | slot`, with the slot that the item was loaded to.
const SLOT_BITS: u32 = 24;

impl MergeTiles {
    /// Shared memory for a block whose threads have up to `items` items each.
    pub const fn shared_bytes(threads: u32, items: u32, item_bytes: u32) -> u32 {
        size_of::<SharedLayout>() as u32 + tile_bytes(threads, items, item_bytes)
    }

    /// The threads to set aside when choosing a tile's length. A thread merges items of only one pair of parts, so each
    /// pair but the last can waste up to one thread.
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
        // SAFETY: the loop and the branch depend only on the block's tile, so they are uniform across the block. A pass
        // never writes the arrays that it reads.
        unsafe {
            let mut index = block_idx();
            let end = pass.tiles.count();
            while index < end {
                let info = pass.tiles.get(index);
                if let Some(run_set) = pass.run_set(&info) {
                    self.write_tile::<O, T>(order, index, &info, &run_set);
                }
                index += grid_dim();
            }
        }
    }
}

impl MergeTiles {
    /// Writes the output tile with this `index`. All threads of the block call this.
    #[inline(always)]
    unsafe fn write_tile<O: DeviceOrder, T: Tag>(&self, order: &O, index: u32, info: &TileInfo, run_set: &RunSet) {
        let hop = &run_set.hop;
        let tile = Tile::<O::Key, T>::after::<SharedLayout>();
        let len = info.items();
        let count = Count::<MergeShape<O, T>>::covering(len, block_dim() - Self::spare_threads(self.0.fan_log));
        let span = || Span::new(info.segment + info.offset(), len, thread_idx(), count);
        // SAFETY: whatever the order answers, the parts lie inside their runs and fill the tile exactly. Barriers
        // separate the writing of the table, the load, the merge, the store and the next tile.
        unsafe {
            let (low, high) = self.splits(order, run_set, index, len);
            if warp_id() == 0 {
                if O::MAY_BE_BROKEN {
                    SplitRecord::write(self.0.records.near(index), low, high);
                }
                describe_parts::<O::Stored>(run_set, low, high, len, count.get());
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

    /// Returns, in lane `i` of the first warp, the range of run `i` that belongs to the tile. It reads the results of
    /// `SplitRuns`, or else runs two merge path searches, for the tile's start and end. All threads of the block call
    /// this.
    #[inline(always)]
    unsafe fn splits<O: DeviceOrder>(&self, order: &O, run_set: &RunSet, tile: u32, len: u32) -> (u64, u64) {
        let pass = &self.0;
        let end_split = shared_field!(SharedLayout, end_split);
        let lane = lane_id();
        let rank = run_set.rank;
        let end_rank = run_set.rank + u64::from(len);
        // SAFETY: `SplitRuns` wrote the entries of every tile of the run set, and the next tile's are read only if it
        // is in the same set. A search stays inside both runs, and all lanes of its warp take part. Without `splits`,
        // all threads reach the barrier, which separates the write of `end_split` from its reads.
        unsafe {
            if !pass.splits.is_null() {
                if thread_idx() >> pass.fan_log != 0 {
                    return (0, 0);
                }
                let entry = pass.splits.at((u64::from(tile) << pass.fan_log) + u64::from(lane));
                let is_last = end_rank == run_set.len;
                return (
                    entry.load(),
                    if is_last { run_set.run(lane).len } else { entry.at(1 << pass.fan_log).load() },
                );
            }

            let mut from_a = 0;
            if warp_id() < 2 {
                let a = run_set.run(0);
                let b = run_set.run(1);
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

/// The address of the value that `tag` points to.
#[inline(always)]
unsafe fn value_of(tag: u32, value_bytes: u32) -> Address {
    let slot = u64::from(tag & ((1 << SLOT_BITS) - 1));
    // SAFETY: the caller's tag came from [`sources`], so its part is in the table.
    unsafe { origins().at(tag >> SLOT_BITS).load() }.values.at(slot * u64::from(value_bytes))
}

/// Fills the table of parts. All lanes of one warp call this, lane `i` with the range `low..high` of run `i`. The tile
/// has `len` items, and each thread merges `items` of them.
#[inline(always)]
unsafe fn describe_parts<Stored>(run_set: &RunSet, low: u64, high: u64, len: u32, items: u32) {
    // SAFETY: all lanes take part. Each lane with items writes its own entry, of at most 32, and lane 0 the one after
    // them. The caller's barrier precedes any read.
    unsafe {
        // A comparator that is not a strict weak order can give ranges that run backwards or add up to more than `len`,
        // but never to less. So clipping them fills the tile exactly.
        let wanted = high.saturating_sub(low).min(len.into()) as u32;
        let wanted_end = warp::inclusive_sum(wanted);
        let start = wanted_end - wanted;
        let has_items = wanted > 0 && start < len;
        let present = warp::ballot(has_items);
        if has_items {
            let part = warp::rank_in(present);
            let run = run_set.run(lane_id());
            let position = (run.start + low).wrapping_sub(start.into());
            origins().at(part).store(Origin {
                keys: run.arrays.keys.cast::<Stored>().at(position).cast(),
                values: run.arrays.values.at(position.wrapping_mul(run_set.hop.payload.bytes.into())),
            });
            extents().at(part).store(Extent { start, first_thread: start / items.max(1) + part / 2 });
        }
        if lane_id() == 0 {
            extents().at(present.count_ones()).store(Extent { start: len, first_thread: 0 });
            shared_field!(SharedLayout, count).store(present.count_ones());
        }
    }
}

/// Returns the source of each of a thread's steps, which must be asked for in rising order. It reads the table only
/// when a step crosses into another part. Slots from `len` on repeat the last item.
#[inline(always)]
unsafe fn sources<Stored>(first_slot: u32, len: u32) -> impl FnMut(u32) -> Source<Stored> {
    // The part that the previous step read from, that part's end relative to `first_slot`, and the source that step 0
    // would have if it were in that part.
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
            // This is `first_slot`, unless `slot` was clamped. It can then be negative, so `wide` sign-extends it.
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

/// Merges the parts in pairs, level by level, and leaves the result at the start of the tile. Each merged run is
/// written from the first slot of its first thread on, so there are gaps between runs until the final level. All
/// threads of the block call this.
#[inline(always)]
unsafe fn merge_parts<O: DeviceOrder, T: Tag, S: Shaped>(order: &O, tile: Tile<O::Key, T>, count: Count<S>) {
    // SAFETY: the number of levels depends only on `parts`, so it is uniform across the block. Indices into the table
    // are clamped to its final entry. A thread writes only its own slots, between two barriers.
    unsafe {
        let parts = shared_field!(SharedLayout, count).load();
        let thread = opaque(thread_idx());
        let extent = |part: u32| extents().at(part.min(parts)).load();
        // The first part of the pair that this thread merges at the first level.
        let mut my_pair = 0;
        while my_pair + 2 < parts && extent(my_pair + 2).first_thread <= thread {
            my_pair += 2;
        }

        let mut parts_per_run = 1;
        let mut items = Registers::zeroed();
        while parts_per_run < parts {
            let part = my_pair & !(2 * parts_per_run - 1);
            let a = extent(part);
            let b = extent(part + parts_per_run);
            let after = extent(part + 2 * parts_per_run);
            let slot =
                |run: Extent| tile.at(if parts_per_run == 1 { run.start } else { run.first_thread * count.get() });
            let runs = Runs { a: slot(a), a_len: b.start - a.start, b: slot(b), b_len: after.start - b.start };
            let first = (thread - a.first_thread) * count.get();
            let has_items = first < after.start - a.start;

            Group::of_block().merge(order, runs, has_items.then_some(first), count, &mut items);
            if has_items {
                count.for_each(|index| tile.at(thread * count.get()).at(index).put(items.get(index)));
            }
            sync_threads();
            parts_per_run *= 2;
        }
    }
}
