//! Plans the segmented sort. The host never learns the lengths, so it launches every tier that the sizes allow.

use warpsort_kernels::block::{Arrays, Route};
use warpsort_kernels::segmented::{
    Binning, BlockTier, Bounds, CountSegments, FindOverlap, Header, ListRanges, ListSegments, ReportOverlap, Tier,
    TinyTier, WarpTier, Worklist, tuning,
};

use super::merge_sort::{self, Blocks};
use super::{Grid, Plan, SortData};
use crate::kernels::Binding;
use crate::key::KeyType;

/// The widest group that fits a warp has two to this power threads.
const WARP_LOG: u32 = 5;

/// The launch shapes of the tiers for one item size.
struct Tiers<'a> {
    data: &'a SortData,
    binning: Binning,
    /// The small and the large block have two to these powers threads. One that is no wider than the last isn't used.
    block_logs: [u32; 2],
}

impl<'a> Tiers<'a> {
    fn new(plan: &Plan, data: &'a SortData) -> Self {
        let (tuning, item_bytes) = (plan.tuning, data.item_bytes());
        let shape = tuning::tier_shape(item_bytes as usize);
        let block_logs = [tuning.small_tier_threads, tuning.large_tier_threads].map(|threads| {
            let bytes = |threads| BlockTier::shared_bytes(threads, item_bytes);
            tuning.threads_that_fit(threads.min(shape.most_threads()), bytes).ilog2()
        });
        let tiny_len = tuning::tiny_shape(item_bytes as usize).most();
        Self {
            data,
            binning: Binning { tiny_len, items: shape.most(), group_len: shape.most() << block_logs[1] },
            block_logs,
        }
    }

    /// Launches the tiers that segments of this array may need.
    fn launch(&self, plan: &mut Plan, route: Route, work: Worklist) {
        let (data, binning, count) = (self.data, self.binning, work.bounds.count);
        let (item_bytes, enabled) = (data.item_bytes(), plan.tuning.tiers);
        let warp_grid = |plan: &Plan, warps: u64, bytes: fn(u32, u32) -> u32| {
            let threads =
                plan.tuning.threads_that_fit(plan.tuning.warp_tier_threads, |threads| bytes(threads, item_bytes));
            Grid::new(warps.div_ceil((threads / 32).into()), threads, bytes(threads, item_bytes))
        };

        let (shortest_listed, longest_listed) =
            (u64::from(binning.tiny_len) + 1, data.len.min(binning.group_len.into()));
        let [small_log, large_log] = self.block_logs;
        for (bit, narrowest, widest) in [(3, small_log + 1, large_log), (2, WARP_LOG + 1, small_log), (1, 0, WARP_LOG)]
        {
            if shortest_listed > longest_listed || enabled >> bit & 1 == 0 {
                continue;
            }
            let least_width_log = narrowest.max(binning.width_log(shortest_listed as u32));
            let most_width_log = widest.min(binning.width_log(longest_listed as u32));
            if least_width_log > most_width_log {
                continue;
            }
            let tier = Tier { route, work, least_width_log, most_width_log };
            // Each width can leave a task partly filled, and a group is at least half full.
            let threads = (count << most_width_log).min(2 * data.len / u64::from(binning.items) + 2 * count);
            let tasks = (threads >> widest) + u64::from(1 + most_width_log - least_width_log);
            if widest == WARP_LOG {
                let grid = warp_grid(plan, tasks, WarpTier::shared_bytes);
                plan.launch_looping(&data.order, data.tagged(), WarpTier(tier), grid);
            } else {
                let grid = Grid::new(tasks, 1 << widest, BlockTier::shared_bytes(1 << widest, item_bytes));
                plan.launch_looping(&data.order, data.tagged(), BlockTier(tier), grid);
            }
        }

        if data.len > 0 && enabled & 1 == 1 {
            let grid = warp_grid(plan, count.div_ceil(32), TinyTier::shared_bytes);
            plan.launch_looping(&data.order, data.tagged(), TinyTier { route, work }, grid);
        }
    }
}

/// Sorts the segments that `bounds` describes.
pub fn sort(plan: &mut Plan, data: &SortData, bounds: Bounds) {
    match (bounds.count, data.len) {
        (0, _) => {}
        // With no keys there is nothing to sort, but the offsets can still be bad.
        (_, 0) => sort_segments(plan, data, bounds),
        _ => data.sort_with(plan, |plan, data| sort_segments(plan, data, bounds)),
    }
}

fn sort_segments(plan: &mut Plan, data: &SortData, bounds: Bounds) {
    let (tiers, blocks) = (Tiers::new(plan, data), Blocks::large(plan.tuning, data));
    let Binning { tiny_len, group_len, .. } = tiers.binning;

    // Separate ranges may overlap, so any number of them may need the list.
    let most_listed =
        if bounds.chained != 0 { bounds.count.min(data.len / (u64::from(tiny_len) + 1)) } else { bounds.count };
    let work = Worklist { bounds, header: plan.filled(1, 0), list: plan.scratch(most_listed) };
    let most_long = bounds.count.min(data.len / (u64::from(group_len) + 1));
    let tiles = blocks.tile_list(plan, data.len, most_long, Header::long(work.header));

    let counted = CountSegments { work, binning: tiers.binning };
    let list = ListSegments { counted, fault: plan.fault, tiles };
    let rounds = bounds.count.div_ceil((256 * CountSegments::BATCH).into());
    let grid = Grid::new(rounds, 256, CountSegments::SHARED_BYTES);
    plan.launch_in_waves(1, &Binding::plain(), false, counted, grid);
    plan.launch_in_waves(1, &Binding::plain(), false, list, grid);

    let passes = if most_long == 0 { 0 } else { blocks.most_passes(data.len) };
    let route = data.route(plan, passes);
    if most_long > 0 && plan.tuning.tiers >> 4 & 1 == 1 {
        blocks.sort(plan, data, route, tiles.tiles(), passes);
    }
    tiers.launch(plan, route, work);
}

/// Reports the first bad range, or else two that overlap.
pub fn check(plan: &mut Plan, bounds: Bounds) {
    if bounds.count == 0 {
        return;
    }
    let (len, plain) = (bounds.count, Binding::plain());
    let ranges =
        ListRanges { bounds, starts: plan.scratch(len), by_start: plan.scratch(len), findings: plan.filled(2, 0) };
    plan.launch_over(&plain, ranges, len);
    let input = Arrays { keys: ranges.starts.cast(), ..Arrays::default() };
    let output = Arrays { values: ranges.by_start.cast(), ..Arrays::default() };
    let key_type = KeyType::of::<u64>();
    let order = Binding::built_in(key_type, key_type.ordering(false, Default::default()), None);
    merge_sort::sort(
        plan,
        &SortData { order, len, count: None, input, output, in_place: false, value_bytes: 0, index_bytes: 8 },
    );
    plan.launch_over(&plain, FindOverlap(ranges), len - 1);
    plan.launch_over(&plain, ReportOverlap(ranges, plan.fault), 1);
}
