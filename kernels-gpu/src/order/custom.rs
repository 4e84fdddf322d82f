//! What users implement and carry into a kernel.

use core::marker::PhantomData;

use super::DeviceOrder;
use crate::simt::Global;

/// The size of the largest key that a [`Comparator`] or [`Predicate`] may take.
pub const MAX_KEY_BYTES: usize = 1024;

/// Your own order on keys of type `K`. Name it in `instantiate!`, then pass it to `by`.
///
/// The value is copied into every kernel launch, so it can carry run-time state, [`Table`]s included. It can't
/// read through a reference, since that points to host memory.
pub trait Comparator<K>: Copy {
    /// Whether `a` sorts strictly before `b`. Both are always keys of the input.
    ///
    /// Unless this is a strict weak order, the order of the result is unspecified. A sort or a merge still gives every
    /// item once, with its value.
    fn is_less(&self, a: &K, b: &K) -> bool;
}

/// Your own test of items of type `K`. Name it in `instantiate!`, then pass it to `find_if`.
pub trait Predicate<K>: Copy {
    /// Whether `item` is a match.
    fn test(&self, item: &K) -> bool;
}

/// A read-only array on the device, which a [`Comparator`] or [`Predicate`] reads with [`get`](Self::get). `Gpu::table`
/// makes one.
// The host finds tables in a comparator's state by these two words.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table<'a, T> {
    start: Global<T>,
    /// The size in bytes, or the number of items if they have no size.
    extent: u64,
    borrow: PhantomData<&'a [T]>,
}

impl<T: Copy> Table<'_, T> {
    /// What an item adds to the extent.
    const STRIDE: u64 = if size_of::<T>() == 0 { 1 } else { size_of::<T>() as u64 };

    /// # Safety
    /// The device holds `len` valid, aligned items at `address` for the lifetime of the result.
    #[doc(hidden)]
    pub unsafe fn from_raw(address: u64, len: usize) -> Self {
        Self { start: Global::new(address), extent: len as u64 * Self::STRIDE, borrow: PhantomData }
    }

    /// The number of items.
    #[inline(always)]
    pub fn len(&self) -> usize {
        (self.extent / Self::STRIDE) as usize
    }

    /// Whether there are no items.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.extent == 0
    }

    /// The item at `index`, or `None` past the end.
    ///
    /// # Panics
    /// When host code calls it: only kernels can read device memory.
    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<T> {
        // SAFETY: the index is in bounds, and the borrow keeps writers away.
        (index < self.len()).then(|| unsafe { self.start.at(index as u64).load_unlisted() })
    }
}

/// A user's comparator or predicate `C` on keys `K`, as kernels take it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Custom<K, C>(pub C, PhantomData<K>);

// SAFETY: `instantiate!` on the host, the only way to launch these, requires `K: Pod`.
unsafe impl<K: Copy, C: Comparator<K>> DeviceOrder for Custom<K, C> {
    type Stored = K;
    type Key = K;

    const MAY_BE_BROKEN: bool = true;

    #[inline(always)]
    fn encode(&self, stored: K) -> K {
        stored
    }
    #[inline(always)]
    fn decode(&self, key: K) -> K {
        key
    }
    #[inline(always)]
    fn is_less(&self, a: &K, b: &K) -> bool {
        self.0.is_less(a, b)
    }
}
