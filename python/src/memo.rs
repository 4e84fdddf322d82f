//! Remembers what the Python code made of a function's arguments, so that a loop runs that code once. What it decides depends only
//! on the options, and on the types and the shapes of the tensors.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyEllipsis, PyInt, PyString};
use warpsort::untyped::KeyType;

use crate::tensor::Tensor;

/// The most signatures that are kept. The oldest goes first.
const CAPACITY: usize = 32;

/// A function and its arguments. A keyword comes before its argument.
pub struct Signature(pub Vec<Part>);

pub enum Part {
    Tensor(KeyType, Vec<usize>),
    Keyword(Py<PyAny>),
    /// The function, or an option that can't change.
    Constant(Py<PyAny>),
}

impl Part {
    pub fn of_tensor(tensor: &Tensor) -> Self {
        Self::Tensor(tensor.key_type, tensor.shape.clone())
    }

    /// `None` unless the option has one of Python's own immutable types.
    pub fn of_option(option: &Bound<PyAny>) -> Option<Self> {
        let is_constant = option.is_none()
            || option.is_exact_instance_of::<PyInt>()
            || option.is_exact_instance_of::<PyBool>()
            || option.is_exact_instance_of::<PyString>()
            || option.is_exact_instance_of::<PyEllipsis>();
        is_constant.then(|| Self::Constant(option.clone().unbind()))
    }

    /// `True` is not the same as 1.
    fn is_same(&self, other: &Self, py: Python) -> bool {
        match (self, other) {
            (Self::Tensor(key_type, shape), Self::Tensor(other_type, other_shape)) => {
                shape == other_shape && key_type == other_type
            }
            (Self::Keyword(a), Self::Keyword(b)) | (Self::Constant(a), Self::Constant(b)) => {
                let (a, b) = (a.bind(py), b.bind(py));
                a.is(b) || a.get_type().is(b.get_type()) && a.eq(b).unwrap_or(false)
            }
            _ => false,
        }
    }
}

/// A value for each of the latest signatures.
pub struct Memo<T>(Mutex<VecDeque<Arc<(Signature, T)>>>);

impl<T> Memo<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get(&self, py: Python, Signature(parts): &Signature) -> Option<Arc<(Signature, T)>> {
        let matches = |Signature(other): &Signature| {
            parts.len() == other.len() && parts.iter().zip(other).all(|(a, b)| a.is_same(b, py))
        };
        self.entries().iter().find(|entry| matches(&entry.0)).cloned()
    }

    pub fn insert(&self, signature: Signature, value: T) {
        let mut entries = self.entries();
        entries.push_front(Arc::new((signature, value)));
        let oldest = entries.remove(CAPACITY);
        drop(entries);
        drop(oldest);
    }

    /// No Python code runs under the lock.
    fn entries(&self) -> MutexGuard<'_, VecDeque<Arc<(Signature, T)>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
