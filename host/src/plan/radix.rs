//! Plans the radix sort of equal rows. The number of rounds follows from their length alone.

use warpsort_kernels::block::{Arrays, Route};
use warpsort_kernels::radix::{
    Bucket, Buckets, ChooseDigits, CountDigits, FAN, FinishBuckets, RepeatKeys, Round, Scatter, SumCounts, Tally,
    TallyKeys, tuning,
};
use warpsort_kernels::simt::Global;

use super::merge_sort::{self, Blocks};
use super::{Grid, Plan, SortData, Tuning};
use crate::kernels::Binding;

/// Codes up to this wide take a round for each byte, and no finish.
const MOST_BYTEWISE_BITS: u32 = 16;

/// Sorts the whole array.
pub fn sort(plan: &mut Plan, data: &SortData) {
    if data.order.code_bits == 0 && data.index_bytes == 0 {
        plan.copy(data.input.keys, data.output.keys, data.len * data.order.stored_bytes as u64);
        return plan.copy(data.input.values, data.output.values, data.len * data.value_bytes);
    }
    data.sort_with(plan, sort_array);
}

/// Whether a single array is worth rounds. A small sort waits for launches, and the merge sort has fewer.
pub(super) fn is_large(tuning: &Tuning, data: &SortData) -> bool {
    data.len * u64::from(data.item_bytes()) >= tuning.radix_from_bytes.into()
        || (data.order.code_bits <= MOST_BYTEWISE_BITS && data.len >= tuning.bytewise_from_items.into())
}

/// Sorts an array that isn't empty, moving its values in every pass.
pub(super) fn sort_array(plan: &mut Plan, data: &SortData) {
    if !is_large(plan.tuning, data) {
        merge_sort::sort_array(plan, data)
    } else if data.order.can_tally
        && !data.tagged()
        && data.len >> data.order.code_bits >= plan.tuning.keys_per_tally.into()
    {
        sort_by_tally(plan, data)
    } else {
        sort_rows(plan, data, data.len, data.len)
    }
}

/// Sorts each row, or at least as far as its first `keep` items. New indices count from the start of their row.
pub(super) fn sort_rows(plan: &mut Plan, data: &SortData, row_len: u64, keep: u64) {
    let rows = Rows { data, row_len, keep };
    match data.order.code_bits {
        bits @ ..=MOST_BYTEWISE_BITS => rows.sort_by_bytes(plan, bits.div_ceil(8).max(1)),
        _ => rows.sort_from_the_top(plan),
    }
}

fn sort_by_tally(plan: &mut Plan, data: &SortData) {
    let (bits, threads) = (8 * data.order.stored_bytes as u32, plan.tuning.tally_threads);
    let vectors = (data.len * data.order.stored_bytes as u64).div_ceil(16);
    let tally = Tally { keys: data.input.keys, len: data.len, counts: plan.filled(1 << bits, 0) };

    let slice_log = bits.min((plan.tuning.shared_bytes / 4).ilog2());
    // A block counts more keys than it has counters to add up afterwards, and fewer than a counter holds.
    let grid = plan.grid_in_waves(
        1,
        (vectors / u64::from(4 * threads)).min(data.len >> slice_log),
        threads,
        4 << slice_log,
        64,
    );
    let parts = (grid.blocks >> (bits - slice_log)).max(1 + (data.len >> 31) as u32);
    plan.launch(
        &data.order,
        false,
        TallyKeys { tally, slice_log },
        Grid { blocks: parts << (bits - slice_log), ..grid },
    );

    sum_counts(plan, SumCounts { counts: tally.counts, listed: Global::NULL, rows: 1 << bits }, 1);
    let blocks = vectors.div_ceil((256 * RepeatKeys::VECTORS_PER_THREAD).into()) as u32;
    let repeat = RepeatKeys(Tally { keys: data.output.keys, ..tally });
    plan.launch(&data.order, false, repeat, Grid { blocks, threads: 256, shared_bytes: 0 });
}

fn sum_counts(plan: &mut Plan, sums: SumCounts, columns: u32) {
    let most_threads = if columns == 1 { 1024 } else { 256 };
    let threads = sums.rows.div_ceil(SumCounts::BATCH as u32).next_multiple_of(32).min(most_threads);
    plan.launch(
        &Binding::plain(),
        false,
        sums,
        Grid { blocks: columns, threads, shared_bytes: SumCounts::SHARED_BYTES },
    );
}

