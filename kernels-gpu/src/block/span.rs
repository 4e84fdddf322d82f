//! Loads and stores a tile of consecutive items in the warp-striped arrangement: each warp has a contiguous part of the
//! tile, and moves 32 consecutive items at each step. With 3 steps, thread 1 moves slots 1, 33 and 65, and thread 33
//! moves slots 97, 129 and 161. Slots past the items' end are *spare*.

use super::{Hop, Link, Source, load_tile, store_tile};
use crate::order::DeviceOrder;
use crate::simt::warp::{WARP, lane_id};
use crate::simt::{Global, opaque, zeroed};
use crate::thread::{Count, Registers, Shaped, Tag, Tile};

/// One thread's view of consecutive items that fill a tile from its first slot.
#[derive(Clone, Copy)]
pub struct Span {
    start: u64,
    len: u32,
    first_slot: u32,
}

impl Span {
    /// `len` items from position `start`, at least one. Whole warps move them, and this thread has `rank` among their
    /// threads.
    #[inline(always)]
    pub fn new<S: Shaped>(start: u64, len: u32, rank: u32, steps: Count<S>) -> Self {
        Self { start, len, first_slot: opaque(rank / WARP * WARP * steps.get() + lane_id()) }
    }

    /// [`load_tile`] from these items.
    ///
    /// # Safety
    /// The items are in the input of `hop`, and the thread owns its `count` slots until the next barrier.
    #[inline(always)]
    pub unsafe fn load<O: DeviceOrder, T: Tag, S: Shaped>(
        self,
        order: &O,
        hop: &Hop,
        tile: Tile<O::Key, T>,
        count: Count<S>,
    ) -> bool {
        // SAFETY: `source` clamps each step to the span's last item, and the striped slots of different threads are
        // disjoint.
        unsafe {
            load_tile(order, hop.tag_is_value, tile, count, |step| self.source(hop, step), |step| self.slot(step))
        }
    }

    /// [`store_tile`] to the positions that the tile was loaded from.
    ///
    /// # Safety
    /// The positions are in the output of `hop`, and no other threads store to them. A barrier follows the writing of
    /// all slots, the spare ones included.
    #[inline(always)]
    pub unsafe fn store<O: DeviceOrder, T: Tag, S: Shaped>(
        self,
        order: &O,
        hop: &Hop,
        tile: Tile<O::Key, T>,
        count: Count<S>,
    ) {
        // SAFETY: a barrier follows the writing of the slots. Only links below `len` are valid, each in one thread, and
        // tags that point to values are offsets within the span.
        unsafe { store_tile(order, hop, tile, count, |step| self.link(step), |link, tag| hop.value_from(link, tag)) }
    }

    /// Whether all of the warp's slots hold items.
    #[inline(always)]
    pub fn fills_warp<S: Shaped>(self, count: Count<S>) -> bool {
        self.first_slot - lane_id() + WARP * count.get() <= self.len
    }

    /// Returns a test of whether `condition` holds and the thread has an item at a given step. It costs one comparison.
    #[inline(always)]
    pub fn only_if(self, condition: bool) -> impl Fn(u32) -> bool {
        let left = opaque(if condition { self.len.saturating_sub(self.first_slot) } else { 0 });
        move |step| step * WARP < left
    }

    /// The number of items from the warp's first slot to the end of the span.
    #[inline(always)]
    pub fn items_in_warp(self) -> u32 {
        self.len.saturating_sub(self.first_slot - lane_id())
    }

    /// Loads the thread's keys into registers, as they are stored. Spare slots get zero bits, which a user's comparator
    /// must not see.
    ///
    /// # Safety
    /// The items are in the input of `hop`, and zero bits are a valid key.
    #[inline(always)]
    pub unsafe fn keys<Stored: Copy, S: Shaped>(self, hop: &Hop, count: Count<S>) -> Registers<Stored, S> {
        // SAFETY: the input has the span's keys.
        unsafe { self.read(hop.from.keys.cast(), count, |key| key) }
    }

    /// Loads the thread's tags into registers. A tag that is not a value is `first_tag` plus the item's slot.
    ///
    /// # Safety
    /// The items are in the input of `hop`.
    #[inline(always)]
    pub unsafe fn tags<T: Tag, S: Shaped>(self, hop: &Hop, count: Count<S>, first_tag: u32) -> Registers<T, S> {
        if T::PRESENT && hop.tag_is_value {
            // SAFETY: the input has the span's values, which are words.
            return unsafe { self.read(hop.from.values.cast(), count, T::new) };
        }
        Registers::from_fn(count, |step| T::new(first_tag.wrapping_add(self.slot(step))))
    }

    /// Loads the thread's elements of `array`. A warp with no spare slots takes a path without bounds checks.
    #[inline(always)]
    unsafe fn read<Stored: Copy, T: Copy, S: Shaped>(
        self,
        array: Global<Stored>,
        count: Count<S>,
        convert: impl Fn(Stored) -> T,
    ) -> Registers<T, S> {
        let first = array.at(self.start + u64::from(self.first_slot));
        // SAFETY: a step is loaded only if the warp is full or the step has an item.
        unsafe {
            let load = |step: u32| convert(first.at((step * WARP).into()).load_once());
            if self.fills_warp(count) {
                return Registers::from_fn(count, load);
            }
            Registers::from_fn(count, |step| if self.link(step).valid { load(step) } else { zeroed() })
        }
    }

    /// What the thread loads at `step`, clamped to the span's last item. Addresses are relative to the thread's own
    /// first slot: from a base that the whole warp shares, each would take four instructions instead of one.
    #[inline(always)]
    pub fn source<Stored: Copy>(self, hop: &Hop, step: u32) -> Source<Stored> {
        let first = self.start + u64::from(self.first_slot);
        let offset = ((step * WARP) as i32).min(self.len as i32 - 1 - self.first_slot as i32);
        Source {
            key: hop.from.keys.cast().at(first).around(offset),
            value: hop.from.values.cast().at(first).around(offset),
            tag: self.first_slot.wrapping_add_signed(offset),
        }
    }

    /// The thread's slot at `step`.
    #[inline(always)]
    pub fn slot(self, step: u32) -> u32 {
        self.first_slot + step * WARP
    }

    /// The thread's link at `step`.
    #[inline(always)]
    pub fn link(self, step: u32) -> Link {
        Link {
            slot: self.slot(step),
            valid: ((step * WARP) as i32) < self.len as i32 - self.first_slot as i32,
            position: (self.start + u64::from(self.first_slot)) + u64::from(step * WARP),
            offset: self.slot(step).min(self.len - 1),
            origin: self.start,
        }
    }
}
