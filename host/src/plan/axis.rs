//! Plans a task along an axis: pack the rows if they are strided, do the task, and move the results to their places.

use warpsort_kernels::block::Arrays;
use warpsort_kernels::simt::Address;

use super::rows::Method;
use super::tensor::{Rows, move_rows};
use super::{Layout, Plan, SortData, Task};

/// A batch has at most this many items, unless it is one row. So indices fit a word, and blocks fit a grid.
const MOST_IN_A_BATCH: u64 = 1 << 31;

/// The scratch that a call may take beyond a tenth more than its data.
const SCRATCH_ALLOWANCE: u64 = 4_000_000;

/// A task on the rows of a tensor that isn't empty.
pub struct AxisJob {
    /// Its length is that of the whole input. Its input is the first item of the first row.
    pub data: SortData,
    pub task: Task,
    /// The length of a row in the input.
    pub len: u64,
    pub input: Layout,
    pub output: Layout,
}

impl AxisJob {
    /// Takes the rows in batches, each as large as the limit on scratch allows.
    pub fn plan(&self, plan: &mut Plan) {
        let (data, rows) = (&self.data, self.data.len / self.len);
        let key_copies = if data.output.keys.is_null() { 2 } else { 1 };
        let limit = data.len * (key_copies * data.order.stored_bytes as u64 + u64::from(data.index_bytes)) * 11 / 10
            + SCRATCH_ALLOWANCE;
        let mut batch = (MOST_IN_A_BATCH / self.len).clamp(1, rows);
        while batch > 1 && plan.scratch_for(|plan| self.batch(plan, 0, batch)) > limit {
            batch = batch.div_ceil(2);
        }
        for first_row in (0..rows).step_by(batch as usize) {
            plan.phase(|plan| self.batch(plan, first_row, batch.min(rows - first_row)));
        }
    }

    fn batch(&self, plan: &mut Plan, first_row: u64, rows: u64) {
        let (whole, len, key_bytes) = (&self.data, self.len, self.data.order.stored_bytes as u32);
        let from_first_row = |array: Address, len: u64, item_bytes: u32| match array.is_null() {
            true => array,
            false => array.at(first_row * len * u64::from(item_bytes)),
        };
        let mut data = SortData { len: rows * len, ..whole.clone() };
        let method = Method::choose(plan.tuning, &data, len, self.task);
        let kept = self.task.kept(len);
        let written = if method == Method::Long { len } else { kept };

        let is_direct = written == kept && self.output.is_packed(kept);
        if is_direct {
            let Arrays { keys, values } = whole.output;
            data.output = Arrays {
                keys: from_first_row(keys, kept, key_bytes),
                values: from_first_row(values, kept, whole.index_bytes),
            };
        } else {
            data.index_bytes = whole.index_bytes.min(if len <= 1 << 32 { 4 } else { 8 });
            let mut like = |array: Address, item_bytes: u32| {
                if array.is_null() { array } else { plan.scratch(rows * written * u64::from(item_bytes)) }
            };
            data.output = Arrays {
                keys: like(whole.output.keys, key_bytes),
                values: like(whole.output.values, data.index_bytes),
            };
        }

        if self.input.is_packed(len) {
            data.input.keys = from_first_row(whole.input.keys, len, key_bytes);
        } else {
            data.in_place = method == Method::Long;
            data.input.keys = match data.in_place && !data.output.keys.is_null() {
                true => data.output.keys,
                false => plan.scratch(data.len * u64::from(key_bytes)),
            };
            if data.in_place {
                data.output.keys = data.input.keys;
            }
            let from = Rows { start: whole.input.keys, item_bytes: key_bytes, layout: &self.input, first_row };
            move_rows(
                plan,
                from,
                Rows { start: data.input.keys, layout: &Layout::packed(len), first_row: 0, ..from },
                rows,
                len,
            );
        }

        method.plan(plan, &data, len, self.task);

        if !is_direct {
            let packed = Layout::packed(written);
            let from = |start, item_bytes| Rows { start, item_bytes, layout: &packed, first_row: 0 };
            let to = |start, item_bytes| Rows { start, item_bytes, layout: &self.output, first_row };
            move_rows(plan, from(data.output.keys, key_bytes), to(whole.output.keys, key_bytes), rows, kept);
            move_rows(
                plan,
                from(data.output.values, data.index_bytes),
                to(whole.output.values, whole.index_bytes),
                rows,
                kept,
            );
        }
    }
}
