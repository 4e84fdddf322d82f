//! Launches the selection in pieces of rows, which top-k and partition share.

use warpsort_kernels::axis::{Select, tuning};

use super::{Grid, Plan, SortData};

pub(super) fn launch_select(plan: &mut Plan, data: &SortData, select: Select, rows: u64) {
    let threads = select.piece_len.div_ceil(tuning::select_shape(data.order.key_bytes).most()).next_multiple_of(32);
    let grid = Grid { blocks: rows as u32 * select.pieces, threads, shared_bytes: Select::shared_bytes(select.keep) };
    plan.launch(&data.order, false, select, grid);
}
