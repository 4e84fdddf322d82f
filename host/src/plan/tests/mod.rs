//! Tests of the plans for real cards, with no device. This file has the cards, and makes the calls.

mod hazards;
mod limits;
mod pinned;

use std::alloc::Layout;
use std::cell::Cell;

use bytemuck::Pod;
use warpsort_kernels::order::{Comparator, Custom};
use warpsort_kernels::ptx::Target;

use super::*;
use crate::kernels::KernelSet;
use crate::key::{Index, IndexType, Key, KeyType};
use crate::op::{self, Answer, AnyOrder, Array, AxisTask, BuiltIn, Form, Indices, Op, Scope, Tensor};

static H100: DeviceInfo = DeviceInfo {
    multiprocessors: 132,
    threads_per_multiprocessor: 2048,
    shared_bytes: 227 << 10,
    cache_bytes: 50 << 20,
    cluster_blocks: 16,
    target: Target::Hopper,
    sample_seed: 0,
    overrides: Vec::new(),
};

static T4: DeviceInfo = DeviceInfo {
    multiprocessors: 40,
    threads_per_multiprocessor: 1024,
    shared_bytes: 64 << 10,
    cache_bytes: 4 << 20,
    cluster_blocks: 1,
    target: Target::Turing,
    sample_seed: 0,
    overrides: Vec::new(),
};

/// An array that overlaps no other.
fn array<T>(len: usize) -> Array {
    thread_local!(static COUNT: Cell<u64> = const { Cell::new(0) });
    COUNT.set(COUNT.get() + 1);
    Array::new(COUNT.get() << 42, len, Layout::new::<T>())
}

fn indices<I: Index>(len: usize) -> Indices {
    Indices { array: array::<I>(len), index_type: IndexType::of::<I>() }
}

fn ascending<K: Key>() -> BuiltIn {
    BuiltIn { key_type: KeyType::of::<K>(), order: Default::default() }
}

fn any<K: Key>() -> AnyOrder {
    AnyOrder::BuiltIn(ascending::<K>())
}

const WHOLE: Scope = Scope::Whole { count: None };

fn sort<K: Key, V>(len: usize, scope: Scope) -> Op {
    sort_in::<K, V>(any::<K>(), len, scope)
}

#[derive(Clone, Copy)]
struct Less;

impl<K: Ord> Comparator<K> for Less {
    fn is_less(&self, a: &K, b: &K) -> bool {
        a < b
    }
}

fn by_comparator<K: Pod + Ord, V>(len: usize, scope: Scope) -> Op {
    let entries = const { warpsort_kernels::kernel_families!(Comparator (table Custom<K, Less>)) };
    let set = Box::leak(Box::new(KernelSet::custom("less", 0, entries, "", |_| None)));
    // SAFETY: these calls are only planned.
    sort_in::<K, V>(unsafe { AnyOrder::custom::<K, _>(set, &Less) }, len, scope)
}

/// A sort in place, without values if `V` is empty.
fn sort_in<K, V>(order: AnyOrder, len: usize, scope: Scope) -> Op {
    let form = Form::InPlace { keys: array::<K>(len), values: (size_of::<V>() > 0).then(|| array::<V>(len)) };
    Op::Sort(op::Sort { order, bits: None, form, scope })
}

fn offsets(count: usize) -> op::Segments {
    op::Segments { begins: indices::<u64>(count + 1), ends: None, count: None }
}

fn segments(count: usize) -> Scope {
    Scope::Segments(offsets(count))
}

fn along<K: Key>(shape: [usize; 2], axis: isize, task: AxisTask) -> Op {
    let len = shape[0] * shape[1];
    let tensor = Tensor::new(&shape, axis).unwrap();
    let [keys, keys_out] = [array::<K>(len), array::<K>(len)];
    Op::Axis(op::Axis {
        order: ascending::<K>(),
        tensor,
        task,
        keys,
        keys_out: Some(keys_out),
        indices: Some(indices::<i64>(len)),
    })
}

fn top_k(rows: usize, len: usize, k: usize) -> Op {
    Op::TopK(sorted_top_k(rows, len, k))
}

fn unsorted_top_k(rows: usize, len: usize, k: usize) -> Op {
    Op::TopK(op::TopK { is_sorted: false, ..sorted_top_k(rows, len, k) })
}

fn top_p(rows: usize, len: usize, k: usize) -> Op {
    let top_p = Some(op::TopP { shares: array::<f32>(rows), counts: indices::<i64>(rows) });
    Op::TopK(op::TopK { top_p, ..sorted_top_k(rows, len, k) })
}

fn sorted_top_k(rows: usize, len: usize, k: usize) -> op::TopK {
    op::TopK {
        order: ascending::<f32>(),
        rows: op::Rows::Along(Tensor::new(&[rows, len], 1).unwrap()),
        keys: array::<f32>(rows * len),
        k,
        keys_out: array::<f32>(rows * k),
        indices: indices::<i64>(rows * k),
        is_sorted: true,
        lengths: None,
        ks: None,
        top_p: None,
    }
}

fn search(len: usize, needles: usize, are_needles_sorted: bool) -> Op {
    Op::Search(op::Search {
        order: any::<i32>(),
        haystack: array::<i32>(len),
        haystack_count: None,
        needles: array::<i32>(needles),
        needle_count: None,
        rows: 1,
        are_needles_sorted,
        may_use_scratch: true,
        answer: Answer::LowerBound(indices::<u32>(needles)),
    })
}

fn unique(len: usize) -> Op {
    let inverse = Some(indices::<u32>(len));
    let output = op::RunsOutput::Unique { unique: array::<i64>(len), first_indices: None, inverse, counts: None };
    Op::Runs(op::Runs { order: any::<i64>(), keys: array::<i64>(len), count: None, runs: indices::<u32>(1), output })
}

fn table(rows: usize, limit: usize) -> Op {
    let columns = (0..2).map(|_| op::Column::new(array::<i32>(rows), op::Cells::Keys(KeyType::of::<i32>()))).collect();
    Op::Table(op::Table { columns, count: None, limit, rows: indices::<u32>(limit), groups: None })
}

fn merge(len: usize) -> Op {
    let keys = [len, len, 2 * len].map(array::<u64>);
    Op::Merge(op::Merge { order: any::<u64>(), keys, values: None, counts: [None; 2] })
}
