//! Host arrays that the device copies directly.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use bytemuck::Pod;

use crate::error::{Error, Result};
use crate::op::MOST_BYTES;
use crate::runtime::Gpu;
use crate::runtime::backend::Device;

/// A slice in pinned host memory. The device copies it directly, without staging buffers or helper threads. Pinning is
/// slow, so reuse one slice for many transfers.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let mut frame = gpu.pinned::<u32>(3)?;
/// frame.copy_from_slice(&[3, 1, 2]);
/// let mut keys = gpu.upload(&frame)?;
/// warpsort::sort(&gpu, &mut keys)?;
/// gpu.read(&keys, &mut frame)?;
/// assert_eq!(*frame, [1, 2, 3]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub struct Pinned<T> {
    allocation: u64,
    len: usize,
    device: Arc<dyn Device>,
    item: PhantomData<T>,
}

impl<T> Pinned<T> {
    fn start(&self) -> *mut T {
        self.allocation.next_multiple_of(align_of::<T>() as u64) as *mut T
    }
}

impl Gpu {
    /// A new slice of `len` zeroed items in pinned host memory.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        let bytes = len.saturating_mul(size_of::<T>()).saturating_add(align_of::<T>());
        if bytes as u64 > MOST_BYTES {
            return Err(Error::OutOfHostMemory { bytes });
        }
        let allocation = self.device.allocate_pinned(bytes)?;
        let pinned = Pinned::<T> { allocation, len, device: self.device.clone(), item: PhantomData };
        // SAFETY: the allocation has room for the items and their alignment.
        unsafe { pinned.start().write_bytes(0, len) };
        Ok(pinned)
    }
}

impl<T> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the items are aligned and initialised, and every transfer that borrows them waits for its end.
        unsafe { std::slice::from_raw_parts(self.start(), self.len) }
    }
}

impl<T> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the items are aligned and initialised, `self` is borrowed exclusively, and no transfer outlasts its
        // borrow.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.len) }
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        self.device.free_pinned(self.allocation);
    }
}

impl<T: fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.deref().fmt(formatter)
    }
}
