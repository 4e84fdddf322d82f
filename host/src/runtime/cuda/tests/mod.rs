//! The real host code against the recording driver: what is ordered, what is kept alive, and what a failure leaves.

mod clusters;
mod failures;
#[cfg(feature = "unstable-op")]
mod lent;
mod lifetimes;
mod order;

use std::sync::Arc;

use warpsort_kernels::fault::{self, FaultSlot, Report};

use super::context::{CONTEXTS, Context};
use super::driver::Driver;
use super::open::Cuda;
use super::recording::{self, INJECTED, PRIMARY, Recorder, Resource};
use super::table::STREAM_PER_THREAD;
use crate::memory::{Loan, Sealed};
use crate::{
    DeviceMergeSort, DeviceRead, DeviceSegmentedSort, DeviceWrite, Error, Gpu, Result, Segments, Stream, ViewMut, sort,
};

/// Sorts of this many `u32` use the stream's kept scratch, and of this many the pool's.
const SMALL: usize = 4096;
const LARGE: usize = 1 << 20;

struct Bench {
    driver: &'static Driver,
    recorder: Recorder,
}

impl Bench {
    /// A card whose primary context the test holds, as another library would.
    fn new() -> Self {
        let (driver, recorder) = recording::install();
        recorder.card().primary_references = 1;
        Self { driver, recorder }
    }

    fn open(&self) -> Result<Gpu> {
        Gpu::on(Arc::new(Cuda::primary(self.driver, 0)?), None).map(on_this_thread)
    }

    fn adopt(&self, stream: Stream) -> Result<Gpu> {
        Gpu::on(Arc::new(Cuda::of(self.driver, &stream)?), Some(stream)).map(on_this_thread)
    }

    /// Our entry for the primary context.
    fn context(&self) -> Arc<Context> {
        crate::lock(&CONTEXTS).iter().find(|context| context.is(self.driver, PRIMARY as usize)).unwrap().clone()
    }

    fn stream(&self) -> Stream {
        stream_at(self.recorder.card().create(Resource::Stream) as usize)
    }

    /// An array that is allocated and freed in the order of its own stream, as `cudarc`'s are.
    fn foreign(&self, stream: &Stream, len: usize) -> Foreign<'_> {
        let address = self.recorder.card().allocate(Resource::PoolMemory, 4 * len as u64);
        // SAFETY: nothing runs.
        Foreign { view: unsafe { ViewMut::from_raw(address, len) }, stream: stream.clone(), recorder: &self.recorder }
    }

    /// The numbers of the first and the last work of a call.
    fn work_of(&self, call: impl FnOnce() -> Result<()>) -> (usize, usize) {
        let before = self.recorder.card().last_work();
        call().unwrap();
        (before + 1, self.recorder.card().last_work())
    }

    fn is_ordered(&self, (_, first): (usize, usize), (second, _): (usize, usize)) -> bool {
        self.recorder.card().is_ordered(first, second)
    }

    fn live(&self, resource: Resource) -> usize {
        self.recorder.card().live.values().filter(|live| **live == resource).count()
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        let breaches = self.recorder.card().breaches.clone();
        assert!(breaches.is_empty() || std::thread::panicking(), "{breaches:#?}");
    }
}

/// The recording driver belongs to the test's thread, so it would miss the calls that other threads make for a copy.
fn on_this_thread(gpu: Gpu) -> Gpu {
    gpu.tuned("copy_threads=1,pieces_at_once=1")
}

fn stream_at(handle: usize) -> Stream {
    Stream { handle, context: Some(PRIMARY as usize), owner: Some(Arc::new(())) }
}

struct Foreign<'a> {
    view: ViewMut<'a, u32>,
    stream: Stream,
    recorder: &'a Recorder,
}

impl Sealed for Foreign<'_> {
    fn lend(&self) -> Loan<'_> {
        let mut loan = self.view.lend();
        loan.streams.push(self.stream.clone());
        loan
    }

    fn lend_mut(&mut self) -> Loan<'_> {
        let mut loan = self.view.lend_mut();
        loan.streams.push(self.stream.clone());
        loan
    }
}

impl DeviceRead<u32> for Foreign<'_> {}
impl DeviceWrite<u32> for Foreign<'_> {}

impl Foreign<'_> {
    /// Work of the array's own crate.
    fn touch(&self) -> Result<()> {
        self.recorder.card().enqueue(self.stream.handle as u64, &[self.view.address()]);
        Ok(())
    }
}

impl Drop for Foreign<'_> {
    fn drop(&mut self) {
        self.recorder.card().free_pool_memory(self.view.address(), Some(self.stream.handle as u64));
    }
}

const BAD_OFFSETS: Error = Error::BadOffsets { segment: 1, len: 3 };

/// Writes what a kernel would for [`BAD_OFFSETS`].
fn report_bad_offsets(slot: FaultSlot) {
    let report = Report { owner: slot.owner, kind: fault::BAD_OFFSETS, details: [1, 3] };
    // SAFETY: the recording driver's pinned memory lives as long as the test.
    unsafe { (slot.reports.get() as *mut Report).write(report) };
}
