//! Python's names for types and orders.

use std::sync::LazyLock;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use warpsort::FloatOrder;
use warpsort::untyped::KeyType;

use crate::failure::{Failure, Result};

/// A type of key.
pub struct Listed {
    pub name: &'static str,
    /// Its code and its width in bits.
    pub in_dlpack: (u8, u8),
    /// Its `XLA_FFI_DataType`.
    pub in_xla: i32,
    /// What it sorts as.
    pub key_type: KeyType,
}

pub static KEY_TYPES: LazyLock<[Listed; 15]> = LazyLock::new(|| {
    let listed = |name, in_dlpack, in_xla, key_type| Listed { name, in_dlpack, in_xla, key_type };
    [
        listed("float32", (2, 32), 11, KeyType::of::<f32>()),
        listed("float64", (2, 64), 12, KeyType::of::<f64>()),
        listed("float16", (2, 16), 10, KeyType::of::<half::f16>()),
        listed("bfloat16", (4, 16), 16, KeyType::of::<half::bf16>()),
        listed("int64", (0, 64), 5, KeyType::of::<i64>()),
        listed("int32", (0, 32), 4, KeyType::of::<i32>()),
        listed("int16", (0, 16), 3, KeyType::of::<i16>()),
        listed("int8", (0, 8), 2, KeyType::of::<i8>()),
        listed("uint64", (1, 64), 9, KeyType::of::<u64>()),
        listed("uint32", (1, 32), 8, KeyType::of::<u32>()),
        listed("uint16", (1, 16), 7, KeyType::of::<u16>()),
        listed("uint8", (1, 8), 6, KeyType::of::<u8>()),
        listed("bool", (6, 8), 1, KeyType::of::<u8>()),
        listed("complex64", (5, 64), 15, KeyType::of::<num_complex::Complex32>()),
        listed("complex128", (5, 128), 18, KeyType::of::<num_complex::Complex64>()),
    ]
});

pub fn key_type_named(name: &str) -> PyResult<KeyType> {
    let found = KEY_TYPES.iter().find(|listed| listed.name == name);
    found.map(|listed| listed.key_type).ok_or_else(|| PyTypeError::new_err(format!("can't sort items of type {name}")))
}

pub fn float_order_named(name: &str) -> Result<FloatOrder> {
    match name {
        "nan_last" => Ok(FloatOrder::NanLast),
        "nan_greatest" => Ok(FloatOrder::NanGreatest),
        "total" => Ok(FloatOrder::Total),
        other => Err(Failure::Value(format!("there is no float order named {other}"))),
    }
}
