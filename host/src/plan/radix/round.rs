//! Plans the two launches of one round: the one that chooses the digits, and the round itself.

use warpsort_kernels::block::{Claims, Hop};
use warpsort_kernels::entry::Kernel;
use warpsort_kernels::radix::{
    Children, ChooseDigit, Gate, Input, Level, Offsets, RankSample, Round, Zeros, tuning as shapes,
};
use warpsort_kernels::simt::Global;

use super::ending::ChildLens;
use crate::plan::{DeviceInfo, Grid, Plan, SortData};

/// What a round's buckets are, and so what the host knows of their lengths.
#[derive(Clone, Copy, PartialEq)]
pub enum Buckets {
    /// Whole rows, whose length the host knows.
    Rows,
    /// Children of rows have about one length.
    OfRows,
    /// Segments and their children can have any length. Outside the usual [class](super::classes), there may be none.
    OfSegments { is_usual: bool },
}

/// What differs between the rounds of one sort.
pub struct Stage {
    pub kind: Buckets,
    /// The most buckets that there can be.
    pub buckets: u64,
    /// Their likely length.
    pub len: u64,
    /// The fan-out of a bucket of that length, and the greatest fan-out of any bucket.
    pub usual_fan: u64,
    pub most_fan: u64,
    pub lens: ChildLens,
    pub is_last: bool,
    /// Whether rows take three rounds or more. The later ones then have so many buckets that only throughput matters.
    pub is_deep: bool,
}

impl Stage {
    /// Plans the choice of digits, which also clears these `zeros`. Unless the buckets are rows, it has two `counters` that
    /// are zero.
    pub fn prepare(
        &self,
        plan: &mut Plan,
        data: &SortData,
        input: Input,
        counters: Global<u64>,
        zeros: Zeros,
        gate: Gate,
    ) -> Level {
        let level = self.level(plan, data, counters.cast(), zeros, gate);
        self.choose_digits(plan, data, input, level);
        level
    }

    /// Plans the round itself.
    pub fn order_tiles(&self, plan: &mut Plan, data: &SortData, hop: Hop, earlier: Offsets, level: Level) {
        let (threads, tile_len) = self.tile_shape(plan.device, data);
        let has_own_indices = (self.kind == Buckets::Rows).into();
        let buckets = self.buckets as u32;
        let blocks = match level.blocks_per_bucket {
            0 => self.buckets + data.len / u64::from(tile_len),
            each => self.buckets * u64::from(each),
        };
        let grid = Grid::new(blocks, threads, Round::shared_bytes(threads, tile_len, data.item_bytes()));
        let ahead = match self.kind {
            Buckets::Rows => (plan.device.round_ahead_bytes() / (tile_len * data.item_bytes())).div_ceil(buckets),
            _ => 0,
        };
        let round = Round { hop, level, earlier, buckets, has_own_indices, ahead };
        self.launch(plan, data, data.tagged(), round, grid);
    }

    /// The threads of a round's block, and the length of its tile.
    fn tile_shape(&self, device: &DeviceInfo, data: &SortData) -> (u32, u32) {
        let shape = shapes::round_shape(data.item_bytes() as usize);
        let tiles = u64::from(device.multiprocessors * device.tiles_percent()).div_ceil(100);
        let wanted = data.len.div_ceil(tiles).min(1 << 16) as u32;
        // Small blocks hide each other's latency better. Their shorter tiles make shorter runs, which matters little
        // where the fan-out is low, or where the finish follows, since that is bound by instruction issue.
        let is_small = data.len < device.long_tiles_from().into()
            || self.usual_fan <= device.short_tiles_fan().into()
            || data.item_bytes() <= device.short_tiles_bytes()
            || self.kind == Buckets::OfRows && self.is_last
            || self.kind == Buckets::OfSegments { is_usual: false };
        let threads = if is_small { 256 } else { device.round_threads() };
        (threads, threads * shape.round_up(wanted.div_ceil(threads).min(device.round_items())))
    }

    /// The children of a bucket that has the likely length and evenly spread keys.
    pub fn likely_fan(&self, device: &DeviceInfo, data: &SortData) -> u64 {
        match self.ranked_samples(device, data) {
            Some(_) => self.most_fan,
            None => self.len.div_ceil(self.lens.even).min(self.most_fan),
        }
    }

    /// The size of each row's sample, if the sort is so small that [`RankSample`] ranks it with many blocks.
    fn ranked_samples(&self, device: &DeviceInfo, data: &SortData) -> Option<u32> {
        let fan = self.most_fan as u32;
        let most = device.most_ranked_samples().min(device.shared_bytes / 2 / data.order.key_bytes as u32);
        let oversampling = if self.is_last { device.ranked_oversampling() } else { device.early_ranked_oversampling() };
        let samples = (oversampling * fan).min(most).max(fan).next_multiple_of(32);
        let blocks = self.buckets * u64::from(RankSample::blocks_per_row(samples));
        let is_short = self.is_last || data.len < device.ranked_first_round_below().into();
        let is_small = is_short && blocks <= (2 * device.multiprocessors).into();
        (self.kind == Buckets::Rows && is_small && device.ranked_oversampling() > 0 && fan > 1).then_some(samples)
    }

