//! The tables in global memory that describe one round, together called a *level*. The kernel that chooses the digits
//! fills in the buckets, their digits, their children and the blocks' [shares](Share). The round then adds the offsets
//! of the runs.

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
    /// Where the parent starts in the array. It has fewer than 2^32 items, so an offset from here fits 32 bits.
    pub origin: u64,
    /// The number of the parent's first tile, in the table of offsets.
    first_tile: u32,
    /// The parent's number of tiles in the top 24 bits, and the child's digit in the low 8. Zero for an unused entry.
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
    /// Their number, which starts as zero. Null if the list is *always full*: it then has `most` entries at fixed
    /// indices, some of which may be unused.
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
        // SAFETY: the counter isn't null, and no kernel is adding to it.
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

/// One child's column of the table of offsets: its run in each tile of its parent.
#[derive(Clone, Copy)]
pub struct Runs(Offsets);

/// A child's items in one tile of its parent.
#[derive(Clone, Copy, Default)]
pub struct Run {
    /// The number of the tile's items with lower digits. The sum over all runs is where the child starts in its parent.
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

/// Where a round's buckets come from: the previous round's children, or else segments, or else rows.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Input {
    /// The keys, as the round reads them.
    pub keys: Address,
    /// The previous round's children.
    pub children: Children,
    /// Their runs.
    pub offsets: Offsets,
    /// Segments, which don't overlap.
    pub segments: RangeList,
    /// The length of a row. Only a single row can have its length on the device.
    pub row_len: Length,
}

addresses!(Input: keys, children, offsets, row_len);

impl Input {
    /// The number of segments is declared as updated, since it lies in the same array as the level's counters.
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
    /// The segment or row exists. The callers include the grid's first thread, which reports a bad length on the
    /// device.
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
    /// Where the bucket starts in the round's output, which is also where it starts in the sorted array.
    pub start: u64,
    pub len: u32,
    /// The number of its first tile, in the round's table of offsets.
    pub first_tile: u32,
    /// Where its items are. In the first round they are consecutive, and this has only their start.
    pub source: Child,
}

impl Bucket {
    /// A bucket of the first round: a `range` of fewer than 2^32 consecutive items.
    #[inline(always)]
    pub fn of(range: Range) -> Self {
        let source = Child { origin: range.start, ..Child::default() };
        Self { start: range.start, len: range.len as u32, first_tile: 0, source }
    }
}

/// A *share* is the consecutive tiles of a bucket that one block of the round orders. This says where a share starts,
/// and so where the previous share ends.
#[derive(Clone, Copy, Default)]
#[repr(C, align(16))]
pub struct Share {
    /// The share's first tile, counted from the bucket's first.
    pub tile: u32,
    /// The run that contains the share's first item.
    pub run: u32,
    /// The number of items of that run before the share.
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
    /// The splitters' codes, or a comparator's keys. A bucket has `splitters_per_tile` entries for each of its tiles.
    pub splitters: Address,
    /// Each splitter's position in its bucket.
    pub positions: Global<u32>,
    /// The shares: `blocks_per_bucket + 1` for each bucket, or one for each tile if `blocks_per_bucket` is zero.
    pub shares: Global<Share>,
    /// The offsets of the runs, which the round writes.
    pub offsets: Offsets,
    /// The round's children. If the list is always full, each bucket has `most_fan` entries, and `blocks_per_bucket`
    /// tiles.
    pub children: Children,
    /// Unless that list is always full, the number of tiles that buckets have claimed, which starts as zero.
    pub claimed_tiles: Global<u32>,
    /// The next level's counters of tiles and of children, which the kernel that chooses the digits clears.
    pub next_counters: Global<u64>,
    /// Another array for that kernel to clear, which saves a launch.
    pub zeros: Zeros,
    /// The greatest fan-out of any bucket.
    pub most_fan: u32,
    /// The number of the round's blocks that divide each bucket's tiles among them. It is zero where the buckets'
    /// lengths differ too much for that, as those of segments do. Any number of blocks then take all tiles in a
    /// grid-stride loop.
    pub blocks_per_bucket: u32,
    /// The most children that a bucket can have for each of its tiles, which bounds its splitters.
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

/// The tables that the first round of a single row starts from. The sweeps empty them to cancel the rounds: that round
/// and all later launches then find nothing to do.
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
    /// Empties the bucket and its children.
    ///
    /// # Safety
    /// All threads of the grid call this, in a launch between the choice of digits and the round.
    #[inline(always)]
    pub(in crate::radix) unsafe fn cancel(&self) {
        // SAFETY: the list has `most` entries, each of which one thread writes, and no other kernel is using it.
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

    /// Declares the level's arrays: for a kernel that chooses the digits if `is_filled`, and otherwise for the round.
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

    /// The addresses of the code or key, and of the position, of the splitter between `digit` and `digit + 1`. The
    /// bucket's splitters start at `first`.
    #[inline(always)]
    pub(crate) fn splitter<B: Copy>(&self, first: u32, digit: u32) -> (Global<B>, Global<u32>) {
        (self.splitters.cast().near(first + digit), self.positions.near(first + digit))
    }

    #[inline(always)]
    pub(super) fn share(&self, bucket: u32, block: u32) -> Global<Share> {
        self.shares.at(u64::from(bucket) * u64::from(self.blocks_per_bucket + 1)).near(block)
    }

    /// Clears [`Self::next_counters`] and [`Self::zeros`].
    ///
    /// # Safety
    /// The callers include all threads of the grid's first block.
    #[inline(always)]
    pub(super) unsafe fn clear_next_counters(&self) {
        if block_idx() == 0 {
            // SAFETY: the indices stay below each array's length, and no other thread of this launch touches the words.
            unsafe {
                for_each_in_block(1, |_| self.next_counters.store(0));
                for_each_in_block(self.zeros.len, |index| self.zeros.words.near(index).store(0));
            }
        }
    }

    /// Reserves rows in the table of offsets for the tiles of the bucket with this `index` and `len`, and returns the
    /// first.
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

    /// Reserves `fan` entries in the list of children for the bucket with this `index`, and returns the first.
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
    /// For each bucket, all threads of one block call this, with the tiles and children that were claimed for it.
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

    /// Divides the tiles of the `bucket` with this `index` into shares. For a position in the bucket, `locate` gives
    /// the run that contains it, and the number of that run's items before it.
    ///
    /// The n-th share of every bucket covers the same fraction of it, so the n-th shares of siblings read about the
    /// same tiles of their parent.
    ///
    /// # Safety
    /// For each bucket, all threads of one block call this.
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
                // The entry after the final share names the run of the bucket's last item.
                let position = if tile < tiles { tile * self.offsets.tile_len } else { len.wrapping_sub(1) };
                let (run, skipped) = if tiles > 0 { locate(position) } else { (0, 0) };
                let entry = if blocks == 0 { self.shares.near(first_tile + tile) } else { self.share(index, block) };
                entry.store(Share { tile, run, skipped, bucket: index });
            });
        }
    }
}
