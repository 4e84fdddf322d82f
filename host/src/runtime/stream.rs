//! Streams that the caller owns.

use std::any::Any;
use std::sync::Arc;

/// A CUDA stream for [`Gpu::from_stream`](crate::Gpu::from_stream) and [`Gpu::with_stream`](crate::Gpu::with_stream).
/// An `Arc` of a `cust` or `cudarc` stream converts into one. A `cust` stream must belong to a primary context, because
/// warpsort can't keep any other `cust` context alive.
///
/// ```
/// # #[cfg(feature = "driver")] {
/// let gpu = warpsort::Gpu::new(0)?;
/// // SAFETY: `gpu` keeps its stream, and outlives `borrowed`.
/// let borrowed = gpu.with_stream(unsafe { warpsort::Stream::from_raw(gpu.raw_stream()) })?;
/// assert_eq!(borrowed.raw_stream(), gpu.raw_stream());
/// # }
/// # Ok::<(), warpsort::Error>(())
/// ```
#[derive(Clone, Debug)]
#[cfg_attr(not(feature = "driver"), allow(dead_code, reason = "the emulator has no streams"))]
pub struct Stream {
    pub(crate) handle: usize,
    /// The stream's context, if its owner knows it. A default stream has no context of its own.
    pub(crate) context: Option<usize>,
    /// Keeps the stream alive.
    pub(crate) owner: Option<Arc<dyn Any + Send + Sync>>,
}

#[cfg(feature = "driver")]
impl Stream {
    /// A pseudo-handle that asks for ordering with the default stream, on which `cust` copies. A blocking stream
    /// provides that ordering.
    pub(crate) const BLOCKING: usize = usize::MAX;

    /// Wraps a `CUstream`. The handle of a default stream, including null, names the default stream of the context that
    /// is current when the `Gpu` is made.
    ///
    /// # Safety
    /// The stream and its context must outlive every `Gpu`, `Graph`, `Buffer` and `Pinned` that is made with it.
    pub unsafe fn from_raw(handle: *mut std::ffi::c_void) -> Self {
        Self { handle: handle as usize, context: None, owner: None }
    }
}

#[cfg(feature = "cuda")]
impl From<Arc<cust::stream::Stream>> for Stream {
    fn from(stream: Arc<cust::stream::Stream>) -> Self {
        Self { handle: stream.as_inner() as usize, context: None, owner: Some(stream) }
    }
}

#[cfg(feature = "cudarc")]
impl From<Arc<cudarc::driver::CudaStream>> for Stream {
    fn from(stream: Arc<cudarc::driver::CudaStream>) -> Self {
        Self {
            handle: stream.cu_stream() as usize,
            context: Some(stream.context().cu_ctx() as usize),
            owner: Some(stream),
        }
    }
}
