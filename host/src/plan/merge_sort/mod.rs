//! Plans the merge sort of a whole array or of listed tiles, and the merge of two arrays.

pub mod tuning;

use warpsort_kernels::block::TileInfo;
use warpsort_kernels::block::TileList;
use warpsort_kernels::block::Tiles;
use warpsort_kernels::block::{Arrays, Claims, Length, Route};
use warpsort_kernels::entry::Kernel;
use warpsort_kernels::merge_sort::{MendPass, MergeTiles, Pass, RankRuns, SortTiles, SplitRuns, tuning as shapes};
use warpsort_kernels::simt::Global;
use warpsort_kernels::thread::Shape;

use super::{DeviceInfo, Grid, Plan, SortData};

/// A `RankRuns` pass takes up to `2^RANKED_LEVELS` runs.
const RANKED_LEVELS: u32 = 5;

/// Threads in a block of `MendPass`. One block copies all the runs of a merge that went wrong.
const MENDING_THREADS: u32 = 256;

/// The launch shape of a merge sort's stages.
#[derive(Clone, Copy)]
pub(super) struct Blocks {
    shape: Shape,
    item_bytes: u32,
    threads: u32,
    /// The most merge levels in a pass.
    levels: u32,
    /// The longest tile.
    tile_len: u32,
    /// Whether the shape is chosen for latency, and not for throughput.
    is_small: bool,
    /// Whether there is only one pass, in which every item searches for its rank.
    is_ranked: bool,
    /// The cap on a grid over a table of tiles, in waves: multiples of the blocks that the card runs at once.
    waves: u32,
    /// Whether that cap also applies to a grid over a whole array.
    is_mostly_empty: bool,
}

impl Blocks {
    /// Blocks of up to `threads` threads. `items` per thread is rounded to a count that the kernels support, so
    /// `u32::MAX` asks for the largest. A pass has up to `levels` levels.
    fn new(device: &DeviceInfo, data: &SortData, threads: u32, items: u32, levels: u32) -> Self {
        let item_bytes = data.item_bytes();
        let shape = shapes::shape(data.item_bytes() as usize);
        let items = shape.round_up(items);
        let bytes = |threads| MergeTiles::shared_bytes(threads, items, item_bytes);
        let warps = device.threads_that_fit(threads.min(shape.most_threads()), bytes) / 32;
        // A wide fan-in leaves threads idle, so small blocks get a narrower one.
        let levels = levels.min((4 * warps).ilog2());
        let tile_len = (32 * warps - MergeTiles::spare_threads(levels)) * items;
        let tile_len = if tile_len >= 1024 { tile_len / 32 * 32 } else { tile_len };
        Self {
            shape,
            item_bytes,
            threads: 32 * warps,
            levels,
            tile_len,
            is_small: false,
            is_ranked: false,
            waves: device.tile_waves(),
            is_mostly_empty: false,
        }
    }

    /// For throughput: full tiles, and as few passes as can be.
    pub fn large(device: &DeviceInfo, data: &SortData) -> Self {
        Self::new(device, data, device.merge_threads(), u32::MAX, device.merge_levels())
    }

    /// For a table of tiles that is usually empty: grids of one wave find that out sooner.
    pub fn rarely_needed(self) -> Self {
        Self { waves: 1, ..self }
    }

    /// For latency: tiles of up to `tile_len` items, and two-way passes of one launch each.
    fn small(device: &DeviceInfo, data: &SortData, tile_len: u64) -> Self {
        // The match is on tiles per multiprocessor. Once tiles must share one, small blocks with the most items per
        // thread fit best.
        let (threads, items) = match data.len.div_ceil(tile_len).div_ceil(device.multiprocessors.into()) {
            1 => (device.small_sort_threads(), tile_len.div_ceil(device.small_sort_threads().into()) as u32),
            2 => (device.small_sort_threads(), u32::MAX),
            _ => (device.merge_threads(), u32::MAX),
        };
        let mut blocks = Self::new(device, data, threads, items, 1);
        blocks.tile_len = blocks.tile_len.min(tile_len as u32);
        let items = blocks.shape.round_up(items);
        blocks.threads = blocks.threads.min(blocks.tile_len.div_ceil(items).next_multiple_of(32).max(64));
        Self { is_small: true, ..blocks }
    }

