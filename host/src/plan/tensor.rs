//! The rows of a tensor along one axis, and copies between them and packed rows.

use warpsort_kernels::axis::MoveRows;
use warpsort_kernels::block::Dimension;
use warpsort_kernels::block::Side;
use warpsort_kernels::simt::Address;

use super::{Grid, Plan};
use crate::plan::Binding;

/// Where the items of each row lie. Strides count items.
#[derive(Clone)]
pub struct Layout {
    /// From one item of a row to the next.
    stride: i64,
    /// The length and the stride of each other dimension, fastest first. Together they number the rows. Neighbouring
    /// dimensions that act as one are merged.
    dimensions: Vec<(u64, i64)>,
}

impl Layout {
    /// The rows along `axis` of a tensor that isn't empty.
    pub fn new(shape: &[usize], strides: &[isize], axis: usize) -> Self {
        let mut dimensions = Vec::<(u64, i64)>::new();
        for index in (0..shape.len()).rev().filter(|&index| index != axis && shape[index] > 1) {
            let len = shape[index] as u64;
            let stride = strides[index] as i64;
            match dimensions.last_mut() {
                Some(last) if last.1.checked_mul(last.0 as i64) == Some(stride) => last.0 *= len,
                _ => dimensions.push((len, stride)),
            }
        }
        Self { stride: if shape[axis] > 1 { strides[axis] as i64 } else { 1 }, dimensions }
    }

    /// The same, for a contiguous tensor in row-major order.
    pub fn row_major(shape: &[usize], axis: usize) -> Self {
        let mut strides = vec![1; shape.len()];
        (1..shape.len()).rev().for_each(|index| strides[index - 1] = strides[index] * shape[index] as isize);
        Self::new(shape, &strides, axis)
    }

    /// Rows of `len` items that lie end to end.
    pub(super) fn packed(len: u64) -> Self {
        Self { stride: 1, dimensions: vec![(u64::MAX, len as i64)] }
    }

    /// Whether rows of `len` items lie end to end.
    pub(super) fn is_packed(&self, len: u64) -> bool {
        self.stride == 1
            && self.dimensions.len() <= 1
            && self.dimensions.iter().all(|&(_, stride)| stride == len as i64)
    }
}

/// The rows of an array with some layout, from `first_row` on: the source or the destination of a copy.
#[derive(Clone, Copy)]
pub struct StridedRows<'a> {
    pub start: Address,
    pub item_bytes: u32,
    pub layout: &'a Layout,
    pub first_row: u64,
}

impl StridedRows<'_> {
    /// The same rows without their first `items`.
    pub fn skipping(self, items: u64) -> Self {
        let bytes = (self.layout.stride as u64).wrapping_mul(items * u64::from(self.item_bytes));
        Self { start: self.start.at(bytes), ..self }
    }

    /// Describes these rows to a kernel, which accesses only the `bytes` at `offset` in each item.
    pub fn side(&self, offset: u32, bytes: u32) -> Side {
        let Layout { stride, dimensions: given } = self.layout;
        let in_bytes = |stride: i64| stride.wrapping_mul(self.item_bytes.into()) as u64;
        let mut dimensions = [Dimension::default(); Side::MOST_DIMENSIONS];
        for (index, &(len, stride)) in given.iter().enumerate() {
            dimensions[index] =
                Dimension { len: if index + 1 < given.len() { len } else { 0 }, stride: in_bytes(stride) };
        }
        Side {
            start: self.start.at(offset.into()),
            stride: in_bytes(*stride),
            first_row: self.first_row,
            item_bytes: bytes,
            is_across: given.first().is_some_and(|fastest| fastest.1.unsigned_abs() < stride.unsigned_abs()).into(),
            dimensions,
        }
    }
}

/// Copies the first `len` items of `rows` rows, unless either side is null. Indices may grow from 4 bytes to 8.
pub(super) fn move_rows(plan: &mut Plan, from: StridedRows, to: StridedRows, rows: u64, len: u64) {
    if from.start.is_null() || to.start.is_null() {
        return;
    }
    // Tiles are square, unless the rows are too few or too short for that.
    let log = |count: u64| count.next_power_of_two().ilog2();
    let whole = MoveRows::TILE_LOG;
    let rows_log = (whole - log(len).min(whole / 2)).min(log(rows)).min(MoveRows::THREADS.ilog2());
    let tiles_along = len.div_ceil(1 << (whole - rows_log)) as u32;
    // The unit is the largest power of two, up to 8, that divides both addresses and the item's size. A larger item
    // moves in several launches.
    let unit = 1 << (from.start.get() | to.start.get() | u64::from(from.item_bytes) | 8).trailing_zeros();
    let grid = Grid {
        blocks: rows.div_ceil(1 << rows_log) as u32 * tiles_along,
        threads: MoveRows::THREADS,
        shared_bytes: MoveRows::shared_bytes(unit),
    };
    for offset in (0..from.item_bytes).step_by(unit as usize) {
        let to = to.side(offset, unit * to.item_bytes / from.item_bytes);
        let from = from.side(offset, unit);
        plan.launch(&Binding::plain(), false, MoveRows { from, to, rows, len, rows_log, tiles_along }, grid);
    }
}
