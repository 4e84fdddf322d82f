//! The calls that finish a job after its sort: runs, the gather and the exclusive sum.

use warpsort_kernels::block::Integers;
use warpsort_kernels::runs::FindRuns;
use warpsort_kernels::scan::Sum;

use super::arrays::{address, integers, length};
use crate::op::{ExclusiveSum, Gather, Runs, RunsOutput};
use crate::plan::gather::Moves;
use crate::plan::{Binding, Plan, runs, scan};

pub fn runs(plan: &mut Plan, op: &Runs) {
    let order = &Binding::of(&op.order, None);
    let job = FindRuns {
        keys: address(op.keys),
        len: length(op.keys.len, op.count),
        unique: address(op.unique()),
        room: op.room() as u64,
        count: integers(op.runs),
        ..FindRuns::default()
    };
    match op.output {
        RunsOutput::Keys { .. } => runs::find(plan, order, job),
        RunsOutput::Offsets { offsets, .. } => {
            runs::find(plan, order, FindRuns { starts: integers(offsets), closes: 1, ..job })
        }
        RunsOutput::Lengths { lengths, .. } => runs::find(plan, order, FindRuns { lengths: integers(lengths), ..job }),
        RunsOutput::Numbers { numbers } => runs::find(plan, order, FindRuns { numbers: integers(numbers), ..job }),
        RunsOutput::Reduce { value_type, values, reduce, results, .. } => {
            runs::reduce(plan, order, job, &Binding::reducer(value_type, reduce), [values, results].map(address))
        }
        RunsOutput::Unique { first_indices, inverse, counts, .. } => {
            let [starts, numbers, lengths] = [first_indices, inverse, counts].map(integers);
            runs::unique(plan, order, FindRuns { starts, numbers, lengths, ..job })
        }
    }
}

pub fn gather(plan: &mut Plan, op: &Gather) {
    let values = op.values.len as u64;
    let moves = Moves {
        from: address(op.values),
        // A negative index, read as unsigned, is above the largest of its type.
        end: values.min(op.indices.index_type.largest.saturating_add(1)),
        to: address(op.values_out),
        indices: integers(op.indices),
        len: length(op.indices.len(), op.count),
        value_bytes: op.values.item.size() as u64,
    };
    moves.reporting_bad(plan, values)
}

pub fn exclusive_sum(plan: &mut Plan, op: &ExclusiveSum) {
    let sum = Sum {
        lengths: integers(op.lengths),
        begins: Integers::default(),
        len: length(op.lengths.len(), op.count),
        longest: op.lengths.index_type.largest,
        offsets: integers(op.offsets),
        room: op.offsets.len() as u64,
        most: op.offsets.index_type.largest,
    };
    scan::exclusive_sum(plan, sum)
}
