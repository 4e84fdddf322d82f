//! Sorts the segments of a small job in one launch, with no binning.
//!
//! Each block takes some of the segments, and gives each as many consecutive threads as its items need. The segments
//! that fit the block at once are a *batch*, and are merge sorted side by side under the block's barrier. With 3 items
//! per thread and 8 threads:
//!
//! ```text
//! lengths     7      0   2   11         5
//! threads     0 1 2      3   4 5 6 7    0 1, in the next batch
//! ```

use super::SmallJob;
use super::tuning::{PackedShape, packed_shape};
use crate::access::{Arguments, Uses};
use crate::block::{Link, Moves, Range, Route, block_reduce, load_tile, store_tile, sums};
use crate::entry::KernelBody;
use crate::group::{Group, Seams, group_merge_sort, tile_bytes};
use crate::order::DeviceOrder;
use crate::shared_array;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id};
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Shaped, Tag, Tile, partition_point};

/// The most segments that a thread reads.
const MOST_EACH: usize = 8;

/// Shared memory starts with the room for each reduction and scan. Then come a [`ThreadItems`] for each thread, an
/// [`Entry`] for each of the block's segments, and the tile.
#[repr(C)]
struct SharedLayout {
    seams: Seams,
    for_verdict: [u64; WARP as usize],
    for_items: [u32; WARP as usize],
    for_threads: [u64; WARP as usize],
    for_batch: [[u32; 2]; WARP as usize],
}

/// One of the block's segments that is neither empty nor long.
#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    /// The total number of threads that earlier entries need.
    first_thread: u32,
    start: u32,
    len: u32,
}

/// The input range from which a thread fills its slots: from its first item to the end of its segment. An idle thread's
/// range is empty, but its `start` is still that of some item, for its spare slots to repeat.
#[derive(Clone, Copy)]
#[repr(C)]
struct ThreadItems {
    start: u32,
    len: u32,
}

/// Sorts the segments that fit a block, and lists the long ones for later launches. There are fewer than 2^32 items. A
/// block needs [`Self::shared_bytes`] of shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortPacked {
    /// The arrays.
    pub route: Route,
    /// The segments.
    pub small_job: SmallJob,
    /// The number of consecutive segments that each thread reads, up to [`Self::MOST_EACH`]. The grid must cover all
    /// segments.
    pub each: u32,
}

impl Arguments for SortPacked {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.route.declare(uses, Moves::WithinRanges, [(0, 0)]);
        self.small_job.declare(uses);
    }
}

impl SortPacked {
    /// The most segments that a thread reads.
    pub const MOST_EACH: u32 = MOST_EACH as u32;

    /// Shared memory for a block whose threads read `each` segments.
    pub const fn shared_bytes(threads: u32, each: u32, item_bytes: u32) -> u32 {
        tile_offset(threads, each) + tile_bytes(threads, packed_shape(item_bytes as usize).most(), item_bytes)
    }
}

#[inline(always)]
const fn entries_offset(threads: u32) -> u32 {
    size_of::<SharedLayout>() as u32 + threads * size_of::<ThreadItems>() as u32
}

#[inline(always)]
const fn tile_offset(threads: u32, each: u32) -> u32 {
    entries_offset(threads) + threads * each * size_of::<Entry>() as u32
}

#[inline(always)]
fn entry(index: u32) -> Shared<Entry> {
    Shared::at_offset(entries_offset(block_dim())).at(index)
}

impl<O: DeviceOrder, T: Tag> KernelBody<O, T> for SortPacked {
    const REGISTERS: u32 = PackedShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the branch and the loop depend on results of block-wide reductions, so they are uniform across the
        // block. No item is written unless all offsets are good.
        unsafe {
            let mine = self.read_segments();
            if !self.small_job.check_and_list_long(shared_array!(SharedLayout, for_verdict)) {
                return;
            }
            let (count, entries) = list_entries::<PackedShape<O, T>>(&mine);
            let mut next = 0;
            while next < entries {
                next = self.sort_batch::<O, T>(order, count, next, entries);
            }
        }
    }
}

impl SortPacked {
    /// Reads the thread's segments, of which long ones count as empty. Segments go to the blocks round-robin, `each` at
    /// a time. That balances the load, since neighbouring segments often have similar lengths.
    #[inline(always)]
    unsafe fn read_segments(&self) -> [ThreadItems; MOST_EACH] {
        let bounds = &self.small_job.check.bounds;
        let first = (u64::from(thread_idx()) * u64::from(grid_dim()) + u64::from(block_idx())) * u64::from(self.each);
        let mut mine = [ThreadItems { start: 0, len: 0 }; MOST_EACH];
        if first < bounds.count {
            let last = (bounds.count - first).min(self.each.into()) as u32 - 1;
            // SAFETY: the segments are clamped to the count.
            let offsets: [_; MOST_EACH] =
                unsafe { bounds.offsets(core::array::from_fn(|index| first + u64::from(last.min(index as u32)))) };
            for index in 0..MOST_EACH {
                let Range { start, len } = bounds.between(offsets[index].0, offsets[index].1);
                let is_mine = index as u32 <= last && len <= self.small_job.check.most_len.into();
                mine[index] = ThreadItems { start: start as u32, len: if is_mine { len as u32 } else { 0 } };
            }
        }
        mine
    }

