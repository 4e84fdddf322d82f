//! What the kernels of one round share.

use super::digit::{Digits, Split, kind};
use crate::access::{Uses, addresses};
use crate::block::{Bucket, Hop, Length, Moves, Route};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{sync_threads, thread_idx};
use crate::simt::{Address, Global, Shared};

/// The most digits. Every kernel of a round has at least this many threads in a block, one to look after each digit.
pub const FAN: u32 = 256;

/// The buckets of a round: those that the last round made, or segments, or rows.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Buckets {
    /// The table, or null for the rows.
    pub table: Global<Bucket>,
    /// The length of a row.
    pub row_len: u64,
    /// How much of each row is sorted.
    pub len: Length,
}

addresses!(Buckets: table, len);

impl Buckets {
    /// # Safety
    /// There is a bucket with this index.
    #[inline(always)]
    pub(super) unsafe fn get(&self, order: &impl RadixOrder, index: u32) -> Bucket {
        let start = u64::from(index) * self.row_len;
        // SAFETY: the caller's contract, and no kernel of a round writes the count.
        unsafe {
            if self.table.is_null() {
                Bucket { start, len: self.len.get_or_report(), low: 0, high: order.greatest_code().widen() }
            } else {
                self.table.at(index.into()).load()
            }
        }
    }
}

/// Consecutive sections of one bucket, which one block counts. A section is a tile of the scatter.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Stretch {
    pub(super) start: u64,
    pub(super) bucket_start: u64,
    pub(super) len: u32,
    /// The bucket's index.
    pub(super) owner: u32,
    /// The bucket's first stretch.
    pub(super) first: u32,
    /// The one after its last.
    pub(super) end: u32,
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
    /// What it makes: `stride` entries for each bucket, some of them empty. If null, the digit is byte number `stage`
    /// of the code, and the round keeps the order of items with the same digit.
    pub children: Global<Bucket>,
    /// A bucket gets a digit for every so many items, up to the stride.
    pub child_len: u64,
    /// At most [`FAN`].
    pub stride: u32,
    /// The length of a section.
    pub section_len: u32,
    /// A stretch has two to this power sections. All but its last have fewer than 2^16 items together.
    pub sections_log: u32,
    /// The size of a curve: [`super::ChooseDigits::curve_bytes`].
    pub curve_bytes: u32,
    /// Room for each bucket's split: [`Self::SPLIT_BYTES`].
    pub splits: Address,
    /// Room for each bucket's curve or splitters: [`Self::table_bytes`].
    pub tables: Address,
    /// The stretches. Those of one bucket are consecutive.
    pub stretches: Global<Stretch>,
    /// Their number, which starts as zero.
    pub listed: Global<u64>,
    /// `stride` entries for each stretch: first each digit's items in it, and later in all stretches up to it.
    pub counts: Global<u64>,
    /// `stride` entries for each section but the first of a stretch: each digit's items earlier in the stretch.
    pub earlier: Global<u16>,
}

impl Round {
    /// The round's own tables pass from one of its kernels to the next, so each may read and write them.
    pub(super) fn declare(&mut self, uses: &mut dyn Uses, moves: Moves) {
        self.route.declare(uses, moves, [(self.stage, self.last_stage)]);
        uses.reads(&mut self.buckets).updates(&mut self.children);
        uses.updates(&mut self.splits).updates(&mut self.tables);
        uses.updates(&mut self.stretches).updates(&mut self.listed);
        uses.updates(&mut self.counts).updates(&mut self.earlier);
    }

    /// The size of the widest split.
    pub const SPLIT_BYTES: u64 = size_of::<Split<u128>>() as u64;

    /// The size of a bucket's table.
    #[inline(always)]
    pub fn table_bytes(curve_bytes: u32, code_bytes: u32) -> u32 {
        curve_bytes.max(FAN * code_bytes)
    }

    #[inline(always)]
    pub(super) fn hop(&self) -> Hop {
        self.route.hop(self.stage, self.last_stage)
    }

    /// # Safety
    /// The digits are chosen.
    #[inline(always)]
    pub(super) unsafe fn stretch(&self, index: u32) -> Option<Stretch> {
        // SAFETY: every stretch below the total is written.
        unsafe { (index < self.listed.load() as u32).then(|| self.stretches.near(index).load()) }
    }

    /// This thread's digit in [`Self::counts`].
    #[inline(always)]
    pub(super) fn count_of(&self, stretch: u32) -> Global<u64> {
        self.counts.at(u64::from(stretch) * u64::from(self.stride)).near(thread_idx())
    }

    /// This thread's digit in [`Self::earlier`].
    #[inline(always)]
    pub(super) fn earlier_than(&self, stretch: u32, section: u32) -> Global<u16> {
        let row = (stretch << self.sections_log) - stretch + section - 1;
        self.earlier.at(u64::from(row) * u64::from(self.stride)).near(thread_idx())
    }

    /// Calls `copy` with this thread's share of a bucket's table, in global and in shared memory.
    #[inline(always)]
    pub(super) fn for_each_table_part<B>(
        &self,
        owner: u32,
        digits: &Digits<B>,
        copy: impl Fn(Global<u128>, Shared<u128>),
    ) {
        let code_bytes = size_of::<B>() as u32;
        let table = self.tables.at(u64::from(owner) * u64::from(Self::table_bytes(self.curve_bytes, code_bytes)));
        let bytes = if digits.split.kind == kind::CURVE { self.curve_bytes } else { FAN * code_bytes };
        const { assert!(Digits::<u32>::TABLE_BYTES <= 16 * FAN) };
        if digits.split.kind != kind::EVEN && thread_idx() < bytes / 16 {
            copy(table.cast().near(thread_idx()), Shared::at_offset(digits.table).at(thread_idx()));
        }
    }

    /// The bucket's digits, with their table at the offset `table`.
    ///
    /// # Safety
    /// The whole block calls this, after the digits are chosen. It holds a barrier, unless they are even.
    #[inline(always)]
    pub(super) unsafe fn digits<B: Bits>(&self, owner: u32, table: u32) -> Digits<B> {
        // SAFETY: the caller's contract.
        unsafe {
            let digits = Digits { split: self.splits.cast::<Split<B>>().near(owner).load(), table };
            if digits.split.kind != kind::EVEN {
                self.for_each_table_part(owner, &digits, |global, shared| shared.store(global.load()));
                sync_threads();
            }
            digits
        }
    }
}
