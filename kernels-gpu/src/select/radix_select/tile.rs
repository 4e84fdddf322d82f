//! Reads keys as codes, and can keep one tile of them in shared memory. There each thread owns consecutive slots, so
//! the bits of one word can stand for its items, in their input order.

use super::SelectLayout;
use crate::order::{Bits, RadixOrder};
use crate::select::histogram::Window;
use crate::select::shortlist::BlockSet;
use crate::select::tuning::SelectShape;
use crate::select::walk::{QUAD, Walk};
use crate::simt::thread::thread_idx;
use crate::simt::{Global, Shared, add_if};
use crate::thread::Count;

/// The buffer has this many more slots than a tile has items. The first item may be in any slot up to 3, so that the
/// keys of an aligned load get aligned slots, and padding follows the final item.
pub const SPARE_SLOTS: u32 = 16;

/// The block's tile buffer in shared memory.
pub struct Tile<'a, O: RadixOrder> {
    pub order: &'a O,
    pub layout: &'a SelectLayout,
}

impl<O: RadixOrder> Clone for Tile<'_, O> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<O: RadixOrder> Copy for Tile<'_, O> {}

impl<'a, O: RadixOrder> Tile<'a, O> {
    /// The number of codes that one access to the buffer moves.
    const QUAD: u32 = Walk::<O::Stored>::IN_A_QUAD;

    #[inline(always)]
    pub fn new(order: &'a O, layout: &'a SelectLayout) -> Self {
        Self { order, layout }
    }

    #[inline(always)]
    pub fn slots(self) -> Shared<O::Code> {
        Shared::at_offset(self.layout.tile)
    }

    /// The slot of a tile's first key, given that key's address.
    #[inline(always)]
    pub fn first_slot(key: Global<O::Stored>) -> u32 {
        key.get() as u32 / size_of::<O::Stored>() as u32 % Self::QUAD
    }

    /// Reads this thread's share of the keys from `start` to `end`, and calls `visit` with the position of each quad,
    /// its codes, and how many of those are distinct keys. If `keeps` is set, the range fits a tile, and the codes are
    /// also stored in the buffer, which can be read after the next barrier. All threads call `begin` once before any
    /// `visit`, while their first loads are in flight.
    ///
    /// # Safety
    /// All threads of the block call this, and the keys are in bounds. If it `keeps` them, a barrier separates it from
    /// the previous reading of the buffer.
    #[inline(always)]
    pub unsafe fn read(
        self,
        keys: Global<O::Stored>,
        [start, end]: [u32; 2],
        keeps: bool,
        begin: impl Fn(),
        mut visit: impl FnMut(u32, [O::Code; QUAD], usize),
    ) {
        let walk = Walk::new(keys, [start, end], BlockSet::ALONE, false);
        let first_slot = Self::first_slot(keys.near(start));
        let by_position = self.slots().at(first_slot.wrapping_sub(start));
        // SAFETY: each position of the range is read by one thread, and has its own slot. `first_slot` aligns each
        // quad's slots, and `SPARE_SLOTS` covers it and the padding.
        unsafe {
            if walk.batches == 0 {
                begin();
            }
            for batch in 0..walk.batches {
                let meanwhile = || {
                    if batch == 0 {
                        begin()
                    }
                };
                walk.for_each(batch, meanwhile, |bit, keys, is_real| {
                    if !is_real {
                        return;
                    }
                    let (position, codes) = (walk.position(batch, bit), self.order.codes_of(keys));
                    match keeps {
                        true if Self::QUAD > 1 => by_position.at(position).cast().store(codes),
                        true => by_position.at(position).store(codes[0]),
                        false => {}
                    }
                    visit(position, codes, Self::QUAD as usize);
                });
            }
            if Self::QUAD == 1 || (first_slot | (end - start)) % Self::QUAD == 0 && walk.unaligned(start, 0) >= end {
                return;
            }
            let position = walk.unaligned(start, thread_idx());
            if position < end {
                let code = self.order.code_of(keys.near(position).load());
                if keeps {
                    by_position.at(position).store(code);
                }
                visit(position, [code; QUAD], 1);
            }
            // `classify` loads whole quads, so initialise the slots on either side of the items.
            if keeps && thread_idx() < Self::QUAD {
                by_position.at(end + thread_idx()).store(O::Code::ZERO);
                if thread_idx() < first_slot {
                    self.slots().at(thread_idx()).store(O::Code::ZERO);
                }
            }
        }
    }

    /// Three masks with a bit for each of the thread's slots: the items below the `window`, the items below or within
    /// it, and all items.
    ///
    /// # Safety
    /// The tile's items are in the slots from `first` to `end`, and a barrier separates [`Self::read`] from this.
    #[inline(always)]
    pub unsafe fn classify(self, [first, end]: [u32; 2], window: Window<O::Code>) -> [u32; 3] {
        let mine = thread_idx() * self.layout.items;
        let left = end.saturating_sub(mine).min(self.layout.items);
        let (mut below, mut above) = (0, 0);
        Count::<SelectShape<O::Code>>::most().for_each(|step| {
            if step % Self::QUAD == 0 && step < left {
                let slot = self.slots().at(mine + step);
                // SAFETY: this quad starts before `end`, and `read` has written every such quad whole.
                let codes: [O::Code; QUAD] =
                    unsafe { if Self::QUAD > 1 { slot.cast().load() } else { [slot.load(); QUAD] } };
                for index in 0..Self::QUAD {
                    below = add_if(below, codes[index as usize] < window.low, 1 << (step + index));
                    above = add_if(above, codes[index as usize] > window.high, 1 << (step + index));
                }
            }
        });
        let any = !(u32::MAX << left) & u32::MAX << first.saturating_sub(mine);
        [below & any, !above & any, any]
    }
}
