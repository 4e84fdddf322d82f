//! Reduces each run's values, given the heads.
//!
//! Each warp takes a *stretch* of consecutive values, and writes the result of every run that lies within it. A run that
//! crosses stretches is put together by a second launch:
//!
//! ```text
//! stretch    0          1        2
//! values     1 2 | 3    4 5 6    7 | 8 | 9
//! lead       1+2                 7            up to the first end, if there is one
//! carry      3          4+5+6    9            after the last end
//! ```
//!
//! No block waits for another, so the order of the additions depends only on the heads and on the stretches' length.

use core::marker::PhantomData;

use super::{Heads, Reducer};
use crate::block::{Length, Strip, block_scan, load_strip, strip_bytes};
use crate::entry::Run;
use crate::simt::thread::{self, block_dim, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, sync_warp};
use crate::simt::{Address, Global, Shared};
use crate::thread::{Count, Registers, Shape, Shaped};

/// Stands for the first run of a stretch in which none ends.
const NO_END: u64 = u64::MAX;

/// Each stretch has a warp, and a block has [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReduceRuns {
    /// The values.
    pub values: Address,
    /// Their number.
    pub len: Length,
    /// The runs. A stretch is a multiple of [`Self::BATCH`] steps.
    pub heads: Heads,
    /// Each run's result.
    pub results: Address,
    /// How many runs they have room for.
    pub room: u64,
    /// Room for two totals for each stretch: its lead and its carry.
    pub edges: Address,
}

impl ReduceRuns {
    /// The most steps that a warp takes at once, as a strip.
    pub const BATCH: u32 = 16;

    /// Shared memory for a block, with totals of this size.
    pub const fn shared_bytes(threads: u32, total_bytes: u32) -> u32 {
        strip_bytes(threads, Self::row_len(total_bytes), total_bytes)
    }

    #[inline(always)]
    const fn row_len(total_bytes: u32) -> u32 {
        4 * Self::BATCH / total_bytes
    }

    #[inline(always)]
    fn stretch_len(&self) -> u64 {
        self.heads.stretch_steps * u64::from(WARP)
    }

    #[inline(always)]
    fn lead<R: Reducer>(&self, stretch: u64) -> Global<R::Total> {
        self.edges.cast().at(2 * stretch)
    }

    #[inline(always)]
    fn carry<R: Reducer>(&self, stretch: u64) -> Global<R::Total> {
        self.edges.cast().at(2 * stretch + 1)
    }

    /// Writes the result of a run, if it has room.
    #[inline(always)]
    unsafe fn write<R: Reducer>(&self, reducer: &R, run: u64, total: R::Total) {
        if run < self.room {
            // SAFETY: the caller alone has this run.
            unsafe { self.results.cast().at(run).store(reducer.result(total)) }
        }
    }

    /// Which of the `count` items from this `position` are the last of their run. Those are the ones before heads.
    #[inline(always)]
    unsafe fn ends(&self, position: u64, count: u32, len: u64) -> u32 {
        let step = position / u64::from(WARP);
        // SAFETY: the steps up to the one with the position `len` have masks.
        let mask =
            |step: u64| if step <= len / u64::from(WARP) { unsafe { self.heads.masks.at(step).load() } } else { 0 };
        let heads = u64::from(mask(step + 1)) << WARP | u64::from(mask(step));
        (heads >> (position as u32 % WARP + 1)) as u32 & ((1 << count) - 1)
    }
}

struct Row<R>(PhantomData<R>);

impl<R: Reducer> Shaped for Row<R> {
    const SHAPE: Shape = Shape::new(&[ReduceRuns::row_len(size_of::<R::Total>() as u32)], 64);
}

impl<R: Reducer> Run<R, ()> for ReduceRuns {
    const REGISTERS: u32 = Row::<R>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, reducer: &R) {
        let row = Count::<Row<R>>::most();
        let strip = Strip::<R::Total, Row<R>>::new(0);
        let stretch = thread::index() / u64::from(WARP);
        // SAFETY: a warp loops as one, and has its own stretch and strip. A run ends once. Warp barriers part the phases.
        unsafe {
            let len = self.len.get();
            let mut start = stretch * self.stretch_len();
            let end = len.min(start + self.stretch_len());
            if start >= len {
                return;
            }
            let load = |start: u64| load_strip::<R::Value, Row<R>>(self.values.cast().at(start), len - start);
            let load_ends = |start: u64| self.ends(start + u64::from(lane_id() * row.get()), row.get(), len);
            let mut values = load(start);
            let mut next_ends = load_ends(start);
            let first_run = self.heads.first_runs.at(stretch).load();

            let mut open = reducer.neutral();
            let mut ended = 0;
            while start < end {
                row.for_each(|step| strip.at_step(step).store(reducer.total(values.get(step))));
                let ends = next_ends;
                start += u64::from(WARP * row.get());
                if start < end {
                    values = load(start);
                    next_ends = load_ends(start);
                }
                sync_warp();

                let listed = reduce_strip(reducer, &strip, ends, &mut open);
                sync_warp();

                self.write_listed(reducer, strip.as_list(), listed, stretch, first_run, ended);
                ended += listed;
                sync_warp();
            }

            if lane_id() == 0 {
                self.carry::<R>(stretch).store(open);
                if ended == 0 {
                    self.heads.first_runs.at(stretch).store(NO_END);
                }
            }
        }
    }
}

