//! What the searches for bounds share: their arguments, the steps of a binary search, and the sample in shared memory.

use super::SearchShape;
use crate::access::{Arguments, Uses};
use crate::block::Length;
use crate::order::DeviceOrder;
use crate::simt::thread::{block_dim, thread_idx};
use crate::simt::{Address, Global, Shared};
use crate::thread::{Count, Registers};

/// The arguments of a search, which finds how many keys of the haystack come before each needle.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Query {
    /// The sorted keys.
    pub haystack: Address,
    /// Their number.
    pub len: u64,
    /// What to look for.
    pub needles: Address,
    /// The number of needles.
    pub count: u64,
    /// Gets each needle's bound.
    pub positions: Address,
    /// Null, or gets the upper bounds where `positions` gets the lower ones, as for `equal_range`.
    pub ends: Address,
    /// The size of a position: 4 or 8.
    pub position_bytes: u32,
    /// 1 for upper bounds, where keys that tie with the needle count as before it, and 0 for lower bounds.
    pub upper: u32,
    /// The number of keys, which may be a count on the device. Its `most` is the stride between the rows of a batch.
    pub keys_in_use: Length,
    /// The same for the needles.
    pub needles_in_use: Length,
}

impl Arguments for Query {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.haystack).reads(&mut self.keys_in_use);
        uses.reads(&mut self.needles).reads(&mut self.needles_in_use);
        uses.writes(&mut self.positions).writes(&mut self.ends);
    }
}

/// One needle, and whether its upper or its lower bound is wanted.
#[derive(Clone, Copy)]
pub(super) struct Needle<'a, O: DeviceOrder> {
    pub order: &'a O,
    pub key: O::Key,
    pub upper: bool,
}

impl Query {
    /// A query for lower bounds. The caller fills in the outputs.
    pub fn of(haystack: Address, keys_in_use: Length, needles: Address, needles_in_use: Length) -> Self {
        Self {
            haystack,
            len: keys_in_use.most,
            needles,
            count: needles_in_use.most,
            positions: Address::NULL,
            ends: Address::NULL,
            position_bytes: 0,
            upper: 0,
            keys_in_use,
            needles_in_use,
        }
    }

    /// This query, with `len` and `count` read from any counts on the device.
    ///
    /// # Safety
    /// The grid's first thread is among the callers, since it reports a bad count.
    #[inline(always)]
    pub(super) unsafe fn in_use(&self) -> Self {
        // SAFETY: no kernel is writing the counts, and only the grid's first thread reports.
        unsafe { Self { len: self.keys_in_use.get_or_report(), count: self.needles_in_use.get_or_report(), ..*self } }
    }

    /// # Safety
    /// `index` lies inside the needles' array.
    #[inline(always)]
    pub(super) unsafe fn needle<'a, O: DeviceOrder>(&self, order: &'a O, index: u64, upper: bool) -> Needle<'a, O> {
        // SAFETY: the index is below the number of needles.
        Needle { order, key: order.encode(unsafe { self.needles.cast().at(index).load() }), upper }
    }

    /// Writes `position`, the needle's bound among `len` keys, to output `index`. If the query has `ends`, it also
    /// gallops from there to the upper bound, and writes that.
    ///
    /// # Safety
    /// `index` is inside the outputs and no other thread writes it. `key` can read any position below `len`.
    #[inline(always)]
    pub(super) unsafe fn answer<O: DeviceOrder>(
        &self,
        index: u64,
        needle: Needle<O>,
        position: u64,
        len: u64,
        key: impl Fn(u64) -> O::Key,
    ) {
        // SAFETY: `index` is inside both outputs, and has one writer. The galloping search stays below `len`.
        unsafe {
            self.positions.store_number(index, self.position_bytes, position);
            if !needle.upper && !self.ends.is_null() {
                let end = Needle { upper: true, ..needle }.gallop(position, len, key);
                self.ends.store_number(index, self.position_bytes, end);
            }
        }
    }
}

