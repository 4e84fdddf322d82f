//! Gathers each bucket that the final round left, merge sorts it on chip, and writes it to the output.

use super::LongBuckets;
use crate::access::{Arguments, Uses};
use crate::block::{Hop, Link, Moves, Range, Route, Span, store_tile};
use crate::entry::KernelBody;
use crate::group::{Group, Seams, sort_unless_sorted, tile_bytes};
use crate::merge_sort::tuning::{MergeShape, shape};
use crate::order::DeviceOrder;
use crate::radix::gather::{self, Gather, GatherRoom};
use crate::radix::{Children, MOST_KEY_BYTES, Offsets};
use crate::shared_field;
use crate::simt::Shared;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::thread::{Count, Item, Shaped, Tag, Tile};

/// Shared memory, before the tile. Until the tile is filled, its memory holds the heads and the differences of the
/// [`Gather`].
#[repr(C)]
struct SharedLayout {
    seams: Seams,
    gather: GatherRoom,
}

/// Sorts the final round's children. Each has a block with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortBuckets {
    /// The arrays.
    pub route: Route,
    /// This kernel's stage of the route, which is the number of rounds.
    pub stage: u32,
    /// The final round's offsets.
    pub offsets: Offsets,
    /// The buckets to sort.
    pub children: Children,
    /// The list for the buckets that don't fit a block. Its `part_len` is the most items that a block holds.
    pub too_long: LongBuckets,
}

impl Arguments for SortBuckets {
    fn declare(&mut self, uses: &mut dyn Uses) {
        let stage = self.stage;
        self.route.declare(uses, Moves::Anywhere, [(stage, stage), (stage, stage + 2)]);
        uses.reads(&mut self.offsets).reads(&mut self.children).updates(&mut self.too_long);
    }
}

impl<O: DeviceOrder, T: Tag> KernelBody<O, T> for SortBuckets {
    const REGISTERS: u32 = MergeShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: control flow is uniform across the block, and the barrier separates one part's use of shared memory
        // from the next one's.
        unsafe {
            if const { size_of::<O::Key>() <= MOST_KEY_BYTES } && block_idx() < self.children.len() {
                let mut done = 0;
                while self.sort_part::<O, T>(order, done) {
                    done += self.too_long.part_len;
                    sync_threads();
                }
            }
        }
    }
}

impl SortBuckets {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        let items = shape(item_bytes as usize).most();
        let (for_gather, for_tile) = (4 * threads * (1 + items), tile_bytes(threads, items, item_bytes));
        size_of::<SharedLayout>() as u32 + if for_tile > for_gather { for_tile } else { for_gather }
    }

    /// Sorts the block's child, or if that is too long, the part after its first `done` items. Returns whether another
    /// part follows.
    ///
    /// # Safety
    /// All threads of the block call this, and the block's index is that of a listed child.
    #[inline(always)]
    unsafe fn sort_part<O: DeviceOrder, T: Tag>(&self, order: &O, done: u32) -> bool {
        let heads = Shared::<u32>::after::<SharedLayout>();
        let map = Gather { room: shared_field!(SharedLayout, gather), heads, differences: heads.at(block_dim()) };
        let tile = Tile::<O::Key, T>::after::<SharedLayout>();
        let hop = self.route.hop(self.stage, self.stage);
        let part_len = self.too_long.part_len;
        // SAFETY: the child's runs exist, and every slot gets one of its items. The barrier after the loads separates
        // the reading of the map from the writing of the tile. No other block touches the bucket's range of the output.
        unsafe {
            let child = self.children.entries.near(block_idx()).load();
            if child.tiles() == 0 {
                return false;
            }
            let prefetch = |run| gather::prefetch::<O, T>(&hop, child.origin, run);
            map.build(self.offsets.runs_of(child), 0..child.tiles(), done, part_len, prefetch);
            let len = part_len.min(map.totals().len - done);
            if len == 0 {
                return false;
            }

            let count = Count::<MergeShape<O, T>>::covering(len, block_dim());
            let span = Span::new(0, len, thread_idx(), count);
            let items = gather::load_items::<O, T, _>(&hop, child.origin, count, map.offsets(span, count));
            sync_threads();
            count.for_each(|step| {
                tile.at(span.slot(step)).put(Item { key: order.encode(items.get(step).key), tag: items.get(step).tag })
            });
            Group::of_block().finish_load(order, tile, count, false);
            sort_unless_sorted(order, tile, len, count, false);

            let (origin, totals) = (self.children.entries.near(block_idx()).load().origin, map.totals());
            let bucket = Range { start: origin + u64::from(totals.lower), len: totals.len.into() };
            let is_part = totals.len > part_len;
            if is_part && done == 0 && thread_idx() == 0 {
                self.too_long.add(bucket);
            }
            // A part goes to the arrays from which an even number of merge passes leads to the output.
            let hop: Hop = if is_part { self.route.hop(self.stage, self.stage + 2) } else { hop };
            let span = Span::new(bucket.start + u64::from(done), len, thread_idx(), count);
            let link = |step| Link { origin, ..span.link(step) };
            store_tile(order, &hop, tile, count, link, |link, tag| hop.value_from(link, tag));
            totals.len - done > part_len
        }
    }
}
