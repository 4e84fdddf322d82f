//! What the rounds of the radix sort work on, whichever kernel lists it.

/// Consecutive items, all of whose codes lie in a known range.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Bucket {
    /// The first item's position.
    pub start: u64,
    /// The number of items.
    pub len: u64,
    /// No code is lower.
    pub low: u128,
    /// No code is higher.
    pub high: u128,
}
