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
//! | Sort a `Vec` or a slice, of any size | [`host::sort`], or [`host::HostSort`] for options |
//! | Sort built-in keys | [`sort`], [`sort_pairs`], [`argsort`], or [`DeviceRadixSort`] for options |
//! | Sort with any [`Comparator`] | [`DeviceMergeSort`], after [`instantiate!`] |
//! | Sort many segments | [`DeviceSegmentedSort`] |
//! | Sort, partition or take the top k along an axis | [`DeviceAxisSort`] |
//! | Sort rows by several columns, with nulls and strings | [`DeviceTableSort`] |
//! | Merge two sorted arrays | [`DeviceMerge`] |
//! | Search, or join | [`DeviceFind`] |
//! | Group, count or reduce runs of equal keys | [`DeviceRuns`], or [`unique`] for unsorted keys |
//! | Apply an argsort; turn lengths into offsets | [`gather`]; [`exclusive_sum`] |
//!
//! Every sort is stable and preserves the bits of every key. A call on device arrays only enqueues work on the stream
//! of its [`Gpu`], so a CUDA graph can capture it: see [`Gpu::capture`]. If two calls share an array and either writes
//! it, they run in the order in which you made them, even on different streams.
//!
//! | Feature | Adds |
//! | --- | --- |
//! | `driver` | NVIDIA GPUs, with no toolkit: the driver is loaded when a [`Gpu`] is opened |
//! | `cuda` (default) | The same, and `cust` buffers and streams. `cust` needs a toolkit. |
//! | `emulator` | The same kernels on the CPU, for tests |
//! | `cudarc` | The same as `driver`, and `cudarc` slices, views and streams |
//! | `half`, `complex` | `f16` and `bf16` keys; `Complex` keys |
//! | `arrow` | The `arrow` module, which sorts Arrow's arrays |
//! | `nvtx` | An NVTX range around each call |

#[cfg(not(any(feature = "driver", feature = "emulator")))]
compile_error!("warpsort needs at least one of its `driver`, `cuda`, `cudarc` and `emulator` features");

mod api;
#[cfg(feature = "arrow")]
pub mod arrow;
mod error;
pub mod host;
mod kernels;
mod key;
mod memory;
#[cfg_attr(
    not(feature = "unstable-op"),
    allow(dead_code, unused_imports, reason = "some is only for other front ends")
)]
mod op;
mod plan;
mod runtime;
#[cfg(feature = "unstable-op")]
pub mod untyped;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use api::{
    Ascending, Column, Descending, DeviceAxisSort, DeviceFind, DeviceGather, DeviceMerge, DeviceMergeSort,
    DeviceRadixSort, DeviceRuns, DeviceScan, DeviceSegmentedSort, DeviceTableSort, DeviceTopK, Graph, GraphArrays,
    Order, Segments, Test, Top, UniqueExtras, argsort, exclusive_sum, gather, sort, sort_pairs, unique,
};
pub use error::{Error, Result};
pub use key::{Index, Key, Number, Weight};
pub use memory::{Buffer, DeviceRead, DeviceWrite, Pinned, View, ViewMut};
pub use op::{KeyOrder, Reduce};
pub use runtime::Gpu;
#[cfg(feature = "driver")]
pub use runtime::Stream;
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

/// Locks a mutex, ignoring poisoning: the data behind every mutex in this crate stays valid if a thread panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What `instantiate!` expands to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use warpsort_kernels::order::Custom;
    pub use warpsort_kernels::{custom_signature, kernel_families};

    pub use crate::kernels::KernelSet;
    pub use crate::op::AnyOrder;
}
