//! Checks ragged top-k, top-p and `select` against each row's stable argsort.

use std::ops::Range;

use approx::relative_eq;
use bytemuck::Pod;
use warpsort::{DeviceTopK, Gpu, Segments, Top, ViewMut, Weight};

use crate::axis::Tensor;
use crate::keys::{Direction, TestKey};
use crate::rig::{Guarded, Rig, assert_same};
use crate::with_scratch;

/// The arguments of a top-k.
#[derive(Clone, Debug, Default)]
pub struct Wish {
    pub k: usize,
    pub is_unsorted: bool,
    pub lengths: Option<Vec<u32>>,
    pub ks: Option<Vec<i64>>,
}

impl Wish {
    /// For rows of these `lens`.
    pub fn random(rng: &mut fastrand::Rng, lens: &[usize], k: usize) -> Self {
        let up_to =
            |rng: &mut fastrand::Rng, most: usize| [0, most, rng.usize(..=most), rng.usize(..=most)][rng.usize(..4)];
        let lengths = rng.bool().then(|| lens.iter().map(|&len| up_to(rng, len) as u32).collect());
        let ks = rng.bool().then(|| lens.iter().map(|_| up_to(rng, k) as i64).collect());
        Self { k, is_unsorted: rng.bool(), lengths, ks }
    }

    /// The indices that a row with this argsort gives.
    fn expected(&self, row: usize, order: &[usize]) -> Vec<usize> {
        let len = self.lengths.as_ref().map_or(usize::MAX, |lengths| lengths[row] as usize);
        let k = self.ks.as_ref().map_or(self.k, |ks| ks[row] as usize);
        order.iter().copied().filter(|&index| index < len).take(k).collect()
    }

    /// Runs `call` with the options of the wish.
    fn run(&self, rig: &mut Rig, start: Start, call: &mut dyn FnMut(DeviceTopK) -> warpsort::Result<()>) {
        let lengths = self.lengths.as_ref().map(|lengths| rig.upload(lengths));
        let ks = self.ks.as_ref().map(|ks| rig.upload(ks));
        let lengths = lengths.as_ref().map(Guarded::view);
        let ks = ks.as_ref().map(Guarded::view);
        rig.run(&mut |gpu: &Gpu, mut scratch: Option<&mut ViewMut<u8>>| {
            start(gpu, &mut |rows| {
                let mut rows = with_scratch!(rows, scratch.as_deref_mut());
                if let Some(lengths) = &lengths {
                    rows = rows.lengths(lengths);
                }
                if let Some(ks) = &ks {
                    rows = rows.ks(ks);
                }
                call(if self.is_unsorted { rows.unsorted() } else { rows })
            })
        });
    }

    /// Compares one row of both outputs with the `expected` indices into its `keys`, and then blanks.
    fn assert_row<K: TestKey>(
        &self,
        keys: &[K],
        mut expected: Vec<usize>,
        keys_out: &[K],
        indices: &[i64],
        what: &str,
    ) {
        let mut items: Vec<_> = indices.iter().copied().zip(keys_out.iter().copied()).collect();
        if self.is_unsorted {
            items[..expected.len()].sort_by_key(|item| item.0);
            expected.sort_unstable();
        }
        let blank = (-1, bytemuck::checked::pod_read_unaligned(&vec![0; size_of::<K>()]));
        let wanted =
            expected.iter().map(|&index| (index as i64, keys[index])).chain(std::iter::repeat(blank)).take(self.k);
        let (wanted_indices, wanted_keys): (Vec<_>, Vec<_>) = wanted.unzip();
        let (indices, keys_out): (Vec<_>, Vec<_>) = items.into_iter().unzip();
        assert_same(&indices, &wanted_indices, &what);
        assert_same(&keys_out, &wanted_keys, &what);
    }
}

/// Passes a new top-k on a `Gpu` to a call.
type Start<'a> = &'a dyn Fn(&Gpu, &mut dyn FnMut(DeviceTopK) -> warpsort::Result<()>) -> warpsort::Result<()>;

pub(crate) fn top_of(direction: Direction) -> Top {
    if direction.descending { Top::Largest } else { Top::Smallest }
}

/// A ragged or unsorted top-k, and a `select`, with random arguments.
pub fn every_form<K: TestKey>(rig: &mut Rig, tensor: &Tensor<K>, direction: Direction, orders: &[Vec<usize>]) {
    let len = tensor.shape[tensor.axis];
    let most = len >> rig.rng.u32(..=len.max(1).ilog2());
    let k = rig.rng.usize(..=most);
    let wish = Wish::random(&mut rig.rng, &vec![len; orders.len()], k);
    top_k(rig, tensor, direction, &wish, orders);
    let count = if len == 0 { 0 } else { rig.rng.usize(..9) };
    let ranks: Vec<_> = (0..count).map(|_| rig.rng.isize(-(len as isize)..len as isize)).collect();
    select(rig, tensor, direction, &ranks, orders);
}

pub fn top_k<K: TestKey>(rig: &mut Rig, tensor: &Tensor<K>, direction: Direction, wish: &Wish, orders: &[Vec<usize>]) {
    let input = rig.upload(&tensor.keys);
    let mut keys = rig.blank::<K>(orders.len() * wish.k);
    let mut indices = rig.blank::<i64>(orders.len() * wish.k);
    wish.run(rig, &|gpu, call| call(tensor.sorter(gpu, direction).into()), &mut |rows| {
        rows.top_k(&input.view(), wish.k, top_of(direction), &mut keys.view_mut(), &mut indices.view_mut())
    });
    let keys = tensor.rows_of(&keys.read(rig), wish.k);
    let indices = tensor.rows_of(&indices.read(rig), wish.k);
    for (index, row) in tensor.rows().iter().enumerate() {
        let what =
            format!("row {index} of {:?} {}, {direction:?}, k = {}", tensor.shape, std::any::type_name::<K>(), wish.k);
        wish.assert_row(row, wish.expected(index, &orders[index]), &keys[index], &indices[index], &what);
    }
}

