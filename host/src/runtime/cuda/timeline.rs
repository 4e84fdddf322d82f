//! Orders work across streams by the memory that it uses.
//!
//! Each stream has a *timeline*, on which it notes the bytes that its calls read and write, until the calls are known
//! to have finished. A call that conflicts with a note on another timeline makes its stream wait for that timeline's
//! event. The event is recorded only then, so a program with one stream and a few arrays makes no driver call here.
//!
//! The context is current in every call here.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, Weak};

use warpsort_kernels::fault::FaultSlot;

use super::driver::{Driver, call};
use super::table::{self, Handle};
use crate::error::{Error, Result};
use crate::lock;
use crate::op::Region;

/// After this many new notes, a timeline queries its event to learn which older notes it can forget. Otherwise they
/// would pile up in a program that does its waiting through another crate.
const NOTES_BETWEEN_QUERIES: usize = 64;

/// All timelines of a context.
#[derive(Default)]
pub struct Timelines {
    all: RwLock<Vec<Arc<Timeline>>>,
    /// The timelines whose `Gpu` has been dropped, oldest first.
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

/// The resources that a dropped `Gpu` leaves for the next one on its timeline. They are idle once the timeline's calls
/// have finished.
#[derive(Default)]
pub struct Leftovers {
    pub slot: Option<FaultSlot>,
    pub scratch: Option<u64>,
}

#[derive(Default)]
struct State {
    stream: Handle,
    reach: Reach,
    leftovers: Leftovers,
    // Calls are numbered from 1. These are the latest call that was enqueued, the latest that the event follows, and
    // the latest that is known to have finished.
    enqueued: u64,
    marked: u64,
    finished: u64,
    /// Oldest first.
    uses: Vec<Use>,
    /// The number of uses that were added since the event was last queried.
    new_uses: usize,
}

/// Whether the stream can still be used, to record the event.
#[derive(Default)]
pub enum Reach {
    /// A `Gpu` has it.
    Open,
    /// The stream is a caller's, and is valid as long as this owner lives. Without an owner, it may be destroyed at any
    /// time.
    Callers(Option<Weak<dyn Any + Send + Sync>>),
    #[default]
    Destroyed,
}

/// A region, and the latest call that used it.
#[derive(Clone, Copy)]
struct Use {
    region: Region,
    call: u64,
}

impl Timelines {
    pub fn all(&self) -> RwLockReadGuard<'_, Vec<Arc<Timeline>>> {
        self.all.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// A timeline for a new `Gpu` on `stream`. If the timeline has unfinished calls, they were on a caller's stream
    /// with the same handle, and `stream` must wait for them with [`Timeline::join`].
    pub fn open(
        &self,
        driver: &'static Driver,
        stream: Handle,
        is_callers: bool,
    ) -> Result<(Arc<Timeline>, Leftovers)> {
        let timeline = match self.reuse(is_callers.then_some(stream))? {
            Some(timeline) => timeline,
            None => self.add(driver)?,
        };
        let mut state = lock(&timeline.state);
        state.stream = stream;
        state.reach = Reach::Open;
        let leftovers = std::mem::take(&mut state.leftovers);
        drop(state);
        Ok((timeline, leftovers))
    }

    /// Takes back the timeline of a dropped `Gpu`.
    pub fn close(&self, timeline: &Arc<Timeline>, reach: Reach, leftovers: Leftovers) {
        let mut state = lock(&timeline.state);
        state.reach = reach;
        state.leftovers = leftovers;
        drop(state);
        lock(&self.closed).push_back(timeline.clone());
    }

    fn reuse(&self, stream: Option<Handle>) -> Result<Option<Arc<Timeline>>> {
        let mut closed = lock(&self.closed);
        let is_of_stream = |timeline: &Arc<Timeline>| {
            let state = lock(&timeline.state);
            matches!(state.reach, Reach::Callers(_)) && Some(state.stream) == stream
        };
        if let Some(index) = closed.iter().rposition(is_of_stream) {
            return Ok(closed.remove(index));
        }
        let Some(oldest) = closed.front() else { return Ok(None) };
        oldest.forget_finished(&mut lock(&oldest.state))?;
        if oldest.is_busy() {
            closed.rotate_left(1);
            return Ok(None);
        }
        Ok(closed.pop_front())
    }

    fn add(&self, driver: &'static Driver) -> Result<Arc<Timeline>> {
        // SAFETY: the call only writes its result.
        let event = unsafe { call!(driver, cuEventCreate(out, table::EVENT_WITHOUT_TIMING)) }?;
        let mut all = self.all.write().unwrap_or_else(PoisonError::into_inner);
        let timeline = Arc::new(Timeline { driver, index: all.len(), event, state: Mutex::default() });
        all.push(timeline.clone());
        Ok(timeline)
    }

