//! Plans the search for each row's least item.

use warpsort_kernels::block::Arrays;
use warpsort_kernels::select::FindLeast;
use warpsort_kernels::simt::Global;

use super::power_within;
use crate::plan::tensor::{Layout, StridedRows};
use crate::plan::{Grid, Plan, SortData};

/// A thread has this many items in flight, and should have at least as many in all.
const ITEMS: u32 = 8;

/// If neighbouring rows are closer in memory than a row's items, a block takes at least this many rows, for coalescing.
const ROWS_ACROSS: u32 = 64;

/// Writes the least of the `len` items of each of these `rows`, and its index, to the data's output.
pub fn find_least(plan: &mut Plan, data: &SortData, from: StridedRows, rows: u32, len: u32) {
    let whole = launch_for(from, data.output, data.index_bytes, rows, len);
    // Long rows are cut until the blocks fill the card a few times, and a second launch compares the pieces.
    let wanted = plan.device.waves() * plan.resident::<FindLeast>(&data.order, false, grid(data, &whole));
    let pieces = (wanted / grid(data, &whole).blocks).min(len / (ITEMS << whole.width_log));
    if pieces < plan.device.least_cut_from() {
        return plan.launch(&data.order, false, whole, grid(data, &whole));
    }

    let piece_len = len.div_ceil(pieces).next_multiple_of(ITEMS << whole.width_log);
    let pieces = len.div_ceil(piece_len);
    let candidates = u64::from(rows) * u64::from(pieces);
    let output =
        Arrays { keys: plan.scratch(candidates * u64::from(from.item_bytes)), values: plan.scratch(candidates * 4) };
    let first = FindLeast { output, index_bytes: 4, pieces, piece_len, ..whole };
    plan.launch(&data.order, false, first, grid(data, &first));

    let packed = StridedRows { start: output.keys, layout: &Layout::packed(pieces.into()), first_row: 0, ..from };
    let second =
        FindLeast { indices: output.values.cast(), ..launch_for(packed, data.output, data.index_bytes, rows, pieces) };
    plan.launch(&data.order, false, second, grid(data, &second));
}

fn launch_for(from: StridedRows, output: Arrays, index_bytes: u32, rows: u32, len: u32) -> FindLeast {
    let from = from.side(0, from.item_bytes);
    let rows_together = if from.is_across != 0 { rows.min(ROWS_ACROSS).next_power_of_two() } else { 1 };
    let width = power_within(len / ITEMS).min(FindLeast::THREADS / rows_together);
    FindLeast {
        from,
        indices: Global::NULL,
        output,
        index_bytes,
        rows,
        len,
        pieces: 1,
        piece_len: len,
        width_log: width.ilog2(),
    }
}

fn grid(data: &SortData, kernel: &FindLeast) -> Grid {
    let blocks = kernel.rows.div_ceil(FindLeast::THREADS >> kernel.width_log) * kernel.pieces;
    Grid { blocks, threads: FindLeast::THREADS, shared_bytes: FindLeast::shared_bytes(data.order.key_bytes as u32 + 4) }
}
