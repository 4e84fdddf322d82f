//! The arrays that a round works on.

use crate::access::addresses;
use crate::block::{Integers, Length};
use crate::simt::thread::{self, block_dim, block_idx, thread_idx};
use crate::simt::{Address, Global};

/// A code for each member. Kernels hold one at the top of a `u128`, whatever its size.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Codes {
    /// The codes.
    pub array: Address,
    /// The size of one: 4, 8 or 16.
    pub bytes: u32,
    /// [`Self::ROW_BITS`] in the last round, whose codes end in their row, and otherwise 0.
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

    /// The last of those. It is set in a code that was cut short, unless the fields need it and all fit.
    #[inline(always)]
    pub(super) fn flag(self) -> u128 {
        1 << (128 - self.bits())
    }

    #[inline(always)]
    pub(super) unsafe fn load(self, member: u64) -> u128 {
        // SAFETY: the caller's contract.
        unsafe {
            match self.bytes {
                16 => self.array.cast().at(member).load(),
                8 => u128::from(self.array.cast::<u64>().at(member).load()) << 64,
                _ => u128::from(self.array.cast::<u32>().at(member).load()) << 96,
            }
        }
    }

    /// Whether the member's code has the [flag](Self::flag). It reads one word.
    #[inline(always)]
    pub(super) unsafe fn is_cut(self, member: u64) -> bool {
        let word = self.array.at(member * u64::from(self.bytes)).cast::<u32>().near(self.row_bits / u32::BITS);
        // SAFETY: the caller's contract.
        unsafe { word.load() & 1 == 1 }
    }

    #[inline(always)]
    pub(super) unsafe fn store(self, member: u64, code: u128) {
        // SAFETY: the caller's contract.
        unsafe {
            match self.bytes {
                16 => self.array.cast().at(member).store(code),
                8 => self.array.cast().at(member).store((code >> 64) as u64),
                _ => self.array.cast().at(member).store((code >> 96) as u32),
            }
        }
    }
}

/// The rows that take part in a round. Each is a *member*, numbered as in the round's arrays, and has a position in the
/// result.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Members {
    /// The result so far: the row at each position. Before the first sort of a whole table it is missing, and that is the position.
    pub order: Integers,
    /// Each member's position. In the first round it is null, and that is the member.
    pub positions: Global<u32>,
    /// The number of members, which is below 2^31.
    pub len: Length,
}

addresses!(Members: order, positions, len);

#[allow(clippy::missing_safety_doc, reason = "as for the accesses that these wrap")]
impl Members {
    #[inline(always)]
    pub(super) unsafe fn position(&self, member: u64) -> u32 {
        // SAFETY: the caller's contract.
        if self.positions.is_null() { member as u32 } else { unsafe { self.positions.at(member).load() } }
    }

    #[inline(always)]
    pub(super) unsafe fn row(&self, member: u64) -> u32 {
        // SAFETY: the caller's contract.
        unsafe {
            let position = self.position(member);
            if self.order.exist() { self.order.load(position.into()) as u32 } else { position }
        }
    }
}

/// This thread's batches of members below `len`. A batch's members are a block apart. Its last ones may lie past the end, but not
/// its first.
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
