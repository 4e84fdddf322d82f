//! A segmented reduction of the values, given the head flags.
//!
//! Each warp takes a *stretch* of consecutive values, and writes the result of every run that ends in it, but for the
//! first, which may have started earlier. It keeps two partial totals, its [`Edges`], from which those first runs are
//! completed afterwards: within each block, and then by the block that finishes last. With `|` at the end of each run:
//!
//! ```text
//! stretch    0          1        2
//! values     1 2 | 3    4 5 6    7 | 8 | 9
//! lead       1+2                 7            up to the first end, if there is one
//! carry      3          4+5+6    9            after the last end
//! ```
//!
//! Stretch 2 writes the 8 at once. The run before that is completed from two carries and a lead: 3 + 15 + 7.
//!
//! The order of the additions depends only on the heads and on the stretches' length, and not on when blocks run.

use core::marker::PhantomData;
use core::ops::Range;

use super::edges::{Edges, NO_END};
use super::{Heads, Reducer, RunList};
use crate::access::{Arguments, Uses};
use crate::block::{Length, Strip, load_strip, strip_bytes};
use crate::entry::KernelBody;
use crate::simt::thread::{block_dim, block_idx};
use crate::simt::warp::{self, WARP, lane_id, sync_warp, warp_id};
use crate::simt::{Address, Shared};
use crate::thread::{Count, Registers, Shape, Shaped};

/// Reduces the runs. Each stretch has a warp, and a block has [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ReduceRuns {
    /// The values.
    pub values: Address,
    /// Their number.
    pub len: Length,
    /// The head flags, from [`FindRuns`](super::FindRuns). A stretch is a multiple of [`Self::BATCH`] steps.
    pub heads: Heads,
    /// Each run's result.
    pub results: Address,
    /// How many runs they have room for.
    pub room: u64,
    /// Room for [`Self::edge_bytes`] for each block.
    pub edges: Address,
    /// What the extra blocks write, if there are any.
    pub list: RunList,
    /// The number of blocks that reduce. If `heads` has tile counts, as many extra blocks follow, which write the runs'
    /// keys.
    pub blocks: u32,
    /// Zero.
    pub padding: u32,
}

impl Arguments for ReduceRuns {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.values).reads(&mut self.len).writes(&mut self.results);
        uses.reads(&mut self.heads.masks).reads(&mut self.heads.first_runs);
        uses.updates(&mut self.heads.counters).updates(&mut self.edges).reads(&mut self.heads.tile_counts);
        self.list.declare(uses);
    }
}

impl ReduceRuns {
    /// The most steps that a warp takes at once, as a strip.
    pub const BATCH: u32 = 16;

    /// Shared memory for a block, with totals of this size.
    pub const fn shared_bytes(threads: u32, total_bytes: u32) -> u32 {
        super::edges::SHARED_BYTES + strip_bytes(threads, Self::row_len(total_bytes), total_bytes)
    }

    /// The scratch for one block's edges: a run's number and two totals.
    pub const fn edge_bytes(total_bytes: u32) -> u32 {
        8 + 2 * total_bytes
    }

    /// The consecutive values that a lane reduces serially, which are its *row* of a strip: 64 bytes of totals.
    #[inline(always)]
    const fn row_len(total_bytes: u32) -> u32 {
        4 * Self::BATCH / total_bytes
    }

    #[inline(always)]
    fn stretch_len(&self) -> u64 {
        self.heads.stretch_steps * u64::from(WARP)
    }

    /// Writes the result of a run, if it has room.
    #[inline(always)]
    pub(super) unsafe fn write<R: Reducer>(&self, reducer: &R, run: u64, total: R::Total) {
        if run < self.room {
            // SAFETY: `run` is below the capacity, and only the calling thread completes it.
            unsafe { self.results.cast().at(run).store(reducer.result(total)) }
        }
    }

    /// The tail flags of the `count` items from `position` on: which are the last of their run. They are the head
    /// flags, shifted by one.
    #[inline(always)]
    unsafe fn ends(&self, position: u64, count: u32, len: u64) -> u32 {
        let step = position / u64::from(WARP);
        let last_step = len / u64::from(WARP);
        // SAFETY: the steps up to the one with the position `len` have masks.
        let mask = |step: u64| if step <= last_step { unsafe { self.heads.masks.at(step).load() } } else { 0 };
        let heads = u64::from(mask(step + 1)) << WARP | u64::from(mask(step));
        (heads >> (position as u32 % WARP + 1)) as u32 & ((1 << count) - 1)
    }
}

struct StripShape<R>(PhantomData<R>);

impl<R: Reducer> Shaped for StripShape<R> {
    const SHAPE: Shape = Shape::new(&[ReduceRuns::row_len(size_of::<R::Total>() as u32)], 64);
}

impl<R: Reducer> KernelBody<R, ()> for ReduceRuns {
    const REGISTERS: u32 = StripShape::<R>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, reducer: &R) {
        // SAFETY: the branch is uniform across the block, and each warp has a stretch of its own.
        unsafe {
            let warp_of = |block: u32| u64::from(block * (block_dim() / WARP) + warp_id());
            if block_idx() >= self.blocks {
                return self.list_stretch(warp_of(block_idx() - self.blocks));
            }
            let of_warp = self.reduce_stretch(reducer, warp_of(block_idx()));
            self.join_stretches(reducer, of_warp);
        }
    }
}

