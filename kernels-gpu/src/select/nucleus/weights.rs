//! The weights that a pass of a top-p reads: a whole row, or its [candidates](super::candidates).

use core::marker::PhantomData;

use crate::order::Bits;
use crate::select::shortlist::BlockSet;
use crate::select::team::ReadingTeam;
use crate::select::walk::Walk;
use crate::simt::thread::thread_idx;
use crate::simt::warp::WARP;
use crate::simt::{Global, opaque};

/// Weights whose bits are a `B` in registers.
pub trait Weights<B: Bits> {
    /// Calls `visit` with this thread's weights, up to four at a time. Negative zero is passed as zero.
    ///
    /// # Safety
    /// All threads of the team call this, and the weights are in bounds.
    unsafe fn for_each_few(&self, team: &mut impl ReadingTeam, visit: impl FnMut(&[B]));
}

/// A row of weights in global memory. The first pass `KEEPS_SIGNS`, to detect negative weights. Later passes just mask
/// the sign off, which is a cheaper way to turn negative zero into zero.
pub struct WholeRow<Stored, B, const KEEPS_SIGNS: bool> {
    pub stored: Global<Stored>,
    pub len: u32,
    pub bits: PhantomData<B>,
}

impl<Stored: Bits, B: Bits, const KEEPS_SIGNS: bool> Weights<B> for WholeRow<Stored, B, KEEPS_SIGNS> {
    #[inline(always)]
    unsafe fn for_each_few(&self, team: &mut impl ReadingTeam, mut visit: impl FnMut(&[B])) {
        // SAFETY: all threads of the team call this, and the caller's row is in bounds.
        unsafe { self.for_each_batch(team, |batch| batch.for_each_few(|_, few| visit(few))) }
    }
}

impl<Stored: Bits, B: Bits, const KEEPS_SIGNS: bool> WholeRow<Stored, B, KEEPS_SIGNS> {
    /// Calls `visit` with each of the thread's batches. All lanes of a warp make the same number of calls.
    ///
    /// # Safety
    /// All threads of the team call this, and the weights are in bounds.
    #[inline(always)]
    pub unsafe fn for_each_batch(
        &self,
        team: &mut impl ReadingTeam,
        mut visit: impl FnMut(Batch<Stored, B, KEEPS_SIGNS>),
    ) {
        let visit_part = |start, end| {
            let walk = Walk::new(self.stored, [opaque(start), end], BlockSet::ALONE, false);
            let has_unaligned = walk.unaligned(start, 0) < end && thread_idx() < WARP;
            let unaligned = Some(walk.unaligned(start, thread_idx())).filter(|&position| position < end);
            let mut number = 0;
            while number < walk.batches + u32::from(has_unaligned) {
                visit(Batch { row: self, walk, number, unaligned });
                number = opaque(number + 1);
            }
        };
        // SAFETY: all threads of the team call this.
        unsafe { team.for_each_part(self.len, visit_part) }
    }

    #[inline(always)]
    fn bits(weight: Stored) -> B {
        match KEEPS_SIGNS {
            true if weight == Stored::SIGN => B::ZERO,
            true => B::truncate(weight.widen()),
            false => B::truncate(weight.widen()) & B::truncate((!Stored::SIGN).widen()),
        }
    }
}

/// Up to 32 of a thread's weights, each identified by a bit of a word. After the walk's batches, the first warp gets
/// one more, in which each lane has at most one `unaligned` weight.
pub struct Batch<'a, Stored, B, const KEEPS_SIGNS: bool> {
    row: &'a WholeRow<Stored, B, KEEPS_SIGNS>,
    walk: Walk<Stored>,
    number: u32,
    unaligned: Option<u32>,
}

impl<Stored: Bits, B: Bits, const KEEPS_SIGNS: bool> Batch<'_, Stored, B, KEEPS_SIGNS> {
    /// Calls `visit` with the bit of a first weight, and with up to four consecutive weights from that one on.
    #[inline(always)]
    pub fn for_each_few(&self, mut visit: impl FnMut(u32, &[B])) {
        let bits = WholeRow::<Stored, B, KEEPS_SIGNS>::bits;
        // SAFETY: only `for_each_batch` makes a batch, from a part of a row that is in bounds. The number is checked
        // against the walk's, and an unaligned position is below the part's end.
        unsafe {
            if self.number < self.walk.batches {
                let visit_quad = |bit, [a, b, c, d]: [Stored; 4], is_real: bool| {
                    if is_real {
                        visit(bit, &[bits(a), bits(b), bits(c), bits(d)][..Walk::<Stored>::IN_A_QUAD as usize]);
                    }
                };
                self.walk.for_each(self.number, || {}, visit_quad);
            } else if let Some(position) = self.unaligned {
                visit(0, &[bits(self.row.stored.near(position).load())]);
            }
        }
    }

    /// The weight with this `bit`.
    ///
    /// # Safety
    /// [`Self::for_each_few`] visits a weight with this bit.
    #[inline(always)]
    pub unsafe fn get(&self, bit: u32) -> B {
        let is_unaligned = self.number == self.walk.batches;
        let position = if is_unaligned { self.unaligned.unwrap_or(0) } else { self.walk.position(self.number, bit) };
        // SAFETY: the bit is that of a real weight of this batch, so its position is inside the row.
        WholeRow::<Stored, B, KEEPS_SIGNS>::bits(unsafe { self.row.stored.near(position).load() })
    }
}
