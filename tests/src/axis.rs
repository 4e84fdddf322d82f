//! Checks `DeviceAxisSort` against the standard library's stable sort of each row.

use std::cmp::Ordering;

use fastrand::Rng;
use warpsort::{DeviceAxisSort, Gpu, Index, View, ViewMut};

use crate::keys::{Direction, Pattern, TestKey};
use crate::rig::{Rig, assert_same};
use crate::sorts::stable_order;
use crate::{selections, with_scratch};

/// A call. The direction of a top-k says which end it takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operation {
    Sort,
    Argsort,
    Both,
    Partition(usize),
    Argpartition(usize),
    TopK(usize),
}

impl Operation {
    /// One of each, for an axis with `len` items.
    pub fn all(rng: &mut Rng, len: usize) -> [Self; 6] {
        let most = len >> rng.u32(..=len.max(1).ilog2());
        let k = rng.usize(..=most);
        let mut rank = || rng.usize(..len.max(1));
        [Self::Sort, Self::Argsort, Self::Both, Self::Partition(rank()), Self::Argpartition(rank()), Self::TopK(k)]
    }

    pub fn random(rng: &mut Rng, len: usize) -> Self {
        Self::all(rng, len)[rng.usize(..6)]
    }

    /// How many items its outputs have of a row of `len`.
    pub fn kept(self, len: usize) -> usize {
        if let Self::TopK(k) = self { k } else { len }
    }

    /// Makes the call. `kth` says how to name a rank.
    pub fn call<K: TestKey, I: Index>(
        self,
        sorter: &DeviceAxisSort,
        direction: Direction,
        kth: impl Fn(usize) -> isize,
        input: &View<K>,
        keys: &mut ViewMut<K>,
        indices: &mut ViewMut<I>,
    ) -> warpsort::Result<()> {
        match self {
            Self::Sort => sorter.sort(input, keys),
            Self::Argsort => sorter.argsort(input, indices),
            Self::Both => sorter.sort_with_indices(input, keys, indices),
            Self::Partition(rank) => sorter.partition(input, kth(rank), keys),
            Self::Argpartition(rank) => sorter.argpartition(input, kth(rank), indices),
            Self::TopK(k) => sorter.top_k(input, k, selections::top_of(direction), keys, indices),
        }
    }
}

/// Keys, and the axis of a tensor that lies among them.
pub struct Tensor<K> {
    pub keys: Vec<K>,
    pub shape: Vec<usize>,
    pub axis: usize,
    /// The strides and the offset, unless the tensor is row-major.
    pub strided: Option<(Vec<isize>, usize)>,
}

/// For each row along `axis`, where each of its items lies.
fn places(shape: &[usize], axis: usize, (strides, offset): &(Vec<isize>, usize)) -> Vec<Vec<usize>> {
    let along = |start: usize, dimension: usize| {
        (0..shape[dimension]).map(move |index| start.wrapping_add_signed(index as isize * strides[dimension]))
    };
    let others = (0..shape.len()).filter(|&dimension| dimension != axis);
    let starts = others.fold(vec![*offset], |starts, dimension| {
        starts.into_iter().flat_map(|start| along(start, dimension)).collect()
    });
    starts.into_iter().map(|start| along(start, axis).collect()).collect()
}

fn row_major(shape: &[usize]) -> (Vec<isize>, usize) {
    ((0..shape.len()).map(|dimension| shape[dimension + 1..].iter().product::<usize>() as isize).collect(), 0)
}

impl<K: TestKey> Tensor<K> {
    pub fn new(keys: Vec<K>, shape: &[usize], axis: usize) -> Self {
        Self { keys, shape: shape.into(), axis, strided: None }
    }

    pub fn dense(rng: &mut Rng, pattern: Pattern, shape: &[usize], axis: usize) -> Self {
        Self::new(pattern.keys(rng, shape.iter().product()), shape, axis)
    }

    /// Its dimensions lie in any order, and each may have gaps, run backwards or repeat one item.
    pub fn strided(rng: &mut Rng, pattern: Pattern, shape: &[usize], axis: usize) -> Self {
        let mut order = (0..shape.len()).collect::<Vec<_>>();
        let mut strides = vec![0; shape.len()];
        rng.shuffle(&mut order);
        let mut offset = rng.usize(..3);
        let mut extent = 1;
        for dimension in order {
            strides[dimension] = extent as isize * rng.choice([1, 1, 1, -1, 2, -2, 0]).unwrap();
            let reach = strides[dimension].unsigned_abs() * shape[dimension].saturating_sub(1);
            offset += if strides[dimension] < 0 { reach } else { 0 };
            extent += reach + usize::from(rng.u8(..4) == 0);
        }
        Self { keys: pattern.keys(rng, extent + 2), shape: shape.into(), axis, strided: Some((strides, offset)) }
    }

    pub fn rows(&self) -> Vec<Vec<K>> {
        let places = places(&self.shape, self.axis, &self.strided.clone().unwrap_or_else(|| row_major(&self.shape)));
        places.iter().map(|row| row.iter().map(|&place| self.keys[place]).collect()).collect()
    }

