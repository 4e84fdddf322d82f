//! The handle that every call takes: a device and a stream on it.

use std::fmt;
use std::sync::Arc;

use warpsort_kernels::fault::{self, FaultSlot};
use warpsort_kernels::select::BAD_ARGUMENTS;

#[cfg(feature = "driver")]
use crate::driver::cuda::{Cuda, Driver};
use crate::driver::{self, Device, Queue};
use crate::dry_run::{DryRun, Purpose};
use crate::plan::Tuning;
use crate::stream::Stream;
use crate::{Error, Result};

/// A device, and the stream on it that calls are enqueued on.
///
/// Clones share the stream, and any thread can use one. [`new_stream`](Self::new_stream) gives a handle on another
/// stream. Calls that share an array run in the order that they were made, whatever their streams. No call changes the
/// thread's current CUDA context.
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
    pub(crate) queue: Arc<dyn Queue>,
    pub(crate) device: Arc<dyn Device>,
    pub(crate) tuning: Arc<Tuning>,
    pub(crate) dry_run: Option<Arc<DryRun>>,
    /// Where calls report bad data, if not to the queue: see [`Self::checked`].
    own_slot: Option<Arc<FaultSlot>>,
}

impl Gpu {
    /// Opens CUDA device 0, or the emulator if that is all that warpsort was built with.
    pub fn open() -> Result<Self> {
        #[cfg(feature = "driver")]
        return Self::new(0);
        #[cfg(not(feature = "driver"))]
        return Ok(Self::emulated());
    }

    /// Opens the primary context of a CUDA device, with a new stream. That stream and the default one wait for each
    /// other.
    #[cfg(feature = "driver")]
    pub fn new(ordinal: usize) -> Result<Self> {
        Self::on(Arc::new(Cuda::primary(Driver::system()?, ordinal)?), None)
    }

    /// Works on your stream, in its context. Every `Gpu` of a context shares its kernels and its scratch pool, so this
    /// is cheap after the first time.
    #[cfg(feature = "driver")]
    pub fn from_stream(stream: impl Into<Stream>) -> Result<Self> {
        let stream = stream.into();
        Self::on(Arc::new(Cuda::of(Driver::system()?, &stream)?), Some(stream))
    }

    /// The same device, on your stream of the same context.
    #[cfg(feature = "driver")]
    pub fn with_stream(&self, stream: impl Into<Stream>) -> Result<Self> {
        Ok(Self { queue: self.device.clone().queue(Some(stream.into()))?, own_slot: None, ..self.clone() })
    }

    /// The same device, on a new stream.
    pub fn new_stream(&self) -> Result<Self> {
        Ok(Self { queue: self.device.clone().queue(None)?, own_slot: None, ..self.clone() })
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
        Self::on(Arc::new(crate::driver::Emulator::new(seed)), None).expect("the host has memory for a stream")
    }

    pub(crate) fn on(device: Arc<dyn Device>, stream: Option<Stream>) -> Result<Self> {
        let tuning = Arc::new(Tuning::new(device.limits()));
        Ok(Self { queue: device.clone().queue(stream)?, device, tuning, dry_run: None, own_slot: None })
    }

    /// The card's name, or "the emulator".
    pub fn name(&self) -> &str {
        self.device.name()
    }

    /// The `CUstream` that calls are enqueued on. Null on the emulator.
    pub fn raw_stream(&self) -> *mut std::ffi::c_void {
        self.queue.handle() as _
    }

