//! The calls along an axis, and the top-k of segments.

use warpsort_kernels::block::{Arrays, Integers};
use warpsort_kernels::order::NumberKind;
use warpsort_kernels::select::{LONGEST_ROW, Numbers, RowSet};

use super::arrays::{address, bounds, integers};
use crate::op::{self, AnyOrder, Array, Axis, AxisTask, BuiltIn, Indices, Rows, Tensor};
use crate::plan::axis::{AxisJob, Task};
use crate::plan::select::{TopK, TopP};
use crate::plan::tensor::Layout;
use crate::plan::{Binding, Plan, SortData, segmented};

pub fn along_axis(plan: &mut Plan, op: &Axis) {
    let rank = |kth| op.tensor.rank(kth).expect("the ranks are checked");
    let ranks: Vec<_>;
    let task = match &op.task {
        AxisTask::Sort => Task::Sort,
        AxisTask::Partition(kth) => Task::Partition(rank(*kth)),
        AxisTask::Select(given) => {
            ranks = given.iter().copied().map(rank).collect();
            Task::Ranks(&ranks)
        }
    };
    if op.tensor.items() > 0 && (op.keys_out.is_some() || op.indices.is_some()) {
        rows_of(plan, &op.tensor, task, data_of(op.order, op.keys, op.keys_out, op.indices));
    }
}

pub fn top_k(plan: &mut Plan, op: &op::TopK) {
    let (rows, longest) = op.shape();
    // Longer rows are sorted, or refused, and never use these words.
    let [width, k] = [longest, op.k].map(|len| LONGEST_ROW.min(len as u64) as u32);
    let (segments, in_use) = match &op.rows {
        Rows::Along(_) => Default::default(),
        Rows::Segments(segments) => bounds(segments, op.keys.len),
    };
    let set = RowSet {
        segments: segmented::in_use(plan, segments, in_use),
        lengths: numbers(op.lengths, width),
        ks: numbers(op.ks, k),
        nuclei: numbers(op.top_p.map(|top_p| top_p.counts), width),
        width,
        k,
        ..RowSet::default()
    };
    let infinity = if let NumberKind::Float(bits) = op.order.key_type.number { bits } else { 0 };
    let top_p = op.top_p.map(|top_p| TopP { shares: address(top_p.shares).cast(), infinity });
    let top_k = TopK { rows: set, is_sorted: op.is_sorted, top_p };

    let data = data_of(op.order, op.keys, Some(op.keys_out), Some(op.indices));
    match &op.rows {
        Rows::Along(tensor) if tensor.items() > 0 => rows_of(plan, tensor, Task::Least(op.k as u64, &top_k), data),
        // Segments need no packing, and nor do rows with no items, whose numbers are still checked.
        _ if set.is_ragged() => top_k.plan(plan, &data, rows as u64),
        _ => {}
    }
}

fn data_of(order: BuiltIn, keys: Array, keys_out: Option<Array>, indices: Option<Indices>) -> SortData {
    let indices = integers(indices);
    let input = Arrays { keys: address(keys), ..Arrays::default() };
    let output = Arrays { keys: address(keys_out), values: indices.array };
    let order = Binding::of(&AnyOrder::BuiltIn(order), None);
    SortData { index_bytes: indices.bytes, ..SortData::copied(order, keys.len as u64, input, output) }
}

/// Plans a task on a tensor that isn't empty, unless nothing is wanted of it.
fn rows_of(plan: &mut Plan, tensor: &Tensor, task: Task, mut data: SortData) {
    let Tensor { shape, axis, strides, offset } = tensor;
    let len = tensor.len() as u64;
    if task.kept(len) == 0 && !task.is_ragged() {
        return;
    }
    data.len = tensor.items() as u64;
    data.input.keys = data.input.keys.at((offset * data.order.stored_bytes) as u64);
    let input = match strides {
        Some(strides) => Layout::new(shape, strides, *axis),
        None => Layout::row_major(shape, *axis),
    };
    let mut shape_out = shape.clone();
    shape_out[*axis] = task.kept(len) as usize;
    AxisJob { data, task, len, input, output: Layout::row_major(&shape_out, *axis) }.plan(plan)
}

/// A number for each row, of which none may be above `most`.
fn numbers(given: Option<Indices>, most: u32) -> Numbers {
    let Integers { array, bytes } = integers(given);
    Numbers { array, bytes, most: given.map_or(0, |given| given.index_type.largest.min(most.into()) as u32) }
}
