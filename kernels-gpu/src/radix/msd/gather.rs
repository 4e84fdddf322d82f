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

use super::level::{Run, Runs, for_each_in_block};
use crate::block::{Hop, Span};
use crate::order::DeviceOrder;
use crate::simt::Shared;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::thread::{Count, Registers, Shaped, Tag};

/// The part of a [`Gather`] that has a fixed size.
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
    /// A bit for each slot.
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
        // SAFETY: the caller's contract.
        let [len, lower] = unsafe { self.packed_totals().cast::<[u32; 2]>().load() };
        Totals { len, lower }
    }

    /// Maps up to so many `slots` to the items of the runs in the `tiles`, of which there is at least one, after the first
    /// `skipped`. Each run is shown to `prefetch` first. It ends with a barrier.
    ///
    /// # Safety
    /// The whole block calls this, after a barrier that follows any earlier use of the map. The runs exist.
    #[inline(always)]
    pub unsafe fn build(
        self,
        runs: Runs,
        tiles: core::ops::Range<u32>,
        skipped: u32,
        slots: u32,
        prefetch: impl Fn(Run),
    ) {
        let for_warps = self.room.cast::<u64>();
        let mut first = tiles.start;
        let mut carried = 0;
        // SAFETY: whole warps branch alike. The first barrier follows the writing of the warps' sums and the clearing of the
        // bitmap, and the second that of the totals. Each head has one run.
        unsafe {
            for_each_in_block(slots.div_ceil(WARP), |word| self.heads.at(word).store(1));
            if thread_idx() == 0 {
                self.ends().at(1).store(u32::MAX);
            }
            loop {
                let tile = first + thread_idx();
                let warp_has_runs = tile - lane_id() < tiles.end;
                let mut run = Run::default();
                let mut through = 0;
                if warp_has_runs {
                    if tile < tiles.end {
                        run = runs.get(tile);
                        prefetch(run);
                    }
                    through = warp::inclusive_sum(u64::from(run.lower) << u32::BITS | u64::from(run.len));
                    if lane_id() == WARP - 1 {
                        for_warps.at(warp_id()).store(through);
                    }
                }
                sync_threads();

                if warp_has_runs {
                    let of_earlier_warp = if lane_id() < warp_id() { for_warps.at(lane_id()).load() } else { 0 };
                    through += carried + warp::reduce(of_earlier_warp, WARP, |a, b| a + b);
                    self.add(run, through as u32 - run.len, skipped, slots);
                    if tile + 1 == tiles.end.min(first + block_dim()) {
                        self.packed_totals().store(through);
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

    /// Adds a run that has so many items `before` it.
    #[inline(always)]
    unsafe fn add(self, run: Run, before: u32, skipped: u32, slots: u32) {
        let mut head = before.saturating_sub(skipped);
        let end = (before + run.len).saturating_sub(skipped).min(slots);
        let difference = run.offset.wrapping_sub(before).wrapping_add(skipped);
        if head >= end {
            return;
        }
        // SAFETY: the slots from the head to the end are this run's alone, and are below the number of slots.
        unsafe {
            if head == 0 {
                self.ends().store(difference);
            }
            if end == slots {
                self.ends().at(1).store(difference.wrapping_add(end - 1));
            }
            self.heads.at(head / WARP).atomic_or(1 << (head % WARP));
            while head < end {
                self.differences.at(head).store(difference);
                head = (head + 1).next_multiple_of(WARP);
            }
        }
    }

    /// The offset of each of the thread's slots in the `span`. Those without an item get that of the first slot.
    ///
    /// # Safety
    /// The map is built, and has the span's items.
    #[inline(always)]
    pub unsafe fn offsets<S: Shaped>(self, span: Span, count: Count<S>) -> Registers<u32, S> {
        let up_to_lane = u32::MAX >> (WARP - 1 - lane_id());
        let first_slot = span.slot(0) - lane_id();
        // SAFETY: a slot with an item has a head in its own word, whose difference was written.
        unsafe {
            let offset = |step: u32| {
                let heads = self.heads.at(first_slot / WARP + step).load() & up_to_lane;
                let head = first_slot + step * WARP + (WARP - 1 - heads.leading_zeros());
                self.differences.at(head).load().wrapping_add(span.slot(step))
            };
            if span.fills_warp(count) {
                return Registers::from_fn(count, offset);
            }
            let spare = self.ends().load();
            Registers::from_fn(count, |step| if span.link(step).valid { offset(step) } else { spare })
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
    for offset in [run.offset, run.offset + run.len - 1] {
        // SAFETY: the caller's contract.
        unsafe {
            hop.from.keys.cast::<O::Stored>().at(origin).near(offset).cast::<u8>().prefetch();
            if T::PRESENT && hop.tag_is_value {
                hop.from.values.cast::<u32>().at(origin).near(offset).cast::<u8>().prefetch();
            }
        }
    }
}

/// Starts to load the keys at these `offsets` from the `origin`, and their tags. Unless a tag is the value, it is the offset.
///
/// # Safety
/// The items lie in the input of `hop`.
#[inline(always)]
pub unsafe fn load_items<O: DeviceOrder, T: Tag, S: Shaped>(
    hop: &Hop,
    origin: u64,
    offsets: &Registers<u32, S>,
    count: Count<S>,
) -> (Registers<O::Stored, S>, Registers<T, S>) {
    let keys = hop.from.keys.cast::<O::Stored>().at(origin);
    let values = hop.from.values.cast::<u32>().at(origin);
    // SAFETY: the caller's contract, and steps stay below the count.
    unsafe {
        let keys = Registers::from_fn(count, |step| keys.near(offsets.get(step)).load());
        let mut tags = Registers::from_fn(count, |step| T::new(offsets.get(step)));
        if T::PRESENT && hop.tag_is_value {
            count.for_each(|step| tags.set(step, T::new(values.near(tags.get(step).word()).load())));
        }
        (keys, tags)
    }
}
