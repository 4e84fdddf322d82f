//! Orders that compare unsigned integers.

use super::{Bits, Coding, KeyOrder, Ordering};

/// Integers of 32 bits and more, of either sign and in either direction.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Integer<B> {
    flip: B,
}

impl<B: Bits> From<Ordering> for Integer<B> {
    fn from(ordering: Ordering) -> Self {
        Self { flip: Coding::new(ordering).flip }
    }
}

// SAFETY: `Bits` are plain integers.
unsafe impl<B: Bits> KeyOrder for Integer<B> {
    type Stored = B;
    type Key = B;

    const GREATEST: Option<B> = Some(B::MAX);

    #[inline(always)]
    fn encode(&self, stored: B) -> B {
        stored ^ self.flip
    }
    #[inline(always)]
    fn decode(&self, key: B) -> B {
        key ^ self.flip
    }
    #[inline(always)]
    fn is_less(&self, a: &B, b: &B) -> bool {
        a < b
    }
}

/// Every key of 8 or 16 bits, in every order. A register holds the code above the original bits.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Narrow<B>(Coding<B>);

impl<B: Bits> From<Ordering> for Narrow<B> {
    fn from(ordering: Ordering) -> Self {
        Self(Coding::new(ordering))
    }
}

// SAFETY: `Bits` and `u32` are plain integers.
unsafe impl<B: Bits> KeyOrder for Narrow<B> {
    type Stored = B;
    type Key = u32;

    #[inline(always)]
    fn encode(&self, stored: B) -> u32 {
        (self.0.code(stored).widen() as u32) << 16 | stored.widen() as u32
    }
    #[inline(always)]
    fn decode(&self, key: u32) -> B {
        B::truncate(key.into())
    }
    #[inline(always)]
    fn is_less(&self, a: &u32, b: &u32) -> bool {
        a | 0xFFFF < *b
    }
}
