//! Arrays that warpsort allocates, and copies between them and the host.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::{CheckedBitPattern, NoUninit, Pod, Zeroable};

use super::view::array_methods;
use super::{DeviceRead, DeviceWrite, Home, Loan, Sealed, Span, View, ViewMut};
use crate::api::Operands;
use crate::driver::Device;
use crate::{Error, Gpu, Result, Table};

/// An array on a device. Dropping it waits for the device, and frees it.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let buffer = gpu.upload(&[1.5f32, 2.5])?;
/// assert_eq!((buffer.len(), gpu.download(&buffer)?), (2, vec![1.5, 2.5]));
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct Buffer<T>(Span, Arc<dyn Device>, PhantomData<T>);

array_methods!(mut Buffer<T>);

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        self.1.free(self.0.address);
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Buffer").field(&self.0).finish()
    }
}

/// Memory. Unlike sorts and searches, these calls wait for the stream, so a graph can't capture them.
impl Gpu {
    fn allocate<T>(&self, len: usize) -> Result<Buffer<T>> {
        let address = self.device().allocate(len.saturating_mul(size_of::<T>()).max(1))?;
        Ok(Buffer(Span { address, len, home: Home::Device(self.device().id()) }, self.device().clone(), PhantomData))
    }

    /// A new buffer of `len` zeroed items.
    pub fn zeros<T: Zeroable + NoUninit>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.allocate(len)?;
        // SAFETY: the buffer is new, and this large.
        unsafe { self.device().zero(self.stream(), buffer.address(), len * size_of::<T>()) }?;
        Ok(buffer)
    }

    /// A new buffer that holds a copy of `items`.
    pub fn upload<T: NoUninit>(&self, items: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.allocate(items.len())?;
        self.write(items, &mut buffer)?;
        Ok(buffer)
    }

    /// Copies `items` into `array`, which has the same length.
    pub fn write<T: NoUninit>(&self, items: &[T], array: &mut impl DeviceWrite<T>) -> Result<()> {
        let mut operands = Operands::new(self);
        let array = operands.write("array", array)?.with_len(items.len() as u64)?;
        operands.check_homes()?;
        // SAFETY: the array is this device's, borrowed exclusively, and as long as `items`.
        unsafe { self.device().upload(self.stream(), bytemuck::cast_slice(items), array.address.get()) }
    }

    /// Copies `array` to the host, after a [`synchronize`](Self::synchronize) whose error it returns.
    pub fn download<T: CheckedBitPattern>(&self, array: &impl DeviceRead<T>) -> Result<Vec<T>> {
        let mut operands = Operands::new(self);
        let array = operands.read("array", array)?;
        operands.check_homes()?;
        self.synchronize()?;
        let mut bits = bytemuck::zeroed_vec::<T::Bits>(array.len as usize);
        // SAFETY: the array is this device's and as long as `bits`, which are valid whatever is copied into them.
        unsafe {
            self.device().download(self.stream(), array.address.get(), bits.as_mut_ptr().cast(), size_of_val(&*bits))
        }?;
        if !bits.iter().all(T::is_valid_bit_pattern) {
            return Err(Error::InvalidBits { item_type: std::any::type_name::<T>() });
        }
        // SAFETY: `T` has the layout of its `Bits`, and each was just checked.
        Ok(bits.into_iter().map(|bits| unsafe { std::mem::transmute_copy(&bits) }).collect())
    }

    /// Lends `array` to a [`Comparator`](crate::Comparator) or [`Predicate`](crate::Predicate). This doesn't wait.
    pub fn table<'a, T: Pod>(&self, array: &'a impl DeviceRead<T>) -> Result<Table<'a, T>> {
        let mut operands = Operands::new(self);
        let array = operands.read("array", array)?;
        operands.check_homes()?;
        // SAFETY: the array is this device's, aligned, and borrowed for `'a`.
        Ok(unsafe { Table::from_raw(array.address.get(), array.len as usize) })
    }
}
