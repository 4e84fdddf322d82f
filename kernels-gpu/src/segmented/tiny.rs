//! The tier for segments so short that one thread sorts each in its registers. It needs no list: a warp takes 32
//! consecutive segments, and skips those of other tiers.
//!
//! The warp stages its segments in shared memory, so that global accesses coalesce. If they lie close together, it
//! loads one *window*, from the first segment's start to the last one's end, and stores back only the slots that its
//! segments own:
//!
//! ```text
//! segments    10..13   13..15   18..20
//! window      10 11 12 13 14 15 16 17 18 19
//! owned        1  1  1  1  1  0  0  0  1  1
//! ```
//!
//! Otherwise the segments are *scattered*, and each gets as many slots as the longest tiny segment could need.

use super::tuning::{TinyShape, tiny_shape};
use super::{Header, Worklist};
use crate::access::{Arguments, Uses};
use crate::block::{Hop, Link, Moves, Range, Route, Span, load_tile, store_tile};
use crate::entry::KernelBody;
use crate::order::{DeviceOrder, Ordinary};
use crate::simt::thread::{self, block_dim};
use crate::simt::warp::{self, WARP, lane_id, sync_warp, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Shaped, Tag, Tile, sort_by_counting};

/// Sorts the tiny segments. A block needs [`Self::shared_bytes`] of shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TinyTier {
    /// The arrays.
    pub route: Route,
    /// The segments.
    pub work: Worklist,
}

impl Arguments for TinyTier {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.route.declare(uses, Moves::WithinRanges, [(0, 0)]);
        uses.reads(&mut self.work);
    }
}

impl TinyTier {
    /// The size of a warp's table. For a window, the table has a bit for each slot, which says whether one of the
    /// warp's segments owns it. For scattered segments, it has `start << LEN_BITS | len` for each lane.
    const TABLE_BYTES: u32 = 8 * WARP;
    const LEN_BITS: u32 = 5;

    /// Slots for one warp, when a segment has up to `most` items, with padding.
    #[inline(always)]
    const fn slots(most: u32) -> u32 {
        (WARP + 1) * most
    }

    /// Shared memory for a block: a table and slots for each warp.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        threads / WARP * (Self::TABLE_BYTES + Self::slots(tiny_shape(item_bytes as usize).most()) * item_bytes)
    }
}

/// A slot of padding after every 32 avoids bank conflicts when all segments have the same even length.
#[inline(always)]
fn padded(slot: u32) -> u32 {
    slot + slot / WARP
}

impl<O: DeviceOrder, T: Tag> KernelBody<O, T> for TinyTier {
    const REGISTERS: u32 = TinyShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let Worklist { bounds, header, .. } = &self.work;
        let most = const { TinyShape::<O, T>::SHAPE.most() };
        let warp = WarpSorter::<O, T> {
            order,
            hop: self.route.hop(0, 0),
            table: Shared::at_offset(warp_id() * Self::TABLE_BYTES),
            tile: Tile::at_offset(block_dim() / WARP * Self::TABLE_BYTES).at(warp_id() * Self::slots(most)),
        };
        // SAFETY: the loop tests lane 0's segment, so it is uniform across the warp. Only segments below the count are
        // read, and the header's `tiny` is zero unless all offsets are good.
        unsafe {
            if Header::tiny(*header).load() == 0 {
                return;
            }
            let mut segment = thread::index();
            while segment - u64::from(lane_id()) < bounds.count {
                let Range { start, len } = if segment < bounds.count { bounds.get(segment) } else { Range::default() };
                segment += thread::count();
                // Prefetch, not load: there are no registers to hold the next offsets while these segments are sorted.
                bounds.prefetch(segment);
                let no_gaps = bounds.chained != 0 && !warp::any(len > most.into());
                warp.sort(start, if len <= most.into() { len as u32 } else { 0 }, no_gaps);
            }
        }
    }
}

struct WarpSorter<'a, O: DeviceOrder, T> {
    order: &'a O,
    hop: Hop,
    table: Shared<u32>,
    tile: Tile<O::Key, T>,
}

/// Where the lanes' segments lie, and whether they fit one window.
#[derive(Clone, Copy)]
struct LaneSegments {
    /// This lane's segment.
    start: u64,
    len: u32,
    /// Its offset in the window.
    offset: u32,
    window_start: u64,
    window_len: u32,
    is_window: bool,
}

impl LaneSegments {
    /// All lanes call this, each with its segment of up to `most` items. `busy` is the mask of the lanes whose segment
    /// isn't empty, and is not zero.
    #[inline(always)]
    unsafe fn find(start: u64, len: u32, busy: u32, most: u32) -> Self {
        // SAFETY: all lanes call this, and `busy` has a bit set, so both shuffles read a real lane.
        unsafe {
            let window_start = warp::shuffle(start, busy.trailing_zeros());
            // A segment that starts before the window wraps to a huge offset, and fails the test below.
            let offset = start.wrapping_sub(window_start).min((WARP * most).into()) as u32;
            let window_len = warp::shuffle(offset + len, 31 - busy.leading_zeros());
            let is_window = !warp::any(len > 0 && offset + len > window_len.min(WARP * most));
            Self { start, len, offset, window_start, window_len, is_window }
        }
    }

    /// What a `lane` moves of the window at this `step`.
    #[inline(always)]
    fn in_window(self, lane: u32, step: u32) -> Link {
        Link {
            slot: step * (WARP + 1) + lane,
            valid: step * WARP + lane < self.window_len,
            position: self.window_start + u64::from(lane) + u64::from(step * WARP),
            offset: (step * WARP + lane).min(self.window_len - 1),
            origin: self.window_start,
        }
    }
}

