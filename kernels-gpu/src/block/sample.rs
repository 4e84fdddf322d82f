//! Stratified sampling of a range.

use crate::simt::multiply_high;

/// Cuts `len` items into `parts` equal parts, at most 2^15, and returns a pseudo-random index in part number `part`.
/// The jitter keeps periodic input from biasing a sample. Indices don't fall as `part` rises, and each `seed` gives
/// others.
#[inline(always)]
pub fn sample_place(len: u64, parts: u32, part: u32, seed: u32) -> u64 {
    // An xorshift-multiply hash of the part and the seed.
    let mix = |word: u32, factor: u32| (word ^ word >> 15).wrapping_mul(factor);
    let scrambled = mix(mix((part ^ seed.rotate_left(16)).wrapping_mul(0x9E37_79B9), 0x85EB_CA6B), 0xC2B2_AE35);
    // The result is `len * fraction / 2^32`, computed in halves to avoid overflow. `fraction` is below 2^32, so the
    // result is below any `len` that isn't zero.
    let width = u32::MAX / parts.max(1);
    let fraction = u64::from(part * width + multiply_high(scrambled, width));
    (len >> 32) * fraction + (((len & 0xFFFF_FFFF) * fraction) >> 32)
}
