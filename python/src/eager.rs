//! PyTorch's usual call, on plain tensors that nothing watches. Python's own code would take longer to inspect and to allocate
//! them than the device takes to sort a few thousand items. `_torch.py` makes every other call.

use std::cell::RefCell;
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple, PyType};

use crate::dlpack::{Exchange, Place};
use crate::memo::{Memo, Part, Signature};
use crate::runner::Runner;
use crate::tensor::{Tensor, row_major};

/// A device's ordinal, and the handle of a stream there.
type StreamOnDevice = (i32, usize);

/// A call of `_calls.py`, for inputs of some types and shapes.
struct Recipe {
    name: String,
    options: Py<PyDict>,
    /// The shape, the strides and the type of each.
    outputs: Vec<Py<PyTuple>>,
}

/// A function that came down to one such call on its own tensors.
struct Shortcut {
    recipe: Recipe,
    /// The named tuple in which it gave the outputs, unless it gave the only one.
    tuple_type: Option<Py<PyType>>,
}

/// A plain call that has been made.
struct Made {
    recipe: Recipe,
    inputs: Py<PyTuple>,
    outputs: Py<PyList>,
}

thread_local! {
    /// While a function is watched for a shortcut, the calls that it has made.
    static WATCHED: RefCell<Option<Vec<Made>>> = const { RefCell::new(None) };
}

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
    shortcuts: Memo<Shortcut>,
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
            shortcuts: Memo::new(),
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
        let Some(tools) = self.tools_for(py, place)? else { return Ok(None) };
        let recipe = self.recipe(call, inputs)?;
        let outputs = PyList::new(py, self.make(py, &recipe, tools, tensors)?)?;
        WATCHED.with_borrow_mut(|watched| {
            if let Some(calls) = watched {
                calls.push(Made { recipe, inputs: inputs.clone().unbind(), outputs: outputs.clone().unbind() });
            }
        });
        Ok(Some(outputs))
    }

    /// Gives `function(*arguments, **keywords)`. If that comes down to one plain call, the next with the same signature skips it.
    fn call<'py>(
        &self,
        function: &Bound<'py, PyAny>,
        arguments: &Bound<'py, PyTuple>,
        keywords: &Bound<'py, PyDict>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = function.py();
        let call_it = || function.call(arguments, Some(keywords));
        let inputs = || arguments.iter().filter(|argument| self.is_tensor(argument));
        let Some((tensors, place)) = self.plain_tensors(inputs())? else { return call_it() };
        let Some(signature) = self.signature(function, arguments, keywords, &tensors) else { return call_it() };

        let Some(entry) = self.shortcuts.get(py, &signature) else {
            let outer = WATCHED.replace(Some(Vec::new()));
            let result = call_it();
            let made = WATCHED.replace(outer).and_then(|calls| <[Made; 1]>::try_from(calls).ok());
            if let (Some([made]), Ok(result)) = (made, &result)
                && let Some(shortcut) = made.into_shortcut(inputs(), result)
            {
                self.shortcuts.insert(signature, shortcut);
            }
            return result;
        };
        let Some(tools) = self.tools_for(py, place)? else { return call_it() };
        let mut outputs = self.make(py, &entry.1.recipe, tools, tensors)?;
        match &entry.1.tuple_type {
            // A named tuple's own constructor is Python code.
            Some(named) => py.get_type::<PyTuple>().call_method1(intern!(py, "__new__"), (named, outputs)),
            None => Ok(outputs.swap_remove(0)),
        }
    }
}

