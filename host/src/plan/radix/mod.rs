//! Plans the radix sort: which of its methods an array gets, from its size and its type. Where the keys themselves
//! decide, both methods are launched, and the device runs one.

mod resident;
mod round;
mod rounds;
mod sweeps;
mod tally;
pub mod tuning;

use rounds::RadixRows;
use warpsort_kernels::block::Bucket;
use warpsort_kernels::block::Length;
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

/// Whether an array that takes no single launch is worth sweeps or rounds. A small sort waits for launches, and the merge
/// sort has fewer.
fn is_large(device: &DeviceInfo, data: &SortData) -> bool {
    data.len * u64::from(data.item_bytes()) >= device.radix_from_bytes().into()
}

/// Sorts an array that isn't empty, moving its values in every pass.
pub(super) fn sort_array(plan: &mut Plan, data: &SortData) {
    let device = plan.device;
    let passes = u64::from(data.order.code_bits.div_ceil(8));
    let can_tally = data.order.can_tally && !data.tagged();
    if can_tally && data.len >= u64::from(device.tally_from_items()) * passes {
        return tally::sort(plan, data);
    }
    let left_over = match resident::ResidentGrid::of(device, data) {
        Some(shape) => shape.sort(plan, data),
        None if is_large(device, data) => sweeps::sort(plan, data),
        None => return merge_sort::sort_array(plan, data),
    };
    if let Some(len) = left_over {
        RadixRows { data, row_len: data.len, segments: None, len }.sort(plan)
    }
}

/// Sorts each row. New indices count from the start of their row.
pub(super) fn sort_rows(plan: &mut Plan, data: &SortData, row_len: u64) {
    RadixRows { data, row_len, segments: None, len: Length::known(row_len) }.sort(plan)
}

fn segments(data: &SortData, table: Global<Bucket>, count: u64) -> RadixRows<'_> {
    let row_len = data.len.div_ceil(count);
    RadixRows { data, row_len, segments: Some((table, count)), len: Length::known(row_len) }
}

/// The longest bucket that [`sort_buckets`] takes, if there are `count`.
pub(super) fn longest_bucket(device: &DeviceInfo, data: &SortData, count: u64) -> u64 {
    segments(data, Global::NULL, count).longest_segment(device)
}

/// Sorts the `count` buckets of a table, which don't overlap.
pub(super) fn sort_buckets(plan: &mut Plan, data: &SortData, table: Global<Bucket>, count: u64) {
    segments(data, table, count).sort(plan)
}
