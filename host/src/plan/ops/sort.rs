//! Sorts, and the merge.

use warpsort_kernels::block::Arrays;

use super::arrays::{address, bounds, integers, length};
use crate::op::{Array, Form, Merge, Scope, Segments, Sort};
use crate::plan::{Binding, Plan, SCRATCH_ALIGN, SortData, merge_sort, radix, segmented};

pub fn sort(plan: &mut Plan, op: &Sort) {
    sort_data(plan, op, data_of(op));
}

pub fn sort_pinned(plan: &mut Plan, op: &Sort) {
    let mut data = data_of(op);
    let on_host = data.input.keys;
    let key_bytes = data.len * data.order.stored_bytes as u64;
    let value_bytes = data.len * (data.value_bytes + u64::from(data.index_bytes));
    let bytes = key_bytes.next_multiple_of(SCRATCH_ALIGN) + value_bytes;

    let copy = Arrays { keys: plan.scratch(key_bytes), values: plan.scratch(value_bytes) };
    for arrays in [&mut data.input, &mut data.output] {
        arrays.keys = if arrays.keys.is_null() { arrays.keys } else { copy.keys };
        arrays.values = if arrays.values.is_null() { arrays.values } else { copy.values };
    }
    plan.copy(on_host, copy.keys, bytes);
    sort_data(plan, op, data);
    plan.copy(copy.keys, on_host, bytes);
}

fn data_of(op: &Sort) -> SortData {
    let order = Binding::of(&op.order, op.bits.clone());
    let len = op.form.keys().len as u64;
    match op.form {
        Form::InPlace { keys, values } => SortData::in_place(order, len, arrays(keys, values), item_bytes(values)),
        Form::Copied { keys, values } => {
            let [input, output] = [0, 1].map(|side| arrays(keys[side], values.map(|values| values[side])));
            SortData {
                value_bytes: item_bytes(values.map(|[from, _]| from)),
                ..SortData::copied(order, len, input, output)
            }
        }
        Form::Argsort { keys, indices } => {
            let indices = integers(indices);
            let output = Arrays { values: indices.array, ..Arrays::default() };
            SortData { index_bytes: indices.bytes, ..SortData::copied(order, len, arrays(keys, None), output) }
        }
    }
}

fn sort_data(plan: &mut Plan, op: &Sort, data: SortData) {
    let len = op.form.keys().len;
    match op.scope {
        Scope::Whole { count } => radix::sort(plan, &data.with_length(length(len, count))),
        Scope::Segments(segments) => {
            let (all, count) = bounds(&segments, len);
            let in_use = segmented::in_use(plan, all, count);
            segmented::sort(plan, &data, in_use)
        }
    }
}

pub fn check_segments(plan: &mut Plan, len: usize, segments: &Segments) {
    let (all, count) = bounds(segments, len);
    let in_use = segmented::in_use(plan, all, count);
    segmented::check(plan, in_use)
}

pub fn merge(plan: &mut Plan, op: &Merge) {
    let [first, second, output] = [0, 1, 2].map(|side| arrays(op.keys[side], op.values.map(|values| values[side])));
    let lengths = [0, 1].map(|side| length(op.keys[side].len, op.counts[side]));
    let total = plan.add_counts(lengths, u64::MAX);
    let value_bytes = item_bytes(op.values.map(|[from, ..]| from));
    let data = SortData { value_bytes, ..SortData::copied(Binding::of(&op.order, None), total.most, first, output) };
    merge_sort::merge(plan, &data.with_length(total), lengths[0], second)
}

fn arrays(keys: Array, values: Option<Array>) -> Arrays {
    Arrays { keys: address(keys), values: address(values) }
}

fn item_bytes(values: Option<Array>) -> u64 {
    values.map_or(0, |values| values.item.size() as u64)
}
