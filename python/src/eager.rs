//! PyTorch's usual call, on plain tensors that nothing watches. Python's own code would take longer to inspect and to allocate
//! them than the device takes to sort a few thousand items. `_torch.py` makes every other call.

use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyString, PyTuple};

use crate::dlpack::{Exchange, Place};
use crate::runner::Runner;
use crate::tensor::{Tensor, row_major};

/// A device's ordinal, and the handle of a stream there.
type StreamOnDevice = (i32, usize);

/// What such a call needs of PyTorch.
#[pyclass(frozen)]
pub struct Eager {
    tensor_type: Py<PyAny>,
    exchange: Option<Exchange>,
    index_type: Py<PyAny>,
    on_host: Py<Runner>,
    /// Takes a device, a stream and whether scratch may be kept.
    runner_on: Py<PyAny>,
    /// What that gave last.
    last_runner: Mutex<Option<(StreamOnDevice, Py<Runner>)>>,
    current_device: Py<PyAny>,
    /// Each takes a shape, strides and a type. The second allocates on the current device.
    empty_on_host: Py<PyAny>,
    empty_on_device: Py<PyAny>,
}

#[pymethods]
impl Eager {
    #[new]
    #[pyo3(signature = (*, tensor_type, index_type, on_host, runner_on, current_device, empty_on_host, empty_on_device))]
    fn new(
        tensor_type: Bound<PyAny>,
        index_type: Py<PyAny>,
        on_host: Py<Runner>,
        runner_on: Py<PyAny>,
        current_device: Py<PyAny>,
        empty_on_host: Py<PyAny>,
        empty_on_device: Py<PyAny>,
    ) -> PyResult<Self> {
        let (exchange, tensor_type) = (Exchange::of(&tensor_type)?, tensor_type.unbind());
        Ok(Self {
            tensor_type,
            exchange,
            index_type,
            on_host,
            runner_on,
            last_runner: Mutex::default(),
            current_device,
            empty_on_host,
            empty_on_device,
        })
    }

    /// Makes a `call` of `_calls.py` and gives its outputs, if all its inputs are plain, and on the host or the current device.
    fn run_if_plain<'py>(
        &self,
        call: &Bound<'py, PyAny>,
        inputs: &Bound<'py, PyTuple>,
    ) -> PyResult<Option<Bound<'py, PyList>>> {
        let py = call.py();
        let Some((tensors, place)) = self.plain_tensors(inputs)? else { return Ok(None) };
        let Some((runner, empty)) = self.tools_for(py, place)? else { return Ok(None) };

        let arguments: Vec<_> = [self.index_type.bind(py).clone()].into_iter().chain(inputs).collect();
        let wanted = call.call_method1(intern!(py, "outputs"), PyTuple::new(py, arguments)?)?;
        let (outputs, mut described) = (PyList::empty(py), Vec::new());
        for shape_and_type in wanted.cast::<PyList>()? {
            let (shape, dtype): (Vec<usize>, Bound<PyAny>) = shape_and_type.extract()?;
            let output =
                empty.bind(py).call1((PyTuple::new(py, &shape)?, PyTuple::new(py, row_major(&shape))?, dtype))?;
            described
                .push(self.numbers(&output).ok_or_else(|| PyTypeError::new_err("an output is no plain tensor"))?.0);
            outputs.append(output)?;
        }

        let (name, options) = (call.getattr(intern!(py, "name"))?, call.getattr(intern!(py, "__dict__"))?);
        runner.get().run_on(name.cast::<PyString>()?.to_str()?, options.cast()?, tensors, described)?;
        Ok(Some(outputs))
    }
}

impl Eager {
    fn numbers(&self, array: &Bound<PyAny>) -> Option<(Tensor, Place)> {
        let exchange = self.exchange.as_ref().filter(|_| array.get_type().is(&self.tensor_type))?;
        // SAFETY: the functions are from that type.
        unsafe { exchange.numbers(array) }
    }

    /// The inputs and their one place, if the core can read each as it is, and none needs a gradient.
    fn plain_tensors(&self, inputs: &Bound<PyTuple>) -> PyResult<Option<(Vec<Tensor>, Place)>> {
        let py = inputs.py();
        let (mut tensors, mut common) = (Vec::with_capacity(inputs.len()), None);
        for input in inputs {
            let Some((tensor, place)) = self.numbers(&input) else { return Ok(None) };
            // A view can be conjugated or negated in name only, which DLPack doesn't show.
            if !tensor.is_packed()
                || tensor.is_complex()
                || *common.get_or_insert(place) != place
                || input.getattr(intern!(py, "requires_grad"))?.is_truthy()?
                || input.call_method0(intern!(py, "is_neg"))?.is_truthy()?
            {
                return Ok(None);
            }
            tensors.push(tensor);
        }
        Ok(common.map(|place| (tensors, place)))
    }

    /// The runner for a place, and the function that allocates there.
    fn tools_for(&self, py: Python, place: Place) -> PyResult<Option<(Py<Runner>, &Py<PyAny>)>> {
        let (Place::Gpu(device), Some(exchange)) = (place, &self.exchange) else {
            return Ok(Some((self.on_host.clone_ref(py), &self.empty_on_host)));
        };
        if self.current_device.call0(py)?.extract::<i32>(py)? != device {
            return Ok(None);
        }
        let stream = (device, exchange.current_stream(py, device)?);
        // No Python code runs under the lock.
        let last = || self.last_runner.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, runner)) = last().as_ref().filter(|(other, _)| *other == stream) {
            return Ok(Some((runner.clone_ref(py), &self.empty_on_device)));
        }
        let runner: Py<Runner> = self.runner_on.call1(py, (stream.0, stream.1, true))?.extract(py)?;
        let _replaced = last().replace((stream, runner.clone_ref(py)));
        Ok(Some((runner, &self.empty_on_device)))
    }
}
