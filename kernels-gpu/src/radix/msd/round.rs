//! A round: each block takes a tile of a bucket, orders it by digit on chip, and writes it back whole.

use super::digit::{Fan, SplitterRoom, TileInBucket};
use super::gather::{self, Gather, GatherRoom};
use super::level::{Bucket, Level, Offsets, Share};
use super::{MOST_KEY_BYTES, Splitting};
use crate::access::{Arguments, Uses};
use crate::block::{Hop, Moves, Span, exclusive_sum, prefetch};
use crate::entry::KernelBody;
use crate::radix::held::HeldKeys;
use crate::radix::rank::{Counters, Ranks, Scanner};
use crate::radix::tuning::RoundShape;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Shared, opaque, pin};
use crate::thread::{Count, Item, Registers, Shaped, Tag};
use crate::{shared_array, shared_field};

/// Shared memory, before the counters and the tile.
///
/// Until the items are ordered, the tile's memory holds a [`SplitterRoom`], followed by the heads and the differences
/// of the [`Gather`]. The shared memory that this saves goes to the L1 cache, which buffers the block's loads.
#[repr(C)]
struct SharedLayout {
    gather: GatherRoom,
    room_for_sum: [u32; WARP as usize],
    destination: TileDestination,
}

#[inline(always)]
fn splitter_room() -> Shared<SplitterRoom> {
    Ranks::<SharedLayout>::tile::<u32, ()>().cast()
}

/// What a block needs to write its tile, and to take the next. It waits in shared memory, since registers are scarce.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct TileDestination {
    /// Where the tile starts in the output.
    start: u64,
    /// The origin of the bucket's source, from which tags that aren't values count.
    origin: u64,
    len: u32,
    /// The tile's index in the table of offsets.
    tile: u32,
    /// The number of tiles that the block has taken, including this one, or zero if it has no more.
    done: u32,
    padding: u32,
}

impl TileDestination {
    /// # Safety
    /// A barrier has followed [`Tile::leave_destination`].
    #[inline(always)]
    unsafe fn get() -> Self {
        // SAFETY: a barrier separates the first thread's write from this read.
        unsafe { shared_field!(SharedLayout, destination).load() }
    }
}

/// Orders each tile of the level's buckets by digit, and writes it with its offsets. [`Level::blocks_per_bucket`]
/// decides the size of the grid. A block has 256, 512 or 1,024 threads and [`Self::shared_bytes`].
///
/// Neighbouring blocks take neighbouring buckets. Their runs are neighbours in the parent's tiles, so a cache line that
/// spans two runs is likely fetched only once.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Round {
    /// The arrays.
    pub hop: Hop,
    /// Its tables.
    pub level: Level,
    /// The previous round's offsets. Their table is null in the first round.
    pub earlier: Offsets,
    /// The number of buckets.
    pub buckets: u32,
    /// Whether new indices count from the start of their bucket, as a row's do.
    pub has_own_indices: u32,
    /// In the first round, a block prefetches the tile that is this many tiles after its own. Zero turns that off.
    pub ahead: u32,
}

impl Arguments for Round {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.hop.declare(uses, if self.earlier.table.is_null() { Moves::WithinTiles } else { Moves::Anywhere });
        self.level.declare(uses, false);
        uses.reads(&mut self.earlier);
    }
}

impl<O: Splitting, T: Tag> KernelBody<O, T> for Round {
    const REGISTERS: u32 = RoundShape::<O, T>::SHAPE.registers;
    const WAITS_BY_ITSELF: bool = true;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        if const { size_of::<O::Key>() > MOST_KEY_BYTES } {
            return;
        }
        let mut done = 0;
        // SAFETY: all threads pass the gate first. Control flow is uniform across the block, and the barrier separates
        // one tile's use of shared memory from the next one's.
        unsafe {
            if !self.level.gate.is_open(false) {
                return;
            }
            loop {
                let tile = self.tile(done);
                if tile.len == 0 {
                    return;
                }
                tile.order_by_digit::<O, T>(order);
                done = TileDestination::get().done;
                if done == 0 {
                    return;
                }
                sync_threads();
            }
        }
    }
}