    /// Makes this thread wait for every call that uses this memory.
    pub fn wait_for_uses(&self, region: Region) -> Result<()> {
        let timelines = self.all().clone();
        for timeline in timelines {
            let Some(call) = timeline.mark_conflicts(&[region], 0)? else { continue };
            // SAFETY: the event lives as long as the context.
            unsafe { call!(timeline.driver, cuEventSynchronize(timeline.event)) }?;
            timeline.forget_through(call);
        }
        Ok(())
    }
}

impl Timeline {
    /// The number of the latest call.
    pub fn enqueued(&self) -> u64 {
        lock(&self.state).enqueued
    }

    /// Whether some call is not known to have finished.
    pub fn is_busy(&self) -> bool {
        let state = lock(&self.state);
        state.finished < state.enqueued
    }

    /// Notes a call that has been enqueued. Only the `Gpu` that has the stream calls this, outside a capture.
    pub fn note(&self, regions: &[Region]) {
        let state = &mut *lock(&self.state);
        state.enqueued += 1;
        for &region in regions {
            match state.uses.iter().rposition(|earlier| earlier.region == region) {
                Some(index) => _ = state.uses.remove(index),
                None => state.new_uses += 1,
            }
            state.uses.push(Use { region, call: state.enqueued });
        }
        if state.new_uses >= NOTES_BETWEEN_QUERIES {
            state.new_uses = 0;
            // If either fails, the notes only stay longer.
            if self.forget_finished(state).is_ok() && state.marked <= state.finished {
                _ = self.record(state);
            }
        }
    }

    /// Notes that the calls up to this one have finished.
    pub fn forget_through(&self, call: u64) {
        lock(&self.state).forget_through(call);
    }

    fn forget_finished(&self, state: &mut State) -> Result<()> {
        if state.marked > state.finished {
            // SAFETY: the event lives as long as the context.
            match unsafe { call!(self.driver, cuEventQuery(self.event)) } {
                Err(Error::Driver { code: table::NOT_READY, .. }) => {}
                finished => finished.map(|()| state.forget_through(state.marked))?,
            }
        }
        Ok(())
    }

    /// Records the event after every call so far. Only the `Gpu` that has the stream calls this, outside a capture.
    pub fn mark(&self) -> Result<()> {
        self.record(&mut lock(&self.state))
    }

    fn record(&self, state: &mut State) -> Result<()> {
        // SAFETY: the event lives as long as the context, and every caller knows the stream to be live.
        unsafe { call!(self.driver, cuEventRecord(self.event, state.stream)) }?;
        state.marked = state.enqueued;
        Ok(())
    }

    /// Makes the stream `waiter` wait for all unfinished calls that the event follows.
    ///
    /// # Safety
    /// The stream is live, and isn't being captured.
    pub unsafe fn join(&self, waiter: Handle) -> Result<()> {
        // SAFETY: the caller promises that `waiter` is live and isn't being captured, and the event lives as long as
        // the context.
        if self.is_busy() { unsafe { call!(self.driver, cuStreamWaitEvent(waiter, self.event, 0)) } } else { Ok(()) }
    }

    /// Looks for a call after number `awaited` that conflicts with `regions` and may be unfinished. If there is one,
    /// makes sure that the event follows it, and returns the number of the latest call that the event follows.
    pub fn mark_conflicts(&self, regions: &[Region], awaited: u64) -> Result<Option<u64>> {
        let mut state = lock(&self.state);
        let mut unawaited = state.uses.iter().rev().take_while(|earlier| earlier.call > awaited);
        let conflict = unawaited.find(|earlier| regions.iter().any(|region| region.conflicts_with(earlier.region)));
        let Some(&Use { call, .. }) = conflict else { return Ok(None) };
        if call <= state.marked {
            return Ok(Some(state.marked));
        }

        let owner = if let Reach::Callers(Some(owner)) = &state.reach { owner.upgrade() } else { None };
        let is_live = matches!(state.reach, Reach::Open) || owner.is_some();
        // SAFETY: the stream is used only if it is live, and `owner` keeps it so.
        unsafe {
            if !is_live || state.stream == table::STREAM_PER_THREAD {
                // The stream's `Gpu` could not record the event, and this thread can't use the stream, so wait for the
                // whole context.
                call!(self.driver, cuCtxSynchronize())?;
                let last = state.enqueued;
                state.forget_through(last);
                return Ok(None);
            }
            if self.driver.is_capturing(state.stream)? {
                return Err(Error::Capturing { stream: "the stream that last used one of the arrays" });
            }
        }
        self.record(&mut state).map(|()| Some(state.marked))
    }
}

impl State {
    fn forget_through(&mut self, call: u64) {
        self.finished = self.finished.max(call);
        self.uses.retain(|earlier| earlier.call > call);
        self.new_uses = self.new_uses.min(self.uses.len());
    }
}
