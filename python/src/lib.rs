//! `warpsort._core`: runs one call on arrays that the Python code has checked and allocated.
//!
//! That code knows the arrays' libraries. A `call` comes from it through a `runner`, or from a compiled JAX program through
//! `xla`. Either way `ops` makes an `Op` of it, and `stream` or `host` runs that. For PyTorch's plain calls, `eager` allocates,
//! and keeps a `memo` of them.

mod arrays;
mod arrow;
mod call;
mod dlpack;
mod eager;
mod failure;
mod host;
mod memo;
mod ops;
mod runner;
#[cfg_attr(not(feature = "driver"), path = "no_stream.rs")]
mod stream;
mod take;
mod tensor;
mod values;
mod xla;

use pyo3::prelude::*;
use warpsort::Ascending;
use warpsort::untyped::BuiltIn;

use crate::failure::Failure;
use crate::values::{float_order_named, key_type_named};

/// Loads every kernel for keys of these types in this float order, and with `tables`, those of `lexsort`.
#[pyfunction]
fn load_kernels(py: Python, device: usize, types: Vec<String>, float_order: &str, tables: bool) -> PyResult<()> {
    let order = Ascending.with(float_order_named(float_order)?);
    let orders = types.iter().map(|name| Ok(BuiltIn { key_type: key_type_named(name)?, order }));
    let orders = orders.collect::<PyResult<Vec<_>>>()?;
    Ok(py.detach(|| host::gpu(device)?.load_all_kernels(&orders, tables).map_err(Failure::from))?)
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::{
        arrow::{sort_rows, sorted_columns},
        eager::Eager,
        load_kernels,
        runner::Runner,
        xla::xla_handlers,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
