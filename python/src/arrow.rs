//! Sorts tables, whose columns come and go through Arrow's C data interface.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::{Array, ArrayRef, UInt64Array, make_array};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warpsort::arrow::{ChunkedColumn, SortOptions, lexsort_chunks};

use crate::host;
use crate::take::Order;
use crate::values::float_order_named;

/// What `__arrow_c_array__` gives.
type Chunk<'py> = (Bound<'py, PyCapsule>, Bound<'py, PyCapsule>);

/// A column's chunks, whether it descends, and whether its nulls come first.
type Key<'py> = (Vec<Chunk<'py>>, bool, bool);

/// The numbers of the first sorted rows, as the capsule of an array of `uint64`.
#[pyfunction]
pub fn sort_rows<'py>(
    py: Python<'py>,
    keys: Vec<Key<'py>>,
    float_order: &str,
    limit: usize,
) -> PyResult<Bound<'py, PyCapsule>> {
    let keys = import_keys(&keys, float_order)?;
    let rows = host::run(py, |gpu| Ok(gpu.download(&lexsort_chunks::<u64>(gpu, &keys, Some(limit))?)?))?;
    export(py, &UInt64Array::from(rows))
}

/// The first sorted rows of each of the `columns`, as the capsules of its chunks. Only a column of numbers may come in several.
#[pyfunction]
pub fn sorted_columns<'py>(
    py: Python<'py>,
    keys: Vec<Key<'py>>,
    float_order: &str,
    limit: usize,
    columns: Vec<Vec<Chunk<'py>>>,
) -> PyResult<Vec<Vec<Bound<'py, PyCapsule>>>> {
    let keys = import_keys(&keys, float_order)?;
    let columns = columns.iter().map(|chunks| import(chunks)).collect::<PyResult<Vec<_>>>()?;
    let sorted: Vec<_> = host::run(py, |gpu| {
        let order = Order::new(gpu, lexsort_chunks(gpu, &keys, Some(limit))?)?;
        columns.iter().map(|chunks| order.take(chunks)).collect()
    })?;
    sorted.iter().map(|chunks| chunks.iter().map(|chunk| export(py, chunk)).collect()).collect()
}

fn import_keys(keys: &[Key], float_order: &str) -> PyResult<Vec<ChunkedColumn>> {
    let floats = float_order_named(float_order)?;
    let column = |&(ref chunks, descending, nulls_first): &Key| {
        Ok(ChunkedColumn { chunks: import(chunks)?, options: SortOptions { descending, nulls_first }, floats })
    };
    keys.iter().map(column).collect()
}

fn import(chunks: &[Chunk]) -> PyResult<Vec<ArrayRef>> {
    let array = |(schema, array): &Chunk| {
        let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
        let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
        // SAFETY: capsules with these names hold these structs. The array is moved out, and its capsule left released.
        let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
        Ok(make_array(data.map_err(|error| PyTypeError::new_err(error.to_string()))?))
    };
    chunks.iter().map(array).collect()
}

fn export<'py>(py: Python<'py>, array: &dyn Array) -> PyResult<Bound<'py, PyCapsule>> {
    PyCapsule::new_with_value(py, FFI_ArrowArray::new(&array.to_data()), c"arrow_array")
}
