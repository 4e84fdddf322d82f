//! Finds the first item that matches (`find_if`). One wave of blocks reads the array from the front in a grid-stride
//! loop, and a thread stops once a match is known before its next item.

use core::marker::PhantomData;

use crate::access::{Arguments, Uses};
use crate::block::Length;
use crate::entry::KernelBody;
use crate::order::{Custom, DeviceOrder, Predicate};
use crate::simt::thread::{self, block_dim, block_idx, grid_dim, thread_idx};
use crate::simt::warp::{WARP, lane_id};
use crate::simt::{Address, Global};
use crate::thread::{Count, Registers, Shape, Shaped};

/// A test of items.
///
/// # Safety
/// `Item` has no padding and is valid for any bits.
pub unsafe trait Matcher: Copy {
    /// What is tested.
    type Item: Copy;
    /// Whether `item` is a match.
    fn matches(&self, item: &Self::Item) -> bool;
}

// SAFETY: `instantiate!` on the host, the only way to launch these, requires `K: Pod`.
unsafe impl<K: Copy, P: Predicate<K>> Matcher for Custom<K, P> {
    type Item = K;

    #[inline(always)]
    fn matches(&self, item: &K) -> bool {
        self.0.test(item)
    }
}

/// Matches keys that tie with a given one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Equal<O: DeviceOrder> {
    /// What decides ties.
    pub order: O,
    /// The key to find.
    pub key: O::Stored,
}

// SAFETY: `DeviceOrder` requires that `Stored` has no padding and is valid for any bits.
unsafe impl<O: DeviceOrder> Matcher for Equal<O> {
    type Item = O::Stored;

    #[inline(always)]
    fn matches(&self, item: &O::Stored) -> bool {
        let a = self.order.encode(*item);
        let b = self.order.encode(self.key);
        !(self.order.is_less(&a, &b) | self.order.is_less(&b, &a))
    }
}

/// Leaves the complement of the first match's index in `found`, which starts as zero. With complements, an atomic
/// maximum finds the least index, and zero means no match.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct FindFirst {
    /// The items.
    pub items: Address,
    /// Their number.
    pub len: Length,
    /// The result so far.
    pub found: Global<u64>,
}

impl Arguments for FindFirst {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.items).reads(&mut self.len).updates(&mut self.found);
    }
}

impl FindFirst {
    /// Items that a thread has in flight at once.
    pub const fn batch(item_bytes: usize) -> u32 {
        if item_bytes <= 16 { 2 * super::batch(item_bytes) } else { 1 }
    }
}

/// A thread polls `found` in each of its first so many iterations, and then only once in so many. All threads read that
/// one word, which the cache serves more slowly than memory serves the items.
const POLL_INTERVAL: u32 = 4;

struct MatchShape<K>(PhantomData<K>);

impl<K> Shaped for MatchShape<K> {
    const SHAPE: Shape = Shape::new(&[FindFirst::batch(size_of::<K>())], if size_of::<K>() <= 16 { 64 } else { 255 });
}

impl<M: Matcher> KernelBody<M, ()> for FindFirst {
    const REGISTERS: u32 = MatchShape::<M::Item>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, matcher: &M) {
        let batch = Count::<MatchShape<M::Item>>::most();
        let turn_len = u64::from(block_dim() * batch.get());
        let mut first =
            u64::from(block_idx()) * turn_len + u64::from((thread_idx() - lane_id()) * batch.get() + lane_id());
        // SAFETY: loads are clamped to the items that are `left`, and `found` is accessed only with atomics.
        unsafe {
            let len = self.len.get();
            let mut turn = 0;
            while first < len {
                let items = self.items.cast::<M::Item>().at(first);
                let left = (len - first).min(turn_len) as u32;
                let loaded = Registers::from_fn(batch, |step| items.near((step * WARP).min(left - 1)).load());
                let polls = turn < POLL_INTERVAL || turn % POLL_INTERVAL == 0;
                let best = if polls { !self.found.atomic_load() } else { u64::MAX };
                let mut hit = u32::MAX;
                batch.for_each(|step| {
                    if (step * WARP < left) & matcher.matches(&loaded.get(step)) {
                        hit = hit.min(step * WARP);
                    }
                });
                if hit != u32::MAX && first + u64::from(hit) < if polls { best } else { !self.found.atomic_load() } {
                    self.found.atomic_max(!(first + u64::from(hit)));
                }
                if hit != u32::MAX || best < first {
                    return;
                }
                first += u64::from(grid_dim()) * turn_len;
                turn += 1;
            }
        }
    }
}

/// Stores the index that [`FindFirst`] found, or the length if nothing matched.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct WriteFirst {
    /// The finished search.
    pub search: FindFirst,
    /// The answer.
    pub position: Address,
    /// Its size: 4 or 8.
    pub position_bytes: u32,
}

impl Arguments for WriteFirst {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.search.items)
            .reads(&mut self.search.len)
            .reads(&mut self.search.found)
            .writes(&mut self.position);
    }
}

impl KernelBody<(), ()> for WriteFirst {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: only the grid's first thread runs this. The previous launch has finished with `found`.
        thread::for_each_index(1, |_| unsafe {
            self.position.store_number(
                0,
                self.position_bytes,
                self.search.len.get_or_report().min(!self.search.found.load()),
            );
        });
    }
}
