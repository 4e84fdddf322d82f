//! `warpsort._core`: runs one call on arrays that the Python code has checked and allocated.
//!
//! That code knows the arrays' libraries, and this knows only DLPack. Every call has the same form: a name, inputs, outputs
//! and options. `calls` lists them.

mod arrow;
mod calls;
mod dlpack;
mod operand;

use calls::Call;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule};
use warpsort::{Error, FloatOrder, Gpu, ViewMut};

/// A device and a stream.
#[pyclass(frozen)]
struct Queue {
    gpu: Gpu,
    /// Keeps the stream alive, so it is dropped last.
    _owner: Option<Py<PyAny>>,
}

#[pymethods]
impl Queue {
    /// With no `stream` it has one of its own. Otherwise that is a handle, which is live as long as its `owner` is.
    #[new]
    #[pyo3(signature = (device, stream=None, owner=None))]
    fn new(device: usize, stream: Option<usize>, owner: Option<Py<PyAny>>) -> PyResult<Self> {
        Ok(Self { gpu: open(device, stream).map_err(exception)?, _owner: owner })
    }

    #[getter]
    fn stream(&self) -> usize {
        self.gpu.raw_stream() as usize
    }

    /// Enqueues a call on this device's arrays. `kept` is the address and the size of scratch that only this queue uses. If
    /// that is too little, `allocate` gives the address of so many bytes, and an owner to drop once the work is enqueued.
    ///
    /// With `wait`, it raises for the call's bad data, unless a graph is being captured.
    #[pyo3(signature = (name, inputs, outputs, options, allocate, wait, kept=(0, 0)))]
    #[allow(clippy::too_many_arguments, reason = "Python passes positional arguments fastest")]
    fn enqueue(
        &self,
        name: &str,
        inputs: Vec<Bound<PyCapsule>>,
        outputs: Vec<Bound<PyCapsule>>,
        options: Vec<isize>,
        allocate: &Bound<PyAny>,
        wait: bool,
        kept: (u64, usize),
    ) -> PyResult<()> {
        let py = allocate.py();
        let call = Call::new(name, &inputs, &outputs, options)?;
        call.check_device()?;
        let enqueue = |address, bytes| {
            // SAFETY: new scratch is this call's. Kept scratch is this queue's, which enqueues one whole call at a time.
            let on = |gpu: &Gpu| call.enqueue(gpu, Some(unsafe { ViewMut::from_raw(address, bytes) }));
            py.detach(|| match wait.then(|| self.gpu.checked(on)) {
                None | Some(Err(Error::Capturing { .. })) => on(&self.gpu),
                Some(result) => result,
            })
        };
        let result = match enqueue(kept.0, kept.1) {
            Err(Error::ShortScratch { needed, .. }) => {
                let (address, _owner): (u64, Bound<PyAny>) = allocate.call1((needed,))?.extract()?;
                enqueue(address, needed)
            }
            result => result,
        };
        result.map_err(exception)?;
        if wait { self.raise_earlier_report(py) } else { Ok(()) }
    }

    /// Runs a call on host arrays, and waits for it.
    fn run(
        &self,
        py: Python,
        name: &str,
        inputs: Vec<Bound<PyCapsule>>,
        outputs: Vec<Bound<PyCapsule>>,
        options: Vec<isize>,
    ) -> PyResult<()> {
        let call = Call::new(name, &inputs, &outputs, options)?;
        call.check_host()?;
        py.detach(|| self.gpu.checked(|gpu| call.run_on_host(gpu))).map_err(exception)
    }

    /// The sorted rows of some Arrow arrays, as the bytes of 32-bit integers.
    fn sort_table<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<arrow::Exported<'py>>,
        floats: isize,
        limit: usize,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let columns = columns.iter().map(arrow::import).collect::<PyResult<Vec<_>>>()?;
        let sort = || warpsort::arrow::lexsort_with_floats(&self.gpu, &columns, Some(limit), float_order(floats));
        Ok(PyBytes::new(py, py.detach(sort).map_err(exception)?.values().inner()))
    }
}

impl Queue {
    /// Calls that didn't wait have no other way to tell of their bad data.
    fn raise_earlier_report(&self, py: Python) -> PyResult<()> {
        match py.detach(|| self.gpu.synchronize()) {
            Ok(()) | Err(Error::Capturing { .. }) => Ok(()),
            Err(error @ Error::Driver { .. }) => Err(exception(error)),
            Err(error) => Err(PyValueError::new_err(format!("in an earlier call on this stream, unchecked: {error}"))),
        }
    }
}

#[cfg(feature = "driver")]
fn open(device: usize, stream: Option<usize>) -> warpsort::Result<Gpu> {
    let gpu = Gpu::new(device)?;
    // SAFETY: the queue holds the stream's owner for longer than its `Gpu`.
    stream.map_or(Ok(gpu.clone()), |handle| gpu.with_stream(unsafe { warpsort::Stream::from_raw(handle as _) }))
}

#[cfg(not(feature = "driver"))]
fn open(_device: usize, stream: Option<usize>) -> warpsort::Result<Gpu> {
    let found = "a build with only the emulator".into();
    stream.map_or(Ok(Gpu::emulated()), |_| Err(Error::Unsupported { needed: "the driver for device arrays", found }))
}

/// The order with this position in `FLOAT_ORDERS`, in the Python code.
fn float_order(number: isize) -> FloatOrder {
    match number {
        1 => FloatOrder::NanGreatest,
        2 => FloatOrder::Total,
        _ => FloatOrder::NanLast,
    }
}

fn exception(error: Error) -> PyErr {
    use Error::*;
    let message = error.to_string();
    match error {
        OutOfMemory { .. } | OutOfHostMemory { .. } | TooLarge { .. } | ShapeTooLarge { .. } => {
            PyMemoryError::new_err(message)
        }
        ColumnType { .. } => PyTypeError::new_err(message),
        NoDriver { .. } | NoDevice { .. } | Unsupported { .. } | Driver { .. } | Capturing { .. } | Emulator { .. } => {
            PyRuntimeError::new_err(message)
        }
        _ => PyValueError::new_err(message),
    }
}

#[pymodule]
mod _core {
    #[pymodule_export]
    use super::Queue;
}
