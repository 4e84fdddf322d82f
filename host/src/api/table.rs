//! [`DeviceTableSort`].

use warpsort_kernels::runs::FindRuns;

use super::Column;
use super::call::{Caller, scratch_option};
use crate::operands::Operands;
use crate::plan::table::{MOST_COLUMNS, MOST_ROWS, TableJob};
use crate::{DeviceWrite, Error, Gpu, Index, Result};

/// Stable sort of a table's rows by several columns, as SQL's `ORDER BY` with a `LIMIT`. It gives the rows' numbers, which
/// [`gather`](crate::gather) applies to a column. A table has 1 to 4,096 columns, and fewer than 2^31 rows.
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
}

impl<'a> DeviceTableSort<'a> {
    /// Sorts on the stream of `gpu`. It has no column yet.
    pub fn new(gpu: &'a Gpu) -> Self {
        Self { caller: Caller::new(gpu), columns: Vec::new(), limit: usize::MAX }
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

    scratch_option!('a);

    /// Writes the number of the row that sorts to each position. `rows` has an item for each row that is kept.
    pub fn argsort<I: Index>(&self, rows: &mut impl DeviceWrite<I>) -> Result<()> {
        let mut operands = Operands::default();
        let job = self.job(&mut operands, rows)?;
        self.caller.run(["DeviceTableSort", "argsort"], operands, &|plan| job.plan(plan))
    }

    /// [`argsort`](Self::argsort), and the groups of rows that tie in every column, for `GROUP BY` and `DISTINCT`. Group `i`
    /// is `rows[offsets[i]..offsets[i + 1]]`, and the one item of `groups` gets their number.
    ///
    /// If `offsets` has no room for them all and the last one's end, the next [`Gpu::synchronize`] returns
    /// [`ShortOutput`](Error::ShortOutput), as with [`DeviceRuns`](crate::DeviceRuns).
    pub fn argsort_with_groups<I: Index, O: Index, C: Index>(
        &self,
        rows: &mut impl DeviceWrite<I>,
        offsets: &mut impl DeviceWrite<O>,
        groups: &mut impl DeviceWrite<C>,
    ) -> Result<()> {
        let mut operands = Operands::default();
        let mut job = self.job(&mut operands, rows)?;
        let offsets = operands.write("offsets", offsets)?;
        job.groups = Some(FindRuns {
            starts: offsets.with_len(offsets.len.max(1))?.holding::<O>(job.kept)?,
            closes: 1,
            room: offsets.len - 1,
            count: operands.write("groups", groups)?.with_len(1)?.holding::<C>(job.kept)?,
            ..FindRuns::default()
        });
        self.caller.run(["DeviceTableSort", "argsort_with_groups"], operands, &|plan| job.plan(plan))
    }

    fn job<'b, I: Index>(&self, operands: &mut Operands<'b>, order: &'b mut impl DeviceWrite<I>) -> Result<TableJob> {
        let rows = self.columns.first().map_or(0, Column::rows);
        check_shape(rows, self.columns.len())?;
        let mut fields = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            fields.extend(column.check(operands, index, rows)?.fields(index as u64, rows as u64));
        }
        let kept = self.limit.min(rows) as u64;
        let order = operands.write("rows", order)?.with_len(kept)?.holding::<I>(rows as u64)?;
        Ok(TableJob { fields, rows: rows as u64, kept, order, groups: None })
    }
}

pub(crate) fn check_shape(rows: usize, columns: usize) -> Result<()> {
    let is_allowed = rows as u64 <= MOST_ROWS && (1..=MOST_COLUMNS).contains(&columns);
    if is_allowed { Ok(()) } else { Err(Error::TableShape { rows, columns }) }
}
