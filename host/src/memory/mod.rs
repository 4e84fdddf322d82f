//! Device memory: our own buffers and views, and other crates' arrays.

mod buffer;
#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "cuda")]
mod cust;
mod view;

pub use buffer::Buffer;
pub use view::{View, ViewMut};

use crate::Gpu;

/// An array of `T` on a device that a call can read: a [`Buffer`], a [`View`] or [`ViewMut`], a `cust` buffer or slice,
/// or a `cudarc` slice or view. Nothing is copied.
pub trait DeviceRead<T>: Sealed {
    #[doc(hidden)]
    fn lend<'a>(&'a self, gpu: &'a Gpu) -> Loan<'a>;
}

/// An array of `T` on a device that a call can also write.
pub trait DeviceWrite<T>: DeviceRead<T> {
    #[doc(hidden)]
    fn lend_mut<'a>(&'a mut self, gpu: &'a Gpu) -> Loan<'a> {
        self.lend(gpu)
    }
}

pub trait Sealed {}

/// An array for the length of a call.
pub struct Loan<'a> {
    pub(crate) span: Span,
    /// Dropped once the call is enqueued, so that the owner can note its use.
    _guard: Option<Box<dyn Guard + 'a>>,
}

trait Guard {}

impl<T> Guard for T {}

impl From<Span> for Loan<'_> {
    fn from(span: Span) -> Self {
        Self { span, _guard: None }
    }
}

/// Where an array is, without its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub address: u64,
    pub len: usize,
    pub home: Home,
}

/// What is known about the device that holds an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Home {
    /// The one with this [`Device::id`](crate::driver::Device::id).
    Device(u64),
    /// The driver has to be asked.
    Unknown,
    /// None: the array is a placeholder.
    Nowhere,
}

impl Span {
    pub fn foreign(address: u64, len: usize) -> Self {
        Self { address, len, home: Home::Unknown }
    }
}
