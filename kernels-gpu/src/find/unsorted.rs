//! Bounds of needles in any order. The cost is cache misses, so the search descends a static B-tree, the *index*. Its
//! root is a sample in shared memory, its inner levels are samples in scratch, and its leaves are the haystack itself.
//! A node is usually 64 bytes, which a group of lanes reads in one access. With nodes of 2 keys, and the needle 14:
//!
//! ```text
//! top sample                      16                        40     rank 0
//! level 1            8            16           27           40     rank 1, from the node (8, 16)
//! level 0        3   8      11    16     21    27     33    40     rank 3, from the node (11, 16)
//! haystack     1 3 4 8    9 11 15 16  20 21 25 27  30 33 38 40     rank 6, from the node (15, 16)
//! ```
//!
//! With very many needles, an earlier launch searches for 32 of them, the *probes*. If their bounds all lie in one
//! short *hot range*, no index is built, and the sample in shared memory covers that range instead.

use core::marker::PhantomData;

use super::query::{Needle, Sample};
use super::window::Window;
use super::{Query, registers};
use crate::access::{Arguments, Uses};
use crate::block::{Length, Range, sample_place};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::thread::{self, sync_threads};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Address, Global, Shared, clock, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// The index: levels of samples in scratch, coarsest first. A level has the last key of each whole span of the
/// haystack.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct SampleTree {
    /// The samples.
    pub samples: Address,
    /// The number of levels, which may be zero.
    pub levels: u32,
    /// The finest level's spans have `2^leaf_log` keys...
    pub leaf_log: u32,
    /// ...and each coarser level's are `2^node_log` times as long.
    pub node_log: u32,
    /// The spans of the top sample, in shared memory, have `2^top_shift` keys.
    pub top_shift: u32,
    /// The bounds of the [`Self::PROBES`] probes, or null.
    pub probes: Global<u64>,
}

impl SampleTree {
    /// The number of probes: one for each lane.
    pub const PROBES: u32 = WARP;
    /// The longest hot range. A sample of a range this short leaves only a few steps in global memory.
    const MOST_HOT_LEN: u64 = 1 << 17;

    /// The hot range in a haystack of `len` keys, if there is one. It has a margin on each side for needles that lie
    /// just outside the probes.
    ///
    /// # Safety
    /// All lanes call this, after the kernel that wrote the probes.
    #[inline(always)]
    unsafe fn hot_range(&self, len: u64) -> Option<Range> {
        if self.probes.is_null() {
            return None;
        }
        // SAFETY: an earlier launch wrote a probe for each lane, and all lanes reduce.
        let (low, high) = unsafe {
            let probe = self.probes.near(lane_id()).load();
            (warp::reduce(probe, WARP, u64::min), warp::reduce(probe, WARP, u64::max))
        };
        let start = low.saturating_sub((high - low) / 4 + 64);
        let end = len.min(high + (high - low) / 4 + 64);
        (high - low <= Self::MOST_HOT_LEN).then_some(Range { start, len: end - start })
    }

    /// Adapts an index that was planned for `capacity` keys to the `len` keys that a count on the device leaves. The
    /// top sample gets denser, and replaces the levels that are no finer than it.
    #[inline(always)]
    fn fitted(&self, capacity: u64, len: u64) -> Self {
        if len == capacity {
            return *self;
        }
        let top_shift = super::halvings(len, capacity >> self.top_shift);
        let levels = self.levels.min(top_shift.saturating_sub(self.leaf_log).div_ceil(self.node_log.max(1)));
        Self { levels, top_shift, ..*self }
    }

    /// The base-2 logarithm of the keys in a node. A node aims at 64 bytes, which memory delivers at once.
    pub const fn node_log(key_bytes: usize) -> u32 {
        match key_bytes {
            ..=4 => 4,
            5..=8 => 3,
            9..=16 => 2,
            _ => 1,
        }
    }

    /// The base-2 logarithm of the keys in a span of `level`. Level 0 is the finest.
    #[inline(always)]
    pub fn shift(&self, level: u32) -> u32 {
        self.leaf_log + level * self.node_log
    }

    /// The samples that `level` has room for, in a haystack of `len` keys: whole nodes, so that every node is aligned.
    #[inline(always)]
    pub fn room(&self, level: u32, len: u64) -> u64 {
        ((len >> self.shift(level + 1)) + 1) << self.node_log
    }
}

/// Fills a [`SampleTree`]. Each sampled key is read once, and written to every level that has it.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BuildIndex {
    /// The sorted keys.
    pub haystack: Address,
    /// Their number.
    pub len: Length,
    /// What to fill.
    pub index: SampleTree,
}

impl Arguments for BuildIndex {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.haystack)
            .reads(&mut self.len)
            .reads(&mut self.index.probes)
            .writes(&mut self.index.samples);
    }
}

impl<O: DeviceOrder> KernelBody<O, ()> for BuildIndex {
    const REGISTERS: u32 = registers(size_of::<O::Key>());