    /// Waits for the stream. If a call on it met bad data since the last wait, returns the first such error.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()?;
        self.take_report()
    }

    /// Any report of finished work, as an error.
    fn take_report(&self) -> Result<()> {
        // SAFETY: this handle keeps its queue and its slot.
        let Some(report) = (unsafe { driver::take_report(self.fault()) }) else { return Ok(()) };
        let [first, second] = report.details.map(|detail| detail as usize);
        Err(match report.kind {
            fault::OVERLAP => Error::OverlappingSegments { first, second },
            fault::BAD_COUNT => Error::BadCount { count: report.details[0] as i64, capacity: second },
            fault::BAD_ROW => Error::BadRow { argument: BAD_ARGUMENTS[second], row: first },
            fault::SHORT_OUTPUT => Error::ShortOutput { needed: report.details[0], capacity: second },
            fault::BAD_INDEX => Error::BadIndex { position: first, len: second },
            fault::BAD_LENGTH => Error::BadLength { position: first, largest: report.details[1] },
            fault::BAD_STRING => Error::BadString { column: first, row: second },
            _ => Error::BadOffsets { segment: first, len: second },
        })
    }

    /// Makes `calls` on this stream, waits for them, and returns the first error for bad data that *they* met. No other
    /// wait gets their errors, and those of other calls stay for the next [`synchronize`](Self::synchronize). So threads
    /// that share a `Gpu` can each tell whether their own call was good.
    ///
    /// ```
    /// use warpsort::{DeviceSegmentedSort, Error, Gpu, Segments};
    ///
    /// let gpu = Gpu::open()?;
    /// let (mut keys, offsets) = (gpu.upload(&[3, 2, 1])?, gpu.upload(&[0u32, 3, 2])?);
    /// let result = gpu.checked(|gpu| DeviceSegmentedSort::new(gpu).sort_keys(&mut keys, Segments::offsets(&offsets)));
    /// assert_eq!(result, Err(Error::BadOffsets { segment: 1, len: 3 }));
    /// assert_eq!(gpu.synchronize(), Ok(()));
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    pub fn checked<T>(&self, calls: impl FnOnce(&Gpu) -> Result<T>) -> Result<T> {
        let gpu = Self { own_slot: Some(Arc::new(self.queue.take_slot()?)), ..self.clone() };
        let result = calls(&gpu);
        self.queue.synchronize()?;
        let found = gpu.take_report();
        // A clone or a graph that `calls` kept can still report there.
        if let Some(slot) = gpu.own_slot.and_then(Arc::into_inner) {
            self.queue.give_back_slot(slot);
        }
        found.and(result)
    }

    /// Where this handle's calls report bad data.
    pub(crate) fn fault(&self) -> FaultSlot {
        self.own_slot.as_deref().copied().unwrap_or_else(|| self.queue.fault())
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
        match self.run_dry(Purpose::Size(0), calls)? {
            Some(Purpose::Size(most)) => Ok(most),
            _ => unreachable!("a dry run keeps its purpose"),
        }
    }

    /// Has the driver compile and load every kernel that `calls` would need, so that the real calls don't wait for it.
    /// As in [`scratch_bytes`](Self::scratch_bytes), they run nothing, and take placeholders.
    ///
    /// Kernels depend on a call's types, options and sizes, but not on its data. So make one call for each power of two
    /// among the sizes that you expect.
    ///
    /// ```
    /// use warpsort::{Gpu, ViewMut};
    ///
    /// let gpu = Gpu::open()?;
    /// gpu.load_kernels(|gpu| (10..=24).try_for_each(|log| warpsort::sort(gpu, &mut ViewMut::<f32>::placeholder(1 << log))))?;
    /// # Ok::<(), warpsort::Error>(())
    /// ```
    pub fn load_kernels(&self, calls: impl FnOnce(&Gpu) -> Result<()>) -> Result<()> {
        self.run_dry(Purpose::Load, calls).map(drop)
    }

    pub(crate) fn run_dry(&self, purpose: Purpose, calls: impl FnOnce(&Gpu) -> Result<()>) -> Result<Option<Purpose>> {
        DryRun::run(purpose, |dry_run| calls(&Self { dry_run: Some(dry_run), ..self.clone() }))
    }

    /// Waits for the stream, and gives the pool's idle scratch back to the device. The pool otherwise keeps it for the
    /// next call, and keeps 64 MiB of it even when the last handle and buffer of the context are dropped.
    pub fn release_scratch(&self) -> Result<()> {
        self.queue.synchronize()?;
        self.device.trim_pool()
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

    /// The kernels that `calls` would launch, each with the threads in a block. They run nothing, and take placeholders.
    #[cfg(feature = "unstable-tuning")]
    #[doc(hidden)]
    pub fn launches(&self, calls: impl FnOnce(&Gpu) -> Result<()>) -> Result<Vec<(&'static str, u32)>> {
        match self.run_dry(Purpose::List(Vec::new()), calls)? {
            Some(Purpose::List(launches)) => Ok(launches),
            _ => unreachable!("a dry run keeps its purpose"),
        }
    }

    /// On the emulator, what each kernel has done since the last call of this.
    #[cfg(all(feature = "unstable-tuning", feature = "emulator"))]
    #[doc(hidden)]
    pub fn take_work(&self) -> std::collections::HashMap<&'static str, warpsort_emulator::Work> {
        self.device.take_work()
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Gpu").field("name", &self.name()).field("stream", &self.raw_stream()).finish()
    }
}