impl Made {
    /// `None` unless the call had just these `inputs`, and the `result` is just its outputs.
    fn into_shortcut<'py>(
        self,
        inputs: impl Iterator<Item = Bound<'py, PyAny>>,
        result: &Bound<'py, PyAny>,
    ) -> Option<Shortcut> {
        let py = result.py();
        let address = |object: Bound<PyAny>| object.as_ptr();
        let tuple = result.cast::<PyTuple>().ok();
        let results: Vec<_> = tuple.map_or(vec![result.as_ptr()], |tuple| tuple.iter().map(address).collect());
        let is_all = self.inputs.bind(py).iter().map(address).eq(inputs.map(address))
            && self.outputs.bind(py).iter().map(address).eq(results);
        is_all.then(|| Shortcut { recipe: self.recipe, tuple_type: tuple.map(|tuple| tuple.get_type().unbind()) })
    }
}

impl Eager {
    /// `None` if an argument is neither a constant nor one of the `tensors`, which are given by position.
    fn signature(
        &self,
        function: &Bound<PyAny>,
        arguments: &Bound<PyTuple>,
        keywords: &Bound<PyDict>,
        tensors: &[Tensor],
    ) -> Option<Signature> {
        let mut parts = Vec::with_capacity(1 + arguments.len() + 2 * keywords.len());
        let mut tensors = tensors.iter().map(Part::of_tensor);
        parts.push(Part::Constant(function.clone().unbind()));
        for argument in arguments {
            parts.push(if self.is_tensor(&argument) { tensors.next() } else { Part::of_option(&argument) }?);
        }
        for (keyword, option) in keywords {
            parts.extend([Part::Keyword(keyword.unbind()), Part::of_option(&option)?]);
        }
        Some(Signature(parts))
    }

    fn recipe(&self, call: &Bound<PyAny>, inputs: &Bound<PyTuple>) -> PyResult<Recipe> {
        let py = call.py();
        let arguments: Vec<_> = [self.index_type.bind(py).clone()].into_iter().chain(inputs).collect();
        let wanted = call.call_method1(intern!(py, "outputs"), PyTuple::new(py, arguments)?)?;
        let with_strides = |shape_and_type: Bound<PyAny>| {
            let (shape, dtype): (Vec<usize>, Bound<PyAny>) = shape_and_type.extract()?;
            Ok((PyTuple::new(py, &shape)?, PyTuple::new(py, row_major(&shape))?, dtype).into_pyobject(py)?.unbind())
        };
        Ok(Recipe {
            name: call.getattr(intern!(py, "name"))?.extract()?,
            options: call.getattr(intern!(py, "__dict__"))?.extract()?,
            outputs: wanted.cast::<PyList>()?.iter().map(with_strides).collect::<PyResult<_>>()?,
        })
    }

    /// Allocates the call's outputs, and has the runner fill them.
    fn make<'py>(
        &self,
        py: Python<'py>,
        recipe: &Recipe,
        (runner, empty): (Py<Runner>, &Py<PyAny>),
        inputs: Vec<Tensor>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let outputs = recipe.outputs.iter().map(|output| empty.bind(py).call1(output.bind(py)));
        let outputs = outputs.collect::<PyResult<Vec<_>>>()?;
        let described = outputs.iter().map(|output| Some(self.numbers(output)?.0)).collect::<Option<_>>();
        let described = described.ok_or_else(|| PyTypeError::new_err("an output is no plain tensor"))?;
        runner.get().run_on(&recipe.name, recipe.options.bind(py), inputs, described)?;
        Ok(outputs)
    }

    fn is_tensor(&self, object: &Bound<PyAny>) -> bool {
        object.get_type().is(&self.tensor_type)
    }

    fn numbers(&self, array: &Bound<PyAny>) -> Option<(Tensor, Place)> {
        let exchange = self.exchange.as_ref().filter(|_| self.is_tensor(array))?;
        // SAFETY: the functions are from that type.
        unsafe { exchange.numbers(array) }
    }

    /// The inputs and their one place, if the core can read each as it is, and none needs a gradient.
    fn plain_tensors<'py>(
        &self,
        inputs: impl IntoIterator<Item = Bound<'py, PyAny>>,
    ) -> PyResult<Option<(Vec<Tensor>, Place)>> {
        let (mut tensors, mut common) = (Vec::new(), None);
        for input in inputs {
            let py = input.py();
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
