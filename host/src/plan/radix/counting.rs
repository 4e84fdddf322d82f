//! Plans the sort of narrow keys by counting.

use warpsort_kernels::radix::{CountCodes, FAN, KeyHistogram, RepeatKeys, SumCounts};

use crate::plan::{Binding, DeviceInfo, Grid, Plan, SortData};

/// Whether the data's keys are better counted than moved.
pub fn suits(device: &DeviceInfo, data: &SortData) -> bool {
    let least = if data.order.code_bits <= 8 { device.counting_bytes_from() } else { device.counting_halves_from() };
    data.order.can_count && !data.tagged() && data.len >= least.into()
}

/// The kernels read and write the keys 16 bytes at a time.
fn vectors(data: &SortData) -> u64 {
    (data.len * data.order.stored_bytes as u64).div_ceil(16)
}

/// Counts the input's keys by their codes.
pub fn count(plan: &mut Plan, data: &SortData) -> KeyHistogram {
    let bits = 8 * data.order.stored_bytes as u32;
    let threads = plan.device.counting_threads();
    let vectors = vectors(data);
    let histogram = KeyHistogram { keys: data.input.keys, len: data.length(), counts: plan.filled(1 << bits, 0) };

    let slice_log = bits.min((plan.device.shared_bytes / 4).ilog2());
    // A block counts about as many keys as it has counters to add up afterwards, or more, but fewer than a counter
    // holds.
    let grid = Grid::new((vectors / u64::from(threads)).min(data.len >> (slice_log - 1)), threads, 4 << slice_log);
    let blocks = grid.blocks.min(plan.resident::<CountCodes>(&data.order, false, grid));
    let parts = (blocks >> (bits - slice_log)).max(1 + (data.len >> 31) as u32);
    plan.launch(
        &data.order,
        false,
        CountCodes { histogram, slice_log },
        Grid { blocks: parts << (bits - slice_log), ..grid },
    );
    histogram
}

pub fn sort(plan: &mut Plan, data: &SortData) {
    let histogram = count(plan, data);
    let vectors = vectors(data);
    if data.order.stored_bytes > 1 {
        let grid = Grid::new(FAN.into(), FAN, SumCounts::SHARED_BYTES);
        plan.launch(&Binding::plain(), false, SumCounts { counts: histogram.counts }, grid);
    }
    // Long blocks outweigh the search for their codes, and short ones spread a small sort over the card.
    let threads = RepeatKeys::THREADS;
    let block_len = threads * (vectors / u64::from(4 * threads * plan.device.multiprocessors)).clamp(1, 16) as u32;
    let grid =
        Grid { blocks: vectors.div_ceil(block_len.into()) as u32, threads, shared_bytes: RepeatKeys::SHARED_BYTES };
    plan.launch(
        &data.order,
        false,
        RepeatKeys { histogram: KeyHistogram { keys: data.output.keys, ..histogram }, block_len },
        grid,
    );
}
