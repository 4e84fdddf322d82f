//! Plans a search of a haystack so large that even its index misses the cache. There it is faster to sort the needles
//! with their indices, search for them in order, and scatter the results back.

use warpsort_kernels::block::{Arrays, Integers};
use warpsort_kernels::find::Query;
use warpsort_kernels::gather::PutBack;

use crate::plan::Binding;
use crate::plan::{DeviceInfo, Grid, Plan, SMALL_THREADS, SortData, radix};

/// Before the scatter, one radix pass partitions the results by so many top bits of their indices. Then the scatter's
/// writes stay close together, within the cache.
const BUCKET_BITS: u32 = 8;

/// The sorted search reads the whole haystack, which pays only with at least one needle for so many keys.
const MOST_KEYS_PER_NEEDLE: u64 = 16;

pub fn are_worth_sorting(device: &DeviceInfo, order: &Binding, query: &Query) -> bool {
    let is_plain = query.ends.is_null() && query.needles_in_use.count.is_null();
    let is_huge = (query.len * order.stored_bytes as u64) >> 20 >= device.sort_needles_from_mib().into();
    let is_dense = (query.len / MOST_KEYS_PER_NEEDLE..=u32::MAX.into()).contains(&query.count);
    order.code_bits > 0 && order.stored_bytes == 4 && is_plain && is_huge && is_dense
}

/// Sorts the needles, has `search` plan the query for the sorted ones, and puts the results in the original order.
pub fn search_in_order(plan: &mut Plan, order: &Binding, query: Query, search: impl FnOnce(&mut Plan, Query)) {
    let len = query.count;
    let indices = plan.scratch::<u32>(len);
    let answers = Integers { array: plan.scratch(len * u64::from(query.position_bytes)), bytes: query.position_bytes };
    plan.phase(|plan| {
        let sorted = Arrays { keys: plan.scratch(len * order.stored_bytes as u64), values: indices.cast() };
        let input = Arrays { keys: query.needles, ..Arrays::default() };
        let data = SortData { index_bytes: 4, ..SortData::copied(order.clone(), len, input, sorted) };
        plan.phase(|plan| radix::sort(plan, &data));
        search(plan, Query { needles: sorted.keys, positions: answers.array, ..query });
    });

    let index_bits = len.next_power_of_two().ilog2().max(BUCKET_BITS);
    let by_bucket = Binding::on_bits(4, (index_bits - BUCKET_BITS, index_bits));
    let bucketed = Arrays { keys: plan.scratch(4 * len), values: plan.scratch(len * u64::from(answers.bytes)) };
    let input = Arrays { keys: indices.cast(), values: answers.array };
    let data = SortData { value_bytes: answers.bytes.into(), ..SortData::copied(by_bucket, len, input, bucketed) };
    plan.phase(|plan| radix::sort(plan, &data));

    let from = Integers { array: bucketed.values, ..answers };
    let to = Integers { array: query.positions, ..answers };
    // Blocks start in order, so those that run at once write near each other.
    let grid = Grid::new(len.div_ceil(SMALL_THREADS.into()), SMALL_THREADS, 0);
    plan.launch(&Binding::plain(), false, PutBack { from, indices: bucketed.keys.cast(), to, len }, grid);
}
