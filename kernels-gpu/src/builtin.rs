//! The kernels that ship with warpsort: which sets there are, and which modules each has.

#[cfg(feature = "emulator")]
use crate::kernel_families;

/// Calls `$then!` with every built-in set. A set's kernels share a key size; each module is one file of PTX.
#[doc(hidden)]
#[macro_export]
macro_rules! builtin_sets {
    ($then:ident) => {
        $crate::builtin_sets! { @ $then
            bits8 $crate::order::Narrow<u8>, axis_narrow radix_counting runs_narrow select_words;
            bits16 $crate::order::Narrow<u16>, axis_narrow radix_counting runs_narrow select_words;
            int32 $crate::order::Integer<u32>, axis select_words;
            int64 $crate::order::Integer<u64>, axis;
            float32 $crate::order::Float<u32>, axis select_words;
            float64 $crate::order::Float<u64>, axis;
            coded32 $crate::order::Coded<u32>, axis select_words;
            coded64 $crate::order::Coded<u64>, axis;
            coded128 $crate::order::Coded<u128>, axis;
            complex32 $crate::order::Complex<u32>, axis;
            complex64 $crate::order::Complex<u64>, axis;
        }
    };
    (@ $then:ident $($name:ident $order:ty, $axis:ident $($further:ident)*;)*) => {
        $then! {
            $($name [
                merge_sort: $order, radix_rounds: $order, radix_sweeps: $order, $($further: $order,)*
                segmented: $order, segmented_radix: $order, $axis: $order, select: $order,
                find: $order, find_first: $crate::find::Equal<$order>, runs: $order
            ])*
            values8 [runs_reduce: $crate::runs::BitReducer<u8, u32>]
            values16 [runs_reduce: $crate::runs::BitReducer<u16, u32>]
            values32 [runs_reduce: $crate::runs::BitReducer<u32, u32>]
            values64 [runs_reduce: $crate::runs::BitReducer<u64, u64>]
            values128 [runs_reduce: $crate::runs::BitReducer<u128, u128>]
            sum16 [runs_reduce: $crate::runs::HalfSum]
            sum32 [runs_reduce: $crate::runs::FloatSum<f32>]
            sum64 [runs_reduce: $crate::runs::FloatSum<f64>]
            weights16 [select_weights: $crate::select::WeightFormat<u16, u32>]
            weights32 [select_weights: $crate::select::WeightFormat<u32, u32>]
            weights64 [select_weights: $crate::select::WeightFormat<u64, u64>]
            table [merge_sort_lean: $crate::table::Fields, table: $crate::table::Fields]
            any [
                axis_plain: (), checks: (), find_plain: (), gather: (), radix_plain: (), scan: (),
                segmented_plain: (), select_plain: ()
            ]
        }
    };
}

/// The signature of the built-in set `name`.
pub const fn signature(name: &str) -> u64 {
    crate::entry::signature::<(), ()>(name, None)
}

macro_rules! modules {
    ($($name:ident [$($family:ident: $order:ty),*])*) => {
        /// The family and the set of each module.
        pub const MODULES: &[(&str, &str)] = &[$($((stringify!($family), stringify!($name)),)*)*];

        /// The orders that each set's modules are compiled for.
        #[allow(missing_docs, non_camel_case_types)]
        pub mod orders {
            $(pub mod $name { $(pub type $family = $order;)* })*
        }

        /// Finds a built-in kernel for the emulator.
        #[cfg(feature = "emulator")]
        pub fn emulated(set: &str, entry: &str) -> Option<crate::entry::Entry> {
            let families: &[crate::entry::Entries] = match set {
                $(stringify!($name) => &[$(kernel_families!([$family] (emulated $order))),*],)*
                _ => &[],
            };
            families.iter().find_map(|entries| entries(entry))
        }
    };
}

builtin_sets!(modules);

/// The source of one built-in module.
#[doc(hidden)]
#[macro_export]
macro_rules! builtin_module {
    ($family:ident, $name:ident) => {
        $crate::kernel_families! {
            [$family] (ptx $name, $crate::builtin::orders::$name::$family, $crate::builtin::signature(stringify!($name)))
        }
    };
}
