//! The 32-bit word that stands for an item while its bucket is sorted on chip. It takes three forms, one after the
//! other:
//!
//! ```text
//!             | 13 bits | 6 bits | 13 bits |      (14, 4 and 14 in the largest blocks)
//! Estimate    |   bin   ,     fraction     |      one fixed-point number, which lies one bit lower than shown
//! Ticketed    |   bin   |  fine  | ticket  |
//! Mark        |   bin   |  fine  |  slot   |
//! ```
//!
//! An *estimate* is the rank that the item would have if the keys were uniform over the bucket's range. Its whole part
//! is the item's bin, and `fine` is the top of its fraction. The *ticket* is what the atomic on the bin's counter
//! returned: the number of items that were counted there before. In a *mark*, the item's slot in the tile replaces the
//! ticket.
//!
//! Two marks *agree* if they differ only in their slots. Then the items' codes must decide their order. All other marks
//! compare as their items do. In a bucket of 1,000 items with codes from 0 to 4,000, the code 2,001 lies a quarter of
//! the way into bin 500, so in slot 7 its mark is about `500 | 16 | 7`.

use crate::radix::tuning::finish_shape;
use crate::simt::thread::block_dim;

/// The width of the slot, and of the bin: 13 bits if that covers the block's slots, and otherwise 14.
#[inline(always)]
fn slot_bits() -> u32 {
    if block_dim() * const { finish_shape(0).most() } < 1 << 13 { 13 } else { 14 }
}

/// The width of an estimate's fraction.
#[inline(always)]
pub fn fraction_bits() -> u32 {
    u32::BITS - 1 - slot_bits()
}

/// The number of low bits of the fraction that a mark has no room for.
#[inline(always)]
pub fn dropped_bits() -> u32 {
    slot_bits() - 1
}

#[inline(always)]
fn slot_mask() -> u32 {
    (1 << slot_bits()) - 1
}

#[derive(Clone, Copy)]
pub struct Estimate(pub u32);

#[derive(Clone, Copy)]
pub struct Ticketed(pub u32);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Mark(pub u32);

impl Estimate {
    #[inline(always)]
    pub fn start_of(bin: u32) -> Self {
        Self(bin << fraction_bits())
    }

    #[inline(always)]
    pub fn bin(self) -> u32 {
        self.0 >> fraction_bits()
    }

    /// The new estimate when this one's bin is stretched over so many `bins`, starting at the bin `first`.
    #[inline(always)]
    pub fn spread_over(self, first: u32, bins: u32) -> Self {
        Self(Self::start_of(first).0 + self.0 % (1 << fraction_bits()) * bins)
    }

    #[inline(always)]
    pub fn with_ticket(self, ticket: u32) -> Ticketed {
        Ticketed((self.0 << 1) & !slot_mask() | ticket)
    }
}

impl Ticketed {
    #[inline(always)]
    pub fn bin(self) -> u32 {
        self.0 >> (u32::BITS - slot_bits())
    }

    /// The same, with a ticket that counts from the bucket's first item instead of the bin's.
    #[inline(always)]
    pub fn after(self, items_in_earlier_bins: u32) -> Self {
        Self(self.0 + items_in_earlier_bins)
    }

    #[inline(always)]
    pub fn ticket(self) -> u32 {
        self.0 & slot_mask()
    }

    #[inline(always)]
    pub fn in_slot(self, slot: u32) -> Mark {
        Mark(self.0 & !slot_mask() | slot)
    }
}

impl Mark {
    /// A sentinel that is greater than every mark, and agrees with none.
    pub const NONE: Self = Self(u32::MAX);

    #[inline(always)]
    pub fn slot(self) -> u32 {
        self.0 & slot_mask()
    }

    /// Whether the two differ only in their slots.
    #[inline(always)]
    pub fn agrees_with(self, other: Self) -> bool {
        self.0 ^ other.0 <= slot_mask()
    }
}
