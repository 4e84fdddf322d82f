//! A warp's consecutive items, which memory wants taken 32 at a *step*, and a scan wants in one row for each lane.

use core::marker::PhantomData;

use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::simt::{Global, Shared};
use crate::thread::{Count, Registers, Shaped};

/// The lane's item at each step of the strip that starts at `items`. Where fewer are `left`, which is at least one, the last
/// stands for the missing ones.
///
/// # Safety
/// That many items are in bounds.
#[inline(always)]
pub unsafe fn load_strip<T: Copy, S: Shaped>(items: Global<T>, left: u64) -> Registers<T, S> {
    let steps = Count::<S>::most();
    // SAFETY: each load is below the items that are `left`.
    unsafe {
        if left >= (WARP * steps.get()).into() {
            // All loads then share one address.
            let first = items.near(lane_id());
            Registers::from_fn(steps, |step| first.at((step * WARP).into()).load())
        } else {
            Registers::from_fn(steps, |step| items.near((step * WARP + lane_id()).min(left as u32 - 1)).load())
        }
    }
}

/// Room for a warp's strip in shared memory. A row has the most items of `S`, a power of two, and a spare slot that keeps
/// the lanes on different banks.
pub struct Strip<T, S>(Shared<T>, PhantomData<S>);

/// Shared memory for the strips of a block.
pub const fn strip_bytes(threads: u32, row_len: u32, item_bytes: u32) -> u32 {
    threads * (row_len + 1) * item_bytes
}

impl<T: Copy, S: Shaped> Strip<T, S> {
    const ROW_LEN: u32 = S::SHAPE.most();

    /// This warp's, where the block's begin at `start`.
    #[inline(always)]
    pub fn new(start: Shared<T>) -> Self {
        Self(start.at(warp_id() * WARP * (Self::ROW_LEN + 1)), PhantomData)
    }

    /// The slot of the lane's item at this `step`.
    #[inline(always)]
    pub fn at_step(&self, step: u32) -> Shared<T> {
        self.0.at(lane_id() + lane_id() / Self::ROW_LEN).at(step * (WARP + WARP / Self::ROW_LEN))
    }

    /// The slot of the item with this `index` in the lane's row.
    #[inline(always)]
    pub fn in_row(&self, index: u32) -> Shared<T> {
        self.0.at(lane_id() * (Self::ROW_LEN + 1)).at(index)
    }

    /// The slot with this `index`, where the room holds a list.
    #[inline(always)]
    pub fn in_list(&self, index: u32) -> Shared<T> {
        self.0.at(index + index / Self::ROW_LEN)
    }
}
