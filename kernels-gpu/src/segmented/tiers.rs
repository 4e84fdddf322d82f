//! The tiers that merge sort each segment with one group of threads: [`WarpTier`] for groups within a warp, and
//! [`BlockTier`] for groups of whole warps. A *task* is as many segments of one width as a warp, or a block, has
//! groups.

use super::Worklist;
use super::tuning::{TierShape, tier_shape, warp_tier_registers};
use crate::access::{Arguments, Uses};
use crate::block::{Evenness, Link, Moves, Range, Route, Span, load_tile, store_tile};
use crate::entry::KernelBody;
use crate::group::{Group, Seams, group_merge_sort, tile_bytes};
use crate::order::DeviceOrder;
use crate::simt::thread::{self, block_dim, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, sync_warp, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Shaped, Slot, Tag, Tile};

/// What a tier sorts.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tier {
    /// The arrays.
    pub route: Route,
    /// The segments.
    pub work: Worklist,
    /// The narrowest group has `2^least_width_log` threads.
    pub least_width_log: u32,
    /// The widest group has `2^most_width_log` threads.
    pub most_width_log: u32,
    /// Bit `n` is set if a radix tier takes the segments for groups of `2^n` threads when keys are evenly spread.
    pub probed_widths: u64,
    /// Whether the keys are evenly spread.
    pub evenness: Evenness,
}

impl Arguments for Tier {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.route.declare(uses, Moves::WithinRanges, [(0, 0)]);
        uses.reads(&mut self.work).reads(&mut self.evenness);
    }
}

impl Tier {
    /// The range of the worklist that this tier sorts for one width, which is empty if a radix tier takes that width.
    ///
    /// # Safety
    /// All lanes call this. The worklist is complete, and any probe has ended.
    #[inline(always)]
    unsafe fn entries(&self, width_log: u32) -> (u64, u64) {
        // SAFETY: the listing and any probe have ended. The condition is the same in all lanes, so all take part in
        // `is_even`'s vote.
        unsafe {
            let (first, end) = self.work.entries(width_log);
            let is_left = self.probed_widths >> width_log & 1 == 1 && self.evenness.is_even() == Some(true);
            (first, if is_left { first } else { end })
        }
    }
}

/// Sorts segments with groups of 1 to 32 lanes. A block needs [`Self::shared_bytes`] of shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WarpTier(pub Tier);

impl Arguments for WarpTier {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses);
    }
}

/// Sorts segments with groups of two or more warps. A block needs [`Self::shared_bytes`] of shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BlockTier(pub Tier);

impl Arguments for BlockTier {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses);
    }
}

/// Maps the slots of one group within a warp to the positions of its segment.
#[derive(Clone, Copy)]
#[repr(C)]
struct GroupSlots {
    start: u64,
    len: u32,
    first_slot: u32,
}

impl GroupSlots {
    #[inline(always)]
    fn link(self, slot: u32) -> Link {
        let Self { start, len, first_slot } = self;
        let offset = (slot - first_slot).min(len.max(1) - 1);
        Link { slot, valid: slot - first_slot < len, position: start + u64::from(offset), offset, origin: start }
    }
}

impl WarpTier {
    /// Shared memory for the table of one warp's segments.
    const TABLE_BYTES: u32 = WARP * size_of::<GroupSlots>() as u32;

    /// Shared memory for a block: a table and a tile for each warp.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        threads / WARP * Self::TABLE_BYTES + BlockTier::shared_bytes(threads, item_bytes)
    }
}

impl BlockTier {
    /// Shared memory for a block. A merge may read one slot past its group's tile, and any warp can be the last of its
    /// group, so each warp has an extra slot.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        size_of::<Seams>() as u32
            + threads / WARP * tile_bytes(WARP, tier_shape(item_bytes as usize).most(), item_bytes)
    }
}

impl<O: DeviceOrder, T: Tag> KernelBody<O, T> for WarpTier {
    const REGISTERS: u32 = warp_tier_registers(size_of::<Slot<O::Key, T>>());

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let Tier { work, least_width_log, most_width_log, .. } = &self.0;
        let warps = (thread::count() / u64::from(WARP)) as u32;
        // SAFETY: `task` is the same in all lanes, so the loops are uniform across the warp. Entries are clamped to
        // their range. Each listed segment has checked offsets, and is in a bin whose groups are wide enough.
        unsafe {
            if work.is_empty(*least_width_log, *most_width_log) {
                return;
            }
            // Warps take tasks round-robin, and the rotation carries on from one width to the next, so that a few tasks
            // of each width still go to different warps.
            let mut task = thread::index() / u64::from(WARP);
            for width_log in (*least_width_log..most_width_log + 1).rev() {
                let groups_log = WARP.ilog2() - width_log;
                let (first, end) = self.0.entries(width_log);
                let tasks = (end - first + (1 << groups_log) - 1) >> groups_log;
                while task < tasks {
                    let entry = first + (task << groups_log) + u64::from(lane_id() >> width_log);
                    let Range { start, len } = work.get(entry.min(end - 1));
                    self.sort::<O, T>(order, width_log, start, if entry < end { len as u32 } else { 0 });
                    task += u64::from(warps);
                }
                task -= tasks;
            }
        }
    }
}

