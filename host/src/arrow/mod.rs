//! Sorts Arrow's arrays, in host memory, with the arguments and the order of `arrow_ord::sort`. These calls wait.
//!
//! ```
//! use std::sync::Arc;
//! use arrow_array::{Int32Array, StringArray};
//! use warpsort::arrow::{SortColumn, SortOptions, lexsort_to_indices};
//!
//! let gpu = warpsort::Gpu::open()?;
//! let cities = Arc::new(StringArray::from(vec![Some("Oslo"), None, Some("Oslo")]));
//! let years = Arc::new(Int32Array::from(vec![1990, 2001, 2024]));
//! let columns = [
//!     SortColumn { values: cities, options: None },
//!     SortColumn { values: years, options: Some(SortOptions::default().desc()) },
//! ];
//! assert_eq!(lexsort_to_indices(&gpu, &columns, None)?.values(), &[1, 2, 0]);
//! # Ok::<(), warpsort::Error>(())
//! ```
//!
//! As there, nulls come first by default, and floats are in their [total order](FloatOrder::Total). Unlike there,
//! rows that tie keep their order.
//!
//! The types are booleans, integers, floats, decimals of up to 128 bits, dates, times, timestamps and durations; `Utf8` and
//! `Binary`, their large and view forms, and fixed-size binary; and dictionaries of those. Any other is an
//! [`Error::ColumnType`]. The columns, and the sort's scratch, must fit the device.

mod upload;

use arrow_array::{Array, UInt32Array};
pub use arrow_ord::sort::SortColumn;
use arrow_schema::ArrowError;
pub use arrow_schema::SortOptions;
use upload::Uploaded;

use crate::op::check_shape;
use crate::{Error, FloatOrder, Gpu, Result};

/// The numbers of the rows in sorted order, by several columns. With a `limit`, only that many.
pub fn lexsort_to_indices(gpu: &Gpu, columns: &[SortColumn], limit: Option<usize>) -> Result<UInt32Array> {
    lexsort_with_floats(gpu, columns, limit, FloatOrder::Total)
}

/// The same, with floats in another order.
pub fn lexsort_with_floats(
    gpu: &Gpu,
    columns: &[SortColumn],
    limit: Option<usize>,
    floats: FloatOrder,
) -> Result<UInt32Array> {
    let columns: Vec<_> = columns.iter().map(|column| (&*column.values, column.options)).collect();
    sort(gpu, &columns, limit, floats)
}

/// The same for one array.
pub fn sort_to_indices(
    gpu: &Gpu,
    array: &dyn Array,
    options: Option<SortOptions>,
    limit: Option<usize>,
) -> Result<UInt32Array> {
    sort(gpu, &[(array, options)], limit, FloatOrder::Total)
}

fn sort(
    gpu: &Gpu,
    columns: &[(&dyn Array, Option<SortOptions>)],
    limit: Option<usize>,
    floats: FloatOrder,
) -> Result<UInt32Array> {
    let rows = columns.first().map_or(0, |(array, _)| array.len());
    check_shape(rows, columns.len())?;
    for (column, (array, _)) in columns.iter().enumerate() {
        if !upload::can_sort(array.data_type()) {
            return Err(Error::ColumnType { column, data_type: array.data_type().to_string() });
        }
        if array.len() != rows {
            return Err(Error::ColumnLength { column, len: array.len(), rows });
        }
    }

    let kept = limit.map_or(rows, |limit| limit.min(rows));
    gpu.checked(|gpu| {
        let uploaded = columns
            .iter()
            .map(|(array, options)| Uploaded::new(gpu, *array, options.unwrap_or_default(), floats))
            .collect::<Result<Vec<_>>>()?;
        let mut order = gpu.zeros::<u32>(kept)?;
        upload::sort(gpu, &uploaded, &mut order, None)?;
        Ok(gpu.download(&order)?.into())
    })
}

/// So that `?` works where Arrow's own sort was called.
impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}