impl Round {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, tile_len: u32, item_bytes: u32) -> u32 {
        let for_loading = size_of::<SplitterRoom>() as u32 + 4 * (threads + tile_len);
        let for_items = tile_len * item_bytes;
        Ranks::<SharedLayout>::shared_bytes(threads, if for_items > for_loading { for_items } else { for_loading })
    }

    /// The block's next tile, when it has `done` so many. The tile is empty if the block has no more.
    #[inline(always)]
    unsafe fn tile(&self, done: u32) -> Tile<'_> {
        if self.level.blocks_per_bucket == 0 {
            // SAFETY: `blocks_per_bucket` is zero, so an earlier launch counted the tiles, and wrote a share for each.
            return unsafe { self.grid_stride_tile(done) };
        }
        let block = opaque(block_idx());
        let index = block % self.buckets;
        let share = self.level.share(index, block / self.buckets);
        // SAFETY: an earlier launch wrote every bucket and its shares.
        let (bucket, share, next) =
            unsafe { (self.level.buckets.near(index).load(), share.load(), share.at(1).load()) };
        let tile_len = self.level.offsets.tile_len;
        let number = share.tile + done;
        Tile {
            round: self,
            index,
            bucket,
            number,
            len: if number < next.tile { tile_len.min(bucket.len.saturating_sub(number * tile_len)) } else { 0 },
            runs: share.run..next.run + 1,
            skipped: share.skipped + done * tile_len,
            done: if number + 1 == next.tile { 0 } else { done + 1 },
        }
    }

    /// [`Self::tile`], where the blocks take the tiles of all buckets in a grid-stride loop.
    #[inline(always)]
    unsafe fn grid_stride_tile(&self, done: u32) -> Tile<'_> {
        let level = &self.level;
        let tile_index = opaque(block_idx()) + done * grid_dim();
        // SAFETY: an earlier launch wrote a share for each claimed tile, and its bucket. The next share is read only if
        // the bucket has another tile.
        unsafe {
            let tiles = level.claimed_tiles.load();
            let share = if tile_index < tiles { level.shares.near(tile_index).load() } else { Share::default() };
            let bucket = if tile_index < tiles { level.buckets.near(share.bucket).load() } else { Bucket::default() };
            let left = bucket.len - share.tile * level.offsets.tile_len;
            let is_last = left <= level.offsets.tile_len;
            Tile {
                round: self,
                index: share.bucket,
                bucket,
                number: share.tile,
                len: left.min(level.offsets.tile_len),
                runs: share.run..if is_last {
                    bucket.source.tiles()
                } else {
                    level.shares.near(tile_index + 1).load().run + 1
                },
                skipped: share.skipped,
                done: if tile_index + grid_dim() < tiles { done + 1 } else { 0 },
            }
        }
    }
}

/// One tile of a bucket, which one block orders.
///
/// # Safety
/// All threads of the block call each method, and the tile isn't empty.
struct Tile<'a> {
    round: &'a Round,
    /// The bucket's index.
    index: u32,
    bucket: Bucket,
    /// The tile's number in the bucket.
    number: u32,
    /// Its number of items.
    len: u32,
    /// The bucket's runs that contain those items. The first `skipped` items of these runs belong to earlier tiles.
    runs: core::ops::Range<u32>,
    skipped: u32,
    /// As in a [`TileDestination`].
    done: u32,
}