    fn launch(&self, plan: &mut Plan, data: &SortData, tagged: bool, kernel: impl Kernel, grid: Grid) {
        match self.kind {
            Buckets::OfSegments { is_usual: false } => {
                plan.launch_in_waves(plan.device.rare_waves(), &data.order, tagged, kernel, grid)
            }
            _ => plan.launch(&data.order, tagged, kernel, grid),
        }
    }

    fn level(&self, plan: &mut Plan, data: &SortData, counters: Global<u32>, zeros: Zeros, gate: Gate) -> Level {
        let (_, tile_len) = self.tile_shape(plan.device, data);
        let Self { buckets, most_fan, .. } = *self;
        let has_rows = self.kind == Buckets::Rows;
        let percent = match self.kind {
            Buckets::Rows => 100,
            // Among so many blocks, one that takes a second tile costs less than one that finds none.
            Buckets::OfRows if self.is_deep => 100,
            Buckets::OfRows if data.len < plan.device.long_tiles_from().into() => plan.device.small_blocks_percent(),
            Buckets::OfRows => plan.device.blocks_percent(),
            Buckets::OfSegments { .. } => 0,
        };
        let blocks_per_bucket = (self.len * u64::from(percent) / 100).div_ceil(tile_len.into());
        let (tiles, children) = match has_rows {
            true => (buckets * blocks_per_bucket, buckets * most_fan),
            false => (
                buckets + data.len / u64::from(tile_len),
                (buckets + data.len / self.lens.split).min(buckets * most_fan),
            ),
        };
        // The next round's choice of digits reads all of a digit's offsets, so those of rows lie side by side. Later rounds
        // write a bucket's tiles at different times, and the cache could not join such scattered offsets.
        let (tile_step, digit_step) =
            if has_rows && !self.is_last { (1, tiles as u32) } else { (most_fan as u32 + 1, 1) };
        let splitters_per_tile = u64::from(tile_len).div_ceil(self.lens.split);
        Level {
            gate,
            buckets: plan.scratch(buckets),
            digits: plan.scratch(buckets * Level::DIGIT_BYTES),
            splitters: plan.scratch(tiles * splitters_per_tile * data.order.key_bytes as u64),
            positions: plan.scratch(tiles * splitters_per_tile),
            shares: plan.scratch(if percent == 0 { tiles } else { buckets * (blocks_per_bucket + 1) }),
            offsets: Offsets { table: plan.scratch(tiles * (most_fan + 1)), tile_step, digit_step, tile_len },
            children: Children {
                entries: plan.scratch(children),
                listed: if counters.is_null() { counters } else { counters.at(1) },
                most: children as u32,
            },
            claimed_tiles: counters,
            next_counters: plan.scratch(1),
            zeros,
            most_fan: most_fan as u32,
            blocks_per_bucket: blocks_per_bucket as u32,
            splitters_per_tile: splitters_per_tile as u32,
        }
    }

    fn choose_digits(&self, plan: &mut Plan, data: &SortData, input: Input, level: Level) {
        let device = plan.device;
        let code_bytes = data.order.key_bytes as u32;
        let seed = device.sample_seed;
        // If an earlier round's children will need all the digits of the next round, their lengths must vary as little as
        // those of the final round's children.
        let is_tight = self.is_last || 2 * self.usual_fan > device.most_fan().into();
        let oversampling = match self.is_deep {
            true if self.is_last => device.deep_oversampling(),
            false if !is_tight => device.early_oversampling(),
            _ => device.oversampling(),
        };
        let wanted = oversampling * self.usual_fan as u32;

        if let Some(samples) = self.ranked_samples(device, data) {
            let blocks = self.buckets * u64::from(RankSample::blocks_per_row(samples));
            let threads = device.ranking_threads().min(samples);
            let grid = Grid::new(blocks, threads, RankSample::shared_bytes(samples, code_bytes));
            let len = (self.buckets * u64::from(samples)).div_ceil(64);
            let claims =
                if data.order.is_custom() { Claims { words: plan.filled(len, 0), len } } else { Claims::default() };
            return plan.launch(&data.order, false, RankSample { input, level, samples, seed, claims }, grid);
        }

        // A few samples for each thread sort soonest, and leave room for a bucket that is longer than usual. But long buckets
        // need more threads to add up their runs.
        let most = device.sample_threads().min(shapes::sample_shape(code_bytes as usize).most_threads());
        let most = device.threads_that_fit(most, |threads| ChooseDigit::shared_bytes(threads, code_bytes));
        // The longest segment's children need some samples too.
        let least = match self.kind {
            Buckets::OfSegments { is_usual } => level.most_fan << u32::from(!is_usual),
            _ => 0,
        };
        let threads = wanted.div_ceil(device.samples_per_thread()).max(least).next_power_of_two().max(128).min(most);
        let grid = Grid::new(self.buckets, threads, ChooseDigit::shared_bytes(threads, code_bytes));
        let (even_len, split_len) = (self.lens.even as u32, self.lens.split as u32);
        self.launch(plan, data, false, ChooseDigit { input, level, even_len, split_len, oversampling, seed }, grid);
    }
}
