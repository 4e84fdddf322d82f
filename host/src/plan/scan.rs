//! Plans the scan over a whole array.

use warpsort_kernels::block::{Integers, Length};
use warpsort_kernels::scan::{Chain, ExclusiveSum};
use warpsort_kernels::simt::Global;

use super::{Grid, Plan};
use crate::kernels::Binding;

/// The counter of tickets and the chains for a launch over these `tiles`, with one fill. A single tile needs none.
pub(super) fn chains<const N: usize>(plan: &mut Plan, tiles: u64) -> (Global<u64>, [Chain; N]) {
    // Every block adds to the counter, so it gets a line of the cache to itself.
    const LINE: u64 = 16;
    if tiles == 1 {
        return (Global::NULL, [Chain::default(); N]);
    }
    let tickets = plan.filled(LINE + N as u64 * tiles, 0);
    (tickets, std::array::from_fn(|index| Chain(tickets.at(LINE + index as u64 * tiles))))
}

/// Lengths to turn into offsets. The fields are those of [`ExclusiveSum`].
#[derive(Clone, Copy)]
pub struct Sum {
    pub lengths: Integers,
    pub begins: Integers,
    pub len: Length,
    pub longest: u64,
    pub offsets: Integers,
    pub room: u64,
    pub most: u64,
}

impl Sum {
    pub fn plan(self, plan: &mut Plan) {
        let Self { lengths, begins, len, longest, offsets, room, most } = self;
        let threads = plan.tuning.scan_threads;
        let tiles = len.most.div_ceil((threads * ExclusiveSum::ITEMS).into()).max(1);
        let (tickets, [chain]) = chains(plan, tiles);
        let len = plan.reporting(len);
        let most = most.min(Chain::MOST - 1);
        let sum =
            ExclusiveSum { lengths, begins, len, longest, offsets, room, most, tickets, chain, fault: plan.fault };
        plan.launch(&Binding::plain(), false, sum, Grid::new(tiles, threads, ExclusiveSum::shared_bytes(threads)));
    }
}
