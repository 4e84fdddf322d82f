//! Finds the runs, and writes their keys, offsets, lengths and numbers, in one pass over the keys.
//!
//! A warp takes a strip of consecutive keys, 32 at a step. A ballot gives the head flags of step `s` as a mask, which
//! lane `s` keeps: that is the *lane's step*. A block scan and a decoupled look-back then number the heads. The
//! position after the last key counts as a head too. It closes the last run, and its number is the count of runs:
//!
//! ```text
//! key       7  7  9  4  4  4
//! head      1  0  1  1  0  0  1
//! number    0     1  2        3
//! ```
//!
//! The warp then compacts its heads' positions into a list in shared memory, and writes the outputs of 32 runs at a
//! time, so that the stores coalesce.

use core::marker::PhantomData;

use crate::access::{Arguments, Uses};
use crate::block::{Chain, Integers, Length, block_scan, load_strip};
use crate::entry::KernelBody;
use crate::fault::{self, FaultSlot};
use crate::order::DeviceOrder;
use crate::shared_array;
use crate::shared_field;
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Address, Global, Shared, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// Shared memory, before each warp's list of heads.
#[repr(C)]
struct SharedLayout {
    for_scan: [HeadCount; WARP as usize],
    tile: u64,
    /// From the look-backs: the number of heads before the tile, and the position of the last of them.
    before_tile: [u64; 2],
}

/// What a reduction needs to know of the runs.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Heads {
    /// The head flags, in one word for each step. Null if there is no reduction.
    pub masks: Global<u32>,
    /// For each stretch, which is what one warp reduces, the number of the run that its first item is in.
    pub first_runs: Global<u64>,
    /// The steps in a stretch.
    pub stretch_steps: u64,
    /// Null, or gets each tile's number of heads. Then there is no look-back: `first_runs` counts only the heads of its
    /// own tile, and the reduction adds the earlier tiles' counts, and writes the [runs' keys](super::RunList) too.
    pub tile_counts: Global<u32>,
    /// The two counters by which the reduction finds its last block. [`FindRuns`] zeroes them, which saves a fill.
    pub counters: Global<[u32; 2]>,
}

/// Finds the runs. Each tile has a block of at least two warps, with [`Self::shared_bytes`]. The tiles cover one more
/// position than there are keys. Any output may be null.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct FindRuns {
    /// The keys.
    pub keys: Address,
    /// Their number.
    pub len: Length,
    /// Each run's first key.
    pub unique: Address,
    /// Each run's first position.
    pub starts: Integers,
    /// 1 if `starts` has one more item, for the end of the last run, and otherwise 0.
    pub closes: u64,
    /// Each run's length.
    pub lengths: Integers,
    /// How many runs `unique`, `starts` and `lengths` have room for. If there are more, that is reported as a fault.
    pub room: u64,
    /// The number of each item's run.
    pub numbers: Integers,
    /// For a reduction.
    pub heads: Heads,
    /// The number of runs.
    pub count: Integers,
    /// The number of runs that were written: the lesser of the count and `room`.
    pub written: Integers,
    /// See [`Chain::take_tile`].
    pub tickets: Global<u64>,
    /// The look-back state for the sum of the tiles' numbers of heads.
    pub counts: Chain,
    /// The look-back state for the position of the latest head. Only `lengths` needs it.
    pub lasts: Chain,
    /// Where to report.
    pub fault: FaultSlot,
}

impl Arguments for FindRuns {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.keys).reads(&mut self.len).writes(&mut self.unique);
        uses.writes(&mut self.starts).writes(&mut self.lengths).writes(&mut self.numbers);
        uses.writes(&mut self.heads.masks).writes(&mut self.heads.first_runs).writes(&mut self.heads.counters);
        uses.writes(&mut self.heads.tile_counts);
        uses.writes(&mut self.count).writes(&mut self.written).reports(&mut self.fault);
        uses.updates(&mut self.tickets).updates(&mut self.counts).updates(&mut self.lasts);
    }
}

