//! The stream of a `Gpu`. All work passes through [`OrderedStream::in_order`], which orders it with the conflicting
//! work of other streams.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::{self, ThreadId};

use warpsort_kernels::fault::FaultSlot;

use super::context::Context;
use super::driver::call;
use super::open::{Cuda, context_of};
use super::table::{self, Handle};
use super::timeline::{Leftovers, Reach, Timeline};
use crate::error::{Error, Result};
use crate::lock;
use crate::runtime::backend::Footprint;
use crate::runtime::stream::Stream;

pub const CAPTURING: Error = Error::Capturing { stream: "the stream of this `Gpu`" };

/// Fields drop in this order, so a caller's stream is destroyed while its context is still held.
pub struct OrderedStream {
    pub handle: Handle,
    pub slot: FaultSlot,
    /// Scratch for small calls, once one has needed it.
    pub kept: OnceLock<u64>,
    timeline: Arc<Timeline>,
    /// Held while a call is enqueued, so that other threads' launches don't come between its own.
    turn: Mutex<Turn>,
    /// The caller's stream. If there is none, warpsort created the stream, and destroys it.
    adopted: Option<Stream>,
    device: Arc<Cuda>,
}

#[derive(Default)]
struct Turn {
    /// The event by which this stream waits for other crates' streams. It is created on first use.
    join_event: Option<Handle>,
    /// A blocking stream, through which this stream and the default stream wait for each other. It is created on first
    /// use.
    bridge: Option<Handle>,
    /// For each timeline of the context, the latest of its calls that this stream already waits for.
    awaited: Vec<u64>,
    /// Whether the stream follows all calls on its timeline, those of an earlier `Gpu` included.
    has_caught_up: bool,
    /// For the per-thread default stream, the thread that enqueued most recently.
    last_thread: Option<ThreadId>,
    /// Whether a caller's graph has some of this stream's launches, and may report to its slot at any time.
    was_captured: bool,
}

impl OrderedStream {
    pub fn new(device: Arc<Cuda>, adopted: Option<Stream>) -> Result<Self> {
        let context = &device.context;
        let driver = context.driver;
        let _entered = context.enter()?;
        let handle = match &adopted {
            Some(stream) if context_of(driver, stream)? != context.handle => return Err(Error::ForeignStream),
            Some(stream) => stream.handle,
            // SAFETY: the call only writes its result.
            None => unsafe { call!(driver, cuStreamCreate(out, table::STREAM_NON_BLOCKING)) }?,
        };
        let opened = context.timelines.open(driver, handle, adopted.is_some()).and_then(|(timeline, left)| {
            // Only a stream that warpsort created leaves a slot on its timeline, and such a timeline is reused only
            // once its calls have finished. So the slot is idle.
            left.slot.into_iter().for_each(|slot| context.slots.give_back(slot));
            let slot = if adopted.is_some() { context.slots.shared_by(handle) } else { context.slots.take() };
            let unopened = Leftovers { slot: None, ..left };
            let slot = slot.inspect_err(|_| context.timelines.close(&timeline, reach_of(&adopted), unopened))?;
            Ok((timeline, slot, left.scratch))
        });
        if opened.is_err() && adopted.is_none() {
            // SAFETY: the stream is new, and nothing has it.
            _ = unsafe { call!(driver, cuStreamDestroy_v2(handle)) };
        }
        let (timeline, slot, kept) = opened?;
        let kept = kept.map(OnceLock::from).unwrap_or_default();
        Ok(Self { handle, slot, kept, timeline, turn: Mutex::default(), adopted, device })
    }

    pub fn context(&self) -> &Context {
        &self.device.context
    }

    /// Calls `enqueue`, whose work then runs after all earlier work that conflicts with the footprint, and before all
    /// later conflicting work. `enqueue` is told whether the caller is capturing the stream. In a capture nothing runs
    /// now, and the caller must order the graph's launches.
    pub fn in_order(&self, footprint: &Footprint, enqueue: impl FnOnce(bool) -> Result<()>) -> Result<()> {
        let _entered = self.context().enter()?;
        let turn = &mut *lock(&self.turn);
        if self.is_capturing()? {
            turn.was_captured = true;
            return enqueue(true);
        }

        self.catch_up(turn)?;
        self.wait_for_other_timelines(turn, footprint)?;
        let foreign = self.foreign_streams(turn, footprint)?;
        foreign.iter().try_for_each(|&stream| self.wait_for_stream(turn, stream))?;

        // Even if this fails, some of the work may be on the stream.
        let enqueued = enqueue(false);
        self.timeline.note(&footprint.regions);
        // Other threads can't record an event on this thread's per-thread stream when they need one, so record it now.
        let needs_event = !foreign.is_empty() || self.handle == table::STREAM_PER_THREAD;
        enqueued.and(if needs_event { self.hand_over(&foreign) } else { Ok(()) })
    }

    pub fn synchronize(&self) -> Result<()> {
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

    /// Gives scratch back to the pool, after the work that is on the stream.
    pub fn give_back(&self, scratch: u64) {
        let _entered = self.context().enter();
        // If the handle is the per-thread default stream, other threads' work on the scratch is on other streams, so
        // wait for those first.
        _ = self.catch_up(&mut lock(&self.turn));
        // SAFETY: the scratch is from the pool, and this stream now follows all work that uses it.
        _ = unsafe { self.context().pool.give_back(self.handle, scratch) };
    }

    /// Whether the stream is being captured. Its context must be current.
    pub fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the stream lives as long as `self`, and the caller has made its context current.
        unsafe { self.context().driver.is_capturing(self.handle) }
    }

