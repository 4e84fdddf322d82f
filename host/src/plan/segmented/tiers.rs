//! Plans a large segmented sort. The host never learns the lengths, so it launches every tier that the sizes allow.

use std::ops::Range;

use warpsort_kernels::block::{Bounds, Evenness, Route};
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::segmented::{
    Binning, BlockTier, CountSegments, Header, ListSegments, ProbeSegments, RadixTier, Tier, TinyTier, WarpTier,
    Worklist, tuning as shapes,
};

use super::long::Long;
use super::overlap;
use crate::plan::Binding;
use crate::plan::merge_sort::Blocks;
use crate::plan::radix::FinishBlocks;
use crate::plan::{DeviceInfo, Grid, Plan, SortData, radix, tuning};

/// The widest group that fits a warp has `2^WARP_LOG` threads.
const WARP_LOG: u32 = 5;

tuning! {
    /// A bit for each tier that runs, from bit 0: tiny, warp, small block, large block and radix, long. Any value but
    /// 31 leaves segments unsorted, and only serves to test or to time one tier alone.
    tiers: 31,
}

/// The launch shapes of the tiers for one item size.
struct Tiers<'a> {
    data: &'a SortData,
    binning: Binning,
    /// The base-2 logarithms of the threads in the small and the large block. The small block is unused if it is only a
    /// warp, and the large one if it is no wider than the small.
    block_logs: [u32; 2],
}

impl<'a> Tiers<'a> {
    fn new(device: &DeviceInfo, data: &'a SortData) -> Self {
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

    /// Whether an item has at most 4 bytes. Such items merge so fast that a radix tier gains little, and only on very
    /// evenly spread keys.
    fn has_single_words(&self) -> bool {
        self.data.item_bytes() <= 4
    }

    /// The group widths, as logarithms, whose segments go to a radix tier if the keys turn out evenly spread.
    fn radix_widths(&self, device: &DeviceInfo) -> Range<u32> {
        let data = self.data;
        let is_too_small = self.has_single_words() && data.len < device.probe_tiers_from().into();
        if data.order.code_bits == 0 || is_too_small || device.tiers() >> 3 & 1 == 0 {
            return 0..0;
        }
        let most_items = FinishBlocks::new(device, data).most_items();
        let narrowest = if self.has_single_words() { WARP_LOG + 1 } else { 1 };
        let least = self.binning.width_log(device.radix_tier_from()).max(narrowest);
        let widths = (least..=self.block_logs[1]).take_while(|&width_log| self.longest(width_log) <= most_items);
        widths.last().map_or(0..0, |most| least..most + 1)
    }

    /// The longest segment that a group of `2^width_log` threads holds.
    fn longest(&self, width_log: u32) -> u64 {
        (self.binning.items << width_log).into()
    }

    /// Launches the probe, and a radix tier for each of the `widths`. Returns where the probe's result will be.
    fn launch_radix_tiers(&self, plan: &mut Plan, route: Route, work: Worklist, widths: Range<u32>) -> Evenness {
        let (data, hop) = (self.data, route.hop(0, 0));
        if widths.is_empty() {
            return Evenness::default();
        }
        let most = if self.has_single_words() { plan.device.even_words_bin() } else { plan.device.even_items_bin() };
        let ranges = ProbeSegments {
            work,
            least_width_log: widths.start,
            most_width_log: widths.end - 1,
            ..ProbeSegments::default()
        };
        let evenness = radix::probe(plan, data, ranges, most);
        let blocks = FinishBlocks::new(plan.device, data);
        for width_log in widths.rev() {
            let tier = RadixTier { hop, evenness, work, width_log, ..RadixTier::default() };
            let most = work.bounds.count.min(data.len / (self.longest(width_log - 1) + 1));
            blocks.sort_ranges(plan, data, tier, most, self.longest(width_log));
        }
        evenness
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
        let by_codes = self.radix_widths(plan.device);
        let evenness = self.launch_radix_tiers(plan, route, work, by_codes.clone());
        let probed_widths = by_codes.map(|width_log| 1 << width_log).sum();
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
            let tier = Tier { route, work, least_width_log, most_width_log, probed_widths, evenness };
            // An upper bound on the tasks: a group is at least half full, and each width can leave one task partly
            // filled.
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
    let Binning { tiny_len, group_len, .. } = tiers.binning;
    let most_listed = bounds.count.min(data.len / (u64::from(tiny_len) + 1));
    let work = Worklist { bounds, header: plan.filled(1, 0), list: plan.scratch(most_listed) };
    let blocks = Blocks::large(plan.device, data);
    let long = Long::new(plan, data, bounds.count, u64::from(group_len) + 1, blocks, Header::long(work.header).cast());

    // A thread handles its batch serially, so it gets several segments only once the card is full.
    let to_fill_card = bounds.count.div_ceil((256 * plan.device.multiprocessors).into());
    let batch = to_fill_card.min(CountSegments::MOST_BATCH.into()) as u32;
    let counted = CountSegments { work, binning: tiers.binning, batch };
    let turns = bounds.count.div_ceil((256 * batch).into());
    let grid = Grid::new(turns, 256, CountSegments::SHARED_BYTES);
    plan.launch_in_waves(1, &Binding::plain(), false, counted, grid);
    if may_overlap {
        overlap::find(plan, bounds, work.findings());
    }
    let list = ListSegments { counted, fault: FaultSlot::default(), long: long.lists };
    plan.launch_in_waves(1, &Binding::plain(), false, list, grid);
    long.sort_after(plan, data, |plan, route| tiers.launch(plan, route, work));
}
