//! Sorting and searching on NVIDIA GPUs, with every kernel written in Rust.

#[cfg(not(any(feature = "cuda", feature = "emulator")))]
compile_error!("warpsort needs its `cuda` feature, its `emulator` feature, or both");

mod api;
mod custom;
mod driver;
mod error;
mod gpu;
mod kernels;
mod key;
mod memory;
mod order;
mod plan;
#[cfg(feature = "cuda")]
mod stream;

pub use api::{
    DeviceFind, DeviceMerge, DeviceMergeSort, DeviceRadixSort, DeviceSegmentedSort, Segments, argsort, sort, sort_pairs,
};
pub use error::{Error, Result};
pub use gpu::Gpu;
pub use key::{Index, Key};
pub use memory::{Buffer, DeviceRead, DeviceWrite, View, ViewMut};
pub use order::{Ascending, Descending, KeyOrder, Order, Test};
#[cfg(feature = "cuda")]
pub use stream::Stream;
pub use warpsort_kernels::order::{Comparator, FloatOrder, MAX_KEY_BYTES, Predicate, Table};

/// What `instantiate!` expands to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use warpsort_kernels::order::Custom;
    pub use warpsort_kernels::{custom_signature, entry::Entries, kernel_family};

    pub use crate::kernels::{Binding, KernelSet};
}
