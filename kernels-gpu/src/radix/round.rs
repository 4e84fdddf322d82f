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

/// The buckets of a round: those that the last round made, or the whole array.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Buckets {
    /// The table, or null for the whole array.
    pub table: Global<Bucket>,
    /// The length of the array.
    pub len: u64,
}

impl Buckets {
    /// # Safety
    /// There is a bucket with this index.
    #[inline(always)]
    pub(super) unsafe fn get(&self, order: &impl RadixOrder, index: u32) -> Bucket {
        match self.table.is_null() {
            true => Bucket { start: 0, len: self.len, low: 0, high: order.greatest_code().widen() },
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
    /// The bucket's sections start at this one of the round's.
    pub first_section: u32,
    /// Their number.
    pub sections: u32,
    /// The blocks that share them start at this one.
    pub first_block: u32,
    /// Their number.
    pub blocks: u32,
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
    /// Digits are counted for each section of this many items.
    pub section_len: u32,
    /// The most sections that a block takes.
    pub sections_per_block: u32,
    /// The size of an entry of `counts`: 4 or 8.
    pub count_bytes: u32,
    /// For each bucket.
    pub splits: Global<Split>,
    /// [`FAN`] codes for each bucket.
    pub splitters: Address,
    /// The number of sections in the high word and of blocks in the low one. It starts as zero.
    pub totals: Global<u64>,
    /// The bucket of each block.
    pub owners: Global<u32>,
    /// For each bucket, `stride` rows with an entry for each of its sections: first the digit's items in that section,
    /// and later in all sections up to it.
    pub counts: Address,
}

/// The work of one block. A bucket's blocks take its sections in turn, so that those which run together write next to
/// each other. With a long stretch for each block, memory would see only short, scattered writes.
pub(super) struct Share {
    pub owner: u32,
    pub split: Split,
    /// The first of the block's sections.
    pub first: u32,
}

impl Share {
    /// Calls `visit` with the index, start and length of each of the block's sections.
    #[inline(always)]
    pub fn for_each_section(&self, round: &Round, mut visit: impl FnMut(u32, u64, u32)) {
        let mut section = self.first;
        while section < self.split.sections {
            let offset = u64::from(section) * u64::from(round.section_len);
            visit(
                section,
                self.split.bucket.start + offset,
                (self.split.bucket.len - offset).min(round.section_len.into()) as u32,
            );
            section += self.split.blocks;
        }
    }
}

impl Round {
    /// Where the counts of one digit of a bucket start.
    #[inline(always)]
    pub(super) fn row(&self, split: &Split, digit: u32) -> Address {
        let entry =
            u64::from(split.first_section) * u64::from(self.stride) + u64::from(digit) * u64::from(split.sections);
        self.counts.at(entry * u64::from(self.count_bytes))
    }

    /// This block's share, if there is one left for it.
    ///
    /// # Safety
    /// The digits are chosen.
    #[inline(always)]
    pub(super) unsafe fn share(&self) -> Option<Share> {
        // SAFETY: every block below the total has an owner.
        unsafe {
            if block_idx() >= self.totals.load() as u32 {
                return None;
            }
            let owner = self.owners.at(block_idx().into()).load();
            let split = self.splits.at(owner.into()).load();
            Some(Share { owner, split, first: block_idx() - split.first_block })
        }
    }

    /// Runs `work` with the bucket's digit function, after a barrier.
    ///
    /// # Safety
    /// The whole block calls this. `room` has [`FAN`] slots.
    #[inline(always)]
    pub(super) unsafe fn with_digits<B: Bits>(&self, share: &Share, room: Shared<B>, work: impl DigitWork<B>) {
        let Split { range: [low, high], by_splitters, fan, .. } = share.split;
        // SAFETY: the caller's contract. A bucket that goes by splitters has all of them written.
        unsafe {
            if by_splitters != 0 && thread_idx() < FAN {
                let splitters = self.splitters.cast::<B>().at(u64::from(share.owner) * u64::from(FAN));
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
