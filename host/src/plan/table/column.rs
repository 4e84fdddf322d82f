//! Turns a column into the fields that kernels read.

use warpsort_kernels::block::Integers;
use warpsort_kernels::order::{Coding, FloatOrder, NumberKind, Ordering};
use warpsort_kernels::simt::Address;
use warpsort_kernels::table::{Field, FieldEntry, Strings, kind};

use crate::key::KeyType;

/// A bit for each row, from the lowest bit of a byte up.
#[derive(Clone, Copy, Default)]
pub struct Bitmap {
    /// The byte with the first row's bit.
    pub bytes: Address,
    /// That bit.
    pub first: u32,
}

pub enum Values {
    Keys(KeyType, Address),
    Bits(Bitmap),
    /// Strings of this length.
    Fixed(u64, Address),
    /// Strings in `len` bytes of data. No good offset is above `limit`.
    Strings {
        offsets: Integers,
        data: Address,
        len: u64,
        limit: u64,
    },
    /// Arrow's views, and then their buffers, in `len` bytes. `starts` has the position of each of the `buffers`.
    Views {
        data: Address,
        len: u64,
        starts: Address,
        buffers: u64,
    },
}

/// A column whose arrays are checked.
pub struct ColumnData {
    pub values: Values,
    /// Its bytes are null if there are no nulls.
    pub valid: Bitmap,
    pub descending: bool,
    pub floats: FloatOrder,
    pub nulls_first: bool,
}

impl ColumnData {
    /// The fields of the `column` with this number, which has this many `rows`, from the most significant.
    pub fn fields(&self, column: u64, rows: u64) -> Vec<FieldEntry> {
        let field = Field {
            valid: self.valid.bytes,
            first_valid: self.valid.first,
            nulls_first: self.nulls_first.into(),
            descending: self.descending.into(),
            ..Field::default()
        };
        let string = |field, strings| {
            vec![FieldEntry { field: Field { kind: kind::STRING, ..field }, strings, ..FieldEntry::default() }]
        };
        match self.values {
            Values::Keys(key_type, data) => {
                self.numbers(key_type, Field { data, stride: key_type.bytes as u64, ..field })
            }
            Values::Bits(Bitmap { bytes: data, first: first_bit }) => {
                vec![self.number(Field { kind: kind::BIT, data, first_bit, bytes: 1, ..field }, NumberKind::Unsigned)]
            }
            Values::Fixed(stride, data) => {
                string(Field { data, stride, ..field }, Strings { len: rows * stride, ..Strings::default() })
            }
            Values::Strings { offsets, data, len, limit } => string(
                Field { data, bytes: offsets.bytes, ..field },
                Strings { begins: offsets.array, ends: offsets.array.at(offsets.bytes.into()), len, limit, column },
            ),
            Values::Views { data, len, starts, buffers } => string(
                Field { data, bytes: Strings::VIEW_BYTES, stride: buffers, ..field },
                Strings { begins: data, ends: starts, len, limit: len, column },
            ),
        }
    }

    fn numbers(&self, KeyType { bytes, number, is_complex }: KeyType, whole: Field) -> Vec<FieldEntry> {
        let bytes = bytes as u32;
        let half = |index: u32| Field { data: whole.data.at((index * bytes / 2).into()), bytes: bytes / 2, ..whole };
        if is_complex {
            let parts = [Field { kind: kind::NAN_PARTS, ..half(0) }, half(0), half(1)];
            parts.map(|part| self.number(part, number)).into()
        } else if bytes == 16 {
            vec![self.number(half(1), number), self.number(half(0), NumberKind::Unsigned)]
        } else {
            vec![self.number(Field { bytes, ..whole }, number)]
        }
    }

    fn number(&self, field: Field, number: NumberKind) -> FieldEntry {
        // Kernels move a number to the top of 64 bits.
        let number = match number {
            NumberKind::Float(infinity) => NumberKind::Float(infinity << (64 - 8 * field.bytes)),
            integer => integer,
        };
        let ordering = Ordering { number, descending: self.descending, floats: self.floats, bits: (0, 64) };
        FieldEntry { field, coding: Coding::new(ordering).into(), ..FieldEntry::default() }
    }
}
