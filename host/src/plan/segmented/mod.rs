//! Plans the segmented sort, and the check of its ranges.

mod packed;
mod tiers;

use warpsort_kernels::block::{Arrays, Length};
use warpsort_kernels::segmented::{Bounds, ClipSegments, FindOverlap, ListRanges, ReportOverlap};

use super::{Plan, SortData, merge_sort};
use crate::kernels::Binding;

/// The segments for a call to work on. With a `count` on the device, they are a copy in which those past it are empty.
pub fn in_use(plan: &mut Plan, from: Bounds, count: Length) -> Bounds {
    if count.count.is_null() {
        return from;
    }
    let offset_bytes = u64::from(from.offset_bytes);
    let before_ends = if from.chained != 0 { 1 } else { from.count };
    let begins = plan.scratch((before_ends + from.count) * offset_bytes);
    let to = Bounds { begins, ends: begins.at(before_ends * offset_bytes), ..from };
    plan.launch_over(&Binding::plain(), ClipSegments { from, to, count: plan.reporting(count) }, from.count.max(1));
    to
}

/// Sorts the segments that `bounds` describes.
pub fn sort(plan: &mut Plan, data: &SortData, bounds: Bounds) {
    let method = if packed::suits(plan.tuning, data, bounds) { packed::sort } else { tiers::sort };
    match (bounds.count, data.len) {
        (0, _) => {}
        // With no keys there is nothing to sort, but the offsets can still be bad.
        (_, 0) => method(plan, data, bounds),
        _ => data.sort_with(plan, |plan, data| method(plan, data, bounds)),
    }
}

/// Reports the first bad range, or else two that overlap.
pub fn check(plan: &mut Plan, bounds: Bounds) {
    if bounds.count == 0 {
        return;
    }
    let len = bounds.count;
    let plain = Binding::plain();
    let ranges =
        ListRanges { bounds, starts: plan.scratch(len), by_start: plan.scratch(len), findings: plan.filled(2, 0) };
    plan.launch_over(&plain, ranges, len);
    let input = Arrays { keys: ranges.starts.cast(), ..Arrays::default() };
    let output = Arrays { values: ranges.by_start.cast(), ..Arrays::default() };
    let order = Binding::unsigned(8);
    merge_sort::sort(plan, &SortData { index_bytes: 8, ..SortData::copied(order, len, input, output) });
    plan.launch_over(&plain, FindOverlap(ranges), len - 1);
    plan.launch_over(&plain, ReportOverlap(ranges, plan.fault), 1);
}