    /// The call's value for this tensor.
    pub fn sorter<'a>(&self, gpu: &'a Gpu, direction: Direction) -> DeviceAxisSort<'a> {
        let sorter = DeviceAxisSort::new(gpu, &self.shape, self.axis as isize).unwrap().by(direction.order());
        match &self.strided {
            Some((strides, offset)) => sorter.strides(strides, *offset),
            None => sorter,
        }
    }

    /// The rows of a row-major output whose axis has `len` items.
    pub fn rows_of<T: Copy>(&self, output: &[T], len: usize) -> Vec<Vec<T>> {
        let mut shape = self.shape.clone();
        shape[self.axis] = len;
        places(&shape, self.axis, &row_major(&shape))
            .iter()
            .map(|row| row.iter().map(|&place| output[place]).collect())
            .collect()
    }

    /// The argsort of each row.
    pub fn orders(&self, direction: Direction) -> Vec<Vec<usize>> {
        self.rows().iter().map(|row| stable_order(row, &|a, b| a.compare(b, direction))).collect()
    }

    pub fn check(&self, rig: &mut Rig, direction: Direction, operation: Operation) {
        self.check_against(rig, direction, operation, &self.orders(direction));
    }

    /// Runs the operation, and compares all of its output with what follows from each row's argsort in `orders`.
    pub fn check_against(&self, rig: &mut Rig, direction: Direction, operation: Operation, orders: &[Vec<usize>]) {
        let (keys, indices) = match rig.rng.u8(..3) {
            0 => self.run::<u32>(rig, direction, operation),
            1 => self.run::<u64>(rig, direction, operation),
            _ => self.run::<i64>(rig, direction, operation),
        };
        let Self { shape, axis, strided, .. } = self;
        let what = format!(
            "{operation:?} along {axis} of {shape:?} {}, {strided:?}, {direction:?}",
            std::any::type_name::<K>()
        );
        for (index, (row, order)) in self.rows().iter().zip(orders).enumerate() {
            let pick = |indices: &[usize]| indices.iter().map(|&index| row[index]).collect::<Vec<_>>();
            match operation {
                Operation::Partition(rank) => assert_partitioned(&keys[index], &pick(order), rank, direction, &what),
                Operation::Argpartition(rank) => {
                    assert_partitioned(&pick(&indices[index]), &pick(order), rank, direction, &what);
                    assert_eq!(
                        indices[index].get(rank),
                        order.get(rank),
                        "{what}: a stable sort has another tie there"
                    );
                    let mut all = indices[index].clone();
                    all.sort_unstable();
                    assert!(all.into_iter().eq(0..row.len()), "{what}: an index repeats");
                }
                _ => {
                    let kept = &order[..operation.kept(order.len())];
                    assert!(
                        operation == Operation::Sort || indices[index] == kept,
                        "{what}: the indices of row {index}"
                    );
                    if operation != Operation::Argsort {
                        assert_same(&keys[index], &pick(kept), &what);
                    }
                }
            }
        }
    }

    /// The rows of both outputs. One that the operation doesn't write has none.
    fn run<I: Index + TryInto<usize>>(
        &self,
        rig: &mut Rig,
        direction: Direction,
        operation: Operation,
    ) -> (Vec<Vec<K>>, Vec<Vec<usize>>) {
        let len = self.shape[self.axis];
        let dimensions = self.shape.len();
        let kept = operation.kept(len);
        let items = (0..dimensions)
            .map(|dimension| if dimension == self.axis { kept } else { self.shape[dimension] })
            .product();
        let input = rig.upload(&self.keys);
        let mut keys = rig.blank::<K>(items);
        let mut indices = rig.blank::<I>(items);
        // Half of the calls count from the end.
        let from_end = isize::from(rig.rng.bool());
        let axis = self.axis as isize - from_end * dimensions as isize;
        let kth = |rank: usize| rank as isize - from_end * len as isize;
        rig.run(&mut |gpu: &Gpu, scratch: Option<&mut ViewMut<u8>>| {
            let mut sorter = with_scratch!(DeviceAxisSort::new(gpu, &self.shape, axis)?.by(direction.order()), scratch);
            if let Some((strides, offset)) = &self.strided {
                sorter = sorter.strides(strides, *offset);
            }
            operation.call(&sorter, direction, kth, &input.view(), &mut keys.view_mut(), &mut indices.view_mut())
        });
        assert_same(&input.read(rig), &self.keys, &"the input");
        let indices: Vec<_> =
            indices.read(rig).into_iter().map(|index| index.try_into().unwrap_or(usize::MAX)).collect();
        (self.rows_of(&keys.read(rig), kept), self.rows_of(&indices, kept))
    }
}

/// Checks that `row` has the bits of `sorted`, with the right key at `rank` and every other on the right side of it.
fn assert_partitioned<K: TestKey>(row: &[K], sorted: &[K], rank: usize, direction: Direction, what: &str) {
    for (position, key) in row.iter().enumerate() {
        let side = key.compare(&sorted[rank], direction);
        assert!(
            side == Ordering::Equal || side == position.cmp(&rank),
            "{what}: position {position} is on the wrong side"
        );
    }
    let [ours, theirs] = [row, sorted].map(|keys| {
        let mut bits = keys.to_vec();
        bits.sort_unstable_by(|a, b| bytemuck::bytes_of(a).cmp(bytemuck::bytes_of(b)));
        bits
    });
    assert_same(&ours, &theirs, &what);
}

/// One operation of each kind on a row-major tensor.
pub fn every_operation<K: TestKey>(rig: &mut Rig, pattern: Pattern, shape: &[usize], axis: usize) {
    let tensor = Tensor::<K>::dense(&mut rig.rng, pattern, shape, axis);
    let direction = Direction::random(&mut rig.rng);
    let orders = tensor.orders(direction);
    for operation in Operation::all(&mut rig.rng, shape[axis]) {
        tensor.check_against(rig, direction, operation, &orders);
    }
    selections::every_form(rig, &tensor, direction, &orders);
}
