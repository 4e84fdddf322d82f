//! What happens between two rounds: the sorted rows go to their places, and those that still tie are listed.

use super::compare::Depth;
use super::{Codes, Fields, Slots};
use crate::block::sums;
use crate::entry::Run;
use crate::order::KeyOrder;
use crate::scan::Chain;
use crate::shared_field;
use crate::simt::Global;
use crate::simt::thread::{self, block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};

/// Writes a round's sorted rows to the result, and marks where groups of equal rows end.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PlaceRows {
    /// The round's slots.
    pub slots: Slots,
    /// Their sorted codes.
    pub codes: Codes,
    /// Their sorted rows. Null in the first round, whose sort writes the result itself, and in the last, whose codes have them.
    pub rows: Global<u32>,
    /// Null, or for each place, 1 if the next row is known to be greater, and otherwise 0.
    pub ends: Global<u32>,
}

impl Run<Fields, ()> for PlaceRows {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        // SAFETY: slots are below the length, and each has a place of its own.
        unsafe {
            let len = self.slots.len.get();
            thread::for_each_index(len, |slot| {
                let place = self.slots.place(slot);
                if self.codes.row_bits > 0 {
                    self.slots.order.store(place.into(), (self.codes.load(slot) as u32).into());
                } else if !self.rows.is_null() {
                    self.slots.order.store(place.into(), self.rows.at(slot).load().into());
                }
                if !self.ends.is_null() {
                    let own = self.codes.load(slot);
                    let next = self.codes.load((slot + 1).min(len - 1));
                    let is_end = if self.codes.row_bits > 0 {
                        fields.is_less(&fields.encode(own), &fields.encode(next))
                    } else {
                        own < next
                    };
                    self.ends.near(place).store((is_end || slot + 1 == len).into());
                }
            });
        }
    }
}

/// The groups of a round's slots. A group's rows had one code in the last round, and there are at least two.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Ties {
    /// The number of slots, and that of groups.
    pub counts: Global<u64>,
    /// Each slot's group. They rise.
    pub groups: Global<u32>,
    /// For each group, the complement of the depth at which its rows first differ.
    pub not_depths: Global<u64>,
}

/// Shared memory of [`ListTies`].
#[repr(C)]
struct Tables {
    for_scan: [u64; WARP as usize],
    tile: [u64; 1],
    before_tile: [u64; 1],
}

/// Makes the next round's slots. Each tile has a block, with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListTies {
    /// This round's slots.
    pub slots: Slots,
    /// Their sorted codes.
    pub codes: Codes,
    /// The next round's places.
    pub places: Global<u32>,
    /// Its groups, whose depths are left at the end.
    pub ties: Ties,
    /// See [`Chain::take_tile`].
    pub tickets: Global<u64>,
    /// For the tiles' tallies.
    pub chain: Chain,
}

/// A *tally* is a number of slots in this many bits, below a number of groups. So one scan counts both.
const SLOT_BITS: u32 = 31;

impl ListTies {
    /// The slots that a thread takes, which are a warp apart.
    pub const STEPS: u32 = 8;
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<Tables>() as u32;
}

/// Bit `n` of each is for a lane's slot at step `n`.
#[derive(Clone, Copy)]
struct Marks {
    tied: u32,
    /// The first of each group.
    heads: u32,
}

#[inline(always)]
fn tally(tied: u32, heads: u32) -> u64 {
    u64::from(heads.count_ones()) << SLOT_BITS | u64::from(tied.count_ones())
}

impl Run<Fields, ()> for ListTies {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        let tile_len = u64::from(block_dim() * Self::STEPS);
        let before_tile = shared_field!(Tables, before_tile);
        // SAFETY: the whole block branches alike, and has its own tile. The last barrier follows the look-back.
        unsafe {
            let are_whole = self.slots.places.is_null() && fields.fit(self.codes.bits());
            let len = if are_whole { 0 } else { self.slots.len.get() };
            if len == 0 && thread::index() == 0 {
                self.store_counts(0);
            }
            if u64::from(block_idx()) * tile_len >= len {
                return;
            }
            let tile = Chain::take_tile(self.tickets, shared_field!(Tables, tile));
            let first = tile * tile_len + u64::from(warp_id() * WARP * Self::STEPS + lane_id());
            let marks = self.mark(first, len);

            let (before_thread, own) = sums(tally(marks.tied, marks.heads), shared_field!(Tables, for_scan));
            if warp_id() == 0 {
                let earlier = self.chain.look_back(tile, own, |a, b| a + b);
                if thread_idx() == 0 {
                    before_tile.store(earlier);
                    if (tile + 1) * tile_len >= len {
                        self.store_counts(earlier + own);
                    }
                }
            }
            sync_threads();

            if own > 0 {
                self.list(first, marks, before_tile.load() + warp::shuffle(before_thread, 0));
            }
        }
    }
}

