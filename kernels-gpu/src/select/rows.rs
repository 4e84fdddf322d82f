//! Where each row is, how long it is, and how many of its items are wanted. The device may decide all three.

use super::destination::Destination;
use super::ranking::TopTask;
use crate::access::addresses;
use crate::block::{Bounds, Range};
use crate::simt::{Address, Global};

/// Positions in a row fit a word, with room for spare slots.
pub const LONGEST_ROW: u64 = 3 << 30;

/// A number for each row.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Numbers {
    /// The numbers, or null.
    pub array: Address,
    /// The size of one: 4 or 8.
    pub bytes: u32,
    /// The largest that is allowed. It fits their type, so a negative one, read as unsigned, is too large.
    pub most: u32,
}

addresses!(Numbers: array);

impl Numbers {
    /// The row's number, or `otherwise` if there are none. `None` if it is out of range.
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
    /// How many of each row's items count.
    pub lengths: Numbers,
    /// How many of those are wanted.
    pub ks: Numbers,
    /// A second such limit, from [`super::CountNuclei`].
    pub nuclei: Numbers,
    /// The index of the launch's first row in those four.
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
    /// Whether rows may differ in how many items they give.
    #[inline(always)]
    pub fn is_ragged(&self) -> bool {
        self.segments.begins.get() | self.lengths.array.get() | self.ks.array.get() | self.nuclei.array.get() != 0
    }

    /// The launch's row with this `index`, if they aren't ragged.
    #[inline(always)]
    pub(super) fn whole(&self, index: u32) -> Row {
        Row { start: u64::from(index) * u64::from(self.width), len: self.width, kept: self.k.min(self.width) }
    }

    /// The launch's row with this `index`. One with a number out of range is empty.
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
        // SAFETY: the caller's row exists.
        unsafe { self.segments.checked(self.first + index) }.filter(|range| range.len <= self.width.into())
    }

    /// How much of its `range` a row has, unless that is too much.
    #[inline(always)]
    pub(super) unsafe fn length(&self, row: u64, range: Range) -> Option<u32> {
        // SAFETY: the caller's row exists.
        unsafe { self.lengths.get(row, range.len as u32) }.filter(|&len| u64::from(len) <= range.len)
    }
}
