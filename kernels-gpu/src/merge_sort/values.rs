//! Copies the values of listed tiles aside, for a first stage that would gather them in place.

use crate::access::{Arguments, Uses};
use crate::block::{Moves, Route, Tiles};
use crate::entry::KernelBody;
use crate::simt::thread::{block_dim, block_idx, grid_dim, thread_idx};

/// Copies the values of each tile that needs it from the route's input to its `values_copy`. Nothing else of that array is
/// written, so it can be an output that holds finished items already. Any number of blocks share the tiles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CopyTileValues {
    /// The arrays.
    pub route: Route,
    /// The tiles.
    pub tiles: Tiles,
}

impl Arguments for CopyTileValues {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.route.declare(uses, Moves::Nothing, []);
        uses.reads(&mut self.route.input.values).writes(&mut self.route.values_copy).reads(&mut self.tiles);
    }
}

impl KernelBody<(), ()> for CopyTileValues {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let Route { input, values_copy, payload, .. } = self.route;
        let unit = u64::from(payload.unit);
        // SAFETY: an earlier launch listed the tiles. Each lies inside both arrays, and each of its units has one thread.
        unsafe {
            let mut index = block_idx();
            while index < self.tiles.count() {
                let tile = self.tiles.get(index);
                let first = (tile.segment + tile.offset()) * u64::from(payload.bytes);
                let is_needed = self.route.hop(0, tile.passes.into()).from.values.get() == values_copy.get();
                let end = if is_needed { first + u64::from(tile.items()) * u64::from(payload.bytes) } else { first };
                let mut byte = first + u64::from(thread_idx()) * unit;
                while byte < end {
                    values_copy.at(byte).store_unit(payload.unit, input.values.at(byte).load_unit(payload.unit));
                    byte += u64::from(block_dim()) * unit;
                }
                index += grid_dim();
            }
        }
    }
}
