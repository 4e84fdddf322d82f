//! A cheap ranking of floats that parts their ties, but keeps those next to each other.
//!
//! In the total order, NaNs lie at both ends. On a circle those ends meet, so counting from the right place puts all NaNs
//! first or last with one subtraction:
//!
//! ```text
//! total order    -NaN  -inf  -1  -0  0  1  inf  NaN
//! NaNs last        7     0    1   2  3  4   5    6
//! ```

use super::Bits;

/// Turns codes in the total order, in either direction, into [rough codes](super::RadixOrder::rough_code).
#[derive(Clone, Copy)]
pub(super) struct Circle<B> {
    /// The code of the later infinity. That of the earlier is its complement.
    last_number: B,
    /// The code that becomes zero.
    pub start: B,
}

impl<B: Bits> Circle<B> {
    /// Where only equal bits tie, `infinity` has all bits set.
    #[inline(always)]
    pub fn new(infinity: B, nan_first: bool) -> Self {
        let last_number = infinity | B::SIGN;
        Self { last_number, start: if nan_first { last_number.next() } else { !last_number } }
    }

    /// See [`last_tie`](super::RadixOrder::last_tie).
    #[inline(always)]
    pub fn last_tie(self, rough: B) -> B {
        let code = rough.wrapping_add(self.start);
        if code.max(!code) > self.last_number {
            (!self.last_number).previous().wrapping_sub(self.start)
        } else if code == !B::SIGN {
            rough.next()
        } else {
            rough
        }
    }
}
