//! [`Column`].

use super::call::Call;
use crate::key::{IndexType, KeyType};
use crate::memory::Loan;
use crate::op::{self, Cells, Indices};
use crate::{DeviceRead, FloatOrder, Index, Key};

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
    column: op::Column,
    /// Those of its arrays.
    loans: Vec<Loan<'a>>,
}

impl<'a> Column<'a> {
    /// A column of any built-in key type.
    pub fn new<K: Key>(keys: &'a impl DeviceRead<K>) -> Self {
        Self::of(keys.lend(), Cells::Keys(KeyType::of::<K>()))
    }

    /// The same, where the keys are held as plain bytes, which are aligned for `K`.
    pub fn cast<K: Key>(bytes: &'a impl DeviceRead<u8>) -> Self {
        Self::of(bytes.lend(), Cells::Keys(KeyType::of::<K>()))
    }

    /// `len` booleans, one a bit, from bit `first` on. A byte's lowest bit comes first.
    pub fn bits(bitmap: &'a impl DeviceRead<u8>, first: usize, len: usize) -> Self {
        Self::of(bitmap.lend(), Cells::Bits { first, len })
    }

    /// Strings of `width` bytes each, at least one, which compare as bytes.
    pub fn fixed_bytes(data: &'a impl DeviceRead<u8>, width: usize) -> Self {
        Self::of(data.lend(), Cells::Fixed { width })
    }

    /// Strings that compare as bytes: row `i` is `data[offsets[i]..offsets[i + 1]]`. For UTF-8 that is the order of code
    /// points.
    ///
    /// A string whose offsets fall or leave the data is sorted as empty, and the next
    /// [`Gpu::synchronize`](crate::Gpu::synchronize) returns [`BadString`](crate::Error::BadString) for the first of them.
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

    /// Puts great values first. It doesn't move the nulls.
    pub fn descending(mut self) -> Self {
        self.column.order.descending = true;
        self
    }

    /// Sorts floats and complex numbers in this order.
    pub fn floats(mut self, floats: FloatOrder) -> Self {
        self.column.order.floats = floats;
        self
    }

    /// Row `i` is null unless bit `first + i` of `bitmap` is set. Nulls tie, whatever values or offsets lie under them.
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

    /// Adds its arrays to a call, which it must outlive.
    pub(super) fn add_to(&self, call: &mut Call) -> op::Column {
        self.loans.iter().for_each(|loan| _ = call.add(loan));
        self.column
    }
}
