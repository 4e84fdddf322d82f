//! Typed views of a tensor, and the choice of a Rust type for it.

use warpsort::{View, ViewMut};

use crate::dlpack::Tensor;

/// Evaluates `$body` with `$name` as the type of the tensor's items.
macro_rules! with_key_type {
    ($tensor:expr, $name:ident => $body:expr) => {
        with_key_type!(@ $tensor, $name, $body,
            Signed 1 i8, Signed 2 i16, Signed 4 i32, Signed 8 i64,
            Unsigned 1 u8, Unsigned 2 u16, Unsigned 4 u32, Unsigned 8 u64,
            Float 2 half::f16, Float 4 f32, Float 8 f64, BrainFloat 2 half::bf16,
            Complex 8 num_complex::Complex32, Complex 16 num_complex::Complex64)
    };
    (@ $tensor:expr, $name:ident, $body:expr, $($kind:ident $bytes:literal $type:ty),*) => {
        match ($tensor.kind, $tensor.item_bytes) {
            $(($crate::dlpack::Kind::$kind, $bytes) => {
                type $name = $type;
                $body
            })*
            _ => unreachable!("a tensor has one of these types"),
        }
    };
}

pub(crate) use with_key_type;

/// # Panics
/// In each method, if a `T` isn't as large as an item.
impl Tensor {
    fn len_as<T>(&self) -> usize {
        assert_eq!(size_of::<T>(), self.item_bytes, "the Python code gives each array its type");
        self.len
    }

    /// Its places, on a device.
    pub fn view<T>(&self) -> View<'_, T> {
        // SAFETY: the array's library frees it only after the work that is on its stream, and warpsort checks the device.
        unsafe { View::from_raw(self.start, self.len_as::<T>()) }
    }

    /// The same, for an output.
    pub fn view_mut<T>(&self) -> ViewMut<'_, T> {
        // SAFETY: as in `view`. An output is new, and warpsort checks that it overlaps nothing.
        unsafe { ViewMut::from_raw(self.start, self.len_as::<T>()) }
    }

    /// Its places on the host, as items of any size.
    ///
    /// # Safety
    /// It is on the host, is aligned for `T`, and any bits are valid for that.
    pub unsafe fn slice<T>(&self) -> &[T] {
        // SAFETY: the caller's contract, and the capsule keeps the memory alive.
        unsafe { &*self.places() }
    }

    /// The same, for an output.
    ///
    /// # Safety
    /// As for `slice`, and there is no other slice of it.
    #[allow(clippy::mut_from_ref, reason = "the memory is the array's, not this value's")]
    pub unsafe fn slice_mut<T>(&self) -> &mut [T] {
        // SAFETY: the caller's contract.
        unsafe { &mut *self.places() }
    }

    fn places<T>(&self) -> *mut [T] {
        let start = if self.len == 0 { std::ptr::dangling_mut() } else { self.start as *mut T };
        std::ptr::slice_from_raw_parts_mut(start, self.len * self.item_bytes / size_of::<T>())
    }
}
