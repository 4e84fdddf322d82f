//! Sorts an array that fits the card's shared memory in one cooperative launch, from the lowest bit that varies.
//!
//! Each block has one tile. In each pass it orders the tile by digit on chip, learns from the other blocks' counts where
//! each digit's items go, and writes them there. Every item is on chip before any is written, so one array serves all
//! passes. The time depends on how many bits vary, and on nothing else about the keys.

use core::marker::PhantomData;

use super::FAN;
use super::bit_digit::{BitDigit, DIGIT_BITS};
use super::rank::{DigitPart, Ranks, SPARE_DIGIT};
use crate::access::{Arguments, Uses};
use crate::block::{Arrays, Hop, Length, Link, Moves, Route, block_reduce, exclusive_sum, store_any};
use crate::entry::KernelBody;
use crate::order::{Bits, RadixOrder};
use crate::shared_array;
use crate::simt::grid::GridBarrier;
use crate::simt::thread::{self, block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::simt::{Address, Global, opaque};
use crate::thread::{Count, Item, Registers, Shape, Shaped, Slot, Tag};

/// This many blocks add their counts together, so that a block reads a few such sums and its own group's counts, instead
/// of every block's.
const GROUP: u32 = 16;

/// Counts that a thread has in flight, of each kind.
const COUNTS_IN_FLIGHT: u32 = 4;

/// Shared memory, before the counters and the tile.
#[repr(C)]
struct SharedLayout {
    room_for_codes: [[u128; WARP as usize]; 2],
    room_for_slots: [u32; WARP as usize],
    room_for_starts: [u32; WARP as usize],
    /// For each digit, the position that slot 0 would go to, modulo 2^32.
    bases: [u32; FAN as usize],
}

/// Items that a thread has in flight.
struct FlightShape<Item>(PhantomData<Item>);

impl<Item> Shaped for FlightShape<Item> {
    const SHAPE: Shape = Shape::up_to(if size_of::<Item>() <= 12 { 8 } else { 4 }, 64);
}

/// Sorts the array. The launch is cooperative, and a block has 256, 512 or 1,024 threads and [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortResident {
    /// The arrays. The passes work in the even ones, which have room for tags, and may be the input or the output.
    pub route: Route,
    /// The length.
    pub len: Length,
    /// Room for a code for each block.
    pub differing: Address,
    /// Room for [`FAN`] words for each block.
    pub counts: Global<u32>,
    /// Room for [`Self::sum_words`].
    pub sums: Global<u32>,
    /// The width of a code.
    pub code_bits: u32,
    /// If more passes are needed, nothing is sorted.
    pub most_passes: u32,
    /// Gets the length if nothing is sorted, and otherwise zero. It may be null if that can't happen.
    pub left_over: Global<u64>,
}

impl Arguments for SortResident {
    fn declare(&mut self, uses: &mut dyn Uses) {
        // A barrier of the whole grid lies between the loads of a pass and its stores.
        self.route.declare(uses, Moves::WithinRanges, [(0, 0)]);
        uses.updates(&mut self.route.even).reads(&mut self.len).writes(&mut self.left_over);
        uses.updates(&mut self.differing).updates(&mut self.counts).updates(&mut self.sums);
    }
}

impl SortResident {
    /// Shared memory for a block whose threads have `items` items each.
    pub const fn shared_bytes(threads: u32, items: u32, item_bytes: u32) -> u32 {
        Ranks::<SharedLayout>::shared_bytes(threads, threads * items * item_bytes)
    }

    /// The size of the groups' sums, for all passes.
    #[inline(always)]
    pub const fn sum_words(blocks: u32, code_bits: u32) -> u32 {
        (code_bits / DIGIT_BITS + 1) * blocks.div_ceil(GROUP) * FAN
    }

