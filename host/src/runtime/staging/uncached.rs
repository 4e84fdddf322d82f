//! A copy whose result goes straight to memory.
//!
//! The bus moves a chunk at half speed while the chunk is in some core's private cache, and an ordinary store first
//! reads the line that it replaces. Streaming stores avoid both costs.

/// Like `to.copy_from_slice(from)`, for bytes that this core won't read soon.
#[cfg(not(target_arch = "x86_64"))]
pub fn copy_uncached(from: &[u8], to: &mut [u8]) {
    to.copy_from_slice(from);
}

/// Like `to.copy_from_slice(from)`, for bytes that this core won't read soon.
#[cfg(target_arch = "x86_64")]
pub fn copy_uncached(from: &[u8], to: &mut [u8]) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128};

    const LINE_BYTES: usize = 64;
    const PAGE_BYTES: usize = 4096;
    /// A core's prefetcher stops at the end of a page, so it keeps more lines under way if several pages are read in
    /// turn.
    const BLOCK_BYTES: usize = 4 * PAGE_BYTES;
    const AHEAD_BYTES: usize = 4 * LINE_BYTES;

    assert_eq!(from.len(), to.len());
    let start = (to.as_ptr().addr().wrapping_neg() % LINE_BYTES).min(to.len());
    let end = to.len() - (to.len() - start) % BLOCK_BYTES;
    to[..start].copy_from_slice(&from[..start]);
    to[end..].copy_from_slice(&from[end..]);

    let from = from.as_ptr();
    let to = to.as_mut_ptr();
    // SAFETY: each line is inside both slices, and is aligned in `to`. A prefetch may name any address. The fence puts
    // the streaming stores before all later accesses.
    unsafe {
        for block in (start..end).step_by(BLOCK_BYTES) {
            for in_page in (0..PAGE_BYTES).step_by(LINE_BYTES) {
                for page in (0..BLOCK_BYTES).step_by(PAGE_BYTES) {
                    let line = block + page + in_page;
                    _mm_prefetch::<_MM_HINT_T0>(from.wrapping_add(line + AHEAD_BYTES).cast());
                    for offset in [0, 16, 32, 48] {
                        _mm_stream_si128(to.add(line + offset).cast(), _mm_loadu_si128(from.add(line + offset).cast()));
                    }
                }
            }
        }
        _mm_sfence();
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn copies_exactly_its_bytes_at_any_alignment() {
        let source: Vec<u8> = (0..60_000u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
        for len in [0, 1, 63, 64, 16_383, 16_384, 16_447, 16_448, 50_001] {
            for start in 0..70 {
                let from = &source[start / 3..][..len];
                let mut actual = vec![7; len + 140];
                let mut expected = actual.clone();
                super::copy_uncached(from, &mut actual[start..][..len]);
                expected[start..][..len].copy_from_slice(from);
                assert!(actual == expected, "{len} bytes to offset {start}");
            }
        }
    }
}
