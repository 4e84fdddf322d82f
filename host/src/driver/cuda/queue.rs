//! A stream as a queue. All work passes through [`CudaQueue::in_order`], which places it among the work of other
//! streams.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};

use warpsort_kernels::fault::FaultSlot;

use super::context::Context;
use super::device::{Cuda, context_of};
use super::graph::CudaGraph;
use super::table::{self, Handle, call};
use super::timeline::Timeline;
use crate::driver::{Chunk, Footprint, MakeProgram, Queue, Replay, Transfer, claim_slot};
use crate::plan::Program;
use crate::stream::Stream;
use crate::{Error, Result, lock};

/// A queue keeps this much scratch, since for a small call the pool takes longer than the launches.
const KEPT_BYTES: usize = 1 << 20;

const CAPTURING: Error = Error::Capturing { stream: "the stream of this `Gpu`" };

/// Fields drop in this order, so a caller's stream is destroyed while its context is still held.
pub struct CudaQueue {
    handle: Handle,
    timeline: Arc<Timeline>,
    fault: FaultSlot,
    /// The kept scratch, once a call has needed it.
    kept: OnceLock<u64>,
    /// Held while a call is enqueued, so that other threads' launches don't come between its own.
    turn: Mutex<Turn>,
    /// The caller's stream. If there is none, the stream is ours to destroy.
    adopted: Option<Stream>,
    device: Arc<Cuda>,
}

#[derive(Default)]
struct Turn {
    /// Joins other crates' streams to this one, once a call has needed that.
    join_event: Option<Handle>,
    /// For each timeline of the context, the last of its calls that this stream waits for.
    awaited: Vec<u64>,
    /// Whether the stream follows all calls on its timeline, those of an earlier queue included.
    has_caught_up: bool,
    /// The thread that enqueued last, if the handle means another stream in each.
    last_thread: Option<ThreadId>,
    /// Whether a caller's graph has some of this queue's launches, and may report to its slot at any time.
    was_captured: bool,
}

impl CudaQueue {
    pub fn new(device: Arc<Cuda>, adopted: Option<Stream>) -> Result<Self> {
        let context = &device.context;
        let driver = context.driver;
        let _entered = context.enter()?;
        let handle = match &adopted {
            Some(stream) if context_of(driver, stream)? != context.handle => return Err(Error::ForeignStream),
            Some(stream) => stream.handle,
            // SAFETY: the call only writes its result.
            None => unsafe { call!(driver, cuStreamCreate(out, 0)) }?,
        };
        let opened = context.timelines.open(context, handle);
        if opened.is_err() && adopted.is_none() {
            // SAFETY: the stream is new, and nothing has it.
            _ = unsafe { call!(driver, cuStreamDestroy_v2(handle)) };
        }
        let (timeline, slot) = opened?;
        Ok(Self {
            handle,
            timeline,
            fault: claim_slot(slot),
            kept: OnceLock::new(),
            turn: Mutex::default(),
            adopted,
            device,
        })
    }

    pub(super) fn context(&self) -> &Context {
        &self.device.context
    }

    /// Calls `enqueue`, whose work then runs after all earlier work that conflicts with the footprint, and before all
    /// later such work. `enqueue` is told whether the caller is capturing the stream. Then nothing runs now, and the
    /// order of the graph's replays is up to the caller.
    pub(super) fn in_order(&self, footprint: &Footprint, enqueue: impl FnOnce(bool) -> Result<()>) -> Result<()> {
        let _entered = self.context().enter()?;
        let turn = &mut *lock(&self.turn);
        if self.is_capturing()? {
            turn.was_captured = true;
            return enqueue(true);
        }

        self.catch_up(turn)?;
        self.wait_for_other_queues(turn, footprint)?;
        let foreign = self.foreign_streams(footprint);
        foreign.iter().try_for_each(|&stream| self.wait_for_stream(turn, stream))?;

        // Even if this fails, some of the work may be on the stream.
        let enqueued = enqueue(false);
        self.timeline.note(&footprint.regions);
        // Other threads can't reach this thread's own stream to record the event when they need it.
        let needs_event = !foreign.is_empty() || self.handle == table::STREAM_PER_THREAD;
        enqueued.and(if needs_event { self.hand_over(&foreign) } else { Ok(()) })
    }

    fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the stream is live, and every caller has entered the context.
        unsafe { self.context().driver.is_capturing(self.handle) }
    }

    /// Makes the stream wait for the calls on its own timeline that went to another stream with the same handle.
    fn catch_up(&self, turn: &mut Turn) -> Result<()> {
        let thread = (self.handle == table::STREAM_PER_THREAD).then(|| thread::current().id());
        if turn.has_caught_up && turn.last_thread == thread {
            return Ok(());
        }
        if self.timeline.is_busy() {
            // SAFETY: the stream and the event are live.
            unsafe { call!(self.context().driver, cuStreamWaitEvent(self.handle, self.timeline.event, 0)) }?;
        }
        turn.has_caught_up = true;
        turn.last_thread = thread;
        Ok(())
    }

    fn wait_for_other_queues(&self, turn: &mut Turn, footprint: &Footprint) -> Result<()> {
        let timelines = self.context().timelines.all();
        // Each thread's own stream has waited for different calls.
        if turn.last_thread.is_some() {
            turn.awaited.clear();
        }
        turn.awaited.resize(timelines.len(), 0);
        for other in timelines.iter().filter(|other| other.index != self.timeline.index) {
            // SAFETY: the stream is live, and `in_order` found that it isn't being captured.
            unsafe { other.order_before(self.handle, &footprint.regions, &mut turn.awaited[other.index]) }?;
        }
        Ok(())
    }

    /// The footprint's streams other than this one, once each.
    fn foreign_streams<'a>(&self, footprint: &'a Footprint) -> Vec<&'a Stream> {
        let is_default = |handle| table::STREAM_LEGACY.contains(&handle);
        let is_ours = |stream: &Stream| {
            let same_handle = stream.handle == self.handle || (is_default(stream.handle) && is_default(self.handle));
            same_handle && stream.context == Some(self.context().handle)
        };
        let mut foreign: Vec<_> = footprint.streams.iter().filter(|stream| !is_ours(stream)).collect();
        foreign.sort_unstable_by_key(|stream| (stream.context, stream.handle));
        foreign.dedup_by_key(|stream| (stream.context, stream.handle));
        foreign
    }

    /// Makes this stream wait for all that is on another crate's.
    fn wait_for_stream(&self, turn: &mut Turn, stream: &Stream) -> Result<()> {
        let driver = self.context().driver;
        if context_of(driver, stream)? != self.context().handle {
            return Err(Error::ForeignStream);
        }
        // SAFETY: both streams are live in the current context, and the turn keeps the event to this thread.
        unsafe {
            if driver.is_capturing(stream.handle)? {
                return Err(Error::Capturing { stream: "the stream that one of the arrays belongs to" });
            }
            let event = match turn.join_event {
                Some(event) => event,
                None => *turn.join_event.insert(call!(driver, cuEventCreate(out, table::EVENT_WITHOUT_TIMING))?),
            };
            call!(driver, cuEventRecord(event, stream.handle))?;
            call!(driver, cuStreamWaitEvent(self.handle, event, 0))
        }
    }

    /// Records the timeline's event, and makes the `foreign` streams wait for it. If that fails, the host waits instead,
    /// so that nothing is freed under the work.
    fn hand_over(&self, foreign: &[&Stream]) -> Result<()> {
        let driver = self.context().driver;
        // SAFETY: the streams and the event are live.
        let wait =
            |stream: &&Stream| unsafe { call!(driver, cuStreamWaitEvent(stream.handle, self.timeline.event, 0)) };
        let handed = self.timeline.mark().and_then(|()| foreign.iter().try_for_each(wait));
        handed.inspect_err(|_| _ = self.wait_on_host(self.timeline.enqueued()))
    }

    /// Waits for the stream, which has every call up to number `call`.
    fn wait_on_host(&self, call: u64) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self.context().driver, cuStreamSynchronize(self.handle)) }?;
        self.timeline.forget_through(call);
        Ok(())
    }

    /// # Safety
    /// The memory on both sides is live until the transfer is done.
    unsafe fn enqueue_transfer(&self, transfer: Transfer, is_captured: bool) -> Result<()> {
        let driver = self.context().driver;
        let stream = self.handle;
        // SAFETY: the caller's contract.
        unsafe {
            match transfer {
                _ if is_captured => Err(CAPTURING),
                Transfer::Zero { to, bytes } => call!(driver, cuMemsetD8Async(to, 0, bytes, stream)),
                Transfer::Upload { from, to } => {
                    call!(driver, cuMemcpyHtoDAsync_v2(to, from.as_ptr(), from.len(), stream))
                }
                Transfer::Download { from, to } => {
                    call!(driver, cuMemcpyDtoHAsync_v2(to.as_mut_ptr(), from, to.len(), stream))
                }
            }
        }
    }

    /// Frees the kept scratch after the work on the stream, and records the event for those who come later.
    fn finish(&self, turn: &mut Turn) -> Result<()> {
        if self.is_capturing() == Ok(true) {
            return Err(CAPTURING);
        }
        self.catch_up(turn)?;
        // SAFETY: only work that is on the stream uses the scratch.
        let freed =
            self.kept_scratch().map_or(Ok(()), |kept| unsafe { self.context().pool.give_back(self.handle, kept) });
        freed.and(if self.timeline.is_busy() { self.hand_over(&[]) } else { Ok(()) })
    }
}

impl Queue for CudaQueue {
    fn handle(&self) -> usize {
        self.handle
    }

    fn fault(&self) -> FaultSlot {
        self.fault
    }

    fn take_slot(&self) -> Result<FaultSlot> {
        let _entered = self.context().enter()?;
        if self.is_capturing()? { Err(CAPTURING) } else { self.context().new_slot().map(claim_slot) }
    }