    #[inline(always)]
    unsafe fn run(&self, _: &O) {
        // SAFETY: no kernel of a search writes the count.
        let len = unsafe { self.len.get() };
        let index = self.index.fitted(self.len.most, len);
        // SAFETY: all lanes call this, and an earlier launch wrote any probes.
        if unsafe { index.hot_range(len) }.is_some() {
            return;
        }
        // SAFETY: each sample is the last key of a whole span, and so lies below `len`. It has one writer in each
        // level.
        thread::for_each_index(len >> index.leaf_log, |sample| unsafe {
            let end = (sample + 1) << index.leaf_log;
            let key = self.haystack.cast::<O::Stored>().at(end - 1).load();
            let mut samples = index.samples.cast();
            for level in (0..index.levels).rev() {
                if end & ((1 << index.shift(level)) - 1) == 0 {
                    samples.at((end >> index.shift(level)) - 1).store(key);
                }
                samples = samples.at(index.room(level, len));
            }
        });
    }
}

/// Answers a query whose needles are in any order. A block needs shared memory for the top sample.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Search {
    /// The arrays.
    pub query: Query,
    /// The top sample, and the levels between that and the haystack.
    pub index: SampleTree,
    /// Needle `i` of the query is item `i * needle_stride` of its array...
    pub needle_stride: u32,
    /// ...or, if this isn't zero, a random one of the `needle_stride` items from there.
    pub is_probing: u32,
    /// A level with more keys than this can't stay in the cache, so it is read with a hint to evict it first.
    pub cached_len: u64,
}

impl Arguments for Search {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.query.declare(uses);
        uses.reads(&mut self.index.samples).reads(&mut self.index.probes);
    }
}

impl<O: DeviceOrder> KernelBody<O, ()> for Search {
    const REGISTERS: u32 = if size_of::<O::Key>() <= 32 { 64 } else { 255 };

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: all threads call this, and the branch is uniform across the grid.
        unsafe {
            let mut query = self.query.in_use();
            query.count = query.count.div_ceil(self.needle_stride.max(1).into()).min(self.query.count);
            let search = Self { query, index: self.index.fitted(self.query.len, query.len), ..*self };
            if query.upper != 0 { search.search(order, true) } else { search.search(order, false) }
        }
    }
}

impl Search {
    #[inline(always)]
    unsafe fn search<O: DeviceOrder>(&self, order: &O, upper: bool) {
        let query = &self.query;
        let haystack = query.haystack.cast::<O::Stored>();
        // SAFETY: the first branch is uniform across the block, and the loop across each warp: lanes past the end
        // search too, but don't write. The barrier separates the loading of the top sample from the searches.
        unsafe {
            if let Some(hot) = self.index.hot_range(query.len) {
                return self.search_hot_range(order, upper, hot);
            }
            let top = self.load_top(order);
            sync_threads();

            // Each warp takes consecutive needles, so that it notices if they are in order.
            let share = query.count.div_ceil(thread::count()) * u64::from(WARP);
            let first = thread::index() / u64::from(WARP) * share;
            let end = query.count.min(first + share);
            let mut answer = first + u64::from(lane_id());
            let mut window = Window::NONE;
            while answer - u64::from(lane_id()) < end {
                let needle = query.needle(order, self.item_for(answer), upper);
                let rank = match window.search(needle, haystack, query.len) {
                    Some(rank) => rank,
                    None => self.descend(needle, top.ranks(&[needle])[0].into()),
                };
                window = Window::around(rank, query.len);
                if answer < end {
                    query.answer(answer, needle, rank, query.len, |index| order.encode(haystack.at(index).load()));
                }
                answer += u64::from(WARP);
            }
        }
    }

    /// The coarsest level, which with no index is the haystack.
    #[inline(always)]
    fn coarsest<Stored>(&self) -> Global<Stored> {
        if self.index.levels == 0 { self.query.haystack.cast() } else { self.index.samples.cast() }
    }

    /// Samples the coarsest level into shared memory. All threads of the block call this.
    #[inline(always)]
    unsafe fn load_top<O: DeviceOrder>(&self, order: &O) -> Sample<O::Key> {
        let index = &self.index;
        let coarsest_shift = if index.levels == 0 { 0 } else { index.shift(index.levels - 1) };
        let samples = (self.query.len >> index.top_shift) as u32;
        // SAFETY: a level with spans of `2^shift` keys has `len >> shift` samples, and the launch has shared memory for
        // the top sample.
        unsafe { Sample::load(order, self.coarsest(), index.top_shift - coarsest_shift, samples, Shared::start()) }
    }

    /// The index in the needles' array for output `answer`. Lanes past the end repeat the final needle.
    #[inline(always)]
    fn item_for(&self, answer: u64) -> u64 {
        let item = answer.min(self.query.count - 1) * u64::from(self.needle_stride);
        if self.is_probing == 0 {
            return item;
        }
        // The probes affect only the speed, so the clock may seed their positions. Then no periodic input can fool them
        // on every call.
        item + sample_place(self.needle_stride.into(), 1, 0, clock().wrapping_add(answer as u32))
    }

