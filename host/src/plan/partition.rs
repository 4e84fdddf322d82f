//! Plans the partition of rows that lie end to end. The number of levels follows from their length alone.

use warpsort_kernels::axis::{ChoosePivots, CountClasses, Level, Open, PlaceClasses, Select, SettleRows, tuning};
use warpsort_kernels::block::Arrays;
use warpsort_kernels::simt::Global;

use super::select::launch_select;
use super::{Grid, Plan, SortData};

/// Positions in a row fit a word, with room for spare slots.
pub const LONGEST_ROW: u64 = 3 << 30;

/// A sample takes one item in this many, so that it reads only part of the row's sectors...
const ITEMS_PER_SAMPLE: u32 = 32;
/// ...but has at least this many, which leaves a ninth of the row open.
const FEWEST_SAMPLES: u32 = 2048;
/// Each block sums the counts of all its row's stretches.
const MOST_STRETCHES: u32 = 512;

/// Puts the item of this `rank` in its place in each row of `len` items. The input is not the output.
pub fn plan(plan: &mut Plan, data: &SortData, len: u32, rank: u32) {
    let (rows, items) = (data.len / u64::from(len), tuning::select_shape(data.order.key_bytes).most());
    let most_threads =
        plan.tuning.threads_that_fit(plan.tuning.most_row_threads, |threads| Select::shared_bytes(threads * items));
    if len <= most_threads * items {
        let (from, to, index_bytes, whole) = (data.input, data.output, data.index_bytes, len.into());
        let select =
            Select { from, to, len: whole, len_out: whole, index_bytes, pieces: 1, piece_len: len, rank, keep: len };
        return launch_select(plan, data, select, rows);
    }

    let input = Open { arrays: data.input, windows: Global::NULL, room: len };
    let mut level = Level {
        input,
        output: data.output,
        index_bytes: data.index_bytes,
        rank,
        open: input,
        next: input,
        pivots: plan.scratch(rows * 2 * data.order.key_bytes as u64),
        counts: Global::NULL,
        stretches: 0,
        stretch_len: 0,
        margin: 0,
    };
    let mut expected = len;
    while level.open.windows.is_null() || level.open.room > most_threads * items {
        expected = narrow(plan, data, &mut level, expected);
    }
    // A lone block waits for latency, so each of its threads takes fewer items.
    let share = if rows < plan.tuning.multiprocessors.into() { items / 4 } else { items };
    let threads = level.open.room.div_ceil(share).next_multiple_of(32).min(most_threads);
    plan.launch(&data.order, false, SettleRows(level), grid(rows, threads, items));
}

fn grid(blocks: u64, threads: u32, items: u32) -> Grid {
    Grid { blocks: blocks as u32, threads, shared_bytes: Level::shared_bytes(threads * items) }
}

/// Plans one level on about `expected` items a row. Moves `level` on to the next, and returns what that can expect.
fn narrow(plan: &mut Plan, data: &SortData, level: &mut Level, expected: u32) -> u32 {
    let (tuning, rows) = (plan.tuning, data.len / u64::from(level.input.room));
    let items = tuning::select_shape(data.order.key_bytes).most();
    let samplers =
        (expected / ITEMS_PER_SAMPLE).min(tuning.pivot_threads * items).max(FEWEST_SAMPLES).div_ceil(32 * items) * 32;
    // A rank in the sample deviates by at most half the root of its size.
    level.margin = (samplers * items).isqrt() * tuning.pivot_tenths / 20;
    let left = (2 * u64::from(expected) * u64::from(level.margin) / u64::from(samplers * items)) as u32;

    // What is left deviates by at most a fifteenth.
    let room = left + left * 2 / 5 + 1;
    let indices = if data.tagged() { plan.scratch(rows * u64::from(room) * 4) } else { Global::NULL };
    let arrays =
        Arrays { keys: plan.scratch(rows * u64::from(room) * data.order.stored_bytes as u64), values: indices };
    level.next = Open { arrays, windows: plan.scratch(rows), room };

    // Few rows are cut finer, to fill the card.
    let fair_len = (rows * u64::from(level.open.room) / u64::from(tuning.multiprocessors)).next_multiple_of(2048);
    let piece_len = fair_len.clamp(2048, (tuning.select_threads * items).max(2048).into()) as u32;
    level.stretch_len = level.open.room.div_ceil(MOST_STRETCHES).next_multiple_of(piece_len);
    level.stretches = level.open.room.div_ceil(level.stretch_len);
    let stretches = rows * u64::from(level.stretches);
    plan.phase(|plan| {
        level.counts = plan.scratch(stretches);
        plan.launch(&data.order, false, ChoosePivots(*level), grid(rows, samplers, 0));
        plan.launch(&data.order, false, CountClasses(*level), grid(stretches, tuning.select_threads, 0));
        plan.launch(&data.order, false, PlaceClasses(*level), grid(stretches, tuning.select_threads, items));
    });
    level.open = level.next;
    left
}
