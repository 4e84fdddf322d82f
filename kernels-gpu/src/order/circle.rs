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

/// The code in the total order, in either direction, whose [rough code](super::RadixOrder::rough_codes) is zero. Where only equal
/// bits tie, `infinity` has all bits set.
#[inline(always)]
pub(super) fn start<B: Bits>(infinity: B, nan_first: bool) -> B {
    // This is the code of the later infinity. That of the earlier is its complement.
    let last_number = infinity | B::SIGN;
    if nan_first { last_number.next() } else { !last_number }
}
