//! A group's merge sort of a tile in shared memory, like CUB's block and warp merge sorts, but with the width and the
//! items per thread chosen at run time.
//!
//! Each thread sorts its own `count` slots, and then runs merge in pairs until one is left. With 4 threads of 2 items:
//!
//! ```text
//! loaded         5 2 | 7 1 | 4 8 | 6 3
//! thread sort    2 5 | 1 7 | 4 8 | 3 6
//! level 1        1 2   5 7 | 3 4   6 8
//! level 2        1 2   3 4   5 6   7 8
//! ```

use super::Group;
use crate::order::{DeviceOrder, Ordinary};
use crate::simt::opaque;
use crate::simt::thread::{sync_threads_or, thread_idx};
use crate::thread::{Count, Registers, Runs, Shaped, Tag, Tile, sort_share};

/// Shared memory for a tile in which each of `threads` threads has `items` slots. A merge may read one slot more.
#[inline(always)]
pub const fn tile_bytes(threads: u32, items: u32, item_bytes: u32) -> u32 {
    (threads * items + 1) * item_bytes
}

/// Sorts `tile[..len]` stably, and ends with a barrier. `unusual` is from [`Group::finish_load`].
///
/// # Safety
/// As for [`Group::merge`], and a barrier follows the loading of the tile. `width * count` is at least `len`. The group
/// owns that many slots, or `len + count` if that is less. Those slots and the next one hold items of the input, and
/// only threads that share the group's barrier write to the next one.
#[inline(always)]
pub unsafe fn group_merge_sort<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    group: Group,
    tile: Tile<O::Key, T>,
    len: u32,
    count: Count<S>,
    unusual: bool,
) {
    // SAFETY: the group owns the loaded tile. `unusual` came from a vote, so all threads that share the barrier take
    // the same branch.
    unsafe {
        if O::HAS_UNUSUAL_KEYS && !unusual {
            sort(&Ordinary(order), group, tile, len, count)
        } else {
            sort(order, group, tile, len, count)
        }
    }
}

/// [`group_merge_sort`] by a whole block, which skips the sort if the tile is already in order.
///
/// # Safety
/// As for [`group_merge_sort`]. All threads of the block call this.
#[inline(always)]
pub unsafe fn sort_unless_sorted<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    tile: Tile<O::Key, T>,
    len: u32,
    count: Count<S>,
    unusual: bool,
) {
    let first = thread_idx() * count.get();
    // SAFETY: a barrier follows the loading, and each slot that is read is below `len`. The branch depends on a vote,
    // so it is uniform across the block.
    unsafe {
        let descends = |slot| order.is_less(&tile.at(slot).load_head(), &tile.at(slot - 1).load_head());
        // On unsorted input, `any` stops after a few items.
        if sync_threads_or((first + 1..len.min(first + count.get() + 1)).any(descends)) {
            let group = Group::with_rank(thread_idx(), len.div_ceil(count.get().max(1)));
            group_merge_sort(order, group, tile, len, count, unusual);
        }
    }
}

#[inline(always)]
unsafe fn sort<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    group: Group,
    tile: Tile<O::Key, T>,
    len: u32,
    count: Count<S>,
) {
    let first = opaque(group.rank) * count.get();
    let mine = tile.at(first);
    let has_items = first < len;
    // SAFETY: a thread writes only its own `count` slots, and barriers separate those writes from the merges that read
    // them. The number of levels depends only on `group.width`, which is the same in all threads that share the
    // barrier.
    unsafe {
        if has_items {
            sort_share(order, mine, count, count.get().min(len - first));
        }
        group.sync();

        // Runs of `threads` threads' items merge in pairs, until one is left.
        let mut threads = 1;
        let mut items = Registers::zeroed();
        while threads < group.width {
            let start = (group.rank & !(2 * threads - 1)) * count.get();
            let run = threads * count.get();
            let a_len = run.min(len.wrapping_sub(start));
            let b_len = run.min(len.wrapping_sub(start + a_len));
            let runs = Runs { a: tile.at(start), a_len, b: tile.at(start + a_len), b_len };
            group.merge(order, runs, has_items.then_some(first - start), count, &mut items);
            if has_items {
                count.for_each(|index| mine.at(index).put(items.get(index)));
            }
            group.sync();
            threads *= 2;
        }
    }
}
