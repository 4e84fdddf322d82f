//! Reads a DLPack capsule. It is only borrowed: whoever holds it keeps the array alive, and its own destructor frees it.

use std::ffi::c_void;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::tensor::Tensor;
use crate::values::key_types;

/// DLPack's `DLTensor`, which a `DLManagedTensor` starts with.
#[repr(C)]
struct Raw {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    dimensions: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

/// `DLManagedTensorVersioned`.
#[repr(C)]
struct Versioned {
    major: u32,
    minor: u32,
    manager: *mut c_void,
    deleter: *mut c_void,
    flags: u64,
    tensor: Raw,
}

/// The device types of plain and of pinned host memory.
const HOST_TYPES: [i32; 2] = [1, 3];

/// The capsule's array, and whether that is on the host.
pub fn read(capsule: &Bound<PyCapsule>) -> PyResult<(Tensor, bool)> {
    // SAFETY: a capsule with either name holds that struct, with a shape and any strides, while it lives.
    unsafe {
        if !capsule.is_valid_checked(Some(c"dltensor_versioned")) {
            return tensor_of(capsule.pointer_checked(Some(c"dltensor"))?.cast().as_ref());
        }
        let versioned: &Versioned = capsule.pointer_checked(Some(c"dltensor_versioned"))?.cast().as_ref();
        match versioned.major {
            1 => tensor_of(&versioned.tensor),
            other => Err(PyTypeError::new_err(format!("warpsort reads version 1 of DLPack, not {other}"))),
        }
    }
}

/// # Safety
/// Its pointers lead to a number for each dimension, except that the strides may be null.
unsafe fn tensor_of(raw: &Raw) -> PyResult<(Tensor, bool)> {
    let Raw { code, bits, lanes, .. } = *raw;
    let Some(listed) = key_types().into_iter().find(|listed| listed.in_dlpack == (code, bits) && lanes == 1) else {
        return Err(PyTypeError::new_err(format!("can't sort DLPack's type {code} of {bits} bits")));
    };
    // SAFETY: the caller's contract.
    let numbers = |first: *const i64| (0..raw.dimensions as usize).map(move |axis| unsafe { *first.add(axis) });
    let shape = numbers(raw.shape).map(|len| len as usize).collect();
    let item_bytes = isize::from(bits / 8);
    // CuPy divides a negative stride by the item's size as if it were unsigned. In bytes it is still right.
    let signed = |step: i64| (step as isize).wrapping_mul(item_bytes) / item_bytes;
    let strides = (!raw.strides.is_null()).then(|| numbers(raw.strides).map(signed).collect());

    let tensor = Tensor::new(listed.key_type, raw.data as u64 + raw.byte_offset, shape, strides)?;
    if tensor.len > 0 && raw.data.is_null() {
        return Err(PyTypeError::new_err("can't sort an array that has no data of its own"));
    }
    Ok((tensor, HOST_TYPES.contains(&raw.device_type)))
}
