//! Plans the counting sort, for keys of 8 or 16 bits.

use warpsort_kernels::radix::{CountCodes, FAN, KeyHistogram, RepeatKeys, SumCounts};

use crate::plan::{Binding, DeviceInfo, Grid, Plan, SortData};

/// Whether the counting sort can sort this data, and is the fastest method for it.
pub fn suits(device: &DeviceInfo, data: &SortData) -> bool {
    let least = if data.order.code_bits <= 8 { device.counting_bytes_from() } else { device.counting_halves_from() };
    data.order.can_count && !data.tagged() && data.len >= least.into()
}

/// The number of 16-byte vectors in the keys, which is how the kernels read and write them.
fn vectors(data: &SortData) -> u64 {
    (data.len * data.order.stored_bytes as u64).div_ceil(16)
}

/// Makes a histogram of the input's codes.
pub fn count(plan: &mut Plan, data: &SortData) -> KeyHistogram {
    let bits = 8 * data.order.stored_bytes as u32;
    let threads = plan.device.counting_threads();
    let vectors = vectors(data);
    let histogram = KeyHistogram { keys: data.input.keys, len: data.length(), counts: plan.filled(1 << bits, 0) };

    let slice_log = bits.min((plan.device.shared_bytes / 4).ilog2());
    // A block should count at least about half as many keys as it has counters, since it must add those to the global
    // histogram. It must count fewer than 2^32, or a counter could overflow.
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
    // Each block starts with a search for its codes, which a long output repays. A small sort has shorter outputs, so
    // that it fills the card.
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
