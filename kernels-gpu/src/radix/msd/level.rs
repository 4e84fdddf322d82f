//! The tables that one round's kernels share, and that they leave for the next.

use super::digit::Digit;
use crate::access::{Access, Addresses, Uses, addresses};
use crate::block::{Length, Range, RangeList};
use crate::radix::Gate;
use crate::simt::thread::{self, block_idx, for_each_in_block, thread_idx};
use crate::simt::{Address, Global};

/// A bucket that a round has left: the runs of one digit in the tiles of its parent.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Child {
    /// Where the parent starts. It has fewer than 2^32 items, so an offset from here is a word.
    pub origin: u64,
    /// The number of the parent's first tile, in the table of offsets.
    first_tile: u32,
    /// The number of its tiles, above a byte for the digit.
    tiles_and_digit: u32,
}

impl Child {
    #[inline(always)]
    pub fn tiles(self) -> u32 {
        self.tiles_and_digit >> u8::BITS
    }
}

/// A list of children.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Children {
    /// The entries.
    pub entries: Global<Child>,
    /// Their number, which starts as zero. Null if the list is always full.
    pub listed: Global<u32>,
    /// The most that there can be.
    pub most: u32,
}

addresses!(Children: entries, listed);

impl Children {
    /// # Safety
    /// No kernel is adding to the list.
    #[inline(always)]
    pub(crate) unsafe fn len(&self) -> u32 {
        // SAFETY: no kernel is adding to the counter.
        if self.listed.is_null() { self.most } else { unsafe { self.listed.load() } }
    }
}

/// For each tile of a round, the slot at which each digit's run starts, and after the last digit the tile's length.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Offsets {
    /// The table.
    pub table: Global<u16>,
    /// The distance between two tiles' entries for one digit.
    pub tile_step: u32,
    /// The distance between two digits' entries for one tile.
    pub digit_step: u32,
    /// The length of each tile but a bucket's last.
    pub tile_len: u32,
}

addresses!(Offsets: table);

impl Offsets {
    #[inline(always)]
    pub(super) fn entry(&self, tile: u32, digit: u32) -> Global<u16> {
        self.table.at(u64::from(tile) * u64::from(self.tile_step) + u64::from(digit) * u64::from(self.digit_step))
    }

    #[inline(always)]
    pub(crate) fn runs_of(&self, child: Child) -> Runs {
        let first = self.entry(child.first_tile, child.tiles_and_digit % (1 << u8::BITS));
        Runs(Self { table: first, ..*self })
    }
}

/// One child's part of the offsets.
#[derive(Clone, Copy)]
pub struct Runs(Offsets);

/// A child's items in one tile of its parent.
#[derive(Clone, Copy, Default)]
pub struct Run {
    /// The tile's items with lower digits.
    pub lower: u32,
    /// Where the run starts, from the start of the parent.
    pub offset: u32,
    pub len: u32,
}

impl Runs {
    /// Where the run starts in this `tile`, or with a `side` of 1, where it ends.
    #[inline(always)]
    fn entry(self, tile: u32, side: u32) -> Global<u16> {
        self.0.table.near(tile * self.0.tile_step).near(side * self.0.digit_step)
    }

    /// # Safety
    /// The parent has this tile, and its round has ended.
    #[inline(always)]
    pub unsafe fn get(self, tile: u32) -> Run {
        // SAFETY: the round's launch wrote this tile's offsets.
        let (lower, end) = unsafe { (u32::from(self.entry(tile, 0).load()), u32::from(self.entry(tile, 1).load())) };
        Run { lower, offset: tile * self.0.tile_len + lower, len: end - lower }
    }
}

/// Where a round's buckets come from: the last round's children, or else segments, or else rows.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Input {
    /// The keys, as the round reads them.
    pub keys: Address,
    /// The last round's children.
    pub children: Children,
    /// Their runs.
    pub offsets: Offsets,
    /// Segments, which don't overlap.
    pub segments: RangeList,
    /// The length of a row. Only a single row can have a count.
    pub row_len: Length,
}

addresses!(Input: keys, children, offsets, row_len);

impl Input {
    /// The number of segments lies beside the level's counters, which its kernels update.
    pub(super) fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(self).reads(&mut self.segments.entries).updates(&mut self.segments.listed);
    }

    /// The number of children or segments.
    ///
    /// # Safety
    /// No kernel is adding to their list.
    #[inline(always)]
    pub(super) unsafe fn listed(&self) -> u32 {
        // SAFETY: no kernel is adding to either list.
        unsafe { if self.segments.entries.is_null() { self.children.len() } else { self.segments.len() } }
    }

    /// The segment or row with this `index`.
    ///
    /// # Safety
    /// It exists, and the grid's first thread makes this call.
    #[inline(always)]
    pub(super) unsafe fn range(&self, index: u32) -> Range {
        // SAFETY: a listed segment has an entry, and only the grid's first thread reports a bad count.
        unsafe {
            if self.segments.entries.is_null() {
                Range { start: u64::from(index) * self.row_len.most, len: self.row_len.get_or_report() }
            } else {
                self.segments.entries.near(index).load()
            }
        }
    }
}

