//! Prepares a round, with a block for each bucket. The block sums the bucket's runs to find its start and length,
//! divides its tiles into shares, draws a sample of it, and [fits](super::Splitting) a digit to the sample.

use super::digit::{Digit, NO_POSITION};
use super::fit::FittingRoom;
use super::level::{Bucket, Child, Input, Level};
use super::locator::Locator;
use super::{MOST_KEY_BYTES, Splitting};
use crate::access::{Arguments, Uses};
use crate::block::sample_place;
use crate::entry::KernelBody;
use crate::group::{Group, Seams, sort_unless_sorted, tile_bytes};
use crate::order::DeviceOrder;
use crate::radix::tuning::{SampleShape, sample_shape};
use crate::simt::thread::{block_dim, block_idx, for_each_in_block, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Shared, opaque};
use crate::thread::{Count, Item, Registers, Shaped, Tile};
use crate::{shared_array, shared_field};

/// Shared memory, before the table of the [`Locator`]. Once the sample is drawn, it overwrites that table.
#[repr(C, align(16))]
pub(super) struct SharedLayout {
    seams: Seams,
    pub for_fitting: FittingRoom,
    room_for_sum: [u64; WARP as usize],
    first_tile: u32,
    first_child: u32,
}

/// Fills in a level, except for its offsets. Each bucket has a block with [`Self::shared_bytes`]. But if
/// [`Level::blocks_per_bucket`] is zero, any number of blocks take the buckets in a grid-stride loop.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChooseDigit {
    /// The buckets.
    pub input: Input,
    /// What to fill.
    pub level: Level,
    /// The length that children should have with an even digit.
    pub even_len: u32,
    /// The length that they should have with splitters. Their lengths then vary more, so it is at most `even_len`.
    pub split_len: u32,
    /// The samples for each child, as far as the block can hold them.
    pub oversampling: u32,
    /// The seed for the sampled positions.
    pub seed: u32,
}

impl Arguments for ChooseDigit {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.input.declare(uses);
        self.level.declare(uses, true);
    }
}

impl<O: Splitting> KernelBody<O, ()> for ChooseDigit {
    const REGISTERS: u32 = SampleShape::<O, ()>::SHAPE.registers;
    const WAITS_BY_ITSELF: bool = true;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        if const { size_of::<O::Key>() > MOST_KEY_BYTES } {
            return;
        }
        let mut index = block_idx();
        // SAFETY: all threads pass the gate first. Control flow is uniform across the block, and the barrier separates
        // one bucket's use of shared memory from the next one's.
        unsafe {
            if !self.level.gate.is_open(false) {
                return;
            }
            self.level.clear_next_counters();
            while self.level.blocks_per_bucket > 0 || index < self.input.listed() {
                self.prepare(order, index);
                if self.level.blocks_per_bucket > 0 {
                    return;
                }
                index = opaque(index + grid_dim());
                sync_threads();
            }
        }
    }
}

/// All threads of the block call each `unsafe` method.
impl ChooseDigit {
    #[inline(always)]
    unsafe fn prepare<O: Splitting>(&self, order: &O, index: u32) {
        let level = &self.level;
        let (first_tile, first_child) =
            (shared_field!(SharedLayout, first_tile), shared_field!(SharedLayout, first_child));
        // SAFETY: control flow is uniform across the block, which writes only its own bucket's entries. A barrier
        // separates each of the first thread's claims from the reads of its result.
        unsafe {
            let (bucket, locator) = self.bucket(index);
            if thread_idx() == 0 {
                first_tile.store(level.claim_tiles(index, bucket.len));
            }
            sync_threads();
            level.write_shares(index, Bucket { first_tile: first_tile.load(), ..bucket }, |position| {
                locator.find(position)
            });
            let fan = if bucket.len > 0 { order.fit_digit(Sample::new(self, index, &bucket, locator)) } else { 0 };
            if thread_idx() == 0 {
                first_child.store(level.claim_children(index, fan));
            }
            sync_threads();
            level.publish(index, Bucket { first_tile: first_tile.load(), ..bucket }, fan, first_child.load());
        }
    }

    /// Shared memory for a block. With keys of under four bytes, the locator's table is larger than the sample.
    pub const fn shared_bytes(threads: u32, code_bytes: u32) -> u32 {
        let for_sample = tile_bytes(threads, sample_shape(code_bytes as usize).most(), code_bytes + 4);
        let for_table = Locator::table_bytes(threads);
        size_of::<SharedLayout>() as u32 + if for_sample > for_table { for_sample } else { for_table }
    }

