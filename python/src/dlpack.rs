//! Reads a DLPack capsule. It is only borrowed: whoever holds it keeps the array alive, and its own destructor frees it.

use std::ffi::c_void;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use warpsort::untyped::KeyType;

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

/// An array, whose items lie in the `len` places from `start`.
pub struct Tensor {
    pub is_on_host: bool,
    pub key_type: KeyType,
    pub start: u64,
    pub len: usize,
    /// The place of its first item. This and the strides count items.
    pub offset: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

impl Tensor {
    pub fn of(capsule: &Bound<PyCapsule>) -> PyResult<Self> {
        // SAFETY: a capsule with either name holds that struct, with a shape and any strides, while it lives.
        unsafe {
            if !capsule.is_valid_checked(Some(c"dltensor_versioned")) {
                return Self::read(capsule.pointer_checked(Some(c"dltensor"))?.cast().as_ref());
            }
            let versioned: &Versioned = capsule.pointer_checked(Some(c"dltensor_versioned"))?.cast().as_ref();
            match versioned.major {
                1 => Self::read(&versioned.tensor),
                other => Err(PyTypeError::new_err(format!("warpsort reads version 1 of DLPack, not {other}"))),
            }
        }
    }

    /// # Safety
    /// Its pointers lead to a number for each dimension, except that the strides may be null.
    unsafe fn read(raw: &Raw) -> PyResult<Self> {
        let Raw { code, bits, lanes, .. } = *raw;
        let Some((.., key_type)) =
            key_types().into_iter().find(|listed| (listed.1, listed.2, 1) == (code, bits, lanes))
        else {
            return Err(PyTypeError::new_err(format!("can't sort DLPack's type {code} of {bits} bits")));
        };
        // SAFETY: the caller's contract.
        let numbers = |first: *const i64| (0..raw.dimensions as usize).map(move |axis| unsafe { *first.add(axis) });
        let shape: Vec<_> = numbers(raw.shape).map(|len| len as usize).collect();
        let item_bytes = usize::from(raw.bits / 8);
        // CuPy divides a negative stride by the item's size as if it were unsigned. In bytes it is still right.
        let signed = |step: i64| (step as isize).wrapping_mul(item_bytes as isize) / item_bytes as isize;
        let strides =
            if raw.strides.is_null() { row_major(&shape) } else { numbers(raw.strides).map(signed).collect() };

        let reaches = shape.iter().zip(&strides).map(|(&len, &stride)| (len as i128 - 1) * stride as i128);
        let below: i128 = reaches.clone().map(|reach| -reach.min(0)).sum();
        let above: i128 = reaches.map(|reach| reach.max(0)).sum();
        let (offset, len) = if shape.contains(&0) { (0, 0) } else { (below, below + above + 1) };
        if len > isize::MAX as i128 / item_bytes as i128 {
            return Err(PyValueError::new_err("the array's strides reach further than memory does"));
        }
        if len > 0 && raw.data.is_null() {
            return Err(PyTypeError::new_err("can't sort an array that has no data of its own"));
        }
        let offset = offset as usize;
        let len = len as usize;
        let start = (raw.data as u64 + raw.byte_offset).wrapping_sub((offset * item_bytes) as u64);
        Ok(Self { is_on_host: HOST_TYPES.contains(&raw.device_type), key_type, start, len, offset, shape, strides })
    }

    /// Whether its items are all of its places, in row-major order.
    pub fn is_packed(&self) -> bool {
        let mut next = 1;
        let fits = |(&len, &stride): (&usize, &isize)| {
            let does_fit = len == 1 || stride as usize == next;
            next = next.saturating_mul(len);
            does_fit
        };
        self.len == 0 || self.shape.iter().zip(&self.strides).rev().all(fits)
    }

    /// Whether it is one packed row, aligned for its type.
    pub fn is_slice(&self) -> bool {
        self.shape.len() == 1 && self.is_packed() && self.start.is_multiple_of(self.key_type.layout.align() as u64)
    }

    pub fn item_bytes(&self) -> usize {
        self.key_type.layout.size()
    }

    /// Its places, as items of any size.
    pub fn places<T>(&self) -> *mut [T] {
        let start = if self.len == 0 { std::ptr::dangling_mut() } else { self.start as *mut T };
        std::ptr::slice_from_raw_parts_mut(start, self.len * self.item_bytes() / size_of::<T>())
    }
}

fn row_major(shape: &[usize]) -> Vec<isize> {
    (1..=shape.len()).map(|axis| shape[axis..].iter().product::<usize>() as isize).collect()
}
