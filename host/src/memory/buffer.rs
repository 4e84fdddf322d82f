//! Arrays that warpsort allocates.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::tables::forget_tables_in;
use super::view::array_methods;
use super::{DeviceRead, DeviceWrite, Home, Loan, RawArray, Sealed, View, ViewMut};
use crate::Result;
use crate::driver::Device;
use crate::plan::Region;

/// An array on a device. Dropping it waits for the device, and frees it.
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
    /// Room for `len` items, with any contents.
    pub(crate) fn allocate(device: Arc<dyn Device>, len: usize) -> Result<Self> {
        let address = device.allocate(len.saturating_mul(size_of::<T>()).max(1))?;
        Ok(Self(RawArray { address, len, home: Home::Device(device.id()) }, device, PhantomData))
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        forget_tables_in(Region {
            address: self.0.address,
            bytes: (self.0.len * size_of::<T>()) as u64,
            writable: true,
        });
        self.1.free(self.0.address);
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Buffer").field(&self.0).finish()
    }
}
