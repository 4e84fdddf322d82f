//! Puts a bucket's marks in order, in shared memory. Where each bin has few, neighbours swap. Where keys repeat or
//! cluster, a bin can have any number, and the block merges them instead.

use super::mark::Mark;
use super::tuning::finish_shape;
use crate::group::{Group, group_merge_sort};
use crate::order::{DeviceOrder, Integer, RadixOrder};
use crate::simt::thread::{block_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Shared, opaque, zeroed};
use crate::thread::{Count, Shape, Shaped, Tag, Tile};

/// Marks for each thread.
pub const ITEMS: usize = finish_shape(0).most() as usize;

/// With this many items in a bin, merging is faster than swapping.
pub const CROWDED: u32 = 31;

/// A thread that merges has room for one more, since an odd number keeps neighbours on different banks.
struct MergeShare;

impl Shaped for MergeShare {
    const SHAPE: Shape = Shape::new(&[ITEMS as u32 + 1], 0);
    const SPECIALISES: bool = true;
}

/// A merge may touch this many slots after the last, among the marks and in the tile.
pub const SPARE_SLOTS: u32 = 16;

/// The marks of a bucket, and the items that they stand for.
///
/// # Safety
/// For every method: the whole block calls it, after a barrier, and it ends with one.
pub struct Marks<'a, O: RadixOrder, T> {
    pub order: &'a O,
    pub tile: Tile<O::Key, T>,
    /// There is a spare word before these.
    pub marks: Shared<Mark>,
    /// The number of items.
    pub len: u32,
}

impl<O: RadixOrder, T: Tag> Marks<'_, O, T> {
    /// Whether any of the warp's slots has an item. Then all of them have marks.
    #[inline(always)]
    pub fn warp_has_items(&self) -> bool {
        warp_id() * WARP * (ITEMS as u32) < self.len
    }

    /// The thread's own consecutive marks, as words.
    #[inline(always)]
    pub fn mine(&self) -> Shared<[u32; ITEMS]> {
        self.marks.cast().at(opaque(thread_idx()))
    }

    #[inline(always)]
    unsafe fn code(&self, mark: Mark) -> O::Code {
        // SAFETY: the caller's mark is that of an item.
        self.order.code(&unsafe { self.tile.at(mark.slot()).load_head() })
    }

    /// Sorts marks that are in order by bin, with at most `fullest` in each. Each warp sorts its own, and then the bin
    /// that it may share with the warp before.
    #[inline(always)]
    pub unsafe fn sort_within_bins(&self, fullest: u32) {
        // SAFETY: the type's rule. Warps branch as one, and a bin reaches less than 32 words past a warp's first.
        unsafe {
            if self.warp_has_items() {
                self.mine().store(swap_neighbours(self.mine().load(), fullest));
            }
            sync_threads();
            if self.warp_has_items() && warp_id() > 0 {
                let around_start = self.marks.at(warp_id() * WARP * ITEMS as u32 - WARP);
                let pair = around_start.cast::<[u32; 2]>().at(lane_id());
                pair.store(swap_neighbours(pair.load(), fullest));
            }
            sync_threads();
        }
    }

    /// After [`Self::sort_within_bins`]: sorts each run of marks that agree, by their keys. The thread with a run's first
    /// mark does that. Runs are rare and short, so it inserts them one by one.
    #[inline(always)]
    pub unsafe fn sort_runs_that_agree(&self) {
        /// The lengths of a thread's runs share a word, with this many bits each.
        const LENGTH_BITS: u32 = CROWDED.ilog2() + 1;
        let first = self.marks.at(opaque(thread_idx()) * ITEMS as u32);
        // SAFETY: the type's rule. A run ends at a spare word at the latest, and is measured before any changes.
        unsafe {
            let mut starts = if self.warp_has_items() { self.run_starts(first) } else { 0 };
            let mut lengths = 0;
            let mut unmeasured = starts;
            while unmeasured != 0 {
                let run = first.at(unmeasured.ilog2());
                let mut len = 2;
                while run.load().agrees_with(run.at(len).load()) {
                    len += 1;
                }
                unmeasured ^= 1 << unmeasured.ilog2();
                lengths = lengths << LENGTH_BITS | len;
            }
            if !sync_threads_or(starts != 0) {
                return;
            }

            while starts != 0 {
                self.insertion_sort(first.at(starts.trailing_zeros()), lengths % (1 << LENGTH_BITS));
                starts &= starts - 1;
                lengths >>= LENGTH_BITS;
            }
            sync_threads();
        }
    }

    /// Bit `n` is set if a run of marks that agree starts `n` after the thread's `first`.
    #[inline(always)]
    unsafe fn run_starts(&self, first: Shared<Mark>) -> u32 {
        // SAFETY: the warp has items, so there is a mark or a spare word on each side of the thread's.
        let before = unsafe { first.at(u32::MAX).load() };
        // SAFETY: the same.
        let mine = unsafe { self.mine().load() };
        // SAFETY: the same.
        let after = unsafe { first.at(ITEMS as u32).load() };
        let mut agrees_with_next = 0;
        for index in 0..ITEMS {
            let next = if index + 1 < ITEMS { Mark(mine[index + 1]) } else { after };
            agrees_with_next |= u32::from(Mark(mine[index]).agrees_with(next)) << index;
        }
        agrees_with_next & !(agrees_with_next << 1 | u32::from(before.agrees_with(Mark(mine[0]))))
    }

    #[inline(always)]
    unsafe fn insertion_sort(&self, run: Shared<Mark>, len: u32) {
        // SAFETY: only this thread touches the run.
        unsafe {
            for inserted in 1..len {
                let mark = run.at(inserted).load();
                let mut hole = inserted;
                while hole > 0 && self.code(mark) < self.code(run.at(hole - 1).load()) {
                    run.at(hole).store(run.at(hole - 1).load());
                    hole -= 1;
                }
                run.at(hole).store(mark);
            }
        }
    }

    /// Sorts marks that are in any order, however many share a bin. Merging the marks is enough for repeated keys. Where
    /// different keys `may_agree`, and some do, it merges the items instead, which is slower. Unless
    /// `ties_show`, repeated keys are mostly in order already.
    #[inline(always)]
    pub unsafe fn merge_sort(&self, may_agree: bool, ties_show: bool) {
        // SAFETY: the type's rule. The items are still in the order of the input.
        unsafe {
            if !ties_show && !sync_threads_or(self.sees_a_descent()) {
                return;
            }
            let mut needs_keys = may_agree && sync_threads_or(self.sees_keys_that_agree());
            if !needs_keys {
                merge_all::<_, ()>(&Integer::<u32>::ASCENDING, self.marks.cast(), self.len);
                needs_keys = may_agree && sync_threads_or(self.sees_a_descent());
            }
            if needs_keys {
                (0..ITEMS as u32)
                    .map(|step| step * block_dim() + thread_idx())
                    .for_each(|slot| self.marks.at(slot).store(Mark(slot)));
                merge_all(self.order, self.tile, self.len);
            }
        }
    }

    /// Whether one pair of neighbours for this thread has different keys, but marks that agree.
    #[inline(always)]
    unsafe fn sees_keys_that_agree(&self) -> bool {
        let first = self.marks.at(thread_idx() * MergeShare::SHAPE.most());
        // SAFETY: the keys are only looked up if both are marks of items.
        thread_idx() * MergeShare::SHAPE.most() + 1 < self.len
            && unsafe {
                let [a, b] = [first.load(), first.at(1).load()];
                a.agrees_with(b) && self.code(a) != self.code(b)
            }
    }

    /// Whether any of this thread's share of neighbours is out of order.
    #[inline(always)]
    unsafe fn sees_a_descent(&self) -> bool {
        let mut descends = false;
        let mut index = thread_idx() + 1;
        while index < self.len {
            // SAFETY: both are marks of items.
            descends |= unsafe { self.code(self.marks.at(index).load()) < self.code(self.marks.at(index - 1).load()) };
            index += block_dim();
        }
        descends
    }
}

