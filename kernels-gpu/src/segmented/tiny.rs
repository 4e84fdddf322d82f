//! The tier for segments so short that one thread sorts each in its registers. It needs no list: a warp takes 32
//! consecutive segments, and skips those of other tiers.

use super::tuning::{TinyShape, tiny_shape};
use super::{Header, Worklist};
use crate::block::{Hop, Place, Range, Route, Span, load_tile, store_tile};
use crate::entry::Run;
use crate::order::{KeyOrder, Ordinary};
use crate::simt::thread::{self, block_dim};
use crate::simt::warp::{self, WARP, lane_id, sync_warp, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Shaped, Tag, Tile, sort_by_counting};

/// Sorts the tiny segments. A block has [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TinyTier {
    /// The arrays.
    pub route: Route,
    /// The segments.
    pub work: Worklist,
}

impl TinyTier {
    /// Shared memory for one bit a slot, which says whether a tiny segment owns it.
    const MASK_BYTES: u32 = 4 * WARP;

    /// Slots for one warp, when a segment has up to `most` items, with padding.
    #[inline(always)]
    const fn slots(most: u32) -> u32 {
        (WARP + 1) * most
    }

    /// Shared memory for a block: a mask and slots for each warp.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        threads / WARP * (Self::MASK_BYTES + Self::slots(tiny_shape(item_bytes as usize).most()) * item_bytes)
    }
}

/// A spare slot after every 32 keeps lanes on different banks when all segments have the same even length.
#[inline(always)]
fn padded(slot: u32) -> u32 {
    slot + slot / WARP
}

impl<O: KeyOrder, T: Tag> Run<O, T> for TinyTier {
    const REGISTERS: u32 = TinyShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let (Worklist { bounds, header, .. }, most) = (&self.work, const { TinyShape::<O, T>::SHAPE.most() });
        let warp = Warp::<O, T> {
            order,
            hop: self.route.hop(0, 0),
            owned: Shared::new(warp_id() * Self::MASK_BYTES),
            tile: Tile::new(block_dim() / WARP * Self::MASK_BYTES).at(warp_id() * Self::slots(most)),
        };
        // SAFETY: a warp loops as one. The plan counts no tiny segment unless all offsets are good.
        unsafe {
            if Header::tiny(*header).load() == 0 {
                return;
            }
            let read = |segment| if segment < bounds.count { bounds.get(segment) } else { Range::default() };
            let mut segment = thread::index();
            let mut next = read(segment);
            while segment - u64::from(lane_id()) < bounds.count {
                // The next offsets load while these segments sort.
                let Range { start, len } = next;
                segment += thread::count();
                next = read(segment);
                let no_gaps = bounds.chained != 0 && !warp::any(len > most.into());
                warp.sort(start, if len <= most.into() { len as u32 } else { 0 }, no_gaps);
            }
        }
    }
}

struct Warp<'a, O: KeyOrder, T> {
    order: &'a O,
    hop: Hop,
    owned: Shared<u32>,
    tile: Tile<O::Key, T>,
}

impl<O: KeyOrder, T: Tag> Warp<'_, O, T> {
    /// Sorts each lane's segment. Segments that lie close together move as one window, with coalesced accesses.
    #[inline(always)]
    unsafe fn sort(&self, start: u64, len: u32, no_gaps: bool) {
        let (Self { order, hop, owned, tile }, lane) = (self, opaque(lane_id()));
        let most = const { TinyShape::<O, T>::SHAPE.most() };
        // SAFETY: all lanes branch alike. The window runs from one checked segment's start to another's end, and only
        // the items of this warp's segments are stored. Warp barriers part the phases.
        unsafe {
            let busy = warp::ballot(len > 0);
            if busy == 0 {
                return;
            }
            let count = Count::<TinyShape<O, T>>::covering(len, 1);
            let origin = warp::shuffle(start, busy.trailing_zeros());
            let offset = start.wrapping_sub(origin).min((WARP * most).into()) as u32;
            let window = warp::shuffle(offset + len, 31 - busy.leading_zeros());
            let as_window = !warp::any(len > 0 && offset + len > window.min(WARP * most));

            let steps = Count::<TinyShape<O, T>>::covering(window, WARP);
            let in_window = |lane: u32, step: u32| Place {
                slot: step * (WARP + 1) + lane,
                valid: step * WARP + lane < window,
                position: origin + u64::from(lane) + u64::from(step * WARP),
                offset: (step * WARP + lane).min(window - 1),
                origin,
            };
            let on_its_own = |lane: u32, step: u32| Place {
                slot: padded(lane * most + step),
                valid: true,
                position: start.wrapping_add(step.into()),
                offset: step,
                origin: start,
            };

            let (whole, mut unusual) = (Span::new(origin, window, lane, steps), false);
            if as_window {
                unusual = load_tile(
                    *order,
                    hop.tag_is_value,
                    *tile,
                    steps,
                    |step| whole.source(hop, step),
                    |step| in_window(lane, step).slot,
                );
                owned.at(lane).store(if no_gaps { u32::MAX } else { 0 });
            } else if len > 0 {
                unusual = load_tile(
                    *order,
                    hop.tag_is_value,
                    *tile,
                    count,
                    |step| on_its_own(lane, step).source(hop),
                    |step| on_its_own(lane, step).slot,
                );
            }
            sync_warp();
            if as_window && !no_gaps && len > 0 {
                let bits = ((1u64 << len) - 1) << (offset % WARP);
                owned.at(offset / WARP).atomic_or(bits as u32);
                owned.at(offset / WARP + 1).atomic_or((bits >> WARP) as u32);
            }
            let first = if as_window { offset } else { lane * most };
            let slot = |index: u32| tile.at(padded(first + index));
            match (O::HAS_UNUSUAL_KEYS && !O::HAS_STAND_INS && !warp::any(unusual), len) {
                (_, 0 | 1) => {}
                (true, _) => sort_by_counting(&Ordinary(*order), count, u32::MAX, slot),
                (false, _) => sort_by_counting(*order, count, u32::MAX, slot),
            }
            sync_warp();

            let lane = opaque(lane);
            let value = |place, tag| hop.value_from(place, tag);
            if as_window {
                let mine = |step: u32| {
                    let place = in_window(lane, step);
                    Place { valid: place.valid & (owned.at(step).load() >> lane & 1 == 1), ..place }
                };
                store_tile(*order, hop, *tile, steps, mine, value);
            } else if len > 0 {
                store_tile(*order, hop, *tile, count, |step| on_its_own(lane, step), value);
            }
            sync_warp();
        }
    }
}
