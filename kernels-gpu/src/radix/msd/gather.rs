//! Maps the slots of a block's tile to the offsets of their items, which lie in the runs that the previous round left.
//!
//! Each run has a thread. A prefix sum of the runs' lengths gives each run its first slot, its *head*. Within a run, an
//! item's offset minus its slot is constant, and the thread stores this *difference* at the head. A slot then finds the
//! nearest head at or before it in a bitmap, and adds that head's difference. Every 32nd slot is made a head too, so
//! the search reads only one word of the bitmap.
//!
//! ```text
//! runs           3 items at 40, none, 2 items at 90
//! slot           0   1   2   3   4
//! difference     40  .   .   87  .
//! offset         40  41  42  90  91
//! ```

use core::ops::Range;

use super::level::{Run, Runs};
use crate::block::{Hop, Span};
use crate::order::DeviceOrder;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, sync_warp, warp_id};
use crate::simt::{Shared, highest_bit, opaque};
use crate::thread::{Count, Item, Registers, Shaped, Tag};

/// A whole warp writes the heads of a run that is longer than this, as those of sorted and of frequent keys are.
const LONG_RUN: u32 = 256;

/// The part of a [`Gather`] that has a fixed size.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct GatherRoom {
    for_warps: [u64; WARP as usize],
    /// What [`Gather::totals`] gives: `lower` in the high half and `len` in the low half.
    totals: u64,
    /// What [`Gather::ends`] gives.
    ends: [u32; 2],
}

/// A map from slots to offsets, in shared memory.
#[derive(Clone, Copy)]
pub struct Gather {
    pub room: Shared<GatherRoom>,
    /// A bit for each slot, set if it is a head. The bitmap has as many words as the block has threads.
    pub heads: Shared<u32>,
    /// A word for each slot. A warp reads only those of its own slots.
    pub differences: Shared<u32>,
}

/// Sums over some runs of a bucket.
#[derive(Clone, Copy)]
pub struct Totals {
    /// The number of their items.
    pub len: u32,
    /// The number of items with lower digits in their tiles. Over all runs, that is where the bucket starts in its
    /// parent.
    pub lower: u32,
}

impl Gather {
    #[inline(always)]
    fn field<T>(self, offset: usize) -> Shared<T> {
        self.room.cast::<u8>().at(offset as u32).cast()
    }

    #[inline(always)]
    fn packed_totals(self) -> Shared<u64> {
        self.field(core::mem::offset_of!(GatherRoom, totals))
    }

    /// Two words: the offsets of the items in the first slot and in the last. The second is `u32::MAX` unless the runs
    /// filled all slots.
    #[inline(always)]
    pub fn ends(self) -> Shared<u32> {
        self.field(core::mem::offset_of!(GatherRoom, ends))
    }

    /// # Safety
    /// The map is built.
    #[inline(always)]
    pub unsafe fn totals(self) -> Totals {
        // SAFETY: a barrier follows the building of the map, which wrote the totals.
        let [len, lower] = unsafe { self.packed_totals().cast::<[u32; 2]>().load() };
        Totals { len, lower }
    }

    /// Builds the map from the runs in the `tiles`, of which there is at least one. It leaves out their first `skipped`
    /// items, and maps up to `slots` more. It calls `prefetch` with each run, and ends with a barrier.
    ///
    /// # Safety
    /// All threads of the block call this, after a barrier that follows any earlier use of the map. The runs exist, and
    /// there are at most 32 slots for each thread.
    #[inline(always)]
    pub unsafe fn build(self, runs: Runs, tiles: Range<u32>, skipped: u32, slots: u32, prefetch: impl Fn(Run)) {
        let for_warps = self.room.cast::<u64>();
        let mut first = tiles.start;
        let mut carried = 0;
        // SAFETY: all threads reach both barriers, and the branches around warp sums are uniform across the warp. The
        // first barrier follows the writing of the warps' sums and the reset of the bitmap, and the second follows that
        // of the heads and the totals. Each slot belongs to one run, so its difference has one writer.
        unsafe {
            // Bit 0 of each word makes every 32nd slot a head.
            self.heads.at(thread_idx()).store(1);
            if thread_idx() == 0 {
                self.ends().at(1).store(u32::MAX);
            }
            loop {
                let tile = first + thread_idx();
                let warp_has_runs = tile - lane_id() < tiles.end;
                let mut run = Run::default();
                let mut inclusive = 0;
                if warp_has_runs {
                    if tile < tiles.end {
                        run = runs.get(tile);
                        prefetch(run);
                    }
                    inclusive = u64::from(warp::inclusive_sum(run.lower)) << u32::BITS
                        | u64::from(warp::inclusive_sum(run.len));
                    if lane_id() == WARP - 1 {
                        for_warps.at(warp_id()).store(inclusive);
                    }
                }
                sync_threads();

                if warp_has_runs {
                    let earlier = if lane_id() < warp_id() { for_warps.at(lane_id()).load() } else { 0 };
                    let lower = warp::sum((earlier >> u32::BITS) as u32);
                    inclusive += carried + (u64::from(lower) << u32::BITS | u64::from(warp::sum(earlier as u32)));
                    self.add(run, inclusive as u32 - run.len, skipped, slots);
                    if tile + 1 == tiles.end.min(first + block_dim()) {
                        self.packed_totals().store(inclusive);
                    }
                }
                sync_threads();

                first += block_dim();
                if first >= tiles.end {
                    return;
                }
                carried = self.packed_totals().load();
            }
        }
    }