    /// Makes the stream wait for the calls on its own timeline that went to another stream with the same handle.
    fn catch_up(&self, turn: &mut Turn) -> Result<()> {
        let thread = (self.handle == table::STREAM_PER_THREAD).then(|| thread::current().id());
        if !turn.has_caught_up || turn.last_thread != thread {
            // SAFETY: the stream is live, and every caller has found that it isn't being captured.
            unsafe { self.timeline.join(self.handle) }?;
            turn.has_caught_up = true;
            turn.last_thread = thread;
        }
        Ok(())
    }

    fn wait_for_other_timelines(&self, turn: &mut Turn, footprint: &Footprint) -> Result<()> {
        let timelines = self.context().timelines.all();
        // With the per-thread default stream, each thread's stream has waited for different calls.
        if turn.last_thread.is_some() {
            turn.awaited.clear();
        }
        turn.awaited.resize(timelines.len(), 0);
        for other in timelines.iter().filter(|other| other.index != self.timeline.index) {
            if let Some(marked) = other.mark_conflicts(&footprint.regions, turn.awaited[other.index])? {
                // SAFETY: the stream is live, and `in_order` found that it isn't being captured.
                unsafe { other.join(self.handle) }?;
                turn.awaited[other.index] = marked;
            }
        }
        Ok(())
    }

    /// The footprint's streams other than this one, once each.
    fn foreign_streams(&self, turn: &mut Turn, footprint: &Footprint) -> Result<Vec<Handle>> {
        let Context { driver, handle: context, .. } = *self.context();
        let is_default = |handle| table::STREAM_LEGACY.contains(&handle);
        let mut foreign = Vec::new();
        for stream in &footprint.streams {
            if stream.handle == Stream::BLOCKING {
                // Using the default stream itself would break a capture on any blocking stream.
                if self.adopted.is_none() && turn.bridge.is_none() {
                    // SAFETY: the call only writes its result.
                    turn.bridge = Some(unsafe { call!(driver, cuStreamCreate(out, table::STREAM_BLOCKING)) }?);
                }
                foreign.extend(turn.bridge);
            } else if context_of(driver, stream)? != context {
                return Err(Error::ForeignStream);
            } else if stream.handle != self.handle && !(is_default(stream.handle) && is_default(self.handle)) {
                foreign.push(stream.handle);
            }
        }
        foreign.sort_unstable();
        foreign.dedup();
        Ok(foreign)
    }

    /// Makes this stream wait for all work that is enqueued on another crate's stream.
    fn wait_for_stream(&self, turn: &mut Turn, stream: Handle) -> Result<()> {
        let driver = self.context().driver;
        // SAFETY: both streams are live in the current context, and holding the turn keeps other threads from using the
        // event.
        unsafe {
            if driver.is_capturing(stream)? {
                return Err(Error::Capturing { stream: "the stream that one of the arrays belongs to" });
            }
            let event = match turn.join_event {
                Some(event) => event,
                None => *turn.join_event.insert(call!(driver, cuEventCreate(out, table::EVENT_WITHOUT_TIMING))?),
            };
            call!(driver, cuEventRecord(event, stream))?;
            call!(driver, cuStreamWaitEvent(self.handle, event, 0))
        }
    }

    /// Records the timeline's event, and makes the `foreign` streams wait for it. If that fails, the host waits
    /// instead, so that no other crate frees memory that the work still uses.
    fn hand_over(&self, foreign: &[Handle]) -> Result<()> {
        // SAFETY: the streams are live, and `wait_for_stream` found that they aren't being captured.
        let join = |&stream: &Handle| unsafe { self.timeline.join(stream) };
        let handed = self.timeline.mark().and_then(|()| foreign.iter().try_for_each(join));
        handed.inspect_err(|_| _ = self.wait_on_host(self.timeline.enqueued()))
    }

    /// Waits for the stream, which has every call up to number `call`.
    fn wait_on_host(&self, call: u64) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(self.context().driver, cuStreamSynchronize(self.handle)) }?;
        self.timeline.forget_through(call);
        Ok(())
    }
}

/// What becomes of a stream when its `Gpu` goes.
fn reach_of(adopted: &Option<Stream>) -> Reach {
    adopted.as_ref().map_or(Reach::Destroyed, |stream| Reach::Callers(stream.owner.as_ref().map(Arc::downgrade)))
}

impl Drop for OrderedStream {
    fn drop(&mut self) {
        let context = self.context();
        let _entered = context.enter();
        let mut left = Leftovers { slot: None, scratch: self.kept.get().copied() };
        // The cleanup must not be recorded in a caller's capture. In a capture, the scratch stays for the next `Gpu`,
        // and the event is recorded when some call needs it.
        if self.is_capturing() != Ok(true) {
            _ = self.catch_up(&mut lock(&self.turn));
            left.scratch.take().into_iter().for_each(|scratch| self.give_back(scratch));
            if self.timeline.is_busy() {
                _ = self.hand_over(&[]);
            }
        }

        let turn = lock(&self.turn);
        left.slot = Some(self.slot).filter(|_| self.adopted.is_none() && !turn.was_captured);
        context.timelines.close(&self.timeline, reach_of(&self.adopted), left);
        // SAFETY: the event and the streams are ours, and the driver lets their work finish.
        unsafe {
            if let Some(event) = turn.join_event {
                _ = call!(context.driver, cuEventDestroy_v2(event));
            }
            for stream in turn.bridge.into_iter().chain(self.adopted.is_none().then_some(self.handle)) {
                _ = call!(context.driver, cuStreamDestroy_v2(stream));
            }
        }
    }
}
