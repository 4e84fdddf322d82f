//! Sorts pyarrow's tables, whose columns come through Arrow's C data interface.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::make_array;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule};
use warpsort::arrow::{SortColumn, SortOptions, lexsort_with_floats};

use crate::host;
use crate::values::float_order_named;

/// What `__arrow_c_array__` gives, whether the column descends, and whether its nulls come first.
type Exported<'py> = ((Bound<'py, PyCapsule>, Bound<'py, PyCapsule>), bool, bool);

/// The first sorted rows, as the bytes of 32-bit integers.
#[pyfunction]
pub fn sort_table<'py>(
    py: Python<'py>,
    columns: Vec<Exported<'py>>,
    float_order: &str,
    limit: usize,
) -> PyResult<Bound<'py, PyBytes>> {
    let columns = columns.iter().map(import).collect::<PyResult<Vec<_>>>()?;
    let floats = float_order_named(float_order)?;
    let rows = host::run(py, |gpu| Ok(lexsort_with_floats(gpu, &columns, Some(limit), floats)?))?;
    Ok(PyBytes::new(py, rows.values().inner()))
}

fn import(((schema, array), descending, nulls_first): &Exported) -> PyResult<SortColumn> {
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: capsules with these names hold these structs. The array is moved out, and its capsule left released.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    let values = make_array(data.map_err(|error| PyTypeError::new_err(error.to_string()))?);
    Ok(SortColumn { values, options: Some(SortOptions { descending: *descending, nulls_first: *nulls_first }) })
}
