//! Sorts keys of 8 or 16 bits by counting, where ties are the same bits and nothing follows the keys.

use crate::block::{Length, exclusive_sum};
use crate::entry::Run;
use crate::group::warp_partition_point;
use crate::order::{Bits, KeyOrder, Narrow, RadixOrder};
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Address, Global, Shared, opaque};
use crate::thread::partition_point;

/// Sixteen bytes of keys.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Vector([u32; 4]);

/// Vectors that a thread has in flight.
const BATCH: usize = 4;

/// What the two kernels share.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Tally {
    /// The keys to count, or where to write them.
    pub keys: Address,
    /// Their number.
    pub len: Length,
    /// For each code: first zero, then its number of keys, and then that of all codes up to it that share its top byte.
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

    /// This thread's key among those outside every vector, if it is one of a block's first 32.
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

/// Counts the keys. A block has a word of shared memory for each value in one slice of all values, and each slice has
/// the same number of blocks, which all read the whole array between them.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TallyKeys {
    /// The keys and the counts.
    pub tally: Tally,
    /// A slice has two to this power values.
    pub slice_log: u32,
}

impl<B: Bits> Run<Narrow<B>, ()> for TallyKeys {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, order: &Narrow<B>) {
        let (tally, counters, slice_len) = (&self.tally, Shared::<u32>::new(0), 1 << self.slice_log);
        let slices_log = B::BITS - self.slice_log;
        let (part, parts) = (block_idx() >> slices_log, grid_dim() >> slices_log);
        let first_value = (block_idx() - (part << slices_log)) << self.slice_log;
        let for_each_counter =
            |visit: &dyn Fn(u32)| (thread_idx()..slice_len).step_by(block_dim().max(1) as usize).for_each(visit);
        // SAFETY: every read is inside the array, and every counter inside the slice. Barriers part the counting from
        // the zeroing and reading of the counters.
        unsafe {
            let count = |value: u32| {
                if B::BITS == 8 || value ^ first_value < slice_len {
                    counters.at(if B::BITS == 8 { value } else { value ^ first_value }).increment();
                }
            };
            for_each_counter(&|index| counters.at(index).store(0));
            sync_threads();

            let layout = Vectors::of::<B>(tally.keys, tally.len.get_or_report());
            let Vectors { head, count: vectors, .. } = layout;
            if let Some(index) = layout.loose_key::<B>().filter(|_| part == 0) {
                count(tally.keys.cast::<B>().at(index).load().widen() as u32);
            }
            let (keys, step) = (tally.keys.cast::<B>().at(head).cast::<Vector>(), u64::from(block_dim()));
            let mut first = u64::from(part) * step * BATCH as u64 + u64::from(thread_idx());
            while first < vectors {
                let loaded: [Vector; BATCH] =
                    core::array::from_fn(|index| keys.at((first + index as u64 * step).min(vectors - 1)).load());
                for index in 0..BATCH {
                    if first + index as u64 * step < vectors {
                        for bit in (0..128 / B::BITS).map(|key| key * B::BITS) {
                            count(loaded[index].0[bit as usize / 32] >> (bit % 32) & B::MAX.widen() as u32);
                        }
                    }
                }
                first += u64::from(parts) * step * BATCH as u64;
            }
            sync_threads();

            for_each_counter(&|index| {
                let (code, count) =
                    (order.code(&order.encode(B::truncate((first_value + index).into()))), counters.at(index).load());
                if count > 0 {
                    tally.counts.near(code).atomic_add(count.into());
                }
            });
        }
    }
}

/// Writes each key as often as it was counted. A block has [`Self::THREADS`] threads and [`Self::SHARED_BYTES`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RepeatKeys {
    /// The output and the counts.
    pub tally: Tally,
    /// The vectors of 16 bytes that a block writes.
    pub block_len: u32,
}

impl RepeatKeys {
    /// One for each top byte.
    pub const THREADS: u32 = 256;
    /// The keys below each top byte, and room for their sum.
    pub const SHARED_BYTES: u32 = 8 * (Self::THREADS + WARP);
}

impl<B: Bits> Run<Narrow<B>, ()> for RepeatKeys {
    const REGISTERS: u32 = 40;

    #[inline(always)]
    unsafe fn run(&self, order: &Narrow<B>) {
        let tally = &self.tally;
        let low_bits = B::BITS - 8;
        // SAFETY: no kernel of a sort writes the count.
        let layout = Vectors::of::<B>(tally.keys, unsafe { tally.len.get() });
        let Vectors { head, count: vectors, .. } = layout;
        if block_idx() > 0 && u64::from(block_idx()) * u64::from(self.block_len) >= vectors {
            return;
        }
        let (keys, last_code, below) = (tally.keys.cast::<B>(), order.greatest_code(), Shared::<u64>::new(0));
        // SAFETY: the counts are summed, so the last code ends with the array. The barrier follows the writing of
        // `below`. Each key has one writer, and the warps search as one.
        unsafe {
            let with_top_byte = tally.counts.near(((thread_idx() + 1) << low_bits) - 1).load();
            below.at(thread_idx()).store(exclusive_sum(with_top_byte, below.at(Self::THREADS)));
            sync_threads();

            let end_of = |code: u32| below.at(code >> low_bits).load() + tally.counts.near(code).load();
            let code_at =
                |low: u32, high: u32, position: u64| partition_point(low, high, |code| end_of(code) <= position);
            let key_of = |code: u32| order.decode(order.key_of(code));
            if let Some(position) = layout.loose_key::<B>().filter(|_| block_idx() == 0) {
                keys.at(position).store(key_of(code_at(0, last_code, position)));
            }

            let (first, position_of) =
                (u64::from(block_idx()) * u64::from(self.block_len), |vector| head + vector * per_vector::<B>());
            let end = vectors.min(first + u64::from(self.block_len));
            let bound = |vector| {
                warp_partition_point(0, last_code.into(), |code| end_of(code as u32) <= position_of(vector)) as u32
            };
            let (mut code, high, mut vector) = (bound(first), bound(end), first + u64::from(thread_idx()));
            // Moves on to the code at `position`. It is mostly this one or the next.
            let mut advance = |position: u64| {
                if end_of(code) <= position {
                    code = if end_of(code + 1) > position { code + 1 } else { code_at(code + 2, high, position) };
                }
                code
            };
            while vector < end {
                let position = position_of(vector);
                let code = advance(position);
                let mut bits = key_of(code).widen() * (u128::MAX / B::MAX.widen());
                if end_of(code) < position + per_vector::<B>() {
                    for offset in 0..opaque(per_vector::<B>() as u32) {
                        bits =
                            bits >> B::BITS | key_of(advance(position + u64::from(offset))).widen() << (128 - B::BITS);
                    }
                }
                keys.at(position).cast().store(bits);
                vector += u64::from(block_dim());
            }
        }
    }
}
