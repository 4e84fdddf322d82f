//! The arrays that a stage works on: its members, and their codes.

use crate::access::addresses;
use crate::block::{Integers, Length};
use crate::simt::thread::{self, block_dim, block_idx, thread_idx};
use crate::simt::{Address, Global};

/// A code for each member. In registers, a code of any size lies in the top bits of a `u128`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Codes {
    /// The codes.
    pub array: Address,
    /// The size of one: 4, 8 or 16.
    pub bytes: u32,
    /// [`Self::ROW_BITS`] in the merge sort's stage, whose codes have their row's number in the low bits, and otherwise
    /// 0.
    pub row_bits: u32,
}

addresses!(Codes: array);

#[allow(clippy::missing_safety_doc, reason = "as for the accesses that these wrap")]
impl Codes {
    /// The bits that a row's number takes.
    pub const ROW_BITS: u32 = 32;

    /// The bits that are left for a group's number, the fields and the flag.
    #[inline(always)]
    pub(super) fn bits(self) -> u32 {
        8 * self.bytes - self.row_bits
    }

    /// The lowest of those bits, which is set in a truncated code. If every row fits the code whole, there is no flag,
    /// and the fields may use this bit.
    #[inline(always)]
    pub(super) fn flag(self) -> u128 {
        1 << (128 - self.bits())
    }

    /// The code of a `member`, which is below the stage's length.
    #[inline(always)]
    pub(super) unsafe fn load(self, member: u64) -> u128 {
        // SAFETY: the array has a code of this size for the member, and this launch doesn't write it.
        unsafe {
            match self.bytes {
                16 => self.array.cast().at(member).load(),
                8 => u128::from(self.array.cast::<u64>().at(member).load()) << 64,
                _ => u128::from(self.array.cast::<u32>().at(member).load()) << 96,
            }
        }
    }

    /// Whether the member's code has the [flag](Self::flag). It reads only the 32-bit word whose lowest bit that is.
    #[inline(always)]
    pub(super) unsafe fn is_truncated(self, member: u64) -> bool {
        let word = self.array.at(member * u64::from(self.bytes)).cast::<u32>().near(self.row_bits / u32::BITS);
        // SAFETY: the word lies inside the member's code, and this launch doesn't write it.
        unsafe { word.load() & 1 == 1 }
    }

    #[inline(always)]
    pub(super) unsafe fn store(self, member: u64, code: u128) {
        // SAFETY: the array has a code of this size for the member, and only this thread writes it.
        unsafe {
            match self.bytes {
                16 => self.array.cast().at(member).store(code),
                8 => self.array.cast().at(member).store((code >> 64) as u64),
                _ => self.array.cast().at(member).store((code >> 96) as u32),
            }
        }
    }
}

/// The rows that a stage sorts. A member's index is its index in the stage's arrays, its *position* is its index in the
/// result, and its *row* is the row of the table that is at that position.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Members {
    /// The result so far: the row at each position. It is null before the first sort of a whole table, where the row
    /// equals the position.
    pub order: Integers,
    /// Each member's position. It is null in the first stage, where the position equals the member's index.
    pub positions: Global<u32>,
    /// The number of members, which is below 2^31.
    pub len: Length,
}

addresses!(Members: order, positions, len);

#[allow(clippy::missing_safety_doc, reason = "as for the accesses that these wrap")]
impl Members {
    #[inline(always)]
    pub(super) unsafe fn position(&self, member: u64) -> u32 {
        // SAFETY: `positions` has an item for each member, which an earlier launch wrote.
        if self.positions.is_null() { member as u32 } else { unsafe { self.positions.at(member).load() } }
    }

    #[inline(always)]
    pub(super) unsafe fn row(&self, member: u64) -> u32 {
        // SAFETY: the caller's member is below the length, and its position is inside `order`.
        unsafe {
            let position = self.position(member);
            if self.order.exist() { self.order.load(position.into()) as u32 } else { position }
        }
    }
}

/// A grid-stride loop over the members below `len`, in batches of `N` for each thread. A batch's members are
/// `block_dim` apart, so loads coalesce. Its first member is below `len`, but the caller must clamp the others.
#[inline(always)]
pub(super) fn batches<const N: usize>(len: u64) -> impl Iterator<Item = [u64; N]> {
    let threads = u64::from(block_dim());
    let mut next = u64::from(block_idx()) * threads * N as u64 + u64::from(thread_idx());
    core::iter::from_fn(move || {
        let first = next;
        next += thread::count() * N as u64;
        (first < len).then(|| core::array::from_fn(|index| first + index as u64 * threads))
    })
}
