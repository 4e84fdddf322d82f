//! Plans sorting and selection in rows that lie end to end.

use warpsort_kernels::axis::{Rows, SortNarrowRows, SortRows, tuning as shapes};
use warpsort_kernels::block::Evenness;
use warpsort_kernels::group::tile_bytes;
use warpsort_kernels::segmented::ProbeSegments;
use warpsort_kernels::select::LONGEST_ROW;

use crate::plan::select::{self, TopK};
use crate::plan::{DeviceInfo, Grid, Plan, SortData, radix};

/// A sorted top-k with a large k is worth a selection only in rows that are over this many times as long as k.
const LEAST_SHRINKING: u64 = 2;

/// A wider group that left each thread fewer items than this would be no faster.
const FEWEST_ITEMS: u32 = 5;

/// What to do with each row.
#[derive(Clone, Copy)]
pub enum Task<'a> {
    Sort,
    /// Put the item of this rank in its place, with none greater before it and none less after it.
    Partition(u64),
    /// Keep only this many least items.
    Least(u64, &'a TopK),
    /// Keep only the keys at these ranks.
    Ranks(&'a [u64]),
}

impl Task<'_> {
    /// How many items the output has of a row of `len`.
    pub fn kept(self, len: u64) -> u64 {
        match self {
            Self::Least(k, _) => k,
            Self::Ranks(ranks) => ranks.len() as u64,
            _ => len,
        }
    }

    /// Whether some places of the output may be blank.
    pub fn is_ragged(self) -> bool {
        matches!(self, Self::Least(_, top_k) if top_k.rows.is_ragged())
    }
}

/// The method by which a task is done on packed rows.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RowMethod {
    /// The merge sort, with a group of threads for each row.
    Groups,
    /// A probe on the device decides. If the keys are evenly distributed, blocks sort the rows by code, and otherwise
    /// groups merge sort them. Both kernels are launched, and one does nothing.
    GroupsOrCodes,
    /// The kernels of `select`.
    Selection,
    /// The radix sort. It can work in place.
    Long,
}

/// The size of an item that a group sorts. Narrow keys share their word with the index.
fn item_bytes(data: &SortData) -> u32 {
    if data.order.stored_bytes <= 2 { 4 } else { data.item_bytes() }
}

/// The longest row that a group sorts.
fn longest_for_groups(device: &DeviceInfo, data: &SortData) -> u64 {
    let items = shapes::row_shape(item_bytes(data) as usize).most();
    let item_bytes = item_bytes(data);
    let threads = device.threads_that_fit(device.most_row_threads(), |threads| tile_bytes(threads, items, item_bytes));
    u64::from(items) << threads.ilog2()
}

impl RowMethod {
    pub fn choose(device: &DeviceInfo, data: &SortData, len: u64, task: Task) -> Self {
        // A single row would leave all but one multiprocessor idle.
        let is_lone = data.len == len && len > device.single_block_items().into();
        let sort = if len <= longest_for_groups(device, data) && !is_lone { Self::Groups } else { Self::Long };
        let selects = match task {
            Task::Sort => false,
            Task::Partition(_) if data.len == len && is_faster_sorted(device, len) => false,
            Task::Partition(_) => len > device.select_from().into(),
            Task::Least(..) if task.is_ragged() => true,
            Task::Least(k, top_k) if sort == Self::Groups => is_worth_selecting(device, len, k, top_k.is_sorted),
            Task::Least(k, _) => k < len,
            Task::Ranks([_]) => len > device.ranks_from().into(),
            Task::Ranks(_) => len > (device.ranks_from() * device.several_ranks_factor()).into(),
        };
        let may_gain_by_codes = len >= device.radix_rows_from().into()
            && data.len >= device.probe_rows_from().into()
            && data.order.stored_bytes > 2;
        match task {
            _ if selects && len <= LONGEST_ROW => Self::Selection,
            Task::Sort if radix::are_few_long_rows(device, data, len) && data.len > len => Self::Long,
            Task::Sort if may_gain_by_codes && sort == Self::Groups => {
                if radix::can_hold_rows(device, data, len) {
                    Self::GroupsOrCodes
                } else {
                    Self::Long
                }
            }
            _ => sort,
        }
    }