    /// The bucket with this `index`, which may be empty, and where its items are. If it is made of runs, this ends with
    /// a barrier.
    #[inline(always)]
    unsafe fn bucket(&self, index: u32) -> (Bucket, Locator) {
        let Input { children, offsets, .. } = &self.input;
        // SAFETY: listed children exist, and so do their runs. `Self::shared_bytes` has room for the table, which
        // the sample replaces only after a barrier.
        unsafe {
            if children.entries.is_null() {
                return (Bucket::of(self.input.range(index)), Locator::consecutive());
            }
            let is_listed = index < children.len();
            let source = if is_listed { children.entries.near(index).load() } else { Child::default() };
            if source.tiles() == 0 {
                return (Bucket::default(), Locator::consecutive());
            }
            let table = Shared::after::<SharedLayout>();
            let (locator, totals) = Locator::of_runs(
                offsets.runs_of(source),
                source.tiles(),
                table,
                shared_array!(SharedLayout, room_for_sum),
            );
            (Bucket { start: source.origin + u64::from(totals.lower), len: totals.len, first_tile: 0, source }, locator)
        }
    }
}

/// A sample of a bucket that isn't empty. Each thread has `count` of its keys.
///
/// # Safety
/// All threads of the block call each `unsafe` method.
pub struct Sample<'a, O> {
    kernel: &'a ChooseDigit,
    /// The bucket's index.
    index: u32,
    pub bucket: &'a Bucket,
    locator: Locator,
    pub count: Count<SampleShape<O, ()>>,
    /// The fan-out with an even digit.
    pub even_fan: u32,
    /// The fan-out with splitters.
    pub split_fan: u32,
}

impl<'a, O: DeviceOrder> Sample<'a, O> {
    #[inline(always)]
    fn new(kernel: &'a ChooseDigit, index: u32, bucket: &'a Bucket, locator: Locator) -> Self {
        let fan_for = |child_len: u32| bucket.len.div_ceil(child_len).min(kernel.level.most_fan);
        let (even_fan, split_fan) = (fan_for(kernel.even_len), fan_for(kernel.split_len));
        let count = Count::covering(kernel.oversampling * split_fan, block_dim());
        Self { kernel, index, bucket, locator, count, even_fan, split_fan }
    }

    #[inline(always)]
    fn len(&self) -> u32 {
        block_dim() * self.count.get()
    }

    /// Where the key of a thread's `step` lies in the bucket.
    #[inline(always)]
    fn position(&self, step: u32) -> u32 {
        let index = step * block_dim() + thread_idx();
        sample_place(self.bucket.len.into(), self.len(), index, self.kernel.seed ^ self.index) as u32
    }

    /// Loads the thread's keys.
    #[inline(always)]
    pub unsafe fn draw(&self) -> Registers<O::Stored, SampleShape<O, ()>> {
        let keys = self.kernel.input.keys.cast::<O::Stored>().at(self.bucket.source.origin);
        // SAFETY: positions are below the bucket's length, and steps below the count.
        unsafe {
            let offsets = self.locator.offsets(self.count, |step| self.position(step));
            Registers::from_fn(self.count, |step| keys.near(offsets.get(step)).load())
        }
    }

    /// Where the bucket's splitters start in the level's table.
    #[inline(always)]
    pub unsafe fn first_splitter(&self) -> u32 {
        // SAFETY: the first thread wrote `first_tile` before a barrier in `ChooseDigit::prepare`.
        self.kernel.level.splitters_per_tile * unsafe { shared_field!(SharedLayout, first_tile).load() }
    }

    #[inline(always)]
    pub unsafe fn write_digit<B: Copy>(&self, digit: Digit<B>) {
        if thread_idx() == 0 {
            // SAFETY: the level has a digit for each bucket, and only this thread writes this one.
            unsafe { self.kernel.level.digit(self.index).store(digit) };
        }
    }

    /// Sorts the sampled `keys` or codes, and writes `fan - 1` of them, at evenly spaced ranks, as the splitters. A
    /// barrier must separate [`Self::draw`] from this call, which overwrites the locator's table.
    #[inline(always)]
    pub unsafe fn write_splitters<P: DeviceOrder>(
        &self,
        order: &P,
        keys: &Registers<P::Key, SampleShape<O, ()>>,
        fan: u32,
    ) {
        let (count, len) = (self.count, self.len());
        let tile = Tile::after::<SharedLayout>();
        // SAFETY: every slot of the tile gets a sample, and the sort ends with a barrier. Ranks stay below the sample's
        // length, and each splitter has one writer.
        unsafe {
            count.for_each(|step| {
                tile.at(step * block_dim() + thread_idx()).put(Item { key: keys.get(step), tag: self.position(step) })
            });
            Group::of_block().finish_load(order, tile, count, false);
            sort_unless_sorted(order, tile, len, count, false);

            for_each_in_block(fan - 1, |digit| {
                let rank = (digit + 1) * len / fan;
                let Item { key, tag } = tile.at(rank).item();
                // A key that occurs once in the sample is rare, so its copies need not be split by position.
                let is_alone = order.is_less(&tile.at(rank.saturating_sub(1)).load_head(), &key)
                    && order.is_less(&key, &tile.at((rank + 1).min(len - 1)).load_head());
                let (splitter, position) = self.kernel.level.splitter(self.first_splitter(), digit);
                splitter.store(key);
                position.store(if is_alone { NO_POSITION } else { tag });
            });
        }
    }
}
