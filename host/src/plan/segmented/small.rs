//! Plans a small segmented sort, in as few launches as can be.

use warpsort_kernels::block::Bounds;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::segmented::{CheckSegments, Findings, RadixTier, SmallJob, SortPacked, tuning as shapes};
use warpsort_kernels::simt::Global;

use super::long::Long;
use super::overlap;
use crate::plan::Binding;
use crate::plan::merge_sort::Blocks;
use crate::plan::radix::FinishBlocks;
use crate::plan::{DeviceInfo, Grid, Plan, SMALL_THREADS, SortData};

/// Whether the job is small: so short that binning the segments would cost more in launches than it saves.
pub fn suits(device: &DeviceInfo, data: &SortData, bounds: Bounds) -> bool {
    let below = u64::from(device.packed_below());
    let below = match data.len / bounds.count.max(1) {
        average if average >= device.unplanned_from().into() && !data.order.is_custom() => 4 * below,
        _ if data.tagged() || own_block_items(device, data, bounds.count.max(1)).is_some() => below,
        // Without values the tiers can use a sorting network, so they win sooner.
        _ => below / 2,
    };
    data.len.max(bounds.count) < below
}

pub fn sort(plan: &mut Plan, data: &SortData, bounds: Bounds, may_overlap: bool) {
    let findings = if may_overlap { overlap::survey_and_find(plan, bounds) } else { Global::NULL };
    match own_block_items(plan.device, data, bounds.count) {
        Some(most_len) => sort_in_own_blocks(plan, data, bounds, findings, most_len),
        None => sort_packed(plan, data, bounds, findings),
    }
}

/// If each of `count` segments should be radix sorted by a block of its own, the number of items that such a block
/// holds.
fn own_block_items(device: &DeviceInfo, data: &SortData, count: u64) -> Option<u64> {
    let blocks = FinishBlocks::new(device, data);
    let average = data.len / count;
    // A block that has a multiprocessor to itself may as well be the largest, and takes no longer than a block of
    // `SortPacked`.
    let (from, wanted) = match count <= device.multiprocessors.into() {
        true => (device.few_own_blocks_from(), data.len),
        false => (device.own_blocks_from(), 2 * average),
    };
    let most_len = blocks.items_for(wanted);
    let are_mostly_long = 3 * average > 2 * most_len && data.len > most_len;
    (data.order.code_bits > 0 && average >= from.max(1).into() && !are_mostly_long).then_some(most_len)
}

fn sort_in_own_blocks(plan: &mut Plan, data: &SortData, bounds: Bounds, findings: Global<Findings>, most_len: u64) {
    let blocks = FinishBlocks::new(plan.device, data);
    let grid = Grid::new(bounds.count, blocks.threads_for(most_len), 0);
    let (small_job, long) = plan_check(plan, data, bounds, findings, grid, most_len as u32);
    long.sort_after(plan, data, |plan, route| {
        let tier = RadixTier { hop: route.hop(0, 0), small_job, ..RadixTier::default() };
        blocks.sort_ranges(plan, data, tier, bounds.count, most_len)
    });
}

fn sort_packed(plan: &mut Plan, data: &SortData, bounds: Bounds, findings: Global<Findings>) {
    let device = plan.device;
    let item_bytes = data.item_bytes();
    let shape = shapes::packed_shape(item_bytes as usize);
    let most_bytes = |threads| SortPacked::shared_bytes(threads, SortPacked::MOST_EACH, item_bytes);
    let is_large = 2 * data.len > device.packed_below().into();
    let wanted = (device.packed_threads() >> u32::from(is_large)).max(64);
    // If the average segment is near a usual block's capacity, many segments would count as long, and leave work for
    // later launches. Twice the threads hold most of them.
    let usual_len = u64::from(wanted * shape.most());
    let is_doubled = !is_large && (usual_len / 2..usual_len * 3 / 2).contains(&(data.len / bounds.count));
    let wanted = wanted << u32::from(is_doubled);
    let threads = device.threads_that_fit(wanted.min(shape.most_threads()), most_bytes);
    let most_len = threads * shape.most();

    // A block should mostly need one batch, and every multiprocessor should have one.
    let slots = data.len + bounds.count.min(data.len) * u64::from(shape.most() / 2);
    let for_items = (100 * slots).div_ceil(u64::from(most_len) * u64::from(device.packed_percent()));
    let for_segments = bounds.count.div_ceil((threads * SortPacked::MOST_EACH).into());
    // Segments go round-robin to the blocks, whose number is made odd. In some graphs the low bits of a vertex's id
    // predict its degree, and an even number would give the same blocks all the longer segments.
    let blocks = (for_items.max(for_segments) | 1).max(u64::from(device.multiprocessors - 1) | 1).min(bounds.count);
    let each = (bounds.count / (8 * blocks)).clamp(1, SortPacked::MOST_EACH.into()) as u32;

    let (small_job, long) = plan_check(plan, data, bounds, findings, Grid::new(blocks, threads, 0), most_len);
    let grid = Grid::new(blocks, threads, SortPacked::shared_bytes(threads, each, item_bytes));
    long.sort_after(plan, data, |plan, route| {
        plan.launch(&data.order, data.tagged(), SortPacked { route, small_job, each }, grid)
    });
}

/// Plans the check of the offsets and the lists of long segments, for a `grid` that sorts the segments of up to
/// `most_len` items. The check gets a launch of its own if there are too many segments for every block to check them
/// all.
fn plan_check(
    plan: &mut Plan,
    data: &SortData,
    bounds: Bounds,
    findings: Global<Findings>,
    grid: Grid,
    most_len: u32,
) -> (SmallJob, Long) {
    let device = plan.device;
    let mut check = CheckSegments { bounds, verdicts: Global::NULL, counters: plan.scratch(1), most_len };
    let mut verdicts = 0;
    if bounds.count * u64::from(grid.blocks.div_ceil(device.multiprocessors)) > device.most_checked_by_all().into() {
        verdicts = bounds.count.div_ceil((SMALL_THREADS * CheckSegments::BATCH).into()).min(grid.threads.into());
        check.verdicts = plan.scratch(verdicts);
        plan.launch(&Binding::plain(), false, check, Grid::new(verdicts, SMALL_THREADS, CheckSegments::SHARED_BYTES));
    }
    let blocks = Blocks::for_small_segments(device, data, most_len.min(device.single_block_items()));
    let long = Long::new(plan, data, bounds.count, u64::from(most_len) + 1, blocks, check.counters);
    (SmallJob { check, verdicts, long: long.lists, findings, fault: FaultSlot::default() }, long)
}
