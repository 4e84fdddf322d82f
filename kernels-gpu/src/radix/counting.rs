//! The counting sort, for keys of 8 or 16 bits without values, where keys that tie have identical bits. No key is
//! moved: one read makes a histogram of the codes, and one write repeats each key as often as it was counted.
//!
//! ```text
//! input                      2 0 3 2 0 2
//! histogram of 0, 1, 2, 3    2 0 3 1        CountCodes
//! inclusive prefix sum       2 2 5 6        where each code's copies end
//! output                     0 0 2 2 2 3    RepeatKeys searches the sums for each position's code
//! ```
//!
//! The prefix sum has two levels. For 16 bits, [`SumCounts`] sums the codes that have the same top byte. Each block of
//! [`RepeatKeys`] then sums over the 256 top bytes.

use super::FAN;
use crate::access::{Arguments, Uses};
use crate::block::{Length, exclusive_sum};
use crate::entry::KernelBody;
use crate::group::warp_partition_point;
use crate::order::{Bits, DeviceOrder, Narrow, RadixOrder};
use crate::shared_array;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Address, Global, Shared, Vector, opaque};
use crate::thread::partition_point;

/// The vectors of 16 bytes that a thread loads at once.
const BATCH: usize = 4;

/// The arguments that [`CountCodes`] and [`RepeatKeys`] have in common.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KeyHistogram {
    /// The keys to count, or where to write them.
    pub keys: Address,
    /// Their number.
    pub len: Length,
    /// For each code: zero at first, and then its number of keys. After [`SumCounts`], that includes the keys of lower
    /// codes with the same top byte.
    pub counts: Global<u64>,
}

/// How an array divides into aligned vectors, and loose keys before and after them.
#[derive(Clone, Copy)]
struct Vectors {
    len: u64,
    /// The keys before the first vector.
    head: u64,
    /// The number of whole vectors.
    count: u64,
}

impl Vectors {
    #[inline(always)]
    fn of<B>(keys: Address, len: u64) -> Self {
        let head = (keys.get().wrapping_neg() % 16 / size_of::<B>() as u64).min(len);
        Self { len, head, count: (len - head) / per_vector::<B>() }
    }

    /// The position of this thread's loose key, if it has one. There are fewer than 32, and a block's first threads get
    /// one each.
    #[inline(always)]
    fn loose_key<B>(self) -> Option<u64> {
        let index = u64::from(thread_idx());
        Some(if index < self.head { index } else { index + self.count * per_vector::<B>() })
            .filter(|&index| index < self.len)
    }
}

#[inline(always)]
const fn per_vector<B>() -> u64 {
    (16 / size_of::<B>()) as u64
}

/// Makes the histogram. Counters for all values may not fit shared memory, so the values are cut into *slices*, and a
/// block has a word of shared memory for each value in one slice. Each slice has the same number of blocks, which read
/// the whole array between them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountCodes {
    /// The keys and the counts.
    pub histogram: KeyHistogram,
    /// A slice has two to this power values.
    pub slice_log: u32,
}

impl Arguments for CountCodes {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.histogram.keys).reads(&mut self.histogram.len).updates(&mut self.histogram.counts);
    }
}

impl<B: Bits> KernelBody<Narrow<B>, ()> for CountCodes {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, order: &Narrow<B>) {
        let slices_log = B::BITS - self.slice_log;
        let part = block_idx() >> slices_log;
        let first_value = (block_idx() - (part << slices_log)) << self.slice_log;
        let slice = Slice { first_value, len: 1 << self.slice_log, counters: Shared::start() };
        // SAFETY: all threads of the block reach both barriers, which separate the counting from the zeroing and the
        // reading of the counters. Every code has a global count, which only atomics touch.
        unsafe {
            slice.for_each_counter(|_, counter| counter.store(0));
            sync_threads();

            self.count_part::<B>(slice, part, grid_dim() >> slices_log);
            sync_threads();

            slice.for_each_counter(|value, counter| {
                let code = order.code(&order.encode(B::truncate(value.into())));
                let count = counter.load();
                if count > 0 {
                    self.histogram.counts.near(code).atomic_add(count.into());
                }
            });
        }
    }
}

/// For codes of 16 bits, takes the inclusive prefix sum of the counts within each top byte. Each top byte has a block
/// of [`FAN`] threads, with [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SumCounts {
    /// [`KeyHistogram::counts`].
    pub counts: Global<u64>,
}

