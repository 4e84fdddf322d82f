//! Reports the first row whose offsets, length, k, share or weights are invalid. The other kernels treat such a row as
//! empty, and report nothing.

use super::RowSet;
use super::nucleus::is_share;
use crate::access::{Arguments, Uses};
use crate::entry::KernelBody;
use crate::fault::{self, FaultSlot};
use crate::simt::Global;
use crate::simt::thread::{self, block_dim, block_idx, sync_threads_or, thread_idx};

/// The names of the arguments that a report can refer to.
pub const BAD_ARGUMENTS: [&str; 5] = ["segments", "lengths", "ks", "shares", "weights"];

/// Checks the rows, with one thread for each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CheckRows {
    /// The rows. Their keys aren't read.
    pub rows: RowSet,
    /// For a top-p, each row's p. Otherwise null.
    pub shares: Global<f32>,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for CheckRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.rows).reads(&mut self.shares).reports(&mut self.fault);
    }
}

impl KernelBody<(), ()> for CheckRows {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: each barrier returns the same vote to all threads, so control flow is uniform across the block. A
        // block gets past the first only if it has a row, so all earlier rows exist. Only the first bad row's thread
        // finds no bad row before its own, so at most one thread reports.
        unsafe {
            let mine = if thread::index() < self.rows.count.into() { self.bad_argument(thread::index()) } else { None };
            if !sync_threads_or(mine.is_some()) {
                return;
            }
            for block in (0..block_idx()).rev() {
                if sync_threads_or(self.bad_argument((block * block_dim() + thread_idx()).into()).is_some()) {
                    return;
                }
            }
            let first_of_block = thread::index() - u64::from(thread_idx());
            if let Some(argument) = mine
                && (first_of_block..thread::index()).all(|earlier| self.bad_argument(earlier).is_none())
            {
                self.fault.report(fault::BAD_ROW, self.rows.first + thread::index(), argument);
            }
        }
    }
}

impl CheckRows {
    /// The index in [`BAD_ARGUMENTS`] of the argument that is invalid for this row of the launch, if any is.
    #[inline(always)]
    unsafe fn bad_argument(&self, index: u64) -> Option<u64> {
        let rows = &self.rows;
        let row = rows.first + index;
        // SAFETY: the caller passes an index below `rows.count`, and each array that isn't null has an entry for each
        // row.
        unsafe {
            match rows.range(index) {
                None => Some(0),
                Some(range) if rows.length(row, range).is_none() => Some(1),
                _ if rows.ks.get(row, 0).is_none() => Some(2),
                _ if !self.shares.is_null() && !is_share(self.shares.at(row).load()) => Some(3),
                _ => rows.nuclei.get(row, 0).is_none().then_some(4),
            }
        }
    }
}
