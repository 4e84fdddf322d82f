//! The handle that every call takes: a device and a stream on it.

use std::fmt;
use std::sync::Arc;

use warpsort_kernels::fault::FaultSlot;

use super::backend::{Device, Footprint, Queue};
#[cfg(feature = "driver")]
use super::cuda::{Cuda, Driver};
use super::dry_run::{DryRun, Purpose};
#[cfg(feature = "emulator")]
use super::emulator::Emulator;
use super::job::{Job, check_memory};
use super::planner::Planner;
use super::reports;
use super::stream::Stream;
use crate::error::{Error, Result};
use crate::op::Operand;

/// A device, and the stream on it that calls are enqueued on.
///
/// Clones share the stream, and any thread can use one. [`new_stream`](Self::new_stream) gives a handle on another
/// stream. If two calls share an array and either writes it, they run in the order in which they were made, even on
/// different streams. No call changes the thread's current CUDA context.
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
    pub(crate) planner: Arc<Planner>,
    dry_run: Option<Arc<DryRun>>,
    /// Polled during long copies, which stop if it returns `true`.
    pub(crate) is_interrupted: Option<Arc<dyn Fn() -> bool + Send + Sync>>,
    /// The slot to which calls report invalid data instead of the queue's: see [`Self::checked`].
    own_slot: Option<Arc<FaultSlot>>,
}

impl Gpu {
    /// Opens CUDA device 0, or the emulator if warpsort was built without `driver`, `cuda` and `cudarc`.
    pub fn open() -> Result<Self> {
        #[cfg(feature = "driver")]
        return Self::new(0);
        #[cfg(not(feature = "driver"))]
        return Ok(Self::emulated());
    }

    /// Opens the primary context of a CUDA device, with a new non-blocking stream. The stream waits for another stream,
    /// even the default one, only where their calls share an array.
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

    /// Like [`emulated`](Self::emulated), with threads and blocks scheduled in an order that is drawn from `seed`.
    #[cfg(feature = "emulator")]
    pub fn emulated_with_seed(seed: u64) -> Self {
        Self::on(Arc::new(Emulator::new(seed)), None).expect("the host has memory for a stream")
    }

    pub(crate) fn on(device: Arc<dyn Device>, stream: Option<Stream>) -> Result<Self> {
        let planner = device.planner();
        Ok(Self {
            queue: device.clone().queue(stream)?,
            device,
            planner,
            dry_run: None,
            is_interrupted: None,
            own_slot: None,
        })
    }

    /// The card's name, or "the emulator".
    pub fn name(&self) -> &str {
        self.device.name()
    }

    /// The `CUstream` that calls are enqueued on. Null on the emulator.
    pub fn raw_stream(&self) -> *mut std::ffi::c_void {
        self.queue.handle() as _
    }

