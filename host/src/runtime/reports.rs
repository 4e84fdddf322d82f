//! The host's side of the slots in which kernels report bad data.
//!
//! # Safety
//! In every `unsafe` function here, the slot is [`SLOT_BYTES`] of live host memory.
#![allow(clippy::missing_safety_doc, reason = "the module states the one rule")]

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use warpsort_kernels::fault::{self, FaultSlot, Report};
use warpsort_kernels::select::BAD_ARGUMENTS;
use warpsort_kernels::simt::Global;

use crate::error::{Error, Result};
use crate::lock;

pub const SLOT_BYTES: usize = 2 * size_of::<Report>();

/// Gives the slot at `address` a new owner id, so that a report left by a previous owner is ignored.
pub fn claim_slot(address: u64) -> FaultSlot {
    static NEXT_OWNER: AtomicU64 = AtomicU64::new(1);
    FaultSlot { reports: Global::new(address), owner: NEXT_OWNER.fetch_add(1, Ordering::Relaxed) }
}

/// Takes any report that has arrived, except `ShortOutput`, which programs expect only from a wait.
pub unsafe fn take_urgent(slot: FaultSlot) -> Result<()> {
    // SAFETY: the caller keeps the slot's host memory alive, and it holds reports 0 and 1.
    unsafe { take(slot, 0) }
}

/// Takes any report. If there are two, the `ShortOutput` stays for the next time.
pub unsafe fn take_any(slot: FaultSlot) -> Result<()> {
    // SAFETY: the caller keeps the slot's host memory alive, and it holds reports 0 and 1.
    unsafe { take(slot, 0).and_then(|()| take(slot, 1)) }
}

unsafe fn words<'a>(slot: FaultSlot, index: u64) -> &'a [AtomicU64; 4] {
    // SAFETY: the caller keeps the slot's host memory alive, `index` is 0 or 1, and a report is four aligned words.
    unsafe { &*(slot.reports.at(index).get() as *const _) }
}

unsafe fn take(slot: FaultSlot, index: u64) -> Result<()> {
    /// Without this lock, two threads could take the same report, and the second could then clear a newer one.
    static TAKING: Mutex<()> = Mutex::new(());
    // SAFETY: the caller keeps the slot's host memory alive, and it holds reports 0 and 1.
    let [owner, kind, first, second] = unsafe { words(slot, index) };
    let has_arrived = || owner.load(Ordering::Acquire) == slot.owner;
    let Some(_taking) = has_arrived().then(|| lock(&TAKING)).filter(|_| has_arrived()) else { return Ok(()) };
    let [kind, first, second] = [kind, first, second].map(|word| word.load(Ordering::Relaxed));
    owner.store(0, Ordering::Release);
    Err(error_for(kind, [first, second]))
}

fn error_for(kind: u64, details: [u64; 2]) -> Error {
    let [first, second] = details.map(|detail| detail as usize);
    match kind {
        fault::OVERLAP => Error::OverlappingSegments { first, second },
        fault::BAD_COUNT => Error::BadCount { count: details[0] as i64, capacity: second },
        fault::BAD_ROW => Error::BadRow { argument: BAD_ARGUMENTS[second], row: first },
        fault::SHORT_OUTPUT => Error::ShortOutput { needed: details[0], capacity: second },
        fault::BAD_INDEX => Error::BadIndex { position: first, len: second },
        fault::BAD_LENGTH => Error::BadLength { position: first, largest: details[1] },
        fault::BAD_STRING => Error::BadString { column: first, row: second },
        _ => Error::BadOffsets { segment: first, len: second },
    }
}
