//! Random sorts and selections along an axis, and in segments.

use bytemuck::Pod;
use fastrand::Rng;
use warpsort::{DeviceAxisSort, ViewMut, Weight};

use super::sizes::{any_up_to, log_uniform, near_threshold};
use super::skewed;
use super::sorts::any_segments;
use crate::axis::{Operation, Tensor};
use crate::keys::{Direction, Pattern, TestKey};
use crate::rig::Rig;
use crate::selections::{self, Wish};

/// The references keep a vector for each row.
const MOST_ROWS: usize = 1 << 20;

/// A number of rows for `items`. A few rows have methods of their own.
fn any_rows(rng: &mut Rng, items: usize) -> usize {
    let most = rng.choice([1, 8, 300, MOST_ROWS, MOST_ROWS]).unwrap();
    log_uniform(rng, 1, most.min(items))
}

/// The operation, with any rank or k brought within a row of `len`.
fn fitted(operation: Operation, len: usize) -> Operation {
    match operation {
        Operation::Partition(rank) => Operation::Partition(rank % len.max(1)),
        Operation::Argpartition(rank) => Operation::Argpartition(rank % len.max(1)),
        Operation::TopK(k) => Operation::TopK(k.min(len)),
        other => other,
    }
}

/// The number of rows, their length and an operation. One of the numbers, or k, is mostly near a threshold.
fn any_task<K: TestKey>(rig: &mut Rig, most: usize) -> (usize, usize, Operation) {
    let rows = any_rows(&mut rig.rng, most);
    let len = most / rows;
    let k = if rig.rng.bool() { any_up_to(&mut rig.rng, len) } else { rig.rng.usize(..=len) };
    let operation = if rig.rng.bool() { Operation::TopK(k) } else { Operation::random(&mut rig.rng, len) };

    let varied = rig.rng.usize(..if matches!(operation, Operation::TopK(_)) { 3 } else { 2 });
    let task = |size: usize| match varied {
        0 => (size.max(1), len, operation),
        1 => (rows, size.max(1), fitted(operation, size.max(1))),
        _ => (rows, len, Operation::TopK(size)),
    };
    task(near_threshold(&rig.gpu, &mut rig.rng, [rows, len, operation.kept(len)][varied], &|gpu, size| {
        let (rows, len, operation) = task(size);
        let kept = rows * operation.kept(len);
        let input = ViewMut::<K>::placeholder(rows * len);
        let sorter = DeviceAxisSort::new(gpu, &[rows, len], 1)?;
        let indices = &mut ViewMut::<i64>::placeholder(kept);
        operation.call(
            &sorter,
            Direction::default(),
            |rank| rank as isize,
            &input.slice(..)?,
            &mut ViewMut::placeholder(kept),
            indices,
        )
    }))
}

pub fn along_an_axis<K: TestKey>(rig: &mut Rig, most: usize) {
    // Strides leave gaps, which make the array several times as long.
    let is_strided = rig.rng.u8(..4) == 0;
    let (rows, len, operation) = any_task::<K>(rig, if is_strided { most.div_ceil(4) } else { most });
    let inner = if rig.rng.bool() { 1 } else { log_uniform(&mut rig.rng, 1, rows) };
    let shape = [rows / inner, len, inner];
    let layout = if is_strided { Tensor::<K>::strided } else { Tensor::dense };
    let mut tensor = layout(&mut rig.rng, Pattern::Equal, &shape, 1);
    tensor.keys = skewed(&mut rig.rng, tensor.keys.len());
    let direction = Direction::random(&mut rig.rng);
    println!("  {operation:?} along 1 of {shape:?}, strides {:?}, {direction:?}", tensor.strided);

    let orders = tensor.orders(direction);
    tensor.check_against(rig, direction, operation, &orders);
    selections::every_form(rig, &tensor, direction, &orders)
}

pub fn top_k_of_segments<K: TestKey>(rig: &mut Rig, most: usize) {
    let segments = any_rows(&mut rig.rng, most);
    let ranges = any_segments(&mut rig.rng, segments, most);
    let keys = skewed::<K>(&mut rig.rng, most);
    let direction = Direction::random(&mut rig.rng);
    let k = any_up_to(&mut rig.rng, 2 * most / segments);
    println!("  k = {k}, {direction:?}");
    selections::top_k_of_segments(rig, &keys, &ranges, direction, k)
}

pub fn top_p<W: TestKey + Weight + Pod + Into<f64>>(rig: &mut Rig, most: usize) {
    let (rows, len, operation) = any_task::<W>(rig, most);
    let peak = rig.rng.i32(0..40);
    let weights = (0..rows * len).map(|_| W::from_real(rig.rng.f64().powi(peak))).collect();
    let shares: Vec<_> = (0..rows).map(|_| rig.rng.f32()).collect();
    let wish = Wish::random(&mut rig.rng, &vec![len; rows], operation.kept(len));
    println!("  {rows} rows of {len} {}: u^{peak}, k = {}", std::any::type_name::<W>(), wish.k);
    selections::top_p(rig, &Tensor::new(weights, &[rows, len], 1), &shares, &wish);
}
