//! Plans the sort of the segments that are too long for a block.

use warpsort_kernels::block::{RangeList, Route};
use warpsort_kernels::segmented::{LongCounters, LongSegments};
use warpsort_kernels::simt::Global;

use crate::plan::merge_sort::Blocks;
use crate::plan::radix::{self, LengthClass};
use crate::plan::{DeviceInfo, Plan, SortData};

/// Whether the long ones among `count` segments are sorted by the rounds of the radix sort or sample sort. Otherwise
/// they are merge sorted, in fewer launches. A segment is long from `shortest` items on.
fn take_rounds(device: &DeviceInfo, data: &SortData, count: u64, shortest: u64) -> bool {
    let average = data.len / count;
    let from = match data.order.is_custom() {
        true if average < device.comparator_rounds_from().into() => return false,
        false if average >= shortest => device.rounds_from_items().min(device.radix_from_items()),
        _ => device.rounds_from_items(),
    };
    data.len >= from.into() && radix::can_take_rounds(data)
}

/// The lists and launch shapes for the segments that are too long for a block.
pub struct Long {
    /// The lists that a kernel fills with the long segments.
    pub lists: LongSegments,
    classes: Vec<LengthClass>,
    counters: Global<LongCounters>,
    blocks: Blocks,
    may_merge: bool,
}

impl Long {
    /// For `count` segments, which are long from `shortest` items on. `blocks` is the launch shape for any that are
    /// merge sorted.
    pub fn new(
        plan: &mut Plan,
        data: &SortData,
        count: u64,
        shortest: u64,
        blocks: Blocks,
        counters: Global<LongCounters>,
    ) -> Self {
        let has_rounds = take_rounds(plan.device, data, count, shortest);
        let classes = if has_rounds { radix::length_classes(plan.device, data, count, shortest) } else { Vec::new() };
        let most_merged = count.min(data.len / classes.last().map_or(shortest, |class| class.longest + 1));
        let tiles = blocks.tile_list(plan, data.len, most_merged, LongCounters::tiles(counters));
        let mut lists = LongSegments { tiles, ..LongSegments::default() };
        for (index, class) in classes.iter().enumerate() {
            let listed = LongCounters::segments(counters).at(index as u64).cast();
            lists.classes[index] = RangeList { entries: plan.scratch(class.most), listed };
            lists.longest[index] = class.longest;
        }
        let blocks = if has_rounds { blocks.rarely_needed() } else { blocks };
        Self { lists, classes, counters, blocks, may_merge: most_merged > 0 }
    }

    /// Sorts all segments. `sort_others` plans the launches for those that aren't long, and the long ones must be
    /// listed by its end. It comes first, so that the card works while the host enqueues launches that may find nothing
    /// to do.
    pub fn sort_after(&self, plan: &mut Plan, data: &SortData, sort_others: impl FnOnce(&mut Plan, Route)) {
        let is_enabled = plan.device.tiers() >> 4 & 1 == 1;
        plan.phase(|plan| {
            let passes = if self.may_merge { self.blocks.most_passes(data.len) } else { 0 };
            let route = data.route(plan, passes);
            sort_others(plan, route);
            if self.may_merge && is_enabled {
                self.blocks.sort(plan, data, route, self.lists.tiles.tiles(), passes);
            }
        });
        for (index, class) in self.classes.iter().enumerate().filter(|_| is_enabled) {
            let counters = LongCounters::rounds(self.counters).at(index as u64);
            radix::sort_segments(plan, data, *class, self.lists.classes[index], counters);
        }
    }
}