    #[inline(always)]
    unsafe fn leave(&self, len: u32) {
        if thread::index() == 0 && !self.left_over.is_null() {
            // SAFETY: only this thread writes the word.
            unsafe { self.left_over.store(len.into()) };
        }
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for SortResident {
    const REGISTERS: u32 = FlightShape::<Slot<O::Key, T>>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: every block gets the same length and the same varying bits, so the whole grid loops alike. In each
        // pass a barrier parts all reads of the array from all writes, and another parts those from the next pass.
        unsafe {
            let len = self.len.get_or_report() as u32;
            if len == 0 {
                return self.leave(0);
            }
            let mut grid = GridBarrier::new();
            let block = Block::<O, T>::new(self, order, len);

            // Most keys vary in their lowest bit, so the read that finds the varying bits also counts the first digit.
            let differing = block.count_digits(self.route.input, BitDigit::new(0, DIGIT_BITS));
            let mut varying = block.varying_bits(differing, &mut grid);
            if BitDigit::needed_for(varying) > self.most_passes {
                return self.leave(len);
            }
            self.leave(0);

            let mut pass = 0;
            loop {
                let bit_digit = BitDigit::take_lowest(&mut varying);
                let is_last = varying == O::Code::ZERO;
                let from = if pass == 0 { self.route.input } else { self.route.even };
                if pass > 0 || bit_digit.shift > 0 {
                    block.count_digits(from, bit_digit);
                    sync_threads();
                }

                let first_slot = block.publish_counts(pass);
                grid.arrive();
                block.stage(from, bit_digit, pass > 0 || self.route.hop(0, 0).tag_is_value);
                grid.wait();

                grid.arrive();
                block.find_bases(pass, first_slot);
                grid.wait();

                block.store(bit_digit, is_last);
                if is_last {
                    return;
                }
                grid.sync();
                pass += 1;
            }
        }
    }
}

/// One block's work. The whole block calls each method.
struct Block<'a, O, T> {
    kernel: &'a SortResident,
    order: &'a O,
    /// The length of the array.
    len: u32,
    /// The slots of each thread. A warp has consecutive items, 32 at each step.
    steps: u32,
    tag: PhantomData<T>,
}

impl<'a, O: RadixOrder, T: Tag> Block<'a, O, T> {
    #[inline(always)]
    fn new(kernel: &'a SortResident, order: &'a O, len: u32) -> Self {
        Self { kernel, order, len, steps: len.div_ceil(grid_dim() * block_dim()), tag: PhantomData }
    }

    /// The position of the tile's first slot.
    #[inline(always)]
    fn start(&self) -> u32 {
        block_idx() * block_dim() * self.steps
    }

    /// Calls `visit` for each batch of the thread's slots that the warp has items for, with the first of them and their
    /// number. The others follow 32 apart.
    #[inline(always)]
    fn for_each_batch(&self, mut visit: impl FnMut(u32, Count<FlightShape<Slot<O::Key, T>>>)) {
        let mut slot = warp_id() * WARP * self.steps;
        let end = (slot + WARP * self.steps).min(self.len.saturating_sub(self.start()));
        while slot < end {
            let count = Count::covering(end - slot, WARP);
            visit(opaque(slot + lane_id()), count);
            slot += WARP * count.get();
        }
    }

    /// The digit of a key that was loaded for `slot`.
    #[inline(always)]
    fn digit(&self, bit_digit: BitDigit, key: &O::Key, slot: u32) -> u32 {
        if self.start() + slot < self.len { bit_digit.digit(self.order.code(key)) } else { SPARE_DIGIT }
    }

    /// The position to load for `slot`. Spare slots repeat the last item.
    #[inline(always)]
    fn source(&self, slot: u32) -> u32 {
        (self.start() + slot).min(self.len - 1)
    }

