//! Transposes a warp's consecutive items (a strip) through shared memory. Coalesced loads give the striped arrangement,
//! 32 consecutive items at each step. A scan wants the blocked arrangement, in which each lane has a *row* of
//! consecutive items.

use core::marker::PhantomData;

use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::simt::{Global, Shared};
use crate::thread::{Count, Registers, Shaped};

/// Loads the strip that starts at `items`, in the striped arrangement. `left` is the number of items from there to the
/// array's end, at least one. Steps past the end repeat the last item.
///
/// # Safety
/// The `left` items from `items` on are in bounds.
#[inline(always)]
pub unsafe fn load_strip<T: Copy, S: Shaped>(items: Global<T>, left: u64) -> Registers<T, S> {
    let steps = Count::<S>::most();
    // SAFETY: either the whole strip is within `left` items, or each index is clamped to `left - 1`.
    unsafe {
        if left >= (WARP * steps.get()).into() {
            // All loads then use one base register, with constant offsets.
            let first = items.near(lane_id());
            Registers::from_fn(steps, |step| first.at((step * WARP).into()).load())
        } else {
            Registers::from_fn(steps, |step| items.near((step * WARP + lane_id()).min(left as u32 - 1)).load())
        }
    }
}

/// Shared memory for a warp's strip. A row's length is the largest count of `S`, a power of two. A slot of padding
/// after each row avoids bank conflicts.
pub struct Strip<T, S>(Shared<T>, PhantomData<S>);

/// Shared memory for the strips of a block.
pub const fn strip_bytes(threads: u32, row_len: u32, item_bytes: u32) -> u32 {
    threads * (row_len + 1) * item_bytes
}

impl<T: Copy, S: Shaped> Strip<T, S> {
    const ROW_LEN: u32 = S::SHAPE.most();

    /// This warp's strip, where those of the block begin at `start`.
    #[inline(always)]
    pub fn new(start: Shared<T>) -> Self {
        Self(start.at(warp_id() * WARP * (Self::ROW_LEN + 1)), PhantomData)
    }

    /// The slot of the lane's item at this `step` of the striped arrangement.
    #[inline(always)]
    pub fn at_step(&self, step: u32) -> Shared<T> {
        self.0.at(lane_id() + lane_id() / Self::ROW_LEN).at(step * (WARP + WARP / Self::ROW_LEN))
    }

    /// The slot of the item with this `index` in the lane's row.
    #[inline(always)]
    pub fn in_row(&self, index: u32) -> Shared<T> {
        self.0.at(lane_id() * (Self::ROW_LEN + 1)).at(index)
    }

    /// The slot of the strip's item with this `index`, for using the strip as a plain array.
    #[inline(always)]
    pub fn in_list(&self, index: u32) -> Shared<T> {
        self.0.at(index + index / Self::ROW_LEN)
    }
}
