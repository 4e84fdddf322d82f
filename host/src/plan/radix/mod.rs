//! Plans the radix sort: which of its methods an array gets, from its size and its type. Where the keys themselves
//! decide, both methods are launched, and the device runs one.

mod finish;
mod round;
mod rounds;
mod sweeps;
mod tally;
pub mod tuning;

use rounds::Rounds;
use warpsort_kernels::block::{Arrays, Length, Range};
use warpsort_kernels::simt::Global;

use super::{DeviceInfo, Plan, SortData, merge_sort};

/// Sorts the whole array, in any order. Only a built-in one has digits, so a user's goes to the merge sort.
pub fn sort_any(plan: &mut Plan, data: &SortData) {
    if data.order.is_custom() { merge_sort::sort(plan, data) } else { sort(plan, data) }
}

/// Sorts the whole array, in a built-in order.
pub fn sort(plan: &mut Plan, data: &SortData) {
    if data.order.code_bits == 0 && data.index_bytes == 0 && data.count.is_none() {
        plan.copy(data.input.keys, data.output.keys, data.len * data.order.stored_bytes as u64);
        return plan.copy(data.input.values, data.output.values, data.len * data.value_bytes);
    }
    data.sort_with(plan, sort_array);
}

/// Sorts an array that isn't empty, moving its values in every pass.
pub(super) fn sort_array(plan: &mut Plan, data: &SortData) {
    let device = plan.device;
    let bytes = u64::from(data.order.code_bits.div_ceil(8));
    if data.order.can_tally && !data.tagged() && data.len >= u64::from(device.tally_from_items()) * bytes {
        return tally::sort(plan, data);
    }
    let sweeps_from = match bytes {
        ..=1 => device.one_sweep_from(),
        2 => device.two_sweeps_from(),
        _ => device.survey_from(),
    };
    let left_over = match data.len {
        len if len > Rounds::LONGEST => return merge_sort::sort_array(plan, data),
        len if len >= sweeps_from.into() => sweeps::sort(plan, data),
        len if len >= device.radix_from_items().into() => Some(data.length()),
        _ => return merge_sort::sort_array(plan, data),
    };
    if let Some(len) = left_over {
        Rounds::of_rows(device, data, len).sort(plan)
    }
}

/// Sorts each row. New indices count from the start of their row.
pub(super) fn sort_rows(plan: &mut Plan, data: &SortData, row_len: u64) {
    if row_len <= Rounds::LONGEST {
        return Rounds::of_rows(plan.device, data, Length::known(row_len)).sort(plan);
    }
    for start in (0..data.len).step_by(row_len as usize) {
        let row_of = |arrays: Arrays| {
            let skip = |array: Global<u8>, bytes: u64| if array.is_null() { array } else { array.at(start * bytes) };
            let value_bytes = data.value_bytes + u64::from(data.index_bytes);
            Arrays { keys: skip(arrays.keys, data.order.stored_bytes as u64), values: skip(arrays.values, value_bytes) }
        };
        let row = SortData { len: row_len, input: row_of(data.input), output: row_of(data.output), ..data.clone() };
        plan.phase(|plan| sort_array(plan, &row));
    }
}

/// The longest segment that [`sort_segments`] takes, if there are `count`.
pub(super) fn longest_segment(device: &DeviceInfo, data: &SortData, count: u64) -> u64 {
    Rounds::of_segments(device, data, Global::NULL, count).longest_segment()
}

/// Sorts the `count` segments of a table, which don't overlap.
pub(super) fn sort_segments(plan: &mut Plan, data: &SortData, table: Global<Range>, count: u64) {
    Rounds::of_segments(plan.device, data, table, count).sort(plan)
}
