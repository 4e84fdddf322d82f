//! Bounds in many rows with a few needles each. A sample of a row would cost more than it saves, so each thread searches alone.

use super::query::Needle;
use super::{Query, registers};
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::order::DeviceOrder;
use crate::simt::thread;

/// Answers a query for each row. Fewer than 2^32 threads share the needles, and no fewer than a row has.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SearchAlone {
    /// The question for the first row, which has fewer than 2^31 needles. The keys, the needles and the answers of the others follow.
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
        // SAFETY: each needle has one thread, and searches only its own row.
        unsafe {
            let query = self.query.in_use();
            // A thread keeps its place in the row, so it divides only once.
            let count = (query.count as u32).max(1);
            let (thread, threads) = (thread::index() as u32, thread::count() as u32);
            let (mut row, in_row, rows_at_once) = (u64::from(thread / count), thread % count, threads / count);
            if query.count == 0 || row >= self.rows.min(rows_at_once.into()) {
                return;
            }
            let index = |row: u64| row * query.needles_in_use.most + u64::from(in_row);
            let load = |row: u64| query.needles.cast::<O::Stored>().at(index(row)).load();

            // Each needle loads during the search for the last.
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

/// How many of `len` keys come before the needle. All lanes take the same steps.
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
