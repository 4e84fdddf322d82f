//! Moves values by index: for users, and for wide values after their keys were sorted with indices.

use crate::access::{Arguments, Uses};
use crate::block::{Integers, Length};
use crate::entry::KernelBody;
use crate::simt::thread::{self, block_dim, block_idx, thread_idx};
use crate::simt::{Address, Global};

/// Copies `from[indices[i]]` to `to[i]`, for every index that is in range. A value is copied in *units* of one access
/// each, and neighbouring threads copy neighbouring units. If a value is one unit as wide as an index, `to` may be the
/// indices' own array.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Gather {
    /// The values in their old order.
    pub from: Address,
    /// Indices below this are in range.
    pub end: u64,
    /// The values in their new order.
    pub to: Address,
    /// Where each comes from.
    pub indices: Integers,
    /// The number of indices.
    pub len: Length,
    /// Null, or a word that is zero at first, and gets the complement of the first position whose index is out of
    /// range.
    pub first_bad: Global<u64>,
    /// The size of an access: 1, 2, 4 or 8.
    pub unit: u32,
    /// Units in a value, which may be none.
    pub units: u32,
    /// Values that a block moves in one iteration of its grid-stride loop.
    pub values_per_block: u32,
}

impl Arguments for Gather {
    fn declare(&mut self, uses: &mut dyn Uses) {
        let replaces_indices =
            self.to.get() == self.indices.array.get() && (self.units, self.unit) == (1, self.indices.bytes);
        if replaces_indices {
            uses.updates(&mut self.indices)
        } else {
            uses.reads(&mut self.indices)
        };
        uses.reads(&mut self.from).reads(&mut self.len).writes(&mut self.to).updates(&mut self.first_bad);
    }
}

impl KernelBody<(), ()> for Gather {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let unit = u64::from(self.unit);
        let units = self.units.max(1);
        // SAFETY: all threads call this, so the grid's first does, and no kernel is writing the count.
        let len = unsafe { self.len.get_or_report() };
        let mut first = u64::from(block_idx()) * u64::from(self.values_per_block);
        let mut first_bad = 0;
        while first < len {
            let end = (len - first).min(self.values_per_block.into()) as u32 * units;
            let mut step = thread_idx();
            while step < end {
                let position = first + u64::from(step / units);
                let offset = |position: u64| (position * u64::from(units) + u64::from(step % units)) * unit;
                // SAFETY: the position is below `len`, the index is checked against `self.end`, and each unit has one
                // writer.
                unsafe {
                    let index = self.indices.load(position);
                    if index >= self.end {
                        first_bad = first_bad.max(!position);
                    } else if self.units > 0 {
                        let moved = self.from.at(offset(index)).load_unit(self.unit);
                        self.to.at(offset(position)).store_unit(self.unit, moved);
                    }
                }
                step += block_dim();
            }
            first += u64::from(thread::grid_dim()) * u64::from(self.values_per_block);
        }
        if first_bad != 0 && !self.first_bad.is_null() {
            // SAFETY: the word is accessed only with atomics.
            unsafe { self.first_bad.atomic_max(first_bad) };
        }
    }
}

/// A scatter of integers: copies `from[i]` to `to[indices[i]]`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PutBack {
    /// The integers.
    pub from: Integers,
    /// A permutation of `0..len`.
    pub indices: Global<u32>,
    /// The output.
    pub to: Integers,
    /// The length of all three.
    pub len: u64,
}

impl Arguments for PutBack {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.from).reads(&mut self.indices).writes(&mut self.to);
    }
}

impl KernelBody<(), ()> for PutBack {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: the indices are a permutation of `0..len`, so each store is in bounds and has one writer.
        thread::for_each_index(self.len, |position| unsafe {
            self.to.store(self.indices.at(position).load().into(), self.from.load(position));
        });
    }
}