/// The ranges may overlap.
pub fn top_k_of_segments<K: TestKey>(
    rig: &mut Rig,
    keys: &[K],
    ranges: &[Range<usize>],
    direction: Direction,
    k: usize,
) {
    let wish = Wish::random(&mut rig.rng, &ranges.iter().map(Range::len).collect::<Vec<_>>(), k);
    let input = rig.upload(keys);
    let begins = rig.upload(&ranges.iter().map(|range| range.start as i32).collect::<Vec<_>>());
    let ends = rig.upload(&ranges.iter().map(|range| range.end as i32).collect::<Vec<_>>());
    let mut keys_out = rig.blank::<K>(ranges.len() * k);
    let mut indices = rig.blank::<i32>(ranges.len() * k);
    let start: Start = &|gpu, call| {
        call(DeviceTopK::segments(gpu, Segments::ranges(&begins.view(), &ends.view())).by(direction.order()))
    };
    wish.run(rig, start, &mut |rows| {
        rows.top_k(&input.view(), k, top_of(direction), &mut keys_out.view_mut(), &mut indices.view_mut())
    });

    let keys_out = keys_out.read(rig);
    let indices: Vec<_> = indices.read(rig).into_iter().map(i64::from).collect();
    for (index, range) in ranges.iter().enumerate() {
        let row = &keys[range.clone()];
        let order = Tensor::new(row.to_vec(), &[row.len()], 0).orders(direction).remove(0);
        let places = index * k..(index + 1) * k;
        wish.assert_row(
            row,
            wish.expected(index, &order),
            &keys_out[places.clone()],
            &indices[places],
            &format!("{range:?}, k = {k}"),
        );
    }
}

pub fn select<K: TestKey>(
    rig: &mut Rig,
    tensor: &Tensor<K>,
    direction: Direction,
    ranks: &[isize],
    orders: &[Vec<usize>],
) {
    let input = rig.upload(&tensor.keys);
    let mut selected = rig.blank::<K>(orders.len() * ranks.len());
    rig.run(&mut |gpu: &Gpu, scratch: Option<&mut ViewMut<u8>>| {
        with_scratch!(tensor.sorter(gpu, direction), scratch).select(&input.view(), ranks, &mut selected.view_mut())
    });
    let selected = tensor.rows_of(&selected.read(rig), ranks.len());
    for ((row, order), selected) in tensor.rows().iter().zip(orders).zip(selected) {
        let expected: Vec<_> =
            ranks.iter().map(|rank| row[order[rank.rem_euclid(row.len() as isize) as usize]]).collect();
        assert_same(
            &selected,
            &expected,
            &format!("ranks {ranks:?} of {:?} {}, {direction:?}", tensor.shape, std::any::type_name::<K>()),
        );
    }
}

/// Checks the counts against sums in `f64`, and the outputs against a top-k with those counts. Returns the counts.
pub fn top_p<W: TestKey + Weight + Pod + Into<f64>>(
    rig: &mut Rig,
    tensor: &Tensor<W>,
    shares: &[f32],
    wish: &Wish,
) -> Vec<i64> {
    let direction = Direction { descending: true, ..Direction::default() };
    let input = rig.upload(&tensor.keys);
    let on_device = rig.upload(shares);
    let mut weights = rig.blank::<W>(shares.len() * wish.k);
    let [mut indices, mut counts] = [wish.k, 1].map(|each| rig.blank::<i64>(shares.len() * each));
    wish.run(rig, &|gpu, call| call(tensor.sorter(gpu, direction).into()), &mut |rows| {
        rows.top_p(
            &input.view(),
            &on_device.view(),
            wish.k,
            &mut weights.view_mut(),
            &mut indices.view_mut(),
            &mut counts.view_mut(),
        )
    });

    let weights = tensor.rows_of(&weights.read(rig), wish.k);
    let indices = tensor.rows_of(&indices.read(rig), wish.k);
    let counts = counts.read(rig);
    let whole_rows = Wish { k: usize::MAX, ks: None, ..wish.clone() };
    for (index, (row, order)) in tensor.rows().iter().zip(tensor.orders(direction)).enumerate() {
        let what = format!(
            "row {index} of {:?} {}: {} for {}",
            tensor.shape,
            std::any::type_name::<W>(),
            counts[index],
            shares[index]
        );
        let count = counts[index] as usize;
        let falling: Vec<f64> = whole_rows.expected(index, &order).iter().map(|&index| row[index].into()).collect();
        // Shares of the greatest weight can't overflow.
        let sum = |count: usize| {
            falling[..count].iter().rev().filter(|&&weight| weight > 0.0).map(|weight| weight / falling[0]).sum::<f64>()
        };
        let wanted = f64::from(shares[index]) * sum(falling.len());
        let is_near = |sum: f64| relative_eq!(sum, wanted, max_relative = 1e-7, epsilon = 1e-7);
        assert!(sum(count) >= wanted || is_near(sum(count)), "too few in {what}");
        assert!(
            count == 0 || (falling[count - 1] > 0.0 && (sum(count - 1) < wanted || is_near(sum(count - 1)))),
            "too many in {what}"
        );

        let expected = wish.expected(index, &order).into_iter().take(count).collect();
        wish.assert_row(row, expected, &weights[index], &indices[index], &what);
    }
    counts
}
