//! Bounds of needles in any order. The cost is cache misses, so the search descends a tree of samples whose top is in
//! shared memory and whose nodes are single cache lines.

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

/// Levels of samples in scratch, coarsest first. A level holds the last key of each whole block of the haystack.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct SampleTree {
    /// The samples.
    pub samples: Address,
    /// The number of levels, which may be zero.
    pub levels: u32,
    /// The finest level's blocks have two to this power keys...
    pub leaf_log: u32,
    /// ...and each coarser level's are two to this power times as long.
    pub node_log: u32,
    /// Above them is a sample in shared memory, whose blocks have two to this power keys.
    pub top_shift: u32,
    /// The answers for [`Self::PROBES`] of the needles, or null.
    pub probes: Global<u64>,
}

impl SampleTree {
    /// Needles that are searched beforehand, to see whether all fall in one spot.
    pub const PROBES: u32 = WARP;
    /// A sample of so many keys leaves only a few steps.
    const SPOT_LEN: u64 = 1 << 17;

    /// If the probes fell in one spot of a haystack of `len` keys: that spot, with a margin. No index is built then.
    ///
    /// # Safety
    /// All lanes call this, after the kernel that wrote the probes.
    #[inline(always)]
    unsafe fn spot(&self, len: u64) -> Option<Range> {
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
        (high - low <= Self::SPOT_LEN).then_some(Range { start, len: end - start })
    }

    /// The index for the first `len` keys of the haystack that this was planned for, which has this `capacity`. It drops
    /// the levels that the top sample can then stand for.
    #[inline(always)]
    fn fitted(&self, capacity: u64, len: u64) -> Self {
        if len == capacity {
            return *self;
        }
        let top_shift = super::halvings(len, capacity >> self.top_shift);
        let levels = self.levels.min(top_shift.saturating_sub(self.leaf_log).div_ceil(self.node_log.max(1)));
        Self { levels, top_shift, ..*self }
    }

    /// A node has two to this power keys: the 64 bytes that memory delivers at once.
    pub const fn node_log(key_bytes: usize) -> u32 {
        match key_bytes {
            ..=4 => 4,
            5..=8 => 3,
            9..=16 => 2,
            _ => 1,
        }
    }

    /// The blocks of `level` have two to this power keys. Level 0 is the finest.
    #[inline(always)]
    pub fn shift(&self, level: u32) -> u32 {
        self.leaf_log + level * self.node_log
    }

    /// The room that `level` takes for a haystack of `len` keys: whole nodes, so that every node is aligned.
    #[inline(always)]
    pub fn room(&self, level: u32, len: u64) -> u64 {
        ((len >> self.shift(level + 1)) + 1) << self.node_log
    }
}

/// Fills an [`SampleTree`], reading each sample once.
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
        // SAFETY: a search only reads its counts.
        let len = unsafe { self.len.get() };
        let index = self.index.fitted(self.len.most, len);
        // SAFETY: all lanes are here.
        if unsafe { index.spot(len) }.is_some() {
            return;
        }
        // SAFETY: each sample ends a whole block of the haystack, and has one writer in each level that holds it.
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

