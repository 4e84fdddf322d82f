//! Where a library's calls run, and how its arrays are lent to them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use warpsort::Result;
use warpsort::untyped::Op;

use crate::arrays::Arrays;
use crate::dlpack::Tensor;
use crate::host;
use crate::stream::Stream;
use crate::values::exception;

/// Runs calls on one library's arrays, on the host or on one stream. Its methods are in `calls`.
#[pyclass(frozen)]
pub struct Runner {
    /// Takes an array, and gives its DLPack capsule.
    pub lend: Py<PyAny>,
    /// `None` for host arrays.
    pub stream: Option<Stream>,
}

/// One call, which keeps its arrays alive.
pub struct Call<'a, 'py> {
    py: Python<'py>,
    runner: &'a Runner,
    capsules: Vec<Bound<'py, PyAny>>,
    /// Whether it waits, and raises for its own bad data, even on a stream.
    pub waits: bool,
}

impl<'a, 'py> Call<'a, 'py> {
    pub fn new(runner: &'a Runner, py: Python<'py>) -> Self {
        Self { py, runner, capsules: Vec::new(), waits: false }
    }

    /// An array with any strides.
    pub fn strided(&mut self, array: &Bound<'py, PyAny>) -> PyResult<Tensor> {
        let capsule = self.runner.lend.bind(self.py).call1((array,))?;
        let tensor = Tensor::of(capsule.cast()?)?;
        self.capsules.push(capsule);
        if tensor.is_on_host != self.runner.stream.is_none() {
            return Err(PyValueError::new_err("some arrays are on a GPU, and others on the host"));
        }
        Ok(tensor)
    }

    /// A contiguous array.
    pub fn packed(&mut self, array: &Bound<'py, PyAny>) -> PyResult<Tensor> {
        Some(self.strided(array)?)
            .filter(Tensor::is_packed)
            .ok_or_else(|| PyValueError::new_err("this call needs contiguous arrays"))
    }

    /// The same, for an array that the call may not have.
    pub fn optional(&mut self, array: Option<&Bound<'py, PyAny>>) -> PyResult<Option<Tensor>> {
        array.map(|array| self.packed(array)).transpose()
    }

    /// Runs the `Op` that `make` builds of the tensors that were lent.
    pub fn run<'t>(self, make: impl for<'g> FnOnce(&mut Arrays<'g, 't>) -> Result<Op> + Send) -> PyResult<()> {
        match &self.runner.stream {
            Some(stream) => stream.run(self.py, &make(&mut Arrays::new(None)).map_err(exception)?, self.waits),
            None => host::run(self.py, |gpu| {
                let mut arrays = Arrays::new(Some(gpu));
                let op = make(&mut arrays)?;
                // SAFETY: the op has only the copies, which nothing else uses, and whose drop waits for its work.
                unsafe { gpu.enqueue(&op) }?;
                arrays.copy_back(gpu)
            }),
        }
    }
}
