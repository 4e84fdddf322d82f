//! Plans a small segmented sort, in as few launches as can be.

use warpsort_kernels::block::Bounds;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::segmented::{CheckSegments, SortPacked, tuning as shapes};
use warpsort_kernels::simt::Global;

use super::overlap;
use crate::plan::Binding;
use crate::plan::merge_sort::Blocks;
use crate::plan::{DeviceInfo, Grid, Plan, SMALL_THREADS, SortData};

/// Whether the job is small.
pub fn suits(device: &DeviceInfo, data: &SortData, bounds: Bounds) -> bool {
    // Without values, the tiers have a sorting network.
    data.len.max(bounds.count) < u64::from(device.packed_below()) / if data.tagged() { 1 } else { 2 }
}

pub fn sort(plan: &mut Plan, data: &SortData, bounds: Bounds, may_overlap: bool) {
    let findings = if may_overlap { overlap::survey_and_find(plan, bounds) } else { Global::NULL };
    let device = plan.device;
    let item_bytes = data.item_bytes();
    let shape = shapes::packed_shape(item_bytes as usize);
    let most_bytes = |threads| SortPacked::shared_bytes(threads, SortPacked::MOST_EACH, item_bytes);
    let is_large = 2 * data.len > device.packed_below().into();
    let wanted = (device.packed_threads() >> u32::from(is_large)).max(64);
    // Twice the threads spare the launches for long segments, if they would hold most and a usual block would not.
    let usual_len = u64::from(wanted * shape.most());
    let is_doubled = !is_large && (usual_len / 2..usual_len * 3 / 2).contains(&(data.len / bounds.count));
    let wanted = wanted << u32::from(is_doubled);
    let threads = device.threads_that_fit(wanted.min(shape.most_threads()), most_bytes);
    let most_len = threads * shape.most();

    // A block should mostly need one batch, and every multiprocessor should have one.
    let slots = data.len + bounds.count.min(data.len) * u64::from(shape.most() / 2);
    let for_items = (100 * slots).div_ceil(u64::from(most_len) * u64::from(device.packed_percent()));
    let for_segments = bounds.count.div_ceil((threads * SortPacked::MOST_EACH).into());
    // With an even number, ids whose low bits tell their degree would not spread.
    let blocks = (for_items.max(for_segments) | 1).max(u64::from(device.multiprocessors - 1) | 1).min(bounds.count);
    let each = (bounds.count / (8 * blocks)).clamp(1, SortPacked::MOST_EACH.into()) as u32;

    let mut check = CheckSegments { bounds, verdicts: Global::NULL, tiles_listed: plan.scratch(1), most_len };
    let mut verdicts = 0;
    if bounds.count * blocks.div_ceil(device.multiprocessors.into()) > device.most_checked_by_all().into() {
        verdicts = bounds.count.div_ceil((SMALL_THREADS * CheckSegments::BATCH).into()).min(threads.into()) as u32;
        check.verdicts = plan.scratch(verdicts.into());
        let grid = Grid::new(verdicts.into(), SMALL_THREADS, CheckSegments::SHARED_BYTES);
        plan.launch(&Binding::plain(), false, check, grid);
    }

    let long = Blocks::for_small_segments(device, data, most_len);
    let most_long = bounds.count.min(data.len / (u64::from(most_len) + 1));
    let tiles = long.tile_list(plan, data.len, most_long, check.tiles_listed);
    let passes = if most_long == 0 { 0 } else { long.most_passes(data.len) };
    let route = data.route(plan, passes);

    let grid = Grid::new(blocks, threads, SortPacked::shared_bytes(threads, each, item_bytes));
    plan.launch(
        &data.order,
        data.tagged(),
        SortPacked { route, check, verdicts, each, tiles, findings, fault: FaultSlot::default() },
        grid,
    );
    if most_long > 0 {
        long.sort(plan, data, route, tiles.tiles(), passes);
    }
}
