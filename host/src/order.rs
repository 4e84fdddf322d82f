//! The orders that `by` takes.

use std::ops::Range;

use warpsort_kernels::order::{FloatOrder, NumberKind, Ordering};

use crate::kernels::Binding;
use crate::key::KeyType;
use crate::{Error, Key, Result};

/// An order on keys of type `K`, with kernels to match: [`Ascending`], [`Descending`] or a [`KeyOrder`] for every
/// [`Key`], and each [`Comparator`](crate::Comparator) that [`instantiate!`](crate::instantiate) names.
///
/// # Safety
/// Don't implement this yourself.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no order on `{K}`",
    note = "for your own types and orders, implement `Comparator`, name it in `warpsort::instantiate!`, and pass it to `by`"
)]
pub unsafe trait Order<K> {
    #[doc(hidden)]
    fn bind(&self) -> Binding;

    /// The order on only these bits, if it has one.
    #[doc(hidden)]
    fn bind_bits(&self, _bits: Range<u32>) -> Option<Binding> {
        None
    }
}

/// Binds the order, on only some `bits` if there are any.
pub(crate) fn bind_with_bits<K>(order: &impl Order<K>, bits: Option<Range<u32>>) -> Result<Binding> {
    let Some(Range { start, end }) = bits else { return Ok(order.bind()) };
    order.bind_bits(start..end).ok_or(Error::BitRange { start, end, key_type: std::any::type_name::<K>() })
}

/// A [`Predicate`](crate::Predicate) that [`instantiate!`](crate::instantiate) names, and so has kernels.
///
/// # Safety
/// Don't implement this yourself.
#[diagnostic::on_unimplemented(note = "implement `Predicate`, and name it in `warpsort::instantiate!`")]
pub unsafe trait Test<K> {
    #[doc(hidden)]
    fn bind(&self) -> Binding;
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

/// A direction together with a [`FloatOrder`], for when either is chosen at run time or isn't the default.
///
/// ```
/// use warpsort::{Descending, FloatOrder, KeyOrder};
///
/// assert_eq!(Descending.with(FloatOrder::Total), KeyOrder::from(Descending).with(FloatOrder::Total));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyOrder {
    pub(crate) descending: bool,
    floats: FloatOrder,
}

impl KeyOrder {
    /// The same direction, with floats in this order.
    #[must_use]
    pub fn with(self, floats: FloatOrder) -> Self {
        Self { floats, ..self }
    }

    pub(crate) fn of<K: Key>(self) -> Ordering {
        KeyType::of::<K>().ordering(self.descending, self.floats)
    }
}

// SAFETY: the built-in set is chosen by the key's size and kind.
unsafe impl<K: Key> Order<K> for KeyOrder {
    fn bind(&self) -> Binding {
        Binding::built_in(KeyType::of::<K>(), self.of::<K>(), None)
    }

    fn bind_bits(&self, Range { start, end }: Range<u32>) -> Option<Binding> {
        let whole = self.of::<K>();
        let is_valid = start <= end && end <= whole.bits.1 && !matches!(whole.number, NumberKind::Float(_));
        is_valid.then(|| Binding::built_in(KeyType::of::<K>(), Ordering { bits: (start, end), ..whole }, None))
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

        // SAFETY: as for `KeyOrder`.
        unsafe impl<K: Key> Order<K> for $direction {
            fn bind(&self) -> Binding {
                Order::<K>::bind(&KeyOrder::from(*self))
            }

            fn bind_bits(&self, bits: Range<u32>) -> Option<Binding> {
                Order::<K>::bind_bits(&KeyOrder::from(*self), bits)
            }
        }
    )*};
}

directions!(Ascending = false, Descending = true);
