//! Checks the rules of programmatic dependent launch, by which a kernel starts before the previous one has ended.
//!
//! The emulator runs one launch at a time. So it keeps the arrays of the launches that a card might still be running, and
//! checks what each thread does before it waits for those:
//!
//! | Before its wait, a thread may | If |
//! | --- | --- |
//! | load atomically | always |
//! | load | it has passed a fence, and no unfinished launch may write that array |
//! | store, or change a word atomically | no unfinished launch may read or write that array |
//!
//! A wait covers only the previous launch. So some thread of every launch must wait, which makes the order transitive.

use std::cell::RefCell;
use std::rc::Rc;

use crate::fault::FaultKind;
use crate::memory::{Access, Region};

/// How far a thread is ordered after earlier launches.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Progress {
    Started,
    /// It sees the results of the launches that had ended when it started.
    Fenced,
    Waited,
}

/// The launches of a stream that may still be running.
#[derive(Clone, Debug)]
pub struct Unfinished(Rc<RefCell<State>>);

#[derive(Debug)]
struct State {
    arrays: Vec<Region>,
    /// Whether a thread of the present launch has waited...
    has_waited: bool,
    /// ...before its block let the next launch start. That one then can't meet any but the present.
    holds_back_next: bool,
}

impl Unfinished {
    /// For the start of a call, which may follow any kernel.
    pub fn unknown() -> Self {
        let arrays = vec![Region { address: 0, bytes: u64::MAX, writable: true }];
        Self(Rc::new(RefCell::new(State { arrays, has_waited: false, holds_back_next: false })))
    }

    /// Notes a step that overlaps no launch, such as a copy.
    pub fn clear(&self) {
        self.0.borrow_mut().arrays.clear();
    }

    /// Checks an access by a thread that has not waited.
    pub(crate) fn check(&self, progress: Progress, address: u64, access: Access) -> Result<(), FaultKind> {
        let arrays = &self.0.borrow().arrays;
        let mut uses = arrays.iter().filter(|array| array.holds(address, 1));
        let is_ordered = match access {
            Access::AtomicLoad => true,
            Access::Load => progress == Progress::Fenced && !uses.any(|array| array.writable),
            Access::Store | Access::Atomic => uses.next().is_none(),
        };
        if is_ordered { Ok(()) } else { Err(FaultKind::AccessBeforeWait { address }) }
    }

    /// Notes a wait, by a block that may already have let the next launch start.
    pub(crate) fn note_wait(&self, has_let_next_start: bool) {
        let mut state = self.0.borrow_mut();
        state.has_waited = true;
        state.holds_back_next |= !has_let_next_start;
    }

    /// Adds the present launch, which may use these `arrays`.
    pub(crate) fn end_launch(&self, arrays: &[Region]) -> Result<(), FaultKind> {
        let state = &mut *self.0.borrow_mut();
        if std::mem::take(&mut state.holds_back_next) {
            state.arrays.clear();
        }
        state.arrays.extend(arrays);
        if std::mem::take(&mut state.has_waited) { Ok(()) } else { Err(FaultKind::NeverWaits) }
    }
}