/// A bucket that a round splits.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Bucket {
    /// Where it goes in the round's output, and finally in the sort's.
    pub start: u64,
    pub len: u32,
    /// The number of its first tile, in the round's table of offsets.
    pub first_tile: u32,
    /// Where its items are. In the first round they are consecutive, and this has only their start.
    pub source: Child,
}

impl Bucket {
    /// Fewer than 2^32 consecutive items.
    #[inline(always)]
    pub fn of(range: Range) -> Self {
        let source = Child { origin: range.start, ..Child::default() };
        Self { start: range.start, len: range.len as u32, first_tile: 0, source }
    }
}

/// Where one block's share of a bucket starts, and the share before it ends.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Share {
    /// Its first tile, counted from the bucket's.
    pub tile: u32,
    /// The run that has that tile's first item.
    pub run: u32,
    /// The items of that run before it.
    pub skipped: u32,
    /// The bucket's index.
    pub bucket: u32,
}

/// One round's tables.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Level {
    /// Whether its kernels have work.
    pub gate: Gate,
    /// The buckets.
    pub buckets: Global<Bucket>,
    /// For each, [`Self::DIGIT_BYTES`] that describe its digit.
    pub digits: Address,
    /// For each tile, room for `splitters_per_tile` splitters' codes...
    pub splitters: Address,
    /// ...and their positions in the bucket.
    pub positions: Global<u32>,
    /// For each bucket, one more entry than `blocks_per_bucket`; or else one for each tile.
    pub shares: Global<Share>,
    /// What the round writes beside its tiles.
    pub offsets: Offsets,
    /// The buckets that it leaves. If the list is always full, each bucket has `most_fan` entries, and a tile for each of
    /// its blocks.
    pub children: Children,
    /// Otherwise, the number of tiles that buckets have claimed, which starts as zero.
    pub claimed_tiles: Global<u32>,
    /// The next level's two counters, which the choice of digits clears.
    pub next_counters: Global<u64>,
    /// What else that clears, to save later launches a fill.
    pub zeros: Zeros,
    /// The most values that a digit has.
    pub most_fan: u32,
    /// The blocks of the round that share each bucket's tiles. It is zero where buckets differ too much for that, as segments do.
    /// Any number of blocks then take the tiles in turn.
    pub blocks_per_bucket: u32,
    /// The most children that a tile's items make.
    pub splitters_per_tile: u32,
}

/// An array to clear, which may be empty.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Zeros {
    /// Its words.
    pub words: Global<u64>,
    /// Their number.
    pub len: u32,
}

addresses!(Zeros: words);

/// What the first round of a single row starts from. Without it, that and all later launches find nothing to do.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FirstRound {
    /// The level's one bucket, or null if there are no rounds to cancel.
    pub bucket: Global<Bucket>,
    /// Its children, whose list is always full.
    pub children: Children,
}

addresses!(FirstRound: bucket, children);

impl FirstRound {
    /// # Safety
    /// The whole grid calls this, between the choice of digits and the round.
    #[inline(always)]
    pub(in crate::radix) unsafe fn cancel(&self) {
        // SAFETY: no other kernel is running, and each entry has one thread.
        thread::for_each_index(self.children.most.into(), |child| unsafe {
            if child == 0 {
                self.bucket.store(Bucket::default());
            }
            self.children.entries.at(child).store(Child::default());
        });
    }
}

impl Level {
    /// The size of a digit's description.
    pub const DIGIT_BYTES: u64 = size_of::<Digit<u128>>() as u64;

    /// Declares it for a kernel that chooses the digits, if it `is_filled`, and otherwise for the round.
    pub(super) fn declare(&mut self, uses: &mut dyn Uses, is_filled: bool) {
        let access = if is_filled { Access::Write } else { Access::Read };
        self.buckets.each(uses, access);
        self.digits.each(uses, access);
        self.splitters.each(uses, access);
        self.positions.each(uses, access);
        self.shares.each(uses, access);
        uses.reads(&mut self.gate).writes(&mut self.offsets).updates(&mut self.children);
        uses.updates(&mut self.claimed_tiles).updates(&mut self.next_counters);
        if is_filled {
            uses.updates(&mut self.zeros);
        }
    }