impl FindRuns {
    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, key_bytes: usize) -> u32 {
        size_of::<SharedLayout>() as u32 + skewed(threads * Self::steps(key_bytes)) * size_of::<u16>() as u32
    }

    /// The steps of a warp, which are the keys that a thread holds.
    pub const fn steps(key_bytes: usize) -> u32 {
        match key_bytes {
            ..=4 => 32,
            5..=8 => 16,
            9..=16 => 8,
            17..=32 => 4,
            _ => 1,
        }
    }
}

/// The padded slot of entry `index` in a list of heads. A spare word (two entries) after every 32 entries avoids bank
/// conflicts where nearly every key is a head.
#[inline(always)]
const fn skewed(index: u32) -> u32 {
    index + index / WARP * 2
}

struct StepShape<K>(PhantomData<K>);

impl<K> Shaped for StepShape<K> {
    const SHAPE: Shape = Shape::new(&[FindRuns::steps(size_of::<K>())], if size_of::<K>() <= 16 { 64 } else { 255 });
}

/// The heads' keys that a lane has in flight.
struct HeadShape<K>(PhantomData<K>);

impl<K> Shaped for HeadShape<K> {
    const SHAPE: Shape = Shape::new(&[FindRuns::steps(size_of::<K>()).div_ceil(4)], 0);
}

/// An item of the block scan: a summary of the heads in some consecutive steps.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct HeadCount {
    count: u32,
    /// One more than the last head's offset in the tile, or 0 if there is no head.
    after_last: u32,
}

impl HeadCount {
    #[inline(always)]
    fn and(self, other: Self) -> Self {
        Self { count: self.count + other.count, after_last: self.after_last.max(other.after_last) }
    }
}

/// A warp's part of a tile.
#[derive(Clone, Copy)]
struct WarpPart {
    /// The number of all keys.
    len: u64,
    /// The position of the part's first key.
    start: u64,
    steps: u32,
    /// The warp's list of heads, as offsets from `start`.
    list: Shared<u16>,
}

/// What a warp knows once the heads are numbered.
#[derive(Clone, Copy)]
struct NumberedHeads {
    /// The number of the part's first head.
    first: u64,
    /// The heads in the part.
    count: u32,
    /// The position of the last head before the part.
    last_before: u64,
    /// The head flags of the lane's step.
    mask: u32,
    /// How many of the part's heads come before the lane's step.
    before_step: u32,
}

impl<O: DeviceOrder> KernelBody<O, ()> for FindRuns {
    const REGISTERS: u32 = StepShape::<O::Key>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let steps = Count::<StepShape<O::Key>>::most().get();
        let tile_len = block_dim() * steps;
        // SAFETY: control flow is uniform across the block, whose tile no other block has. The scan gives each head a
        // distinct number, so each output has one writer. `number_heads` ends with the barrier that follows the
        // listing.
        unsafe {
            let len = self.len.get_or_report();
            self.prefetch::<O>(tile_len, len);
            let tile = match self.tickets.is_null() {
                true => block_idx().into(),
                false => Chain::take_tile(self.tickets, shared_field!(SharedLayout, tile)),
            };
            let tile_start = tile * u64::from(tile_len);
            if tile_start > len {
                return;
            }

            let in_tile = warp_id() * WARP * steps;
            let list = Shared::after::<SharedLayout>().at(skewed(in_tile));
            let part = WarpPart { len, start: tile_start + u64::from(in_tile), steps, list };
            let mask = part.with_both_ends(self.find_heads(order, part));
            let heads = self.number_heads(tile, tile_start, part, mask);

            if !self.unique.is_null() {
                self.write_keys::<O>(part, heads);
            }
            if self.starts.exist() {
                self.write_starts(part, heads);
            }
            if self.lengths.exist() {
                self.write_lengths(part, heads);
            }
            if self.numbers.exist() {
                self.write_numbers(part, heads);
            }
            self.write_step_outputs(part, heads);
        }
    }
}