    fn give_back_slot(&self, slot: FaultSlot) {
        self.context().give_back_slot(slot.report.get());
    }

    fn holds(&self, address: u64, bytes: u64) -> Result<bool> {
        let context = self.context();
        let _entered = context.enter()?;
        let is_ours = |address| match context.pointer_attribute(table::POINTER_DEVICE, address)? {
            Some(device) if device == context.device as u64 => Ok(true),
            Some(_) => Ok(context.pointer_attribute(table::POINTER_IS_MANAGED, address)? == Some(1)),
            // Memory that a graph allocates is unknown to the driver until the graph runs.
            None => self.is_capturing(),
        };
        Ok(is_ours(address)? && is_ours(address + bytes - 1)?)
    }

    fn kept_scratch(&self) -> Option<u64> {
        self.kept.get().copied()
    }

    fn synchronize(&self) -> Result<()> {
        let _entered = self.context().enter()?;
        if self.is_capturing()? {
            return Err(CAPTURING);
        }
        let mut turn = lock(&self.turn);
        self.catch_up(&mut turn)?;
        let last_call = self.timeline.enqueued();
        drop(turn);
        self.wait_on_host(last_call)
    }

    fn take_scratch(&self, bytes: usize) -> Result<u64> {
        let mut scratch = None;
        let take = |is_captured| {
            if is_captured {
                return Err(CAPTURING);
            }
            // SAFETY: the stream is live.
            scratch = Some(unsafe { self.context().pool.take(self.handle, bytes) }?);
            Ok(())
        };
        let taken = self.in_order(&Footprint::default(), take);
        scratch.filter(|_| taken.is_err()).into_iter().for_each(|scratch| self.give_back(scratch));
        taken.map(|()| scratch.unwrap_or_default())
    }

    fn give_back(&self, scratch: u64) {
        let _entered = self.context().enter();
        // Other threads have put work on the queue, which may be other streams with the same handle.
        _ = self.catch_up(&mut lock(&self.turn));
        // SAFETY: the trait's rule.
        _ = unsafe { self.context().pool.give_back(self.handle, scratch) };
    }

    unsafe fn run(&self, footprint: &Footprint, scratch_bytes: usize, program: MakeProgram) -> Result<()> {
        let pool = &self.context().pool;
        // SAFETY: the trait's contract covers the arrays. The stream's order keeps the scratch to this call's work.
        self.in_order(footprint, |is_captured| unsafe {
            if scratch_bytes == 0 {
                return self.context().enqueue(self.handle, &program(0), is_captured);
            }
            if scratch_bytes <= KEPT_BYTES && !is_captured {
                let kept = self.kept_scratch().map_or_else(|| pool.take(self.handle, KEPT_BYTES), Ok)?;
                return self.context().enqueue(self.handle, &program(*self.kept.get_or_init(|| kept)), false);
            }
            if is_captured && !pool.is_stream_ordered() {
                let needed = "memory pools, or your own scratch, to capture this call";
                return Err(Error::Unsupported { needed, found: format!("{} without pools", self.context().name) });
            }
            let scratch = pool.take(self.handle, scratch_bytes)?;
            self.context()
                .enqueue(self.handle, &program(scratch), is_captured)
                .and(pool.give_back(self.handle, scratch))
        })
    }

    unsafe fn transfer(&self, footprint: &Footprint, transfer: Transfer) -> Result<()> {
        // SAFETY: the trait's contract, and the host's slices outlive the wait.
        let enqueued = self.in_order(footprint, |is_captured| unsafe { self.enqueue_transfer(transfer, is_captured) });
        enqueued.and(self.synchronize())
    }

    unsafe fn start(&self, footprint: &Footprint, transfer: Transfer, chunk: Chunk) -> Result<()> {
        // SAFETY: the trait's contract, and the event lives as long as its chunk.
        self.in_order(footprint, |is_captured| unsafe {
            self.enqueue_transfer(transfer, is_captured)?;
            call!(self.context().driver, cuEventRecord(chunk.event, self.handle))
        })
    }

    fn compile(self: Arc<Self>, programs: Vec<Program>) -> Result<Box<dyn Replay>> {
        Ok(Box::new(CudaGraph::new(self, &programs)?))
    }
}

impl Drop for CudaQueue {
    fn drop(&mut self) {
        let context = self.context();
        let _entered = context.enter();
        let turn = &mut *lock(&self.turn);
        _ = self.finish(turn);
        context.timelines.close(&self.timeline, (!turn.was_captured).then_some(self.fault.report.get()));
        // SAFETY: the event and the stream are ours, and the driver lets their work finish.
        unsafe {
            if let Some(event) = turn.join_event {
                _ = call!(context.driver, cuEventDestroy_v2(event));
            }
            if self.adopted.is_none() {
                _ = call!(context.driver, cuStreamDestroy_v2(self.handle));
            }
        }
    }
}