impl<O: DeviceOrder> Needle<'_, O> {
    /// Whether `key` comes before the needle's bound.
    #[inline(always)]
    pub fn follows(&self, key: &O::Key) -> bool {
        if self.upper { !self.order.is_less(&self.key, key) } else { self.order.is_less(key, &self.key) }
    }

    /// A galloping search for the bound among `len` keys, which is at least `rank` and likely to be near it. Steps
    /// double until they pass the bound, and then halve.
    #[inline(always)]
    fn gallop(&self, mut rank: u64, len: u64, key: impl Fn(u64) -> O::Key) -> u64 {
        let mut step = 1;
        let mut has_passed = false;
        while step > 0 {
            let follows = rank + step <= len && self.follows(&key(rank + step - 1));
            rank += if follows { step } else { 0 };
            has_passed |= !follows;
            step = if has_passed { step / 2 } else { step * 2 };
        }
        rank
    }

    /// Some steps of a binary search in `keys[..len]`. Given the needle's `rank` rounded down to a multiple of
    /// `2^from`, returns it rounded down to a multiple of `2^to`. So with `to` zero, the result is exact. It is at most
    /// `len`.
    ///
    /// # Safety
    /// `keys[..len]` is in bounds, and `rank` is at most `len`.
    #[inline(always)]
    pub unsafe fn refine(&self, keys: Global<O::Stored>, len: u64, mut rank: u64, from: u32, to: u32) -> u64 {
        let mut step = (1u64 << from) / 2;
        while step >> to > 0 {
            // SAFETY: the index is below `len`.
            if rank + step <= len && self.follows(&self.order.encode(unsafe { keys.at(rank + step - 1).load() })) {
                rank += step;
            }
            step /= 2;
        }
        rank
    }
}

/// [`Needle::refine`] for several needles whose loads overlap.
///
/// # Safety
/// `keys[..len]` is in bounds, and each rank is at most `len`.
#[inline(always)]
pub(super) unsafe fn refine_all<O: DeviceOrder, const N: usize>(
    needles: &[Needle<O>; N],
    keys: Global<O::Stored>,
    len: u64,
    mut ranks: [u64; N],
    from: u32,
    to: u32,
) -> [u64; N] {
    let mut step = if len > 0 { (1u64 << from) / 2 } else { 0 };
    while step >> to > 0 {
        // SAFETY: the loop runs only if `len` isn't zero, and indices are clamped to `len - 1`.
        let loaded: [O::Stored; N] =
            core::array::from_fn(|index| unsafe { keys.at((ranks[index] + step).min(len) - 1).load() });
        for index in 0..N {
            let needle = &needles[index];
            let follows = (ranks[index] + step <= len) & needle.follows(&needle.order.encode(loaded[index]));
            ranks[index] += if follows { step } else { 0 };
        }
        step /= 2;
    }
    ranks
}

/// The last key of each whole span of `2^shift` keys, encoded, in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Sample<K> {
    keys: Shared<K>,
    len: u32,
}

impl<K: Copy> Sample<K> {
    /// Loads `len` samples of `keys`. The block must pass a barrier before it searches them.
    ///
    /// # Safety
    /// All threads of the block call this. `keys[..len << shift]` and `shared[..len]` are in bounds.
    #[inline(always)]
    pub unsafe fn load<O: DeviceOrder<Key = K>>(
        order: &O,
        keys: Global<O::Stored>,
        shift: u32,
        len: u32,
        shared: Shared<K>,
    ) -> Self {
        let batch = Count::<SearchShape<K>>::most();
        let mut first = thread_idx();
        while first < len {
            let slot = |step: u32| first + step * block_dim();
            // SAFETY: loads are clamped to the final sample, which is key `(len << shift) - 1`. Each slot below `len`
            // has one writer.
            unsafe {
                let loaded =
                    Registers::from_fn(batch, |step| keys.at((u64::from(len.min(slot(step) + 1)) << shift) - 1).load());
                batch.for_each(|step| {
                    if slot(step) < len {
                        shared.at(slot(step)).store(order.encode(loaded.get(step)));
                    }
                });
            }
            first += batch.get() * block_dim();
        }
        Self { keys: shared, len }
    }

    /// # Safety
    /// A barrier follows [`Self::load`], and the index is below its length.
    #[inline(always)]
    pub unsafe fn get(self, index: u32) -> K {
        // SAFETY: the index is below the sample's length, and a barrier follows its loading.
        unsafe { self.keys.at(index).load() }
    }

    /// How many samples come before each needle. All lanes take the same number of steps, and the searches overlap.
    ///
    /// # Safety
    /// A barrier follows [`Self::load`].
    #[inline(always)]
    pub unsafe fn ranks<O: DeviceOrder<Key = K>, const N: usize>(self, needles: &[Needle<O>; N]) -> [u32; N] {
        if self.len == 0 {
            return [0; N];
        }
        let mut bases = [self.keys; N];
        let mut len = self.len;
        // SAFETY: each `base[..len]` stays inside the sample, and the caller's barrier follows its loading.
        unsafe {
            while len > 1 {
                // With steps that are powers of two, all lanes would probe one bank. Odd steps avoid those conflicts.
                let step = if len > 3 { (len / 2 - 1) | 1 } else { 1 };
                for (base, needle) in bases.iter_mut().zip(needles) {
                    *base = if needle.follows(&base.at(step).load()) { base.at(step) } else { *base };
                }
                len -= step;
            }
            core::array::from_fn(|index| {
                bases[index].index_from(self.keys) + u32::from(needles[index].follows(&bases[index].load()))
            })
        }
    }
}
