//! Where to sample a range.

/// A scrambled place in one of `parts` equal parts of `len` items, at most 2^15 of them, so that periodic input doesn't
/// fool a sample. Each `batch` gives other places.
#[inline(always)]
pub fn sample_place(len: u64, parts: u32, part: u32, batch: u32) -> u64 {
    let mix = |word: u32, factor: u32| (word ^ word >> 15).wrapping_mul(factor);
    let scrambled = mix(mix((part ^ batch.rotate_left(16)).wrapping_mul(0x9E37_79B9), 0x85EB_CA6B), 0xC2B2_AE35) >> 16;
    // This is the product with a fraction of 2^32, which stays below 1.
    let fraction = u64::from(part) << 16 | u64::from(scrambled);
    let fraction = (fraction * u64::from(u32::MAX / parts.max(1))) >> 16;
    (len >> 32) * fraction + (((len & 0xFFFF_FFFF) * fraction) >> 32)
}
