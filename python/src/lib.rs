//! `warpsort._core`: runs one call on arrays that the Python code has checked and allocated.
//!
//! That code knows the arrays' libraries, and this knows only DLPack. `calls` makes an `Op` of each call's arguments, and
//! `stream` or `host` runs it.

mod arrays;
mod arrow;
mod calls;
mod dlpack;
mod host;
mod runner;
mod stream;
mod values;

use pyo3::prelude::*;
use warpsort::Ascending;
use warpsort::untyped::BuiltIn;

use crate::values::{Floats, exception, key_type_named};

/// Loads every kernel for keys of these types, each in its float order, and with `tables`, those of `lexsort`.
#[pyfunction]
fn load_kernels(py: Python, device: usize, keys: Vec<(String, Floats)>, tables: bool) -> PyResult<()> {
    let order = |(name, floats): &(String, Floats)| {
        Ok(BuiltIn { key_type: key_type_named(name)?, order: Ascending.with(floats.0) })
    };
    let orders = keys.iter().map(order).collect::<PyResult<Vec<_>>>()?;
    py.detach(|| host::gpu(device)?.load_all_kernels(&orders, tables)).map_err(exception)
}

/// A stream of our own on this device, for a library that has none to lend.
#[pyfunction]
fn own_stream(py: Python, device: usize) -> PyResult<usize> {
    py.detach(|| host::gpu(device).map(|gpu| gpu.raw_stream() as usize)).map_err(exception)
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{arrow::sort_table, load_kernels, own_stream, runner::Runner};
}
