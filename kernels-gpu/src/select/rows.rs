//! Where each row is, how long it is, and how many of its items are wanted. The device may decide all three.

use super::destination::Destination;
use super::ranking::TopTask;
use crate::access::addresses;
use crate::block::{Bounds, Range};
use crate::simt::{Address, Global};

/// The longest row that selection takes. Positions then fit a `u32`, even where a block steps past the row's end.
pub const LONGEST_ROW: u64 = 3 << 30;

/// An optional array in device memory with one integer for each row.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Numbers {
    /// The numbers, or null.
    pub array: Address,
    /// The size of one: 4 or 8.
    pub bytes: u32,
    /// The largest valid number. It fits the array's type, so a negative number, read as unsigned, is too large.
    pub most: u32,
}

addresses!(Numbers: array);

impl Numbers {
    /// The row's number, or `otherwise` if the array is null. `None` if the number is out of range.
    ///
    /// # Safety
    /// The row exists.
    #[inline(always)]
    pub(super) unsafe fn get(&self, row: u64, otherwise: u32) -> Option<u32> {
        if self.array.is_null() {
            return Some(otherwise);
        }
        // SAFETY: the array has a number for each row.
        let number = unsafe { self.array.load_number(row, self.bytes) };
        (number <= self.most.into()).then_some(number as u32)
    }
}

/// The rows of one launch.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct RowSet {
    /// The keys. Unless they are segments, the launch's rows lie end to end from here.
    pub keys: Address,
    /// The length of a row, or the most that a segment may have.
    pub width: u32,
    /// The length of a row in the output.
    pub k: u32,
    /// The segments, if their `begins` aren't null.
    pub segments: Bounds,
    /// Each row's length, if only its first items take part.
    pub lengths: Numbers,
    /// Each row's own k.
    pub ks: Numbers,
    /// A second limit on each row's k, which [`super::CountNuclei`] writes for a top-p.
    pub nuclei: Numbers,
    /// The index of the launch's first row in `segments`, `lengths`, `ks` and `nuclei`.
    pub first: u64,
    /// The number of rows.
    pub count: u32,
}

addresses!(RowSet: keys, segments, lengths, ks, nuclei);

/// One row.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub start: u64,
    pub len: u32,
    /// How many of its items are wanted.
    pub kept: u32,
}

impl RowSet {
    /// Whether the rows are *ragged*: their lengths or their numbers of wanted items come from device memory.
    #[inline(always)]
    pub fn is_ragged(&self) -> bool {
        self.segments.begins.get() | self.lengths.array.get() | self.ks.array.get() | self.nuclei.array.get() != 0
    }

    /// The launch's row with this `index`, if they aren't ragged.
    #[inline(always)]
    pub(super) fn whole(&self, index: u32) -> Row {
        Row { start: u64::from(index) * u64::from(self.width), len: self.width, kept: self.k.min(self.width) }
    }

    /// The launch's row with this `index`. If one of its numbers is out of range, no item of it is wanted.
    ///
    /// # Safety
    /// The index is below the count.
    #[inline(always)]
    pub(super) unsafe fn get(&self, index: u32) -> Row {
        if !self.is_ragged() {
            return self.whole(index);
        }
        let row = self.first + u64::from(index);
        // SAFETY: the row exists, so it has a range and an item in each array of numbers.
        unsafe {
            let range = self.range(index.into()).unwrap_or_default();
            let len = self.length(row, range).unwrap_or(0);
            let wanted = self.ks.get(row, self.k).unwrap_or(0).min(self.nuclei.get(row, self.k).unwrap_or(0));
            Row { start: range.start, len, kept: wanted.min(len) }
        }
    }

    /// A row as a task, whose items go `to` its k places.
    #[inline(always)]
    pub(super) fn task<Stored>(&self, Row { start, len, kept }: Row, to: Destination) -> TopTask<Stored> {
        let keys = self.keys.cast().at(start);
        TopTask { keys, indices: Global::NULL, first_index: 0, len, kept, to, places: self.k }
    }

    /// The keys of the launch's row with this `index`, unless its offsets are bad.
    #[inline(always)]
    pub(super) unsafe fn range(&self, index: u64) -> Option<Range> {
        if self.segments.begins.is_null() {
            return Some(Range { start: index * u64::from(self.width), len: self.width.into() });
        }
        // SAFETY: the caller's index is below the count, so the segment's offsets are in bounds.
        unsafe { self.segments.checked(self.first + index) }.filter(|range| range.len <= self.width.into())
    }

    /// The row's length: its entry in `lengths`, or else its whole `range`. `None` if the entry exceeds the range.
    #[inline(always)]
    pub(super) unsafe fn length(&self, row: u64, range: Range) -> Option<u32> {
        // SAFETY: the caller's row exists, so `lengths` is null or has an entry for it.
        unsafe { self.lengths.get(row, range.len as u32) }.filter(|&len| u64::from(len) <= range.len)
    }
}
