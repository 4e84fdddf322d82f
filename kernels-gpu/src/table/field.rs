//! The description of a field, and how kernels read its nulls and its numbers.
//!
//! # Safety
//! In every function here, an entry is one that [`Describe`](super::Describe) has written, and rows are in the table.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use core::mem::offset_of;

use super::Strings;
use super::stats::FieldStats;
use crate::order::Coding;
use crate::simt::{Address, Global};

/// What a field holds.
pub mod kind {
    /// A number.
    pub const NUMBER: u32 = 0;
    /// One bit of a bitmap.
    pub const BIT: u32 = 1;
    /// Which parts of a complex number are NaNs. This field precedes the two for the parts, and groups the NaNs.
    pub const NAN_PARTS: u32 = 2;
    /// A string of bytes.
    pub const STRING: u32 = 3;
}

/// Where a field's values and nulls are.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Field {
    /// The first row's value, or the bytes of all strings.
    pub data: Address,
    /// The bytes from one row to the next, for numbers and for strings of one length.
    pub stride: u64,
    /// The validity bitmap: a bit for each row, which is zero for a null. The address is null if the field has no
    /// bitmap.
    pub valid: Address,
    /// One of [`kind`].
    pub kind: u32,
    /// The size of a number, or of a string's offset.
    pub bytes: u32,
    /// The first row's bit in the first byte of a bitmap of values.
    pub first_bit: u32,
    /// The same in `valid`.
    pub first_valid: u32,
    /// 1 if nulls come before all values, and 0 if after.
    pub nulls_first: u32,
    /// 1 if strings sort in descending order. A number's direction is in its [`NumberCoding`].
    pub descending: u32,
}

/// A [`Coding`] for numbers that have been moved to the top of 64 bits.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct NumberCoding([u64; 5]);

impl From<Coding<u64>> for NumberCoding {
    fn from(coding: Coding<u64>) -> Self {
        Self([coding.flip, coding.negative_flip, coding.negative_zero, coding.infinity, coding.nan_code])
    }
}

impl NumberCoding {
    #[inline(always)]
    fn get(self) -> Coding<u64> {
        let Self([flip, negative_flip, negative_zero, infinity, nan_code]) = self;
        Coding { flip, negative_flip, negative_zero, infinity, nan_code, mask: u64::MAX, shift: 0 }
    }
}

/// A field in the list that kernels read. They load only the parts that its kind has.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FieldEntry {
    /// For every kind.
    pub field: Field,
    /// For all but strings.
    pub coding: NumberCoding,
    /// For strings.
    pub strings: Strings,
    /// Zero at first. The survey fills it in.
    pub stats: FieldStats,
}

impl Global<FieldEntry> {
    #[inline(always)]
    fn part<T>(self, offset: usize) -> Global<T> {
        Global::new(self.get() + offset as u64)
    }

    #[inline(always)]
    pub(super) fn field(self) -> Global<Field> {
        self.part(offset_of!(FieldEntry, field))
    }

    #[inline(always)]
    pub(super) fn coding(self) -> Global<NumberCoding> {
        self.part(offset_of!(FieldEntry, coding))
    }

    #[inline(always)]
    pub(super) fn strings(self) -> Global<Strings> {
        self.part(offset_of!(FieldEntry, strings))
    }

    #[inline(always)]
    pub(super) fn stats(self) -> Global<FieldStats> {
        self.part(offset_of!(FieldEntry, stats))
    }
}

/// One bit of a bitmap for each row, counting from a `first` below 8.
#[inline(always)]
unsafe fn bits<const N: usize>(bitmap: Address, first: u32, rows: [u32; N]) -> [bool; N] {
    // SAFETY: the bitmap has a bit for each row.
    rows.map(|row| unsafe { bitmap.near((first + row) / 8).load() } >> ((first + row) % 8) & 1 == 1)
}

impl Field {
    /// Which of the rows are not null.
    #[inline(always)]
    pub(super) unsafe fn are_valid<const N: usize>(&self, rows: [u32; N]) -> [bool; N] {
        // SAFETY: the validity bitmap has a bit for each row of the table.
        if self.valid.is_null() { [true; N] } else { unsafe { bits(self.valid, self.first_valid, rows) } }
    }

    /// The code of each row's value in this field alone: a number that rises in the field's order, and is equal for
    /// ties. A null's code means nothing.
    #[inline(always)]
    pub(super) unsafe fn codes<const N: usize>(&self, coding: NumberCoding, rows: [u32; N]) -> [u64; N] {
        let coding = coding.get();
        let spare_bits = 64 - 8 * self.bytes;
        // SAFETY: the rows are in the table, so the column has a bit or a number for each. With `NAN_PARTS`, the
        // imaginary part follows each real one.
        unsafe {
            if self.kind == kind::BIT {
                return bits(self.data, self.first_bit, rows).map(|bit| u64::from(bit) ^ coding.flip & 1);
            }
            let numbers = self.numbers(self.data, rows);
            if self.kind == kind::NUMBER {
                return numbers.map(|number| coding.code(number << spare_bits) >> spare_bits);
            }
            let imaginary = self.numbers(self.data.near(self.bytes), rows);
            let is_nan = |part: u64| u64::from(part << spare_bits & (u64::MAX >> 1) > coding.infinity);
            // 0 for no NaN, 1 for an imaginary one, 2 for a real one and 3 for both. Where NaNs come first, `nan_code`
            // is zero, and the XOR reverses those four.
            core::array::from_fn(|index| (2 * is_nan(numbers[index]) + is_nan(imaginary[index])) ^ !coding.nan_code & 3)
        }
    }

    /// Each row's raw bits, zero-extended. The branch on the size is outside the loop, so that all loads are in flight
    /// at once.
    #[inline(always)]
    unsafe fn numbers<const N: usize>(&self, first: Address, rows: [u32; N]) -> [u64; N] {
        // SAFETY: the column has a number of this size for each row of the table.
        let load = |bytes| rows.map(|row| unsafe { first.at(u64::from(row) * self.stride).load_unit(bytes) });
        match self.bytes {
            8 => load(8),
            4 => load(4),
            2 => load(2),
            _ => load(1),
        }
    }
}
