//! Orders work across streams by the memory that it uses.
//!
//! Each queue notes on its timeline which bytes its calls read and write, and forgets them when it has been waited for.
//! A call that conflicts with a note on another timeline makes its stream wait for an event on that one. The event is
//! recorded only then, so a program with one stream makes no driver call here.
//!
//! The context is current in every call here.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

use super::context::Context;
use super::table::{self, Driver, Handle, call};
use crate::plan::Region;
use crate::{Error, Result, lock};

/// A timeline keeps this many notes apart. Older ones merge, which can only make others wait more than they need.
const MOST_USES: usize = 128;

/// All timelines of a context.
#[derive(Default)]
pub struct Timelines {
    all: RwLock<Vec<Arc<Timeline>>>,
    /// Those whose queue is gone, oldest first.
    closed: Mutex<VecDeque<Arc<Timeline>>>,
}

pub struct Timeline {
    driver: &'static Driver,
    /// Its place among the context's timelines.
    pub index: usize,
    /// Recorded on the stream after call number `marked`.
    pub event: Handle,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    stream: Handle,
    /// Whether a queue has the stream. If not, the stream may be destroyed.
    is_open: bool,
    /// The address of a slot for reports that the next queue can have.
    spare_slot: Option<u64>,
    // Calls count from 1. These are the numbers of the last that was enqueued, that the event follows, and that is
    // known to have finished.
    enqueued: u64,
    marked: u64,
    finished: u64,
    /// Oldest first.
    uses: Vec<Use>,
}

/// Memory, and the last call that used it.
#[derive(Clone, Copy)]
struct Use {
    region: Region,
    call: u64,
}

impl Timelines {
    pub fn all(&self) -> RwLockReadGuard<'_, Vec<Arc<Timeline>>> {
        self.all.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// A timeline for a new queue on `stream`, and a slot for its reports. If the timeline has unfinished calls, they
    /// were on a stream with the same handle, and the queue must wait for the event.
    pub fn open(&self, context: &Context, stream: Handle) -> Result<(Arc<Timeline>, u64)> {
        let timeline = match self.reuse(stream)? {
            Some(timeline) => timeline,
            None => self.add(context.driver)?,
        };
        let mut state = lock(&timeline.state);
        let slot = state.spare_slot.take().map_or_else(|| context.new_slot(), Ok);
        state.stream = stream;
        state.is_open = slot.is_ok();
        drop(state);
        if slot.is_err() {
            lock(&self.closed).push_back(timeline.clone());
        }
        Ok((timeline, slot?))
    }

    /// Takes the timeline of a queue that is gone. Its slot is for another queue unless a graph may report there.
    pub fn close(&self, timeline: &Arc<Timeline>, spare_slot: Option<u64>) {
        let mut state = lock(&timeline.state);
        state.is_open = false;
        state.spare_slot = spare_slot;
        let is_reusable = state.marked.max(state.finished) == state.enqueued;
        drop(state);
        if is_reusable {
            lock(&self.closed).push_back(timeline.clone());
        }
    }

    fn reuse(&self, stream: Handle) -> Result<Option<Arc<Timeline>>> {
        let mut closed = lock(&self.closed);
        if let Some(index) = closed.iter().position(|timeline| lock(&timeline.state).stream == stream) {
            return Ok(closed.remove(index));
        }
        let Some(oldest) = closed.front() else { return Ok(None) };
        // SAFETY: the event lives as long as the context.
        match unsafe { call!(oldest.driver, cuEventQuery(oldest.event)) } {
            Ok(()) => {
                oldest.forget_through(oldest.enqueued());
                Ok(closed.pop_front())
            }
            Err(Error::Driver { code: table::NOT_READY, .. }) => {
                closed.rotate_left(1);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn add(&self, driver: &'static Driver) -> Result<Arc<Timeline>> {
        // SAFETY: the call only writes its result.
        let event = unsafe { call!(driver, cuEventCreate(out, table::EVENT_WITHOUT_TIMING)) }?;
        let mut all = self.all.write().unwrap_or_else(PoisonError::into_inner);
        let timeline = Arc::new(Timeline { driver, index: all.len(), event, state: Mutex::default() });
        all.push(timeline.clone());
        Ok(timeline)
    }
}

impl Timeline {
    /// The number of the last call.
    pub fn enqueued(&self) -> u64 {
        lock(&self.state).enqueued
    }

    /// Whether some call is not known to have finished.
    pub fn is_busy(&self) -> bool {
        let state = lock(&self.state);
        state.finished < state.enqueued
    }

    /// Notes a call that has been enqueued.
    pub fn note(&self, regions: &[Region]) {
        let mut state = lock(&self.state);
        state.enqueued += 1;
        let State { enqueued: call, ref mut uses, .. } = *state;
        for &region in regions {
            if let Some(index) = uses.iter().rposition(|earlier| earlier.region == region) {
                uses.remove(index);
            }
            uses.push(Use { region, call });
        }
        while uses.len() > MOST_USES {
            let oldest = uses.remove(0);
            uses[0].region = uses[0].region.hull(oldest.region);
        }
    }

    /// Notes that the calls up to this one have finished.
    pub fn forget_through(&self, call: u64) {
        lock(&self.state).forget_through(call);
    }

    /// Records the event after every call so far. Only the queue that has the stream calls this, outside a capture.
    pub fn mark(&self) -> Result<()> {
        self.record(&mut lock(&self.state))
    }

    fn record(&self, state: &mut State) -> Result<()> {
        // SAFETY: the event lives as long as the context, and the stream as long as the timeline is open.
        unsafe { call!(self.driver, cuEventRecord(self.event, state.stream)) }?;
        state.marked = state.enqueued;
        Ok(())
    }

    /// Makes the stream `waiter` wait for each call here that conflicts with `regions`. `awaited` is the last call that
    /// it already waits for, and is brought up to date.
    ///
    /// # Safety
    /// The stream is live, and isn't being captured.
    pub unsafe fn order_before(&self, waiter: Handle, regions: &[Region], awaited: &mut u64) -> Result<()> {
        let mut state = lock(&self.state);
        let mut unawaited = state.uses.iter().rev().take_while(|earlier| earlier.call > *awaited);
        let conflict = unawaited.find(|earlier| regions.iter().any(|region| region.conflicts_with(earlier.region)));
        let Some(&Use { call, .. }) = conflict else { return Ok(()) };

        // SAFETY: the caller's contract, and an open timeline's stream is live.
        unsafe {
            if call > state.marked {
                if !state.is_open || state.stream == table::STREAM_PER_THREAD {
                    // The queue could not record its event, and its stream is out of reach.
                    call!(self.driver, cuCtxSynchronize())?;
                    state.forget_through(call);
                    return Ok(());
                }
                if self.driver.is_capturing(state.stream)? {
                    return Err(Error::Capturing { stream: "the stream that last used one of the arrays" });
                }
                self.record(&mut state)?;
            }
            call!(self.driver, cuStreamWaitEvent(waiter, self.event, 0))?;
        }
        *awaited = state.marked;
        Ok(())
    }
}

impl State {
    fn forget_through(&mut self, call: u64) {
        self.finished = self.finished.max(call);
        self.uses.retain(|earlier| earlier.call > call);
    }
}
