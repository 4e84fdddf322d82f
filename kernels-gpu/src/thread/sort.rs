//! A stable sort of one thread's registers.

use super::{Count, Item, Registers, Shaped, Tag};
use crate::order::KeyOrder;

/// Sorts the first `len` of `count` items by odd-even transposition. Only neighbours swap, so ties keep their order.
///
/// # Safety
/// `count` filled `items`, and `len` is at least 1.
#[inline(always)]
pub unsafe fn sort_registers<O: KeyOrder, T: Tag, S: Shaped>(
    order: &O,
    items: &mut Registers<Item<O::Key, T>, S>,
    count: Count<S>,
    len: u32,
) {
    let is_less = |a: Item<O::Key, T>, b: Item<O::Key, T>| order.is_less(&a.key, &b.key);
    // SAFETY: every index is below `count`.
    unsafe {
        // Spare places get copies of the greatest item, which stay behind it: the comparator sees only real keys.
        if len < count.get() {
            let mut greatest = items.get(0);
            count.for_each(|index| {
                if index >= len {
                    items.set(index, greatest);
                } else if index > 0 && is_less(greatest, items.get(index)) {
                    greatest = items.get(index);
                }
            });
        }

        let mut exchange = |right: u32| {
            let (a, b) = (items.get(right - 1), items.get(right));
            let swap = is_less(b, a);
            items.set(right - 1, if swap { b } else { a });
            items.set(right, if swap { a } else { b });
        };
        for _ in 0..count.get().div_ceil(2) {
            count.for_each(|index| _ = (index % 2 == 1).then(|| exchange(index)));
            count.for_each(|index| _ = (index % 2 == 0 && index > 0).then(|| exchange(index)));
        }
    }
}
