//! The [rough codes](super::RadixOrder::rough_codes) of floats: a cheap ranking in which keys that tie (the two zeros,
//! and all NaNs) get different but adjacent numbers.
//!
//! In IEEE's total order, NaNs lie at both ends. Wrapping arithmetic joins those ends into a circle, so subtracting the
//! right starting code puts all NaNs first or last:
//!
//! ```text
//! total order    -NaN  -inf  -1  -0  0  1  inf  NaN
//! NaNs last        7     0    1   2  3  4   5    6
//! ```

use super::Bits;

/// The code to subtract: the code in the total order, ascending or descending, whose rough code is zero. For an order
/// in which only equal bits tie, `infinity` has all bits set, and the result is zero.
#[inline(always)]
pub(super) fn start<B: Bits>(infinity: B, nan_first: bool) -> B {
    // The code of the infinity that sorts last. The other infinity's code is its complement.
    let last_number = infinity | B::SIGN;
    if nan_first { last_number.next() } else { !last_number }
}