    /// How many items the method writes for a row of `len`. If they aren't just those that the task keeps, they are the
    /// whole row in order.
    pub fn written(self, task: Task, len: u64) -> u64 {
        match (self, task) {
            (Self::Long, _) | (Self::Groups, Task::Ranks(_)) => len,
            _ => task.kept(len),
        }
    }

    /// Plans the task on rows of `len` items, from this `first_row` of the call on. Only [`Self::Long`] may have its
    /// input as its output.
    pub fn plan(self, plan: &mut Plan, data: &SortData, len: u64, task: Task, first_row: u64) {
        let rows = data.len / len;
        match (self, task) {
            (Self::Groups, _) => sort_by_groups(plan, data, rows, len, self.written(task, len), Evenness::default()),
            (Self::GroupsOrCodes, _) => {
                let ranges = ProbeSegments { rows: rows as u32, row_len: len as u32, ..ProbeSegments::default() };
                let evenness = radix::probe(plan, data, ranges, plan.device.even_items_bin());
                radix::sort_held_rows(plan, data, len, evenness);
                sort_by_groups(plan, data, rows, len, len, evenness)
            }
            (Self::Selection, Task::Least(_, top_k)) => top_k.plan_some(plan, data, first_row, rows),
            (Self::Selection, Task::Partition(rank)) => select::partition(plan, data, len as u32, rank as u32),
            (Self::Selection, Task::Ranks(ranks)) => select::keys_at_ranks(plan, data, len as u32, ranks),
            _ if rows > 1 => radix::sort_rows(plan, data, len),
            _ => radix::sort_array(plan, data),
        }
    }
}

/// Whether sorting a single row on the whole card is faster than partitioning it with one cluster, or with tickets.
fn is_faster_sorted(device: &DeviceInfo, len: u64) -> bool {
    (device.sorted_row_from().into()..device.sorted_row_below().into()).contains(&len)
}

/// Whether selection is faster than sorting, for a top-k of rows that a group could sort.
fn is_worth_selecting(device: &DeviceInfo, len: u64, k: u64, is_sorted: bool) -> bool {
    let shortest = u64::from(device.top_from());
    match is_sorted {
        // A row costs its warp a fixed time, and some more for each item that it keeps.
        _ if k <= device.small_k().into() => len > shortest + u64::from(device.top_from_per_k()) * k,
        true => len > shortest + LEAST_SHRINKING * k,
        false => len > shortest.max(k),
    }
}

/// Sorts the data's rows, and writes the first `keep` items of each.
fn sort_by_groups(plan: &mut Plan, data: &SortData, count: u64, len: u64, keep: u64, evenness: Evenness) {
    let item_bytes = item_bytes(data);
    let len = len as u32;
    let keep = keep as u32;
    let shape = shapes::row_shape(item_bytes as usize);
    let narrowest = len.div_ceil(shape.most()).next_power_of_two();
    // A small job takes as long as one row does, so use otherwise idle threads to widen the groups.
    let idle_threads = u64::from(plan.device.multiprocessors * plan.device.spread_row_threads()) / count;
    let widest = len.div_ceil(FEWEST_ITEMS).next_power_of_two().min(plan.device.spread_row_threads());
    let width = narrowest.max(1 << idle_threads.min(widest.into()).max(1).ilog2());
    let threads = width.max(plan.device.least_row_threads());
    let items = shape.round_up(len.div_ceil(width));
    let grid = Grid {
        blocks: count.div_ceil((threads / width).into()) as u32,
        threads,
        shared_bytes: tile_bytes(threads, items, item_bytes),
    };
    let rows = Rows {
        from: data.input,
        to: data.output,
        index_bytes: data.index_bytes,
        len,
        keep,
        width_log: width.ilog2(),
        count,
        evenness,
    };
    match data.order.stored_bytes {
        ..=2 => plan.launch(&data.order, false, SortNarrowRows(rows), grid),
        _ => plan.launch(&data.order, data.tagged(), SortRows(rows), grid),
    }
}