impl SumCounts {
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = WARP * size_of::<u64>() as u32;
}

impl Arguments for SumCounts {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.updates(&mut self.counts);
    }
}

impl KernelBody<(), ()> for SumCounts {
    const REGISTERS: u32 = 32;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let entry = self.counts.near(block_idx() * FAN + thread_idx());
        // SAFETY: all threads of the block take part, and the grid has one thread for each of the 2^16 counts.
        unsafe {
            let count = entry.load();
            entry.store(exclusive_sum(count, Shared::start()) + count);
        }
    }
}

/// The values that a block counts.
#[derive(Clone, Copy)]
struct Slice {
    first_value: u32,
    len: u32,
    /// All of the block's shared memory. Its address is kept, or every count would work it out again.
    counters: Shared<u32>,
}

impl Slice {
    /// Calls `visit` with each of the slice's values that falls to this thread, and its counter.
    #[inline(always)]
    fn for_each_counter(self, visit: impl Fn(u32, Shared<u32>)) {
        for index in (thread_idx()..self.len).step_by(block_dim().max(1) as usize) {
            visit(self.first_value + index, self.counters.at(index));
        }
    }

    /// Counts a `value` of type `B`, if it is in the slice. Bytes have only one slice.
    #[inline(always)]
    unsafe fn count<B: Bits>(self, value: u32) {
        // A slice is an aligned power of two, so the XOR is the offset in it, or too large for a value outside it.
        let index = if B::BITS == 8 { value } else { value ^ self.first_value };
        if B::BITS == 8 || index < self.len {
            // SAFETY: the counter is in the slice, and the caller's barrier follows its zeroing.
            unsafe { self.counters.at(index).increment() };
        }
    }
}

impl CountCodes {
    /// Counts one of this many `parts` of the array.
    #[inline(always)]
    unsafe fn count_part<B: Bits>(&self, slice: Slice, part: u32, parts: u32) {
        let keys = self.histogram.keys.cast::<B>();
        let step = u64::from(block_dim());
        // SAFETY: loose keys lie below the length, and the index of an aligned vector is clamped to the last one. The
        // caller's barrier follows the zeroing of the counters.
        unsafe {
            let layout = Vectors::of::<B>(self.histogram.keys, self.histogram.len.get_or_report());
            if let Some(index) = layout.loose_key::<B>().filter(|_| part == 0) {
                slice.count::<B>(keys.at(index).load().widen() as u32);
            }
            let vectors = keys.at(layout.head).cast::<Vector>();
            let mut first = u64::from(part) * step * BATCH as u64 + u64::from(thread_idx());
            while first < layout.count {
                let loaded: [Vector; BATCH] = core::array::from_fn(|index| {
                    vectors.at((first + index as u64 * step).min(layout.count - 1)).load()
                });
                for index in 0..BATCH {
                    if first + index as u64 * step < layout.count {
                        for bit in (0..128 / B::BITS).map(|key| key * B::BITS) {
                            slice.count::<B>(loaded[index].0[bit as usize / 32] >> (bit % 32) & B::MAX.widen() as u32);
                        }
                    }
                }
                first += u64::from(parts) * step * BATCH as u64;
            }
        }
    }
}

/// The shared memory of [`RepeatKeys`].
#[repr(C)]
struct SharedLayout {
    /// For each top byte, the number of keys whose codes have a lower one.
    below: [u64; RepeatKeys::THREADS as usize],
    room_for_sum: [u64; WARP as usize],
}

/// Writes each key as often as it was counted. A block has [`Self::THREADS`] threads and [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RepeatKeys {
    /// The output and the counts.
    pub histogram: KeyHistogram,
    /// The vectors of 16 bytes that a block writes.
    pub block_len: u32,
}

impl Arguments for RepeatKeys {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.histogram.counts).reads(&mut self.histogram.len).writes(&mut self.histogram.keys);
    }
}

impl RepeatKeys {
    /// One for each top byte.
    pub const THREADS: u32 = 256;
    /// Shared memory for a block.
    pub const SHARED_BYTES: u32 = size_of::<SharedLayout>() as u32;
}

impl<B: Bits> KernelBody<Narrow<B>, ()> for RepeatKeys {
    const REGISTERS: u32 = 40;