impl ListTies {
    #[inline(always)]
    unsafe fn mark(&self, first: u64, len: u64) -> Marks {
        let mut marks = Marks { tied: 0, heads: 0 };
        for step in 0..Self::STEPS {
            let slot = first + u64::from(step * WARP);
            // SAFETY: the slots are kept below the length.
            let [last, own, next] =
                [slot.saturating_sub(1), slot, slot + 1].map(|slot| unsafe { self.codes.load(slot.min(len - 1)) });
            let is_cut = (slot < len) & (own & self.codes.flag() != 0);
            let follows = is_cut & (slot > 0) & (last == own);
            let leads = is_cut & (slot + 1 < len) & (next == own);
            marks.tied |= u32::from(follows | leads) << step;
            marks.heads |= u32::from(leads & !follows) << step;
        }
        marks
    }

    /// Lists the warp's ties, given the tally `before` them.
    #[inline(always)]
    unsafe fn list(&self, first: u64, marks: Marks, mut before: u64) {
        for step in 0..Self::STEPS {
            let is_tied = marks.tied >> step & 1 == 1;
            let is_head = marks.heads >> step & 1 == 1;
            // SAFETY: all lanes are here. The scan gives each tie and each group a number of its own, below the capacity.
            unsafe {
                let tied = warp::ballot(is_tied);
                let heads = warp::ballot(is_head);
                if is_tied {
                    let slot = before as u32 % (1 << SLOT_BITS) + warp::rank_in(tied);
                    let group = (before >> SLOT_BITS) as u32 + warp::rank_in(heads) - u32::from(!is_head);
                    self.places.near(slot).store(self.slots.place(first + u64::from(step * WARP)));
                    self.ties.groups.near(slot).store(group);
                    if is_head {
                        self.ties.not_depths.near(group).store(!Depth::END.0);
                    }
                }
                before += tally(tied, heads);
            }
        }
    }

    #[inline(always)]
    unsafe fn store_counts(&self, tally: u64) {
        // SAFETY: one thread of the grid is here.
        unsafe {
            self.ties.counts.store(tally % (1 << SLOT_BITS));
            self.ties.counts.at(1).store(tally >> SLOT_BITS);
        }
    }
}

/// Finds each group's depth, which is the least at which any two of its neighbours differ. A block is whole warps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindDifferences {
    /// The round's slots.
    pub slots: Slots,
    /// Their groups.
    pub ties: Ties,
}

impl Run<Fields, ()> for FindDifferences {
    const REGISTERS: u32 = 48;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        // SAFETY: whole warps loop alike, on slots below the length. Depths are accessed only with atomics.
        unsafe {
            let len = self.slots.len.get();
            thread::for_each_index(len.next_multiple_of(WARP.into()), |slot| {
                let pair = [slot.min(len - 1).saturating_sub(1), slot.min(len - 1)];
                let groups = pair.map(|slot| self.ties.groups.at(slot).load());
                let mut depth = Depth::END;
                if groups[0] == groups[1] && slot > 0 {
                    depth = fields.difference(pair.map(|slot| self.slots.row(slot))).0;
                }

                // In a long group, nearly every pair learns from the last lane or from memory that it changes nothing.
                let of_last_lane = warp::shuffle(depth.0, lane_id().wrapping_sub(1));
                let known = self.ties.not_depths.near(groups[1]);
                if depth != Depth::END && (lane_id() == 0 || depth.0 < of_last_lane) && !depth.0 > known.atomic_load() {
                    known.atomic_max(!depth.0);
                }
            });
        }
    }
}
