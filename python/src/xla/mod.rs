//! The handlers through which a compiled JAX program makes our calls. XLA runs them on its own threads, with no GIL.

mod abi;
mod frame;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;

use frame::Frame;
use pyo3::prelude::*;

use crate::failure::{Failure, Result};
use crate::host;
use crate::stream::Planned;

/// The addresses of the handlers for XLA's CPU and CUDA platforms, as capsules.
#[pyfunction]
pub fn xla_handlers(py: Python) -> PyResult<[Bound<PyAny>; 2]> {
    let capsule = |handler: abi::Function<abi::CallFrame>| {
        // SAFETY: the capsule only holds the address of a function. XLA expects it to have no name, which PyO3's own
        // constructors don't allow. The result is a new reference, or null with an exception set.
        unsafe { Bound::from_owned_ptr_or_err(py, pyo3::ffi::PyCapsule_New(handler as _, std::ptr::null(), None)) }
    };
    Ok([capsule(on_host)?, capsule(on_device)?])
}

unsafe extern "C" fn on_host(frame: *mut abi::CallFrame) -> abi::Status {
    let execute = |frame: &Frame| {
        let call = frame.call()?;
        host::run_on(&host::gpu(0)?, |gpu| host::make(gpu, &call))
    };
    // SAFETY: only XLA calls this.
    unsafe { handle(frame, execute) }
}

unsafe extern "C" fn on_device(frame: *mut abi::CallFrame) -> abi::Status {
    let execute = |frame: &Frame| {
        // SAFETY: the stream outlives the call. It is never a default stream, so it names its own device.
        let planned = unsafe { Planned::new(0, frame.stream()?, &frame.call()?) }?;
        let bytes = planned.scratch_bytes();
        let scratch = (bytes > 0).then(|| frame.allocate(bytes)).transpose()?;
        // SAFETY: XLA orders all other uses of the buffers and of the scratch with the work on its stream.
        unsafe { planned.enqueue(scratch.as_ref().map_or(0, |scratch| scratch.data as u64)) }
    };
    // SAFETY: only XLA calls this.
    unsafe { handle(frame, execute) }
}

/// XLA first calls a handler to ask for its version, and after that only to `execute` calls.
///
/// # Safety
/// XLA has passed this frame to a handler.
unsafe fn handle(frame: *mut abi::CallFrame, execute: impl FnOnce(&Frame) -> Result<()>) -> abi::Status {
    // SAFETY: the caller's contract. An extension is the struct that its kind names.
    let frame = unsafe {
        let extension = (*frame).header.extension;
        if !extension.is_null() && (*extension).kind == abi::METADATA_EXTENSION {
            let metadata = (*extension.cast::<abi::MetadataExtension>()).metadata;
            (*metadata).api_version =
                abi::ApiVersion { header: abi::Header::of::<abi::ApiVersion>(), version: abi::VERSION };
            (*metadata).traits = 0;
            return null_mut();
        }
        Frame::new(&*frame)
    };
    let panicked = |_| Err(Failure::Runtime("the call panicked; its message is on standard error".into()));
    match catch_unwind(AssertUnwindSafe(|| execute(&frame))).unwrap_or_else(panicked) {
        Ok(()) => null_mut(),
        Err(failure) => frame.error(failure),
    }
}
