//! Runs the calls that Python makes directly, on arrays that it lends by DLPack.

use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyInt, PyString, PyTuple};

use crate::call::{Call, Value};
use crate::stream::Planned;
use crate::tensor::Tensor;
use crate::values::key_type_named;
use crate::{dlpack, host};

/// Runs calls on one library's arrays, on the host or on one stream.
#[pyclass(frozen)]
pub struct Runner {
    /// Takes an array, and gives its DLPack capsule. Or it gives a pair: the capsule of a view as another type of the same size,
    /// and the name of the true type.
    lend: Py<PyAny>,
    /// `None` for host arrays.
    stream: Option<Stream>,
}

struct Stream {
    device: usize,
    /// It is live during each call, and we never use it otherwise.
    handle: usize,
    /// Takes a size, and gives the address of so many bytes for work on the stream, and their owner.
    allocate: Py<PyAny>,
    /// The size of scratch that stays between calls, and its address, which one call at a time enqueues work on.
    kept: (usize, Mutex<u64>),
    _owner_of_kept: Option<Py<PyAny>>,
}

#[pymethods]
impl Runner {
    /// For host arrays, whose capsules `lend` gives.
    #[staticmethod]
    fn on_host(lend: Py<PyAny>) -> Self {
        Self { lend, stream: None }
    }

    /// For arrays on a device, and a stream there. It allocates `kept_bytes` now, and serves small calls from those.
    #[staticmethod]
    #[pyo3(signature = (device, stream, lend, allocate, *, kept_bytes = 0))]
    fn on_stream(
        py: Python,
        device: usize,
        stream: usize,
        lend: Py<PyAny>,
        allocate: Py<PyAny>,
        kept_bytes: usize,
    ) -> PyResult<Self> {
        let (address, owner) = if kept_bytes > 0 { allocate.call1(py, (kept_bytes,))?.extract(py)? } else { (0, None) };
        let kept = (kept_bytes, address.into());
        Ok(Self { lend, stream: Some(Stream { device, handle: stream, allocate, kept, _owner_of_kept: owner }) })
    }

    /// Makes the call with this `name`, which fills the `outputs`.
    fn run<'py>(
        &self,
        name: &str,
        options: &Bound<'py, PyDict>,
        inputs: Vec<Bound<'py, PyAny>>,
        outputs: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let py = options.py();
        let options: Vec<_> = options.iter().collect();
        let named = options.iter().map(|(name, value)| Ok((name.cast::<PyString>()?.to_str()?, value_of(value)?)));
        let mut capsules = Vec::with_capacity(inputs.len() + outputs.len());
        let mut lent =
            |arrays: &[_]| arrays.iter().map(|array| self.lent(array, &mut capsules)).collect::<PyResult<_>>();
        let call =
            Call { name, options: named.collect::<PyResult<_>>()?, inputs: lent(&inputs)?, outputs: lent(&outputs)? };
        match &self.stream {
            Some(stream) => stream.run(py, &call),
            None => host::run(py, |gpu| host::make(gpu, &call)),
        }
    }
}

impl Runner {
    /// The array, which lives as long as the `capsules`.
    fn lent<'py>(&self, array: &Bound<'py, PyAny>, capsules: &mut Vec<Bound<'py, PyAny>>) -> PyResult<Tensor> {
        let lent = self.lend.bind(array.py()).call1((array,))?;
        let (capsule, true_type) =
            if lent.is_instance_of::<PyTuple>() { lent.extract()? } else { (lent, None::<String>) };
        let (mut tensor, is_on_host) = dlpack::read(capsule.cast()?)?;
        if let Some(name) = true_type {
            let key_type = key_type_named(&name)?;
            assert_eq!(key_type.layout, tensor.key_type.layout, "a view has items of the same size");
            tensor.key_type = key_type;
        }
        capsules.push(capsule);
        if is_on_host != self.stream.is_none() {
            return Err(PyValueError::new_err("some arrays are on a GPU, and others on the host"));
        }
        Ok(tensor)
    }
}

impl Stream {
    fn run(&self, py: Python, call: &Call) -> PyResult<()> {
        // SAFETY: the field's rule.
        let planned = unsafe { Planned::new(self.device, self.handle, call) }?;
        let bytes = planned.scratch_bytes();
        let allocated: Option<(u64, Py<PyAny>)> =
            (bytes > self.kept.0).then(|| self.allocate.call1(py, (bytes,))?.extract(py)).transpose()?;
        // SAFETY: the library frees and uses the arrays and the scratch only after the work that is on its stream. Nothing
        // else has the outputs.
        let enqueue = |scratch| unsafe { planned.enqueue(scratch) };
        Ok(py.detach(|| match &allocated {
            Some((address, _)) => enqueue(*address),
            None => enqueue(*self.kept.1.lock().unwrap_or_else(PoisonError::into_inner)),
        })?)
    }
}

fn value_of<'a>(value: &'a Bound<PyAny>) -> PyResult<Value<'a>> {
    Ok(if value.is_instance_of::<PyInt>() {
        Value::Integer(value.extract()?)
    } else if let Ok(word) = value.cast::<PyString>() {
        Value::Word(word.to_str()?)
    } else {
        Value::Integers(value.extract()?)
    })
}
