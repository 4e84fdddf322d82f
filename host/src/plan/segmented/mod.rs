//! Plans the segmented sort, and the check of its ranges.

mod long;
mod overlap;
mod small;
pub mod tiers;
pub mod tuning;

use warpsort_kernels::block::Bounds;
use warpsort_kernels::block::Length;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::segmented::{ClipSegments, ReportFindings};

use super::{Plan, SortData};
use crate::plan::Binding;

/// The segments for a call to work on. With a `count` on the device, they are a copy in which the segments from that
/// count on are empty.
pub fn in_use(plan: &mut Plan, from: Bounds, count: Length) -> Bounds {
    if count.count.is_null() {
        return from;
    }
    let offset_bytes = u64::from(from.offset_bytes);
    let before_ends = if from.chained != 0 { 1 } else { from.count };
    let begins = plan.scratch((before_ends + from.count) * offset_bytes);
    let to = Bounds { begins, ends: begins.at(before_ends * offset_bytes), ..from };
    plan.launch_over(&Binding::plain(), ClipSegments { from, to, count }, from.count.max(1));
    to
}

/// Sorts a caller's segments, unless they are bad or overlap.
pub fn sort(plan: &mut Plan, data: &SortData, bounds: Bounds) {
    sort_with_check(plan, data, bounds, bounds.chained == 0)
}

/// Sorts ranges that an earlier launch made, and that can't overlap.
pub(super) fn sort_disjoint(plan: &mut Plan, data: &SortData, bounds: Bounds) {
    sort_with_check(plan, data, bounds, false)
}

fn sort_with_check(plan: &mut Plan, data: &SortData, bounds: Bounds, may_overlap: bool) {
    let method = if small::suits(plan.device, data, bounds) { small::sort } else { tiers::sort };
    match (bounds.count, data.len) {
        (0, _) => {}
        // With no keys there is nothing to sort, but the offsets can still be bad.
        (_, 0) => method(plan, data, bounds, may_overlap),
        _ => data.sort_with(plan, |plan, data| method(plan, data, bounds, may_overlap)),
    }
}

/// Reports the first bad range, or else two that overlap.
pub fn check(plan: &mut Plan, bounds: Bounds) {
    if bounds.count > 0 {
        let findings = overlap::survey_and_find(plan, bounds);
        plan.launch_over(&Binding::plain(), ReportFindings { findings, bounds, fault: FaultSlot::default() }, 1);
    }
}