struct Rows<'a> {
    data: &'a SortData,
    row_len: u64,
    keep: u64,
}

/// What differs between the rounds of one sort.
struct Stage {
    index: u32,
    /// The buckets, or null for the rows.
    table: Global<Bucket>,
    buckets: u64,
    children: Global<Bucket>,
    stride: u32,
    child_len: u64,
}

impl Rows<'_> {
    fn first_stage(&self) -> Stage {
        let (buckets, none) = (self.data.len / self.row_len, Global::NULL);
        Stage { index: 0, table: none, buckets, children: none, stride: FAN, child_len: 1 }
    }

    fn sort_by_bytes(&self, plan: &mut Plan, rounds: u32) {
        let (data, needs_copy) = (self.data, self.data.in_place && rounds == 1);
        let mut route = data.scratch_route(plan, rounds - 1 + u32::from(needs_copy));
        if needs_copy {
            plan.copy(route.input.keys, route.odd.keys, data.len * data.order.stored_bytes as u64);
            plan.copy(route.input.values, route.odd.values, data.len * data.value_bytes);
            route.input =
                Arrays { values: if data.value_bytes > 0 { route.odd.values } else { Global::NULL }, ..route.odd };
        }
        let counters = plan.filled::<u64>(rounds.into(), 0);
        for index in 0..rounds {
            plan.phase(|plan| self.round(plan, route, rounds, &Stage { index, ..self.first_stage() }, counters));
        }
    }

    fn sort_from_the_top(&self, plan: &mut Plan) {
        let (data, grid) = (self.data, self.finish_grid(plan));
        let capacity = u64::from(grid.threads * tuning::finish_shape(data.item_bytes() as usize).most());
        // Buckets vary, so they aim lower than the capacity. One more round is worth it only well above that.
        let bucket_len = capacity * u64::from(plan.tuning.bucket_percent) / 100;
        let is_enough = |rounds: &u32| self.row_len >> (8 * rounds) <= (bucket_len + capacity) / 2;
        let rounds = (1..).find(is_enough).unwrap_or(1);

        // The rounds end in the even arrays, unless the first would then write what it reads.
        let route = data.scratch_route(plan, 2);
        let (last, other) =
            if data.in_place && rounds % 2 == 1 { (route.odd, route.even) } else { (route.even, route.odd) };
        let mut scatters = Route { output: last, even: last, odd: other, ..route };
        scatters.payload.index_bytes = route.payload.index_bytes.min(route.payload.bytes);

        let counters = plan.filled::<u64>(u64::from(rounds) + 1, 0);
        let (mut stage, mut len) = (self.first_stage(), self.row_len);
        while stage.index < rounds {
            let even_fan = (len as f64 / bucket_len as f64).powf(1.0 / f64::from(rounds - stage.index)).ceil() as u32;
            let fan = even_fan.clamp(1, FAN);
            len = len.div_ceil(fan.into());
            // Later buckets differ in length, so some need more digits.
            let stride = if stage.index == 0 { fan } else { (2 * fan).min(FAN) };
            let children = plan.scratch(stage.buckets * u64::from(stride));
            stage = Stage { children, stride, child_len: len, ..stage };
            plan.phase(|plan| self.round(plan, scatters, rounds, &stage, counters));
            stage =
                Stage { index: stage.index + 1, table: children, buckets: stage.buckets * u64::from(stride), ..stage };
        }

        let mut route = Route { input: last, ..route };
        if data.tagged() && !route.hop(0, 0).tag_is_value {
            route.values_copy = other.values;
            plan.copy(last.values, other.values, data.len * u64::from(route.payload.bytes));
        }
        self.finish(plan, route, &stage, grid, counters.at(rounds.into()));
    }

    fn finish_grid(&self, plan: &Plan) -> Grid {
        let bytes = |threads| FinishBuckets::shared_bytes(threads, self.data.item_bytes());
        let threads = 32 * plan.tuning.warps_that_fit(plan.tuning.finish_threads, bytes(32) - bytes(0), bytes(0));
        Grid { blocks: 0, threads, shared_bytes: bytes(threads) }
    }

    /// Sorts the last round's children on chip, or else by merging.
    fn finish(&self, plan: &mut Plan, route: Route, stage: &Stage, grid: Grid, listed: Global<u64>) {
        let (data, blocks) = (self.data, Blocks::large(plan.tuning, self.data));
        let tiles = blocks.tile_list(plan, data.len, stage.buckets, listed);
        let in_place = route.input.values.get() == route.output.values.get()
            && (route.output.keys.is_null() || route.input.keys.get() == route.output.keys.get());
        let buckets = Buckets { table: stage.table, row_len: self.row_len };
        let finish = FinishBuckets { route, buckets, tiles, in_place: in_place.into() };
        plan.launch(&data.order, data.tagged(), finish, Grid { blocks: stage.buckets as u32, ..grid });
        blocks.sort(plan, data, route, tiles.tiles(), blocks.most_passes(self.row_len));
    }

    fn scatter_threads(&self, tuning: &Tuning, stage: &Stage, items: u32) -> u32 {
        let sections_each = self.data.len / u64::from(tuning.scatter_threads * items * tuning.multiprocessors);
        let has_many_digits =
            !stage.children.is_null() && stage.child_len * u64::from(FAN / 2) < self.data.len / stage.buckets;
        match sections_each {
            0 => FAN,
            16.. if self.data.item_bytes() > 4 && has_many_digits => tuning.wide_scatter_threads,
            _ => tuning.scatter_threads,
        }
    }

    fn round(&self, plan: &mut Plan, route: Route, rounds: u32, stage: &Stage, counters: Global<u64>) {
        let (data, tuning) = (self.data, plan.tuning);
        let shape = tuning::scatter_shape(data.item_bytes() as usize);
        let threads = self.scatter_threads(tuning, stage, shape.most());
        let section_len = threads * shape.most();
        // Long stretches need fewer counts, and short ones spread a small sort over the card.
        let sections = (data.len / u64::from(section_len * tuning.stretches))
            .min(data.len / stage.buckets / u64::from(section_len));
        let sections_log = sections.clamp(1, u64::from(u16::MAX) / u64::from(section_len) + 1).ilog2();
        let stretch_len = u64::from(section_len << sections_log);
        let stretches = match stage.table.is_null() {
            true => stage.buckets * self.row_len.div_ceil(stretch_len),
            false => stage.buckets + data.len / stretch_len,
        };

        let samplers = if stage.stride > 64 || stage.buckets <= tuning.multiprocessors.into() { 512 } else { 256 };
        let curve_bytes = ChooseDigits::curve_bytes(samplers);
        let table_bytes =
            if stage.children.is_null() { 0 } else { Round::table_bytes(curve_bytes, data.order.key_bytes as u32) };
        let round = Round {
            route,
            stage: stage.index,
            last_stage: rounds - 1,
            buckets: Buckets { table: stage.table, row_len: self.row_len },
            children: stage.children,
            keep: self.keep,
            child_len: stage.child_len,
            stride: stage.stride,
            section_len,
            sections_log,
            curve_bytes,
            splits: plan.scratch(stage.buckets * Round::SPLIT_BYTES),
            tables: plan.scratch(stage.buckets * u64::from(table_bytes)),
            stretches: plan.scratch(stretches),
            listed: counters.at(stage.index.into()),
            counts: plan.scratch(stretches * u64::from(stage.stride)),
            earlier: plan.scratch(((stretches << sections_log) - stretches) * u64::from(stage.stride)),
        };

        let grid = |blocks: u64, threads, shared_bytes| Grid { blocks: blocks as u32, threads, shared_bytes };
        plan.launch(
            &data.order,
            false,
            ChooseDigits(round),
            grid(stage.buckets, samplers, ChooseDigits::shared_bytes(samplers)),
        );
        plan.launch(
            &data.order,
            false,
            CountDigits(round),
            grid(stretches, FAN, CountDigits::shared_bytes(sections_log)),
        );
        sum_counts(
            plan,
            SumCounts { counts: round.counts, listed: round.listed, rows: stretches as u32 },
            stage.stride,
        );
        let grid =
            grid(stretches << sections_log, threads, Scatter::table_bytes(threads) + section_len * data.item_bytes());
        let scatter =
            Scatter { round, ahead: tuning.resident_blocks(threads, grid.shared_bytes, shape.registers).div_ceil(2) };
        plan.launch(&data.order, data.tagged(), scatter, grid);
    }
}
