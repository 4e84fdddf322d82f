//! Takes a column from pyarrow, through Arrow's C data interface.

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::make_array;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warpsort::arrow::{SortColumn, SortOptions};

/// What `__arrow_c_array__` gives, whether the column descends, and whether its nulls come first.
pub type Exported<'py> = ((Bound<'py, PyCapsule>, Bound<'py, PyCapsule>), bool, bool);

pub fn import(((schema, array), descending, nulls_first): &Exported) -> PyResult<SortColumn> {
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: capsules with these names hold these structs. The array is moved out, and its capsule left released.
    let data = unsafe { from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
    let values = make_array(data.map_err(|error| PyTypeError::new_err(error.to_string()))?);
    Ok(SortColumn { values, options: Some(SortOptions { descending: *descending, nulls_first: *nulls_first }) })
}