    /// Descends the index from a `rank` in the top sample to the rank in the haystack. All lanes call this.
    #[inline(always)]
    unsafe fn descend<O: DeviceOrder>(&self, needle: Needle<O>, mut rank: u64) -> u64 {
        let Self { query, index, .. } = self;
        let mut shift = index.top_shift;
        let mut samples = self.coarsest();
        for level in (0..index.levels + 1).rev() {
            let keys = if level > 0 { samples } else { query.haystack.cast() };
            let finer = if level > 0 { index.shift(level - 1) } else { 0 };
            // SAFETY: the loop is uniform across the warp, and a rank never exceeds its level's length, whatever the
            // order answers.
            rank =
                unsafe { refine_cooperatively(needle, keys, query.len >> finer, rank, shift - finer, self.cached_len) };
            shift = finer;
            samples = samples.at(index.room(level.max(1) - 1, query.len));
        }
        rank
    }

    /// The search without an index, with a sample of the hot range. A needle that may lie outside that range does a
    /// plain binary search of the whole haystack. It contains one barrier.
    #[inline(always)]
    unsafe fn search_hot_range<O: DeviceOrder>(&self, order: &O, upper: bool, hot: Range) {
        let query = &self.query;
        let haystack = self.query.haystack.cast::<O::Stored>();
        let keys = haystack.at(hot.start);
        let shift = super::halvings(hot.len, query.len >> self.index.top_shift);
        let samples = (hot.len >> shift) as u32;
        // SAFETY: the range lies inside the haystack, and its sample is no larger than the top sample. All threads of
        // the block reach the barrier, which separates the loading of the sample from the searches.
        unsafe {
            let sample = Sample::load(order, keys, shift, samples, Shared::start());
            sync_threads();
            thread::for_each_index(query.count, |answer| {
                let needle = query.needle(order, answer, upper);
                let [rank] = sample.ranks(&[needle]);
                let position = if (rank > 0 || hot.start == 0) && (rank < samples || hot.start + hot.len == query.len) {
                    hot.start + needle.refine(keys, hot.len, u64::from(rank) << shift, shift, 0)
                } else {
                    needle.refine(haystack, query.len, 0, u64::BITS - query.len.leading_zeros(), 0)
                };
                query.answer(answer, needle, position, query.len, |index| order.encode(haystack.at(index).load()));
            });
        }
    }
}

/// The lanes in a group that reads a node: one for each key, or 1 if keys are too large to shuffle.
struct Node<K>(PhantomData<K>);

impl<K> Shaped for Node<K> {
    const SHAPE: Shape =
        Shape::new(&[if size_of::<K>() <= 32 { 1 << SampleTree::node_log(size_of::<K>()) } else { 1 }], 0);
}

/// Turns a `rank` in the next coarser level, which has one key in `2^steps`, into the rank in `keys[..len]`.
///
/// Each lane narrows its search to one node. Then a group of lanes reads each member's node in one coalesced access,
/// and a ballot counts the keys before that member's needle. A load whose lanes all go to different cache lines costs
/// as much as 32 loads, so this beats a binary search of the node in each lane.
///
/// # Safety
/// `keys[..len]` is in bounds, and `rank << steps` is at most `len`. All lanes call this with the same `keys`, `len`
/// and `steps`.
#[inline(always)]
unsafe fn refine_cooperatively<O: DeviceOrder>(
    needle: Needle<O>,
    keys: Global<O::Stored>,
    len: u64,
    rank: u64,
    steps: u32,
    cached_len: u64,
) -> u64 {
    let width = Count::<Node<O::Key>>::most();
    let last_steps = const { Node::<O::Key>::SHAPE.most().ilog2() }.min(steps);
    // SAFETY: the branches are uniform across the warp. `start` is clamped so that `width` keys from it are in bounds,
    // and so the result is at most `len`.
    unsafe {
        if last_steps == 0 || len > u32::MAX.into() || len < width.get().into() {
            return needle.refine(keys, len, rank << steps, steps, 0);
        }
        // Any `width` keys that cover the node will do, so a partial node at the end moves back.
        let start = (needle.refine(keys, len, rank << steps, steps, last_steps) as u32).min(len as u32 - width.get());
        let member = opaque(lane_id()) % width.get();
        let leader = lane_id() / width.get() * width.get();
        let node = |owner: u32| keys.near(member).near(warp::shuffle_within(start, width.get(), owner));
        let loaded = if len > cached_len {
            Registers::from_fn(width, |owner| node(owner).load_once())
        } else {
            Registers::from_fn(width, |owner| node(owner).load())
        };
        let mut votes = 0;
        width.for_each(|owner| {
            let theirs = Needle { key: warp::shuffle_within(needle.key, width.get(), owner), ..needle };
            let ballot = warp::ballot(theirs.follows(&needle.order.encode(loaded.get(owner))));
            votes = if owner == member { ballot } else { votes };
        });
        // `votes` is the ballot about this lane's needle, in which this lane's group has the bits from `leader` on.
        (start + (votes >> leader & ((1 << width.get()) - 1)).count_ones()).into()
    }
}
