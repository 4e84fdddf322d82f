//! [`DeviceTableSort`].

use super::call::{Call, Caller, IndexLoan, count_option, scratch_option};
use super::column::Column;
use crate::op::{Groups, Indices, Op, Table};
use crate::{DeviceWrite, Gpu, Index, Result};

/// Stable sort of a table's rows by several columns, like SQL's `ORDER BY` with a `LIMIT`. It writes the rows' indices,
/// which [`gather`](crate::gather) can apply to a column. A table has 1 to 4,096 columns, and fewer than 2^31 rows.
///
/// ```
/// use warpsort::{Column, DeviceTableSort, Gpu};
///
/// let gpu = Gpu::open()?;
/// let (offsets, cities) = (gpu.upload(&[0, 4, 8, 12])?, gpu.upload(b"OsloLimaOslo")?);
/// let prices = gpu.upload(&[3.5, 9.0, 7.25])?;
/// let mut rows = gpu.zeros::<u32>(2)?;
/// DeviceTableSort::new(&gpu)
///     .column(Column::bytes(&offsets, &cities))
///     .column(Column::new(&prices).descending())
///     .limit(2)
///     .argsort(&mut rows)?;
/// assert_eq!(gpu.download(&rows)?, [1, 2]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct DeviceTableSort<'a> {
    caller: Caller<'a>,
    columns: Vec<Column<'a>>,
    limit: usize,
    count: Option<IndexLoan<'a>>,
}

impl<'a> DeviceTableSort<'a> {
    /// Sorts on the stream of `gpu`. Add at least one [`column`](Self::column) before sorting.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), columns: Vec::new(), limit: usize::MAX, count: None }
    }

    /// Adds a column, which orders the rows that tie in all earlier ones.
    #[must_use]
    pub fn column(mut self, column: Column<'a>) -> Self {
        self.columns.push(column);
        self
    }

    /// Keeps only the first `k` rows, or all if there are fewer.
    #[must_use]
    pub fn limit(self, k: usize) -> Self {
        Self { limit: k, ..self }
    }

    count_option!('a);
    scratch_option!('a);

    /// Writes the index of the row that sorts to each position. `rows` has one item for each row that the limit keeps.
    pub fn argsort<I: Index>(&self, rows: &mut impl DeviceWrite<I>) -> Result<()> {
        let mut call = self.caller.start();
        let rows = call.write_indices(rows);
        self.run("argsort", call, rows, None)
    }

    /// Like [`argsort`](Self::argsort), and also finds the groups of rows that tie in every column, for `GROUP BY` and
    /// `DISTINCT`. Group `i` is `rows[offsets[i]..offsets[i + 1]]`, and `groups[0]` receives the number of groups.
    ///
    /// `offsets` needs one more item than there are groups. If it is shorter, the next [`Gpu::synchronize`] returns
    /// [`ShortOutput`](crate::Error::ShortOutput), as with [`DeviceRuns`](crate::DeviceRuns).
    pub fn argsort_with_groups<I: Index, O: Index, C: Index>(
        &self,
        rows: &mut impl DeviceWrite<I>,
        offsets: &mut impl DeviceWrite<O>,
        groups: &mut impl DeviceWrite<C>,
    ) -> Result<()> {
        let mut call = self.caller.start();
        let rows = call.write_indices(rows);
        let groups = Groups { offsets: call.write_indices(offsets), count: call.write_indices(groups) };
        self.run("argsort_with_groups", call, rows, Some(groups))
    }

    fn run(&self, name: &str, mut call: Call, rows: Indices, groups: Option<Groups>) -> Result<()> {
        let columns = self.columns.iter().map(|column| column.add_to(&mut call)).collect();
        let table = Table { columns, count: call.option(&self.count), limit: self.limit, rows, groups };
        call.run(["DeviceTableSort", name], Op::Table(table))
    }
}
