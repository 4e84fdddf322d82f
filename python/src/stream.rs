//! Runs calls on the stream of an array library, with its memory. The library orders its own streams, so we don't.
#![cfg_attr(not(feature = "driver"), allow(dead_code, reason = "the emulator has no streams"))]

use std::sync::Mutex;

use pyo3::prelude::*;
use warpsort::untyped::Op;

use crate::values::exception;

pub struct Stream {
    pub device: usize,
    /// It is live during each call, and we never use it otherwise.
    pub handle: usize,
    /// Takes a size, and gives the address of so many bytes for work on the stream, and their owner.
    pub allocate: Py<PyAny>,
    /// Whether every call waits.
    pub waits: bool,
    /// The size of scratch that stays between calls, and its address, which one call at a time enqueues work on.
    pub kept: (usize, Mutex<u64>),
    pub _owner_of_kept: Option<Py<PyAny>>,
}

impl Stream {
    /// Enqueues the call. With `wait` it raises for the call's bad data, unless a graph is being captured.
    #[cfg(feature = "driver")]
    pub fn run(&self, py: Python, op: &Op, wait: bool) -> PyResult<()> {
        use std::alloc::Layout;
        use std::sync::PoisonError;

        use warpsort::Error;
        use warpsort::untyped::{Array, LentStream};

        // SAFETY: the field's rule.
        let stream = unsafe { LentStream::new(self.device, self.handle) }.map_err(exception)?;
        let job = stream.plan(op).map_err(exception)?;
        let bytes = job.scratch_bytes();
        let allocated: Option<(u64, Py<PyAny>)> =
            (bytes > self.kept.0).then(|| self.allocate.call1(py, (bytes,))?.extract(py)).transpose()?;

        let waits = wait || self.waits;
        let enqueue = |address| {
            let job = job.with_scratch(Some(Array::new(address, bytes, Layout::new::<u8>())));
            // SAFETY: the library frees and uses the arrays and the scratch only after the work that is on its stream. The
            // outputs are new.
            unsafe { if waits { stream.run(job) } else { stream.enqueue(job) } }
        };
        let result = py.detach(|| match &allocated {
            Some((address, _)) => enqueue(*address),
            None => enqueue(*self.kept.1.lock().unwrap_or_else(PoisonError::into_inner)),
        });
        result.map_err(|error| match error {
            Error::BadOffsets { .. } if !waits => pyo3::exceptions::PyValueError::new_err(format!(
                "in an earlier call on this stream, unchecked: {error}"
            )),
            error => exception(error),
        })
    }

    #[cfg(not(feature = "driver"))]
    pub fn run(&self, _: Python, _: &Op, _: bool) -> PyResult<()> {
        let found = "a build with only the emulator".into();
        Err(exception(warpsort::Error::Unsupported { needed: "the driver for device arrays", found }))
    }
}