/// Merges the first `len` items of a tile, which has [`SPARE_SLOTS`] after them. It ends with a barrier.
#[inline(always)]
unsafe fn merge_all<O: DeviceOrder, T: Tag>(order: &O, tile: Tile<O::Key, T>, len: u32) {
    // SAFETY: the whole block is here, after a barrier. Zero bits are a valid key, and the order is built in.
    unsafe {
        if thread_idx() < SPARE_SLOTS {
            tile.at(len + thread_idx()).store(zeroed());
        }
        sync_threads();
        group_merge_sort(order, Group::of_block(), tile, len, Count::<MergeShare>::most(), true);
    }
}

/// Odd-even transposition over the words of a whole warp, `N` in each lane. It sorts every run of up to `rounds` words
/// that is in order with all words outside it.
#[inline(always)]
unsafe fn swap_neighbours<const N: usize>(mut words: [u32; N], rounds: u32) -> [u32; N] {
    let order_pairs = |words: &mut [u32; N], first: usize| {
        for pair in 0..(N - first) / 2 {
            let a = words[first + 2 * pair];
            let b = words[first + 2 * pair + 1];
            words[first + 2 * pair] = a.min(b);
            words[first + 2 * pair + 1] = a.max(b);
        }
    };
    for _ in 0..rounds.div_ceil(2) {
        order_pairs(&mut words, 0);
        // SAFETY: all lanes loop alike.
        let below = unsafe { warp::shuffle(words[N - 1], lane_id().wrapping_sub(1)) };
        // SAFETY: the same.
        let above = unsafe { warp::shuffle(words[0], lane_id() + 1) };
        order_pairs(&mut words, 1);
        words[0] = if lane_id() > 0 { words[0].max(below) } else { words[0] };
        words[N - 1] = if lane_id() < WARP - 1 { words[N - 1].min(above) } else { words[N - 1] };
    }
    words
}
