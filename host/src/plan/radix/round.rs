//! Plans the four launches of one round.
//!
//! A block of the scatter takes a *section*, and a block of the count a *stretch* of 1, 2, 4.. sections. Take one bucket of
//! 10^8 items, sections of 8,192, and a tuning that wants at least 512 stretches:
//!
//! ```text
//! sections that a stretch may have   10^8 / (8,192 × 512) = 23
//! ..for 16-bit counts within it      65,535 / 8,192 + 1   = 8, which is less, and a power of two
//! stretches                          10^8 / (8 × 8,192)   = 1,526, rounded up
//! ```

use warpsort_kernels::block::Bucket;
use warpsort_kernels::block::Route;
use warpsort_kernels::radix::{ChooseDigits, CountDigits, FAN, Round, Scatter, SumCounts, tuning as shapes};
use warpsort_kernels::simt::Global;

use super::rounds::RadixRows;
use crate::plan::Binding;
use crate::plan::{DeviceInfo, Grid, Plan};

/// What differs between the rounds of one sort.
pub struct Stage {
    pub index: u32,
    /// The buckets, or null for the rows.
    pub table: Global<Bucket>,
    pub buckets: u64,
    pub children: Global<Bucket>,
    pub stride: u32,
    pub child_len: u64,
}

impl RadixRows<'_> {
    /// Small sorts get more blocks, and large ones with short runs of each digit get longer sections.
    fn scatter_threads(&self, device: &DeviceInfo, stage: &Stage, items: u32) -> u32 {
        let sections_each = self.data.len / u64::from(device.scatter_threads() * items * device.multiprocessors);
        let has_many_digits =
            !stage.children.is_null() && stage.child_len * u64::from(FAN / 2) < self.data.len / stage.buckets;
        match sections_each {
            0 => FAN,
            16.. if self.data.item_bytes() > 4 && has_many_digits => device.wide_scatter_threads(),
            _ => device.scatter_threads(),
        }
    }

    /// A stretch has two to this power sections. Long ones need fewer counts, and short ones spread a small sort over the
    /// card.
    fn sections_log(&self, device: &DeviceInfo, stage: &Stage, section_len: u32) -> u32 {
        let for_enough_stretches = self.data.len / u64::from(section_len * device.stretches());
        let in_a_bucket = self.data.len / stage.buckets / u64::from(section_len);
        let for_short_counts = u64::from(u16::MAX) / u64::from(section_len) + 1;
        for_enough_stretches.min(in_a_bucket).clamp(1, for_short_counts).ilog2()
    }

    /// Only the device knows the lengths of buckets that aren't rows, and each may end in a short stretch.
    fn most_stretches(&self, stage: &Stage, stretch_len: u64) -> u64 {
        if stage.table.is_null() {
            stage.buckets * self.row_len.div_ceil(stretch_len)
        } else {
            stage.buckets + self.data.len / stretch_len
        }
    }

    /// Plans a round of this many `rounds`, each of which has a zero among the `counters`.
    pub fn round(&self, plan: &mut Plan, route: Route, rounds: u32, stage: &Stage, counters: Global<u64>) {
        let data = self.data;
        let device = plan.device;
        let shape = shapes::scatter_shape(data.item_bytes() as usize);
        let threads = self.scatter_threads(device, stage, shape.most());
        let section_len = threads * shape.most();
        let sections_log = self.sections_log(device, stage, section_len);
        let stretches = self.most_stretches(stage, u64::from(section_len << sections_log));

        let samplers =
            if stage.stride > FAN * 3 / 4 || stage.buckets <= device.multiprocessors.into() { 512 } else { 256 };
        let curve_bytes = ChooseDigits::curve_bytes(samplers);
        let table_bytes =
            if stage.children.is_null() { 0 } else { Round::table_bytes(curve_bytes, data.order.key_bytes as u32) };
        let round = Round {
            route,
            stage: stage.index,
            last_stage: rounds - 1,
            buckets: self.buckets(stage),
            children: stage.children,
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
            SumCounts { counts: round.counts, steps: [stage.stride, 1], listed: round.listed, rows: stretches as u32 },
            stage.stride,
        );
        let grid = grid(stretches << sections_log, threads, Scatter::shared_bytes(threads, data.item_bytes()));
        let scatter = Scatter { round, ahead: plan.resident::<Scatter>(&data.order, data.tagged(), grid).div_ceil(2) };
        plan.launch(&data.order, data.tagged(), scatter, grid);
    }
}

pub fn sum_counts(plan: &mut Plan, sums: SumCounts, columns: u32) {
    let threads = sums.rows.div_ceil(SumCounts::BATCH as u32).next_multiple_of(32).min(256);
    plan.launch(
        &Binding::plain(),
        false,
        sums,
        Grid { blocks: columns, threads, shared_bytes: SumCounts::SHARED_BYTES },
    );
}
