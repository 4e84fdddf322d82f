//! Plans the radix sort. The number of rounds follows from the length alone.

use warpsort_kernels::block::{Arrays, Route};
use warpsort_kernels::radix::{
    Bucket, Buckets, ChooseDigits, CountDigits, FAN, FinishBuckets, Round, Scatter, SumCounts, tuning,
};
use warpsort_kernels::simt::Global;

use super::merge_sort::{self, Blocks};
use super::{Grid, Plan, SortData};
use crate::kernels::Binding;

/// Sorts the whole array.
pub fn sort(plan: &mut Plan, data: &SortData) {
    if data.order.code_bits == Some(0) && data.index_bytes == 0 {
        plan.copy(data.input.keys, data.output.keys, data.len * data.order.stored_bytes as u64);
        return plan.copy(data.input.values, data.output.values, data.len * data.value_bytes);
    }
    data.sort_with(plan, sort_array);
}

/// The launch shape of the finish, for buckets of up to `wanted` items.
fn finish_grid(plan: &Plan, data: &SortData, wanted: u64) -> (Grid, u32) {
    let (shape, item_bytes) = (tuning::finish_shape(data.item_bytes() as usize), data.item_bytes());
    let bytes = |threads, items| FinishBuckets::shared_bytes(threads, items, item_bytes);
    let per_warp = bytes(32, shape.most()) - bytes(0, shape.most());
    let warps =
        plan.tuning.warps_that_fit((plan.tuning.finish_items / shape.most()).clamp(32, 512), per_warp, bytes(0, 0));
    let threads = 32 * warps.min(wanted.div_ceil((32 * shape.round_up(9)).into()).min(32) as u32);
    let items = shape.round_up(wanted.div_ceil(threads.into()).min(64) as u32);
    (Grid { blocks: 0, threads, shared_bytes: bytes(threads, items) }, threads * items)
}

fn sort_array(plan: &mut Plan, data: &SortData) {
    // A small sort waits for launches, and the merge sort has fewer.
    let is_large = data.len * u64::from(data.item_bytes()) >= plan.tuning.radix_from_bytes.into();
    let Some(code_bits) = data.order.code_bits.filter(|_| is_large) else {
        return merge_sort::sort_array(plan, data);
    };
    let (grid, capacity) = finish_grid(plan, data, data.len);
    // Buckets vary, so they aim lower than the capacity. One more round is worth it only well above that.
    let bucket_len = u64::from(capacity) * u64::from(plan.tuning.bucket_percent) / 100;
    let fits_after = |rounds: u32| {
        data.len >> (8 * rounds) <= if rounds == 0 { capacity.into() } else { (bucket_len + u64::from(capacity)) / 2 }
    };
    let rounds = (0..).find(|&rounds| fits_after(rounds) || 8 * rounds >= code_bits.max(1)).unwrap_or(0);

    let blocks = Blocks::large(plan.tuning, data);
    let most_long = if rounds == 0 { 0 } else { data.len / (u64::from(capacity) + 1) };
    let (mut route, mut buckets, mut count) =
        (data.route(plan, 2 * rounds), Buckets { table: Global::NULL, len: data.len }, 1);
    let counters = if rounds == 0 { Global::NULL } else { plan.filled::<u64>(u64::from(rounds) + 1, 0) };
    if rounds > 0 {
        // The last round writes the even arrays, so with an odd number of rounds the first does too.
        let mut scatters = Route { output: route.even, values_copy: Global::NULL, ..route };
        scatters.payload.index_bytes = route.payload.index_bytes.min(route.payload.bytes);
        if data.in_place && rounds % 2 == 1 {
            plan.copy(route.input.keys, route.odd.keys, data.len * data.order.stored_bytes as u64);
            plan.copy(route.input.values, route.odd.values, data.len * data.value_bytes);
            scatters.input =
                Arrays { values: if data.value_bytes > 0 { route.odd.values } else { Global::NULL }, ..route.odd };
        }
        let mut len = data.len;
        for stage in 0..rounds {
            // Codes that the rounds can use up get full digits. Otherwise the rounds share the work evenly.
            let even_fan = (len as f64 / bucket_len as f64).powf(1.0 / f64::from(rounds - stage)).ceil() as u64;
            let fan = if 8 * rounds >= code_bits && data.len >> code_bits > 16 {
                FAN.into()
            } else {
                even_fan.clamp(1, FAN.into())
            };
            let stride = if stage == 0 { fan } else { (2 * fan).min(FAN.into()) };
            len = len.div_ceil(fan);
            let children = plan.scratch(count * stride);
            let shape = RoundShape { stage, rounds, stride: stride as u32, child_len: len, count };
            plan.phase(|plan| shape.plan(plan, data, scatters, buckets, children, counters.at(stage.into())));
            (buckets.table, count) = (children, count * stride);
        }

        route = Route { input: route.even, values_copy: Global::NULL, ..route };
        if data.tagged() && !route.hop(0, 0).tag_is_value && route.input.values.get() == route.output.values.get() {
            route.values_copy = route.odd.values;
            plan.copy(route.input.values, route.values_copy, data.len * u64::from(route.payload.bytes));
        }
    }

    let tiles = blocks.tile_list(plan, data.len, most_long.min(count), counters.at(rounds.into()));
    let in_place = route.input.values.get() == route.output.values.get()
        && (route.output.keys.is_null() || route.input.keys.get() == route.output.keys.get());
    let finish = FinishBuckets { route, buckets, tiles, capacity, in_place: in_place.into() };
    plan.launch(&data.order, data.tagged(), finish, Grid { blocks: count as u32, ..grid });
    if most_long > 0 {
        blocks.sort(plan, data, route, tiles.tiles(), blocks.most_passes(data.len));
    }
}

