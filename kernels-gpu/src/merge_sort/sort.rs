//! The first stage: each block sorts one tile.

use super::tuning::MergeShape;
use crate::access::{Arguments, Uses};
use crate::block::{Moves, Route, Span, Tiles};
use crate::entry::KernelBody;
use crate::group::{Group, group_merge_sort};
use crate::order::DeviceOrder;
use crate::simt::thread::{block_idx, grid_dim, sync_threads_or};
use crate::thread::{Count, Shaped, Tag, Tile};

/// Sorts each tile on its own. A block has [`tile_bytes`](crate::group::tile_bytes) of shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortTiles {
    /// The arrays.
    pub route: Route,
    /// The tiles.
    pub tiles: Tiles,
}

impl Arguments for SortTiles {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.route.declare(uses, Moves::WithinRanges, self.tiles.passes(0).map(|last| (0, last)));
        uses.reads(&mut self.tiles);
    }
}

impl<O: DeviceOrder, T: Tag> KernelBody<O, T> for SortTiles {
    const REGISTERS: u32 = MergeShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let block = Group::of_block();
        let tile = Tile::<O::Key, T>::start();
        // SAFETY: the whole block loops alike. A tile lies inside its segment, and only this block touches it, so the
        // input may be the output. Barriers part the phases that write shared memory from those that read it.
        unsafe {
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
                let first = block.rank * count.get();
                if sync_threads_or(descends(order, tile, first, len.min(first + count.get() + 1))) {
                    group_merge_sort(order, block, tile, len, count, unusual);
                }
                span().store(order, &hop, tile, count);
                block.sync();
            }
        }
    }
}

/// Whether `tile[first..end]` is out of order. Unsorted input answers after a few items.
#[inline(always)]
unsafe fn descends<O: DeviceOrder, T: Tag>(order: &O, tile: Tile<O::Key, T>, first: u32, end: u32) -> bool {
    // SAFETY: the caller's barrier follows the writing of these slots.
    (first + 1..end).any(|slot| unsafe { order.is_less(&tile.at(slot).load_head(), &tile.at(slot - 1).load_head()) })
}
