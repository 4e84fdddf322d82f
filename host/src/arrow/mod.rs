//! Sorts Arrow arrays in host memory, with the arguments and the order of `arrow_ord::sort`. These calls are
//! synchronous.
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
//! As in arrow-rs, nulls come first by default, and floats are in their [total order](FloatOrder::Total). These sorts
//! are also stable, which arrow-rs doesn't promise.
//!
//! The supported types are booleans, integers, floats, decimals, dates, times, timestamps, durations and year-month
//! intervals; `Utf8` and `Binary`, their large and view variants, and fixed-size binary; and dictionaries of any of
//! these. Any other type gives [`Error::ColumnType`]. The columns and the sort's scratch must fit in device memory.

mod chunks;
mod upload;

use arrow_array::{Array, ArrayRef, UInt32Array, make_array};
pub use arrow_ord::sort::SortColumn;
use arrow_schema::ArrowError;
pub use arrow_schema::SortOptions;
use upload::Uploaded;

use crate::op::check_shape;
use crate::{Buffer, Error, FloatOrder, Gpu, Index, Result};

/// A column that is split into several arrays of one type, such as one from each record batch of a table.
#[derive(Clone, Debug)]
pub struct ChunkedColumn {
    /// The arrays that hold the column's rows, in order. There must be at least one.
    pub chunks: Vec<ArrayRef>,
    /// Its direction, and where its nulls go.
    pub options: SortOptions,
    /// The order of any floats.
    pub floats: FloatOrder,
}

/// The indices of the rows, sorted by several columns, of which the first is the most significant. With a `limit`,
/// returns at most that many.
pub fn lexsort_to_indices(gpu: &Gpu, columns: &[SortColumn], limit: Option<usize>) -> Result<UInt32Array> {
    let columns: Vec<_> = columns
        .iter()
        .map(|SortColumn { values, options }| ChunkedColumn {
            chunks: vec![values.clone()],
            options: options.unwrap_or_default(),
            floats: FloatOrder::Total,
        })
        .collect();
    gpu.checked(|gpu| Ok(gpu.download(&lexsort_chunks::<u32>(gpu, &columns, limit)?)?.into()))
}

/// Like [`lexsort_to_indices`], for a single array.
pub fn sort_to_indices(
    gpu: &Gpu,
    array: &dyn Array,
    options: Option<SortOptions>,
    limit: Option<usize>,
) -> Result<UInt32Array> {
    lexsort_to_indices(gpu, &[SortColumn { values: make_array(array.to_data()), options }], limit)
}

/// Like [`lexsort_to_indices`], for chunked columns, which are concatenated as they are uploaded. The indices stay on
/// the device, where [`gather`](crate::gather) can apply them.
///
/// ```
/// use std::sync::Arc;
/// use arrow_array::StringArray;
/// use warpsort::arrow::{ChunkedColumn, lexsort_chunks};
///
/// let gpu = warpsort::Gpu::open()?;
/// let chunks = [vec!["Oslo", "Bern"], vec!["Lima"]].map(|cities| Arc::new(StringArray::from(cities)) as _);
/// let column = ChunkedColumn { chunks: chunks.into(), options: Default::default(), floats: Default::default() };
/// assert_eq!(gpu.download(&lexsort_chunks::<u32>(&gpu, &[column], None)?)?, [1, 2, 0]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub fn lexsort_chunks<I: Index>(gpu: &Gpu, columns: &[ChunkedColumn], limit: Option<usize>) -> Result<Buffer<I>> {
    let rows = columns.first().map_or(0, |first| chunks::rows(&first.chunks));
    check_shape(rows, columns.len())?;
    for (column, ChunkedColumn { chunks, .. }) in columns.iter().enumerate() {
        let mut types: Vec<_> = chunks.iter().map(|chunk| chunk.data_type()).collect();
        types.dedup();
        if !matches!(types[..], [only] if upload::can_sort(only)) {
            let names: Vec<_> = types.iter().map(ToString::to_string).collect();
            let data_type =
                if names.is_empty() { "unknown, since it has no chunk".into() } else { names.join(" and ") };
            return Err(Error::ColumnType { column, data_type });
        }
        if chunks::rows(chunks) != rows {
            return Err(Error::ColumnLength { column, len: chunks::rows(chunks), rows });
        }
    }

    gpu.checked(|gpu| {
        let uploaded = columns.iter().map(|column| Uploaded::new(gpu, column)).collect::<Result<Vec<_>>>()?;
        let mut order = gpu.zeros(limit.map_or(rows, |limit| limit.min(rows)))?;
        upload::sort(gpu, &uploaded, &mut order, None)?;
        Ok(order)
    })
}

/// Lets `?` convert warpsort's errors in a function that returns Arrow's.
impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}
