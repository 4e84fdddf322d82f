//! Plans the finish, which sorts the final round's children on chip. Children are meant to fit the *usual* block,
//! several of which fit a multiprocessor. Those that come out too long need the largest block that the card allows.

use warpsort_kernels::block::Hop;
use warpsort_kernels::radix::{Children, Finish, FinishShort, Level, tuning as shapes};
use warpsort_kernels::segmented::RadixTier;
use warpsort_kernels::thread::Shape;

use crate::plan::{DeviceInfo, Grid, Plan, SortData};

fn finish_after(last: &Level, hop: Hop) -> Finish {
    Finish { hop, offsets: last.offsets, children: last.children, gate: last.gate }
}

fn grid(data: &SortData, blocks: u64, threads: u32) -> Grid {
    Grid::new(blocks, threads, Finish::shared_bytes(threads, data.item_bytes()))
}

/// The sizes of block that the finish can have for one type of item.
#[derive(Clone, Copy)]
pub struct FinishBlocks {
    shape: Shape,
    usual_threads: u32,
    most_threads: u32,
    is_long_sort: bool,
}

impl FinishBlocks {
    pub fn new(device: &DeviceInfo, data: &SortData) -> Self {
        let item_bytes = data.item_bytes();
        let shape = shapes::finish_shape(item_bytes as usize);
        let most = device.most_finish_threads().min(shape.most_threads());
        let most_threads = device.threads_that_fit(most, |threads| Finish::shared_bytes(threads, item_bytes));
        let usual = device.finish_threads().min(match item_bytes {
            ..=4 => u32::MAX,
            5..=8 => device.finish_threads_for_8_bytes(),
            _ => device.finish_threads_for_12_bytes(),
        });
        // A block that has a multiprocessor's registers to itself may as well use them all.
        let usual_threads = if 2 * usual > shape.most_threads() { most_threads } else { usual.min(most_threads) };
        Self { shape, usual_threads, most_threads, is_long_sort: data.len >= device.cautious_below().into() }
    }

    /// The same, where a usual block has at most so many `threads`.
    pub fn within(self, threads: u32) -> Self {
        if self.has_larger() { Self { usual_threads: self.usual_threads.min(threads), ..self } } else { self }
    }

    /// Whether there is a larger block than the usual one.
    fn has_larger(self) -> bool {
        self.usual_threads < self.most_threads
    }

    /// Whether it costs little if a few buckets need a larger block, in a second launch.
    pub fn may_overflow(self) -> bool {
        self.has_larger() && self.is_long_sort
    }

    /// The items that a usual block holds.
    pub fn capacity(self) -> u64 {
        (self.usual_threads * self.shape.most()).into()
    }

    /// The items that the largest block holds.
    pub fn most_items(self) -> u64 {
        (self.most_threads * self.shape.most()).into()
    }

    /// Sorts up to so many `ranges`, each with a block. The `longest` has at most [`Self::most_items`].
    pub fn sort_ranges(self, plan: &mut Plan, data: &SortData, tier: RadixTier, ranges: u64, longest: u64) {
        let threads = self.threads_for(longest);
        let tier = RadixTier { has_floats: data.order.has_floats.into(), ..tier };
        let grid = grid(data, ranges, threads);
        let waves = if tier.row_len > 0 { plan.device.row_waves() } else { plan.device.waves() };
        plan.launch_in_waves(waves, &data.order, data.tagged(), tier, grid);
    }

    /// The capacity of the smallest block that holds so many `items`, or of the largest block if none does.
    pub fn items_for(self, items: u64) -> u64 {
        (self.threads_for(items) * self.shape.most()).into()
    }

    /// The threads of the smallest block that holds so many `items`, or of the largest block if none does.
    pub fn threads_for(self, items: u64) -> u32 {
        items.div_ceil(self.shape.most().into()).next_multiple_of(32).min(self.most_threads.into()) as u32
    }

    /// The threads of a block of [`FinishShort`]. If the rounds' fan-out was at its limit, buckets are too long for the
    /// usual block. The block then grows, to the most threads at which no fewer blocks fit a multiprocessor than at the
    /// needed size.
    fn short_threads(self, device: &DeviceInfo, average_len: u64) -> u32 {
        let needed = self.threads_for(average_len * 100 / u64::from(device.fullest_percent()));
        if needed <= self.usual_threads {
            return self.usual_threads;
        }
        let resident = self.shape.resident_threads();
        (resident / (resident / needed) / 32 * 32).min(self.most_threads)
    }

    /// As [`Self::plan`], for a list of children that is likely empty: one launch of few blocks, with a grid-stride
    /// loop.
    pub fn plan_grid_stride(self, plan: &mut Plan, data: &SortData, hop: Hop, last: &Level, average_len: u64) {
        let threads =
            self.threads_for(average_len * 100 / u64::from(plan.device.split_percent())).max(self.usual_threads);
        let grid = grid(data, last.children.most.into(), threads);
        plan.launch_in_waves(plan.device.rare_waves(), &data.order, data.tagged(), finish_after(last, hop), grid);
    }

    /// Sorts the children that the `last` round has left, which have `average_len`. A small sort takes one launch of
    /// *roomy* blocks, sized well above that length, unless two slightly smaller blocks can be *paired* on each
    /// multiprocessor. Paired blocks and large sorts take two launches: [`FinishShort`], and then the largest blocks
    /// for the rest.
    pub fn plan(self, plan: &mut Plan, data: &SortData, hop: Hop, last: &Level, average_len: u64) {
        let device = plan.device;
        let children = last.children;
        let finish = finish_after(last, hop);
        let roomy = self.threads_for(average_len * u64::from(device.room_percent()) / 100);
        let roomy = grid(data, children.most.into(), roomy.max(self.usual_threads.min(256)));
        let resident = plan.resident::<Finish>(&data.order, data.tagged(), roomy);
        let is_small = children.most <= device.roomy_waves() * resident;
        let paired = (self.shape.resident_threads() / 2 / 32 * 32).min(self.most_threads);
        let is_paired = is_small
            && children.most > resident
            && 100 * u64::from(paired * self.shape.most()) >= average_len * u64::from(device.paired_room_percent());
        if is_small && !is_paired || !self.has_larger() {
            return plan.launch(&data.order, data.tagged(), finish, roomy);
        }

        let threads = if is_paired { paired.min(roomy.threads) } else { self.short_threads(device, average_len) };
        let most = (data.len / u64::from(threads * self.shape.most())) as u32;
        let too_long = Children { entries: plan.scratch(most.into()), listed: last.next_counters.cast(), most };
        plan.launch(
            &data.order,
            data.tagged(),
            FinishShort { finish, too_long },
            grid(data, children.most.into(), threads),
        );
        let finish = Finish { children: too_long, ..finish };
        plan.launch_in_waves(1, &data.order, data.tagged(), finish, grid(data, most.into(), self.most_threads));
    }
}