    #[inline(always)]
    unsafe fn run(&self, order: &Narrow<B>) {
        let keys = self.histogram.keys.cast::<B>();
        // SAFETY: no kernel of a sort writes the length. Control flow is uniform across the block, and the barrier
        // separates the prefix sum from its use. Each position below the length has one writer.
        unsafe {
            let layout = Vectors::of::<B>(self.histogram.keys, self.histogram.len.get());
            let first = u64::from(block_idx()) * u64::from(self.block_len);
            if block_idx() > 0 && first >= layout.count {
                return;
            }
            self.sum_top_bytes::<B>();
            sync_threads();

            if let Some(position) = layout.loose_key::<B>().filter(|_| block_idx() == 0) {
                let code = self.code_at::<B>(0, order.greatest_code(), position);
                keys.at(position).store(order.decode(order.key_of(code)));
            }
            self.write_vectors(order, layout.head, first, layout.count.min(first + u64::from(self.block_len)));
        }
    }
}

impl RepeatKeys {
    /// Fills [`SharedLayout::below`]. All threads of the block call this, and it contains one barrier.
    #[inline(always)]
    unsafe fn sum_top_bytes<B: Bits>(&self) {
        let last_code = ((thread_idx() + 1) << (B::BITS - 8)) - 1;
        // SAFETY: the block has one thread for each top byte. The count of that byte's last code is its total.
        unsafe {
            let with_top_byte = self.histogram.counts.near(last_code).load();
            let below = exclusive_sum(with_top_byte, shared_array!(SharedLayout, room_for_sum));
            shared_array!(SharedLayout, below).at(thread_idx()).store(below);
        }
    }

    /// The position after the last key with this `code`.
    #[inline(always)]
    unsafe fn end_of<B: Bits>(&self, code: u32) -> u64 {
        // SAFETY: the code has at most `B::BITS` bits, so both entries exist, and a barrier follows `sum_top_bytes`.
        unsafe {
            shared_array!(SharedLayout, below).at(code >> (B::BITS - 8)).load()
                + self.histogram.counts.near(code).load()
        }
    }

    /// The code of the key at this `position`, which is known to be in `low..=high`.
    #[inline(always)]
    unsafe fn code_at<B: Bits>(&self, low: u32, high: u32, position: u64) -> u32 {
        // SAFETY: the search stays below `high`.
        partition_point(low, high, |code| unsafe { self.end_of::<B>(code) } <= position)
    }

    /// Writes the vectors `first..end`, which count from the position `head`. All threads of the block call this.
    #[inline(always)]
    unsafe fn write_vectors<B: Bits>(&self, order: &Narrow<B>, head: u64, first: u64, end: u64) {
        let position_of = |vector| head + vector * per_vector::<B>();
        let key_of = |code: u32| order.decode(order.key_of(code)).widen();
        // SAFETY: the greatest code ends where the array does, so no search passes it. All lanes of a warp take part in
        // the first two searches. Each vector is aligned, lies in the array, and has one thread.
        unsafe {
            let end_of = |code| self.end_of::<B>(code);
            let first_code = |vector| {
                let is_before = |code| end_of(code as u32) <= position_of(vector);
                warp_partition_point(0, order.greatest_code().into(), is_before) as u32
            };
            let mut code = first_code(first);
            let high = first_code(end);
            // Moves on to the code at `position`. It is mostly this one or the next.
            let mut advance = |position: u64| {
                if end_of(code) <= position {
                    code = if end_of(code + 1) > position {
                        code + 1
                    } else {
                        self.code_at::<B>(code + 2, high, position)
                    };
                }
                code
            };

            let mut vector = first + u64::from(thread_idx());
            while vector < end {
                let position = position_of(vector);
                let code = advance(position);
                // The factor has a 1 at the start of each key, such as 0x0101..01, so the product repeats the key.
                let mut bits = key_of(code) * (u128::MAX / B::MAX.widen());
                // If the code changes within the vector, shift its keys in from the top, one by one.
                if end_of(code) < position + per_vector::<B>() {
                    for offset in 0..opaque(per_vector::<B>() as u32) {
                        bits = bits >> B::BITS | key_of(advance(position + u64::from(offset))) << (128 - B::BITS);
                    }
                }
                self.histogram.keys.cast::<B>().at(position).cast().store(bits);
                vector += u64::from(block_dim());
            }
        }
    }
}
