//! Plans the radix sort, and the sample sort, which uses the same rounds. This module picks an array's method from its
//! size and its type: a counting sort, LSD *sweeps*, MSD *rounds* or the merge sort. Where the choice depends on which
//! bytes of the keys vary, both sweeps and rounds are launched, and the device runs one of them.
//!
//! | Module | Plans |
//! | --- | --- |
//! | `counting`, `sweeps` | The counting sort; the LSD sort |
//! | `rounds`, `round` | The number of rounds and their fan-outs; the launches of one round |
//! | `ending`, `finish`, `buckets` | The sort of each bucket on chip: by codes, or by merging |
//! | `classes` | Which long segments take how many rounds |

mod buckets;
mod classes;
pub(super) mod counting;
mod ending;
mod finish;
mod round;
mod rounds;
mod sweeps;
pub mod tuning;

pub(super) use classes::{LengthClass, length_classes};
pub(super) use finish::FinishBlocks;
use rounds::Rounds;
use sweeps::Sweeps;
use warpsort_kernels::block::{Arrays, Evenness, Length, RangeList};
use warpsort_kernels::radix::MOST_KEY_BYTES;
use warpsort_kernels::segmented::{ProbeSegments, RadixTier};
use warpsort_kernels::simt::Global;

use super::{DeviceInfo, Grid, Plan, SortData, merge_sort};

/// Sorts the whole array, by a built-in order or a comparator.
pub fn sort(plan: &mut Plan, data: &SortData) {
    if !data.order.is_custom() && data.order.code_bits == 0 && data.index_bytes == 0 && data.count.is_none() {
        plan.copy(data.input.keys, data.output.keys, data.len * data.order.stored_bytes as u64);
        return plan.copy(data.input.values, data.output.values, data.len * data.value_bytes);
    }
    data.sort_with(plan, sort_array);
}

/// Sorts an array that isn't empty, moving its values in every pass.
pub(super) fn sort_array(plan: &mut Plan, data: &SortData) {
    let device = plan.device;
    if data.order.is_custom() {
        let likely_len = data.likely_bytes() / u64::from(data.item_bytes());
        return match can_take_rounds(data)
            && likely_len >= device.sample_sort_from().into()
            && data.len <= Rounds::LONGEST
        {
            true => Rounds::of_rows(device, data, data.length()).sort(plan),
            false => merge_sort::sort_array(plan, data),
        };
    }
    if counting::suits(device, data) {
        return counting::sort(plan, data);
    }
    let bytes = u64::from(data.order.code_bits.div_ceil(8));
    let sweeps_from = match bytes {
        ..=1 => device.one_sweep_from(),
        2 => device.two_sweeps_from(),
        _ => device.survey_from(),
    };
    // With a count on the device, far fewer items may be in use. Sweeps would then spend most of their time waiting for
    // each other, so rounds suit better.
    let suits_rounds = || data.count.is_some() || Rounds::of_rows(device, data, data.length()).rounds() == 1;
    let sweeps = match data.len {
        len if len > Rounds::LONGEST => return merge_sort::sort_array(plan, data),
        len if bytes <= 4 && !data.tagged() && len < device.only_sweeps_below().into() && !suits_rounds() => {
            Sweeps::new(device, data, 4)
        }
        len if len >= sweeps_from.into() => Sweeps::new(device, data, device.most_sweeps()),
        len if len >= device.radix_from_items().into() => None,
        _ => return merge_sort::sort_array(plan, data),
    };
    match sweeps {
        Some(sweeps) if sweeps.suffice() => sweeps.sort(plan, data),
        _ => Rounds::of_rows(device, data, data.length()).sort_unless(plan, sweeps),
    }
}

/// Whether rounds can split these keys.
pub(super) fn can_take_rounds(data: &SortData) -> bool {
    if data.order.is_custom() { data.order.key_bytes <= MOST_KEY_BYTES } else { data.order.code_bits > 0 }
}

/// Whether so few rows of this length would leave most of the card idle, if each had one block.
pub(super) fn are_few_long_rows(device: &DeviceInfo, data: &SortData, row_len: u64) -> bool {
    row_len >= device.few_rows_from().into() && 2 * data.len / row_len < device.multiprocessors.into()
}

/// Whether each row should be sorted on chip by one block of the finish.
pub(super) fn can_hold_rows(device: &DeviceInfo, data: &SortData, row_len: u64) -> bool {
    row_len <= FinishBlocks::new(device, data).most_items() && !are_few_long_rows(device, data, row_len)
}

/// Sorts rows for which [`can_hold_rows`] is true, by their codes. The launch sorts nothing if `evenness` is from a
/// [`probe`] that found the keys skewed.
pub(super) fn sort_held_rows(plan: &mut Plan, data: &SortData, row_len: u64, evenness: Evenness) {
    let rows = data.len / row_len;
    let hop = data.route(plan, 0).hop(0, 0);
    let tier = RadixTier { hop, evenness, row_len: row_len as u32, rows: rows as u32, ..RadixTier::default() };
    FinishBlocks::new(plan.device, data).sort_ranges(plan, data, tier, rows, row_len);
}

/// Plans a launch that tests whether the keys of these `ranges` are evenly spread: whether, with as many bins as keys,
/// no bin gets more than `most_in_a_bin`.
pub(super) fn probe(plan: &mut Plan, data: &SortData, ranges: ProbeSegments, most_in_a_bin: u32) -> Evenness {
    let evenness = Evenness(plan.scratch(Evenness::RANGES.into()));
    let probe = ProbeSegments { keys: data.input.keys, evenness, most_in_a_bin: most_in_a_bin.into(), ..ranges };
    plan.launch(&data.order, false, probe, Grid::new(Evenness::RANGES.into(), 1024, ProbeSegments::SHARED_BYTES));
    evenness
}

/// Sorts each row. New indices count from the start of their row.
pub(super) fn sort_rows(plan: &mut Plan, data: &SortData, row_len: u64) {
    if can_hold_rows(plan.device, data, row_len) {
        return sort_held_rows(plan, data, row_len, Evenness::default());
    }
    let is_swept = data.order.code_bits <= 16 && row_len >= plan.device.swept_rows_from().into();
    if row_len <= Rounds::LONGEST && !is_swept {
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

/// Sorts the `segments` of a class, which don't overlap. The two `counters` are zero.
pub(super) fn sort_segments(
    plan: &mut Plan,
    data: &SortData,
    class: LengthClass,
    segments: RangeList,
    counters: Global<u64>,
) {
    plan.phase(|plan| Rounds::of_segments(plan.device, data, class, segments, counters).sort(plan))
}
