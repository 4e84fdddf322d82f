//! [`Column`].

use super::call::Call;
use crate::key::{IndexType, KeyType};
use crate::memory::Loan;
use crate::op::{self, Cells, Indices};
use crate::{DeviceRead, FloatOrder, Index, Key};

/// A column for [`DeviceTableSort`](crate::DeviceTableSort), in Arrow's layout, together with its order. By default the
/// order is ascending, with NaNs after all numbers and nulls last. `Column` has no type parameter for its keys, so a
/// schema can be built at run time.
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
    column: op::Column,
    /// The loans of the column's arrays.
    loans: Vec<Loan<'a>>,
}

impl<'a> Column<'a> {
    /// A column of any built-in key type.
    pub fn new<K: Key>(keys: &'a impl DeviceRead<K>) -> Self {
        Self::of(keys.lend(), Cells::Keys(KeyType::of::<K>()))
    }

    /// A column of keys of type `K` that are stored in a byte array. The array must be aligned for `K`.
    pub fn cast<K: Key>(bytes: &'a impl DeviceRead<u8>) -> Self {
        Self::of(bytes.lend(), Cells::Keys(KeyType::of::<K>()))
    }

    /// A column of `len` bit-packed booleans, from bit `first` on. The least significant bit of each byte comes first.
    pub fn bits(bitmap: &'a impl DeviceRead<u8>, first: usize, len: usize) -> Self {
        Self::of(bitmap.lend(), Cells::Bits { first, len })
    }

    /// A column of strings of `width` bytes each, which compare as bytes. `width` must be at least 1.
    pub fn fixed_bytes(data: &'a impl DeviceRead<u8>, width: usize) -> Self {
        Self::of(data.lend(), Cells::Fixed { width })
    }

    /// A column of variable-length strings: row `i` is `data[offsets[i]..offsets[i + 1]]`. They compare as bytes, which
    /// for UTF-8 is code point order.
    ///
    /// A string whose offsets decrease or are out of bounds is sorted as an empty string, and the next
    /// [`Gpu::synchronize`](crate::Gpu::synchronize) returns [`BadString`](crate::Error::BadString) for the first such
    /// string.
    pub fn bytes<I: Index>(offsets: &'a impl DeviceRead<I>, data: &'a impl DeviceRead<u8>) -> Self {
        let loan = offsets.lend();
        let offsets = Indices { array: loan.array, index_type: IndexType::of::<I>() };
        Self::of(data.lend(), Cells::Strings { offsets }).holding(loan)
    }

    fn of(data: Loan<'a>, cells: Cells) -> Self {
        Self { column: op::Column::new(data.array, cells), loans: vec![data] }
    }

    fn holding(mut self, loan: Loan<'a>) -> Self {
        self.loans.push(loan);
        self
    }

    /// Puts the largest values first. This doesn't change where nulls go.
    pub fn descending(mut self) -> Self {
        self.column.order.descending = true;
        self
    }

    /// Sorts floats and complex numbers in this order.
    pub fn floats(mut self, floats: FloatOrder) -> Self {
        self.column.order.floats = floats;
        self
    }

    /// Adds a validity bitmap: row `i` is null unless bit `first + i` of `bitmap` is set. All nulls tie, and their
    /// values and offsets are ignored.
    pub fn valid(mut self, bitmap: &'a impl DeviceRead<u8>, first: usize) -> Self {
        let loan = bitmap.lend();
        self.column.valid = Some((loan.array, first));
        self.holding(loan)
    }

    /// Puts nulls before all values, in either direction.
    pub fn nulls_first(mut self) -> Self {
        self.column.nulls_first = true;
        self
    }

    /// Adds the column's arrays to a call. The column must outlive the call.
    pub(super) fn add_to(&self, call: &mut Call) -> op::Column {
        self.loans.iter().for_each(|loan| _ = call.add(loan));
        self.column
    }
}