struct RoundShape {
    stage: u32,
    rounds: u32,
    stride: u32,
    child_len: u64,
    /// The number of buckets.
    count: u64,
}

impl RoundShape {
    fn plan(
        &self,
        plan: &mut Plan,
        data: &SortData,
        route: Route,
        buckets: Buckets,
        children: Global<Bucket>,
        totals: Global<u64>,
    ) {
        let (tuning, shape, key_bytes) =
            (plan.tuning, tuning::scatter_shape(data.item_bytes() as usize), data.order.key_bytes as u32);
        let threads = tuning.scatter_threads;
        let tile_len = threads * shape.most();
        let shared_bytes = Scatter::table_bytes(threads, key_bytes) + tile_len * data.item_bytes();
        // Narrow keys get longer sections, to keep the counts within the scratch limit.
        let count_bytes = if data.len >> 32 == 0 { 4 } else { 8 };
        let section_len = (24 * FAN * count_bytes / (data.order.stored_bytes as u32 + route.payload.bytes))
            .next_multiple_of(tile_len);
        let most_sections = data.len / u64::from(section_len) + self.count;
        let resident = tuning.resident_blocks(threads, shared_bytes, shape.registers);
        let sections_per_block = (most_sections / u64::from(4 * resident)).clamp(1, tuning.sections_per_block.into());
        let most_blocks = most_sections / sections_per_block + self.count;

        let round = Round {
            route,
            stage: self.stage,
            last_stage: self.rounds - 1,
            buckets,
            children,
            stride: self.stride,
            child_len: self.child_len,
            section_len,
            sections_per_block: sections_per_block as u32,
            count_bytes,
            splits: plan.scratch(self.count),
            splitters: plan.scratch(self.count * u64::from(FAN * key_bytes)),
            totals,
            owners: plan.scratch(most_blocks),
            counts: plan.scratch(most_sections * u64::from(self.stride * count_bytes)),
        };
        let sampling = Grid {
            blocks: self.count as u32,
            threads: ChooseDigits::THREADS,
            shared_bytes: ChooseDigits::SHARED_BYTES,
        };
        plan.launch(&data.order, false, ChooseDigits(round), sampling);
        let sharing = Grid { blocks: most_blocks as u32, threads, shared_bytes };
        plan.launch(
            &data.order,
            false,
            CountDigits(round),
            Grid { threads: FAN, shared_bytes: CountDigits::SHARED_BYTES, ..sharing },
        );
        let width_log = (most_sections / self.count / SumCounts::BATCH as u64).next_power_of_two().ilog2().min(10);
        let threads = if width_log > 5 { 1 << width_log } else { 128 };
        let blocks = ((self.count * u64::from(self.stride)) << width_log).div_ceil(threads.into()) as u32;
        let sums = SumCounts { round, buckets: self.count as u32, width_log };
        plan.launch(&Binding::plain(), false, sums, Grid { blocks, threads, shared_bytes: SumCounts::SHARED_BYTES });
        plan.launch(&data.order, data.tagged(), Scatter(round), sharing);
    }
}
