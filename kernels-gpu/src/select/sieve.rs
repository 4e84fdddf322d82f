//! Reads a row once, and lists the items that pass a threshold. Keys of up to 4 bytes come 16 bytes at a time, and only
//! those that pass cost more than a comparison.

use core::marker::PhantomData;

use super::ranked::Ranked;
use super::shortlist::{append, listed};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::simt::{Global, Vector, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// The keys in a load: a vector of narrow ones, or one wide key.
const fn keys_per_load<Stored>() -> u32 {
    if size_of::<Stored>() <= 4 { (size_of::<Vector>() / size_of::<Stored>()) as u32 } else { 1 }
}

/// The loads that a thread has in flight. Their keys get a bit each in a word.
struct Loads<Stored>(PhantomData<Stored>);

impl<Stored> Shaped for Loads<Stored> {
    const SHAPE: Shape = match size_of::<Stored>() {
        1 => Shape::new(&[1, 2], 64),
        2 => Shape::new(&[1, 2, 3, 4], 64),
        4 => Shape::new(&[1, 2, 3, 4, 6, 8], 64),
        8 => Shape::new(&[4, 8, 16], 64),
        _ => Shape::new(&[4, 8], 64),
    };
}

/// A row, and the length of the block's list.
pub struct Sieve<'a, O: RadixOrder> {
    pub order: &'a O,
    pub keys: Global<O::Stored>,
    pub len: u32,
    pub capacity: u32,
}

impl<O: RadixOrder> Sieve<'_, O> {
    /// Returns how many items pass. The list is only complete if they fit.
    ///
    /// # Safety
    /// The whole block calls this, and a barrier follows any earlier call. It starts and ends with one.
    #[inline(always)]
    pub unsafe fn list_passing(&self, threshold: Ranked<O::Code>) -> u32 {
        let mut bound = threshold.code.min(self.order.greatest_code());
        let mut start = 0;
        let mut end = threshold.index.saturating_add(1).min(self.len);
        // SAFETY: the caller's contract.
        unsafe {
            if thread_idx() == 0 {
                listed().store(0);
            }
            sync_threads();
            // After the threshold's index, its own code no longer passes.
            loop {
                self.sift(start, end, bound);
                if end == self.len || bound == O::Code::ZERO {
                    break;
                }
                start = end;
                end = self.len;
                bound = bound.previous();
            }
            sync_threads();
            listed().load()
        }
    }

    /// Lists the items in `start..end` whose code is at most `bound`.
    #[inline(always)]
    unsafe fn sift(&self, start: u32, end: u32, bound: O::Code) {
        let per_load = const { keys_per_load::<O::Stored>() };
        let passes = self.order.is_at_most(bound);
        let misalignment =
            (self.keys.near(start).get() as u32 / size_of::<O::Stored>() as u32).wrapping_neg() % per_load;
        let body_start = (start + misalignment).min(end);
        let loads = (end - body_start) / per_load;
        // SAFETY: every load lies in `start..end`, and vectors are aligned.
        unsafe {
            // The few keys before the first vector and after the last get a thread each.
            let loose = start + thread_idx();
            let loose = if loose < body_start { loose } else { loose + loads * per_load };
            if per_load > 1 && loose < end && passes(self.keys.near(loose).load()) {
                append::<O::Code>(self.capacity, 1, |_| loose);
            }

            let most = Count::<Loads<O::Stored>>::most().get();
            let mut first_of_warp = warp_id() * WARP * most;
            while first_of_warp < loads {
                let first = opaque(first_of_warp + lane_id());
                let left = (loads - first_of_warp).min(WARP * most);
                let passing = self.test(self.keys.near(body_start), first, left, &passes);
                append::<O::Code>(self.capacity, passing, |bit| {
                    body_start + (first + bit / per_load * WARP) * per_load + bit % per_load
                });
                first_of_warp += block_dim() * most;
            }
        }
    }

    /// A bit for each key that `passes` in the thread's loads from number `first` on, of which the warp has some `left`.
    #[inline(always)]
    unsafe fn test(&self, body: Global<O::Stored>, first: u32, left: u32, passes: &impl Fn(O::Stored) -> bool) -> u32 {
        let per_load = const { keys_per_load::<O::Stored>() };
        let count = Count::<Loads<O::Stored>>::covering(left, WARP);
        // Spare steps repeat the last load.
        let last = left as i32 - 1 - lane_id() as i32;
        let offset = |step: u32| ((step * WARP) as i32).min(last);
        let mut passing = 0u32;
        // SAFETY: the caller's loads exist, steps stay below the count, and a vector has this many keys.
        unsafe {
            if const { keys_per_load::<O::Stored>() > 1 } {
                let vectors =
                    Registers::from_fn(count, |step| body.cast::<Vector>().near(first).around(offset(step)).load());
                count.for_each(|step| {
                    let vector = vectors.get(step);
                    for key in 0..per_load {
                        if passes((&raw const vector).cast::<O::Stored>().add(key as usize).read()) {
                            passing |= 1 << (step * per_load + key);
                        }
                    }
                });
            } else {
                let keys = Registers::from_fn(count, |step| body.near(first).around(offset(step)).load());
                count.for_each(|step| passing |= u32::from(passes(keys.get(step))) << step);
            }
        }
        let real_steps = (left + WARP - 1 - lane_id()) / WARP;
        if real_steps < count.get() { passing & ((1 << (real_steps * per_load)) - 1) } else { passing }
    }
}
