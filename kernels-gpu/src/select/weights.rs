//! A block's part of a row of weights, which a top-p reads several times: from memory, 16 bytes at a time, and then from
//! a list of the few that still matter.

use super::histogram::Window;
use crate::order::Bits;
use crate::simt::Vector;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::{Global, Shared, zeroed};

/// Lumps that a thread has in flight.
const BATCH: usize = 4;

/// Weights that are `Stored` so, and whose bits are a `B` in registers.
///
/// # Safety
/// For every method: the whole block calls it, and the weights are in bounds.
pub struct Weights<Stored, B> {
    stored: Global<Stored>,
    /// The weights to read from there, or from the list.
    len: u32,
    list: Option<Shared<B>>,
    /// The thread's weights that were too great for the list.
    pub dropped_above: u32,
}

impl<Stored: Bits, B: Bits> Weights<Stored, B> {
    const PER_LUMP: u32 = (size_of::<Vector>() / size_of::<Stored>()) as u32;

    #[inline(always)]
    pub fn new(stored: Global<Stored>, len: u32) -> Self {
        Self { stored, len, list: None, dropped_above: 0 }
    }

    /// Drops the weights outside a `window` that has no zeros, if the others fit this `list`. It holds two barriers.
    #[inline(always)]
    pub unsafe fn keep_only(&mut self, window: Window<B>, list: Shared<B>, capacity: u32, listed: Shared<u32>) {
        let mut above = 0;
        // SAFETY: the type's rule. The counter gives each weight its own slot, and barriers surround its changing.
        unsafe {
            if thread_idx() == 0 {
                listed.store(0);
            }
            sync_threads();
            let mut slot = 0;
            self.for_each(|weight| {
                above += u32::from(weight > window.high);
                if window.contains(weight) && slot < capacity {
                    slot = listed.atomic_add(1);
                    if slot < capacity {
                        list.at(slot).store(weight);
                    }
                }
            });
            sync_threads();
            if listed.load() <= capacity {
                *self = Self { len: listed.load(), list: Some(list), dropped_above: above, ..*self };
            }
        }
    }

    /// Calls `visit` with the bits of each of the thread's weights, and with some zeros. Both zeros are the same.
    #[inline(always)]
    pub unsafe fn for_each(&self, mut visit: impl FnMut(B)) {
        let bits = |weight: Stored| if weight == Stored::SIGN { B::ZERO } else { B::truncate(weight.widen()) };
        let to_first_lump = (self.stored.get() as u32 / size_of::<Stored>() as u32).wrapping_neg() % Self::PER_LUMP;
        let head = to_first_lump.min(self.len);
        let vectors = if self.list.is_some() { 0 } else { (self.len - head) / Self::PER_LUMP };
        // SAFETY: the type's rule. Lumps are aligned, and have this many weights.
        unsafe {
            // The list's weights come one at a time, and so do those before the first vector and after the last.
            let mut single = thread_idx();
            while single < self.len - vectors * Self::PER_LUMP {
                let index = if single < head { single } else { single + vectors * Self::PER_LUMP };
                visit(self.list.map_or_else(|| bits(self.stored.near(index).load()), |list| list.at(index).load()));
                single += block_dim();
            }

            let body = self.stored.near(head).cast::<Vector>();
            let load = |index: u32| if index < vectors { body.near(index).load() } else { zeroed() };
            let mut first = thread_idx();
            while first < vectors {
                let batch: [Vector; BATCH] = core::array::from_fn(|step| load(first + step as u32 * block_dim()));
                // Each vector is named, since a loop this long might not unroll.
                let [a, b, c, d] = batch;
                let mut visit_all = |vector: Vector| {
                    for index in 0..Self::PER_LUMP {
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