    /// For the long segments of a small job, which has fewer than 2^31 items. One `RankRuns` pass merges them, provided
    /// that even a segment of the whole array has few enough tiles. It asks for tiles of at least `least_len` items.
    pub fn for_small_segments(device: &DeviceInfo, data: &SortData, least_len: u32) -> Self {
        let tile_len = data.len.div_ceil(1 << RANKED_LEVELS).max(least_len.into()).next_multiple_of(32);
        let blocks = Self::small(device, data, tile_len);
        if data.len > u64::from(blocks.tile_len) << RANKED_LEVELS || data.len > device.most_ranked_items().into() {
            return Self::large(device, data).rarely_needed();
        }
        Self { levels: RANKED_LEVELS, is_ranked: true, waves: 1, ..blocks }
    }

    /// Whether each block of a pass finds its own splits, which takes two warps.
    fn own_splits(&self) -> bool {
        self.is_small && self.threads >= 64
    }

    fn for_array(device: &DeviceInfo, data: &SortData) -> Self {
        if data.likely_bytes() > device.small_sort_bytes().into() {
            return Self::large(device, data);
        }
        // Tiles are just long enough to fill the card once.
        let even = data.len.div_ceil(device.multiprocessors.into()).next_power_of_two();
        let longest = 1 << (device.small_tile_bytes() / data.item_bytes().max(8)).ilog2();
        Self::small(device, data, even.max(device.small_tile_items().into()).min(longest).min(data.len))
    }

    /// The most passes that a segment of up to `len` items takes.
    pub fn most_passes(&self, len: u64) -> u32 {
        len.div_ceil(self.tile_len.into()).next_power_of_two().ilog2().div_ceil(self.levels)
    }

    /// Allocates a table for the tiles of up to `ranges` ranges with `len` items in all. `listed` is the table's
    /// counter.
    pub fn tile_list(&self, plan: &mut Plan, len: u64, ranges: u64, listed: Global<u64>) -> TileList {
        let capacity = if ranges == 0 { 0 } else { ranges + len / u64::from(self.tile_len) };
        TileList {
            table: plan.scratch(capacity),
            listed,
            capacity: capacity as u32,
            tile_len: self.tile_len,
            levels: self.levels,
        }
    }

    /// Launches a block for each tile. Where there may be far fewer tiles than `tiles.most`, the grid is capped and its
    /// blocks loop.
    fn launch(&self, plan: &mut Plan, data: &SortData, kernel: impl Kernel, tiles: &Tiles, shared_bytes: u32) {
        let grid = Grid { blocks: tiles.most, threads: self.threads, shared_bytes };
        if tiles.table.is_null() && !self.is_mostly_empty {
            plan.launch(&data.order, data.tagged(), kernel, grid)
        } else {
            plan.launch_in_waves(self.waves, &data.order, data.tagged(), kernel, grid)
        }
    }

    /// The items per thread that the longest tile needs in a pass with a fan-in of `2^fan_log`.
    fn items(&self, fan_log: u32) -> u32 {
        self.shape.round_up(self.tile_len.div_ceil(self.threads - MergeTiles::spare_threads(fan_log)))
    }

    /// Sorts the tiles, and merges them in `passes` passes.
    pub fn sort(&self, plan: &mut Plan, data: &SortData, route: Route, tiles: Tiles, passes: u32) {
        let is_ranked = self.is_ranked && passes > 0;
        let mut claims = Claims::default();
        if is_ranked && data.order.is_custom() {
            claims = Claims { words: plan.scratch(data.len.div_ceil(64)), len: data.len.div_ceil(64) };
        }
        let shared_bytes = SortTiles::shared_bytes(self.threads, self.items(1), self.item_bytes);
        self.launch(plan, data, SortTiles { route, tiles, claims }, &tiles, shared_bytes);
        if is_ranked {
            return self.rank(plan, data, route, tiles, claims);
        }
        let pass = if passes > 0 { self.pass(plan, data, route, tiles) } else { return };
        for stage in 1..=passes {
            let levels = tiles.first.levels_after(stage) - tiles.first.levels_after(stage - 1);
            let fan_log = if tiles.table.is_null() { levels } else { self.levels };
            self.merge(plan, data, Pass { fan_log, stage, ..pass });
        }
    }

    fn sort_whole(&self, plan: &mut Plan, data: &SortData) {
        let tiles = self.tiles_of(data.length());
        let route = data.route(plan, tiles.first.passes.into());
        self.sort(plan, data, route, tiles, tiles.first.passes.into());
    }

    fn rank(&self, plan: &mut Plan, data: &SortData, route: Route, tiles: Tiles, claims: Claims) {
        let runs = if tiles.table.is_null() { tiles.most } else { data.len.div_ceil(self.tile_len.into()) as u32 };
        let threads = 32 * runs.div_ceil(RankRuns::RUNS_PER_WARP as u32);
        let ranks = RankRuns { route, tiles, chunks_per_tile: self.tile_len.div_ceil(32), claims };
        let grid = Grid { blocks: data.len.div_ceil(32) as u32, threads, shared_bytes: 4 * threads };
        if tiles.table.is_null() {
            plan.launch(&data.order, false, ranks, grid)
        } else {
            plan.launch_in_waves(self.waves, &data.order, false, ranks, grid)
        }
    }

