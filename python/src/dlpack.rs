//! Reads an array through DLPack: from a capsule, or by its library's table of C functions. Either way it is only borrowed.
//! Whoever holds the capsule keeps the array alive, and its own destructor frees it.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::tensor::Tensor;
use crate::values::KEY_TYPES;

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

/// `DLPackExchangeAPI`, the C functions that a type of array offers.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Exchange {
    major: u32,
    minor: u32,
    /// The table of an earlier version, and three functions for arrays that change their owner.
    unused: [usize; 4],
    describe: Option<unsafe extern "C" fn(*mut pyo3::ffi::PyObject, *mut Raw) -> c_int>,
    current_stream: unsafe extern "C" fn(i32, i32, *mut usize) -> c_int,
}

/// Where an array is.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Host,
    Gpu(i32),
}

const CUDA_TYPE: i32 = 2;
const BOOL_CODE: u8 = 6;

impl Exchange {
    /// Those of this type, if it has any of a version that we read.
    pub fn of(array_type: &Bound<PyAny>) -> PyResult<Option<Self>> {
        let Some(capsule) = array_type.getattr_opt("__dlpack_c_exchange_api__")? else { return Ok(None) };
        let table = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"dlpack_exchange_api"))?;
        // SAFETY: such a capsule's struct starts with its version, which says what follows.
        Ok(unsafe { (table.cast::<u32>().read() == 1).then(|| table.cast::<Self>().read()) })
    }

    /// The array, unless it holds no numbers that we sort, in memory that we reach.
    ///
    /// # Safety
    /// It has the type that these functions are from.
    pub unsafe fn numbers(&self, array: &Bound<PyAny>) -> Option<(Tensor, Place)> {
        let mut raw = MaybeUninit::uninit();
        // SAFETY: the caller's contract. The function fills the struct or sets an error, and its pointers lead into the array.
        unsafe {
            if self.describe?(array.as_ptr(), raw.as_mut_ptr()) != 0 {
                drop(PyErr::take(array.py()));
                return None;
            }
            let raw: Raw = raw.assume_init();
            let (tensor, is_on_host) = tensor_of(&raw).ok().filter(|_| raw.code != BOOL_CODE)?;
            let on_gpu = (raw.device_type == CUDA_TYPE).then_some(Place::Gpu(raw.device_id));
            Some((tensor, if is_on_host { Place::Host } else { on_gpu? }))
        }
    }

    /// The handle of the stream that the library now puts its work for this GPU on.
    pub fn current_stream(&self, py: Python, device: i32) -> PyResult<usize> {
        let mut stream = 0;
        // SAFETY: the function only writes its result, or sets an error.
        let status = unsafe { (self.current_stream)(CUDA_TYPE, device, &raw mut stream) };
        if status == 0 { Ok(stream) } else { Err(PyErr::fetch(py)) }
    }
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
    let Some(listed) = KEY_TYPES.iter().find(|listed| listed.in_dlpack == (code, bits) && lanes == 1) else {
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
