//! The histogram of one pass of a [radix select](super::bracket): a window of values, its bins, and the search for the
//! bin that contains a rank.

use crate::order::Bits;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, Summand, WARP, lane_id, warp_id};
use crate::simt::{Global, Shared, pin};

/// The most bins of a histogram. Blocks of fewer than 256 threads have fewer.
pub const MOST_BINS: u32 = 2048;

/// Each of the block's first threads owns this many consecutive bins, which it clears, reads and scans.
pub const BINS_PER_THREAD: usize = 8;

/// One thread's bins.
pub type Counts<T> = [T; BINS_PER_THREAD];

/// What a bin holds: a count (`u32`), or in a top-p a sum of weights (`u64`).
pub trait Amount: Summand + Ord {
    /// Adds it atomically to a `sum` that is in bounds, and that only atomics touch meanwhile.
    unsafe fn add_to(self, sum: Global<Self>);
    /// The same in shared memory.
    unsafe fn add_in_block(self, sum: Shared<Self>);
}

impl Amount for u32 {
    #[inline(always)]
    unsafe fn add_to(self, sum: Global<Self>) {
        // SAFETY: the caller's `sum` is in bounds, and concurrent accesses to it are all atomic.
        unsafe { sum.add(self) }
    }

    #[inline(always)]
    unsafe fn add_in_block(self, sum: Shared<Self>) {
        // SAFETY: the caller's `sum` is in bounds, and only atomics touch it until the next barrier.
        unsafe { sum.atomic_add(self) };
    }
}

impl Amount for u64 {
    #[inline(always)]
    unsafe fn add_to(self, sum: Global<Self>) {
        // SAFETY: the caller's `sum` is in bounds, and concurrent accesses to it are all atomic.
        unsafe { sum.atomic_add(self) };
    }

    #[inline(always)]
    unsafe fn add_in_block(self, sum: Shared<Self>) {
        // Two 32-bit atomics, with the carry added by hand, are much faster in shared memory than one of 64 bits.
        // SAFETY: both words lie in the caller's `sum`, and only atomics touch them until the next barrier.
        unsafe {
            let before = sum.cast::<u32>().atomic_add(self as u32);
            sum.cast::<u32>().at(1).atomic_add(((self + u64::from(before)) >> 32) as u32);
        }
    }
}

#[inline(always)]
pub fn sum_of<T: Amount>(counts: &Counts<T>) -> T {
    (0..BINS_PER_THREAD).fold(T::default(), |sum, bin| sum + counts[bin])
}

/// The number of bins for a block of whole warps: a power of two.
#[inline(always)]
pub const fn bins_for(threads: u32) -> u32 {
    let bins = (BINS_PER_THREAD as u32) << (threads | WARP).ilog2();
    if bins < MOST_BINS { bins } else { MOST_BINS }
}

/// Whether this thread owns any bins. It is uniform across each warp.
#[inline(always)]
pub fn has_bins() -> bool {
    thread_idx() < bins_for(block_dim()) / BINS_PER_THREAD as u32
}

/// The values `low..=high`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Window<B> {
    pub low: B,
    pub high: B,
}

impl<B: Bits> Window<B> {
    /// Only this value.
    #[inline(always)]
    pub fn of(value: B) -> Self {
        Self { low: value, high: value }
    }

    #[inline(always)]
    pub fn span(self) -> B {
        self.high.wrapping_sub(self.low)
    }

    #[inline(always)]
    pub fn contains(self, value: B) -> bool {
        value.wrapping_sub(self.low) <= self.span()
    }

    /// The base-2 logarithm of a bin's width: the least with which the block's bins cover the window.
    #[inline(always)]
    pub fn shift(self) -> u32 {
        (B::BITS - self.span().leading_zeros()).saturating_sub(bins_for(block_dim()).trailing_zeros())
    }

    /// The bin of a value that the window contains.
    #[inline(always)]
    pub fn bin(self, value: B, shift: u32) -> u32 {
        (value.wrapping_sub(self.low) >> shift).widen() as u32
    }

    /// The window of one `bin`, which must start inside this window.
    #[inline(always)]
    pub fn of_bin(self, bin: u32) -> Self {
        let first = B::truncate(bin.into()) << self.shift();
        let last = (first | !(B::MAX << self.shift())).min(self.span());
        Self { low: self.low.wrapping_add(first), high: self.low.wrapping_add(last) }
    }

    /// The smallest window that contains both.
    #[inline(always)]
    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The values that both contain. The two must overlap.
    #[inline(always)]
    pub fn intersection(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// The identity of [`Self::hull`].
    pub const EMPTY: Self = Self { low: B::MAX, high: B::ZERO };
}

/// A block's bins in shared memory.
///
/// # Safety
/// For every method: the pointer has [`bins_for`] words, and a barrier separates counting from clearing and from
/// taking.
#[derive(Clone, Copy)]
pub struct Bins(pub Shared<u32>);

impl Bins {
    #[inline(always)]
    pub unsafe fn clear(self) {
        if has_bins() {
            // SAFETY: a thread writes only the bins that it owns, and the caller's barrier separates this from any
            // counting.
            unsafe { self.0.cast().at(thread_idx()).store([0u32; BINS_PER_THREAD]) };
        }
    }