    /// What all passes over these tiles share.
    fn pass(&self, plan: &mut Plan, data: &SortData, route: Route, tiles: Tiles) -> Pass {
        let splits = if self.own_splits() { Global::NULL } else { plan.scratch(u64::from(tiles.most) << self.levels) };
        let records = if data.order.is_custom() { plan.scratch(tiles.most.into()) } else { Global::NULL };
        Pass { route, tiles, splits, records, ..Pass::default() }
    }

    fn merge(&self, plan: &mut Plan, data: &SortData, pass: Pass) {
        if !self.own_splits() {
            let blocks = (u64::from(pass.tiles.most) << pass.fan_log).div_ceil(128);
            let waves = self.waves.min(plan.device.waves());
            plan.launch_in_waves(waves, &data.order, false, SplitRuns(pass), Grid::new(blocks, 128, 0));
        }
        let shared_bytes = MergeTiles::shared_bytes(self.threads, self.items(pass.fan_log), self.item_bytes);
        self.launch(plan, data, MergeTiles(pass), &pass.tiles, shared_bytes);
        if data.order.is_custom() {
            let grid =
                Grid::new(pass.tiles.most.div_ceil(MENDING_THREADS).into(), MENDING_THREADS, MendPass::SHARED_BYTES);
            plan.launch_in_waves(1, &data.order, false, MendPass(pass), grid);
        }
    }

    fn tiles_of(&self, len: Length) -> Tiles {
        // The number of tiles is a `u32`. No card has the scratch for an array with more.
        let first = TileInfo::first(0, len.most.min(u64::from(self.tile_len) << 31), self.tile_len, self.levels);
        let shrinks = self.is_small && !len.count.is_null();
        Tiles { first, len, most: first.tiles, shrinks: shrinks.into(), ..Tiles::default() }
    }
}

/// Sorts an array that isn't empty, moving its values in every pass.
pub(super) fn sort_array(plan: &mut Plan, data: &SortData) {
    if sort_by_rank(plan, data) {
        return;
    }
    Blocks::for_array(plan.device, data).sort_whole(plan, data);
}

/// [`sort_array`] for an array whose count on the device is usually far below its capacity. It takes few passes with
/// small grids, and launches only kernels of the `merge_sort_lean` family.
pub(super) fn sort_mostly_empty(plan: &mut Plan, data: &SortData) {
    Blocks { is_mostly_empty: true, waves: 2, ..Blocks::large(plan.device, data) }.sort_whole(plan, data);
}

/// Sorts a short array in two launches, if it is neither too short nor too long for that.
fn sort_by_rank(plan: &mut Plan, data: &SortData) -> bool {
    let device = plan.device;
    if data.len <= device.single_block_items().into() || data.likely_bytes() > device.rank_sort_bytes().into() {
        return false;
    }
    let blocks = Blocks::small(device, data, data.len.div_ceil(device.rank_sort_runs().into()).max(32));
    let mut tiles = blocks.tiles_of(data.length());
    // Large keys can make tiles shorter than was asked for.
    if tiles.most > device.rank_sort_runs() {
        return false;
    }
    tiles.first.passes = 1;
    let route = data.route(plan, 1);
    Blocks { is_ranked: true, ..blocks }.sort(plan, data, route, tiles, 1);
    true
}

/// Merges the `first_len` items of the data's input with `second`, which holds the rest.
pub fn merge(plan: &mut Plan, data: &SortData, first_len: Length, second: Arrays) {
    if data.len == 0 {
        return;
    }
    let blocks = match Blocks::for_array(plan.device, data) {
        small if small.own_splits() => small,
        _ => Blocks::new(plan.device, data, plan.device.merge_threads(), u32::MAX, 1),
    };
    let mut tiles = blocks.tiles_of(data.length());
    tiles.first.passes = 1;

    let mut payload = data.payload();
    payload.unit = payload.unit.min(1 << (second.values.get() | 8).trailing_zeros());
    // The merge is stage 1 of `0..=1`, which reads the route's `odd` arrays.
    let route = Route { odd: data.input, output: data.output, payload, ..Route::default() };
    let pass = blocks.pass(plan, data, route, tiles);
    blocks.merge(plan, data, Pass { fan_log: 1, stage: 1, second, first_len, ..pass });
}
