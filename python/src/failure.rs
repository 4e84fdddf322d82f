//! Why a call failed, by the exception that Python raises for it. Making one needs no interpreter.

use pyo3::PyErr;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError};
use warpsort::Error;

pub type Result<T> = std::result::Result<T, Failure>;

pub enum Failure {
    Type(String),
    Value(String),
    Memory(String),
    Runtime(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use Error::*;
        let message = error.to_string();
        match error {
            OutOfMemory { .. } | OutOfHostMemory { .. } | TooLarge { .. } | ShapeTooLarge { .. } => {
                Self::Memory(message)
            }
            ColumnType { .. } | ItemSize { .. } => Self::Type(message),
            NoDriver { .. } | NoDevice { .. } | Unsupported { .. } | Forked => Self::Runtime(message),
            Driver { .. } | Capturing { .. } | Emulator { .. } => Self::Runtime(message),
            // Only a sorter is gathered.
            BadIndex { position, .. } => {
                Self::Value(format!("item {position} of sorter lies outside the items of a row"))
            }
            BadRow { argument: "shares", row } => Self::Value(BadRow { argument: "p", row }.to_string()),
            _ => Self::Value(message),
        }
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Type(message) => PyTypeError::new_err(message),
            Failure::Value(message) => PyValueError::new_err(message),
            Failure::Memory(message) => PyMemoryError::new_err(message),
            Failure::Runtime(message) => PyRuntimeError::new_err(message),
        }
    }
}
