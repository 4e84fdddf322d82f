//! [`Column`].

use warpsort_kernels::block::Integers;

use crate::key::KeyType;
use crate::memory::Loan;
use crate::operands::Operands;
use crate::plan::table::{Bitmap, ColumnData, Values};
use crate::{DeviceRead, Error, FloatOrder, Index, Key, Result};

/// A column for [`DeviceTableSort`](crate::DeviceTableSort), in Arrow's layout, with its order. That is ascending, with NaNs
/// last and then nulls, unless an option says otherwise. The type has no parameter, so a schema can be built at run time.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let (prices, valid) = (gpu.upload(&[9.5, 0.0, 12.0])?, gpu.upload(&[0b101u8])?);
/// let column = warpsort::Column::new(&prices).descending().valid(&valid, 0).nulls_first();
/// let mut rows = gpu.zeros::<u32>(3)?;
/// warpsort::DeviceTableSort::new(&gpu).column(column).argsort(&mut rows)?;
/// assert_eq!(gpu.download(&rows)?, [1, 2, 0]);
/// # Ok::<(), warpsort::Error>(())
/// ```
#[must_use]
pub struct Column<'a> {
    data: Loan<'a>,
    shape: ColumnShape<'a>,
    /// The bitmap, and the first row's bit.
    valid: Option<(Loan<'a>, usize)>,
    descending: bool,
    floats: FloatOrder,
    nulls_first: bool,
}

/// How a column's data makes rows.
pub(crate) enum ColumnShape<'a> {
    Keys(KeyType),
    Bits {
        first: usize,
        len: usize,
    },
    Fixed {
        width: usize,
    },
    Strings {
        offsets: Loan<'a>,
        largest: u64,
    },
    /// The data is `len` of Arrow's views, and then their buffers, which begin at these `starts`.
    #[cfg_attr(not(feature = "arrow"), allow(dead_code, reason = "only Arrow's arrays have views"))]
    Views {
        starts: Loan<'a>,
        len: usize,
    },
}

impl<'a> Column<'a> {
    /// A column of any built-in key type.
    pub fn new<K: Key>(keys: &'a impl DeviceRead<K>) -> Self {
        Self::of(keys.lend(), ColumnShape::Keys(KeyType::of::<K>()))
    }

    /// The same, where the keys are held as plain bytes, which are aligned for `K`.
    pub fn cast<K: Key>(bytes: &'a impl DeviceRead<u8>) -> Self {
        Self::of(bytes.lend(), ColumnShape::Keys(KeyType::of::<K>()))
    }

    /// `len` booleans, one a bit, from bit `first` on. A byte's lowest bit comes first.
    pub fn bits(bitmap: &'a impl DeviceRead<u8>, first: usize, len: usize) -> Self {
        Self::of(bitmap.lend(), ColumnShape::Bits { first, len })
    }

    /// Strings of `width` bytes each, at least one, which compare as bytes.
    pub fn fixed_bytes(data: &'a impl DeviceRead<u8>, width: usize) -> Self {
        Self::of(data.lend(), ColumnShape::Fixed { width })
    }

    /// Strings that compare as bytes: row `i` is `data[offsets[i]..offsets[i + 1]]`. For UTF-8 that is the order of code
    /// points.
    ///
    /// A string whose offsets fall or leave the data is sorted as empty, and the next
    /// [`Gpu::synchronize`](crate::Gpu::synchronize) returns [`BadString`](Error::BadString) for the first of them.
    pub fn bytes<I: Index>(offsets: &'a impl DeviceRead<I>, data: &'a impl DeviceRead<u8>) -> Self {
        Self::of(data.lend(), ColumnShape::Strings { offsets: offsets.lend(), largest: I::LARGEST })
    }

    pub(crate) fn of(data: Loan<'a>, shape: ColumnShape<'a>) -> Self {
        Self { data, shape, valid: None, descending: false, floats: FloatOrder::default(), nulls_first: false }
    }

    /// Puts great values first. It doesn't move the nulls.
    pub fn descending(self) -> Self {
        Self { descending: true, ..self }
    }

