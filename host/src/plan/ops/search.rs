//! Searches and joins.

use warpsort_kernels::find::{Pairs, Query};

use super::arrays::{address, integers, length};
use crate::op::{Answer, AnyOrder, Find, Search};
use crate::plan::find::{self, Method};
use crate::plan::{Binding, Plan};

pub fn search(plan: &mut Plan, op: &Search) {
    let Search { rows, are_needles_sorted, may_use_scratch, .. } = *op;
    let order = &Binding::of(&op.order, None);
    let keys_in_use = length(op.haystack.len / rows.max(1), op.haystack_count);
    let needles_in_use = length(op.needles.len / rows.max(1), op.needle_count);
    let first_row = Query::of(address(op.haystack), keys_in_use, address(op.needles), needles_in_use);

    let (positions, ends) = match op.answer {
        Answer::LowerBound(positions) | Answer::UpperBound(positions) => (integers(positions), None),
        Answer::EqualRange { begins, ends } => (integers(begins), Some(ends.array)),
        Answer::Join { haystack_positions, needle_positions, count } => {
            let pairs = Pairs {
                key_positions: integers(haystack_positions),
                needle_positions: integers(needle_positions),
                room: haystack_positions.len() as u64,
                count: address(count).cast(),
            };
            return find::join(plan, order, first_row, pairs);
        }
    };
    let query = Query {
        positions: positions.array,
        position_bytes: positions.bytes,
        ends: address(ends),
        upper: matches!(op.answer, Answer::UpperBound(_)).into(),
        ..first_row
    };
    find::bounds(plan, order, query, Method { rows: rows as u64, are_needles_sorted, may_use_scratch })
}

pub fn find(plan: &mut Plan, op: &Find) {
    let test = match op.test {
        AnyOrder::BuiltIn(order) => Binding::equal_to(order, &op.value),
        AnyOrder::Custom(_) => Binding::of(&op.test, None),
    };
    find::first(plan, &test, address(op.items), length(op.items.len, op.haystack_count), integers(op.position))
}
