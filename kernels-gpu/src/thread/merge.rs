//! One thread's share of a stable two-way merge in shared memory, found by merge path.

use super::{Count, Item, Registers, Shaped, Tag, Tile, partition_point};
use crate::order::DeviceOrder;
use crate::simt::pin;

/// Two sorted runs in shared memory. Ties go to `a`.
pub struct Runs<K, T> {
    /// The first run.
    pub a: Tile<K, T>,
    /// Its length.
    pub a_len: u32,
    /// The second run.
    pub b: Tile<K, T>,
    /// Its length.
    pub b_len: u32,
}

/// Takes `count` `items` of the merged runs, from rank `first` on. Places past the end of the runs get other items.
///
/// # Safety
/// `first` is at most the runs' total length. The runs, the slot after `b`, and the `first + count + 1` slots from `a`
/// on all hold items of the input, and no thread is writing them. So the comparison needs no guard, and every read is
/// in bounds whatever the order answers.
#[inline(always)]
pub unsafe fn merge_share<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    runs: Runs<O::Key, T>,
    first: u32,
    count: Count<S>,
    items: &mut Registers<Item<O::Key, T>, S>,
) {
    let b_before_first = runs.b.at(first.wrapping_sub(1));
    let from_a = partition_point(first.saturating_sub(runs.b_len), first.min(runs.a_len), |taken| {
        // SAFETY: the search's range keeps both indices inside their runs.
        unsafe { !order.is_less(&b_before_first.at(taken.wrapping_neg()).load_head(), &runs.a.at(taken).load_head()) }
    });

    let mut a = runs.a.at(from_a);
    let a_end = runs.a.at(runs.a_len);
    let mut b = runs.b.at(first - from_a);
    let b_end = runs.b.at(runs.b_len);
    // SAFETY: `b` stops at its end, and `a` moves one slot a step.
    unsafe {
        let mut a_head = a.item();
        let mut b_head = b.item();
        items.fill(count, |_| {
            let take_b = b.is_before(b_end) & (!a.is_before(a_end) | order.is_less(&b_head.key, &a_head.key));
            let taken = if take_b { b_head } else { a_head };
            let taken = Item { key: pin(taken.key), tag: pin(taken.tag) };
            let next = if take_b { b } else { a }.at(1);
            let head = next.item();
            (a, a_head) = if take_b { (a, a_head) } else { (next, head) };
            (b, b_head) = if take_b { (next, head) } else { (b, b_head) };
            taken
        })
    }
}
