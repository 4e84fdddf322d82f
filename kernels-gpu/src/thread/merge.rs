//! One thread's share of a stable two-way merge in shared memory: a merge path search, then a serial merge.
//!
//! A *split* for rank `r` is the number of items that the first `r` of the merged output take from run `a`. With `a` =
//! 1 4 7 and `b` = 2 3 9, the split for rank 3 is 1, since the output starts 1 2 3. The thread that produces ranks 3
//! and up therefore starts at `a[1]` and `b[2]`.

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

impl<K: Copy, T: Tag> Runs<K, T> {
    /// The merge path search: how many of the first `first` items of the merged output come from `a`.
    ///
    /// # Safety
    /// `first` is at most the runs' total length, and no thread is writing them.
    #[inline(always)]
    pub unsafe fn split(&self, order: &impl DeviceOrder<Key = K>, first: u32) -> u32 {
        let b_before_first = self.b.at(first.wrapping_sub(1));
        // SAFETY: the search's range keeps both indices inside their runs.
        partition_point(first.saturating_sub(self.b_len), first.min(self.a_len), |taken| unsafe {
            !order.is_less(&b_before_first.at(taken.wrapping_neg()).load_head(), &self.a.at(taken).load_head())
        })
    }

    /// The serial merge: fills `items` with `count` items of the merged output from rank `first` on, and returns the
    /// split after them. Where the output ends sooner, the remaining `items` get whatever lies in the slots after `a`.
    ///
    /// # Safety
    /// `from_a` is a split for `first`. The runs, the slot after `b`, and the `first + count + 1` slots from `a` on all
    /// hold items of the input, and no thread is writing them. So the comparison needs no bounds check, and every read
    /// is in bounds whatever the order answers.
    #[inline(always)]
    pub unsafe fn merge<S: Shaped>(
        &self,
        order: &impl DeviceOrder<Key = K>,
        first: u32,
        from_a: u32,
        count: Count<S>,
        items: &mut Registers<Item<K, T>, S>,
    ) -> u32 {
        let mut a = self.a.at(from_a);
        let a_end = self.a.at(self.a_len);
        let mut b = self.b.at(first - from_a);
        let b_end = self.b.at(self.b_len);
        // SAFETY: `b` never passes the slot after its run. `a` advances at most one slot for each item, so it stays
        // within the `first + count + 1` slots. No thread is writing any of these slots.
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
        a.index_from(self.a)
    }
}
