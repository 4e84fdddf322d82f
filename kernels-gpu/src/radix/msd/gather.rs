//! Finds where a block's share of a bucket lies, among the runs of the last round.
//!
//! Each run has a thread. A sum of the runs' lengths gives each its first slot, its *head*, where it leaves the difference
//! between an item's offset and its slot. A slot then looks up the last head that isn't after it, in a bitmap. Every 32nd slot
//! is a head too, so that takes one word of the bitmap.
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
    /// What [`Gather::totals`] gives, as one number.
    totals: u64,
    /// What [`Gather::ends`] gives.
    ends: [u32; 2],
}

/// A map from slots to offsets, in shared memory.
#[derive(Clone, Copy)]
pub struct Gather {
    pub room: Shared<GatherRoom>,
    /// A bit for each slot, in a word for each thread.
    pub heads: Shared<u32>,
    /// A word for each slot. A warp reads only those of its own slots.
    pub differences: Shared<u32>,
}

/// Sums over some runs of a bucket.
#[derive(Clone, Copy)]
pub struct Totals {
    /// Their items.
    pub len: u32,
    /// The items of their tiles that have lower digits.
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

    /// The offsets of the first slot and of the last. That is the greatest word unless the runs filled all slots.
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

    /// Maps up to so many `slots` to the items of the runs in the `tiles`, of which there is at least one, after the first
    /// `skipped`. Each run is shown to `prefetch` first. It ends with a barrier.
    ///
    /// # Safety
    /// The whole block calls this, after a barrier that follows any earlier use of the map. The runs exist.
    #[inline(always)]
    pub unsafe fn build(self, runs: Runs, tiles: Range<u32>, skipped: u32, slots: u32, prefetch: impl Fn(Run)) {
        let for_warps = self.room.cast::<u64>();
        let mut first = tiles.start;
        let mut carried = 0;
        // SAFETY: whole warps branch alike. The first barrier follows the writing of the warps' sums and the clearing of the
        // bitmap, and the second that of the totals. Each head has one run.
        unsafe {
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

    /// Adds a run that has so many items `before` it. All lanes call this.
    #[inline(always)]
    unsafe fn add(self, run: Run, before: u32, skipped: u32, slots: u32) {
        let head = before.saturating_sub(skipped);
        let end = (before + run.len).saturating_sub(skipped).min(slots);
        let difference = run.offset.wrapping_sub(before).wrapping_add(skipped);
        let is_long = head + LONG_RUN < end;
        // SAFETY: the slots from the head to the end are this run's alone, and are below the number of slots. All lanes loop
        // alike over the long runs.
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
            // SAFETY: the caller's slots are its own.
            unsafe { self.differences.at(slot).store(difference) };
            slot = opaque(slot + stride);
        }
    }

    /// Gives the offset of the thread's slot at each step of the `span`. Slots without an item get that of the first.
    ///
    /// # Safety
    /// The whole warp calls this. The map is built, and has the span's items.
    #[inline(always)]
    pub unsafe fn offsets<S: Shaped>(self, span: Span, count: Count<S>) -> impl Fn(u32) -> u32 {
        let up_to_lane = u32::MAX >> (WARP - 1 - lane_id());
        let first_slot = span.slot(0) - lane_id();
        let (heads, differences) = (self.heads.at(first_slot / WARP), self.differences.at(first_slot));
        // SAFETY: the warp changes only its own words, before its barrier. Each slot then has a head in its own word.
        unsafe {
            if !span.fills_warp(count) {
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

/// Starts to bring both ends of a run of the parent at `origin` into the cache, which works while the map is built.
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

/// Starts to load the item at each step's `offset` from the `origin`. Unless its tag is the value, that is the offset.
///
/// # Safety
/// The whole warp calls this, and the items lie in the input of `hop`.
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
    // SAFETY: the caller's contract. A value that is a tag is one word.
    Registers::from_fn(count, |step| unsafe {
        if T::PRESENT && step > 0 && step % 4 == 0 {
            // The assembler works out no addresses across this. With all of them at once, it would spill items as they arrive.
            sync_warp();
        }
        let offset = offset(step);
        let key = keys.near(offset);
        // With two addresses from one product, the assembler would keep that too, and spill.
        let value =
            if size_of::<O::Stored>() == 4 { key.cast::<u8>().at(key_to_value).cast() } else { values.near(offset) };
        let key = key.load();
        Item { key, tag: T::new(if T::PRESENT { value.load_if(hop.tag_is_value, offset) } else { 0 }) }
    })
}