impl WarpPart {
    /// Corrects the mask of the lane's step: position 0 is a head, so is the position after the last key, and none is
    /// beyond that.
    #[inline(always)]
    fn with_both_ends(self, mut mask: u32) -> u32 {
        let step_start = self.start + u64::from(lane_id() * WARP);
        if lane_id() >= self.steps || step_start > self.len {
            return 0;
        }
        if self.len - step_start < WARP.into() {
            let end = 1 << (self.len - step_start);
            mask = mask & (end - 1) | end;
        }
        mask | u32::from(step_start == 0)
    }

    /// Lists the heads in the `mask` of the lane's step, from this `slot` on.
    #[inline(always)]
    unsafe fn list_heads(self, mut mask: u32, mut slot: u32) {
        while mask != 0 {
            // SAFETY: the scan gives each head a distinct slot, and the list has room for one at every position of the
            // part.
            unsafe { self.list.at(skewed(slot)).store((lane_id() * WARP + mask.trailing_zeros()) as u16) };
            mask &= mask - 1;
            slot += 1;
        }
    }

    /// The offset in the part of the head with this `index` in the list.
    ///
    /// # Safety
    /// A barrier follows the listing of the head with this `index`.
    #[inline(always)]
    unsafe fn offset(self, index: u32) -> u32 {
        // SAFETY: a barrier follows the writing of this entry.
        unsafe { self.list.at(skewed(index)).load().into() }
    }

    /// How many of the part's heads start a run. All do but the one after the last key.
    #[inline(always)]
    fn runs(self, heads: NumberedHeads) -> u32 {
        heads.count - u32::from(self.len.wrapping_sub(self.start) < (WARP * self.steps).into())
    }
}

impl NumberedHeads {
    /// How many of the first `count` heads have a number below `end`.
    #[inline(always)]
    fn below(self, count: u32, end: u64) -> u32 {
        end.saturating_sub(self.first).min(count.into()) as u32
    }
}

/// Writes the number of runs, and the number that had `room`. It reports a fault if some had none.
///
/// # Safety
/// One thread calls this.
#[inline(always)]
pub(super) unsafe fn store_count(runs: u64, room: u64, [count, written]: [Integers; 2], slot: FaultSlot) {
    // SAFETY: each output is one integer or null, and only this thread writes them and reports.
    unsafe {
        count.store(0, runs);
        written.store(0, runs.min(room));
        if runs > room {
            slot.report(fault::SHORT_OUTPUT, runs, room);
        }
    }
}

/// Shares the indices below `end` among the lanes.
#[inline(always)]
fn for_each_of_lane(end: u32, visit: impl Fn(u32)) {
    let mut index = lane_id();
    while index < end {
        visit(index);
        index += WARP;
    }
}

impl FindRuns {
    /// Prefetches the tile with the block's own index, which its ticket is likely to name, while the block waits for
    /// the ticket.
    #[inline(always)]
    unsafe fn prefetch<O: DeviceOrder>(&self, tile_len: u32, len: u64) {
        const LINE_BYTES: u32 = 128;
        let key_bytes = size_of::<O::Stored>() as u64;
        let tile_start = u64::from(block_idx()) * u64::from(tile_len);
        let offset = tile_start * key_bytes + u64::from(thread_idx() * LINE_BYTES);
        if offset < len.min(tile_start + u64::from(tile_len)) * key_bytes {
            // SAFETY: the offset is inside the keys.
            unsafe { self.keys.at(offset).prefetch() };
        }
    }

