//! The handle that every call takes: a device and a stream on it.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use warpsort_kernels::fault;

use crate::driver::{self, Device, Lane};
use crate::plan::Tuning;
use crate::{Error, Result};

/// A device, and the stream on it that calls are enqueued on.
///
/// Clones share the stream, and any thread can use one. [`new_stream`](Self::new_stream) gives a handle on another
/// stream that shares the loaded kernels and the scratch pool. No call changes the thread's current CUDA context.
///
/// ```
/// use warpsort::{DeviceMergeSort, Gpu};
///
/// let gpu = Gpu::open()?;
/// let other = gpu.new_stream()?;
/// let worker = std::thread::spawn(move || {
///     let mut keys = other.upload(&[2u32, 1])?;
///     DeviceMergeSort::new(&other).sort_keys(&mut keys)?;
///     other.download(&keys)
/// });
/// assert_eq!(worker.join().unwrap()?, [1, 2]);
/// # Ok::<(), warpsort::Error>(())
/// ```
#[derive(Clone)]
pub struct Gpu {
    pub(crate) lane: Arc<Lane>,
    pub(crate) tuning: Arc<Tuning>,
    /// Inside `scratch_bytes`: the most that any call has needed so far.
    pub(crate) sizing: Option<Arc<AtomicUsize>>,
}

impl Gpu {
    /// Opens CUDA device 0, or the emulator if warpsort was built without its `cuda` feature.
    pub fn open() -> Result<Self> {
        #[cfg(feature = "cuda")]
        return Self::new(0);
        #[cfg(not(feature = "cuda"))]
        return Ok(Self::emulated());
    }

    /// Opens the primary context of a CUDA device, with a new stream. That stream and the default one wait for each
    /// other.
    #[cfg(feature = "cuda")]
    pub fn new(ordinal: usize) -> Result<Self> {
        Ok(Self::on(Lane::create(Arc::new(driver::Cuda::primary(ordinal)?))?))
    }

    /// Works on your stream, in its context. Kernels load anew for each `Gpu` that this opens, so keep it, and use
    /// [`with_stream`](Self::with_stream) for further streams.
    #[cfg(feature = "cuda")]
    pub fn from_stream(stream: impl Into<crate::Stream>) -> Result<Self> {
        let stream = stream.into();
        Ok(Self::on(Lane::adopt(Arc::new(driver::Cuda::of(&stream)?), stream)?))
    }

    /// The same device, on your stream of the same context.
    #[cfg(feature = "cuda")]
    pub fn with_stream(&self, stream: impl Into<crate::Stream>) -> Result<Self> {
        Ok(Self { lane: Arc::new(Lane::adopt(self.device().clone(), stream.into())?), ..self.clone() })
    }

    /// The same device, on a new stream.
    pub fn new_stream(&self) -> Result<Self> {
        Ok(Self { lane: Arc::new(Lane::create(self.device().clone())?), ..self.clone() })
    }

    /// Runs the same plans and kernels on the CPU, with every access checked. It is for tests: about a million keys a
    /// second in an optimised build.
    #[cfg(feature = "emulator")]
    pub fn emulated() -> Self {
        Self::emulated_with_seed(0)
    }

    /// [`emulated`](Self::emulated), with another order of threads and blocks.
    #[cfg(feature = "emulator")]
    pub fn emulated_with_seed(seed: u64) -> Self {
        Self::on(Lane::create(Arc::new(driver::Emulator::new(seed))).expect("the host has memory for a stream"))
    }

    fn on(lane: Lane) -> Self {
        Self { tuning: Arc::new(Tuning::new(lane.device.limits())), lane: Arc::new(lane), sizing: None }
    }

    /// The card's name, or "the emulator".
    pub fn name(&self) -> &str {
        self.device().name()
    }

    /// The `CUstream` that calls are enqueued on. Null on the emulator.
    pub fn raw_stream(&self) -> *mut std::ffi::c_void {
        self.stream() as _
    }

    /// Waits for the stream. If a call on it met bad data since the last wait, returns the first such error.
    pub fn synchronize(&self) -> Result<()> {
        self.device().synchronize(self.stream())?;
        let Some(report) = self.lane.take_report() else { return Ok(()) };
        let [first, second] = report.details.map(|detail| detail as usize);
        Err(match report.kind {
            fault::OVERLAP => Error::OverlappingSegments { first, second },
            _ => Error::BadOffsets { segment: first, len: second },
        })
    }

    /// The scratch that `calls` would need: the most of any sort or search that it makes on the `Gpu` it is given.
    /// Those check their arguments but run nothing. They also take [placeholders](crate::ViewMut::placeholder).
    ///
    /// ```
    /// use warpsort::{DeviceMergeSort, Gpu, ViewMut};
    ///
    /// let gpu = Gpu::open()?;
    /// let bytes = gpu.scratch_bytes(|gpu| DeviceMergeSort::new(gpu).sort_keys(&mut ViewMut::<u32>::placeholder(20_000)))?;
    /// let (mut scratch, mut keys) = (gpu.zeros::<u8>(bytes)?, gpu.zeros::<u32>(20_000)?);
    /// DeviceMergeSort::new(&gpu).scratch(&mut scratch).sort_keys(&mut keys)?;
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    pub fn scratch_bytes(&self, calls: impl FnOnce(&Gpu) -> Result<()>) -> Result<usize> {
        let most = Arc::new(AtomicUsize::new(0));
        calls(&Self { sizing: Some(most.clone()), ..self.clone() })?;
        Ok(most.load(Ordering::Relaxed))
    }

    /// Waits for the stream, and gives the pool's idle scratch back to the device. The pool otherwise keeps it for the
    /// next call, until the last handle and buffer of this device are dropped.
    pub fn release_scratch(&self) -> Result<()> {
        self.device().synchronize(self.stream())?;
        self.device().trim_pool()
    }

    /// This handle with overrides such as `shared_bytes=65536,merge_levels=3`.
    ///
    /// # Panics
    /// On an unknown name or a value that is no number.
    #[cfg(feature = "unstable-tuning")]
    #[doc(hidden)]
    pub fn tuned(&self, overrides: &str) -> Self {
        Self { tuning: Arc::new(self.tuning.with(overrides)), ..self.clone() }
    }

    pub(crate) fn device(&self) -> &Arc<dyn Device> {
        &self.lane.device
    }

    pub(crate) fn stream(&self) -> usize {
        self.lane.handle
    }

    #[cfg(feature = "cudarc")]
    pub(crate) fn cudarc_stream(&self) -> Option<&cudarc::driver::CudaStream> {
        self.lane.adopted.as_ref()?.owner.as_ref()?.downcast_ref()
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Gpu").field("name", &self.name()).field("stream", &self.raw_stream()).finish()
    }
}
