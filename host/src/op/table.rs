//! Sorts of a table's rows.

use super::array::{Array, Indices};
use super::operands::Operands;
use super::order::KeyOrder;
use crate::error::{Error, Result};
use crate::key::KeyType;

/// A table has at most this many rows...
const MOST_ROWS: usize = (1 << 31) - 1;
/// ...and this many columns.
const MOST_COLUMNS: usize = 4096;

/// A call of [`DeviceTableSort`](crate::DeviceTableSort).
#[derive(Clone, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the typed calls' parameters")]
pub struct Table {
    pub columns: Vec<Column>,
    pub count: Option<Indices>,
    pub limit: usize,
    pub rows: Indices,
    pub groups: Option<Groups>,
}

/// The outputs for the groups of rows that tie.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Groups {
    /// Receives the start of each group, followed by the end of the final one.
    pub offsets: Indices,
    /// Receives the number of groups.
    pub count: Indices,
}

/// The untyped form of [`Column`](crate::Column).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Column {
    /// Its values.
    pub data: Array,
    /// How `data` is divided into rows.
    pub cells: Cells,
    /// The validity bitmap, in which a clear bit marks a null, and the index of the first row's bit.
    pub valid: Option<(Array, usize)>,
    /// The order of its values.
    pub order: KeyOrder,
    /// Whether nulls sort before all values.
    pub nulls_first: bool,
}

/// How a column's data is divided into rows.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "the fields are the parameters of `Column`'s constructors")]
pub enum Cells {
    Keys(KeyType),
    Bits {
        first: usize,
        len: usize,
    },
    Fixed {
        width: usize,
    },
    Strings {
        offsets: Indices,
    },
    /// The data holds `len` Arrow string views, followed by the buffers that they point into. `starts` holds each
    /// buffer's byte offset in the data.
    Views {
        starts: Array,
        len: usize,
    },
}

impl Table {
    /// The number of rows. With a count, this is the capacity.
    pub(crate) fn len(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    /// The number of rows that the limit keeps.
    pub(crate) fn kept(&self) -> usize {
        self.limit.min(self.len())
    }

    pub(super) fn check(&self, operands: &mut Operands) -> Result<()> {
        check_shape(self.len(), self.columns.len())?;
        for (index, column) in self.columns.iter().enumerate() {
            column.check(operands, index, self.len())?;
        }
        operands.read_count("count", self.count)?;
        operands.write_indices("rows", self.rows, self.kept(), self.len())?;
        let Some(Groups { offsets, count }) = self.groups else { return Ok(()) };
        operands.write_indices("offsets", offsets, offsets.len().max(1), self.kept())?;
        operands.write_indices("groups", count, 1, self.kept())
    }
}

pub fn check_shape(rows: usize, columns: usize) -> Result<()> {
    let is_allowed = rows <= MOST_ROWS && (1..=MOST_COLUMNS).contains(&columns);
    if is_allowed { Ok(()) } else { Err(Error::TableShape { rows, columns }) }
}

impl Column {
    /// An ascending column with no nulls.
    pub fn new(data: Array, cells: Cells) -> Self {
        Self { data, cells, valid: None, order: KeyOrder::default(), nulls_first: false }
    }

    /// The number of rows, ignoring any partial item at the end of the data.
    fn len(&self) -> usize {
        match self.cells {
            Cells::Keys(key_type) => self.data.bytes() / key_type.bytes(),
            Cells::Bits { len, .. } | Cells::Views { len, .. } => len,
            Cells::Fixed { width } => self.data.bytes().checked_div(width).unwrap_or(0),
            Cells::Strings { offsets } => offsets.len().saturating_sub(1),
        }
    }

    /// Adds the column's arrays to `operands`, and checks that they hold `rows` rows. `column` is its index, for
    /// errors.
    fn check(&self, operands: &mut Operands, column: usize, rows: usize) -> Result<()> {
        if self.len() != rows {
            return Err(Error::ColumnLength { column, len: self.len(), rows });
        }
        let bitmap = |operands: &mut Operands, argument, bitmap: Array, first: usize| {
            operands.read(argument, bitmap)?;
            let needed = first.saturating_add(rows).div_ceil(8);
            let len = bitmap.bytes();
            if rows > 0 && len < needed { Err(Error::ShortBitmap { column, len, needed }) } else { Ok(()) }
        };
        let items = |operands: &mut Operands, argument, width: usize, align: usize| {
            operands.read(argument, self.data)?;
            let address = self.data.start();
            if width == 0 || !self.data.bytes().is_multiple_of(width) {
                Err(Error::ColumnWidth { column, len: self.data.bytes(), width })
            } else if rows > 0 && !address.is_multiple_of(align as u64) {
                Err(Error::Misaligned { argument, address, align })
            } else {
                Ok(())
            }
        };

        match self.cells {
            // A kernel reads at most 8 bytes of a key at once.
            Cells::Keys(key_type) => items(operands, "keys", key_type.bytes(), key_type.layout.align().min(8))?,
            Cells::Bits { first, .. } => bitmap(operands, "bitmap", self.data, first)?,
            Cells::Fixed { width } => items(operands, "data", width, 1)?,
            Cells::Strings { offsets } => {
                _ = operands.read("data", self.data).and(operands.read_indices("offsets", offsets))?
            }
            Cells::Views { starts, .. } => _ = operands.read("data", self.data).and(operands.read("starts", starts))?,
        }
        self.valid.map_or(Ok(()), |(valid, first)| bitmap(operands, "valid", valid, first))
    }
}
