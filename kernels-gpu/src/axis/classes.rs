//! The five classes that two pivots make, and how a block counts and moves those of a stretch of a row.

use super::piece::{self, Outlet, Piece};
use super::pivot::Pivot;
use super::tuning::SelectShape;
use crate::block::{Arrays, block_reduce};
use crate::order::{Bits, RadixOrder};
use crate::simt::Shared;
use crate::simt::thread::{block_dim, sync_threads};
use crate::thread::{Count, Shape, Shaped};

/// Codes below the lower pivot, at it, between the two, at the higher one, and above.
pub const CLASSES: usize = 5;

/// Unrolls a loop over the classes.
struct Classes;

impl Shaped for Classes {
    const SHAPE: Shape = Shape::new(&[CLASSES as u32], 0);
}

/// For each class but the last: the items in it and in earlier ones.
pub type Ends = [u32; CLASSES - 1];

/// Whether the code lies in this class or an earlier one. If the pivots are equal, the second class has all their
/// items.
#[inline(always)]
fn is_within<B: Bits>(Pivot { low, high }: Pivot<B>, code: B, class: usize) -> bool {
    match class {
        0 => code < low,
        1 => code <= low,
        2 => code <= if high > low { high.previous() } else { low },
        _ => code <= high,
    }
}

/// The items of `class`, among `len` in all: how many come before them, and their number.
#[inline(always)]
pub fn part_of(ends: &Ends, len: u32, class: usize) -> (u32, u32) {
    // Shifting keeps the array in registers, which indexing would not.
    let packed = (0..CLASSES - 1).fold(0, |packed, index| packed | u128::from(ends[index]) << (32 * index));
    let end_before = |class: usize| match class {
        0 => 0,
        CLASSES => len,
        _ => (packed >> (32 * (class - 1))) as u32,
    };
    (end_before(class), end_before(class + 1) - end_before(class))
}

#[inline(always)]
pub fn add(a: Ends, b: Ends) -> Ends {
    core::array::from_fn(|class| a[class] + b[class])
}

/// Consecutive open items of one row, which a block takes a piece at a time. The whole block calls each method.
pub struct Stretch<'a, O> {
    pub order: &'a O,
    /// The keys, and their indices as `u32`, or null to count from the start of the row.
    pub arrays: Arrays,
    /// The position of the row's first open item.
    pub row_start: u64,
    /// The open items before the stretch.
    pub offset: u32,
    pub len: u32,
}

impl<O: RadixOrder> Stretch<'_, O> {
    #[inline(always)]
    pub fn for_each_piece(&self, mut visit: impl FnMut(&Piece<O>)) {
        let (most, mut done) = (block_dim() * SelectShape::<O::Code>::SHAPE.most(), 0);
        while done < self.len {
            let (offset, len) = (self.offset + done, most.min(self.len - done));
            let (start, count) = (self.row_start + u64::from(offset), Count::covering(len, block_dim()));
            visit(&Piece { order: self.order, arrays: self.arrays, start, first_index: offset, len, count });
            done += len;
        }
    }

    /// It holds a barrier.
    #[inline(always)]
    pub unsafe fn count(&self, pivot: Pivot<O::Code>) -> Ends {
        let mut ends = [0; CLASSES - 1];
        // SAFETY: the type's rule. Spare places come last, so the length cuts them off.
        unsafe {
            self.for_each_piece(|piece| {
                let codes = piece.codes();
                piece.count.for_each(|step| {
                    (0..CLASSES - 1)
                        .for_each(|class| ends[class] += u32::from(is_within(pivot, codes.get(step), class)))
                });
            });
            block_reduce(ends, [0; _], Shared::new(piece::ROOM), add).map(|end| end.min(self.len))
        }
    }

    /// Copies each class to its `outlet`. `before` counts the items before the stretch, and the outlet gets the class's
    /// items before a piece.
    #[inline(always)]
    pub unsafe fn place(&self, pivot: Pivot<O::Code>, mut before: Ends, outlet: impl Fn(usize, u32) -> Outlet) {
        let mut earlier = self.offset;
        // SAFETY: the type's rule. The barrier keeps each listing from the last use of shared memory.
        self.for_each_piece(|piece| unsafe {
            let codes = piece.codes();
            sync_threads();
            let ends = piece.list(&codes, |code, class| is_within(pivot, code, class), piece.len);
            Count::<Classes>::most().for_each(|class| {
                let (first, len) = part_of(&ends, piece.len, class as usize);
                piece.copy(first, len, outlet(class as usize, part_of(&before, earlier, class as usize).1));
            });
            (before, earlier) = (add(before, ends), earlier + piece.len);
        });
    }
}
