//! Plans sorting and selection in rows that lie end to end.

use warpsort_kernels::axis::{Rows, Select, SortNarrowRows, SortRows, tuning};
use warpsort_kernels::block::Arrays;
use warpsort_kernels::group::tile_bytes;

use super::select::launch_select;
use super::{Grid, Plan, SortData, Tuning, partition, radix};

/// Selection is worth its own launch on rows at least this many times as long as what it keeps.
const LEAST_SHRINKING: u64 = 4;

/// What to do with each row.
#[derive(Clone, Copy, PartialEq)]
pub enum Task {
    Sort,
    /// Put the item of this rank in its place, with none greater before it and none less after it.
    Partition(u64),
    /// Keep only this many least items, sorted.
    Least(u64),
}

impl Task {
    /// How many items the output has of a row of `len`.
    pub fn kept(self, len: u64) -> u64 {
        if let Self::Least(k) = self { k } else { len }
    }
}

/// How rows of some length do a task.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// Groups of threads sort whole rows.
    Groups,
    /// Blocks select in rows, or in pieces of them.
    Selection,
    /// A sort across blocks, of as much as is wanted. It can work in place, and its output has whole rows.
    Long,
}

/// The size of an item that a group sorts. Narrow keys share their word with the index.
fn item_bytes(data: &SortData) -> u32 {
    if data.order.stored_bytes <= 2 { 4 } else { data.item_bytes() }
}

/// The longest row that a group sorts.
fn longest_for_groups(tuning: &Tuning, data: &SortData) -> u64 {
    let (items, item_bytes) = (tuning::row_shape(item_bytes(data) as usize).most(), item_bytes(data));
    let threads = tuning.threads_that_fit(tuning.most_row_threads, |threads| tile_bytes(threads, items, item_bytes));
    u64::from(items) << threads.ilog2()
}

impl Method {
    pub fn choose(tuning: &Tuning, data: &SortData, len: u64, task: Task) -> Self {
        let (for_groups, is_short) = (longest_for_groups(tuning, data), len <= tuning.select_from.into());
        let piece_len = u64::from(tuning.most_row_threads * tuning::select_shape(data.order.key_bytes).most());
        let selects = match task {
            Task::Sort => false,
            Task::Partition(_) => len <= partition::LONGEST_ROW,
            Task::Least(k) => LEAST_SHRINKING * k <= (len - 1).min(piece_len).min(for_groups) && len <= 1 << 32,
        };
        // A single row would leave all but one multiprocessor idle.
        let is_lone = data.len == len && len > tuning.single_block_items.into();
        match (selects && !is_short, len <= for_groups && !is_lone) {
            (true, _) => Self::Selection,
            (_, true) => Self::Groups,
            _ => Self::Long,
        }
    }

    /// Plans the task on rows of `len` items. Only [`Self::Long`] may have its input as its output.
    pub fn plan(self, plan: &mut Plan, data: &SortData, len: u64, task: Task) {
        let (rows, kept) = (data.len / len, task.kept(len));
        match (self, task) {
            (Self::Groups, _) => sort_by_groups(plan, data, data.input, rows, len, kept),
            (Self::Selection, Task::Least(k)) => select_least(plan, data, len, k),
            (Self::Selection, Task::Partition(rank)) => partition::plan(plan, data, len as u32, rank as u32),
            _ if rows > 1 || (matches!(task, Task::Least(_)) && radix::is_large(plan.tuning, data)) => {
                radix::sort_rows(plan, data, len, kept)
            }
            _ => radix::sort_array(plan, data),
        }
    }
}

/// Sorts the rows in `from`, and writes the first `keep` items of each to the data's output.
fn sort_by_groups(plan: &mut Plan, data: &SortData, from: Arrays, count: u64, len: u64, keep: u64) {
    let (item_bytes, len, keep) = (item_bytes(data), len as u32, keep as u32);
    let shape = tuning::row_shape(item_bytes as usize);
    let width = len.div_ceil(shape.most()).next_power_of_two();
    let (threads, items) = (width.max(plan.tuning.least_row_threads), shape.round_up(len.div_ceil(width)));
    let grid = Grid {
        blocks: count.div_ceil((threads / width).into()) as u32,
        threads,
        shared_bytes: tile_bytes(threads, items, item_bytes),
    };
    let rows =
        Rows { from, to: data.output, index_bytes: data.index_bytes, len, keep, width_log: width.ilog2(), count };
    match data.order.stored_bytes {
        ..=2 => plan.launch(&data.order, false, SortNarrowRows(rows), grid),
        _ => plan.launch(&data.order, data.tagged(), SortRows(rows), grid),
    }
}

/// Keeps the least `k` of each piece of each row, again and again, until so few are left that they are sorted.
fn select_least(plan: &mut Plan, data: &SortData, mut len: u64, k: u64) {
    let (rows, mut from, items) = (data.len / len, data.input, tuning::select_shape(data.order.key_bytes).most());
    let longest = u64::from(plan.tuning.select_threads * items).max(LEAST_SHRINKING * k);
    while len > (LEAST_SHRINKING * k).max(plan.tuning.select_from.into()) {
        // Multiples of 32 keep a warp's accesses aligned.
        let piece_len = len.div_ceil(len.div_ceil(longest)).next_multiple_of(32);
        let pieces = len.div_ceil(piece_len);
        let len_out = (pieces - 1) * k + k.min(len - (pieces - 1) * piece_len);
        let to = Arrays {
            keys: plan.scratch(rows * len_out * data.order.stored_bytes as u64),
            values: plan.scratch(rows * len_out * 4),
        };
        let (pieces, piece_len, keep) = (pieces as u32, piece_len as u32, k as u32);
        launch_select(
            plan,
            data,
            Select { from, to, len, len_out, index_bytes: 4, pieces, piece_len, rank: keep - 1, keep },
            rows,
        );
        (from, len) = (to, len_out);
    }
    sort_by_groups(plan, data, from, rows, len, k);
}
