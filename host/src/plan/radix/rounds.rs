//! Plans the radix sort of rows or segments in rounds, whose number follows from their usual length alone.

use warpsort_kernels::block::Bucket;
use warpsort_kernels::block::{Arrays, Length, Route};
use warpsort_kernels::merge_sort::CopyTileValues;
use warpsort_kernels::radix::{Buckets, FAN, FinishBuckets, FinishLongBuckets, LongBuckets, tuning as shapes};
use warpsort_kernels::simt::Global;

use super::round::Stage;
use crate::plan::Binding;
use crate::plan::merge_sort::Blocks;
use crate::plan::{DeviceInfo, Grid, Plan, SMALL_THREADS, SortData};

/// Codes up to this wide take a round for each byte, and no finish.
const MOST_BYTEWISE_BITS: u32 = 16;

/// The first round has room for segments that are this many times as long as the average.
const SLACK: u32 = 3;

/// Rows to sort. New indices count from the start of their row.
pub struct RadixRows<'a> {
    pub data: &'a SortData,
    /// The length of a row, or the average one of a segment.
    pub row_len: u64,
    /// Segments to sort instead of rows, and their number. Their indices count from the start of the array.
    pub segments: Option<(Global<Bucket>, u64)>,
    /// How many of a row's items take part: all, unless there is only one row.
    pub len: Length,
}