/// All lanes call each method.
impl<O: DeviceOrder, T: Tag> WarpSorter<'_, O, T> {
    const MOST: u32 = TinyShape::<O, T>::SHAPE.most();

    /// Sorts each lane's segment. `no_gaps` says that the segments are adjacent, so that they own every slot of a
    /// window.
    #[inline(always)]
    unsafe fn sort(&self, start: u64, len: u32, no_gaps: bool) {
        let lane = opaque(lane_id());
        // SAFETY: the branches depend on votes, so they are uniform across the warp. The warp has its own table and
        // tile, and warp barriers separate the load, the sort, the store and the next load.
        unsafe {
            let busy = warp::ballot(len > 0);
            if busy == 0 {
                return;
            }
            let segments = LaneSegments::find(start, len, busy, Self::MOST);

            let unusual = self.load(segments, lane, no_gaps);
            sync_warp();

            if segments.is_window && !no_gaps {
                self.mark_owned(segments);
            }
            self.sort_slots(if segments.is_window { segments.offset } else { lane * Self::MOST }, len, unusual);
            sync_warp();

            self.store(segments, opaque(lane));
            sync_warp();
        }
    }

    /// Loads the segments and sets up the table. Returns whether this lane loaded an unusual key.
    #[inline(always)]
    unsafe fn load(&self, segments: LaneSegments, lane: u32, no_gaps: bool) -> bool {
        let Self { order, hop, table, tile } = self;
        // SAFETY: a window runs from one checked segment's start to another's end, and scattered links are clamped to
        // their segments. Each slot has one writer. Another warp may be writing a window's gaps, but their items are
        // neither sorted nor stored.
        unsafe {
            if segments.is_window {
                let steps = Count::<TinyShape<O, T>>::covering(segments.window_len, WARP);
                let window = Span::new(segments.window_start, segments.window_len, lane, steps);
                let slot = |step| segments.in_window(lane, step).slot;
                let unusual = load_tile(*order, hop.tag_is_value, *tile, steps, |step| window.source(hop, step), slot);
                table.at(lane).store(if no_gaps { u32::MAX } else { 0 });
                unusual
            } else {
                // Spare slots repeat an item of some segment.
                let start = if segments.len > 0 { segments.start } else { segments.window_start };
                table.cast().at(lane).store(start << TinyTier::LEN_BITS | u64::from(segments.len));
                sync_warp();
                let source = |step| self.scattered(lane, step).source(hop);
                let count = Count::<TinyShape<O, T>>::most();
                load_tile(*order, hop.tag_is_value, *tile, count, source, |step| step * (WARP + 1) + lane)
            }
        }
    }

    /// What a `lane` moves at this `step`, if the segments are scattered. A warp barrier must follow the writing of the
    /// table.
    #[inline(always)]
    unsafe fn scattered(&self, lane: u32, step: u32) -> Link {
        let (owner, index) = ((step * WARP + lane) / Self::MOST, (step * WARP + lane) % Self::MOST);
        // SAFETY: `step` is below `MOST`, so `owner` is below 32, and a warp barrier follows the writing of its entry.
        let entry = unsafe { self.table.cast::<u64>().at(owner).load() };
        let (origin, len) = (entry >> TinyTier::LEN_BITS, entry as u32 % (1 << TinyTier::LEN_BITS));
        let offset = index.min(len.max(1) - 1);
        Link {
            slot: step * (WARP + 1) + lane,
            valid: index < len,
            position: origin + u64::from(offset),
            offset,
            origin,
        }
    }

    /// Sets the bits of the lane's segment, so that the gaps in the window aren't stored.
    #[inline(always)]
    unsafe fn mark_owned(&self, LaneSegments { len, offset, .. }: LaneSegments) {
        if len > 0 {
            let bits = ((1u64 << len) - 1) << (offset % WARP);
            // SAFETY: the segment lies in the window, and the words are accessed only with atomics until the barrier.
            unsafe {
                self.table.at(offset / WARP).atomic_or(bits as u32);
                self.table.at(offset / WARP + 1).atomic_or((bits >> WARP) as u32);
            }
        }
    }

    #[inline(always)]
    unsafe fn sort_slots(&self, first_slot: u32, len: u32, unusual: bool) {
        let count = Count::<TinyShape<O, T>>::covering(len, 1);
        let slot = |index: u32| self.tile.at(padded(first_slot + index));
        // SAFETY: all lanes vote. The segments are disjoint, so each lane has its own slots until the next warp
        // barrier.
        unsafe {
            let are_ordinary = O::HAS_UNUSUAL_KEYS && !O::HAS_STAND_INS && !warp::any(unusual);
            if len > 1 && are_ordinary {
                sort_by_counting(&Ordinary(self.order), count, u32::MAX, slot);
            } else if len > 1 {
                sort_by_counting(self.order, count, u32::MAX, slot);
            }
        }
    }

    #[inline(always)]
    unsafe fn store(&self, segments: LaneSegments, lane: u32) {
        let Self { order, hop, table, tile } = self;
        let value = |link, tag| hop.value_from(link, tag);
        // SAFETY: a warp barrier follows the writing of the slots and the table. Only links into this warp's own
        // checked segments are valid, each in one lane.
        unsafe {
            if segments.is_window {
                let steps = Count::<TinyShape<O, T>>::covering(segments.window_len, WARP);
                let if_owned = |step: u32| {
                    let link = segments.in_window(lane, step);
                    Link { valid: link.valid & (table.at(step).load() >> lane & 1 == 1), ..link }
                };
                store_tile(*order, hop, *tile, steps, if_owned, value);
            } else {
                let count = Count::<TinyShape<O, T>>::most();
                store_tile(*order, hop, *tile, count, |step| self.scattered(lane, step), value);
            }
        }
    }
}
