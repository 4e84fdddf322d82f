//! For a sort with a limit: narrows a table down to the rows that can be among its first k.
//!
//! The table is cut into *chunks* of equal length, and a remainder. The first k rows all lie in the remainder or in the
//! k chunks whose least rows come first, because any other row has k rows before it. So two short sorts find them,
//! whatever the rows hold: one of the least rows, and one of those candidates. With k = 2:
//!
//! ```text
//! chunks       7 3 9   8 6 5   4 1 9   remainder 2
//! least rows     3         5     1
//! candidates   7 3 9           4 1 9             2     the first two are 1 and 2
//! ```

use super::{Fields, kind};
use crate::access::{Arguments, Uses};
use crate::block::Integers;
use crate::entry::KernelBody;
use crate::simt::thread;
use crate::simt::warp::{self, WARP, lane_id};

/// Stands for no row.
const NONE: u32 = u32::MAX;

/// The rows that a lane reads at once.
const BATCH: usize = 4;

/// Finds the least row of each chunk, or the first of several that are equal. Each chunk has a warp.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindLeastRows {
    /// Gets each chunk's least row.
    pub least: Integers,
    /// The number of chunks.
    pub chunks: u32,
    /// The length of one.
    pub chunk_len: u32,
}

impl Arguments for FindLeastRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.writes(&mut self.least);
    }
}

impl KernelBody<Fields, ()> for FindLeastRows {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        // SAFETY: the indices are a multiple of 32, so the loop is uniform across each warp. The chunks lie in the
        // table, and each result has one writer.
        thread::for_each_index(u64::from(self.chunks) * u64::from(WARP), |index| unsafe {
            let chunk = (index / u64::from(WARP)) as u32;
            let start = chunk * self.chunk_len;
            let least = least_in(fields, start, start + self.chunk_len);
            if lane_id() == 0 {
                self.least.store(chunk.into(), least.into());
            }
        });
    }
}

/// The least row in `start..end`. Comparing rows is slow, so a first pass finds the least of their [`prefixes`], and a
/// second compares only the rows that have it.
#[inline(always)]
unsafe fn least_in(fields: &Fields, start: u32, end: u32) -> u32 {
    let batch_at = |first: u32| core::array::from_fn(|index| (first + index as u32 * WARP + lane_id()).min(end - 1));
    let batches = || (start..end).step_by(BATCH * WARP as usize).map(batch_at);
    // SAFETY: all lanes call this and reach both reductions, and rows are clamped to the chunk.
    unsafe {
        let mut least_prefix = u64::MAX;
        for rows in batches() {
            least_prefix = prefixes(fields, rows).into_iter().fold(least_prefix, u64::min);
        }
        least_prefix = warp::reduce(least_prefix, WARP, u64::min);

        let mut least = NONE;
        for rows in batches() {
            let prefixes = prefixes(fields, rows);
            let mut rivals =
                (0..BATCH).fold(0u32, |rivals, index| rivals | u32::from(prefixes[index] == least_prefix) << index);
            while rivals != 0 {
                least = lesser(fields, least, (rows[0] + rivals.trailing_zeros() * WARP).min(end - 1));
                rivals &= rivals - 1;
            }
        }
        warp::reduce(least, WARP, |a, b| lesser(fields, a, b))
    }
}

/// The lesser of two rows, or the earlier if they are equal. Either may be [`NONE`].
#[inline(always)]
unsafe fn lesser(fields: &Fields, a: u32, b: u32) -> u32 {
    let earlier = a.min(b);
    let later = a.max(b);
    // SAFETY: any row that isn't `NONE` is in the table.
    if later != NONE && unsafe { fields.difference([later, earlier]).1 } { later } else { earlier }
}

/// A 64-bit prefix of each row, from its first field: a number's code, or a string's first 8 bytes. A lesser row never
/// has a greater prefix.
#[inline(always)]
unsafe fn prefixes(fields: &Fields, rows: [u32; BATCH]) -> [u64; BATCH] {
    let entry = fields.entries;
    // SAFETY: there is a first field, and the rows are in the table.
    unsafe {
        let field = entry.field().load();
        let are_valid = field.are_valid(rows);
        let prefixes = if field.kind == kind::STRING {
            let strings = entry.strings().load();
            rows.map(|row| strings.get(&field, row)).map(|text| {
                let past_the_end = u64::MAX.unbounded_shl(8 * text.len.min(8) as u32);
                let prefix = (strings.word(&field, text.start) & !past_the_end).swap_bytes();
                if field.descending != 0 { !prefix } else { prefix }
            })
        } else {
            field.codes(entry.coding().load(), rows)
        };
        let null = if field.nulls_first != 0 { 0 } else { u64::MAX };
        core::array::from_fn(|index| if are_valid[index] { prefixes[index] } else { null })
    }
}

/// Lists the candidates: the rows of the chosen chunks (the stretches of its name), and then those of the remainder.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListStretches {
    /// One row of each chosen chunk, in ascending order.
    pub chosen: Integers,
    /// The list.
    pub list: Integers,
    /// The length of the list.
    pub len: u32,
    /// The number of chosen chunks.
    pub count: u32,
    /// The length of one.
    pub chunk_len: u32,
}

impl Arguments for ListStretches {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.chosen).writes(&mut self.list);
    }
}

impl KernelBody<Fields, ()> for ListStretches {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, fields: &Fields) {
        let chunk_len = self.chunk_len.max(1);
        // SAFETY: each index below `len` has one writer, and `chosen` is read only below `count`.
        thread::for_each_index(self.len.into(), |index| unsafe {
            let chunk = index as u32 / chunk_len;
            let inside = if chunk < self.count { self.chosen.load(chunk.into()) as u32 } else { fields.rows };
            self.list.store(index, (inside - inside % chunk_len + index as u32 % chunk_len).into());
        });
    }
}
