//! Digits that are plain bits of the code.

use crate::order::Bits;

/// Up to eight neighbouring bits of a code.
#[derive(Clone, Copy)]
pub struct BitDigit {
    shift: u32,
    mask: u32,
}

impl BitDigit {
    /// Gives every code the digit 0, so that a pass only copies.
    pub const NONE: Self = Self::new(0, 0);

    #[inline(always)]
    pub const fn new(shift: u32, bits: u32) -> Self {
        Self { shift, mask: (1 << bits) - 1 }
    }

    #[inline(always)]
    pub fn digit<B: Bits>(self, code: B) -> u32 {
        (code >> self.shift).widen() as u32 & self.mask
    }
}
