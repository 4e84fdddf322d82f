//! Reads a field's strings, eight bytes at a time.
//!
//! # Safety
//! In every function here, the field is the one that the strings belong to, and rows are in the table.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use super::Field;
use crate::simt::Address;

/// The survey reads only this many bytes of each string, so that long strings stay cheap. A code rarely has room for
/// more.
pub(super) const SURVEYED_BYTES: u64 = 32;

/// Where a field's strings lie in its data.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Strings {
    /// Each string's first position. Null if all have the length of the field's stride.
    pub begins: Address,
    /// The position after each string. For views, the position of each buffer in the data instead, as a `u64`.
    pub ends: Address,
    /// The size of the data.
    pub len: u64,
    /// The largest valid offset: `len`, or the largest value of the offsets' type if that is less. Offsets are read as
    /// unsigned, so a negative one is above this.
    pub limit: u64,
    /// The column that a report names.
    pub column: u64,
}

/// A string's position in the data.
#[derive(Clone, Copy, Default)]
pub(super) struct Text {
    pub start: u64,
    pub len: u64,
}

impl Strings {
    /// A field whose `bytes` is this has Arrow's string *views* instead of offsets, and they lie at the start of the
    /// data. A view is a length, and then either up to 12 bytes inline, or a prefix of 4 bytes, a buffer's index and an
    /// offset in that buffer. The field's `stride` is then the number of buffers.
    pub const VIEW_BYTES: u32 = 16;

    /// The row's string, or `None` if its offsets are bad.
    #[inline(always)]
    pub(super) unsafe fn checked(&self, field: &Field, row: u32) -> Option<Text> {
        let row = u64::from(row);
        if self.begins.is_null() {
            return Some(Text { start: row * field.stride, len: field.stride });
        }
        // SAFETY: the row is in the table, so it has offsets or a view. A buffer's index is checked against their
        // number.
        let (start, end) = unsafe {
            if field.bytes == Self::VIEW_BYTES {
                let [len, _, buffer, offset] = self.begins.cast::<[u32; 4]>().at(row).load().map(u64::from);
                let start = match len {
                    ..=12 => row * u64::from(Self::VIEW_BYTES) + 4,
                    _ if buffer < field.stride => self.ends.load_number(buffer, 8) + offset,
                    _ => self.len,
                };
                (start, start + len)
            } else {
                (self.begins.load_number(row, field.bytes), self.ends.load_number(row, field.bytes))
            }
        };
        ((start <= end) & (end <= self.limit)).then(|| Text { start, len: end - start })
    }

    /// The row's string, which is empty if its offsets are bad.
    #[inline(always)]
    pub(super) unsafe fn get(&self, field: &Field, row: u32) -> Text {
        // SAFETY: the row is in the table, so it has offsets.
        unsafe { self.checked(field, row).unwrap_or_default() }
    }

    /// The eight bytes of the data from this position, in little-endian order. Those past the data's end are zero, but
    /// those past a string's end are not.
    #[inline(always)]
    pub(super) unsafe fn word(&self, field: &Field, position: u64) -> u64 {
        let skipped = field.data.at(position).get() % 8;
        // SAFETY: the two aligned words are loaded only if both lie inside the data, and the loop over bytes stops at
        // its end.
        unsafe {
            if position >= skipped && position - skipped + 16 <= self.len {
                let words = field.data.at(position - skipped).cast::<u64>();
                let pair = u128::from(words.at(1).load()) << 64 | u128::from(words.load());
                return (pair >> (8 * skipped)) as u64;
            }
            let mut word = 0;
            let mut next = self.len.min(position + 8);
            while next > position {
                next -= 1;
                word = word << 8 | u64::from(field.data.at(next).load());
            }
            word
        }
    }

    /// The length of two strings' common prefix, and whether the first is less. `None` if they are equal.
    #[inline(always)]
    pub(super) unsafe fn difference(&self, field: &Field, [a, b]: [Text; 2]) -> Option<(u64, bool)> {
        let shorter = a.len.min(b.len);
        let mut depth = 0;
        while depth < shorter {
            // SAFETY: the field is the one that these strings belong to, and `word` reads only inside its data.
            let (of_a, of_b) = unsafe { (self.word(field, a.start + depth), self.word(field, b.start + depth)) };
            let common = depth + u64::from((of_a ^ of_b).trailing_zeros() / 8);
            if of_a != of_b && common < shorter {
                return Some((common, of_a.swap_bytes() < of_b.swap_bytes()));
            }
            depth += 8;
        }
        (a.len != b.len).then_some((shorter, a.len < b.len))
    }
}
