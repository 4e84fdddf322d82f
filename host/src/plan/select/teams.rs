//! The sizes of teams and of their scratch, which the planners of radix select and of top-p share.

use warpsort_kernels::select::RowSet;

use super::{KEYS_PER_CANDIDATE_BYTE, SPARE_SCRATCH, usual_len};
use crate::plan::{DeviceInfo, SortData};

/// The length that a row's team is sized for. Among few rows, any may be the longest.
pub fn planned_len(device: &DeviceInfo, data: &SortData, rows: &RowSet) -> u32 {
    if rows.count <= device.multiprocessors { rows.width } else { usual_len(data, rows) }
}

/// The number of blocks for each row of `len` items, with tickets. A few long rows divide among them the `resident`
/// blocks that the card can run at once.
pub fn team_size(device: &DeviceInfo, rows: &RowSet, len: u32, resident: u32) -> u32 {
    let is_worth_it = rows.count <= device.multiprocessors && len > device.team_from();
    if is_worth_it { (resident / rows.count).min(len / device.team_items()).max(1) } else { 1 }
}

/// The size of all the keys together.
pub fn key_bytes(data: &SortData) -> u64 {
    data.len * data.order.stored_bytes as u64
}

/// The scratch that a top-k may take.
pub fn top_k_scratch(data: &SortData) -> u64 {
    key_bytes(data) / KEYS_PER_CANDIDATE_BYTE + SPARE_SCRATCH
}
