//! Device memory: our own buffers and views, and other crates' arrays.

mod buffer;
#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "cuda")]
mod cust;
mod pinned;
mod tables;
mod view;

use std::alloc::Layout;

pub use buffer::Buffer;
pub use pinned::Pinned;
pub(crate) use tables::{lend_as_table, tables_in};
pub use view::{View, ViewMut};

use crate::stream::Stream;

/// An array of `T` on a device that a call can read: a [`Buffer`], a [`View`] or [`ViewMut`], a `cust` buffer or slice,
/// or a `cudarc` slice or view. Nothing is copied.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array of `{T}` on a device that this call can read",
    note = "sort a `Vec` or a slice with `warpsort::host::sort`, or copy it to the device with `Gpu::upload` or `Gpu::write`, and back with `Gpu::download` or `Gpu::read`"
)]
pub trait DeviceRead<T>: Sealed {}

/// An array of `T` on a device that a call can also write.
///
/// A `Vec` is on the host, so this is refused, with a note that points to [`host::sort`](crate::host::sort):
///
/// ```compile_fail,E0277
/// warpsort::sort(&warpsort::Gpu::open().unwrap(), &mut vec![2u32, 1]);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array of `{T}` on a device that this call can write",
    note = "sort a `Vec` or a slice with `warpsort::host::sort`, or copy it to the device with `Gpu::upload` or `Gpu::write`, and back with `Gpu::download` or `Gpu::read`"
)]
pub trait DeviceWrite<T>: DeviceRead<T> {}

/// Any array.
pub trait Sealed {
    #[doc(hidden)]
    fn lend(&self) -> Loan<'_>;

    /// A writable loan, if the type allows one.
    #[doc(hidden)]
    fn lend_mut(&mut self) -> Loan<'_> {
        self.lend()
    }
}

/// An array for the length of a call.
pub struct Loan<'a> {
    pub(crate) array: RawArray,
    pub(crate) item: Layout,
    pub(crate) writable: bool,
    /// Where another crate orders its own uses of the array, and frees it.
    pub(crate) streams: Vec<Stream>,
    /// Dropped once the call is enqueued, so that the owner can note its use.
    _guard: Option<Box<dyn Guard + 'a>>,
}

trait Guard {}

impl<T> Guard for T {}

impl Loan<'_> {
    /// A loan for reading.
    fn of<T>(array: RawArray) -> Self {
        Self { array, item: Layout::new::<T>(), writable: false, streams: Vec::new(), _guard: None }
    }

    fn writable(self) -> Self {
        Self { writable: true, ..self }
    }
}

/// Where an array is, without its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawArray {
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

impl RawArray {
    pub fn foreign(address: u64, len: usize) -> Self {
        Self { address, len, home: Home::Unknown }
    }
}
