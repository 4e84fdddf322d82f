//! Checks separate ranges for overlap, in one launch.
//!
//! Two ranges overlap only if one starts in the other. So all starts go into a set, and each range asks whether it covers
//! any but its own. The ranges `0..4`, `8..9` and `2..6` give the set {0, 2, 8}, and `0..4` covers 2.
//!
//! That takes several phases, each of which needs all of the one before. Each phase is cut into a task for every block.
//! Blocks take tasks by ticket, in order, and wait only for lower tickets, whose blocks are running. So the launch needn't be
//! cooperative. It ends with the first phase that isn't needed, which for ranges in order is the one after the survey.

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
/// Puts each start in it, and notes those that are there already.
const INSERT: u32 = 2;
/// Notes the start of each range that covers another's.
const PROBE: u32 = 3;
/// Finds the first range with the least start that was noted.
const NAME_OUTER: u32 = 4;
/// Finds the first range that starts in that one.
const NAME_INNER: u32 = 5;

/// Fills in the findings. Any number of blocks share the work, each with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindOverlap {
    /// The ranges.
    pub bounds: Bounds,
    /// Zeros, or what an earlier launch's survey found. A single block that does the survey zeroes them itself.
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
        // SAFETY: the whole block loops alike. A task's accesses lie between a barrier that follows the acquiring of all
        // earlier phases and one that precedes its own release.
        unsafe {
            if first_phase == SURVEY && grid_dim() == 1 && thread_idx() == 0 {
                (0..size_of::<Findings>() as u64 / 8).for_each(|word| self.findings.cast().at(word).store(0u64));
            }
            loop {
                let ticket = self.take_ticket(done);
                let phase = first_phase + ticket / grid_dim();
                // Each block takes one ticket of this phase and leaves, so none waits for a later one.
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
    /// The block's next task, once all tasks of earlier phases are `done`. It holds one barrier.
    #[inline(always)]
    unsafe fn take_ticket(&self, done: Global<u32>) -> u32 {
        let room = Shared::<u32>::start();
        // SAFETY: the counters are accessed only with atomics. The barrier after each task follows the reads of the room.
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

    /// It reads only what earlier phases wrote, so all of a phase's tasks get the same answer.
    #[inline(always)]
    unsafe fn is_needed(&self, phase: u32) -> bool {
        // SAFETY: the phases that write these words have ended.
        unsafe {
            match phase {
                SURVEY | INSERT | PROBE | NAME_INNER => true,
                CLEAR => Findings::is_unordered(self.findings).load() != 0 && Findings::bad(self.findings).load() == 0,
                NAME_OUTER => Findings::overlap_start(self.findings).load() != 0,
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

    /// What one range adds to a phase after the set was cleared.
    #[inline(always)]
    unsafe fn visit(&self, phase: u32, segment: u64, Range { start, len }: Range) {
        if len == 0 {
            return;
        }
        let overlap_start = Findings::overlap_start(self.findings);
        let outer = Findings::outer(self.findings);
        // SAFETY: a range that isn't empty lies among the set's positions. A phase writes findings only with atomics, and
        // reads only those of earlier ones. In the last, `outer` names a range, since one had the start that was noted.
        unsafe {
            match phase {
                INSERT if !self.starts.insert(start) => overlap_start.atomic_max(!start),
                PROBE if self.starts.has_any_between(start, start + len) => overlap_start.atomic_max(!start),
                NAME_OUTER if start == !overlap_start.load() => outer.atomic_max(!segment),
                NAME_INNER if segment != !outer.load() => {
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
