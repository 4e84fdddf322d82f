//! Sorting and searching on NVIDIA GPUs, with every kernel written in Rust.
//!
//! ```
//! let gpu = warpsort::Gpu::open()?;
//! let mut keys = gpu.upload(&[3u32, 1, 2])?;
//! warpsort::sort(&gpu, &mut keys)?;
//! assert_eq!(gpu.download(&keys)?, [1, 2, 3]);
//! # Ok::<(), warpsort::Error>(())
//! ```
//!
//! | To | Use |
//! | --- | --- |
//! | Sort built-in keys | [`sort`], [`sort_pairs`], [`argsort`], or [`DeviceRadixSort`] for options |
//! | Sort with any [`Comparator`] | [`DeviceMergeSort`], after [`instantiate!`] |
//! | Sort many segments | [`DeviceSegmentedSort`] |
//! | Sort, partition or take the top k along an axis | [`DeviceAxisSort`] |
//! | Merge two sorted arrays | [`DeviceMerge`] |
//! | Search | [`DeviceFind`] |
//!
//! Every sort is stable and keeps the bits of every key. A call only enqueues work on the stream of its [`Gpu`], so a
//! CUDA graph can capture it.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `cuda` (default) | NVIDIA GPUs, and `cust` buffers and streams |
//! | `emulator` | The same kernels on the CPU, for tests |
//! | `cudarc` | `cudarc` slices, views and streams |
//! | `half`, `complex` | `f16` and `bf16` keys; `Complex` keys |
//! | `nvtx` | An NVTX range around each call |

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
    DeviceAxisSort, DeviceFind, DeviceMerge, DeviceMergeSort, DeviceRadixSort, DeviceSegmentedSort, Segments, Top,
    argsort, sort, sort_pairs,
};
pub use error::{Error, Result};
pub use gpu::Gpu;
pub use key::{Index, Key};
pub use memory::{Buffer, DeviceRead, DeviceWrite, View, ViewMut};
pub use order::{Ascending, Descending, KeyOrder, Order, Test};
#[cfg(feature = "cuda")]
pub use stream::Stream;
/// Where NaNs and signed zeros sort.
///
/// ```
/// use warpsort::{Descending, DeviceRadixSort, FloatOrder, Gpu};
///
/// let gpu = Gpu::open()?;
/// let (keys, mut indices) = (gpu.upload(&[1.0, f32::NAN, 2.0])?, gpu.zeros::<u32>(3)?);
/// DeviceRadixSort::new(&gpu).by(Descending.with(FloatOrder::NanGreatest)).argsort(&keys, &mut indices)?;
/// assert_eq!(gpu.download(&indices)?, [1, 2, 0]);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub use warpsort_kernels::order::FloatOrder;
/// Device memory for a comparator's state.
///
/// ```
/// # let gpu = warpsort::Gpu::open()?;
/// let ranks = gpu.upload(&[2u32, 0, 1])?;
/// let table: warpsort::Table<u32> = gpu.table(&ranks)?;
/// assert_eq!(table.len(), 3);
/// # Ok::<(), warpsort::Error>(())
/// ```
pub use warpsort_kernels::order::Table;
pub use warpsort_kernels::order::{Comparator, MAX_KEY_BYTES, Predicate};

/// What `instantiate!` expands to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use warpsort_kernels::order::Custom;
    pub use warpsort_kernels::{custom_signature, entry::Entries, kernel_family};

    pub use crate::kernels::{Binding, KernelSet};
}
