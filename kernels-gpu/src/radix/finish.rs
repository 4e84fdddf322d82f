//! The last kernel of the radix sort, which sorts each bucket on chip or leaves it to the merge sort.

use super::tuning::FinishShape;
use super::{Bucket, Buckets, marks};
use crate::block::{Range, Route};
use crate::entry::Run;
use crate::merge_sort::TileList;
use crate::order::RadixOrder;
use crate::simt::thread::{block_dim, block_idx};
use crate::simt::warp::{lane_id, warp_id};
use crate::thread::{Shaped, Tag};

/// Sorts each bucket that fits, and lists the tiles of the others. Each has a block with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FinishBuckets {
    /// The arrays.
    pub route: Route,
    /// The buckets.
    pub buckets: Buckets,
    /// Where long and crowded buckets go.
    pub tiles: TileList,
    /// Whether the input is the output, so that a bucket of ties needs no work.
    pub in_place: u32,
}

impl FinishBuckets {
    /// Shared memory for a block.
    #[inline(always)]
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        marks::shared_bytes(threads, item_bytes)
    }

    /// Leaves the bucket to the merge sort.
    #[inline(always)]
    unsafe fn hand_over(&self, bucket: &Bucket) {
        if warp_id() == 0 {
            let range = Range { start: bucket.start, len: if lane_id() == 0 { bucket.len } else { 0 } };
            // SAFETY: all lanes are here.
            unsafe { self.tiles.append(range, bucket.low == bucket.high) };
        }
    }
}

impl<O: RadixOrder, T: Tag> Run<O, T> for FinishBuckets {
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
            if !marks::sort::<O, T>(order, &self.route.hop(0, 0), &bucket) {
                self.hand_over(&bucket);
            }
        }
    }
}
