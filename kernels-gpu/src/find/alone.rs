//! Bounds of a few needles in each of one or more haystacks (*rows*). Loading a sample would cost more than it saves,
//! so each thread does a plain binary search in global memory.

use super::query::Needle;
use super::{Query, registers};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::thread;

/// Answers a query for each row. The grid has at least as many threads as a row has needles, and fewer than 2^32.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SearchAlone {
    /// The query for the first row, which has fewer than 2^31 needles. The keys, needles and results of the other rows
    /// follow in the same arrays.
    pub query: Query,
    /// The number of rows.
    pub rows: u64,
}

impl Arguments for SearchAlone {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.query.declare(uses);
    }
}

impl<O: DeviceOrder> KernelBody<O, ()> for SearchAlone {
    const REGISTERS: u32 = registers(size_of::<O::Key>());

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: rows are clamped to `self.rows`, `in_row` is below the number of needles, and a search stays below
        // the row's length. Each result has one writer. All threads call `in_use`.
        unsafe {
            let query = self.query.in_use();
            // A thread takes the needle with the same index in each of its rows, so it divides only once.
            let count = (query.count as u32).max(1);
            let (thread, threads) = (thread::index() as u32, thread::count() as u32);
            let (mut row, in_row, rows_at_once) = (u64::from(thread / count), thread % count, threads / count);
            if query.count == 0 || row >= self.rows.min(rows_at_once.into()) {
                return;
            }
            let index = |row: u64| row * query.needles_in_use.most + u64::from(in_row);
            let load = |row: u64| query.needles.cast::<O::Stored>().at(index(row)).load();

            // The next needle is loaded during the search for the current one.
            let mut next = load(row);
            while row < self.rows {
                let needle = Needle { order, key: order.encode(next), upper: query.upper != 0 };
                next = load((row + u64::from(rows_at_once)).min(self.rows - 1));
                let keys = query.haystack.cast::<O::Stored>().at(row * query.keys_in_use.most);
                let key = |position: u64| order.encode(keys.at(position).load());
                query.answer(index(row), needle, rank(needle, query.len, key), query.len, key);
                row += u64::from(rows_at_once);
            }
        }
    }
}

/// The needle's rank among `len` keys. The number of steps depends only on `len`, so the lanes don't diverge.
#[inline(always)]
fn rank<O: DeviceOrder>(needle: Needle<O>, mut len: u64, key: impl Fn(u64) -> O::Key) -> u64 {
    let mut rank = 0;
    while len > 0 {
        let half = len / 2;
        if needle.follows(&key(rank + half)) {
            rank += len - half;
        }
        len = half;
    }
    rank
}