impl Tile<'_> {
    #[inline(always)]
    unsafe fn order_by_digit<O: Splitting, T: Tag>(&self, order: &O) {
        let count = Count::<RoundShape<O, T>>::covering(self.len, block_dim());
        let span = Span::new(0, self.len, thread_idx(), count);
        let has_items = span.items_in_warp() > 0;
        // SAFETY: only the bucket's items are loaded, and every counted item gets a different slot. All threads reach
        // the barriers that separate the phases, so the whole tile is loaded before any of it is stored. No other block
        // touches the tile's range of the output.
        unsafe {
            // This load comes first, to overlap those of the items: while memory is busy, each dependent load costs a
            // microsecond.
            let fan = Fan::of(self.round.level.digit::<O::DigitBits>(self.index));
            self.leave_destination();
            let items = self.load::<O, T>(span, count);
            let first_slot = span.slot(0);
            let tile = TileInBucket { bucket: self.index, position: self.position(), len: self.len, first_slot, fan };
            let digit = O::load_digit(&self.round.level, tile, splitter_room());
            // These loops take all steps, since one that can end early keeps a second array in registers.
            let tags = Registers::from_fn(Count::most(), |step| items.get(step).tag);
            let keys = Registers::from_fn(Count::most(), |step| pin(order.encode(items.get(step).key)));
            let mut held = HeldKeys::new(keys, count);
            Ranks::<SharedLayout>::counters().clear();
            order.find_digits(digit, tile, splitter_room(), &mut held);
            if has_items {
                held.count_digits::<SharedLayout>(span);
            }
            sync_threads();

            assign_slots(&self.round.level);
            sync_threads();

            if span.fills_warp(count) && held.all_same_digit() {
                held.stage_in_order::<SharedLayout, T>(&tags);
            } else if has_items && (T::PRESENT || order.needs_votes(&held, span)) {
                held.stage::<SharedLayout, T>(&tags, Counters::take_slot);
            } else if has_items {
                held.stage::<SharedLayout, T>(&tags, Counters::take_any_slot);
            }
            sync_threads();

            store::<O, T>(order, self.round, count);
        }
    }

    /// Writes the [`TileDestination`] to shared memory.
    #[inline(always)]
    unsafe fn leave_destination(&self) {
        let Self { bucket, len, done, .. } = *self;
        let (start, tile) = (bucket.start + u64::from(self.position()), bucket.first_tile + self.number);
        let destination = TileDestination { start, origin: bucket.source.origin, len, tile, done, padding: 0 };
        if thread_idx() == 0 {
            // SAFETY: only this thread writes, and a barrier follows all reads of the previous tile's destination.
            unsafe { shared_field!(SharedLayout, destination).store(destination) };
        }
    }

    /// Where the tile starts in its bucket.
    #[inline(always)]
    fn position(&self) -> u32 {
        self.number * self.round.level.offsets.tile_len
    }

    /// Starts to load the thread's items. Spare slots repeat one of the tile's.
    #[inline(always)]
    unsafe fn load<O: Splitting, T: Tag>(
        &self,
        span: Span,
        count: Count<RoundShape<O, T>>,
    ) -> Registers<Item<O::Stored, T>, RoundShape<O, T>> {
        let hop = &self.round.hop;
        let source = self.bucket.source;
        let heads = splitter_room().at(1).cast::<u32>();
        let map = Gather { room: shared_field!(SharedLayout, gather), heads, differences: heads.at(block_dim()) };
        // SAFETY: the tile lies in its bucket. The shares name runs that exist, and that have the tile's items.
        unsafe {
            if self.round.earlier.table.is_null() {
                let offset = |step: u32| self.position() + span.link(step).offset;
                let items = gather::load_items::<O, T, _>(hop, source.origin, count, offset);
                let ahead = self.round.ahead * self.round.level.offsets.tile_len;
                if ahead > 0 && ahead + self.len <= self.bucket.len - self.position() {
                    prefetch::<O, T>(hop, source.origin + u64::from(self.position() + ahead), self.len);
                }
                return items;
            }
            let prefetch = |run| gather::prefetch::<O, T>(hop, source.origin, run);
            map.build(self.round.earlier.runs_of(source), self.runs.clone(), self.skipped, self.len, prefetch);
            gather::load_items::<O, T, _>(hop, source.origin, count, map.offsets(span, count))
        }
    }
}