    /// Writes the heads of a run. `before` is the number of items in earlier runs. All lanes of the warp call this.
    #[inline(always)]
    unsafe fn add(self, run: Run, before: u32, skipped: u32, slots: u32) {
        let head = before.saturating_sub(skipped);
        let end = (before + run.len).saturating_sub(skipped).min(slots);
        let difference = run.offset.wrapping_sub(before).wrapping_add(skipped);
        let is_long = head + LONG_RUN < end;
        // SAFETY: the slots `head..end` belong to this run alone, and are below `slots`. The loop over the long runs is
        // uniform across the warp.
        unsafe {
            if head < end {
                if head == 0 {
                    self.ends().store(difference);
                }
                if end == slots {
                    self.ends().at(1).store(difference.wrapping_add(end - 1));
                }
                self.heads.at(head / WARP).atomic_or(1 << (head % WARP));
                self.differences.at(head).store(difference);
            }
            let next = (head + 1).next_multiple_of(WARP);
            self.fill(next..if is_long { 0 } else { end }, WARP, difference);
            warp::for_each_bit(warp::ballot(is_long), |lane| {
                let [next, end, difference] = warp::shuffle([next, end, difference], lane);
                self.fill(next + lane_id() * WARP..end, WARP * WARP, difference);
            });
        }
    }

    /// Writes a `difference` for the first of these `slots`, and then for one in every `stride`.
    #[inline(always)]
    unsafe fn fill(self, slots: Range<u32>, stride: u32, difference: u32) {
        let mut slot = slots.start;
        while slot < slots.end {
            // SAFETY: the slots lie within one run and within the map, and only this thread writes this one.
            unsafe { self.differences.at(slot).store(difference) };
            slot = opaque(slot + stride);
        }
    }

    /// Returns a function from a step of the `span` to the offset of the thread's item. Slots without an item get the
    /// offset of the map's first item, so that they can be loaded too.
    ///
    /// # Safety
    /// All lanes of the warp call this. The map is built, and has the span's items.
    #[inline(always)]
    pub unsafe fn offsets<S: Shaped>(self, span: Span, count: Count<S>) -> impl Fn(u32) -> u32 {
        let up_to_lane = u32::MAX >> (WARP - 1 - lane_id());
        let first_slot = span.slot(0) - lane_id();
        let (heads, differences) = (self.heads.at(first_slot / WARP), self.differences.at(first_slot));
        // SAFETY: the warp writes only the heads and differences of its own slots, and reads them after `sync_warp`.
        // Bit 0 of every word is set, so each slot finds a head.
        unsafe {
            if !span.fills_warp(count) {
                // Each slot without an item becomes a head, whose difference leads to the first item.
                let first = self.ends().load();
                let mut step = span.items_in_warp() / WARP;
                while step < count.get() {
                    if lane_id() == 0 {
                        heads.at(step).atomic_or(u32::MAX << span.items_in_warp().saturating_sub(step * WARP));
                    }
                    if !span.link(step).valid {
                        self.differences.at(span.slot(step)).store(first.wrapping_sub(span.slot(step)));
                    }
                    step = opaque(step + 1);
                }
                sync_warp();
            }
            move |step| {
                let head = highest_bit(heads.at(step).load() & up_to_lane);
                differences.at(step * WARP).at(head).load().wrapping_add(span.slot(step))
            }
        }
    }
}

/// Prefetches the first and the last item of a run, so that the memory works while the map is built. The run's parent
/// starts at `origin`.
///
/// # Safety
/// The run lies in the input of `hop`.
#[inline(always)]
pub unsafe fn prefetch<O: DeviceOrder, T: Tag>(hop: &Hop, origin: u64, run: Run) {
    if run.len == 0 {
        return;
    }
    for side in 0..2 {
        let offset = run.offset + (run.len - 1) * side;
        // SAFETY: both offsets lie within the run.
        unsafe {
            hop.from.keys.cast::<O::Stored>().at(origin).near(offset).cast::<u8>().prefetch();
            if T::PRESENT && hop.tag_is_value {
                hop.from.values.cast::<u32>().at(origin).near(offset).cast::<u8>().prefetch();
            }
        }
    }
}

/// Starts to load the item at each step's `offset` from the `origin`. An item's tag is its value if that fits, and
/// otherwise its offset.
///
/// # Safety
/// All lanes of the warp call this, and the items lie in the input of `hop`.
#[inline(always)]
pub unsafe fn load_items<O: DeviceOrder, T: Tag, S: Shaped>(
    hop: &Hop,
    origin: u64,
    count: Count<S>,
    offset: impl Fn(u32) -> u32,
) -> Registers<Item<O::Stored, T>, S> {
    let keys = hop.from.keys.cast::<O::Stored>().at(origin);
    let values = hop.from.values.cast::<u32>().at(origin);
    let key_to_value = hop.from.values.get().wrapping_sub(hop.from.keys.get());
    // SAFETY: each offset is that of an item in the input, and all lanes reach `sync_warp`. A value is loaded only if
    // it is the tag, and so is one aligned word.
    Registers::from_fn(count, |step| unsafe {
        if T::PRESENT && step > 0 && step % 4 == 0 {
            // ptxas hoists no address arithmetic above this. If it computed all addresses first, it would spill items
            // as they arrive.
            sync_warp();
        }
        let offset = offset(step);
        let key = keys.near(offset);
        // Keys and values of one size are a fixed distance apart. If both addresses came from the scaled offset, ptxas
        // would keep that in registers too, and spill.
        let value =
            if size_of::<O::Stored>() == 4 { key.cast::<u8>().at(key_to_value).cast() } else { values.near(offset) };
        let key = key.load();
        Item { key, tag: T::new(if T::PRESENT { value.load_if(hop.tag_is_value, offset) } else { 0 }) }
    })
}
