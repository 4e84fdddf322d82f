//! Bounds of needles in any order. The cost is cache misses, so the search descends a tree of samples whose top is in
//! shared memory and whose nodes are single cache lines.

use super::query::Sample;
use super::{Query, registers};
use crate::entry::{Kernel, Run};
use crate::order::KeyOrder;
use crate::simt::thread::{self, sync_threads};
use crate::simt::{Address, Shared};

/// Levels of samples in scratch, coarsest first. A level holds the last key of each whole block of the haystack.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Index {
    /// The samples.
    pub samples: Address,
    /// The number of levels, which may be zero.
    pub levels: u32,
    /// The finest level's blocks have two to this power keys...
    pub leaf_log: u32,
    /// ...and each coarser level's are two to this power times as long.
    pub node_log: u32,
}

impl Index {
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

/// Fills an [`Index`] of at least one level, reading each sample once.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct BuildIndex {
    /// The sorted keys.
    pub haystack: Address,
    /// Their number.
    pub len: u64,
    /// What to fill.
    pub index: Index,
}

impl Kernel for BuildIndex {
    const NAME: &str = "build_index";
}

impl<O: KeyOrder> Run<O, ()> for BuildIndex {
    const REGISTERS: u32 = registers(size_of::<O::Key>());

    #[inline(always)]
    unsafe fn run(&self, _: &O) {
        let index = &self.index;
        // SAFETY: each sample ends a whole block of the haystack, and has one writer in each level that holds it.
        thread::for_each_index(self.len >> index.leaf_log, |sample| unsafe {
            let end = (sample + 1) << index.leaf_log;
            let key = self.haystack.cast::<O::Stored>().at(end - 1).load();
            let mut samples = index.samples.cast();
            for level in (0..index.levels).rev() {
                if end & ((1 << index.shift(level)) - 1) == 0 {
                    samples.at((end >> index.shift(level)) - 1).store(key);
                }
                samples = samples.at(index.room(level, self.len));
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
    /// The levels between the top sample and the haystack.
    pub index: Index,
    /// The top sample's blocks have two to this power keys: at least as many as the index's coarsest.
    pub top_shift: u32,
    /// Needle `i` of the query is item `i * needle_stride` of its array.
    pub needle_stride: u32,
}

impl Kernel for Search {
    const NAME: &str = "search";
}

impl<O: KeyOrder> Run<O, ()> for Search {
    const REGISTERS: u32 = registers(size_of::<O::Key>());

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole block branches alike.
        unsafe { if self.query.upper != 0 { self.search(order, true) } else { self.search(order, false) } }
    }
}

impl Search {
    #[inline(always)]
    unsafe fn search<O: KeyOrder>(&self, order: &O, upper: bool) {
        let Self { query, index, top_shift, needle_stride } = self;
        let haystack = query.haystack.cast::<O::Stored>();
        let (coarsest, coarsest_shift) = match index.levels {
            0 => (haystack, 0),
            levels => (index.samples.cast(), index.shift(levels - 1)),
        };
        // SAFETY: a level with blocks of `2^shift` keys has `len >> shift` samples, and a rank never passes its level's
        // length, whatever the order answers. The barrier follows the loading of the top sample.
        unsafe {
            let top = Sample::load(order, coarsest, top_shift - coarsest_shift, (query.len >> top_shift) as u32, Shared::new(0));
            sync_threads();
            thread::for_each_index(query.count, |answer| {
                let needle = query.needle(order, answer * u64::from(*needle_stride), upper);
                let (mut rank, mut shift, mut samples) = (u64::from(top.ranks(&[needle])[0]), *top_shift, coarsest);
                for level in (0..index.levels).rev() {
                    rank = needle.refine(samples, query.len >> index.shift(level), rank, shift - index.shift(level));
                    (shift, samples) = (index.shift(level), samples.at(index.room(level, query.len)));
                }
                query.positions.store_number(answer, query.position_bytes, needle.refine(haystack, query.len, rank, shift));
            });
        }
    }
}
