//! The last two kernels of the rounds, which sort each bucket on chip.
//!
//! First each bucket has a small block, since several of those share a multiprocessor well. Buckets that came out too
//! long for that are listed, and the largest blocks then take them in turn. Any that are longer still are left to the
//! merge sort.

use super::tuning::FinishShape;
use super::{Buckets, bucket_sort};
use crate::access::{Arguments, Uses, addresses};
use crate::block::{Bucket, Moves, Range, Route, TileList};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::simt::Global;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{lane_id, warp_id};
use crate::thread::{Shaped, Tag};

/// Sorts the buckets that fit, and lists the others. Each has a block with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FinishBuckets {
    /// The arrays.
    pub route: Route,
    /// The buckets.
    pub buckets: Buckets,
    /// Where buckets go that are too long.
    pub long: LongBuckets,
    /// Where those go that are too long for that list.
    pub tiles: TileList,
    /// Whether the input is the output, so that a bucket of ties needs no work.
    pub in_place: u32,
}

impl Arguments for FinishBuckets {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.route.declare(uses, Moves::WithinRanges, [(0, 0)]);
        uses.reads(&mut self.buckets).updates(&mut self.long).updates(&mut self.tiles);
    }
}

/// Sorts the listed buckets. Any number of blocks share them, each with [`FinishBuckets::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FinishLongBuckets(pub FinishBuckets);

impl Arguments for FinishLongBuckets {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses);
    }
}

/// The list from the first kernel to the second.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LongBuckets {
    /// The index of each.
    pub indices: Global<u32>,
    /// Their number, which starts as zero.
    pub listed: Global<u64>,
    /// The longest that the second kernel can sort.
    pub most_len: u64,
}

addresses!(LongBuckets: indices, listed);

impl FinishBuckets {
    /// Shared memory for a block.
    #[inline(always)]
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        bucket_sort::shared_bytes(threads, item_bytes)
    }

    /// Leaves the block's bucket to a later launch.
    #[inline(always)]
    unsafe fn hand_over(&self, bucket: &Bucket) {
        // SAFETY: the list has room for every bucket of this length, and all lanes of the first warp are here.
        unsafe {
            if bucket.len <= self.long.most_len {
                if thread_idx() == 0 {
                    self.long.indices.at(self.long.listed.atomic_add(1)).store(block_idx());
                }
            } else if warp_id() == 0 {
                let range = Range { start: bucket.start, len: if lane_id() == 0 { bucket.len } else { 0 } };
                self.tiles.append(range, bucket.low == bucket.high);
            }
        }
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for FinishBuckets {
    const REGISTERS: u32 = FinishShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole block branches alike, and only it touches the bucket.
        unsafe {
            let bucket = self.buckets.get(order, block_idx());
            if bucket.len == 0 || (bucket.low == bucket.high && self.in_place != 0) {
                return;
            }
            if bucket.len > (block_dim() * FinishShape::<O, T>::SHAPE.most()).into() {
                return self.hand_over(&bucket);
            }
            bucket_sort::sort::<O, T>(order, &self.route.hop(0, 0), &bucket);
        }
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for FinishLongBuckets {
    const REGISTERS: u32 = (1 << 16) / FinishShape::<O, T>::SHAPE.most_threads() / 8 * 8;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let FinishBuckets { route, buckets, long, .. } = &self.0;
        let mut turn = block_idx();
        // SAFETY: the whole block loops alike. Each listed bucket fits, and only one block touches it.
        unsafe {
            while turn < long.listed.load() as u32 {
                let bucket = buckets.get(order, long.indices.near(turn).load());
                bucket_sort::sort::<O, T>(order, &route.hop(0, 0), &bucket);
                sync_threads();
                turn += grid_dim();
            }
        }
    }
}