/// Gives each warp its first slot for each digit, and writes the tile's offsets. It contains one barrier.
#[inline(always)]
unsafe fn assign_slots(level: &Level) {
    let Level { offsets, most_fan, .. } = level;
    let scanner = Scanner::mine();
    // SAFETY: all threads of the block call this, after the barrier that follows the counting. The tile has
    // `most_fan + 1` offsets, each with one writer. Spare slots come last, so clamping to the length leaves them out.
    unsafe {
        let TileDestination { len, tile, .. } = TileDestination::get();
        let count = Ranks::<SharedLayout>::count_in(scanner);
        let slot = exclusive_sum(count, shared_array!(SharedLayout, room_for_sum));
        if scanner.leads() && scanner.digit < *most_fan {
            offsets.entry(tile, scanner.digit).store(slot.min(len) as u16);
        }
        if thread_idx() == 0 {
            offsets.entry(tile, *most_fan).store(len as u16);
        }
        Ranks::<SharedLayout>::assign_slots(scanner, slot);
    }
}

/// Writes the ordered tile, after a barrier.
#[inline(always)]
unsafe fn store<O: Splitting, T: Tag>(order: &O, round: &Round, count: Count<RoundShape<O, T>>) {
    let tile = Ranks::<SharedLayout>::tile::<O::Key, T>();
    let hop = &round.hop;
    // SAFETY: the barriers of the earlier phases follow the first thread's write of the destination.
    let TileDestination { start, origin, len, .. } = unsafe { TileDestination::get() };
    let span = Span::new(start, len, thread_idx(), count);
    // A tag that isn't the value is an offset from the origin. A new index is the tag plus this number.
    let first_index = if hop.tag_is_value || round.has_own_indices != 0 { 0 } else { origin };
    let first = span.link(0).position;
    // SAFETY: a barrier follows the staging. Only slots below the length are stored, each to a different position in
    // the tile's range of the output.
    unsafe {
        if span.items_in_warp() > 0 {
            let (with_keys, with_words) = (span.only_if(true), span.only_if(hop.number_bytes == 4));
            count.for_each(|step| {
                let (item, offset) = (tile.at(span.slot(step)).item(), u64::from(step * WARP));
                if with_keys(step) {
                    hop.to.keys.cast().at(first).at(offset).store(order.decode(item.key));
                }
                if T::PRESENT && with_words(step) {
                    let word = item.tag.word().wrapping_add(first_index as u32);
                    hop.to.values.cast().at(first).at(offset).store(word);
                }
            });
        }
        if T::PRESENT && hop.number_bytes == 8 {
            for link in (0..count.get()).map(|step| span.link(step)).filter(|link| link.valid) {
                let index = first_index + u64::from(tile.at(link.slot).item().tag.word());
                hop.to.values.cast().at(link.position).store(index);
            }
        }
        if T::PRESENT && hop.number_bytes == 0 {
            move_values::<O, T>(hop, origin, span, count);
        }
    }
}

/// Gathers the values that the tile's tags point to, in units of up to 8 bytes: the first unit of every value, then the
/// second, and so on. All threads load a unit before any stores it, so this works in place.
#[inline(always)]
unsafe fn move_values<O: Splitting, T: Tag>(hop: &Hop, origin: u64, span: Span, count: Count<RoundShape<O, T>>) {
    let tile = Ranks::<SharedLayout>::tile::<O::Key, T>();
    let bytes = u64::from(hop.payload.bytes);
    let mut unit = 0;
    while unit < bytes {
        let from = hop.from.values.at(origin * bytes + unit);
        let to = hop.to.values.at(span.link(0).position * bytes + unit);
        macro_rules! move_unit {
            ($word:ty) => {
                // SAFETY: control flow is uniform across the block. Each tag that is read is the offset of an item, and
                // the barrier separates the loads from the stores.
                unsafe {
                    let source = |step: u32| u64::from(tile.at(span.link(step).offset).item().tag.word());
                    let words = Registers::from_fn(count, |step| from.at(source(step) * bytes).cast::<$word>().load());
                    sync_threads();
                    count.for_each(|step| {
                        if span.link(step).valid {
                            to.at(u64::from(opaque(step * WARP)) * bytes).cast().store(words.get(step));
                        }
                    });
                }
            };
        }
        match hop.payload.unit {
            8 => move_unit!(u64),
            4 => move_unit!(u32),
            2 => move_unit!(u16),
            _ => move_unit!(u8),
        }
        unit += u64::from(hop.payload.unit);
    }
}