    #[inline(always)]
    pub(crate) fn digit<B: Copy>(&self, bucket: u32) -> Global<Digit<B>> {
        self.digits.at(u64::from(bucket) * Self::DIGIT_BYTES).cast()
    }

    /// The code or key, and the position, of the splitter that ends this `digit`, among those from the `first`.
    #[inline(always)]
    pub(crate) fn splitter<B: Copy>(&self, first: u32, digit: u32) -> (Global<B>, Global<u32>) {
        (self.splitters.cast().near(first + digit), self.positions.near(first + digit))
    }

    #[inline(always)]
    pub(super) fn share(&self, bucket: u32, block: u32) -> Global<Share> {
        self.shares.at(u64::from(bucket) * u64::from(self.blocks_per_bucket + 1)).near(block)
    }

    /// # Safety
    /// The grid's first block calls this.
    #[inline(always)]
    pub(super) unsafe fn clear_next_counters(&self) {
        if block_idx() == 0 {
            // SAFETY: no other thread of this launch touches them.
            unsafe {
                for_each_in_block(1, |_| self.next_counters.store(0));
                for_each_in_block(self.zeros.len, |index| self.zeros.words.near(index).store(0));
            }
        }
    }

    /// The number of the first tile of a bucket with this `index` and `len`.
    ///
    /// # Safety
    /// One thread calls this for each bucket.
    #[inline(always)]
    pub(super) unsafe fn claim_tiles(&self, index: u32, len: u32) -> u32 {
        if self.children.listed.is_null() {
            return index * self.blocks_per_bucket;
        }
        // SAFETY: an earlier launch zeroed the counter, and only atomics touch it in this one.
        if len > 0 { unsafe { self.claimed_tiles.atomic_add(len.div_ceil(self.offsets.tile_len)) } } else { 0 }
    }

    /// The number of its first child, if it has this `fan`.
    ///
    /// # Safety
    /// One thread calls this for each bucket.
    #[inline(always)]
    pub(super) unsafe fn claim_children(&self, index: u32, fan: u32) -> u32 {
        if self.children.listed.is_null() {
            return index * self.most_fan;
        }
        // SAFETY: an earlier launch zeroed the counter, and only atomics touch it in this one.
        if fan > 0 { unsafe { self.children.listed.atomic_add(fan) } } else { 0 }
    }

    /// Writes a bucket and its children.
    ///
    /// # Safety
    /// One whole block calls this for each bucket, with its claims.
    #[inline(always)]
    pub(super) unsafe fn publish(&self, index: u32, bucket: Bucket, fan: u32, first_child: u32) {
        let first_tile = bucket.first_tile;
        let tiles = bucket.len.div_ceil(self.offsets.tile_len);
        // SAFETY: the bucket has these entries to itself, and each has one thread.
        unsafe {
            if thread_idx() == 0 {
                self.buckets.near(index).store(bucket);
            }
            for_each_in_block(if self.children.listed.is_null() { self.most_fan } else { fan }, |digit| {
                let tiles_and_digit = if digit < fan { tiles << u8::BITS | digit } else { 0 };
                let child = Child { origin: bucket.start, first_tile, tiles_and_digit };
                self.children.entries.near(first_child + digit).store(child);
            });
        }
    }

    /// Shares out the tiles of the `bucket` with this `index`. `locate` gives the run that has the item at some position,
    /// and the items of that run before it.
    ///
    /// Blocks with the same number get the same part of their buckets, so they read the same tiles of the parent.
    ///
    /// # Safety
    /// One whole block calls this for each bucket.
    #[inline(always)]
    pub(super) unsafe fn write_shares(&self, index: u32, bucket: Bucket, locate: impl Fn(u32) -> (u32, u32)) {
        let Bucket { len, first_tile, .. } = bucket;
        let blocks = self.blocks_per_bucket;
        let tiles = len.div_ceil(self.offsets.tile_len);
        // SAFETY: the bucket has these entries to itself, and each has one thread.
        unsafe {
            for_each_in_block(if blocks == 0 { tiles } else { blocks + 1 }, |block| {
                let tile = match tiles == blocks || blocks == 0 {
                    true => block,
                    false => (u64::from(block) * u64::from(tiles) / u64::from(blocks)) as u32,
                };
                let position = if tile < tiles { tile * self.offsets.tile_len } else { len.wrapping_sub(1) };
                let (run, skipped) = if tiles > 0 { locate(position) } else { (0, 0) };
                let entry = if blocks == 0 { self.shares.near(first_tile + tile) } else { self.share(index, block) };
                entry.store(Share { tile, run, skipped, bucket: index });
            });
        }
    }
}