    /// Counts the digits in the warps' counters, and returns the bits in which any of the thread's codes differs from the
    /// array's first.
    #[inline(always)]
    unsafe fn count_digits(&self, from: Arrays, bit_digit: BitDigit) -> O::Code {
        let keys = from.keys.cast::<O::Stored>();
        let mut differing = O::Code::ZERO;
        // SAFETY: sources are below the length, and no block is writing the array.
        unsafe {
            let first = keys.load();
            let counters = Ranks::<SharedLayout>::counters();
            counters.clear();
            self.for_each_batch(|slot, count| {
                let loaded = Registers::from_fn(count, |step| keys.near(self.source(slot + step * WARP)).load());
                count.for_each(|step| {
                    let key = self.order.encode(loaded.get(step));
                    differing = differing | (self.order.code(&key) ^ self.order.code(&self.order.encode(first)));
                    counters.count(self.digit(bit_digit, &key, slot + step * WARP));
                });
            });
        }
        differing
    }

    /// Combines every thread's `differing` bits. Its barrier also follows the zeroing of the groups' sums.
    #[inline(always)]
    unsafe fn varying_bits(&self, differing: O::Code, grid: &mut GridBarrier) -> O::Code {
        let SortResident { sums, code_bits, .. } = *self.kernel;
        let of_blocks = self.kernel.differing.cast::<O::Code>();
        let room = |index: u32| shared_array!(SharedLayout, room_for_codes).at(index).cast();
        // SAFETY: each word has one writer, and the barrier follows the writing.
        unsafe {
            thread::for_each_index(SortResident::sum_words(grid_dim(), code_bits).into(), |word| {
                sums.at(word).store(0)
            });
            let in_block = block_reduce(differing, O::Code::ZERO, room(0), |a, b| a | b);
            if thread_idx() == 0 {
                of_blocks.near(block_idx()).store(in_block);
            }
            grid.sync();
            let in_other = of_blocks.near(thread_idx().min(grid_dim() - 1)).load();
            block_reduce(in_other, O::Code::ZERO, room(1), |a, b| a | b)
        }
    }

    /// The sums of one group in this pass.
    #[inline(always)]
    fn sums_of(&self, pass: u32, group: u32) -> Global<u32> {
        self.kernel.sums.near((pass * grid_dim().div_ceil(GROUP) + group) * FAN)
    }

    /// Gives the other blocks the tile's counts, and assigns the warps' slots. Returns the first slot of the thread's
    /// part. It holds a barrier, and needs one before and after.
    #[inline(always)]
    unsafe fn publish_counts(&self, pass: u32) -> u32 {
        let part = DigitPart::mine();
        // SAFETY: each count has one writer, and all blocks have read the last pass's.
        unsafe {
            let in_part = Ranks::<SharedLayout>::count_in(part);
            let count = part.sum(in_part);
            if part.leads() {
                self.kernel.counts.near(block_idx() * FAN + part.digit).store(count);
                self.sums_of(pass, block_idx() / GROUP).near(part.digit).add(count);
            }
            let first_slot = exclusive_sum(in_part, shared_array!(SharedLayout, room_for_slots));
            Ranks::<SharedLayout>::assign_slots(part, first_slot);
            first_slot
        }
    }

    /// Loads the tile into shared memory, in the order of its digits. Unless the array `has_tags`, an item's tag is its
    /// position.
    #[inline(always)]
    unsafe fn stage(&self, from: Arrays, bit_digit: BitDigit, has_tags: bool) {
        let counters = Ranks::<SharedLayout>::counters();
        let tile = Ranks::<SharedLayout>::tile::<O::Key, T>();
        // SAFETY: sources are below the length. These digits were counted, so each item gets its own slot.
        self.for_each_batch(|slot, count| unsafe {
            let source = |step: u32| self.source(slot + step * WARP);
            let keys = Registers::from_fn(count, |step| from.keys.cast::<O::Stored>().near(source(step)).load());
            let tags = if T::PRESENT && has_tags {
                Registers::from_fn(count, |step| T::new(from.values.cast().near(source(step)).load()))
            } else {
                Registers::from_fn(count, |step| T::new(source(step)))
            };
            count.for_each(|step| {
                let key = self.order.encode(keys.get(step));
                let digit = self.digit(bit_digit, &key, slot + step * WARP);
                tile.at(counters.take_slot(digit)).put(Item { key, tag: tags.get(step) });
            });
        });
    }

