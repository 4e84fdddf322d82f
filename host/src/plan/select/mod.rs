//! Plans selection in packed rows or in segments. It chooses a kernel from k, and from the number and length of the
//! rows. `kernels-gpu/src/select/mod.rs` describes the kernels, and defines their words.

mod exact;
mod least;
mod nuclei;
mod radix_select;
mod radix_top;
mod sifting;
mod teams;
mod top;
mod top_blocks;
pub mod tuning;

pub(super) use exact::{keys_at_ranks, partition};
pub(super) use least::find_least;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::select::{CheckRows, RowSet};
use warpsort_kernels::simt::Global;

use super::{DeviceInfo, Grid, Plan, SMALL_THREADS, SortData};
use crate::plan::Binding;

/// A launch has at most this many rows, so that they fit a grid.
pub(super) const MOST_ROWS: u64 = 1 << 30;

/// A top-k may take this many bytes of scratch, plus the size of its keys over [`KEYS_PER_CANDIDATE_BYTE`].
const SPARE_SCRATCH: u64 = 3 << 20;
const KEYS_PER_CANDIDATE_BYTE: u64 = 12;

/// A top-k. Its keys and its outputs are those of some [`SortData`].
#[derive(Clone, Copy)]
pub struct TopK {
    /// The rows. `keys`, `first` and `count` are filled in for each launch.
    pub rows: RowSet,
    pub is_sorted: bool,
    pub top_p: Option<TopP>,
}

/// The further arguments of a top-p. Its counts are written to the rows' `nuclei`.
#[derive(Clone, Copy)]
pub struct TopP {
    pub shares: Global<f32>,
    /// The bits of an infinite weight.
    pub infinity: u64,
}

impl TopK {
    /// Plans all `count` rows, whose keys need no packing.
    pub fn plan(&self, plan: &mut Plan, data: &SortData, count: u64) {
        for first in (0..count).step_by(MOST_ROWS as usize) {
            let places = first * u64::from(self.rows.k);
            let mut data = data.clone();
            data.output.keys = data.output.keys.at(places * data.order.stored_bytes as u64);
            data.output.values = data.output.values.at(places * u64::from(data.index_bytes));
            plan.phase(|plan| self.plan_some(plan, &data, first, MOST_ROWS.min(count - first)));
        }
    }

    /// Plans `count` rows of the call, from the `first` on. The data's arrays start at that row, unless the input is
    /// segments.
    pub(super) fn plan_some(&self, plan: &mut Plan, data: &SortData, first: u64, count: u64) {
        let rows = RowSet { keys: data.input.keys, first, count: count as u32, ..self.rows };
        if let Some(top_p) = self.top_p {
            let beside = radix_top::TopLaunch::beside_count(plan.device, data, rows, top_p);
            plan.phase(|plan| nuclei::count_nuclei(plan, data, rows, top_p, beside.is_some()));
            if let Some(launch) = beside {
                return launch.plan(plan, data);
            }
        }
        if rows.k > 0 {
            self.select(plan, data, rows);
        }
        if rows.is_ragged() {
            let shares = self.top_p.map_or(Global::NULL, |top_p| top_p.shares);
            let grid = Grid::new(rows.count.div_ceil(SMALL_THREADS).into(), SMALL_THREADS, 0);
            plan.launch(&Binding::plain(), false, CheckRows { rows, shares, fault: FaultSlot::default() }, grid);
        }
    }

    fn select(&self, plan: &mut Plan, data: &SortData, rows: RowSet) {
        if let Some(launch) = radix_top::TopLaunch::of(plan.device, data, rows, self.is_sorted) {
            return launch.plan(plan, data);
        }
        let in_one = if self.is_sorted { exact::sorted_in_one(plan.device, data, rows) } else { None };
        let is_by_radix = self.is_faster_by_radix(plan.device, data, &rows) && (!self.is_sorted || in_one.is_some());
        let by_thresholds =
            if is_by_radix { None } else { top::Launches::of(plan.device, data, &rows, self.is_sorted) };
        match (by_thresholds, in_one) {
            (Some(launches), _) => launches.plan(plan, data, rows),
            (None, Some(launch)) => launch.plan(plan, data),
            (None, None) => exact::least(plan, data, rows, self.is_sorted),
        }
    }

    /// Radix select is faster where k is a large share of a row, since a threshold lets more than k items pass, and
    /// sorts them even if no order is wanted. That sort is much of a small job's time.
    fn is_faster_by_radix(&self, device: &DeviceInfo, data: &SortData, rows: &RowSet) -> bool {
        let is_small_job = rows.count <= device.multiprocessors && data.len <= device.small_select_items().into();
        let row_to_k = match self.is_sorted {
            true => device.row_to_sorted_k(),
            false if is_small_job => device.row_to_unsorted_k_in_small_jobs(),
            false => device.row_to_unsorted_k(),
        };
        rows.k > device.small_k() && rows.width / row_to_k <= rows.k
    }
}

/// The length that a row is likely to have.
fn usual_len(data: &SortData, rows: &RowSet) -> u32 {
    if rows.segments.begins.is_null() {
        rows.width
    } else {
        data.len.div_ceil(rows.segments.count).min(rows.width.into()) as u32
    }
}

/// The greatest power of two that is at most `number`, or 1.
fn power_within(number: u32) -> u32 {
    1 << number.max(1).ilog2()
}
