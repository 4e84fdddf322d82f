//! The weights that a pass of a top-p reads: a whole row, or the candidates in a block's list.

use core::marker::PhantomData;

use crate::order::Bits;
use crate::select::shortlist::Listers;
use crate::select::team::Reading;
use crate::select::walk::Walk;
use crate::simt::thread::{for_each_in_block, thread_idx};
use crate::simt::{Global, Shared, opaque};

/// Weights whose bits are a `B` in registers.
pub trait Weights<B: Bits> {
    /// Calls `visit` with the thread's weights, a few at a time. Both zeros have no bit set.
    ///
    /// # Safety
    /// The whole team calls this, and the weights are in bounds.
    unsafe fn for_each_few(&self, team: &mut impl Reading, visit: impl FnMut(&[B]));

    /// The same, one at a time.
    #[inline(always)]
    unsafe fn for_each(&self, team: &mut impl Reading, mut visit: impl FnMut(B)) {
        // SAFETY: the caller's contract.
        unsafe { self.for_each_few(team, |few| few.iter().for_each(|&weight| visit(weight))) }
    }
}

/// Weights in global memory, where they are `Stored` so. Once none is known to be negative, it is cheaper to drop their signs.
pub struct WholeRow<Stored, B, const KEEPS_SIGNS: bool> {
    pub stored: Global<Stored>,
    pub len: u32,
    pub bits: PhantomData<B>,
}

impl<Stored: Bits, B: Bits, const KEEPS_SIGNS: bool> Weights<B> for WholeRow<Stored, B, KEEPS_SIGNS> {
    #[inline(always)]
    unsafe fn for_each_few(&self, team: &mut impl Reading, mut visit: impl FnMut(&[B])) {
        let bits = |weight: Stored| match KEEPS_SIGNS {
            true if weight == Stored::SIGN => B::ZERO,
            true => B::truncate(weight.widen()),
            false => B::truncate(weight.widen()) & B::truncate((!Stored::SIGN).widen()),
        };
        // SAFETY: parts lie in the row, and so do a walk's loose weights that come before its end.
        unsafe {
            team.for_each_part(self.len, |start, end| {
                let walk = Walk::new(self.stored, [opaque(start), end], Listers::ALONE, false);
                for batch in 0..walk.batches {
                    let visit_group = |_, [a, b, c, d]: [Stored; 4], is_real: bool| {
                        if is_real {
                            visit(&[bits(a), bits(b), bits(c), bits(d)][..Walk::<Stored>::IN_A_GROUP as usize]);
                        }
                    };
                    walk.for_each(batch, || {}, visit_group);
                }
                if walk.loose(start, thread_idx()) < end {
                    visit(&[bits(self.stored.near(walk.loose(start, thread_idx())).load())]);
                }
            })
        }
    }
}

/// Weights in shared memory, whose team is the one block.
pub struct Candidates<B> {
    pub list: Shared<B>,
    pub len: u32,
}

impl<B: Bits> Weights<B> for Candidates<B> {
    #[inline(always)]
    unsafe fn for_each_few(&self, _: &mut impl Reading, mut visit: impl FnMut(&[B])) {
        // SAFETY: a barrier follows the writing of the list.
        for_each_in_block(self.len, |slot| visit(&[unsafe { self.list.at(slot).load() }]));
    }
}
