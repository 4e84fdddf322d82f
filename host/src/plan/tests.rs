//! The plans for real cards, with no device. `UPDATE_EXPECT=1` rewrites the pinned ones, for a change that means to alter them.

use std::alloc::Layout;
use std::cell::Cell;
use std::fmt::Write;

use bytemuck::Pod;
use warpsort_kernels::block::{Arrays, Payload, Route, TileList};
use warpsort_kernels::merge_sort::SortTiles;
use warpsort_kernels::order::{Comparator, Custom};
use warpsort_kernels::ptx::Target;

use super::hazards::Hazard;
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
    Array::new(COUNT.get() << 40, len, Layout::new::<T>())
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

fn segments(count: usize) -> Scope {
    Scope::Segments(op::Segments { begins: indices::<u32>(count + 1), ends: None, count: None })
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
    let top_p = Some(op::TopP { shares: array::<f32>(rows), counts: indices::<u32>(rows) });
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

/// The plans of calls that reach every method, with a line for each step.
fn plans(device: &DeviceInfo) -> String {
    macro_rules! calls {
        ($($call:expr,)*) => { [$((stringify!($call), $call)),*] };
    }
    let calls = calls![
        sort::<u32, ()>(1000, WHOLE),
        sort::<u32, ()>(4096, WHOLE),
        sort::<u8, ()>(10_000_000, WHOLE),
        sort::<u16, u32>(10_000_000, WHOLE),
        sort::<f32, u32>(500_000, WHOLE),
        sort::<u64, u64>(2_150_000, WHOLE),
        sort::<u64, ()>(10_000_000, WHOLE),
        sort::<u32, u32>(1 << 28, WHOLE),
        sort::<u64, [u64; 4]>(100_000, WHOLE),
        by_comparator::<u32, u32>(20_000, WHOLE),
        by_comparator::<u32, u32>(300_000, WHOLE),
        by_comparator::<u64, ()>(1 << 26, WHOLE),
        by_comparator::<[u64; 4], ()>(1 << 24, WHOLE),
        sort::<u32, u32>(30_000, segments(100)),
        sort::<u32, ()>(1 << 27, segments(1 << 20)),
        sort::<f32, i64>(1 << 24, segments(8)),
        merge(1 << 24),
        along::<f32>([4096, 1000], 1, AxisTask::Sort),
        along::<f32>([1000, 4096], 0, AxisTask::Sort),
        along::<f32>([64, 151_936], 1, AxisTask::Sort),
        along::<f32>([1, 3_000_000], 1, AxisTask::Partition(-9)),
        top_k(8192, 2048, 1),
        top_k(1, 151_936, 50),
        top_k(64, 151_936, 50),
        top_k(1, 4_000_000, 20_000),
        top_k(5, 70_000, 600),
        top_k(20, 110_000, 2000),
        top_k(250, 250_000, 200),
        top_k(30_000, 25_000, 16),
        unsorted_top_k(5, 70_000, 600),
        unsorted_top_k(350, 18_000, 1000),
        unsorted_top_k(1500, 7000, 2500),
        unsorted_top_k(1, 20_000_000, 100_000),
        top_p(2, 130_000, 1000),
        along::<f32>([60, 150_000], 1, AxisTask::Partition(75_000)),
        search(1000, 1 << 20, false),
        search(1 << 28, 1 << 26, false),
        search(1 << 28, 1 << 26, true),
        unique(100_000),
        table(100_000, 100_000),
        table(10_000_000, 100),
    ];

    let mut text = String::new();
    for (name, op) in calls {
        let program = plan(&op.check().unwrap(), device);
        writeln!(text, "{name}: {} bytes of scratch", program.scratch_bytes).unwrap();
        for step in &program.steps {
            match step {
                Step::Launch(Launch {
                    order, entry, grid: Grid { blocks, threads, shared_bytes }, attributes, ..
                }) => {
                    let name = order.set.symbol(entry);
                    let early = if attributes.starts_early { " early" } else { "" };
                    let clusters = match attributes.cluster_blocks {
                        1 => String::new(),
                        blocks => format!(" in clusters of {blocks}"),
                    };
                    writeln!(text, "    {name} <<<{blocks}, {threads}, {shared_bytes}>>>{early}{clusters}")
                }
                Step::Fill { bytes, .. } => writeln!(text, "    fill {bytes}"),
                Step::Copy { bytes, .. } => writeln!(text, "    copy {bytes}"),
            }
            .unwrap();
        }
    }
    text
}

#[test]
fn the_plans_for_an_h100_are_as_pinned() {
    expect_test::expect_file!["pinned/h100.txt"].assert_eq(&plans(&H100));
}

#[test]
fn the_plans_for_a_small_card_are_as_pinned() {
    expect_test::expect_file!["pinned/t4.txt"].assert_eq(&plans(&T4));
}

/// Sizes a fifth apart, up to 2^33.
fn sizes() -> impl Iterator<Item = usize> {
    std::iter::successors(Some(1), |len| Some(len + len / 5 + 1)).take_while(|&len| len < 1 << 33)
}

#[test]
fn no_sort_of_any_size_reads_what_it_overwrites() {
    for device in [&H100, &T4] {
        for len in sizes() {
            let counted = Scope::Whole { count: Some(indices::<u64>(1)) };
            for scope in [WHOLE, counted, segments(8), segments(len / 9 + 1)] {
                let sorts =
                    [sort::<u8, u16>, sort::<u32, u32>, sort::<f32, u64>, sort::<u64, u16>, sort::<u64, [u8; 24]>];
                let by_comparators = [by_comparator::<u32, u64>, by_comparator::<[u64; 4], u16>];
                for op in sorts.into_iter().chain(by_comparators).map(|sort| sort(len, scope)) {
                    assert_eq!(plan(&op.check().unwrap(), device).check(), Ok(()), "{len} items");
                }
            }
        }
    }
}

/// A cluster waits until one group of multiprocessors has room for all its blocks.
#[test]
fn no_cluster_needs_more_than_half_a_group_of_multiprocessors() {
    const REGISTERS: u32 = 64;
    let mut clusters = 0;
    for len in sizes().take_while(|&len| len < 1 << 24) {
        for (rows, k) in [(1, 40), (3, 4000), (20, 900), (500, 9000)].map(|(rows, k)| (rows, len.min(k))) {
            let partition = along::<f32>([rows, len], 1, AxisTask::Partition(0));
            for op in [top_k(rows, len, k), unsorted_top_k(rows, len, k), top_p(rows, len, k), partition] {
                for step in plan(&op.check().unwrap(), &H100).steps {
                    let Step::Launch(Launch { grid, attributes, .. }) = step else { continue };
                    let fit =
                        ((1 << 16) / (REGISTERS * grid.threads)).min(H100.shared_bytes / grid.shared_bytes.max(1));
                    assert!(attributes.cluster_blocks <= 8 * fit, "{rows} rows of {len}, k = {k}");
                    clusters += usize::from(attributes.cluster_blocks > 8);
                }
            }
        }
    }
    assert!(clusters > 0);
}

/// The first stage of the merge sort, on listed tiles in scratch, as after the rounds of the radix sort. The device chooses how
/// many passes follow, and if their number is odd, this stage writes the arrays that it reads.
fn check_first_stage(value_bytes: u32, has_copy: bool) -> Result<(), Hazard> {
    let mut plan = Plan::new(&H100);
    let [output, odd] = [(); 2].map(|()| Arrays { keys: plan.scratch(800), values: plan.scratch(800) });
    let payload = Payload { bytes: value_bytes, unit: value_bytes, index_bytes: 0 };
    let values_copy = if has_copy { output.values } else { Default::default() };
    let route = Route { input: odd, output, odd, even: output, values_copy, payload };
    let tiles =
        TileList { table: plan.scratch(1), listed: plan.scratch(1), capacity: 1, tile_len: 100, levels: 1 }.tiles();
    plan.launch(
        &Binding::unsigned(8),
        true,
        SortTiles { route, tiles, claims: Default::default() },
        Grid::new(1, 32, 0),
    );
    plan.finish(Vec::new()).check()
}

#[test]
fn values_that_are_gathered_in_place_are_flagged() {
    assert_eq!(check_first_stage(8, false), Err(Hazard::ReadsWhatItWrites { step: 0, kernel: "sort_tiles_pairs" }));
    assert_eq!(check_first_stage(8, true), Ok(()));
    // A word travels on chip, beside its key.
    assert_eq!(check_first_stage(4, false), Ok(()));
}

#[test]
fn scratch_of_an_ended_phase_is_flagged() {
    let mut plan = Plan::new(&H100);
    let mut count = Default::default();
    plan.phase(|plan| count = plan.scratch(1));
    plan.check_counts([warpsort_kernels::block::Length::known(9).left_in(count); 2]);
    assert_eq!(plan.finish(Vec::new()).check(), Err(Hazard::LacksScratch { step: 0, kernel: "add_counts" }));
}