/// A segmented reduction of one strip. `ends` has the tail flags of the lane's row, and `open` is the carry-in: the
/// total so far of the run that the strip starts in. It overwrites the strip with a list of the totals of the runs that
/// end in it, and returns their number and the carry-out.
///
/// # Safety
/// All lanes call this, between warp barriers.
#[inline(always)]
unsafe fn reduce_strip<R: Reducer>(
    reducer: &R,
    strip: &Strip<R::Total, StripShape<R>>,
    ends: u32,
    open: R::Total,
) -> (u32, R::Total) {
    let row = Count::<StripShape<R>>::most();
    let lane = lane_id();
    // SAFETY: all lanes call this. The warp barrier separates the reading of the rows from their overwriting by the
    // list, in which the prefix sum gives each end a distinct slot.
    unsafe {
        let totals = Registers::from_fn(row, |index| strip.in_row(index).load());
        let ended = warp::inclusive_sum(ends.count_ones());
        sync_warp();

        let first_slot = ended - ends.count_ones();
        let mut slot = first_slot;
        let mut rest = if lane == 0 { open } else { reducer.neutral() };
        row.for_each(|index| {
            rest = reducer.combine(rest, totals.get(index));
            if ends >> index & 1 == 1 {
                strip.in_list(slot).store(rest);
                slot += 1;
                rest = reducer.neutral();
            }
        });

        // A segmented scan carries the `rest` of each row, through any rows with no end, into the first run of the next
        // row that has one. `reach` is the distance down to the nearest lane whose row has an end, or to lane 0.
        let reach = (warp::ballot(ends != 0) << (WARP - 1 - lane)).leading_zeros().min(lane);
        let carried = warp::inclusive_scan(rest, reach, |a, b| reducer.combine(a, b));
        let from_before = warp::shuffle(carried, lane.wrapping_sub(1));
        if ends != 0 && lane > 0 {
            let first = strip.in_list(first_slot);
            first.store(reducer.combine(from_before, first.load()));
        }
        (warp::shuffle(ended, WARP - 1), warp::shuffle(carried, WARP - 1))
    }
}

impl ReduceRuns {
    /// Writes the results of the runs that end in the stretch, except for the first, and returns the stretch's edges.
    #[inline(always)]
    unsafe fn reduce_stretch<R: Reducer>(&self, reducer: &R, stretch: u64) -> Edges<R::Total> {
        let row = Count::<StripShape<R>>::most();
        let strip = Strip::<R::Total, StripShape<R>>::new(Shared::at_offset(super::edges::SHARED_BYTES));
        let mut edges = Edges::none(reducer);
        // SAFETY: control flow is uniform across the warp, which has its own strip. Warp barriers separate filling the
        // strip, reducing it and reading its list. Loads are clamped to the length, and each run ends in only one
        // strip.
        unsafe {
            let len = self.len.get();
            let mut start = stretch * self.stretch_len();
            let end = len.min(start + self.stretch_len());
            if start >= len {
                return edges;
            }
            let load = |start: u64| load_strip::<R::Value, StripShape<R>>(self.values.cast().at(start), len - start);
            let load_ends = |start: u64| self.ends(start + u64::from(lane_id() * row.get()), row.get(), len);
            let mut values = load(start);
            let mut next_ends = load_ends(start);
            let mut run = self.first_run(stretch);

            while start < end {
                row.for_each(|step| strip.at_step(step).store(reducer.total(values.get(step))));
                let ends = next_ends;
                start += u64::from(WARP * row.get());
                if start < end {
                    values = load(start);
                    next_ends = load_ends(start);
                }
                sync_warp();

                let (listed, carry) = reduce_strip(reducer, &strip, ends, edges.carry);
                edges.carry = carry;
                sync_warp();

                let has_lead = listed > 0 && edges.first_run == NO_END;
                if has_lead {
                    edges.first_run = run;
                    edges.lead = strip.in_list(0).load();
                }
                self.write_listed(reducer, &strip, has_lead.into()..listed, run);
                run += u64::from(listed);
                sync_warp();
            }
            edges
        }
    }

    /// Writes the results for these `slots` of a list of totals, whose first is that of the run `first`.
    #[inline(always)]
    unsafe fn write_listed<R: Reducer>(
        &self,
        reducer: &R,
        strip: &Strip<R::Total, StripShape<R>>,
        slots: Range<u32>,
        first: u64,
    ) {
        let results = self.results.cast::<R::Value>().at(first);
        let end = self.room.saturating_sub(first).min(slots.end.into()) as u32;
        let mut slot = slots.start + lane_id();
        while slot < end {
            // SAFETY: the caller's warp barrier follows the writing of the list, and `end` keeps the runs below the
            // capacity.
            unsafe { results.near(slot).store(reducer.result(strip.in_list(slot).load())) };
            slot += WARP;
        }
    }
}
