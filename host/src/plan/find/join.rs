//! Plans a join: each needle's range of keys, the sum of their lengths, and then the pairs.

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

    let piece_len = plan.device.join_steps();
    let pieces = (query.count + pairs.room).div_ceil(piece_len.into()).max(1);
    let list = ListPairs { needles, begins, offsets, pairs, piece_len, fault: FaultSlot::default() };
    plan.launch(&Binding::plain(), false, list, Grid::new(pieces, SMALL_THREADS, ListPairs::shared_bytes(piece_len)));
}
