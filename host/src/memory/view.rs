//! Borrowed arrays on a device.

use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use super::loan::{DeviceRead, DeviceWrite, Loan, RawArray, Sealed};
use crate::error::{Error, Result};
use crate::op::Home;

/// A shared view of items on a device. It needs only the alignment of `T`.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let buffer = gpu.upload(&[1u8, 2, 3, 4])?;
/// assert_eq!(gpu.download(&buffer.slice(1..3)?)?, [2, 3]);
/// # Ok::<(), warpsort::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T>(pub(super) RawArray, pub(super) PhantomData<&'a [T]>);

/// An exclusive view of items on a device. It needs only the alignment of `T`.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let mut buffer = gpu.upload(&[4u8, 3, 2, 1])?;
/// warpsort::DeviceMergeSort::new(&gpu).sort_keys(&mut buffer.slice_mut(1..)?)?;
/// assert_eq!(gpu.download(&buffer)?, [4, 1, 2, 3]);
/// # Ok::<(), warpsort::Error>(())
/// ```
#[derive(Debug)]
pub struct ViewMut<'a, T>(pub(super) RawArray, pub(super) PhantomData<&'a mut [T]>);

impl RawArray {
    pub(super) fn slice<T>(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            return Err(Error::Range { start, end, len: self.len });
        }
        Ok(Self {
            address: self.address.wrapping_add(start.wrapping_mul(size_of::<T>()) as u64),
            len: end - start,
            ..self
        })
    }
}

/// The methods that `Buffer`, `View` and `ViewMut` share. Each type's first field is its `RawArray`.
macro_rules! array_methods {
    (mut $type:ty) => {
        array_methods!($type, {
            fn lend_mut(&mut self) -> Loan<'_> {
                self.lend().writable()
            }
        });

        impl<T> $type {
            /// An exclusive view of some of the items.
            pub fn slice_mut(&mut self, range: impl std::ops::RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
                Ok(ViewMut(self.0.slice::<T>(range)?, PhantomData))
            }

            /// Exclusive views of the items before `middle`, and of the rest.
            pub fn split_at_mut(&mut self, middle: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
                Ok((
                    ViewMut(self.0.slice::<T>(..middle)?, PhantomData),
                    ViewMut(self.0.slice::<T>(middle..)?, PhantomData),
                ))
            }
        }

        impl<T> DeviceWrite<T> for $type {}
    };
    ($type:ty $(, { $lend_mut:item })?) => {
        impl<T> $type {
            /// The number of items.
            pub fn len(&self) -> usize {
                self.0.len
            }

            /// Whether there are no items.
            pub fn is_empty(&self) -> bool {
                self.0.len == 0
            }

            /// The device address of the first item, for your own kernels.
            pub fn address(&self) -> u64 {
                self.0.address
            }

            /// A view of some of the items.
            pub fn slice(&self, range: impl std::ops::RangeBounds<usize>) -> Result<View<'_, T>> {
                Ok(View(self.0.slice::<T>(range)?, PhantomData))
            }
        }

        impl<T> Sealed for $type {
            fn lend(&self) -> Loan<'_> {
                Loan::of::<T>(self.0)
            }

            $($lend_mut)?
        }

        impl<T> DeviceRead<T> for $type {}
    };
}

pub(super) use array_methods;

array_methods!(View<'_, T>);
array_methods!(mut ViewMut<'_, T>);

impl<T> View<'_, T> {
    /// A view of `len` items at a device address.
    ///
    /// # Safety
    /// The items must stay allocated, and nothing may write them, until the calls that take this view have finished on
    /// the device.
    pub unsafe fn from_raw(address: u64, len: usize) -> Self {
        Self(RawArray::foreign(address, len), PhantomData)
    }
}

impl<T> ViewMut<'_, T> {
    /// An exclusive view of `len` items at a device address.
    ///
    /// # Safety
    /// The items must stay allocated, and nothing else may read or write them, until the calls that take this view have
    /// finished on the device.
    pub unsafe fn from_raw(address: u64, len: usize) -> Self {
        Self(RawArray::foreign(address, len), PhantomData)
    }

    /// An array with a type and a length but no memory, for the dry runs of
    /// [`Gpu::scratch_bytes`](crate::Gpu::scratch_bytes) and [`Gpu::load_kernels`](crate::Gpu::load_kernels). A real
    /// call refuses it, unless it is empty.
    pub fn placeholder(len: usize) -> Self {
        Self(RawArray { address: align_of::<T>() as u64, len, home: Home::Nowhere }, PhantomData)
    }
}
