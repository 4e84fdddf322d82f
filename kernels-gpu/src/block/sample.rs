//! Where to sample a range.

use crate::simt::multiply_high;

/// A scrambled place in one of `parts` equal parts of `len` items, at most 2^15 of them, so that periodic input doesn't
/// fool a sample. Places rise with the `part`, and each `seed` gives other ones.
#[inline(always)]
pub fn sample_place(len: u64, parts: u32, part: u32, seed: u32) -> u64 {
    let mix = |word: u32, factor: u32| (word ^ word >> 15).wrapping_mul(factor);
    let scrambled = mix(mix((part ^ seed.rotate_left(16)).wrapping_mul(0x9E37_79B9), 0x85EB_CA6B), 0xC2B2_AE35);
    // This is the product with a fraction of 2^32, which stays below 1.
    let width = u32::MAX / parts.max(1);
    let fraction = u64::from(part * width + multiply_high(scrambled, width));
    (len >> 32) * fraction + (((len & 0xFFFF_FFFF) * fraction) >> 32)
}
