//! A comparator's digit: the number of splitters that come before an item.
//!
//! A splitter is a sampled key. If that key is frequent, the splitter also has its position in the bucket, which breaks
//! ties with the items. So the key's copies spread over several digits, and stay in order.

use crate::order::{Comparator, Custom, DeviceOrder};
use crate::radix::{
    DIGITS_PER_WORD, Digit, FAN, HeldKeys, Level, NO_POSITION, Sample, SplitterRoom, Splitting, TileInBucket, node_of,
    rank_of,
};
use crate::simt::thread::{sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Shared, opaque};
use crate::thread::Shaped;

/// The keys that a thread searches for together.
const BATCH: usize = DIGITS_PER_WORD as usize;

impl<K: Copy, C: Comparator<K>> Splitting for Custom<K, C> {
    type Splitters = Self;
    type DigitBits = u32;
    /// Whether any splitter's position may come before an item of the tile.
    type Loaded = bool;

    #[inline(always)]
    fn splitters(&self) -> Self {
        *self
    }

    #[inline(always)]
    fn as_splitter(&self, key: K) -> K {
        key
    }

    #[inline(always)]
    unsafe fn fit_digit(&self, sample: Sample<Self>) -> u32 {
        let fan = sample.split_fan;
        // SAFETY: all threads of the block call this with the same fan-out. The barrier separates the drawing, which
        // reads the locator's table, from the sort that overwrites it.
        unsafe {
            sample.write_digit(Digit::<u32>::by_splitters(fan, sample.first_splitter()));
            if fan > 1 {
                let keys = sample.draw();
                sync_threads();
                sample.write_splitters(self, &keys, fan);
            }
        }
        fan
    }

    #[inline(always)]
    unsafe fn load_digit(level: &Level, tile: TileInBucket, room: Shared<SplitterRoom>) -> bool {
        // SAFETY: an earlier launch wrote the splitters. The block has at least 256 threads, and all reach the barrier,
        // which separates the writing of the tree from the searches.
        unsafe { sync_threads_or(Tree::<K>::new(room, tile).load(level, tile)) }
    }

    #[inline(always)]
    unsafe fn find_digits<S: Shaped>(
        &self,
        needs_positions: bool,
        tile: TileInBucket,
        room: Shared<SplitterRoom>,
        held: &mut HeldKeys<K, S>,
    ) {
        let tree = Tree::<K>::new(room, tile);
        // SAFETY: the barrier in `load_digit` follows the writing of the tree, and a search stays within its levels.
        unsafe {
            if tree.fan == 1 {
                return;
            }
            if !needs_positions {
                return held.find_digits(|_, keys| tree.search(|node, index| self.is_less(&node.load(), &keys[index])));
            }
            held.find_digits(|first_step, keys| {
                tree.search(|node, index| {
                    let position = tile.position + tile.first_slot + (first_step + index as u32) * WARP;
                    let is_later = position > tree.positions.at(node.index_from(tree.keys)).load();
                    // One comparison serves both cases. A splitter comes before a later item unless the item is less,
                    // and before any other only if the splitter is less.
                    let (first, second) =
                        if is_later { (keys[index], node.load()) } else { (node.load(), keys[index]) };
                    self.is_less(&first, &second) != is_later
                })
            });
        }
    }
}

/// A bucket's splitters in shared memory, each at its [`node_of`].
#[derive(Clone, Copy)]
struct Tree<K> {
    keys: Shared<K>,
    positions: Shared<u32>,
    /// The fan-out: one more than the number of splitters.
    fan: u32,
    levels: u32,
}

impl<K: Copy> Tree<K> {
    #[inline(always)]
    fn new(room: Shared<SplitterRoom>, TileInBucket { fan, .. }: TileInBucket) -> Self {
        Self { keys: room.cast(), positions: SplitterRoom::slots(room), fan: fan.values, levels: fan.levels() }
    }

    /// Each of the first threads fills one node. Spare nodes repeat the last splitter. Returns whether the position of
    /// this thread's splitter is before the tile's end, so that it may break a tie.
    ///
    /// # Safety
    /// The block has at least [`FAN`] threads, and an earlier launch wrote the splitters.
    #[inline(always)]
    unsafe fn load(self, level: &Level, tile: TileInBucket) -> bool {
        let rank = thread_idx();
        let mut position = NO_POSITION;
        if rank + 1 < FAN.min(1 << self.levels) {
            let splitter = level.splitter::<K>(tile.fan.first_splitter, rank.min(self.fan - 2));
            // SAFETY: an earlier launch wrote the splitter, and each node has one thread.
            unsafe {
                position = splitter.1.load();
                self.keys.at(node_of(rank, self.levels)).store(splitter.0.load());
                self.positions.at(node_of(rank, self.levels)).store(position);
            }
        }
        position < tile.position + tile.len
    }

    /// The digits of a batch of keys. `is_before` says whether a node comes before the key with some index in the
    /// batch. The loop over the levels is not unrolled, since each inlined copy of a comparator lengthens its user's
    /// build.
    #[inline(always)]
    fn search(self, is_before: impl Fn(Shared<K>, usize) -> bool) -> [u32; BATCH] {
        let mut paths = [self.keys; BATCH];
        let mut level_start = 1;
        while level_start < 1 << self.levels {
            for index in 0..BATCH {
                let node = paths[index].at(level_start);
                paths[index] = if is_before(node, index) { node } else { paths[index] };
            }
            level_start = opaque(2 * level_start);
        }
        let digit = |index: usize| rank_of(paths[index].index_from(self.keys), self.levels).min(self.fan - 1);
        [digit(0), digit(1), digit(2), digit(3)]
    }
}
