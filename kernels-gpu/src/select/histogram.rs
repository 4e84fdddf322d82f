//! The histogram of one pass of a radix selection: a window of values, its bins, and the search for the bin with some rank.

use crate::order::Bits;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, Summand, WARP, lane_id, warp_id};
use crate::simt::{Global, Shared, pin};

pub const MOST_BINS: u32 = 2048;

/// The first threads each look after this many bins.
pub const BINS_PER_THREAD: usize = 8;

/// One thread's bins.
pub type Counts<T> = [T; BINS_PER_THREAD];

/// A count, or a sum of weights.
pub trait Amount: Summand + Ord {
    /// Adds it to a `sum` that is live, and that only atomics touch meanwhile.
    unsafe fn add_to(self, sum: Global<Self>);
    /// The same in shared memory.
    unsafe fn add_in_block(self, sum: Shared<Self>);
}

impl Amount for u32 {
    #[inline(always)]
    unsafe fn add_to(self, sum: Global<Self>) {
        // SAFETY: the caller's contract.
        unsafe { sum.add(self) }
    }

    #[inline(always)]
    unsafe fn add_in_block(self, sum: Shared<Self>) {
        // SAFETY: the caller's contract.
        unsafe { sum.atomic_add(self) };
    }
}

impl Amount for u64 {
    #[inline(always)]
    unsafe fn add_to(self, sum: Global<Self>) {
        // SAFETY: the caller's contract.
        unsafe { sum.atomic_add(self) };
    }

    #[inline(always)]
    unsafe fn add_in_block(self, sum: Shared<Self>) {
        // SAFETY: the caller's contract covers both words. Shared memory adds those much sooner than a whole sum.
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

    /// A bin is two to this power wide.
    #[inline(always)]
    pub fn shift(self) -> u32 {
        (B::BITS - self.span().leading_zeros()).saturating_sub(bins_for(block_dim()).trailing_zeros())
    }

    /// The bin of a value that the window contains.
    #[inline(always)]
    pub fn bin(self, value: B, shift: u32) -> u32 {
        (value.wrapping_sub(self.low) >> shift).widen() as u32
    }

    /// The values of a bin that has some.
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

    /// The values that both contain. There are some.
    #[inline(always)]
    pub fn intersection(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    /// Contains nothing, as far as [`Self::hull`] goes.
    pub const EMPTY: Self = Self { low: B::MAX, high: B::ZERO };
}

/// A block's bins in shared memory.
///
/// # Safety
/// For every method: barriers part the counting from the clearing and the taking.
#[derive(Clone, Copy)]
pub struct Bins(pub Shared<u32>);

impl Bins {
    #[inline(always)]
    pub unsafe fn clear(self) {
        if has_bins() {
            // SAFETY: a thread that has bins writes only its own, and a barrier follows before any counting.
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

    /// Counts the value. The bins at the window's ends take all that lie beyond it.
    #[inline(always)]
    pub unsafe fn count_clamped<B: Bits>(self, window: Window<B>, shift: u32, value: B) {
        let distance = value.max(window.low).wrapping_sub(window.low).min(window.span());
        // SAFETY: any distance in the window has a bin, which only atomics touch until the next barrier.
        unsafe { self.0.at((distance >> shift).widen() as u32).increment() };
    }

    /// The thread's own counts, which it clears.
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

/// The bin that holds a rank.
#[derive(Clone, Copy)]
pub struct Found<T> {
    /// [`Self::PAST`] if the rank lies past all of them.
    pub bin: u32,
    /// What lies before it.
    pub below: T,
    /// What lies in it.
    pub within: T,
    /// In a cluster, what the earlier blocks have in the bins before it, and in it.
    pub earlier: [T; 2],
}

impl<T: Amount> Found<T> {
    pub const PAST: u32 = u32::MAX;

    /// Leaves it in a [`FindRoom`], for after the next barrier.
    #[inline(always)]
    unsafe fn store(self, room: Shared<u64>) {
        // SAFETY: the caller's barrier follows the last reading, and it is the only writer.
        unsafe {
            room.at(WARP).cast().store([self.below, self.within]);
            room.at(WARP + 2).cast().store(self.bin);
        }
    }

    #[inline(always)]
    unsafe fn load(room: Shared<u64>) -> Self {
        // SAFETY: the caller's barrier follows the storing.
        unsafe {
            let [below, within]: [T; 2] = room.at(WARP).cast().load();
            Self { bin: room.at(WARP + 2).cast().load(), below, within, earlier: [T::default(); 2] }
        }
    }
}

/// Shared memory for [`find_bin`].
pub type FindRoom = [u64; WARP as usize + 4];

/// In a thread that has bins, the sum of all bins before its own. It holds a barrier.
///
/// # Safety
/// The whole block calls this, each thread with its own `counts`. A barrier follows the last use of the `room`.
#[inline(always)]
pub unsafe fn start_of<T: Amount>(counts: &Counts<T>, room: Shared<u64>) -> T {
    let (sums, total) = (room.cast::<T>(), sum_of(counts));
    let mut start = T::default();
    // SAFETY: whole warps have bins. Each writes its own sum before the barrier, and reads those of earlier warps after it.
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

/// Finds the bin that holds `rank`, from 0, given what lies `below` the window, which is at most that. It holds two
/// barriers.
///
/// # Safety
/// As for [`start_of`].
#[inline(always)]
pub unsafe fn find_bin<T: Amount>(counts: &Counts<T>, below: T, rank: T, room: Shared<u64>) -> Found<T> {
    // SAFETY: the whole block is here. Exactly one thread has the answer, and barriers surround its writing.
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
