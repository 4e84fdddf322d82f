//! The traits for arrays that calls accept, and the loans by which calls borrow them.

use std::alloc::Layout;

use crate::error::Error;
use crate::op::{Array, Home};
use crate::runtime::Stream;

/// An array of `T` on a device that a call can read: a [`Buffer`](crate::Buffer), a [`View`](crate::View) or
/// [`ViewMut`](crate::ViewMut), a `cust` buffer or slice, or a `cudarc` slice or view. Nothing is copied.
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

/// Lends an array of any item type. It is sealed, so only this crate implements the array traits.
pub trait Sealed {
    #[doc(hidden)]
    fn lend(&self) -> Loan<'_>;

    /// A writable loan, if the type allows one.
    #[doc(hidden)]
    fn lend_mut(&mut self) -> Loan<'_> {
        self.lend()
    }
}

/// An array that is borrowed for the duration of a call.
pub struct Loan<'a> {
    pub(crate) array: Array,
    pub(crate) writable: bool,
    /// The streams on which another crate uses and frees the array.
    pub(crate) streams: Vec<Stream>,
    /// Dropped once the call is enqueued, so that the owner can note its use.
    pub(super) guard: Option<Box<dyn Guard + 'a>>,
    /// Why the array can't be used now.
    pub(crate) refusal: Option<Box<Error>>,
}

pub(super) trait Guard {}

impl<T> Guard for T {}

impl Loan<'_> {
    /// A loan for reading.
    pub(super) fn of<T>(RawArray { address, len, home }: RawArray) -> Self {
        let array = Array { address, len, item: Layout::new::<T>(), home };
        Self { array, writable: false, streams: Vec::new(), guard: None, refusal: None }
    }

    pub(crate) fn is_guarded(&self) -> bool {
        self.guard.is_some()
    }

    pub(super) fn writable(self) -> Self {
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

impl RawArray {
    pub fn foreign(address: u64, len: usize) -> Self {
        Self { address, len, home: Home::Unknown }
    }
}
