//! Bounds of many needles of 8 or 16 bits: search once for every possible needle, and then look the answers up.

use super::Query;
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::simt::{Address, thread};

/// Writes every value of 1 or 2 bytes, in unsigned order: item `i` has the bits `i`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListNeedles {
    /// Where they go.
    pub needles: Address,
    /// Their size.
    pub needle_bytes: u32,
}

impl Arguments for ListNeedles {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.writes(&mut self.needles);
    }
}

impl KernelBody<(), ()> for ListNeedles {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: the array has an entry for every value, and each has one writer.
        thread::for_each_index(1 << (8 * self.needle_bytes), |bits| unsafe {
            self.needles.at(bits * u64::from(self.needle_bytes)).store_unit(self.needle_bytes, bits);
        });
    }
}

/// Answers a query from the answers for every possible needle. Each thread takes [`Self::BATCH`] needles at a time.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct LookUp {
    /// The needles, and where their results go.
    pub query: Query,
    /// The bound of every possible needle, indexed by the needle's bits.
    pub table: Address,
    /// The size of a needle: 1 or 2.
    pub needle_bytes: u32,
}

impl Arguments for LookUp {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.query.declare(uses);
        uses.reads(&mut self.table);
    }
}

impl LookUp {
    /// Needles that a thread has in flight.
    pub const BATCH: usize = 4;
}

impl KernelBody<(), ()> for LookUp {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: all threads call this, so the grid's first thread does.
        let query = unsafe { self.query.in_use() };
        let stride = query.count.div_ceil(Self::BATCH as u64);
        // SAFETY: indices are clamped to the needles, the table has every value, and each answer has one writer.
        thread::for_each_index(stride, |first| unsafe {
            let indices: [u64; Self::BATCH] = core::array::from_fn(|part| first + part as u64 * stride);
            let needle = |index: u64| {
                query.needles.at(index.min(query.count - 1) * u64::from(self.needle_bytes)).load_unit(self.needle_bytes)
            };
            let answers = indices.map(needle).map(|bits| self.table.load_number(bits, query.position_bytes));
            for part in 0..Self::BATCH {
                if indices[part] < query.count {
                    query.positions.store_number(indices[part], query.position_bytes, answers[part]);
                }
            }
        });
    }
}
