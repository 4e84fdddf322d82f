//! Plans a large segmented sort. The host never learns the lengths, so it launches every tier that the sizes allow.

use std::ops::Range;

use warpsort_kernels::block::Bounds;
use warpsort_kernels::block::Route;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::segmented::{
    Binning, BlockTier, CountSegments, Header, ListBuckets, ListSegments, RadixTier, Tier, TinyTier, WarpTier,
    Worklist, tuning as shapes,
};

use super::overlap;
use crate::plan::Binding;
use crate::plan::merge_sort::Blocks;
use crate::plan::radix::FinishBlocks;
use crate::plan::{DeviceInfo, Grid, Plan, SortData, radix, tuning};

/// The widest group that fits a warp has two to this power threads.
const WARP_LOG: u32 = 5;

tuning! {
    /// Which tiers run, from bit 0: tiny, warp, small block, large block and radix, long. Any other value than 31 leaves segments
    /// unsorted, and only serves to test or to time one tier alone.
    tiers: 31,
}

/// The launch shapes of the tiers for one item size.
pub struct Tiers<'a> {
    data: &'a SortData,
    binning: Binning,
    /// The small and the large block have two to these powers threads. One that is no wider than the last isn't used.
    block_logs: [u32; 2],
}

impl<'a> Tiers<'a> {
    pub fn new(device: &DeviceInfo, data: &'a SortData) -> Self {
        let item_bytes = data.item_bytes();
        let shape = shapes::tier_shape(item_bytes as usize);
        let block_logs = [device.small_tier_threads(), device.large_tier_threads()].map(|threads| {
            let bytes = |threads| BlockTier::shared_bytes(threads, item_bytes);
            device.threads_that_fit(threads.min(shape.most_threads()), bytes).ilog2()
        });
        let tiny_len = shapes::tiny_shape(item_bytes as usize).most();
        Self {
            data,
            binning: Binning { tiny_len, items: shape.most(), group_len: shape.most() << block_logs[1] },
            block_logs,
        }
    }

    /// Whether long segments take rounds. Their launches are many, and their tables grow with the number of segments, so they are
    /// planned only where segments are long on average.
    pub fn plans_rounds(&self, device: &DeviceInfo, bounds: Bounds) -> bool {
        let data = self.data;
        let is_large = data.len >= device.buckets_from_items().into() && device.tiers() >> 4 & 1 == 1;
        let percent =
            device.buckets_from_percent() * if data.order.is_custom() { device.comparators_later() } else { 1 };
        let is_long = data.len / bounds.count.max(1) > u64::from(self.binning.group_len) * u64::from(percent) / 100;
        is_large && is_long && radix::can_take_rounds(data)
    }

    /// Launches a tier that sorts by codes for each width at which that is faster than merging, and returns those widths.
    fn launch_radix_tiers(&self, plan: &mut Plan, route: Route, work: Worklist) -> Range<u32> {
        let data = self.data;
        // Single words merge so fast that codes gain only on even keys.
        if data.order.code_bits == 0 || data.item_bytes() <= 4 {
            return 0..0;
        }
        let blocks = FinishBlocks::new(plan.device, data);
        let longest = |width_log: u32| u64::from(self.binning.items << width_log);
        let least = self.binning.width_log(plan.device.radix_tier_from()).max(1);
        let widths = (least..=self.block_logs[1]).take_while(|&width_log| blocks.holds(longest(width_log)));
        let widths = least..least + widths.count() as u32;
        for width_log in widths.clone().rev() {
            let tier = RadixTier {
                hop: route.hop(0, 0),
                work,
                width_log,
                row_len: 0,
                rows: 0,
                has_floats: data.order.has_floats.into(),
            };
            let most = work.bounds.count.min(data.len / (longest(width_log - 1) + 1));
            blocks.sort_ranges(plan, data, tier, most, longest(width_log));
        }
        if widths.is_empty() { 0..0 } else { widths }
    }

