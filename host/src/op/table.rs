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
    /// Where each starts, and the last ends.
    pub offsets: Indices,
    /// Their number.
    pub count: Indices,
}

/// [`Column`](crate::Column).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Column {
    /// Its values.
    pub data: Array,
    /// How those make rows.
    pub cells: Cells,
    /// The bitmap of the rows that aren't null, and the first row's bit.
    pub valid: Option<(Array, usize)>,
    /// The order of its values.
    pub order: KeyOrder,
    /// Whether nulls come before those.
    pub nulls_first: bool,
}

/// How a column's data makes rows.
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
    /// The data is `len` of Arrow's views, and then their buffers, which begin at these `starts`.
    Views {
        starts: Array,
        len: usize,
    },
}

impl Table {
    /// The number of rows, or with a count, the most.
    pub(crate) fn len(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    /// How many of them are wanted.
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

    /// The number of rows, if the arrays are whole.
    fn len(&self) -> usize {
        match self.cells {
            Cells::Keys(key_type) => self.data.bytes() / key_type.bytes(),
            Cells::Bits { len, .. } | Cells::Views { len, .. } => len,
            Cells::Fixed { width } => self.data.bytes().checked_div(width).unwrap_or(0),
            Cells::Strings { offsets } => offsets.len().saturating_sub(1),
        }
    }

    /// Adds its arrays, if they suit the `column` with this number of a table with this many `rows`.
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
