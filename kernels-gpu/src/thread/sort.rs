//! Sorts one thread's share of a tile, by the cheapest method that its items allow: a sorting network where stability
//! can't be observed, else an enumeration sort for up to `MOST_COUNTED` items, else odd-even transposition.

use super::network::sort_by_network;
use super::rank::{MOST_COUNTED, sort_by_counting};
use super::{Count, Item, Registers, Shaped, Tag, Tile};
use crate::order::DeviceOrder;
use crate::simt::same_bits;

/// Sorts the first `len` of the `count` items at `share` stably.
///
/// # Safety
/// The slots hold items of the input, and belong to this thread until the next barrier. `len` is in `1..=count`.
#[inline(always)]
pub unsafe fn sort_share<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    share: Tile<O::Key, T>,
    count: Count<S>,
    len: u32,
) {
    // SAFETY: the `count` slots are this thread's until the next barrier, and hold items of the input.
    unsafe {
        if const { S::SHAPE.most() <= MOST_COUNTED && !may_be_unstable::<O, T, S>() } {
            return sort_by_counting(order, count, len, |index| share.at(index));
        }
        let mut items = Registers::from_fn(count, |index| share.at(index).item());
        if const { may_be_unstable::<O, T, S>() } {
            // A thread has few items in a very short row, or in a segment that only just needs the next wider group. A
            // smaller network is then enough.
            match count.get() {
                ..=5 if const { has_network::<S>(5) } => sort_by_network(order, &mut items, len, 5),
                ..=9 if const { has_network::<S>(9) } => sort_by_network(order, &mut items, len, 9),
                ..=17 if const { has_network::<S>(17) } => sort_by_network(order, &mut items, len, 17),
                _ => sort_by_network(order, &mut items, len, const { S::SHAPE.most() }),
            }
        } else if !sort_by_transposition(order, &mut items, count, len) {
            return;
        }
        count.for_each(|index| share.at(index).put(items.get(index)));
    }
}

/// Whether to compile a network of `size` inputs: some count of the shape fits it, and the largest does not.
const fn has_network<S: Shaped>(size: u32) -> bool {
    S::SHAPE.round_up(0) <= size && size < S::SHAPE.most()
}

/// Whether an unstable sort is allowed: the shape opts in, there are no tags, and keys that tie are identical bits.
const fn may_be_unstable<O: DeviceOrder, T: Tag, S: Shaped>() -> bool {
    S::SPECIALISES && !T::PRESENT && O::GREATEST.is_some()
}

/// Odd-even transposition sort. Only neighbours swap, so it is stable. Returns false if a broken order moved padding in
/// among the first `len` items, in which case the caller must discard the result.
#[inline(always)]
fn sort_by_transposition<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    items: &mut Registers<Item<O::Key, T>, S>,
    count: Count<S>,
    len: u32,
) -> bool {
    let is_less = |a: Item<O::Key, T>, b: Item<O::Key, T>| order.is_less(&a.key, &b.key);
    // SAFETY: every index is below `count`, and keys and tags have no padding.
    unsafe {
        // Pad with copies of the greatest item, so that the comparator sees only real keys. Stability keeps the copies
        // behind all real items.
        let mut greatest = items.get(0);
        if len < count.get() {
            count.for_each(|index| {
                if index >= len {
                    items.set(index, greatest);
                } else if index > 0 && is_less(greatest, items.get(index)) {
                    greatest = items.get(index);
                }
            });
        }

        for _ in 0..count.get().div_ceil(2) {
            count.for_each(|index| {
                if index % 2 == 1 {
                    items.order_pair(order, index - 1, index);
                }
            });
            count.for_each(|index| {
                if index % 2 == 0 && index > 0 {
                    items.order_pair(order, index - 1, index);
                }
            });
        }

        let mut are_kept = true;
        if O::MAY_BE_BROKEN && len < count.get() {
            let is_spare =
                |item: Item<O::Key, T>| same_bits(item.key, greatest.key) & same_bits(item.tag, greatest.tag);
            count.for_each(|index| are_kept &= (index < len) | is_spare(items.get(index)));
        }
        are_kept
    }
}

impl<K: Copy, T: Tag, S: Shaped> Registers<Item<K, T>, S> {
    /// Swaps two items if the one at `high` sorts before the one at `low`.
    ///
    /// # Safety
    /// Both indices are below the shape's largest count.
    #[inline(always)]
    pub(super) unsafe fn order_pair(&mut self, order: &impl DeviceOrder<Key = K>, low: u32, high: u32) {
        // SAFETY: both indices are below the shape's largest count.
        unsafe {
            let a = self.get(low);
            let b = self.get(high);
            let swap = order.is_less(&b.key, &a.key);
            self.set(low, if swap { b } else { a });
            self.set(high, if swap { a } else { b });
        }
    }
}
