//! Calls on the stream of an array library, which orders its own work and owns all memory.

use std::sync::Arc;

use warpsort_kernels::fault::FaultSlot;

use super::context::Context;
use super::driver::{Driver, Entered, call};
use super::launch;
use super::open::Primary;
use super::table::{self, Handle};
use crate::error::Result;
use crate::op::Op;
use crate::plan::Placement;
use crate::runtime::job::{Job, check_memory};
use crate::runtime::reports;

/// A caller's stream, for one call. Unlike a [`Gpu`](crate::Gpu), this orders nothing with other streams, allocates no
/// device memory, and leaves nothing behind that refers to the stream. It is cheap to make.
pub struct LentStream {
    context: Arc<Context>,
    handle: Handle,
    _primary: Option<Primary>,
}

impl LentStream {
    /// The `CUstream` with this handle, on the device with this ordinal. A default stream belongs to the current
    /// context if that context is on the device, and otherwise to the device's primary context.
    ///
    /// # Safety
    /// The stream and its context outlive the result.
    pub unsafe fn new(ordinal: usize, handle: usize) -> Result<Self> {
        // SAFETY: the caller keeps the stream and its context alive for as long as the result.
        unsafe { Self::with_driver(Driver::system()?, ordinal, handle) }
    }

    pub(super) unsafe fn with_driver(driver: &'static Driver, ordinal: usize, handle: usize) -> Result<Self> {
        let mut primary = None;
        // SAFETY: the caller keeps the stream and its context alive, `primary` holds any other context that is entered,
        // and the calls write only their results.
        unsafe {
            let mut context = 0;
            if handle > table::STREAM_PER_THREAD {
                call!(driver, cuStreamGetCtx(handle, &raw mut context))?;
            } else {
                context = call!(driver, cuCtxGetCurrent(out))?;
                if context == 0 || call!(driver, cuCtxGetDevice(out)) != Ok(ordinal as i32) {
                    context = primary.insert(Primary::of(driver, ordinal)?).handle;
                }
            }
            let _entered = driver.enter(context)?;
            Ok(Self { context: Context::current(driver, context)?, handle, _primary: primary })
        }
    }

    /// Checks the call, and plans it for this stream's card.
    pub fn plan(&self, op: &Op) -> Result<Job> {
        self.context.planner.plan(op)
    }

    /// Enqueues the job. If an earlier one on this stream has met bad data, it returns that error instead.
    ///
    /// # Safety
    /// The job must come from this stream's [`plan`](Self::plan), and have its scratch if it needs any. Until it has
    /// finished on the device, its arrays must stay allocated, nothing else may write them, and nothing else may read
    /// the arrays that it writes.
    pub unsafe fn enqueue(&self, job: Job) -> Result<()> {
        let entered = self.context.enter()?;
        let slot = self.context.slots.shared_by(self.handle)?;
        // SAFETY: the caller keeps the job's arrays allocated and free of conflicting accesses, and the slot lives as
        // long as the context.
        unsafe { reports::take_urgent(slot).and_then(|()| self.launch(&entered, job, slot)) }
    }

    /// Enqueues the job, waits for it, and returns any deferred error that it caused. While the stream is being
    /// captured, it only enqueues.
    ///
    /// # Safety
    /// As for [`Self::enqueue`].
    pub unsafe fn run(&self, job: Job) -> Result<()> {
        let Context { driver, slots, .. } = &*self.context;
        let entered = self.context.enter()?;
        // SAFETY: the stream is live, its context is current, and the caller keeps the job's arrays allocated and free
        // of conflicting accesses. The slot is given back only once the work is done.
        unsafe {
            if driver.is_capturing(self.handle)? {
                return self.enqueue(job);
            }
            let slot = slots.take()?;
            let launched = self.launch(&entered, job, slot);
            call!(driver, cuStreamSynchronize(self.handle))?;
            let reported = reports::take_any(slot);
            slots.give_back(slot);
            launched.and(reported)
        }
    }

    unsafe fn launch(&self, _: &Entered, job: Job, slot: FaultSlot) -> Result<()> {
        let context = &*self.context;
        // SAFETY: the stream is live, and its context is current.
        let is_capturing = || unsafe { context.driver.is_capturing(self.handle) };
        let (arrays, scratch) = job.arrays()?;
        assert!(scratch.is_some() || job.scratch_bytes() == 0, "the caller gives the job its scratch");
        check_memory(arrays, context.id, &context.name, |address, bytes| context.holds(address, bytes, is_capturing))?;
        let functions = context.modules.functions_of(&job.planned)?;
        let place = Placement { scratch: scratch.unwrap_or_default(), slot };
        // SAFETY: the context is current, the stream is live, and the caller keeps the job's arrays and scratch
        // allocated until it has finished.
        unsafe { launch::enqueue(context.driver, self.handle, &job.planned.program, functions, place, is_capturing()?) }
    }
}