impl RadixRows<'_> {
    pub fn sort(&self, plan: &mut Plan) {
        match self.data.order.code_bits {
            bits @ ..=MOST_BYTEWISE_BITS => self.sort_by_bytes(plan, bits.div_ceil(8).max(1)),
            _ => self.sort_from_the_top(plan),
        }
    }

    pub(super) fn buckets(&self, stage: &Stage) -> Buckets {
        Buckets { table: stage.table, row_len: self.row_len, len: self.len }
    }

    fn first_stage(&self) -> Stage {
        let (table, buckets) = self.segments.unwrap_or((Global::NULL, self.data.len / self.row_len));
        Stage { index: 0, table, buckets, children: Global::NULL, stride: FAN, child_len: 1 }
    }

    /// The longest segment for which the rounds leave buckets that a block can finish.
    pub fn longest_segment(&self, device: &DeviceInfo) -> u64 {
        if self.data.order.code_bits <= MOST_BYTEWISE_BITS {
            return self.data.len;
        }
        let (rounds, bucket_len) = self.rounds(device);
        let first_fan = fan(self.row_len, bucket_len, rounds);
        // A longer segment makes longer children. Later rounds, or larger blocks of the finish, take up half as much again.
        let for_digits = self.row_len * u64::from((SLACK * first_fan).min(FAN)) / u64::from(first_fan);
        (for_digits * 3 / 2).min(self.data.len)
    }

    /// The number of rounds, and the length that they aim to leave buckets at.
    fn rounds(&self, device: &DeviceInfo) -> (u32, u64) {
        let capacity = self.capacity(self.finish_threads(device));
        // Buckets vary, so they aim lower than the capacity. One more round is worth it only well above that.
        let bucket_len = (capacity * u64::from(device.bucket_percent()) / 100).min(device.bucket_items().into());
        let is_enough = |rounds: &u32| {
            self.row_len >> (device.round_bits() * rounds) <= ((bucket_len + capacity) / 2).max(capacity * 5 / 7)
        };
        ((1..).find(is_enough).unwrap_or(1), bucket_len)
    }

    fn sort_by_bytes(&self, plan: &mut Plan, rounds: u32) {
        let data = self.data;
        let needs_copy = self.data.in_place && rounds == 1;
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
        let data = self.data;
        let threads = self.finish_threads(plan.device);
        let (rounds, bucket_len) = self.rounds(plan.device);

        // The rounds end in the even arrays, unless the first would then write what it reads.
        let route = data.scratch_route(plan, 2);
        let (last, other) =
            if data.in_place && rounds % 2 == 1 { (route.odd, route.even) } else { (route.even, route.odd) };
        let mut scatters = Route { output: last, even: last, odd: other, ..route };
        scatters.payload.index_bytes = route.payload.index_bytes.min(route.payload.bytes);

        let counters = plan.filled::<u64>(u64::from(rounds) + 2, 0);
        let mut stage = self.first_stage();
        let mut len = self.row_len;
        while stage.index < rounds {
            let fan = fan(len, bucket_len, rounds - stage.index);
            len = len.div_ceil(fan.into());
            // Later buckets differ in length, so some need more digits.
            let stride = match (stage.index, self.segments) {
                (0, None) => fan,
                (0, Some(_)) => (SLACK * fan).min(FAN),
                _ => (fan + fan.div_ceil(2)).min(FAN),
            };
            let children = plan.scratch(stage.buckets * u64::from(stride));
            stage = Stage { children, stride, child_len: len, ..stage };
            plan.phase(|plan| self.round(plan, scatters, rounds, &stage, counters));
            stage =
                Stage { index: stage.index + 1, table: children, buckets: stage.buckets * u64::from(stride), ..stage };
        }

        // The finish writes the output, and the first stage of a merge writes either set of arrays. Whichever would gather
        // values within one array reads a copy in the other.
        let mut route = Route { input: last, ..route };
        if data.tagged() && !route.hop(0, 0).tag_is_value {
            route.values_copy = other.values;
        }
        self.finish(plan, route, &stage, threads, counters.at(rounds.into()));
    }

    /// The longest bucket that a block of the finish can sort.
    fn capacity(&self, threads: u32) -> u64 {
        (threads * shapes::finish_shape(self.data.item_bytes() as usize).most()).into()
    }

    /// As many of these `threads` as a block of the finish can have.
    fn fitting(&self, device: &DeviceInfo, threads: u32) -> u32 {
        let item_bytes = self.data.item_bytes();
        let threads = threads.min(shapes::finish_shape(item_bytes as usize).most_threads());
        device.threads_that_fit(threads, |threads| FinishBuckets::shared_bytes(threads, item_bytes))
    }

    /// The threads in a block of the finish's first kernel.
    fn finish_threads(&self, device: &DeviceInfo) -> u32 {
        let is_lean = self.data.item_bytes() == 8 && self.data.len >= device.lean_finish_from().into();
        let usual = self.fitting(device, if is_lean { device.lean_finish_threads() } else { device.finish_threads() });
        // A block that has a multiprocessor's registers to itself may as well use them all.
        let is_alone = 2 * usual > shapes::finish_shape(self.data.item_bytes() as usize).most_threads();
        let usual = if is_alone { self.fitting(device, device.most_finish_threads()) } else { usual };
        // A larger block is better than a second round. It has two fifths more room than the average bucket needs.
        let for_one_round = (self.row_len * 7 / (5 * self.capacity(FAN))).next_multiple_of(32);
        let fits = for_one_round <= self.fitting(device, device.most_finish_threads()).into();
        if fits { usual.max(for_one_round as u32) } else { usual }
    }

    /// Sorts the last round's children on chip, or else by merging. It has two zeroed `counters`.
    fn finish(&self, plan: &mut Plan, route: Route, stage: &Stage, threads: u32, counters: Global<u64>) {
        let data = self.data;
        let blocks = Blocks::large(plan.device, data).rarely_needed();
        let tiles = blocks.tile_list(plan, data.len, stage.buckets, counters);
        let most_threads = self.fitting(plan.device, plan.device.most_finish_threads()).max(threads);
        let most_long = if most_threads > threads { data.len / self.capacity(threads) } else { 0 };
        let long = LongBuckets {
            indices: plan.scratch(most_long),
            listed: counters.at(1),
            most_len: self.capacity(most_threads),
        };
        let in_place = route.input.values.get() == route.output.values.get()
            && (route.output.keys.is_null() || route.input.keys.get() == route.output.keys.get());

        let gathers = !route.values_copy.is_null();
        let gathers_in_output = gathers && route.input.values.get() == route.output.values.get();
        if gathers_in_output {
            plan.copy(route.input.values, route.values_copy, data.len * u64::from(route.payload.bytes));
        }

        let finish = FinishBuckets { route, buckets: self.buckets(stage), long, tiles, in_place: in_place.into() };
        let grid =
            |blocks, threads| Grid::new(blocks, threads, FinishBuckets::shared_bytes(threads, data.item_bytes()));
        plan.launch(&data.order, data.tagged(), finish, grid(stage.buckets, threads));
        plan.launch_in_waves(1, &data.order, data.tagged(), FinishLongBuckets(finish), grid(most_long, most_threads));
        if gathers && !gathers_in_output {
            // The copy is in the output, which holds finished items and those that the rounds don't sort. So only the places
            // of the listed tiles may be written.
            let copy = CopyTileValues { route, tiles: tiles.tiles() };
            plan.launch_in_waves(1, &Binding::plain(), false, copy, Grid::new(tiles.capacity.into(), SMALL_THREADS, 0));
        }
        let longest = if self.segments.is_some() { self.longest_segment(plan.device) } else { self.row_len };
        blocks.sort(plan, data, route, tiles.tiles(), blocks.most_passes(longest));
    }
}

/// The digits with which each of these `rounds` brings `len` items down to buckets of `bucket_len`.
fn fan(len: u64, bucket_len: u64, rounds: u32) -> u32 {
    ((len as f64 / bucket_len as f64).powf(1.0 / f64::from(rounds)).ceil() as u32).clamp(1, FAN)
}
