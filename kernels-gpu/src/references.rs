//! Tells at compile time whether a comparator's state holds a reference. That would point to host memory, so the builder
//! refuses a kernel that reads through one.

use core::marker::PhantomData;

/// Every type with no reference inside. A raw pointer may well be to the device, and using it takes `unsafe`.
pub auto trait NoReferences {}

impl<T: ?Sized> !NoReferences for &T {}
impl<T: ?Sized> NoReferences for *const T {}
impl<T: ?Sized> NoReferences for *mut T {}
impl<T: ?Sized> NoReferences for PhantomData<T> {}

/// `Probe::<T>::HAS_REFERENCES` finds the inherent constant if `T` meets its bound, and otherwise the trait's.
pub struct Probe<T>(PhantomData<T>);

impl<T: NoReferences> Probe<T> {
    /// The answer for a type without any.
    pub const HAS_REFERENCES: bool = false;
}

/// The fallback of [`Probe`].
pub trait MayHaveReferences {
    /// The answer for all other types.
    const HAS_REFERENCES: bool = true;
}

impl<T> MayHaveReferences for Probe<T> {}
