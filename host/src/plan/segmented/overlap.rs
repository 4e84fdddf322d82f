//! Plans the check of separate ranges for overlap.

use warpsort_kernels::block::Bounds;
use warpsort_kernels::segmented::{FindOverlap, Findings, PositionSet};
use warpsort_kernels::simt::Global;

use crate::plan::Binding;
use crate::plan::{Grid, Plan};

/// The grid is sized so that a thread checks about this many ranges, until the card is full.
const RANGES_EACH: u64 = 2;
/// It is also large enough that a thread clears about this many words of the set of starts. That number is larger,
/// since a thread doesn't wait for its stores.
const WORDS_EACH: u64 = 128;

/// Plans the search for overlap, after a launch that has noted in `findings` whether the ranges are in order.
pub fn find(plan: &mut Plan, bounds: Bounds, findings: Global<Findings>) {
    launch(plan, bounds, findings, true)
}

/// Plans both the check of the offsets and the search for overlap, and returns where the results will be.
pub fn survey_and_find(plan: &mut Plan, bounds: Bounds) -> Global<Findings> {
    // A single block zeroes the findings itself, which saves a small job the fill.
    let findings = if blocks(plan, bounds) == 1 { plan.scratch(1) } else { plan.filled(1, 0) };
    launch(plan, bounds, findings, false);
    findings
}

fn words(bounds: Bounds) -> u64 {
    if bounds.chained != 0 { 0 } else { PositionSet::words_for(bounds.limit) }
}

fn blocks(plan: &Plan, bounds: Bounds) -> u64 {
    let threads = bounds.count.div_ceil(RANGES_EACH).max(words(bounds) / WORDS_EACH);
    threads.div_ceil(plan.device.overlap_threads().into())
}

fn launch(plan: &mut Plan, bounds: Bounds, findings: Global<Findings>, is_surveyed: bool) {
    let grid = Grid::new(blocks(plan, bounds), plan.device.overlap_threads(), FindOverlap::SHARED_BYTES);
    let words = words(bounds);
    plan.phase(|plan| {
        let starts = PositionSet { words: plan.scratch(words), last: bounds.limit };
        let kernel = FindOverlap { bounds, findings, starts, words, is_surveyed: is_surveyed.into() };
        plan.launch_in_waves(1, &Binding::plain(), false, kernel, grid);
    });
}
