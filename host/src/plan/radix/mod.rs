//! Plans the radix sort of equal rows. The number of rounds follows from their length alone.

mod round;
mod tally;

use round::Stage;
use warpsort_kernels::block::{Arrays, Route};
use warpsort_kernels::radix::{Buckets, FAN, FinishBuckets, tuning};
use warpsort_kernels::simt::Global;

use super::merge_sort::{self, Blocks};
use super::{Grid, Plan, SortData, Tuning};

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
    let narrow_from = tuning.bytewise_from_items * data.order.code_bits.div_ceil(8).pow(2);
    data.len * u64::from(data.item_bytes()) >= tuning.radix_from_bytes.into()
        || (data.order.code_bits <= MOST_BYTEWISE_BITS && data.len >= narrow_from.into())
}

/// Sorts an array that isn't empty, moving its values in every pass.
pub(super) fn sort_array(plan: &mut Plan, data: &SortData) {
    if !is_large(plan.tuning, data) {
        merge_sort::sort_array(plan, data)
    } else if data.order.can_tally && !data.tagged() {
        tally::sort(plan, data)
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

struct Rows<'a> {
    data: &'a SortData,
    row_len: u64,
    keep: u64,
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
        let (data, grid) = (self.data, self.finish_grid(plan.tuning));
        let capacity = u64::from(grid.threads * tuning::finish_shape(data.item_bytes() as usize).most());
        // Buckets vary, so they aim lower than the capacity. One more round is worth it only well above that.
        let bucket_len = (capacity * u64::from(plan.tuning.bucket_percent) / 100).min(plan.tuning.bucket_items.into());
        let is_enough =
            |rounds: &u32| self.row_len >> (8 * rounds) <= ((bucket_len + capacity) / 2).max(capacity * 5 / 7);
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
            let stride = if stage.index == 0 { fan } else { (fan + fan.div_ceil(2)).min(FAN) };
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

    fn finish_grid(&self, tuning: &Tuning) -> Grid {
        let (item_bytes, shape) = (self.data.item_bytes(), tuning::finish_shape(self.data.item_bytes() as usize));
        let bytes = |threads| FinishBuckets::shared_bytes(threads, item_bytes);
        let fitting = |threads: u32| tuning.threads_that_fit(threads.min(shape.most_threads()), bytes);
        let is_lean = item_bytes == 8 && self.data.len >= tuning.lean_finish_from.into();
        let usual = fitting(if is_lean { tuning.lean_finish_threads } else { tuning.finish_threads });
        // A larger block is better than a second round. It has two fifths more room than the average bucket needs.
        let for_one_round = (self.row_len * 7 / u64::from(5 * FAN * shape.most())).next_multiple_of(32);
        let threads = if for_one_round <= fitting(tuning.most_finish_threads).into() {
            usual.max(for_one_round as u32)
        } else {
            usual
        };
        Grid { blocks: 0, threads, shared_bytes: bytes(threads) }
    }

    /// Sorts the last round's children on chip, or else by merging.
    fn finish(&self, plan: &mut Plan, route: Route, stage: &Stage, grid: Grid, listed: Global<u64>) {
        let (data, blocks) = (self.data, Blocks::large(plan.tuning, self.data).rarely_needed());
        let tiles = blocks.tile_list(plan, data.len, stage.buckets, listed);
        let in_place = route.input.values.get() == route.output.values.get()
            && (route.output.keys.is_null() || route.input.keys.get() == route.output.keys.get());
        let buckets = Buckets { table: stage.table, row_len: self.row_len };
        let finish = FinishBuckets { route, buckets, tiles, in_place: in_place.into() };
        plan.launch(&data.order, data.tagged(), finish, Grid { blocks: stage.buckets as u32, ..grid });
        blocks.sort(plan, data, route, tiles.tiles(), blocks.most_passes(self.row_len));
    }
}