    /// Counts the value, if the window contains it.
    #[inline(always)]
    pub unsafe fn count<B: Bits>(self, window: Window<B>, shift: u32, value: B) {
        if window.contains(value) {
            // SAFETY: a value in the window has a bin, which only atomics touch until the next barrier.
            unsafe { self.0.at(window.bin(value, shift)).increment() };
        }
    }

    /// Counts the value. One that lies outside the window counts as the window's nearer end.
    #[inline(always)]
    pub unsafe fn count_clamped<B: Bits>(self, window: Window<B>, shift: u32, value: B) {
        let distance = value.max(window.low).wrapping_sub(window.low).min(window.span());
        // SAFETY: any distance in the window has a bin, which only atomics touch until the next barrier.
        unsafe { self.0.at((distance >> shift).widen() as u32).increment() };
    }

    /// Returns the counts of the bins that this thread owns, and clears those bins.
    #[inline(always)]
    pub unsafe fn take(self) -> Counts<u32> {
        // SAFETY: a barrier follows the counting, and the thread reads and clears only its own bins.
        unsafe {
            let counts = if has_bins() { pin(self.0.cast().at(thread_idx()).load()) } else { [0; _] };
            self.clear();
            counts
        }
    }
}

/// The bin that contains a rank.
#[derive(Clone, Copy)]
pub struct Found<T> {
    /// Its index, or [`Self::PAST`] if the rank lies past all bins.
    pub bin: u32,
    /// The total of everything before the bin, including what lies below the window.
    pub below: T,
    /// The bin's own total.
    pub within: T,
    /// In a cluster, the totals that the blocks before this one have in the earlier bins, and in this bin.
    pub earlier: [T; 2],
}

impl<T: Amount> Found<T> {
    pub const PAST: u32 = u32::MAX;

    /// Stores it in a [`FindRoom`], from which all threads load it after the next barrier.
    #[inline(always)]
    unsafe fn store(self, room: Shared<u64>) {
        // SAFETY: these slots lie in the `FindRoom`, after the warps' sums. One thread calls this, and the barrier in
        // `start_of` separates it from the previous `load`.
        unsafe {
            room.at(WARP).cast().store([self.below, self.within]);
            room.at(WARP + 2).cast().store(self.bin);
        }
    }

    #[inline(always)]
    unsafe fn load(room: Shared<u64>) -> Self {
        // SAFETY: these slots lie in the `FindRoom`, and the barrier in `find_bin` separates this from `store`.
        unsafe {
            let [below, within]: [T; 2] = room.at(WARP).cast().load();
            Self { bin: room.at(WARP + 2).cast().load(), below, within, earlier: [T::default(); 2] }
        }
    }
}

/// Shared memory for [`find_bin`]: a sum for each warp, and then the result.
pub type FindRoom = [u64; WARP as usize + 4];

/// An exclusive prefix sum over the histogram: in a thread that owns bins, the total of all bins before them. It
/// contains a barrier.
///
/// # Safety
/// All threads of the block call this, each with its own `counts`. A barrier separates it from the previous use of the
/// `room`.
#[inline(always)]
pub unsafe fn start_of<T: Amount>(counts: &Counts<T>, room: Shared<u64>) -> T {
    let (sums, total) = (room.cast::<T>(), sum_of(counts));
    let mut start = T::default();
    // SAFETY: `has_bins` is uniform across a warp, so all lanes take part in its sums. Each warp writes its own slot
    // before the barrier, and reads the slots of earlier warps after it.
    unsafe {
        if has_bins() {
            start = warp::inclusive_sum(total) - total;
            if lane_id() == WARP - 1 {
                sums.at(warp_id()).store(start + total);
            }
        }
        sync_threads();
        if has_bins() {
            start = start + warp::sum(if lane_id() < warp_id() { sums.at(lane_id()).load() } else { T::default() });
        }
    }
    start
}

/// Finds the bin that contains `rank`, which counts from 0. `below` is the total below the window, and is at most
/// `rank`. It contains two barriers.
///
/// # Safety
/// As for [`start_of`].
#[inline(always)]
pub unsafe fn find_bin<T: Amount>(counts: &Counts<T>, below: T, rank: T, room: Shared<u64>) -> Found<T> {
    // SAFETY: all threads of the block call this. Exactly one has the rank in its bins, or is the last and finds it
    // past them. That thread stores the result between the two barriers.
    unsafe {
        let (start, total) = (below + start_of(counts, room), sum_of(counts));
        let is_last = thread_idx() == bins_for(block_dim()) / BINS_PER_THREAD as u32 - 1;
        let has_it = has_bins() & (start <= rank) & ((rank < start + total) | is_last);
        if has_it {
            let earlier = [T::default(); 2];
            let mut found = Found { bin: Found::<T>::PAST, below: start + total, within: T::default(), earlier };
            let mut end = start + total;
            for bin in (0..BINS_PER_THREAD).rev() {
                if rank < end {
                    let first_bin = thread_idx() * BINS_PER_THREAD as u32;
                    found =
                        Found { bin: first_bin + bin as u32, below: end - counts[bin], within: counts[bin], earlier };
                }
                end = end - counts[bin];
            }
            found.store(room);
        }
        sync_threads();
        Found::load(room)
    }
}

/// The square root, or up to 7% more.
#[inline(always)]
pub fn rough_root(value: f32) -> f32 {
    // Halving the bits halves the exponent.
    f32::from_bits(value.to_bits() / 2 + 1f32.to_bits() / 2)
}