    /// The head flags of the lane's step: which keys don't tie with the previous key.
    #[inline(always)]
    unsafe fn find_heads<O: DeviceOrder>(&self, order: &O, WarpPart { len, start, .. }: WarpPart) -> u32 {
        if start >= len {
            return 0;
        }
        let lane = lane_id();
        let mut mask = 0;
        // SAFETY: `start` is uniform across the warp, so all lanes shuffle and vote. Positions are clamped to the keys.
        unsafe {
            let all = self.keys.cast::<O::Stored>();
            let keys = load_strip::<_, StepShape<O::Key>>(all.at(start), len - start);
            let mut last = order.encode(all.at((start + u64::from(lane)).min(len).saturating_sub(1)).load());
            Count::<StepShape<O::Key>>::most().for_each(|step| {
                let key = order.encode(keys.get(step));
                // Each lane gets the key of the lane below. Lane 0 wraps around to lane 31, which sends its key of the
                // previous step.
                let before = match step {
                    0 => last,
                    _ => warp::shuffle(if lane == WARP - 1 { last } else { key }, lane.wrapping_sub(1)),
                };
                let heads = warp::ballot(order.is_less(&before, &key) | order.is_less(&key, &before));
                mask = if lane == step { heads } else { mask };
                last = key;
            });
        }
        mask
    }

    /// Numbers the heads by a block scan and a look-back, and lists the part's. It contains two barriers.
    #[inline(always)]
    unsafe fn number_heads(&self, tile: u64, tile_start: u64, part: WarpPart, mask: u32) -> NumberedHeads {
        let before_tile = shared_array!(SharedLayout, before_tile);
        let step_in_tile = (part.start - tile_start) as u32 + lane_id() * WARP;
        let mine = HeadCount {
            count: mask.count_ones(),
            after_last: mask.checked_ilog2().map_or(0, |last| step_in_tile + last + 1),
        };
        let last_of = |heads: HeadCount| tile_start + u64::from(heads.after_last) - 1;
        // SAFETY: all threads of the block call this, and each look-back has one whole warp. The second barrier
        // separates the writing of `before_tile` and of the lists from their reading.
        unsafe {
            let (before, own) =
                block_scan(mine, HeadCount::default(), shared_array!(SharedLayout, for_scan), HeadCount::and);
            // Two look-backs run side by side: warp 0 sums the counts, and warp 1 finds the latest head.
            if warp_id() < 2 {
                let is_for_counts = warp_id() == 0;
                let last = if own.count == 0 { 0 } else { last_of(own) };
                let (chain, own) = if is_for_counts { (self.counts, own.count.into()) } else { (self.lasts, last) };
                let earlier = chain.look_back(tile, own, |a, b| if is_for_counts { a + b } else { a.max(b) });
                if lane_id() == 0 {
                    before_tile.at(warp_id()).store(earlier);
                }
            }
            if thread_idx() == 0 && !self.heads.tile_counts.is_null() {
                self.heads.tile_counts.at(tile).store(own.count);
            }
            let before_part = warp::shuffle(before, 0);
            let before_step = before.count - before_part.count;
            if self.heads.tile_counts.is_null() {
                part.list_heads(mask, before_step);
            }
            sync_threads();

            NumberedHeads {
                first: before_tile.load() + u64::from(before_part.count),
                count: warp::shuffle(before_step + mine.count, WARP - 1),
                last_before: if before_part.count == 0 { before_tile.at(1).load() } else { last_of(before_part) },
                mask,
                before_step,
            }
        }
    }

    /// Writes each run's first key. The keys are read again, from the cache, so that they take no registers during the
    /// look-back.
    #[inline(always)]
    unsafe fn write_keys<O: DeviceOrder>(&self, part: WarpPart, heads: NumberedHeads) {
        let keys = self.keys.cast::<O::Stored>().at(part.start);
        let unique = self.unique.cast::<O::Stored>().at(heads.first);
        let end = heads.below(part.runs(heads), self.room);
        let batch = Count::<HeadShape<O::Key>>::most();
        let mut first = lane_id();
        while first < end {
            // SAFETY: indices are clamped to `end`, and the listed heads below that have a key and room in the output.
            unsafe {
                let index = |step: u32| first + step * WARP;
                let loaded = Registers::from_fn(batch, |step| keys.near(part.offset(index(step).min(end - 1))).load());
                batch.for_each(|step| {
                    if index(step) < end {
                        unique.near(first).at((step * WARP).into()).store(loaded.get(step));
                    }
                });
            }
            first += batch.get() * WARP;
        }
    }

