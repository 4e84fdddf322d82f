//! What the kernels of one round share.

use super::digit::{Scale, Splitters};
use crate::block::Route;
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_idx, sync_threads, thread_idx};
use crate::simt::{Address, Global, Shared};

/// The most digits. Every kernel of a round has at least this many threads in a block, one to look after each digit.
pub const FAN: u32 = 256;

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

impl Bucket {
    /// Reads only `low` and `high`, while another block may be writing the other fields.
    #[inline(always)]
    pub(super) unsafe fn codes(bucket: Global<Self>) -> (u128, u128) {
        // SAFETY: the caller's address is that of a bucket.
        unsafe { (bucket.cast().at(1).load(), bucket.cast().at(2).load()) }
    }
}

/// The buckets of a round: those that the last round made, or equal rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Buckets {
    /// The table, or null for rows.
    pub table: Global<Bucket>,
    /// The length of a row.
    pub row_len: u64,
}

impl Buckets {
    /// # Safety
    /// There is a bucket with this index.
    #[inline(always)]
    pub(super) unsafe fn get(&self, order: &impl RadixOrder, index: u32) -> Bucket {
        match self.table.is_null() {
            true => Bucket {
                start: u64::from(index) * self.row_len,
                len: self.row_len,
                low: 0,
                high: order.greatest_code().widen(),
            },
            // SAFETY: the caller's contract.
            false => unsafe { self.table.at(index.into()).load() },
        }
    }
}

/// How one bucket is split.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Split {
    /// The bucket.
    pub bucket: Bucket,
    /// The range of codes that the digits share evenly...
    pub range: [u128; 2],
    /// ...unless this is set, and splitters decide.
    pub by_splitters: u32,
    /// The number of digits. With one, the bucket is only copied.
    pub fan: u32,
    /// The bucket's chunks, each a block's work, start at this one.
    pub first_chunk: u32,
    /// Their number.
    pub chunks: u32,
}

/// One round: it turns each bucket into up to `stride` smaller ones.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Round {
    /// The arrays.
    pub route: Route,
    /// This round's number, from 0.
    pub stage: u32,
    /// The last round's number.
    pub last_stage: u32,
    /// What it splits.
    pub buckets: Buckets,
    /// What it makes: `stride` entries for each bucket, some of them empty.
    pub children: Global<Bucket>,
    /// At most [`FAN`].
    pub stride: u32,
    /// A bucket gets a digit for every so many items, up to the stride.
    pub child_len: u64,
    /// The length of all but a bucket's last chunk.
    pub chunk_len: u64,
    /// For each bucket.
    pub splits: Global<Split>,
    /// [`FAN`] codes for each bucket.
    pub splitters: Address,
    /// The number of chunks, which starts as zero.
    pub chunks: Global<u64>,
    /// The bucket of each chunk.
    pub owners: Global<u32>,
    /// For each bucket, `stride` rows with an entry for each of its chunks: first the digit's items in that chunk, and
    /// later in all chunks up to it.
    pub counts: Global<u64>,
}

/// The work of one block.
pub(super) struct Chunk {
    pub owner: u32,
    pub split: Split,
    /// Its index among the bucket's chunks.
    pub index: u32,
    pub start: u64,
    pub len: u64,
}

impl Round {
    /// The counts of one digit of a bucket.
    #[inline(always)]
    pub(super) fn row(&self, split: &Split, digit: u32) -> Global<u64> {
        self.counts.at(u64::from(split.first_chunk) * u64::from(self.stride) + u64::from(digit * split.chunks))
    }

    /// This block's chunk, if there are so many.
    ///
    /// # Safety
    /// The digits are chosen.
    #[inline(always)]
    pub(super) unsafe fn chunk(&self) -> Option<Chunk> {
        // SAFETY: every chunk below the count has an owner.
        unsafe {
            if u64::from(block_idx()) >= self.chunks.load() {
                return None;
            }
            let owner = self.owners.at(block_idx().into()).load();
            let split = self.splits.at(owner.into()).load();
            let index = block_idx() - split.first_chunk;
            let offset = u64::from(index) * self.chunk_len;
            Some(Chunk {
                owner,
                split,
                index,
                start: split.bucket.start + offset,
                len: self.chunk_len.min(split.bucket.len - offset),
            })
        }
    }

    /// Runs `work` with the bucket's digit function, after a barrier.
    ///
    /// # Safety
    /// The whole block calls this. `room` has [`FAN`] slots.
    #[inline(always)]
    pub(super) unsafe fn with_digits<B: Bits>(&self, chunk: &Chunk, room: Shared<B>, work: impl DigitWork<B>) {
        let Split { range: [low, high], by_splitters, fan, .. } = chunk.split;
        // SAFETY: the caller's contract. A bucket that goes by splitters has all of them written.
        unsafe {
            if by_splitters != 0 && thread_idx() < FAN {
                let splitters = self.splitters.cast::<B>().at(u64::from(chunk.owner) * u64::from(FAN));
                room.at(Splitters::<B>::slot(thread_idx())).store(splitters.near(thread_idx()).load());
            }
            sync_threads();
            if by_splitters != 0 {
                work.run(|code| Splitters(room).of(code));
            } else {
                let scale = Scale::new(B::truncate(low), B::truncate(high), fan);
                work.run(|code| scale.of(code));
            }
        }
    }
}

/// Work that is compiled once for each kind of digit.
pub(super) trait DigitWork<B> {
    /// # Safety
    /// The whole block calls this.
    unsafe fn run(self, digit: impl Fn(B) -> u32 + Copy);
}
