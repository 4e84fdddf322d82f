//! The top-k of rows that a block holds in its registers, with no sample.
//!
//! Every 128th item is in the same *stripe*. At least k items are no greater than the k-th least of the stripes' minima, and if
//! k is well below 128, not many more are: about 62 for k = 50. A larger k, many ties, or a row whose least items share a
//! few stripes take radix selection instead.

use super::TopRows;
use super::histogram::Window;
use super::in_registers::{Held, list_end, workspace_bytes};
use super::piece::{HeldCodes, Piece};
use super::shortlist::{TopTask, append, listed};
use super::team::Alone;
use super::tuning::SelectShape;
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Shaped};

/// The threads with the same lane share this many stripes.
const STRIPES_PER_LANE: usize = 4;

/// Up to this k, a lane's stripes count as one. Fewer minima lie closer together, so the search among them ends sooner.
const FEW_KEPT: u32 = 12;

/// Any bound that the search has reached is a valid one, so it can give up.
const MOST_HALVINGS: u32 = 20;

/// Like [`TopRows`], where no task has more items than the threads can hold. Blocks have [`Self::shared_bytes`] and whole
/// warps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TopHeldRows(pub TopRows);

impl Arguments for TopHeldRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses);
    }
}

impl TopHeldRows {
    /// The largest k for which the minima give a bound.
    pub const MOST_BY_MINIMA: u32 = 104;

    /// Shared memory for a block whose threads hold this many `items` together.
    pub const fn shared_bytes(threads: u32, items: u32, capacity: u32, code_bytes: u32) -> u32 {
        let for_minima = threads * STRIPES_PER_LANE as u32 * code_bytes;
        let for_selection = workspace_bytes(threads, items);
        list_end(capacity, code_bytes) + if for_minima > for_selection { for_minima } else { for_selection }
    }
}

impl<O: RadixOrder> KernelBody<O, ()> for TopHeldRows {
    const REGISTERS: u32 = SelectShape::<O::Code>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let capacity = self.0.capacity;
        let room = list_end(capacity, size_of::<O::Code>() as u32);
        // SAFETY: the whole block is here, and gets the same numbers.
        let list_enough = |&TopTask { keys, len, kept, .. }: &TopTask<O::Stored>| unsafe {
            let piece = Piece::whole(order, keys, len);
            if kept <= Self::MOST_BY_MINIMA {
                let spare = O::Code::MAX;
                let codes = piece.load(|key| order.rough_code(key), spare);
                let bound = order.last_tie(bound_from_minima(&codes, piece.count, kept, room));
                if bound < spare {
                    let passed = list_up_to(&codes, piece.count, bound, capacity);
                    if passed <= capacity {
                        return passed;
                    }
                }
                sync_threads();
            }
            let held = Held { piece: &piece, codes: &piece.codes(), workspace: room };
            held.hand_out(&Alone, held.radix_select(&mut Alone, kept - 1, kept), kept, false, None);
            sync_threads();
            kept
        };
        // SAFETY: the same.
        unsafe { self.0.do_tasks(order, list_enough) }
    }
}

/// A code that at least `kept` of the block's are no greater than. It empties the list, and holds two barriers.
#[inline(always)]
unsafe fn bound_from_minima<B: Bits>(codes: &HeldCodes<B>, count: Count<SelectShape<B>>, kept: u32, room: u32) -> B {
    let of_threads = Shared::<[B; STRIPES_PER_LANE]>::at_offset(room);
    let mut minima = [B::MAX; STRIPES_PER_LANE];
    // SAFETY: the whole block is here, and steps stay below the count. Only the first thread uses the first slot, until
    // the second barrier.
    unsafe {
        count.for_each(|step| {
            let stripe = step as usize % STRIPES_PER_LANE;
            minima[stripe] = minima[stripe].min(codes.get(step));
        });
        of_threads.at(thread_idx()).store(minima);
        sync_threads();
        if warp_id() == 0 {
            for other_warp in 1..block_dim() / WARP {
                let theirs = of_threads.at(other_warp * WARP + lane_id()).load();
                (0..STRIPES_PER_LANE).for_each(|stripe| minima[stripe] = minima[stripe].min(theirs[stripe]));
            }
            let bound = if kept <= FEW_KEPT {
                bisect([minima.into_iter().fold(B::MAX, B::min)], kept)
            } else {
                bisect(minima, kept)
            };
            if lane_id() == 0 {
                of_threads.cast().store(bound);
                listed().store(0);
            }
        }
        sync_threads();
        of_threads.cast::<B>().load()
    }
}

/// A code that `kept` of the warp's `minima` are no greater than, or a few more.
#[inline(always)]
unsafe fn bisect<B: Bits, const STRIPES: usize>(minima: [B; STRIPES], kept: u32) -> B {
    let mut own = Window::EMPTY;
    (0..STRIPES).for_each(|stripe| own = own.hull(Window { low: minima[stripe], high: minima[stripe] }));
    // SAFETY: all lanes are here, and get the same counts.
    unsafe {
        let mut window = warp::reduce(own, WARP, Window::hull);
        for _ in 0..opaque(MOST_HALVINGS) {
            let middle = window.low.wrapping_add(window.span() >> 1);
            let mut passing = 0;
            (0..STRIPES).for_each(|stripe| passing += warp::ballot(minima[stripe] <= middle).count_ones());
            if passing < kept {
                window.low = middle.next();
            } else {
                window.high = middle;
            }
            // A small k can afford more spare items, since a warp sorts 32 as fast as one.
            if (kept..=(kept + 1).max(FEW_KEPT)).contains(&passing) || window.low == window.high {
                break;
            }
        }
        window.high
    }
}

/// Lists the items whose code is at most `bound`, if they fit, and returns their number. It ends with a barrier.
#[inline(always)]
unsafe fn list_up_to<B: Bits>(codes: &HeldCodes<B>, count: Count<SelectShape<B>>, bound: B, capacity: u32) -> u32 {
    let first = warp_id() * WARP * count.get() + lane_id();
    let mut passing = 0;
    // SAFETY: the whole block is here, after the barrier that follows the emptying of the list.
    unsafe {
        count.for_each(|step| {
            if codes.get(step) <= bound {
                passing |= 1 << step;
            }
        });
        append::<B>(capacity, passing, |step| first + step * WARP);
        sync_threads();
        listed().load()
    }
}
