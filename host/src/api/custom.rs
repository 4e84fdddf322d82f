//! The host's side of a user's comparators. `warpsort-kernels` has a macro of the same name for the device's side.

/// Makes kernels for your [`Comparator`](crate::Comparator)s and [`Predicate`](crate::Predicate)s.
///
/// Call it in the file that your build script gives to `warpsort_build::Builder`. Each line has a name of your choice,
/// the trait with its key type, and your type. Keys are [`Pod`](bytemuck::Pod), and at most
/// [`MAX_KEY_BYTES`](crate::MAX_KEY_BYTES) large.
///
/// ```text
/// warpsort::instantiate! {
///     records: Comparator<Record> for ByGroupThenScore,
///     strings: Comparator<u32> for ByText<'_>,
///     failures: Predicate<Record> for HasFailed,
/// }
/// ```
#[macro_export]
macro_rules! instantiate {
    ($($name:ident: $kind:ident<$key:ty> for $state:ty),* $(,)?) => {$(
        $crate::instantiate! { @$kind $name, $key, $state }
    )*};
    (@Comparator $name:ident, $key:ty, $state:ty) => {
        $crate::instantiate! { @impl Order Comparator $name, $key, $state }
    };
    (@Predicate $name:ident, $key:ty, $state:ty) => {
        $crate::instantiate! { @impl Test Predicate $name, $key, $state }
    };
    (@impl $trait:ident $kind:ident $name:ident, $key:ty, $state:ty) => {
        // SAFETY: the emulator's kernels are instantiated here for these types, and the loader refuses PTX that doesn't
        // carry their signature.
        unsafe impl $crate::$trait<$key> for $state {
            fn erase(&self) -> $crate::__private::AnyOrder {
                static SET: $crate::__private::KernelSet = $crate::__private::KernelSet::custom(
                    stringify!($name),
                    $crate::__private::custom_signature!($key, $state),
                    $crate::__private::kernel_families!($kind (table $crate::__private::Custom<$key, $state>)),
                    include_str!(env!("WARPSORT_PTX", "call `warpsort_build::Builder::new(\"<this file>\").build()` in build.rs")),
                    $crate::__emulated!($kind $crate::__private::Custom<$key, $state>),
                );
                // SAFETY: `SET` was just made for this key type and this state.
                unsafe { $crate::__private::AnyOrder::custom::<$key, Self>(&SET, self) }
            }
        }
    };
}

#[cfg(feature = "emulator")]
#[doc(hidden)]
#[macro_export]
macro_rules! __emulated {
    ($kind:ident $order:ty) => {
        $crate::__private::kernel_families!($kind (emulated $order))
    };
}

#[cfg(not(feature = "emulator"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __emulated {
    ($kind:ident $order:ty) => {
        |_| None
    };
}
