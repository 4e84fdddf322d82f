//! Python's names for types, orders and errors.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use warpsort::untyped::KeyType;
use warpsort::{Ascending, Descending, Error, FloatOrder, KeyOrder};

/// Every type of key: its name, its code and its width in DLPack, and what it sorts as.
pub fn key_types() -> [(&'static str, u8, u8, KeyType); 15] {
    [
        ("float32", 2, 32, KeyType::of::<f32>()),
        ("float64", 2, 64, KeyType::of::<f64>()),
        ("float16", 2, 16, KeyType::of::<half::f16>()),
        ("bfloat16", 4, 16, KeyType::of::<half::bf16>()),
        ("int64", 0, 64, KeyType::of::<i64>()),
        ("int32", 0, 32, KeyType::of::<i32>()),
        ("int16", 0, 16, KeyType::of::<i16>()),
        ("int8", 0, 8, KeyType::of::<i8>()),
        ("uint64", 1, 64, KeyType::of::<u64>()),
        ("uint32", 1, 32, KeyType::of::<u32>()),
        ("uint16", 1, 16, KeyType::of::<u16>()),
        ("uint8", 1, 8, KeyType::of::<u8>()),
        ("bool", 6, 8, KeyType::of::<u8>()),
        ("complex64", 5, 64, KeyType::of::<num_complex::Complex32>()),
        ("complex128", 5, 128, KeyType::of::<num_complex::Complex64>()),
    ]
}

pub fn key_type_named(name: &str) -> PyResult<KeyType> {
    let found = key_types().into_iter().find(|listed| listed.0 == name);
    found.map(|(.., key_type)| key_type).ok_or_else(|| PyTypeError::new_err(format!("can't sort items of type {name}")))
}

/// A `float_order`.
#[derive(Clone, Copy)]
pub struct Floats(pub FloatOrder);

impl Floats {
    pub fn going(self, descending: bool) -> KeyOrder {
        if descending { Descending.with(self.0) } else { Ascending.with(self.0) }
    }
}

impl FromPyObject<'_, '_> for Floats {
    type Error = PyErr;

    fn extract(name: Borrowed<PyAny>) -> PyResult<Self> {
        match name.extract()? {
            "nan_last" => Ok(Self(FloatOrder::NanLast)),
            "nan_greatest" => Ok(Self(FloatOrder::NanGreatest)),
            "total" => Ok(Self(FloatOrder::Total)),
            other => Err(PyValueError::new_err(format!("there is no float order named {other}"))),
        }
    }
}

pub fn exception(error: Error) -> PyErr {
    use Error::*;
    let message = error.to_string();
    match error {
        OutOfMemory { .. } | OutOfHostMemory { .. } | TooLarge { .. } | ShapeTooLarge { .. } => {
            PyMemoryError::new_err(message)
        }
        ColumnType { .. } | ItemSize { .. } => PyTypeError::new_err(message),
        NoDriver { .. } | NoDevice { .. } | Unsupported { .. } | Forked => PyRuntimeError::new_err(message),
        Driver { .. } | Capturing { .. } | Emulator { .. } => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