    /// Sorts the batch that starts with the entry `first`, and returns the first entry of the next batch.
    #[inline(always)]
    unsafe fn sort_batch<O: DeviceOrder, T: Tag>(
        &self,
        order: &O,
        count: Count<PackedShape<O, T>>,
        first: u32,
        entries: u32,
    ) -> u32 {
        let hop = self.route.hop(0, 0);
        let tile = Tile::<O::Key, T>::at_offset(tile_offset(block_dim(), self.each));
        let shares = Shared::<ThreadItems>::after::<SharedLayout>();
        // SAFETY: all threads of the block call this, after the barrier that follows the writing of the entries. Every
        // slot gets an item of a checked segment, and each group has its own slots. Barriers separate the writing of
        // `shares` (the one in `block_reduce`), the load, the sort, the store and the next batch.
        unsafe {
            let Assignment { index, rank, len, width, share } = Assignment::find(count.get(), first, entries);
            shares.at(thread_idx()).store(share);
            let mine = if len > 0 { [width, index + 1] } else { [0; 2] };
            let greater = |a: [u32; 2], b: [u32; 2]| [a[0].max(b[0]), a[1].max(b[1])];
            let [widest, next] = block_reduce(mine, [0; 2], shared_array!(SharedLayout, for_batch), greater);

            // Loads and stores are warp-striped, whichever threads own the slots. A slot's owner is `slot / count`,
            // computed with an 18-bit fixed-point reciprocal, which is exact for slots below 2^14.
            let reciprocal = (1u32 << 18).div_ceil(count.get().max(1));
            let link = |first_slot: u32, step: u32| {
                let slot = first_slot + step * WARP;
                let owner = (slot * reciprocal) >> 18;
                let ThreadItems { start, len } = shares.at(owner).load();
                let nth = slot - owner * count.get();
                let offset = start + nth.min(len.max(1) - 1);
                Link { slot, valid: nth < len, position: offset.into(), offset, origin: 0 }
            };
            let first_slot = || opaque((thread_idx() - lane_id()) * count.get() + lane_id());

            let loader = first_slot();
            let source = |step| link(loader, step).source(&hop);
            let unusual = load_tile(order, hop.tag_is_value, tile, count, source, |step| loader + step * WARP);
            let unusual = Group::of_block().finish_load(order, tile, count, unusual);
            let group = Group::with_rank(rank, widest);
            group_merge_sort(order, group, tile.at((thread_idx() - rank) * count.get()), len, count, unusual);
            let storer = first_slot();
            store_tile(order, &hop, tile, count, |step| link(storer, step), |link, tag| hop.value_from(link, tag));
            sync_threads();
            next
        }
    }
}

/// Lists the block's segments in shared memory. Returns the items per thread, chosen so that one batch is likely to
/// hold them all, and the number of entries.
#[inline(always)]
unsafe fn list_entries<S: Shaped>(mine: &[ThreadItems; MOST_EACH]) -> (Count<S>, u32) {
    // A segment's last thread is half empty on average.
    let slots = |len: u32| if len > 0 { len + S::SHAPE.most() / 2 } else { 0 };
    let own_slots = (0..MOST_EACH).map(|index| slots(mine[index].len)).sum();
    // SAFETY: all threads of the block call this, and each reduction has its own room. The prefix sum gives each
    // segment its own entry, of at most `each` per thread, and the final barrier precedes any read.
    unsafe {
        let all_slots = block_reduce(own_slots, 0, shared_array!(SharedLayout, for_items), |a, b| a + b);
        let count = Count::<S>::covering(all_slots, block_dim());

        // One prefix sum counts both the entries, in the low word, and the threads that they need, in the high word.
        let needs = |len: u32| u64::from(len.div_ceil(count.get().max(1))) << 32 | u64::from(len > 0);
        let own_needs = (0..MOST_EACH).map(|index| needs(mine[index].len)).sum();
        let (mut before, total) = sums(own_needs, shared_array!(SharedLayout, for_threads));
        for index in 0..MOST_EACH {
            let ThreadItems { start, len } = mine[index];
            if len > 0 {
                entry(before as u32).store(Entry { first_thread: (before >> 32) as u32, start, len });
            }
            before += needs(len);
        }
        sync_threads();
        (count, total as u32)
    }
}

/// The segment that a thread helps to sort in a batch.
struct Assignment {
    /// The index of the segment's entry.
    index: u32,
    /// The thread's index in the segment's group.
    rank: u32,
    /// The number of threads in that group.
    width: u32,
    /// The segment's length, or zero if the thread is idle.
    len: u32,
    share: ThreadItems,
}

impl Assignment {
    /// This thread's assignment in the batch that starts with the entry `first`, with `items` items per thread. The
    /// thread is idle if it lies past the last segment, or if its segment doesn't fit in the rest of the block.
    #[inline(always)]
    unsafe fn find(items: u32, first: u32, entries: u32) -> Self {
        // SAFETY: a barrier follows the writing of the entries, and every index that is read is in `first..entries`.
        unsafe {
            let thread = entry(first).load_head::<u32>() + thread_idx();
            let end = entries.min(first + thread_idx() + 1);
            let index = partition_point(first + 1, end, |index| entry(index).load_head::<u32>() <= thread) - 1;
            let Entry { first_thread, start, len } = entry(index).load();
            let rank = thread - first_thread;
            let width = len.div_ceil(items.max(1));
            if rank >= width || thread_idx() - rank + width > block_dim() {
                return Self { index, rank: 0, width, len: 0, share: ThreadItems { start, len: 0 } };
            }
            Self {
                index,
                rank,
                width,
                len,
                share: ThreadItems { start: start + rank * items, len: len - rank * items },
            }
        }
    }
}
