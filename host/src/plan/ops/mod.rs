//! Puts each kind of call in the kernels' terms, and hands it to the planner of its family.

mod arrays;
mod runs;
mod search;
mod sort;
mod table;
mod tensor;

use crate::op::Op;
use crate::plan::Plan;

pub fn plan(plan: &mut Plan, op: &Op) {
    match op {
        Op::Sort(op) => sort::sort(plan, op),
        Op::SortPinned(op) => sort::sort_pinned(plan, op),
        Op::CheckSegments(len, segments) => sort::check_segments(plan, *len, segments),
        Op::Merge(op) => sort::merge(plan, op),
        Op::Axis(op) => tensor::along_axis(plan, op),
        Op::TopK(op) => tensor::top_k(plan, op),
        Op::Search(op) => search::search(plan, op),
        Op::Find(op) => search::find(plan, op),
        Op::Runs(op) => runs::runs(plan, op),
        Op::Gather(op) => runs::gather(plan, op),
        Op::ExclusiveSum(op) => runs::exclusive_sum(plan, op),
        Op::Table(op) => table::sort(plan, op),
    }
}
