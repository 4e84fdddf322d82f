//! The arrays that a round works on.

use crate::block::{Integers, Length};
use crate::simt::thread::{self, block_dim, block_idx, thread_idx};
use crate::simt::{Address, Global};

/// A code for each slot. Kernels hold one at the top of a `u128`, whatever its size.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Codes {
    /// The codes.
    pub array: Address,
    /// The size of one: 4, 8 or 16.
    pub bytes: u32,
    /// [`Self::ROW_BITS`] in the last round, whose codes end in their row, and otherwise 0.
    pub row_bits: u32,
}

#[allow(clippy::missing_safety_doc, reason = "as for the accesses that these wrap")]
impl Codes {
    /// The bits that a row's number takes.
    pub const ROW_BITS: u32 = 32;

    /// The bits that are left for a group's number, the fields and the flag.
    #[inline(always)]
    pub(super) fn bits(self) -> u32 {
        8 * self.bytes - self.row_bits
    }

    /// The last of those. It is set in a code that was cut short, unless the fields need it and all fit.
    #[inline(always)]
    pub(super) fn flag(self) -> u128 {
        1 << (128 - self.bits())
    }

    #[inline(always)]
    pub(super) unsafe fn load(self, slot: u64) -> u128 {
        // SAFETY: the caller's contract.
        unsafe {
            match self.bytes {
                16 => self.array.cast().at(slot).load(),
                8 => u128::from(self.array.cast::<u64>().at(slot).load()) << 64,
                _ => u128::from(self.array.cast::<u32>().at(slot).load()) << 96,
            }
        }
    }

    #[inline(always)]
    pub(super) unsafe fn store(self, slot: u64, code: u128) {
        // SAFETY: the caller's contract.
        unsafe {
            match self.bytes {
                16 => self.array.cast().at(slot).store(code),
                8 => self.array.cast().at(slot).store((code >> 64) as u64),
                _ => self.array.cast().at(slot).store((code >> 96) as u32),
            }
        }
    }
}

/// The rows that take part in a round. Each has a *slot* in the round's arrays, and a *place* in the result.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slots {
    /// The result so far: the row at each place. Before the first sort of a whole table it is missing, and that is the place.
    pub order: Integers,
    /// Each slot's place. In the first round it is null, and that is the slot.
    pub places: Global<u32>,
    /// The number of slots, which is below 2^31.
    pub len: Length,
}

#[allow(clippy::missing_safety_doc, reason = "as for the accesses that these wrap")]
impl Slots {
    #[inline(always)]
    pub(super) unsafe fn place(&self, slot: u64) -> u32 {
        // SAFETY: the caller's contract.
        if self.places.is_null() { slot as u32 } else { unsafe { self.places.at(slot).load() } }
    }

    #[inline(always)]
    pub(super) unsafe fn row(&self, slot: u64) -> u32 {
        // SAFETY: the caller's contract.
        unsafe {
            let place = self.place(slot);
            if self.order.exist() { self.order.load(place.into()) as u32 } else { place }
        }
    }
}

/// Calls `visit` with each of this thread's batches of slots below `len`. A batch's slots are a block apart. Its last ones
/// may lie past the end, but not its first.
#[inline(always)]
pub(super) fn for_each_batch<const N: usize>(len: u64, mut visit: impl FnMut([u64; N])) {
    let threads = u64::from(block_dim());
    let mut first = u64::from(block_idx()) * threads * N as u64 + u64::from(thread_idx());
    while first < len {
        visit(core::array::from_fn(|index| first + index as u64 * threads));
        first += thread::count() * N as u64;
    }
}