    /// Fills the table of bases, once every block has published its counts. It holds a barrier.
    #[inline(always)]
    unsafe fn find_bases(&self, pass: u32, first_slot: u32) {
        let part = DigitPart::mine();
        let groups = grid_dim().div_ceil(GROUP);
        let my_group = block_idx() / GROUP;
        let counts_of_group = self.kernel.counts.near(my_group * GROUP * FAN);
        let mut in_all_blocks = 0;
        let mut in_earlier_blocks = 0;
        // SAFETY: only rows that exist are read. The digit's threads share them out.
        unsafe {
            let read = |rows: Global<u32>, row: u32, end: u32| {
                if row < end { rows.near(row * FAN + part.digit).load() } else { 0 }
            };
            let mut first_row = part.index;
            while first_row < groups.max(GROUP) {
                let rows: [u32; COUNTS_IN_FLIGHT as usize] =
                    core::array::from_fn(|index| first_row + index as u32 * DigitPart::per_digit());
                let of_groups = rows.map(|group| read(self.sums_of(pass, 0), group, groups));
                let of_blocks = rows.map(|block| read(counts_of_group, block, block_idx() % GROUP));
                for index in 0..COUNTS_IN_FLIGHT as usize {
                    in_all_blocks += of_groups[index];
                    in_earlier_blocks += of_blocks[index] + if rows[index] < my_group { of_groups[index] } else { 0 };
                }
                first_row += COUNTS_IN_FLIGHT * DigitPart::per_digit();
            }

            let in_earlier_blocks = part.sum(in_earlier_blocks);
            let lower_digits = exclusive_sum(in_all_blocks, shared_array!(SharedLayout, room_for_starts));
            if part.leads() {
                let base = (lower_digits + in_earlier_blocks).wrapping_sub(first_slot);
                shared_array!(SharedLayout, bases).at(part.digit).store(base);
            }
        }
    }

    /// Writes the tile. The pass that `is_last` writes the output, and turns tags into indices or values.
    #[inline(always)]
    unsafe fn store(&self, bit_digit: BitDigit, is_last: bool) {
        let route = &self.kernel.route;
        let last_hop = route.hop(0, 0);
        let to = if is_last { route.output } else { route.even };
        let tile = Ranks::<SharedLayout>::tile::<O::Key, T>();
        // SAFETY: the bases come from counts of the same digits, so each item has its own position. Spare items come
        // last, so they are in the spare slots.
        unsafe {
            let position = |key: &O::Key, slot: u32| {
                shared_array!(SharedLayout, bases).at(bit_digit.digit(self.order.code(key))).load().wrapping_add(slot)
            };
            if T::PRESENT && is_last && (last_hop.number_bytes != 4 || to.keys.is_null()) {
                let hop = Hop { tag_is_value: true, ..last_hop };
                return self.for_each_batch(|slot, count| {
                    let place = |step: u32| {
                        let slot = slot + step * WARP;
                        let position = position(&tile.at(slot).load_head(), slot).into();
                        Link { slot, valid: self.start() + slot < self.len, position, offset: 0, origin: 0 }
                    };
                    store_any(self.order, &hop, tile, count.get(), place, |place, tag| hop.value_from(place, tag));
                });
            }
            self.for_each_batch(|slot, count| {
                let items = Registers::from_fn(count, |step| tile.at(slot + step * WARP).item());
                let positions = Registers::from_fn(count, |step| position(&items.get(step).key, slot + step * WARP));
                count.for_each(|step| {
                    if self.start() + slot + step * WARP < self.len {
                        to.keys.cast().near(positions.get(step)).store(self.order.decode(items.get(step).key));
                        if T::PRESENT {
                            to.values.cast().near(positions.get(step)).store(items.get(step).tag.word());
                        }
                    }
                });
            });
        }
    }
}