/// Replaces the strip with a list of the totals of the runs that end in it, and returns their number. `open` is the total
/// of the run that hasn't ended, and `ends` has a bit for each item of the lane's row.
///
/// # Safety
/// All lanes call this, between warp barriers.
#[inline(always)]
unsafe fn reduce_strip<R: Reducer>(
    reducer: &R,
    strip: &Strip<R::Total, Row<R>>,
    ends: u32,
    open: &mut R::Total,
) -> u32 {
    let row = Count::<Row<R>>::most();
    let lane = lane_id();
    // SAFETY: the caller's contract. A barrier follows the reading of the rows, and each end has its own slot in the list.
    unsafe {
        let totals = Registers::from_fn(row, |index| strip.in_row(index).load());
        let ended = warp::inclusive_sum(ends.count_ones());
        sync_warp();

        let first_slot = strip.as_list().at(ended - ends.count_ones());
        let mut slot = first_slot;
        let mut rest = if lane == 0 { *open } else { reducer.neutral() };
        row.for_each(|index| {
            rest = reducer.combine(rest, totals.get(index));
            if ends >> index & 1 == 1 {
                slot.store(rest);
                slot = slot.at(1);
                rest = reducer.neutral();
            }
        });

        // What is left of a row goes on through the rows with no end, into the first run of one that has.
        let reach = (warp::ballot(ends != 0) << (WARP - 1 - lane)).leading_zeros().min(lane);
        let carried = warp::inclusive_scan(rest, reach, |a, b| reducer.combine(a, b));
        let from_before = warp::shuffle(carried, lane.wrapping_sub(1));
        if ends != 0 && lane > 0 {
            first_slot.store(reducer.combine(from_before, first_slot.load()));
        }
        *open = warp::shuffle(carried, WARP - 1);
        warp::shuffle(ended, WARP - 1)
    }
}

impl ReduceRuns {
    /// Writes the `listed` totals of the runs that follow the first `ended` of a stretch.
    #[inline(always)]
    unsafe fn write_listed<R: Reducer>(
        &self,
        reducer: &R,
        list: Shared<R::Total>,
        listed: u32,
        stretch: u64,
        first_run: u64,
        ended: u32,
    ) {
        let first = first_run + u64::from(ended);
        let results = self.results.cast::<R::Value>().at(first);
        let end = self.room.saturating_sub(first).min(listed.into()) as u32;
        // SAFETY: the caller's barrier follows the listing, and these runs have room. The second launch writes the result
        // of the stretch's first run again.
        unsafe {
            if ended == 0 && listed > 0 && lane_id() == 0 {
                self.lead::<R>(stretch).store(list.load());
            }
            let mut index = lane_id();
            while index < end {
                results.near(index).store(reducer.result(list.at(index).load()));
                index += WARP;
            }
        }
    }
}

/// Writes the result of the first run that ends in each stretch. It is one block, with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct JoinStretches(pub ReduceRuns);

impl JoinStretches {
    /// Shared memory for the block.
    pub const SHARED_BYTES: u32 = WARP * size_of::<Carried<u128>>() as u32;
}

/// What some consecutive stretches carry into the next.
#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Carried<T> {
    total: T,
    /// Whether a run ends in them, so that nothing earlier gets through.
    has_end: u32,
}

impl<R: Reducer> Run<R, ()> for JoinStretches {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, reducer: &R) {
        let job = &self.0;
        let neutral = Carried { total: reducer.neutral(), has_end: 0 };
        let then = |earlier: Carried<R::Total>, later: Carried<R::Total>| Carried {
            total: if later.has_end != 0 { later.total } else { reducer.combine(earlier.total, later.total) },
            has_end: earlier.has_end | later.has_end,
        };
        // SAFETY: the whole block is here, after the launch that wrote the edges. Each thread has its own stretches.
        unsafe {
            let stretches = job.len.get().div_ceil(job.stretch_len().max(1)) as u32;
            let each = stretches.div_ceil(block_dim().max(1));
            let mine = || (thread_idx() * each..stretches.min((thread_idx() + 1) * each)).map(u64::from);
            let read = |stretch: u64| {
                let first_run = job.heads.first_runs.at(stretch).load();
                (first_run, Carried { total: job.carry::<R>(stretch).load(), has_end: (first_run != NO_END).into() })
            };

            let own = mine().fold(neutral, |carried, stretch| then(carried, read(stretch).1));
            let (mut carried, _) = block_scan(own, neutral, Shared::new(0), then);
            for stretch in mine() {
                let (first_run, next) = read(stretch);
                if first_run != NO_END {
                    job.write(reducer, first_run, reducer.combine(carried.total, job.lead::<R>(stretch).load()));
                }
                carried = then(carried, next);
            }
        }
    }
}
