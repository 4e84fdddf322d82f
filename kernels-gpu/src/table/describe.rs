//! Copies the descriptions of the fields to the device, and checks the offsets of strings.

use super::codes::batches;
use super::{FieldEntry, Fields};
use crate::access::{Arguments, Uses};
use crate::block::Length;
use crate::entry::KernelBody;
use crate::simt::{Global, thread};
use crate::thread::{Count, Shape, Shaped};

/// Writes some entries of the list of fields, in one thread. They travel as kernel arguments, because a captured graph
/// keeps a copy of those.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Describe {
    /// The entries.
    pub entries: [FieldEntry; Self::BATCH],
    /// Where they go. It has room for the whole batch.
    pub to: Global<FieldEntry>,
}

impl Arguments for Describe {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.writes(&mut self.to);
    }
}

impl Describe {
    /// The entries in one launch.
    pub const BATCH: usize = 8;
}

impl Shaped for Describe {
    const SHAPE: Shape = Shape::new(&[Self::BATCH as u32], 64);
}

impl KernelBody<Fields, ()> for Describe {
    const REGISTERS: u32 = Self::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, _: &Fields) {
        if thread::index() == 0 {
            // SAFETY: `to` has room for the whole batch, and only the grid's first thread writes it.
            Count::<Self>::most().for_each(|index| unsafe {
                let entry = &self.entries[index as usize];
                let to = self.to.near(index);
                to.field().store(entry.field);
                to.coding().store(entry.coding);
                to.strings().store(entry.strings);
                to.stats().store(entry.stats);
            });
        }
    }
}

/// Finds a string field's first row that is not null, and whose offsets decrease or point outside the data.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CheckStrings {
    /// The field.
    pub entry: Global<FieldEntry>,
    /// The number of rows.
    pub len: Length,
    /// Zero at first. It gets the complement of `column << 32 | row` for the first bad string, so that an atomic
    /// maximum finds that.
    pub first_bad: Global<u64>,
}

impl Arguments for CheckStrings {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.updates(&mut self.entry).reads(&mut self.len).updates(&mut self.first_bad);
    }
}

impl CheckStrings {
    /// The rows that a thread takes at once.
    pub const BATCH: usize = 4;
}

impl KernelBody<Fields, ()> for CheckStrings {
    const REGISTERS: u32 = 48;

    #[inline(always)]
    unsafe fn run(&self, _: &Fields) {
        let mut first_bad = 0;
        // SAFETY: `Describe` wrote the entry, rows are clamped to the length, and `first_bad` is accessed only with
        // atomics.
        unsafe {
            let len = self.len.get();
            let field = self.entry.field().load();
            let strings = self.entry.strings().load();
            for rows in batches::<{ Self::BATCH }>(len) {
                let rows = rows.map(|row| row.min(len - 1) as u32);
                let are_bad = rows.map(|row| strings.checked(&field, row).is_none());
                for index in 0..Self::BATCH {
                    if are_bad[index] && field.are_valid([rows[index]])[0] {
                        first_bad = first_bad.max(!(strings.column << 32 | u64::from(rows[index])));
                    }
                }
            }
            if first_bad != 0 {
                self.first_bad.atomic_max(first_bad);
            }
        }
    }
}