    /// Sorts floats and complex numbers in this order.
    pub fn floats(self, floats: FloatOrder) -> Self {
        Self { floats, ..self }
    }

    /// Row `i` is null unless bit `first + i` of `bitmap` is set. Nulls tie, whatever values or offsets lie under them.
    pub fn valid(self, bitmap: &'a impl DeviceRead<u8>, first: usize) -> Self {
        Self { valid: Some((bitmap.lend(), first)), ..self }
    }

    /// Puts nulls before all values, in either direction.
    pub fn nulls_first(self) -> Self {
        Self { nulls_first: true, ..self }
    }

    fn data_bytes(&self) -> usize {
        self.data.array.len.saturating_mul(self.data.item.size())
    }

    /// The number of rows, if the arrays are whole.
    pub(super) fn rows(&self) -> usize {
        match &self.shape {
            ColumnShape::Keys(key_type) => self.data_bytes() / key_type.bytes,
            ColumnShape::Bits { len, .. } | ColumnShape::Views { len, .. } => *len,
            ColumnShape::Fixed { width } => self.data_bytes().checked_div(*width).unwrap_or(0),
            ColumnShape::Strings { offsets, .. } => offsets.array.len.saturating_sub(1),
        }
    }

    /// Makes its arrays operands, if they suit the `column` with this number of a table with this many `rows`.
    pub(super) fn check(&self, operands: &mut Operands, column: usize, rows: usize) -> Result<ColumnData> {
        if self.rows() != rows {
            return Err(Error::ColumnLength { column, len: self.rows(), rows });
        }
        let bitmap = |operands: &mut Operands, argument, loan: &Loan, first: usize| {
            let array = operands.add(argument, loan)?;
            let needed = first.saturating_add(rows).div_ceil(8);
            if rows > 0 && loan.array.len < needed {
                return Err(Error::ShortBitmap { column, len: loan.array.len, needed });
            }
            Ok(Bitmap { bytes: array.address.at(first as u64 / 8), first: first as u32 % 8 })
        };
        let items = |operands: &mut Operands, argument, width: usize, align: usize| {
            let array = operands.add(argument, &self.data)?;
            let address = array.address.get();
            if width == 0 || !self.data_bytes().is_multiple_of(width) {
                Err(Error::ColumnWidth { column, len: self.data_bytes(), width })
            } else if rows > 0 && !address.is_multiple_of(align as u64) {
                Err(Error::Misaligned { argument, address, align })
            } else {
                Ok(array.address)
            }
        };

        let values = match &self.shape {
            &ColumnShape::Keys(key_type) => {
                Values::Keys(key_type, items(operands, "keys", key_type.bytes, read_at_once(key_type))?)
            }
            &ColumnShape::Bits { first, .. } => Values::Bits(bitmap(operands, "bitmap", &self.data, first)?),
            &ColumnShape::Fixed { width } => Values::Fixed(width as u64, items(operands, "data", width, 1)?),
            ColumnShape::Strings { offsets, largest } => {
                let data = operands.add("data", &self.data)?;
                let offsets =
                    Integers { array: operands.add("offsets", offsets)?.address, bytes: offsets.item.size() as u32 };
                Values::Strings { offsets, data: data.address, len: data.len, limit: data.len.min(*largest) }
            }
            ColumnShape::Views { starts, .. } => {
                let data = operands.add("data", &self.data)?;
                let starts = operands.add("starts", starts)?;
                Values::Views { data: data.address, len: data.len, starts: starts.address, buffers: starts.len }
            }
        };
        let valid = self.valid.as_ref().map(|(loan, first)| bitmap(operands, "valid", loan, *first)).transpose()?;
        let Self { descending, floats, nulls_first, .. } = *self;
        Ok(ColumnData { values, valid: valid.unwrap_or_default(), descending, floats, nulls_first })
    }
}

/// The size of the widest part of a key that a kernel reads.
fn read_at_once(key_type: KeyType) -> usize {
    if key_type.is_complex { key_type.bytes / 2 } else { key_type.bytes.min(8) }
}