    #[inline(always)]
    unsafe fn write_starts(&self, part: WarpPart, heads: NumberedHeads) {
        let count = if self.closes != 0 { heads.count } else { part.runs(heads) };
        // SAFETY: a barrier follows the listing of these heads, and their numbers are below the output's capacity.
        for_each_of_lane(heads.below(count, self.room + self.closes), |index| unsafe {
            self.starts.store(heads.first + u64::from(index), part.start + u64::from(part.offset(index)));
        });
    }

    /// Each head writes the length of the run before it.
    #[inline(always)]
    unsafe fn write_lengths(&self, part: WarpPart, heads: NumberedHeads) {
        let end = heads.below(heads.count, self.room + 1);
        // SAFETY: a barrier follows the listing of these heads. Their numbers are at most `room`, so the runs before
        // them are inside the output.
        unsafe {
            if lane_id() == 0 && end > 0 && heads.first > 0 {
                self.lengths.store(heads.first - 1, part.start + u64::from(part.offset(0)) - heads.last_before);
            }
            let write = |bytes: u32| {
                let lengths = self.lengths.array.at(heads.first * u64::from(bytes));
                for_each_of_lane(end.saturating_sub(1), |index| {
                    lengths.store_number(index.into(), bytes, (part.offset(index + 1) - part.offset(index)).into());
                });
            };
            if self.lengths.bytes == 4 { write(4) } else { write(8) }
        }
    }

    #[inline(always)]
    unsafe fn write_numbers(&self, part: WarpPart, heads: NumberedHeads) {
        for step in 0..opaque(part.steps) {
            let position = part.start + u64::from(step * WARP + lane_id());
            // SAFETY: the loop is uniform across the warp, and each position below the length has one lane.
            unsafe {
                let [mask, before_step] = warp::shuffle([heads.mask, heads.before_step], step);
                // The shift drops the flags of the lanes above this one.
                let up_to_here = before_step + (mask << (WARP - 1 - lane_id())).count_ones();
                if position < part.len {
                    self.numbers.store(position, heads.first + u64::from(up_to_here) - 1);
                }
            }
        }
    }

    /// Writes what a reduction needs of the lane's step, and the count of runs if that step has the closing head.
    #[inline(always)]
    unsafe fn write_step_outputs(&self, part: WarpPart, heads: NumberedHeads) {
        let Heads { masks, first_runs, stretch_steps, tile_counts, counters } = self.heads;
        let step = part.start / u64::from(WARP) + u64::from(lane_id());
        let last_step = part.len / u64::from(WARP);
        let heads_before = heads.first + u64::from(heads.before_step);
        if lane_id() >= part.steps || step > last_step {
            return;
        }
        // SAFETY: each step up to `last_step` belongs to one lane of the grid, and the planner sized `masks` and
        // `first_runs` for all of them.
        unsafe {
            if !masks.is_null() {
                masks.at(step).store(heads.mask);
                if step == 0 {
                    counters.store([0; 2]);
                }
                if step.is_multiple_of(stretch_steps.max(1)) {
                    first_runs
                        .at(step / stretch_steps.max(1))
                        .store((heads_before + u64::from(heads.mask & 1)).wrapping_sub(1));
                }
            }
            if step == last_step && tile_counts.is_null() {
                let count = heads_before + u64::from(heads.mask.count_ones()) - 1;
                store_count(count, self.room, [self.count, self.written], self.fault);
            }
        }
    }
}
