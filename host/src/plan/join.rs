//! Plans a join: each needle's range of keys, the sum of their lengths, and then the pairs.

use warpsort_kernels::block::Integers;
use warpsort_kernels::find::{ListPairs, Query};
use warpsort_kernels::simt::Global;

use super::scan::Sum;
use super::{Grid, Plan, SMALL_THREADS, find};
use crate::kernels::Binding;

/// Where the pairs go. The fields are those of [`ListPairs`].
#[derive(Clone, Copy)]
pub struct Pairs {
    pub key_positions: Integers,
    pub needle_positions: Integers,
    pub room: u64,
    pub count: Global<u64>,
}

/// `query` has the keys and the needles.
pub fn join(plan: &mut Plan, order: &Binding, query: Query, pairs: Pairs) {
    let bytes = if query.len <= u32::MAX.into() { 4 } else { 8 };
    let [begins, ends] = [(); 2].map(|()| Integers { array: plan.scratch(query.count * u64::from(bytes)), bytes });
    let ranges = Query { positions: begins.array, ends: ends.array, position_bytes: bytes, ..query };
    plan.phase(|plan| find::bounds(plan, order, ranges, find::Method::ANY_NEEDLES));

    let needles = query.needles_in_use;
    let offsets = plan.scratch::<u64>(query.count + 1);
    let sums = Integers { array: offsets.cast(), bytes: 8 };
    let (longest, most) = (u64::MAX, u64::MAX);
    Sum { lengths: ends, begins, len: needles, longest, offsets: sums, room: query.count + 1, most }.plan(plan);

    let Pairs { key_positions, needle_positions, room, count } = pairs;
    let piece_len = plan.tuning.join_steps;
    let pieces = (query.count + room).div_ceil(piece_len.into()).max(1);
    let list = ListPairs {
        needles,
        begins,
        offsets,
        key_positions,
        needle_positions,
        room,
        count,
        piece_len,
        fault: plan.fault,
    };
    plan.launch(&Binding::plain(), false, list, Grid::new(pieces, SMALL_THREADS, ListPairs::shared_bytes(piece_len)));
}
