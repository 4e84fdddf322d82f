//! A *walk* divides a range of keys among the threads of a block or a cluster, so that each key is read once, by
//! coalesced loads. A *load* is 16 bytes of keys of up to 4 bytes, or one wider key. A thread issues a *batch* of loads
//! together, one in each step. The 32 loads of a warp in one step are consecutive, and form a *chunk*. The few
//! *unaligned* keys before the first load and after the last are left to the caller.
//!
//! A walk can be *spread*, so that each batch is a fair sample of the whole range. With two warps, two steps and two
//! batches:
//!
//! ```text
//! chunk          0  1  2  3  4  5  6  7
//! in order       0  0  0  0  1  1  1  1      its batch
//! spread         0  1  0  1  0  1  0  1
//! ```

use core::marker::PhantomData;

use super::shortlist::BlockSet;
use crate::simt::thread::block_dim;
use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::simt::{Global, Vector, add_if, highest_bit, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// The keys in a load: a vector of narrow ones, or one wide key.
pub const fn keys_per_load(key_bytes: usize) -> u32 {
    if key_bytes <= 4 { (size_of::<Vector>() / key_bytes) as u32 } else { 1 }
}

/// The possible numbers of loads in a batch. A batch has at most 32 keys, so that a word has a bit for each.
pub const fn batch_shape(key_bytes: usize) -> Shape {
    match key_bytes {
        1 => Shape::new(&[1, 2], 64),
        2 => Shape::new(&[1, 2, 3, 4], 64),
        4 => Shape::new(&[1, 2, 3, 4, 6, 8], 64),
        8 => Shape::new(&[4, 8, 16], 64),
        _ => Shape::new(&[4, 8], 64),
    }
}

/// Keys are visited four at a time, as a *quad*. A key of more than 4 bytes fills a quad with copies of itself.
pub const QUAD: usize = 4;

struct Loads<Stored>(PhantomData<Stored>);

impl<Stored> Shaped for Loads<Stored> {
    const SHAPE: Shape = batch_shape(size_of::<Stored>());
}

/// One thread's part in a walk.
#[derive(Clone, Copy)]
pub struct Walk<Stored> {
    keys: Global<Stored>,
    /// The position at which the first load starts, and the number of loads. Unaligned keys may lie on either side.
    body_start: u32,
    loads: u32,
    count: Count<Loads<Stored>>,
    pub batches: u32,
    /// The number of the thread's first load, and what each step and each batch add to it.
    first: u32,
    per_step: u32,
    per_batch: u32,
}

impl<Stored: Copy> Walk<Stored> {
    const PER_LOAD: u32 = keys_per_load(size_of::<Stored>());
    /// The number of distinct keys in a quad.
    pub const IN_A_QUAD: u32 = if Self::PER_LOAD > 1 { QUAD as u32 } else { 1 };

    /// A walk over the `keys` from `start` to `end`. Each block has a power of two threads.
    #[inline(always)]
    pub fn new<const IN_CLUSTER: bool>(
        keys: Global<Stored>,
        [start, end]: [u32; 2],
        blocks: BlockSet<IN_CLUSTER>,
        is_spread: bool,
    ) -> Self {
        // The number of keys from `start` to the next address at which a load is aligned.
        let misalignment = (keys.near(start).get() as u32 / size_of::<Stored>() as u32).wrapping_neg() % Self::PER_LOAD;
        let body_start = (start + misalignment).min(end);
        let loads = (end - body_start) / Self::PER_LOAD;
        let threads = blocks.size * block_dim();
        let each = (loads + threads - 1) >> highest_bit(threads);
        let count = Count::at_least(each);
        let most = Count::<Loads<Stored>>::most().get();
        let batches = opaque(each + (most - 1)) / most;
        let (per_warp, per_step, per_batch) = match is_spread {
            true => (batches * WARP, batches * threads, WARP),
            false => (count.get() * WARP, WARP, count.get() * threads),
        };
        let first = (warp_id() * blocks.size + blocks.member) * per_warp + lane_id();
        Self { keys, body_start, loads, count, batches, first, per_step, per_batch }
    }

    /// The position of the unaligned key with this `number`, in the walk that begins at `start`. If there is no such
    /// key, the result is at or past the walk's end.
    #[inline(always)]
    pub fn unaligned(&self, start: u32, number: u32) -> u32 {
        start + number + if start + number < self.body_start { 0 } else { self.loads * Self::PER_LOAD }
    }

    /// The position of the thread's key with this `bit` in a `batch`.
    #[inline(always)]
    pub fn position(&self, batch: u32, bit: u32) -> u32 {
        let load = self.first + batch * self.per_batch + bit / Self::PER_LOAD * self.per_step;
        self.body_start + load * Self::PER_LOAD + bit % Self::PER_LOAD
    }

    /// Issues the thread's loads of a `batch`, and calls `meanwhile` while they are in flight. Then it calls `visit`
    /// for each [`QUAD`], with the bit of its first key, its keys, and whether they are real. A step past the range's
    /// end repeats the final load, and is not real.
    ///
    /// # Safety
    /// The keys are in bounds, and the batch is one of the walk's.
    #[inline(always)]
    pub unsafe fn for_each(
        &self,
        batch: u32,
        meanwhile: impl FnOnce(),
        mut visit: impl FnMut(u32, [Stored; QUAD], bool),
    ) {
        let body = self.keys.near(self.body_start);
        let first = opaque(self.first + batch * self.per_batch);
        let clamped = |step: u32| (first + step * self.per_step).min(self.loads - 1);
        let left = opaque(self.loads.saturating_sub(first));
        let is_real = |step: u32| step * self.per_step < left;
        // SAFETY: a walk with a batch has at least one load, and each load is clamped to the final one. `body_start` is
        // aligned for a vector, and a quad starts below `PER_LOAD`, so it lies in its vector. Steps stay below the
        // count.
        unsafe {
            if const { Self::PER_LOAD > 1 } {
                let vectors = Registers::from_fn(self.count, |step| body.cast::<Vector>().near(clamped(step)).load());
                meanwhile();
                self.count.for_each(|step| {
                    let vector = vectors.get(step);
                    // The calls are written out, since a loop with so long a body might not be unrolled.
                    let mut quad = |first: u32| {
                        if first < Self::PER_LOAD {
                            let keys =
                                (&raw const vector).cast::<Stored>().add(first as usize).cast::<[Stored; QUAD]>();
                            visit(step * Self::PER_LOAD + first, keys.read(), is_real(step));
                        }
                    };
                    quad(0);
                    quad(4);
                    quad(8);
                    quad(12);
                });
            } else {
                let keys = Registers::from_fn(self.count, |step| body.near(clamped(step)).load());
                meanwhile();
                self.count.for_each(|step| visit(step, [keys.get(step); QUAD], is_real(step)));
            }
        }
    }

    /// A bit for each of the thread's keys in a `batch` that passes a `test`.
    ///
    /// # Safety
    /// As for [`Self::for_each`].
    #[inline(always)]
    pub unsafe fn test(&self, batch: u32, test: &impl Fn([Stored; QUAD]) -> [bool; QUAD]) -> u32 {
        let (mut passing, mut real) = (0u32, 0u32);
        let visit = |bit: u32, keys, is_real: bool| {
            let passes = test(keys);
            for index in 0..Self::IN_A_QUAD {
                passing = add_if(passing, passes[index as usize], 1 << (bit + index));
            }
            // The real loads come first, so their mask is all bits up to the end of the latest one.
            if bit.is_multiple_of(Self::PER_LOAD) && is_real {
                real = u32::MAX >> (u32::BITS - Self::PER_LOAD - bit);
            }
        };
        // SAFETY: the caller's keys are in bounds, and its batch is below `self.batches`.
        unsafe { self.for_each(batch, || {}, visit) };
        passing & real
    }
}
