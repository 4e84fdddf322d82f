//! Orders a block's items by digit in shared memory: the step that every pass of the radix sort shares.
//!
//! Each warp has consecutive items, and a histogram with a counter for each digit. It counts its digits. The block then
//! takes an exclusive prefix sum of all counters, digit by digit and within a digit warp by warp, which gives each warp
//! the first slot for each of its digits. Last, each item takes the next slot from its counter. With two warps of four
//! lanes:
//!
//! ```text
//!           digits     counts of 0, 1, 2    first slots    slots
//! warp 0    2 0 2 1    1  1  2              0  3  5        5 0 6 3
//! warp 1    0 1 0 2    2  1  1              1  4  7        1 4 2 7
//! ```

use core::marker::PhantomData;

use super::FAN;
use crate::simt::thread::{block_dim, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, sync_warp, warp_id};
use crate::simt::{Shared, opaque, pin};
use crate::thread::Tile;

/// The digit of *spare* slots, which lie past the tile's last item. It is the greatest digit and they come last in the
/// tile, so a stable ranking leaves them after every item.
pub const SPARE_DIGIT: u32 = FAN - 1;

/// A [`Scanner`] sums one digit's counters in this many warps.
const WARPS_PER_SCANNER: u32 = FAN / WARP;

/// All warps' counters, and the tile that follows them. In shared memory they come after a kernel's own `SharedLayout`.
///
/// # Safety
/// For every method: the block has 256, 512 or 1,024 threads, and all lanes of a warp call it.
pub struct Ranks<SharedLayout>(PhantomData<SharedLayout>);

/// A thread's role in the prefix sum: it scans the counters of one digit in eight consecutive warps. So a digit has
/// one, two or four *scanners*, which are neighbouring lanes.
#[derive(Clone, Copy)]
pub struct Scanner {
    /// The digit.
    pub digit: u32,
    /// Which of the digit's scanners this is. The first *leads*: it does what is done once for each digit.
    pub index: u32,
}

impl Scanner {
    /// The number of scanners for each digit.
    #[inline(always)]
    pub fn per_digit() -> u32 {
        block_dim() / FAN
    }

    #[inline(always)]
    pub fn mine() -> Self {
        let thread = opaque(thread_idx());
        Self { digit: thread >> Self::per_digit().trailing_zeros(), index: thread & (Self::per_digit() - 1) }
    }

    #[inline(always)]
    pub fn leads(self) -> bool {
        self.index == 0
    }

    /// The sum of `value` over the digit's scanners.
    ///
    /// # Safety
    /// All lanes of the warp call this.
    #[inline(always)]
    pub unsafe fn sum(self, value: u32) -> u32 {
        // SAFETY: all lanes take part.
        unsafe { warp::reduce(value, Self::per_digit(), |a, b| a + b) }
    }
}

impl<SharedLayout> Ranks<SharedLayout> {
    /// Shared memory for a block whose tile has `tile_bytes`.
    #[inline(always)]
    pub const fn shared_bytes(threads: u32, tile_bytes: u32) -> u32 {
        const { assert!(size_of::<SharedLayout>().is_multiple_of(16)) };
        size_of::<SharedLayout>() as u32 + 4 * (FAN * (threads / WARP) + WARP) + tile_bytes
    }

    #[inline(always)]
    pub fn tile<K: Copy, T: Copy>() -> Tile<K, T> {
        Tile::at_offset(Self::shared_bytes(block_dim(), 0))
    }

    /// A warp's counters. Each group of eight warps is skewed by a few words, so that the scanners of one digit, which
    /// read different groups at once, hit different banks.
    #[inline(always)]
    fn counters_of(warp: u32) -> Shared<u32> {
        let skew = (warp / WARPS_PER_SCANNER * WARP * FAN) >> block_dim().trailing_zeros();
        Shared::after::<SharedLayout>().at(warp * FAN + skew)
    }

    /// The counters of this thread's warp.
    #[inline(always)]
    pub fn counters() -> Counters {
        // SAFETY: an address has no padding.
        Counters(unsafe { pin(Self::counters_of(warp_id())) })
    }

    /// The number of items with the scanner's digit in the scanner's eight warps. Call it after the barrier that
    /// follows the counting.
    #[inline(always)]
    pub unsafe fn count_in(scanner: Scanner) -> u32 {
        let first = Self::counters_of(WARPS_PER_SCANNER * scanner.index).at(scanner.digit);
        // SAFETY: the scanner's eight warps exist, and a barrier separates their counting from these reads.
        (0..WARPS_PER_SCANNER).map(|warp| unsafe { first.at(warp * FAN).load() }).sum()
    }

    /// Replaces the scanner's eight counts with first slots. They start from `slot`, the exclusive prefix sum of
    /// [`Self::count_in`] over the block. A barrier must follow before any warp takes a slot.
    #[inline(always)]
    pub unsafe fn assign_slots(scanner: Scanner, mut slot: u32) {
        let first = Self::counters_of(WARPS_PER_SCANNER * scanner.index).at(scanner.digit);
        // SAFETY: the scanner's eight warps exist, and no other thread touches these counters until the next barrier.
        unsafe {
            let counts: [u32; WARPS_PER_SCANNER as usize] =
                core::array::from_fn(|warp| first.at(warp as u32 * FAN).load());
            for warp in 0..WARPS_PER_SCANNER {
                first.at(warp * FAN).store(slot);
                slot += counts[warp as usize];
            }
        }
    }
}

/// One warp's counters: first its histogram, and after the prefix sum the next free slot for each digit.
///
/// # Safety
/// For every method: all lanes of the warp call it, and digits are below [`FAN`].
#[derive(Clone, Copy)]
pub struct Counters(Shared<u32>);

impl Counters {
    /// Zeroes the warp's counters.
    #[inline(always)]
    pub unsafe fn clear(self) {
        // SAFETY: the lanes write separate counters of their own warp, and the warp's barrier follows.
        unsafe {
            for piece in 0..FAN / WARP / 4 {
                self.0.cast().at(piece * WARP + lane_id()).store([0u32; 4]);
            }
            sync_warp();
        }
    }

    /// Counts one item for each lane.
    #[inline(always)]
    pub unsafe fn count(self, digit: u32) {
        // SAFETY: the digit has a counter, which only this warp's atomics touch.
        unsafe { self.0.at(digit).increment() }
    }

    /// The slot that the next item with this digit would take.
    #[inline(always)]
    pub unsafe fn next_slot(self, digit: u32) -> u32 {
        // SAFETY: the digit has a counter in this warp's row.
        unsafe { self.0.at(digit).load() }
    }

    /// The slot of each lane's next item. Slots of one digit rise with the lane, so the order is stable.
    #[inline(always)]
    pub unsafe fn take_slot(self, digit: u32) -> u32 {
        // SAFETY: the digit has a counter, and all lanes vote. The first warp barrier separates the reads of the
        // counters from the increments, and the second separates those from the next call's reads.
        unsafe {
            let peers = warp::match_byte(digit);
            let first = self.0.at(digit).load();
            sync_warp();
            self.0.at(digit).increment();
            sync_warp();
            first + warp::rank_in(peers)
        }
    }

    /// [`Self::take_slot`] with one atomic instead of votes, and so not stable. It is faster unless many lanes have the
    /// same digit.
    #[inline(always)]
    pub unsafe fn take_any_slot(self, digit: u32) -> u32 {
        // SAFETY: the digit has a counter, which only this warp's atomics touch.
        unsafe { self.0.at(digit).atomic_add(1) }
    }
}
