//! The usual way through a tile: consecutive items, 32 to a warp at each step.

use super::transfer::load_items;
use super::{Hop, Place, Source, load_tile, store_tile};
use crate::order::KeyOrder;
use crate::simt::opaque;
use crate::simt::warp::{WARP, lane_id};
use crate::thread::{Count, Item, Registers, Shaped, Tag, Tile};

/// Consecutive items that fill a tile from its first slot. Each warp moves a block of them, 32 at a step.
#[derive(Clone, Copy)]
pub struct Span {
    start: u64,
    len: u32,
    first_slot: u32,
}

impl Span {
    /// `len` items from `start`, at least one, moved by whole warps in which this thread has `rank`.
    #[inline(always)]
    pub fn new<S: Shaped>(start: u64, len: u32, rank: u32, steps: Count<S>) -> Self {
        Self { start, len, first_slot: opaque(rank / WARP * WARP * steps.get() + lane_id()) }
    }

    /// [`load_tile`] from these items.
    ///
    /// # Safety
    /// As for that function.
    #[inline(always)]
    pub unsafe fn load<O: KeyOrder, T: Tag, S: Shaped>(
        self,
        order: &O,
        hop: &Hop,
        tile: Tile<O::Key, T>,
        count: Count<S>,
    ) -> bool {
        // SAFETY: the caller's contract.
        unsafe {
            load_tile(order, hop.tag_is_value, tile, count, |step| self.source(hop, step), |step| self.slot(step))
        }
    }

    /// [`store_tile`] to the places that the tile was loaded from.
    ///
    /// # Safety
    /// As for that function.
    #[inline(always)]
    pub unsafe fn store<O: KeyOrder, T: Tag, S: Shaped>(
        self,
        order: &O,
        hop: &Hop,
        tile: Tile<O::Key, T>,
        count: Count<S>,
    ) {
        // SAFETY: the caller's contract.
        unsafe { store_tile(order, hop, tile, count, |step| self.place(step), |place, tag| hop.value_from(place, tag)) }
    }

    /// Whether all of the warp's slots hold items.
    #[inline(always)]
    pub fn fills_warp<S: Shaped>(self, count: Count<S>) -> bool {
        self.first_slot - lane_id() + WARP * count.get() <= self.len
    }

    /// [`load_items`] from these items, with `first_tag` added to any offsets. A full warp has a path of its own, whose
    /// addresses are all a constant apart.
    ///
    /// # Safety
    /// As for that function.
    #[inline(always)]
    pub unsafe fn items<O: KeyOrder, T: Tag, S: Shaped>(
        self,
        hop: &Hop,
        count: Count<S>,
        first_tag: u32,
    ) -> Registers<Item<O::Stored, T>, S> {
        let first = self.start + u64::from(self.first_slot);
        let (keys, values) = (hop.from.keys.cast().at(first), hop.from.values.cast().at(first));
        // SAFETY: the caller's contract.
        unsafe {
            if self.fills_warp(count) {
                return load_items::<O, T, S>(hop.tag_is_value, count, |step| Source {
                    key: keys.at((step * WARP).into()),
                    value: values.at((step * WARP).into()),
                    tag: first_tag + self.slot(step),
                });
            }
            load_items::<O, T, S>(hop.tag_is_value, count, |step| {
                let source = self.source(hop, step);
                Source { tag: first_tag + source.tag, ..source }
            })
        }
    }

    /// What the thread loads at `step`. Its addresses count from its own first slot: from a base that the whole warp
    /// shares, each would take four instructions instead of one.
    #[inline(always)]
    pub fn source<Stored: Copy>(self, hop: &Hop, step: u32) -> Source<Stored> {
        let (first, offset) = (
            self.start + u64::from(self.first_slot),
            ((step * WARP) as i32).min(self.len as i32 - 1 - self.first_slot as i32),
        );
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

    /// The thread's place at `step`.
    #[inline(always)]
    pub fn place(self, step: u32) -> Place {
        Place {
            slot: self.slot(step),
            valid: ((step * WARP) as i32) < self.len as i32 - self.first_slot as i32,
            position: (self.start + u64::from(self.first_slot)) + u64::from(step * WARP),
            offset: self.slot(step).min(self.len - 1),
            origin: self.start,
        }
    }
}
