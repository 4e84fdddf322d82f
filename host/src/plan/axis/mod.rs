//! Plans a task along an axis: pack the rows if they are strided, do the task, and move the results to their places.

mod rows;
pub mod tuning;

use warpsort_kernels::block::Arrays;
use warpsort_kernels::select::LONGEST_ROW;
use warpsort_kernels::simt::Address;

use rows::RowMethod;
pub use rows::Task;

use super::tensor::{Layout, StridedRows, move_rows};
use super::{Plan, SortData, select};

/// A batch has at most this many items, unless it is one row. So indices fit a word, and blocks fit a grid.
const MOST_IN_A_BATCH: u64 = 1 << 31;

/// A call's scratch is limited to 1.1 times the size of its keys and indices, plus this many bytes. The keys count
/// twice if they are not part of the output.
const SCRATCH_ALLOWANCE: u64 = 4_000_000;

/// A task on the rows of a tensor that isn't empty.
pub struct AxisJob<'a> {
    /// Its `len` is the number of items in the whole input, and its input points to the first item of the first row.
    pub data: SortData,
    pub task: Task<'a>,
    /// The length of a row in the input.
    pub len: u64,
    pub input: Layout,
    pub output: Layout,
}

/// Some consecutive rows.
#[derive(Clone, Copy)]
struct RowRange {
    first_row: u64,
    rows: u64,
}

impl RowRange {
    /// The address at which these rows start in an array of packed rows. Null stays null.
    fn part_of(self, array: Address, len: u64, item_bytes: u32) -> Address {
        if array.is_null() { array } else { array.at(self.first_row * len * u64::from(item_bytes)) }
    }
}

impl AxisJob<'_> {
    /// Takes the rows in batches, each as large as the limit on scratch allows.
    pub fn plan(&self, plan: &mut Plan) {
        let data = &self.data;
        let rows = data.len / self.len;
        let key_copies = if data.output.keys.is_null() { 2 } else { 1 };
        let limit =
            data.len * u64::from(key_copies * self.key_bytes() + data.index_bytes) * 11 / 10 + SCRATCH_ALLOWANCE;
        let mut most = (MOST_IN_A_BATCH / self.len).clamp(1, rows.min(select::MOST_ROWS));
        let first_batch = |rows| move |plan: &mut Plan| self.batch(plan, RowRange { first_row: 0, rows });
        while !plan.phase_within(if most > 1 { limit } else { u64::MAX }, first_batch(most)) {
            most = most.div_ceil(2);
        }
        for first_row in (most..rows).step_by(most as usize) {
            plan.phase(|plan| self.batch(plan, RowRange { first_row, rows: most.min(rows - first_row) }));
        }
    }

    fn key_bytes(&self) -> u32 {
        self.data.order.stored_bytes as u32
    }

    /// Plans one batch of rows: packs them if they are strided, does the task, and unpacks the results if needed.
    fn batch(&self, plan: &mut Plan, batch: RowRange) {
        let mut data = SortData { len: batch.rows * self.len, ..self.data.clone() };
        let kept = self.task.kept(self.len);
        let keys = StridedRows {
            start: data.input.keys,
            item_bytes: self.key_bytes(),
            layout: &self.input,
            first_row: batch.first_row,
        };
        if matches!(self.task, Task::Least(1, _)) && !self.task.is_ragged() && self.len <= LONGEST_ROW {
            data.output = self.packed_output(batch, 1);
            return select::find_least(plan, &data, keys, batch.rows as u32, self.len as u32);
        }

        let method = RowMethod::choose(plan.device, &data, self.len, self.task);
        let written = method.written(self.task, self.len);
        let picks_ranks = matches!(self.task, Task::Ranks(_)) && method != RowMethod::Selection;
        let is_direct = written == kept && self.output.is_packed(kept) && !picks_ranks;
        if is_direct {
            data.output = self.packed_output(batch, kept);
        } else {
            self.redirect_output(plan, &mut data, batch.rows * written);
        }
        if self.input.is_packed(self.len) {
            data.input.keys = batch.part_of(data.input.keys, self.len, self.key_bytes());
        } else {
            self.pack_input(plan, &mut data, keys, method == RowMethod::Long);
        }

        method.plan(plan, &data, self.len, self.task, batch.first_row);

        match self.task {
            Task::Ranks(ranks) if picks_ranks => (0..)
                .zip(ranks)
                .for_each(|(place, &rank)| self.unpack(plan, &data, batch, written, rank..rank + 1, place)),
            _ if !is_direct => self.unpack(plan, &data, batch, written, 0..kept, 0),
            _ => {}
        }
    }

    /// The batch's part of outputs that are packed rows of `len`.
    fn packed_output(&self, batch: RowRange, len: u64) -> Arrays {
        let Arrays { keys, values } = self.data.output;
        Arrays {
            keys: batch.part_of(keys, len, self.key_bytes()),
            values: batch.part_of(values, len, self.data.index_bytes),
        }
    }

    /// Points the data's output at scratch for `len` items, from which `unpack` later copies the results.
    fn redirect_output(&self, plan: &mut Plan, data: &mut SortData, len: u64) {
        // Unpacking widens 4-byte indices with zeros. That would spoil a blank's -1, so ragged tasks keep their index
        // size.
        if self.len <= 1 << 32 && !self.task.is_ragged() {
            data.index_bytes = data.index_bytes.min(4);
        }
        let mut like = |array: Address, item_bytes: u32| {
            if array.is_null() { array } else { plan.scratch(len * u64::from(item_bytes)) }
        };
        data.output = Arrays {
            keys: like(data.output.keys, self.key_bytes()),
            values: like(data.output.values, data.index_bytes),
        };
    }

    /// Packs the strided `keys`, and makes the copy the data's input. For a method that works `in_place`, the copy is
    /// also the keys' output.
    fn pack_input(&self, plan: &mut Plan, data: &mut SortData, keys: StridedRows, in_place: bool) {
        data.in_place = in_place;
        data.input.keys = if in_place && !data.output.keys.is_null() {
            data.output.keys
        } else {
            plan.scratch(data.len * u64::from(self.key_bytes()))
        };
        if in_place {
            data.output.keys = data.input.keys;
        }
        let packed = StridedRows { start: data.input.keys, layout: &Layout::packed(self.len), first_row: 0, ..keys };
        move_rows(plan, keys, packed, data.len / self.len, self.len);
    }

    /// Copies these `items` of each row of the data's output, whose rows have `written` items, to the call's output
    /// from this `place` on.
    fn unpack(
        &self,
        plan: &mut Plan,
        data: &SortData,
        batch: RowRange,
        written: u64,
        items: std::ops::Range<u64>,
        place: u64,
    ) {
        let packed = Layout::packed(written);
        let mut copy = |from: Address, from_bytes: u32, to: Address, to_bytes: u32| {
            let from = StridedRows { start: from, item_bytes: from_bytes, layout: &packed, first_row: 0 };
            let to = StridedRows { start: to, item_bytes: to_bytes, layout: &self.output, first_row: batch.first_row };
            move_rows(plan, from.skipping(items.start), to.skipping(place), batch.rows, items.end - items.start);
        };
        copy(data.output.keys, self.key_bytes(), self.data.output.keys, self.key_bytes());
        copy(data.output.values, data.index_bytes, self.data.output.values, self.data.index_bytes);
    }
}
