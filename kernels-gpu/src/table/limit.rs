//! Narrows a table down to the rows that can be among its first k.
//!
//! The table is cut into *stretches* of equal length. The first k rows all lie in the k stretches whose least rows come
//! first, or after the last stretch. So two short sorts find them, whatever the rows hold.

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

/// Finds the least row of each stretch, and of several that are equal, the first. Each stretch has a warp.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindLeastRows {
    /// Those rows.
    pub least: Integers,
    /// The number of stretches.
    pub stretches: u32,
    /// The length of one.
    pub stretch_len: u32,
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
        // SAFETY: whole warps loop alike, and the stretches lie in the table.
        thread::for_each_index(u64::from(self.stretches) * u64::from(WARP), |index| unsafe {
            let stretch = (index / u64::from(WARP)) as u32;
            let start = stretch * self.stretch_len;
            let least = least_in(fields, start, start + self.stretch_len);
            if lane_id() == 0 {
                self.least.store(stretch.into(), least.into());
            }
        });
    }
}

/// Comparing rows is slow. So a first pass finds the least *lead*, and only rows with that one are compared.
#[inline(always)]
unsafe fn least_in(fields: &Fields, start: u32, end: u32) -> u32 {
    let batch_at = |first: u32| core::array::from_fn(|index| (first + index as u32 * WARP + lane_id()).min(end - 1));
    let batches = || (start..end).step_by(BATCH * WARP as usize).map(batch_at);
    // SAFETY: all lanes are here, and the rows are in the table.
    unsafe {
        let mut least_lead = u64::MAX;
        for rows in batches() {
            least_lead = leads(fields, rows).into_iter().fold(least_lead, u64::min);
        }
        least_lead = warp::reduce(least_lead, WARP, u64::min);

        let mut least = NONE;
        for rows in batches() {
            let leads = leads(fields, rows);
            let mut rivals =
                (0..BATCH).fold(0u32, |rivals, index| rivals | u32::from(leads[index] == least_lead) << index);
            while rivals != 0 {
                least = lesser(fields, least, (rows[0] + rivals.trailing_zeros() * WARP).min(end - 1));
                rivals &= rivals - 1;
            }
        }
        warp::reduce(least, WARP, |a, b| lesser(fields, a, b))
    }
}

#[inline(always)]
unsafe fn lesser(fields: &Fields, a: u32, b: u32) -> u32 {
    let earlier = a.min(b);
    let later = a.max(b);
    // SAFETY: any row that isn't `NONE` is in the table.
    if later != NONE && unsafe { fields.difference([later, earlier]).1 } { later } else { earlier }
}

/// For each row, a number from its first field that is never greater than that of a greater row.
#[inline(always)]
unsafe fn leads(fields: &Fields, rows: [u32; BATCH]) -> [u64; BATCH] {
    let entry = fields.entries;
    // SAFETY: there is a first field, and the rows are in the table.
    unsafe {
        let field = entry.field().load();
        let are_valid = field.are_valid(rows);
        let leads = if field.kind == kind::STRING {
            let strings = entry.strings().load();
            rows.map(|row| strings.get(&field, row)).map(|text| {
                let past_the_end = u64::MAX.unbounded_shl(8 * text.len.min(8) as u32);
                let lead = (strings.word(&field, text.start) & !past_the_end).swap_bytes();
                if field.descending != 0 { !lead } else { lead }
            })
        } else {
            field.codes(entry.coding().load(), rows)
        };
        let null = if field.nulls_first != 0 { 0 } else { u64::MAX };
        core::array::from_fn(|index| if are_valid[index] { leads[index] } else { null })
    }
}

/// Lists the rows of some stretches, and then those after the last stretch of the table.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListStretches {
    /// A row of each chosen stretch, in rising order.
    pub chosen: Integers,
    /// The list.
    pub list: Integers,
    /// The length of the list.
    pub len: u32,
    /// The number of chosen stretches.
    pub count: u32,
    /// The length of one.
    pub stretch_len: u32,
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
        let stretch_len = self.stretch_len.max(1);
        // SAFETY: each item has one writer, and reads a chosen stretch only if there is one.
        thread::for_each_index(self.len.into(), |index| unsafe {
            let stretch = index as u32 / stretch_len;
            let inside = if stretch < self.count { self.chosen.load(stretch.into()) as u32 } else { fields.rows };
            self.list.store(index, (inside - inside % stretch_len + index as u32 % stretch_len).into());
        });
    }
}
