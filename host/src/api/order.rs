//! The orders that `by` takes.

use crate::FloatOrder;
use crate::key::{Key, KeyType};
use crate::op::{AnyOrder, BuiltIn, KeyOrder};

/// An order on keys of type `K` for which kernels exist: [`Ascending`], [`Descending`] or a [`KeyOrder`] for every
/// [`Key`], and each [`Comparator`](crate::Comparator) that is listed in [`instantiate!`](crate::instantiate).
///
/// # Safety
/// Don't implement this yourself: `instantiate!` does. Calls rely on its kernels having been compiled for `K` and
/// `Self`, and on `K` having no padding.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no order on `{K}`",
    note = "for your own types and orders, implement `Comparator`, name it in `warpsort::instantiate!`, and pass it to `by`"
)]
pub unsafe trait Order<K> {
    #[doc(hidden)]
    fn erase(&self) -> AnyOrder;
}

/// A [`Predicate`](crate::Predicate) that is listed in [`instantiate!`](crate::instantiate), and so has kernels.
///
/// # Safety
/// Don't implement this yourself: `instantiate!` does. Calls rely on its kernels having been compiled for `K` and
/// `Self`, and on `K` having no padding.
#[diagnostic::on_unimplemented(note = "implement `Predicate`, and name it in `warpsort::instantiate!`")]
pub unsafe trait Test<K> {
    #[doc(hidden)]
    fn erase(&self) -> AnyOrder;
}

/// Small keys first, and NaNs last. This is the default order.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let mut keys = gpu.upload(&[2, -1, 0])?;
/// warpsort::DeviceRadixSort::new(&gpu).by(warpsort::Ascending).sort_keys(&mut keys)?;
/// assert_eq!(gpu.download(&keys)?, [-1, 0, 2]);
/// # Ok::<(), warpsort::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Ascending;

/// Large keys first, and NaNs last. Ties keep their order, so this is not the reverse of [`Ascending`].
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let mut indices = gpu.zeros::<u32>(3)?;
/// warpsort::DeviceRadixSort::new(&gpu).by(warpsort::Descending).argsort(&gpu.upload(&[0, 1, 0])?, &mut indices)?;
/// assert_eq!(gpu.download(&indices)?, [1, 0, 2]);
/// # Ok::<(), warpsort::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Descending;

impl KeyOrder {
    /// This order, on keys of type `K`.
    pub(super) fn on<K: Key>(self) -> BuiltIn {
        BuiltIn { key_type: KeyType::of::<K>(), order: self }
    }
}

// SAFETY: the erased order describes `K` itself, so the planner picks kernels for that type. A `Key` has no padding.
unsafe impl<K: Key> Order<K> for KeyOrder {
    fn erase(&self) -> AnyOrder {
        AnyOrder::BuiltIn(self.on::<K>())
    }
}

macro_rules! directions {
    ($($direction:ident = $descending:literal),*) => {$(
        impl $direction {
            /// This direction, with floats in the given order.
            pub fn with(self, floats: FloatOrder) -> KeyOrder {
                KeyOrder { descending: $descending, floats }
            }
        }

        impl From<$direction> for KeyOrder {
            fn from(direction: $direction) -> Self {
                direction.with(FloatOrder::default())
            }
        }

        // SAFETY: the erased order describes `K` itself, and a `Key` has no padding.
        unsafe impl<K: Key> Order<K> for $direction {
            fn erase(&self) -> AnyOrder {
                AnyOrder::BuiltIn(KeyOrder::from(*self).on::<K>())
            }
        }
    )*};
}

directions!(Ascending = false, Descending = true);
