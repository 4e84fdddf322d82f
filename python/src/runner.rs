//! Runs the calls that Python makes directly, on arrays that it lends by DLPack.

use std::sync::{Mutex, OnceLock, PoisonError};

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
    kept: Option<KeptScratch>,
}

/// Scratch that stays between calls, since a small call takes longer to allocate it than to use it.
struct KeptScratch {
    bytes: usize,
    /// Says whether the present call may use it. Only a call that needs scratch asks.
    is_allowed: Py<PyAny>,
    /// Its address, which one call at a time enqueues work on, and its owner.
    memory: OnceLock<(Mutex<u64>, Py<PyAny>)>,
}

#[pymethods]
impl Runner {
    /// For host arrays, whose capsules `lend` gives.
    #[staticmethod]
    fn on_host(lend: Py<PyAny>) -> Self {
        Self { lend, stream: None }
    }

    /// For arrays on a device, and a stream there. `kept` is the size of scratch to keep, and a function that says whether the
    /// present call may use that.
    #[staticmethod]
    #[pyo3(signature = (device, stream, lend, allocate, kept = None))]
    fn on_stream(
        device: usize,
        stream: usize,
        lend: Py<PyAny>,
        allocate: Py<PyAny>,
        kept: Option<(usize, Py<PyAny>)>,
    ) -> Self {
        let kept = kept.map(|(bytes, is_allowed)| KeptScratch { bytes, is_allowed, memory: OnceLock::new() });
        Self { lend, stream: Some(Stream { device, handle: stream, allocate, kept }) }
    }

    /// Makes the call with this `name`, which fills the `outputs`.
    fn run<'py>(
        &self,
        name: &str,
        options: &Bound<'py, PyDict>,
        inputs: Vec<Bound<'py, PyAny>>,
        outputs: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        let mut capsules = Vec::with_capacity(inputs.len() + outputs.len());
        let mut lent =
            |arrays: &[_]| arrays.iter().map(|array| self.lent(array, &mut capsules)).collect::<PyResult<_>>();
        self.run_on(name, options, lent(&inputs)?, lent(&outputs)?)
    }
}

impl Runner {
    /// The same for arrays that are in this runner's place, and live until it returns.
    pub fn run_on(
        &self,
        name: &str,
        options: &Bound<PyDict>,
        inputs: Vec<Tensor>,
        outputs: Vec<Tensor>,
    ) -> PyResult<()> {
        let py = options.py();
        let options: Vec<_> = options.iter().collect();
        let mut named = Vec::with_capacity(options.len());
        for (name, value) in &options {
            named.push((name.cast::<PyString>()?.to_str()?, value_of(value)?));
        }
        let call = Call { name, options: named, inputs, outputs };
        match &self.stream {
            Some(stream) => stream.run(py, &call),
            None => host::run(py, |gpu| host::make(gpu, &call)),
        }
    }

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
        let kept = if bytes > 0 { self.kept_scratch(py, bytes)? } else { None };
        let allocated = (bytes > 0 && kept.is_none()).then(|| self.allocate(py, bytes)).transpose()?;
        // SAFETY: the library frees and uses the arrays and the scratch only after the work that is on its stream. Nothing
        // else has the outputs.
        let enqueue = |scratch| unsafe { planned.enqueue(scratch) };
        Ok(py.detach(|| match kept {
            Some(address) => enqueue(*address.lock().unwrap_or_else(PoisonError::into_inner)),
            None => enqueue(allocated.as_ref().map_or(0, |(address, _)| *address)),
        })?)
    }

    fn allocate(&self, py: Python, bytes: usize) -> PyResult<(u64, Py<PyAny>)> {
        self.allocate.call1(py, (bytes,))?.extract(py)
    }

    /// The address of the kept scratch, if it has so many `bytes` and the present call may use it.
    fn kept_scratch(&self, py: Python, bytes: usize) -> PyResult<Option<&Mutex<u64>>> {
        let Some(kept) = self.kept.as_ref().filter(|kept| bytes <= kept.bytes) else { return Ok(None) };
        if !kept.is_allowed.call0(py)?.is_truthy(py)? {
            return Ok(None);
        }
        if kept.memory.get().is_none() {
            let (address, owner) = self.allocate(py, kept.bytes)?;
            // Another thread may have been sooner.
            _ = kept.memory.set((address.into(), owner));
        }
        Ok(kept.memory.get().map(|(address, _)| address))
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
