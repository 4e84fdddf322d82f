//! Sorts buckets that are too long for a block, which only an unlucky sample makes.
//!
//! The block sorts one *part* at a time: as many items as it can hold. It then reads all other items of the bucket.
//! Each finds its rank in the sorted part by binary search, and is counted at that rank. A prefix sum of those counts
//! tells each item of the part how many others come before it, and so its position in the output. This needs no
//! scratch, but a bucket of k parts is read k times.

use super::bins::{self, Bins};
use super::level::{Child, Runs};
use crate::block::Hop;
use crate::order::RadixOrder;
use crate::simt::thread::{block_dim, sync_threads};
use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::thread::{Registers, Tag, partition_point};

/// Moves the tile's items into their sorted order, and replaces each slot's mark with the number of the bucket's other
/// items that sort before that slot. It ends with a barrier.
///
/// # Safety
/// All threads of the block call this, after a barrier. The marks are in order, and the gather's map is still that of
/// the part.
#[inline(always)]
pub unsafe fn count_others<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, hop: &Hop, child: Child, runs: Runs) {
    let span = bins.span();
    let keys = hop.from.keys.cast::<O::Stored>().at(child.origin);
    // SAFETY: the child's runs exist, and only ranks below the length are counted. All threads reach the barriers,
    // which separate the reading of the tile from its writing, and the counting from the clearing and the prefix sum.
    unsafe {
        let mut items = Registers::zeroed();
        if bins.warp_has_items() {
            items.fill(bins.steps(), |step| bins.tile().at(bins::marks().at(span.slot(step)).load().slot()).item());
        }
        sync_threads();
        if bins.warp_has_items() {
            bins.steps().for_each(|step| bins.tile().at(span.slot(step)).put(items.get(step)));
        }
        bins.clear();
        sync_threads();

        // The part is the items with offsets in `first..=last`. Offsets rise with positions, so they also break ties.
        let [first, last] = bins::gather().ends().cast::<[u32; 2]>().load();
        let mut tile = warp_id();
        while tile < child.tiles() {
            let run = runs.get(tile);
            let mut index = lane_id();
            while index < run.len {
                let offset = run.offset + index;
                if offset < first || offset > last {
                    let code = bins.order.code(&bins.order.encode(keys.near(offset).load()));
                    let is_before = |slot| bins.code(slot) < code || offset > last && bins.code(slot) == code;
                    let rank = partition_point(0, bins.len, is_before);
                    if rank < bins.len {
                        bins::counter(rank).increment();
                    }
                }
                index += WARP;
            }
            tile += block_dim() / WARP;
        }
        sync_threads();
        bins.sum_counters(true);
    }
}
