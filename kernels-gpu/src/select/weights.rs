//! A row of weights, which a top-p reads several times: from memory, 16 bytes at a time, and then from each block's list of
//! the few that still matter.

use super::histogram::Window;
use super::team::{Combine, Reading};
use crate::order::Bits;
use crate::simt::thread::{block_dim, for_each_in_block, thread_idx};
use crate::simt::{Global, Shared, Vector, zeroed};

/// Vectors that a thread has in flight.
const BATCH: usize = 4;

/// Added to a count of a row's weights, this says that a list is full. A team's sum of them still fits 64 bits.
const OVERFLOW: u64 = 1 << 32;

/// Weights that are `Stored` so, and whose bits are a `B` in registers.
///
/// # Safety
/// For every method: the whole team calls it, and the weights are in bounds.
pub struct Weights<Stored, B> {
    stored: Global<Stored>,
    /// The length of the row, or of the block's list.
    len: u32,
    list: Option<Shared<B>>,
    /// The row's weights that were too great for the lists.
    pub dropped_above: u32,
}

impl<Stored: Bits, B: Bits> Weights<Stored, B> {
    const PER_VECTOR: u32 = (size_of::<Vector>() / size_of::<Stored>()) as u32;

    #[inline(always)]
    pub fn new(stored: Global<Stored>, len: u32) -> Self {
        Self { stored, len, list: None, dropped_above: 0 }
    }

    /// Drops the weights outside a `window` that has no zeros, if the others fit each block's `list`. Its counter, `listed`,
    /// was zeroed before the last barrier.
    #[inline(always)]
    pub unsafe fn keep_only(
        &mut self,
        team: &mut impl Reading,
        window: Window<B>,
        list: Shared<B>,
        capacity: u32,
        listed: Shared<u32>,
    ) {
        let mut above = 0;
        let mut slot = 0;
        // SAFETY: the counter gives each weight its own slot, and the barriers of `reduce` follow its changing.
        unsafe {
            self.for_each(team, |weight| {
                above += u32::from(weight > window.high);
                if window.contains(weight) && slot < capacity {
                    slot = listed.atomic_add(1);
                    if slot < capacity {
                        list.at(slot).store(weight);
                    }
                }
            });
            let above = team.reduce(u64::from(above) + if slot < capacity { 0 } else { OVERFLOW }, Combine::Sum);
            if above < OVERFLOW {
                *self = Self { len: listed.load(), list: Some(list), dropped_above: above as u32, ..*self };
            }
        }
    }

    /// Calls `visit` with the bits of each of the thread's weights, and with some zeros. Both zeros are the same.
    #[inline(always)]
    pub unsafe fn for_each(&self, team: &mut impl Reading, mut visit: impl FnMut(B)) {
        // SAFETY: a barrier follows the writing of the list, and parts lie in the row.
        unsafe {
            match self.list {
                Some(list) => for_each_in_block(self.len, |slot| visit(list.at(slot).load())),
                None => team
                    .for_each_part(self.len, |start, end| Self::read(self.stored.near(start), end - start, &mut visit)),
            }
        }
    }

    #[inline(always)]
    unsafe fn read(stored: Global<Stored>, len: u32, visit: &mut impl FnMut(B)) {
        let bits = |weight: Stored| if weight == Stored::SIGN { B::ZERO } else { B::truncate(weight.widen()) };
        let to_first_vector = (stored.get() as u32 / size_of::<Stored>() as u32).wrapping_neg() % Self::PER_VECTOR;
        let head = to_first_vector.min(len);
        let vectors = (len - head) / Self::PER_VECTOR;
        // SAFETY: every load lies among the `len` weights. Vectors are aligned, and have this many.
        unsafe {
            // The few before the first vector and after the last get a thread each.
            if thread_idx() < len - vectors * Self::PER_VECTOR {
                let skipped = if thread_idx() < head { 0 } else { vectors * Self::PER_VECTOR };
                visit(bits(stored.near(thread_idx() + skipped).load()));
            }

            let body = stored.near(head).cast::<Vector>();
            let load = |index: u32| if index < vectors { body.near(index).load() } else { zeroed() };
            let mut first = thread_idx();
            while first < vectors {
                let batch: [Vector; BATCH] = core::array::from_fn(|step| load(first + step as u32 * block_dim()));
                // Each vector is named, since a loop this long might not unroll.
                let [a, b, c, d] = batch;
                let mut visit_all = |vector: Vector| {
                    for index in 0..Self::PER_VECTOR {
                        visit(bits((&raw const vector).cast::<Stored>().add(index as usize).read()));
                    }
                };
                visit_all(a);
                visit_all(b);
                visit_all(c);
                visit_all(d);
                first += BATCH as u32 * block_dim();
            }
        }
    }
}
