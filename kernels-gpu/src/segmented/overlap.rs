//! Checks separate ranges for overlap, in one launch.
//!
//! Two ranges overlap only if one starts inside the other. So all starts go into a set, and each range asks whether it
//! covers any start but its own. The ranges `0..4`, `8..9` and `2..6` give the set {0, 2, 8}, and `0..4` covers 2.
//!
//! The check has several *phases*, with the effect of a grid-wide barrier between them. Each phase is cut into as many
//! *tasks* as there are blocks. Blocks take task numbers (*tickets*) from an atomic counter, and wait only for lower
//! tickets, which running blocks hold. So the launch needn't be cooperative. It ends at the first phase that isn't
//! needed: for ranges in order, right after the first phase, the *survey*.

use super::{Findings, PositionSet};
use crate::access::{Arguments, Uses};
use crate::block::{Bounds, Range};
use crate::entry::KernelBody;
use crate::simt::thread::{block_dim, grid_dim, sync_threads, sync_threads_or, thread_idx};
use crate::simt::{Global, Shared};

/// Notes bad offsets, and whether the ranges are in order.
const SURVEY: u32 = 0;
/// Empties the set.
const CLEAR: u32 = 1;
/// Puts each range's start in the set, and notes any start that is there already.
const INSERT: u32 = 2;
/// Notes the start of each range that covers another's.
const QUERY: u32 = 3;
/// For the error report: finds the first range that has the least start that was noted.
const FIND_OUTER: u32 = 4;
/// For the error report: finds the first other range that starts inside the range just found.
const FIND_INNER: u32 = 5;

/// Fills in the [`Findings`]. The grid can have any size, and a block needs [`Self::SHARED_BYTES`] of shared memory.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindOverlap {
    /// The ranges.
    pub bounds: Bounds,
    /// Zeros, or what an earlier launch's survey found. A grid of one block that does the survey zeroes them itself.
    pub findings: Global<Findings>,
    /// Room for the set, with any contents. Chained segments need none, since only bad offsets put those out of order.
    pub starts: PositionSet,
    /// The size of that room, in words.
    pub words: u64,
    /// Whether an earlier launch did the survey.
    pub is_surveyed: u32,
}

impl Arguments for FindOverlap {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.bounds).updates(&mut self.findings).updates(&mut self.starts.words);
    }
}

impl FindOverlap {
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<u64>() as u32;
}

impl KernelBody<(), ()> for FindOverlap {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let first_phase = if self.is_surveyed != 0 { CLEAR } else { SURVEY };
        let done = Findings::done(self.findings).cast::<u32>();
        // SAFETY: all threads of the block get the same ticket, so the loop is uniform. Thread 0 acquires all earlier
        // phases before the barrier in `take_ticket`, and releases this task after the barrier that follows it.
        unsafe {
            if first_phase == SURVEY && grid_dim() == 1 && thread_idx() == 0 {
                (0..size_of::<Findings>() as u64 / 8).for_each(|word| self.findings.cast().at(word).store(0u64));
            }
            loop {
                let ticket = self.take_ticket(done);
                let phase = first_phase + ticket / grid_dim();
                // All tickets of a phase get the same answer. So each block takes one ticket of a phase that isn't
                // needed and exits, and none waits for a later phase.
                if !self.is_needed(phase) {
                    return;
                }
                let is_unordered = sync_threads_or(self.run_task(phase, ticket % grid_dim()));
                if thread_idx() == 0 {
                    if is_unordered {
                        Findings::is_unordered(self.findings).atomic_max(1);
                    }
                    done.add_and_release(1);
                }
            }
        }
    }
}

impl FindOverlap {
    /// Takes the block's next ticket, and waits until all tasks of earlier phases are `done`. It contains one barrier.
    #[inline(always)]
    unsafe fn take_ticket(&self, done: Global<u32>) -> u32 {
        let room = Shared::<u32>::start();
        // SAFETY: the counters are accessed only with atomics. The barrier here separates the write of `room` from its
        // reads, and the barrier after each task separates those from the next write.
        unsafe {
            if thread_idx() == 0 {
                let ticket = Findings::tickets(self.findings).atomic_add(1) as u32;
                done.acquire_when(|tasks| tasks >= ticket - ticket % grid_dim());
                room.store(ticket);
            }
            sync_threads();
            room.load()
        }
    }

    /// Whether this phase must run, given that the previous one did. It reads only what earlier phases wrote, so all of
    /// a phase's tasks get the same answer.
    #[inline(always)]
    unsafe fn is_needed(&self, phase: u32) -> bool {
        // SAFETY: the phases that write these words have ended.
        unsafe {
            match phase {
                SURVEY | INSERT | QUERY | FIND_INNER => true,
                CLEAR => Findings::is_unordered(self.findings).load() != 0 && Findings::bad(self.findings).load() == 0,
                FIND_OUTER => Findings::overlap_start(self.findings).load() != 0,
                _ => false,
            }
        }
    }

    /// Does this thread's share of one `part` of a phase. Returns whether it surveyed a range that is out of order.
    #[inline(always)]
    unsafe fn run_task(&self, phase: u32, part: u32) -> bool {
        let mut is_unordered = false;
        let end = if phase == CLEAR { self.words } else { self.bounds.count };
        let mut index = u64::from(part) * u64::from(block_dim()) + u64::from(thread_idx());
        while index < end {
            // SAFETY: the index is that of a word of the set, which has one writer, or else of a range.
            unsafe {
                match phase {
                    SURVEY => is_unordered |= !self.survey(index),
                    CLEAR => self.starts.words.at(index).store(0),
                    _ => self.visit(phase, index, self.bounds.get(index)),
                }
            }
            index += u64::from(grid_dim()) * u64::from(block_dim());
        }
        is_unordered
    }

    /// Notes the segment if it is bad, and returns whether it is in order.
    #[inline(always)]
    unsafe fn survey(&self, segment: u64) -> bool {
        // SAFETY: the segment exists, and in this phase the findings are accessed only with atomics.
        unsafe {
            let [(begin, end)] = self.bounds.offsets([segment]);
            let is_in_order = self.bounds.is_in_order(segment, (begin, end));
            if self.bounds.is_bad(begin, end) {
                Findings::bad(self.findings).atomic_max(!segment);
            }
            is_in_order
        }
    }

    /// One range's work in any phase after `CLEAR`.
    #[inline(always)]
    unsafe fn visit(&self, phase: u32, segment: u64, Range { start, len }: Range) {
        if len == 0 {
            return;
        }
        let overlap_start = Findings::overlap_start(self.findings);
        let outer = Findings::outer(self.findings);
        // SAFETY: a range that isn't empty ends at or before the set's last position. A phase writes findings only with
        // atomics, and reads only those of earlier phases. In `FIND_INNER`, `outer` is a valid index, since some range
        // has the start that was noted.
        unsafe {
            match phase {
                INSERT if !self.starts.insert(start) => overlap_start.atomic_max(!start),
                QUERY if self.starts.has_any_between(start, start + len) => overlap_start.atomic_max(!start),
                FIND_OUTER if start == !overlap_start.load() => outer.atomic_max(!segment),
                FIND_INNER if segment != !outer.load() => {
                    let range = self.bounds.get(!outer.load());
                    if start.wrapping_sub(range.start) < range.len {
                        Findings::inner(self.findings).atomic_max(!segment);
                    }
                }
                _ => {}
            }
        }
    }
}