    /// Waits for the stream. If a call on it found invalid data on the device, returns the
    /// first such *deferred* error that no other call has returned yet.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()?;
        self.take_report()
    }

    fn take_report(&self) -> Result<()> {
        // SAFETY: the slot belongs to this handle's queue or device, which the handle keeps alive.
        unsafe { reports::take_any(self.slot()) }
    }

    /// Returns any deferred error that has already arrived, except `ShortOutput`. Calls check this before they enqueue,
    /// because a program may do all its waiting through another crate.
    pub(crate) fn take_urgent_report(&self) -> Result<()> {
        // SAFETY: the slot belongs to this handle's queue or device, which the handle keeps alive.
        if self.is_dry() { Ok(()) } else { unsafe { reports::take_urgent(self.slot()) } }
    }

    /// Makes `calls` on this stream, waits for them, and returns the first deferred error that *they* caused. No other
    /// wait returns their errors, and other calls' errors stay for the next [`synchronize`](Self::synchronize). So
    /// threads that share a `Gpu` can each get the result of their own calls.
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
        // If `calls` kept a clone, that can still report to the slot, so the slot is not given back.
        if let Some(slot) = gpu.own_slot.and_then(Arc::into_inner) {
            self.queue.give_back_slot(slot);
        }
        found.and(result)
    }

    pub(crate) fn is_checked(&self) -> bool {
        self.own_slot.is_some()
    }

    /// Where this handle's calls report bad data.
    pub(crate) fn slot(&self) -> FaultSlot {
        self.own_slot.as_deref().copied().unwrap_or_else(|| self.queue.slot())
    }

    /// Enqueues the job, or in a dry run, records it. Other crates use and free some of its arrays on these `streams`.
    ///
    /// # Safety
    /// The job was planned by this handle's planner. Its arrays stay allocated until its work is done, or are borrowed
    /// from types that ensure this. The arrays that it writes are borrowed exclusively.
    pub(crate) unsafe fn submit(&self, job: Job, streams: Vec<Stream>) -> Result<()> {
        let job = match &self.dry_run {
            Some(dry_run) => dry_run.keep(job),
            None => Some(job),
        };
        let Some(job) = job else { return Ok(()) };
        let (arrays, scratch) = job.arrays()?;
        self.check_memory(arrays.clone())?;
        let footprint = Footprint { regions: arrays.map(|array| array.region).collect(), streams };
        // SAFETY: the caller keeps the arrays allocated, and the footprint lists them all. They were checked to be on
        // this device, and to overlap only where none is written.
        unsafe { self.queue.run(&job.planned, &footprint, scratch, self.slot()) }
    }

    /// Checks that the device can reach every array.
    pub(crate) fn check_memory(&self, operands: impl Iterator<Item = Operand>) -> Result<()> {
        check_memory(operands, self.device.id(), self.name(), |address, bytes| self.queue.holds(address, bytes))
    }

    /// Fails if the caller wants a long copy to stop.
    pub(crate) fn check_interrupt(&self) -> Result<()> {
        if self.is_interrupted.as_ref().is_some_and(|is_interrupted| is_interrupted()) {
            Err(Error::Cancelled)
        } else {
            Ok(())
        }
    }

    /// The bytes of scratch that `calls` would need: the maximum over the sorts and searches that it makes on the `Gpu`
    /// it is given. This is a dry run: the calls check their arguments but launch nothing, and accept
    /// [placeholders](crate::ViewMut::placeholder).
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
        Ok(self.jobs_of(calls)?.iter().map(Job::scratch_bytes).max().unwrap_or(0))
    }

    /// Compiles and loads every kernel that `calls` would need, so that the real calls don't wait for the driver. From
    /// Hopper on, the kernels are compiled in parallel. As in [`scratch_bytes`](Self::scratch_bytes), the calls launch
    /// nothing, and accept placeholders.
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
        let jobs = self.jobs_of(calls)?;
        self.device.load(&mut jobs.iter().flat_map(|job| job.planned.program.launches()).map(|launch| launch.kernel()))
    }

    /// Makes a dry run of `calls`, whose jobs will never run.
    pub(crate) fn jobs_of(&self, calls: impl FnOnce(&Gpu) -> Result<()>) -> Result<Vec<Job>> {
        self.dry_run(Purpose::Inspection, calls)
    }

    pub(crate) fn dry_run(&self, purpose: Purpose, calls: impl FnOnce(&Gpu) -> Result<()>) -> Result<Vec<Job>> {
        DryRun::collect(purpose, |dry_run| calls(&Self { dry_run: Some(dry_run), ..self.clone() }))
    }

    /// Fails if a copy with this `footprint` would overtake a call that is being captured.
    pub(crate) fn check_copy(&self, footprint: &Footprint) -> Result<()> {
        self.dry_run.iter().try_for_each(|dry_run| dry_run.check_copy(&footprint.regions))
    }

    pub(crate) fn is_dry(&self) -> bool {
        self.dry_run.as_ref().is_some_and(|dry_run| dry_run.is_under_way())
    }

    /// Waits for the stream, and returns the pool's idle scratch to the device. Otherwise the pool keeps its memory for
    /// later calls, and keeps up to 64 MiB even after the context's last `Gpu` and `Buffer` are dropped.
    pub fn release_scratch(&self) -> Result<()> {
        self.queue.synchronize()?;
        self.device.trim_pool(0)
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Gpu").field("name", &self.name()).field("stream", &self.raw_stream()).finish()
    }
}
