//! Compares rows field by field.

use super::{Codes, FieldEntry, kind};
use crate::access::{Arguments, Uses};
use crate::order::DeviceOrder;
use crate::simt::Global;

/// A table's fields, from the most significant. This is also the comparator of the final stage's merge sort.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Fields {
    pub(super) entries: Global<FieldEntry>,
    pub(super) count: u32,
    pub(super) rows: u32,
}

impl Arguments for Fields {
    fn declare(&mut self, uses: &mut dyn Uses) {
        // The survey updates the entries. The columns that the entries point to are the call's inputs, which nothing
        // writes.
        uses.updates(&mut self.entries);
    }
}

/// How far into a row a difference lies: a field's index in the high bits, and an offset into its string in the low
/// ones. So depths compare as integers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Depth(pub u64);

impl Depth {
    /// The bits for the offset. No array has 2^45 bytes.
    const BYTE_BITS: u32 = 45;

    pub const START: Self = Self(0);
    /// After every field.
    pub const END: Self = Self(u64::MAX);

    #[inline(always)]
    fn new(field: u32, bytes: u64) -> Self {
        Self(u64::from(field) << Self::BYTE_BITS | bytes)
    }

    #[inline(always)]
    pub fn field(self) -> u32 {
        (self.0 >> Self::BYTE_BITS) as u32
    }

    #[inline(always)]
    pub fn bytes(self) -> u64 {
        self.0 % (1 << Self::BYTE_BITS)
    }
}

impl Fields {
    /// # Safety
    /// Before any other kernel gets these, [`Describe`](super::Describe) writes `count` entries, of fields with this
    /// many `rows`.
    pub unsafe fn new(entries: Global<FieldEntry>, count: u32, rows: u32) -> Self {
        Self { entries, count, rows }
    }

    /// Where two rows first differ, and whether the first is less. Equal rows give [`Depth::END`] and false.
    ///
    /// # Safety
    /// The rows are in the table.
    #[inline(always)]
    pub(super) unsafe fn difference(&self, rows: [u32; 2]) -> (Depth, bool) {
        for index in 0..self.count {
            let entry = self.entries.near(index);
            // SAFETY: `Describe` wrote every entry below the count, and the caller's rows are in the table.
            unsafe {
                let field = entry.field().load();
                let valid = field.are_valid(rows);
                if valid[0] != valid[1] {
                    return (Depth::new(index, 0), valid[0] != (field.nulls_first != 0));
                }
                if !valid[0] {
                    continue;
                }
                if field.kind == kind::STRING {
                    let strings = entry.strings().load();
                    if let Some((bytes, is_less)) = strings.difference(&field, rows.map(|row| strings.get(&field, row)))
                    {
                        return (Depth::new(index, bytes), is_less != (field.descending != 0));
                    }
                } else {
                    let codes = field.codes(entry.coding().load(), rows);
                    if codes[0] != codes[1] {
                        return (Depth::new(index, 0), codes[0] < codes[1]);
                    }
                }
            }
        }
        (Depth::END, false)
    }
}

/// Orders the final stage's codes, whose low bits are the flag of a truncated code and then the row. If two codes are
/// equal but for their rows, and truncated, it compares those rows.
// SAFETY: both types are plain integers, and a row is checked before it is read.
unsafe impl DeviceOrder for Fields {
    type Stored = u128;
    /// The code, padded. The merge sort gives a thread few keys of this size, so its unrolled loops have few copies of
    /// the long comparison.
    type Key = [u128; 3];

    #[inline(always)]
    fn encode(&self, code: u128) -> Self::Key {
        [code, 0, 0]
    }
    #[inline(always)]
    fn decode(&self, key: Self::Key) -> u128 {
        key[0]
    }
    #[inline(always)]
    fn is_less(&self, a: &Self::Key, b: &Self::Key) -> bool {
        let codes = [a[0] >> Codes::ROW_BITS, b[0] >> Codes::ROW_BITS];
        let rows = [a[0] as u32, b[0] as u32];
        if codes[0] != codes[1] || codes[0] & 1 == 0 || rows[0].max(rows[1]) >= self.rows {
            return codes[0] < codes[1];
        }
        // SAFETY: the rows were just checked.
        unsafe { self.difference(rows).1 }
    }
}