    /// Launches the tiers that segments of this array may need.
    fn launch(&self, plan: &mut Plan, route: Route, work: Worklist) {
        let data = self.data;
        let binning = self.binning;
        let count = work.bounds.count;
        let item_bytes = data.item_bytes();
        let enabled = plan.device.tiers();
        let warp_grid = |plan: &Plan, warps: u64, bytes: fn(u32, u32) -> u32| {
            let threads =
                plan.device.threads_that_fit(plan.device.warp_tier_threads(), |threads| bytes(threads, item_bytes));
            Grid::new(warps.div_ceil((threads / 32).into()), threads, bytes(threads, item_bytes))
        };

        let shortest_listed = u64::from(binning.tiny_len) + 1;
        let longest_listed = data.len.min(binning.group_len.into());
        let [small_log, large_log] = self.block_logs;
        let taken = if enabled >> 3 & 1 == 1 { self.launch_radix_tiers(plan, route, work) } else { 0..0 };
        let tiers = [(3, small_log + 1, large_log), (2, WARP_LOG + 1, small_log), (1, 0, WARP_LOG)];
        let left = [taken.end..u32::MAX, 0..taken.start];
        for ((bit, narrowest, widest), left) in tiers.into_iter().flat_map(|tier| left.clone().map(|left| (tier, left)))
        {
            if shortest_listed > longest_listed || enabled >> bit & 1 == 0 {
                continue;
            }
            let least_width_log = narrowest.max(left.start).max(binning.width_log(shortest_listed as u32));
            let most_width_log = widest.min(left.end.saturating_sub(1)).min(binning.width_log(longest_listed as u32));
            if least_width_log > most_width_log || left.is_empty() {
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

pub fn sort(plan: &mut Plan, data: &SortData, bounds: Bounds, may_overlap: bool) {
    let tiers = Tiers::new(plan.device, data);
    let blocks = Blocks::large(plan.device, data);
    let Binning { tiny_len, group_len, .. } = tiers.binning;
    let shortest_long = u64::from(group_len) + 1;
    let most_for_buckets = if tiers.plans_rounds(plan.device, bounds) {
        radix::longest_segment(plan.device, data, bounds.count)
    } else {
        0
    };

    let most_listed = bounds.count.min(data.len / (u64::from(tiny_len) + 1));
    let work = Worklist { bounds, header: plan.filled(1, 0), list: plan.scratch(most_listed) };
    plan.phase(|plan| {
        let most_merged = bounds.count.min(data.len / shortest_long.max(most_for_buckets + 1));
        let tiles = blocks.tile_list(plan, data.len, most_merged, Header::long(work.header));
        let counted = CountSegments { work, binning: tiers.binning };
        let list = ListSegments { counted, fault: FaultSlot::default(), tiles, most_for_buckets };
        let turns = bounds.count.div_ceil((256 * CountSegments::BATCH).into());
        let grid = Grid::new(turns, 256, CountSegments::SHARED_BYTES);
        plan.launch_in_waves(1, &Binding::plain(), false, counted, grid);
        if may_overlap {
            overlap::find(plan, bounds, work.findings());
        }
        plan.launch_in_waves(1, &Binding::plain(), false, list, grid);

        // The tiers go first, so that the card works while the host enqueues launches that may find nothing.
        let passes = if most_merged == 0 { 0 } else { blocks.most_passes(data.len) };
        let route = data.route(plan, passes);
        tiers.launch(plan, route, work);
        if most_merged > 0 && plan.device.tiers() >> 4 & 1 == 1 {
            let blocks = if most_for_buckets > 0 { blocks.rarely_needed() } else { blocks };
            blocks.sort(plan, data, route, tiles.tiles(), passes);
        }
    });

    if most_for_buckets > 0 {
        let buckets = plan.scratch(bounds.count);
        let list = ListBuckets { work, buckets, least_len: shortest_long, most_len: most_for_buckets };
        plan.launch_over(&Binding::plain(), list, bounds.count);
        radix::sort_segments(plan, data, buckets, bounds.count);
    }
}
