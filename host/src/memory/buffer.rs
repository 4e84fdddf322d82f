//! Arrays that warpsort allocates.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::loan::{DeviceRead, DeviceWrite, Loan, RawArray, Sealed};
use super::tables::forget_tables_in;
use super::view::{View, ViewMut, array_methods};
use crate::error::Result;
use crate::op::Home;
use crate::runtime::backend::Device;

/// An array on a device. Dropping it waits for the calls that use it, and frees it.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let buffer = gpu.upload(&[1.5f32, 2.5])?;
/// assert_eq!((buffer.len(), gpu.download(&buffer)?), (2, vec![1.5, 2.5]));
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct Buffer<T>(RawArray, Arc<dyn Device>, PhantomData<T>);

array_methods!(mut Buffer<T>);

impl<T> Buffer<T> {
    /// A buffer of `len` items, whose contents are unspecified.
    pub(crate) fn allocate(device: Arc<dyn Device>, len: usize) -> Result<Self> {
        let address = device.allocate(len.saturating_mul(size_of::<T>()).max(1))?;
        Ok(Self(RawArray { address, len, home: Home::Device(device.id()) }, device, PhantomData))
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        let array = self.lend().array;
        forget_tables_in(array.region(true));
        self.1.free(array.address, array.bytes());
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Buffer").field(&self.0).finish()
    }
}
