//! Plans the four launches of one round.

use warpsort_kernels::block::Route;
use warpsort_kernels::radix::{Bucket, ChooseDigits, CountDigits, FAN, Round, Scatter, SumCounts, tuning};
use warpsort_kernels::simt::Global;

use super::rounds::Rows;
use crate::kernels::Binding;
use crate::plan::{Grid, Plan, Tuning};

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

impl Rows<'_> {
    /// Small sorts get more blocks, and large ones with short runs of each digit get longer sections.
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

    /// Plans a round of this many `rounds`, each of which has a zero among the `counters`.
    pub fn round(&self, plan: &mut Plan, route: Route, rounds: u32, stage: &Stage, counters: Global<u64>) {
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

        let samplers =
            if stage.stride > FAN * 3 / 4 || stage.buckets <= tuning.multiprocessors.into() { 512 } else { 256 };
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