/// Answers a query. A block needs shared memory for the top sample.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Search {
    /// The question.
    pub query: Query,
    /// The top sample, and the levels between that and the haystack.
    pub index: SampleTree,
    /// Needle `i` of the query is item `i * needle_stride` of its array...
    pub needle_stride: u32,
    /// ...or, if this isn't zero, any item of the stride from there.
    pub is_probing: u32,
    /// A level with more keys than this can't stay in the cache, and so shouldn't push others out.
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
        // SAFETY: all threads are here, and branch alike.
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
        // SAFETY: the whole block branches alike, and whole warps loop alike. The barrier follows the loading of the top
        // sample.
        unsafe {
            if let Some(spot) = self.index.spot(query.len) {
                return self.search_spot(order, upper, spot);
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

    /// Samples the coarsest level into shared memory. The whole block calls this.
    #[inline(always)]
    unsafe fn load_top<O: DeviceOrder>(&self, order: &O) -> Sample<O::Key> {
        let index = &self.index;
        let coarsest_shift = if index.levels == 0 { 0 } else { index.shift(index.levels - 1) };
        let samples = (self.query.len >> index.top_shift) as u32;
        // SAFETY: a level with blocks of `2^shift` keys has `len >> shift` samples.
        unsafe { Sample::load(order, self.coarsest(), index.top_shift - coarsest_shift, samples, Shared::start()) }
    }

    /// The needle that has this `answer`. Spare lanes repeat the last.
    #[inline(always)]
    fn item_for(&self, answer: u64) -> u64 {
        let item = answer.min(self.query.count - 1) * u64::from(self.needle_stride);
        if self.is_probing == 0 {
            return item;
        }
        // Probes only decide the time, so their places come from the clock, and no period can match them.
        item + sample_place(self.needle_stride.into(), 1, 0, clock().wrapping_add(answer as u32))
    }

    /// Turns a `rank` in the top sample into one in each finer level, and last in the haystack. All lanes call this.
    #[inline(always)]
    unsafe fn descend<O: DeviceOrder>(&self, needle: Needle<O>, mut rank: u64) -> u64 {
        let Self { query, index, .. } = self;
        let mut shift = index.top_shift;
        let mut samples = self.coarsest();
        for level in (0..index.levels + 1).rev() {
            let keys = if level > 0 { samples } else { query.haystack.cast() };
            let finer = if level > 0 { index.shift(level - 1) } else { 0 };
            // SAFETY: all lanes loop alike, and a rank never passes its level's length, whatever the order answers.
            rank = unsafe { refine_together(needle, keys, query.len >> finer, rank, shift - finer, self.cached_len) };
            shift = finer;
            samples = samples.at(index.room(level.max(1) - 1, query.len));
        }
        rank
    }

    /// Spends the sample on the spot where the needles are expected. One that lies elsewhere searches everything.
    #[inline(always)]
    unsafe fn search_spot<O: DeviceOrder>(&self, order: &O, upper: bool, spot: Range) {
        let query = &self.query;
        let haystack = self.query.haystack.cast::<O::Stored>();
        let keys = haystack.at(spot.start);
        let shift = super::halvings(spot.len, query.len >> self.index.top_shift);
        let samples = (spot.len >> shift) as u32;
        // SAFETY: the spot lies inside the haystack, and its sample is no larger than the top one. The barrier follows
        // its loading.
        unsafe {
            let sample = Sample::load(order, keys, shift, samples, Shared::start());
            sync_threads();
            thread::for_each_index(query.count, |answer| {
                let needle = query.needle(order, answer, upper);
                let [rank] = sample.ranks(&[needle]);
                let position =
                    if (rank > 0 || spot.start == 0) && (rank < samples || spot.start + spot.len == query.len) {
                        spot.start + needle.refine(keys, spot.len, u64::from(rank) << shift, shift, 0)
                    } else {
                        needle.refine(haystack, query.len, 0, u64::BITS - query.len.leading_zeros(), 0)
                    };
                query.answer(answer, needle, position, query.len, |index| order.encode(haystack.at(index).load()));
            });
        }
    }
}

/// As many items as a node has keys, unless they are too large to pass between lanes.
struct Node<K>(PhantomData<K>);

impl<K> Shaped for Node<K> {
    const SHAPE: Shape =
        Shape::new(&[if size_of::<K>() <= 32 { 1 << SampleTree::node_log(size_of::<K>()) } else { 1 }], 0);
}

/// [`Needle::refine`], with the last node read by several lanes in one access. A load whose lanes all go to different
/// lines costs as much as 32 loads, so that beats a lane's own binary search.
///
/// # Safety
/// As for that function, and all lanes call this with the same `keys`, `len` and `steps`.
#[inline(always)]
unsafe fn refine_together<O: DeviceOrder>(
    needle: Needle<O>,
    keys: Global<O::Stored>,
    len: u64,
    rank: u64,
    steps: u32,
    cached_len: u64,
) -> u64 {
    let width = Count::<Node<O::Key>>::most();
    let last_steps = const { Node::<O::Key>::SHAPE.most().ilog2() }.min(steps);
    // SAFETY: the caller's contract. A window lies inside the keys, and so does the result.
    unsafe {
        if last_steps == 0 || len > u32::MAX.into() || len < width.get().into() {
            return needle.refine(keys, len, rank << steps, steps, 0);
        }
        // Any window that covers the node will do.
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
        (start + (votes >> leader & ((1 << width.get()) - 1)).count_ones()).into()
    }
}
