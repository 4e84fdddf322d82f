//! A stable enumeration sort of a few items in shared memory: it counts each item's rank, then stores the item there.
//! Each pair of items costs a comparison and an addition, and no item moves until the end.
//!
//! A rank starts as the item's index. Each pair that is out of order adds one to the earlier item's rank, and takes one
//! from the later item's. So for the keys 7 3 5, the ranks 0 1 2 become 2 0 1.

use super::{Count, Item, Registers, Shaped, Tag, Tile};
use crate::order::DeviceOrder;
use crate::simt::opaque;

/// The most items that [`sort_by_counting`] takes. Its code grows with the square of this.
pub const MOST_COUNTED: u32 = 24;

/// Ranks are packed six to a register, so that one addition often updates both items of a pair.
const RANK_BITS: u32 = 5;
const RANKS_PER_WORD: u32 = 6;

/// Sorts the first `len` of the `count` items in `slot(0), slot(1), ..`, or all of them if `len` is greater. If a
/// broken order gives two items the same rank, all items go back where they were.
///
/// # Safety
/// The slots hold items of the input, and belong to this thread until the next barrier. The shape has at most
/// `MOST_COUNTED` items.
#[inline(always)]
pub unsafe fn sort_by_counting<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    count: Count<S>,
    len: u32,
    slot: impl Fn(u32) -> Tile<O::Key, T>,
) {
    // The word that holds an item's rank, and the rank's shift in that word.
    let field = |index: u32| ((index / RANKS_PER_WORD) as usize, RANK_BITS * (index % RANKS_PER_WORD));
    // Each item's rank starts as its index.
    let mut ranks = [0u32; (MOST_COUNTED / RANKS_PER_WORD) as usize];
    (0..MOST_COUNTED).for_each(|index| ranks[field(index).0] += index << field(index).1);
    let is_less =
        |a: &O::Key, b: &O::Key| if O::HAS_STAND_INS { order.is_less_if_ordinary(a, b) } else { order.is_less(a, b) };
    let mut items = Registers::<Item<O::Key, T>, S>::zeroed();
    // SAFETY: the `count` slots are this thread's until the next barrier. Every index into registers is below `count`,
    // and so is every rank whatever the order answers, since it changes at most once for each other item.
    unsafe {
        count.for_each(|later| {
            let item = slot(later).item();
            items.set(later, Item { key: order.stand_in(item.key), ..item });
            // The branch also keeps ptxas from interleaving the comparisons of all items, which would spill registers.
            if later >= len {
                return;
            }
            for earlier in 0..later {
                if is_less(&items.get(later).key, &items.get(earlier).key) {
                    let (up, up_shift) = field(earlier);
                    let (down, down_shift) = field(later);
                    ranks[up] = ranks[up].wrapping_add(1 << up_shift);
                    ranks[down] = ranks[down].wrapping_sub(1 << down_shift);
                }
            }
            ranks = ranks.map(opaque);
        });
        let rank = |index: u32| ranks[field(index).0] >> field(index).1 & ((1 << RANK_BITS) - 1);
        if O::HAS_STAND_INS {
            count.for_each(|index| items.set(index, slot(index).item()));
        }
        let mut taken = 0u32;
        count.for_each(|index| {
            slot(rank(index)).put(items.get(index));
            taken |= 1 << rank(index);
        });
        if O::MAY_BE_BROKEN && taken.count_ones() < count.get() {
            count.for_each(|index| slot(index).put(items.get(index)));
        }
    }
}