impl WarpTier {
    /// Sorts one segment with each group of the warp. All lanes call this, each with its group's segment.
    #[inline(always)]
    unsafe fn sort<O: DeviceOrder, T: Tag>(&self, order: &O, width_log: u32, start: u64, len: u32) {
        let lane = lane_id();
        let hop = self.0.route.hop(0, 0);
        let group = Group::of_lanes(1 << width_log);
        let table = Shared::<GroupSlots>::start().at(warp_id() * WARP);
        let tiles = Tile::<O::Key, T>::at_offset(block_dim() / WARP * Self::TABLE_BYTES);
        let tile = tiles.at(warp_id() * slots_per_warp::<O, T>());
        // SAFETY: all lanes call this, and the warp has its own table and tile. Links are clamped to their segments.
        // Warp barriers separate the writing of the table, the load, the sort, the store and the next task.
        unsafe {
            let count = Count::<TierShape<O, T>>::covering(warp::reduce(len, WARP, u32::max), group.width);
            let first_slot = (lane - group.rank) * count.get();
            if group.rank == 0 {
                table.at(lane >> width_log).store(GroupSlots { start, len, first_slot });
            }
            sync_warp();

            // Loads and stores are striped across the warp, whichever groups own the slots. A slot's group is
            // `slot / (count << width_log)`, computed with a 22-bit fixed-point reciprocal, which is exact for slots
            // below 2^11.
            let reciprocal = (1u32 << 22).div_ceil((count.get() << width_log).max(1));
            let link = |slot: u32| table.at((slot * reciprocal) >> 22).load().link(slot);
            let loader = opaque(lane);
            let source = |step| link(step * WARP + loader).source(&hop);
            let unusual = load_tile(order, hop.tag_is_value, tile, count, source, |step| step * WARP + loader);
            let unusual = Group::of_lanes(WARP).finish_load(order, tile, count, unusual);

            group_merge_sort(order, group, tile.at(first_slot), len, count, unusual);

            let storer = opaque(lane);
            let value = |link, tag| hop.value_from(link, tag);
            store_tile(order, &hop, tile, count, |step| link(step * WARP + storer), value);
            sync_warp();
        }
    }
}

impl<O: DeviceOrder, T: Tag> KernelBody<O, T> for BlockTier {
    const REGISTERS: u32 = TierShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let Tier { route, work, .. } = &self.0;
        let hop = route.hop(0, 0);
        // SAFETY: the loops are uniform across the block, and each group has its own tile. Barriers separate the load,
        // the sort, the store and the next task. Each listed segment has checked offsets, and is in a bin whose groups
        // are wide enough.
        unsafe {
            if work.is_empty(self.0.least_width_log, self.0.most_width_log) {
                return;
            }
            let mut task = u64::from(thread::block_idx());
            for width_log in (self.0.least_width_log..self.0.most_width_log + 1).rev() {
                let group = Group::within_block(width_log);
                let groups_log = block_dim().trailing_zeros() - width_log;
                let tile = Tile::<O::Key, T>::after::<Seams>()
                    .at((thread_idx() - group.rank) / WARP * slots_per_warp::<O, T>());
                let (first, end) = self.0.entries(width_log);
                let tasks = (end - first + (1 << groups_log) - 1) >> groups_log;
                while task < tasks {
                    let entry = first + (task << groups_log) + u64::from(thread_idx() >> width_log);
                    // A group with no segment of its own sorts the last one again, so that it reaches every barrier,
                    // but stores nothing.
                    let Range { start, len } = work.get(entry.min(end - 1));
                    let count = Count::<TierShape<O, T>>::covering(len as u32, group.width);
                    let span = || Span::new(start, len as u32, group.rank, count);

                    let unusual = group.finish_load(order, tile, count, span().load(order, &hop, tile, count));
                    group_merge_sort(order, group, tile, len as u32, count, unusual);
                    if entry < end {
                        span().store(order, &hop, tile, count);
                    }
                    group.sync();
                    task += u64::from(thread::grid_dim());
                }
                task -= tasks;
            }
        }
    }
}

#[inline(always)]
fn slots_per_warp<O: DeviceOrder, T: Tag>() -> u32 {
    const { WARP * TierShape::<O, T>::SHAPE.most() + 1 }
}
