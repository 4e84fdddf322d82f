//! The first stage: each block sorts one tile.

use super::tuning::MergeShape;
use crate::access::{Arguments, Uses};
use crate::block::{Claims, Moves, Route, Span, Tiles};
use crate::entry::KernelBody;
use crate::group::{Group, Seams, sort_unless_sorted, tile_bytes};
use crate::order::DeviceOrder;
use crate::simt::thread::{block_idx, grid_dim};
use crate::thread::{Count, Shaped, Tag, Tile};

/// Sorts each tile on its own. A block needs [`Self::shared_bytes`] of shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortTiles {
    /// The arrays.
    pub route: Route,
    /// The tiles.
    pub tiles: Tiles,
    /// The bitmap to clear for a later [`RankRuns`](super::RankRuns). It is empty if none needs it.
    pub claims: Claims,
}

impl SortTiles {
    /// Shared memory for a block whose threads have up to `items` items each.
    pub const fn shared_bytes(threads: u32, items: u32, item_bytes: u32) -> u32 {
        size_of::<Seams>() as u32 + tile_bytes(threads, items, item_bytes)
    }
}

impl Arguments for SortTiles {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.route.declare(uses, Moves::WithinRanges, self.tiles.passes(0).map(|last| (0, last)));
        uses.reads(&mut self.tiles).writes(&mut self.claims);
    }
}

impl<O: DeviceOrder, T: Tag> KernelBody<O, T> for SortTiles {
    const REGISTERS: u32 = MergeShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let block = Group::of_block();
        let tile = Tile::<O::Key, T>::after::<Seams>();
        // SAFETY: the loop depends only on the block's index, so it is uniform across the block. A tile lies inside its
        // segment, and only this block touches it, so the input may be the output. Barriers separate the load, the
        // sort, the store and the next tile's load.
        unsafe {
            if O::MAY_BE_BROKEN {
                self.claims.clear();
            }
            let mut index = block_idx();
            let end = self.tiles.count();
            while index < end {
                let info = self.tiles.get(index);
                index += grid_dim();
                let hop = self.route.hop(0, info.passes.into());
                let len = info.items();
                if len == 0 {
                    continue;
                }
                let count = Count::<MergeShape<O, T>>::covering(len, block.width);
                let span = || Span::new(info.segment + info.offset(), len, block.rank, count);

                let unusual = block.finish_load(order, tile, count, span().load(order, &hop, tile, count));
                sort_unless_sorted(order, tile, len, count, unusual);
                span().store(order, &hop, tile, count);
                block.sync();
            }
        }
    }
}
