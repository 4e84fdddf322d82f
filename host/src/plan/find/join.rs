//! Plans a join: each needle's equal range, a prefix sum of the ranges' lengths, and a load-balanced search that lists
//! the pairs.

use warpsort_kernels::block::Integers;
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::find::{ListPairs, Pairs, Query};
use warpsort_kernels::scan::Sum;

use super::bounds::{Method, bounds};
use crate::plan::Binding;
use crate::plan::{Grid, Plan, SMALL_THREADS, scan};

/// `query` has the keys and the needles.
pub fn join(plan: &mut Plan, order: &Binding, query: Query, pairs: Pairs) {
    let bytes = if query.len <= u32::MAX.into() { 4 } else { 8 };
    let [begins, ends] = [(); 2].map(|()| Integers { array: plan.scratch(query.count * u64::from(bytes)), bytes });
    let ranges = Query { positions: begins.array, ends: ends.array, position_bytes: bytes, ..query };
    plan.phase(|plan| bounds(plan, order, ranges, Method::ANY_NEEDLES));

    let needles = query.needles_in_use;
    let offsets = plan.scratch::<u64>(query.count + 1);
    let sums = Integers { array: offsets.cast(), bytes: 8 };
    let longest = u64::MAX;
    let most = u64::MAX;
    let room = query.count + 1;
    scan::exclusive_sum(plan, Sum { lengths: ends, begins, len: needles, longest, offsets: sums, room, most });

    let steps_per_block = plan.device.join_steps();
    let blocks = (query.count + pairs.room).div_ceil(steps_per_block.into()).max(1);
    let list = ListPairs { needles, begins, offsets, pairs, steps_per_block, fault: FaultSlot::default() };
    plan.launch(
        &Binding::plain(),
        false,
        list,
        Grid::new(blocks, SMALL_THREADS, ListPairs::shared_bytes(steps_per_block)),
    );
}
