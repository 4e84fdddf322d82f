//! Plans the device-wide prefix sum.

pub mod tuning;

use warpsort_kernels::block::Chain;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::scan::{ExclusiveSum, Sum};
use warpsort_kernels::simt::Global;

use super::{Grid, Plan};
use crate::plan::Binding;

/// The zeroed state for `N` decoupled look-backs in one launch: the counter that hands out tiles, and `N` arrays with a
/// status for each tile. One fill clears them all. A single tile needs none.
pub(super) fn chains<const N: usize>(plan: &mut Plan, tiles: u64) -> (Global<u64>, [Chain; N]) {
    // Every block adds to the counter, so it gets a cache line to itself: 16 words of 8 bytes.
    const LINE: u64 = 16;
    if tiles == 1 {
        return (Global::NULL, [Chain::default(); N]);
    }
    let tickets = plan.filled(LINE + N as u64 * tiles, 0);
    (tickets, std::array::from_fn(|index| Chain(tickets.at(LINE + index as u64 * tiles))))
}

pub fn exclusive_sum(plan: &mut Plan, sum: Sum) {
    let threads = plan.device.scan_threads();
    let tiles = sum.len.most.div_ceil((threads * ExclusiveSum::ITEMS).into()).max(1);
    let (tickets, [chain]) = chains(plan, tiles);
    let sum = Sum { len: sum.len, most: sum.most.min(Chain::MOST - 1), ..sum };
    let grid = Grid::new(tiles, threads, ExclusiveSum::shared_bytes(threads));
    plan.launch(&Binding::plain(), false, ExclusiveSum { sum, tickets, chain, fault: FaultSlot::default() }, grid);
}
