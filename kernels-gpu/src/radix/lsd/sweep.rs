//! Sorts from the lowest place, with one read and one write of the array for each place that varies, all in one launch.
//!
//! Blocks take tiles by ticket, sweep after sweep. A tile's items of some digit go after those of all earlier tiles, and
//! it learns their number by *decoupled look-back* (Merrill and Garland, 2016): each tile publishes its own count as soon
//! as it has it, and later the position where its items end. A tile adds up counts backwards until it meets an end:
//!
//! ```text
//! tile      6         7          8          9
//! status    end 500   count 20   count 31   starts at 31 + 20 + 500
//! ```
//!
//! A block only ever waits for lower tickets, which running blocks hold. So it needs no cooperative launch, and can't hang
//! however few blocks the card has room for.

use core::mem::offset_of;

use super::bit_digit::BitDigit;
use super::survey::{SweepProgress, SweepState};
use super::tile::SweepTile;
use crate::access::{Arguments, Uses};
use crate::block::{Moves, Route, exclusive_sum, prefetch};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::radix::rank::{Counters, Ranks, Scanner};
use crate::radix::tuning::{SweepShape, sweep_shape};
use crate::radix::{FAN, FirstRound};
use crate::shared_array;
use crate::simt::thread::{let_others_run, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, Shared, launch, opaque};
use crate::thread::{Shaped, Tag};

/// A status is a number of this many bits, below two that say whether it is blank, a count or an end.
const NUMBER_BITS: u32 = 30;
const COUNT: u32 = 1 << NUMBER_BITS;
const END: u32 = 2 << NUMBER_BITS;

/// The statuses that a thread reads at once...
const LOOK_BACK: usize = 2;

/// ...and for its block's first tile. Those all start together, so the nearest end is far back.
const FIRST_LOOK_BACK: usize = 16;

/// Shared memory, before the counters and the tile.
#[repr(C)]
struct SharedLayout {
    room_for_sum: [u32; WARP as usize],
    room_for_starts: [u32; WARP as usize],
    /// For each digit, the position that slot 0 would go to.
    bases: [u32; FAN as usize],
    /// The block's next tile, and the one that it is moving. Registers are too scarce to hold them.
    taken_tiles: [TakenTile; 2],
}

/// Sorts the array, unless too many places vary. A block has 256, 512 or 1,024 threads, and [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sweep {
    /// The arrays.
    pub route: Route,
    /// What the survey found.
    pub state: SweepState,
    /// The rounds that would otherwise sort the array.
    pub rounds: FirstRound,
    /// Whether those have a [gate](crate::radix::Gate) instead, and so may start meanwhile.
    pub lets_next_start: u32,
    /// Whether the input is the output.
    pub in_place: u32,
    /// A block prefetches the tile this far after its own.
    pub ahead: u32,
}

impl Arguments for Sweep {
    fn declare(&mut self, uses: &mut dyn Uses) {
        // The arrays alternate, so up to four sweeps show every hop. In place, their number is even.
        let in_place = self.in_place != 0;
        let sweeps = (1..=4).filter(|sweeps| !in_place || sweeps % 2 == 0);
        let hops = sweeps.flat_map(|sweeps| (0..sweeps).map(move |sweep| (sweep, sweeps - 1)));
        self.route.declare(uses, Moves::Anywhere, hops);
        self.state.declare(uses);
        uses.updates(&mut self.rounds);
    }
}

/// A tile that a block has taken, and what the block needs to take the next.
#[derive(Clone, Copy)]
#[repr(C)]
struct TakenTile {
    /// The number of the sweep, from 0, and of all sweeps. They are equal once no tile is left.
    sweep: u32,
    sweeps: u32,
    /// A bit for each place that varies, from this sweep's on. There is none if it only copies.
    places: u32,
    /// The number of the tile in its sweep, and of all tiles there.
    tile: u32,
    tiles: u32,
    /// The length of the array.
    len: u32,
    /// The block's tiles in this sweep, with this one.
    in_this_sweep: u32,
    /// If it is the first, its tiles in the last sweep that it had any in.
    in_previous_sweep: u32,
}

#[inline(always)]
fn next_tile() -> Shared<TakenTile> {
    shared_array!(SharedLayout, taken_tiles)
}

#[inline(always)]
fn current_tile() -> Shared<TakenTile> {
    shared_array!(SharedLayout, taken_tiles).at(1)
}

impl TakenTile {
    /// Unless the words are pinned, the compiler copies the struct through local memory.
    #[inline(always)]
    unsafe fn at(slot: Shared<Self>) -> Self {
        // SAFETY: the caller's barrier follows the writing of the slot.
        let [sweep, sweeps, places, tile, tiles, len, in_this_sweep, in_previous_sweep] =
            unsafe { slot.cast::<[u32; 8]>().load() }.map(opaque);
        Self { sweep, sweeps, places, tile, tiles, len, in_this_sweep, in_previous_sweep }
    }

    #[inline(always)]
    fn has_tile(self) -> bool {
        self.sweep < self.sweeps
    }

    /// The turn of the same block for a later `ticket`.
    #[inline(always)]
    fn followed_by(mut self, ticket: u32) -> Self {
        self.tile = ticket - self.sweep * self.tiles;
        if self.tile >= self.tiles {
            self.in_previous_sweep = self.in_this_sweep;
            self.in_this_sweep = 0;
        }
        while self.tile >= self.tiles && self.has_tile() {
            self.tile -= self.tiles;
            self.sweep += 1;
            self.places &= self.places.wrapping_sub(1);
        }
        Self { in_this_sweep: self.in_this_sweep + 1, ..self }
    }

    /// What this sweep adds to each status that it writes. The kinds then go round, so that one sweep's ends are the next
    /// one's blanks, and nothing needs clearing.
    #[inline(always)]
    fn blank(self) -> u32 {
        self.sweep.wrapping_mul(END)
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for Sweep {
    const REGISTERS: u32 = SweepShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole block loops alike. The survey counted the same digits, so every item has its own position.
        // A sweep never writes the arrays that it reads, and starts once the last has been written. Barriers part the
        // phases, and each writing of a turn from its reading.
        unsafe {
            let Some(before_first) = self.before_first_tile() else { return };
            self.record_next_tile(|| before_first, self.take_ticket());

            loop {
                sync_threads();
                let taken = self.await_next_tile();
                if !taken.has_tile() {
                    return;
                }
                let sweep_tile = self.sweep_tile(order, taken);
                let keys = sweep_tile.load_keys::<SweepShape<O, T>>();
                self.prefetch_ahead::<O, T>(order, taken);
                let held = sweep_tile.count::<SharedLayout, _>(&keys, self.digit_at(taken));
                let tags = sweep_tile.load_tags::<T, _>();
                sync_threads();

                let (count, first_slot) = self.publish_counts();
                sync_threads();

                held.stage::<SharedLayout, T>(&tags, Counters::take_slot);
                self.find_bases(count, first_slot);
                sync_threads();

                // Later tiles wait for a ticket's counts, so it is taken only when nothing can delay those.
                let ticket = self.take_ticket();
                let taken = TakenTile::at(current_tile());
                let bases = shared_array!(SharedLayout, bases);
                self.sweep_tile(order, taken).store::<SharedLayout, T, SweepShape<O, T>>(self.digit_at(taken), bases);
                self.record_next_tile(|| TakenTile::at(current_tile()), ticket);
            }
        }
    }
}

impl Sweep {
    /// No array is longer.
    pub const MOST_ITEMS: u64 = (1 << NUMBER_BITS) - (1 << 16);

    /// The words before the first tile's statuses that a look-back may read, and ignores.
    pub const SPARE_STATUSES: u64 = FIRST_LOOK_BACK as u64 * FAN as u64;

    /// Shared memory for a block.
    pub const fn shared_bytes(threads: u32, item_bytes: u32) -> u32 {
        Ranks::<SharedLayout>::shared_bytes(threads, threads * sweep_shape(item_bytes as usize).most() * item_bytes)
    }

    #[inline(always)]
    fn digit_at(&self, taken: TakenTile) -> BitDigit {
        if taken.places == 0 { BitDigit::NONE } else { self.state.digit_at(taken.places.trailing_zeros()) }
    }

    #[inline(always)]
    fn sweep_tile<'a, O>(&self, order: &'a O, taken: TakenTile) -> SweepTile<'a, O> {
        let start = taken.tile * self.state.tile_len;
        let len = self.state.tile_len.min(taken.len - start);
        SweepTile { order, hop: self.route.hop(taken.sweep, taken.sweeps - 1), start: start.into(), len }
    }

    #[inline(always)]
    fn status(&self, taken: TakenTile, scanner: Scanner) -> Global<u32> {
        self.state.statuses.near(taken.tile * FAN + scanner.digit)
    }

    /// What a block's first turn follows, or `None` if the array is left to the rounds.
    #[inline(always)]
    unsafe fn before_first_tile(&self) -> Option<TakenTile> {
        // SAFETY: the survey has ended, so the whole grid branches alike.
        unsafe {
            let len = self.state.len.get() as u32;
            let places = self.state.progress_field::<u64>(offset_of!(SweepProgress, varying_places)).load() as u32;
            let needed = places.count_ones();
            if needed > self.state.most_varying {
                return None;
            }
            self.rounds.cancel();
            if self.lets_next_start != 0 {
                launch::let_next_start();
            }
            // The last sweep must write the output, and none what it reads, so there may be one more that only copies.
            let least = needed.max((self.in_place == 0 || self.route.payload.index_bytes != 0).into());
            let sweeps = if self.in_place != 0 { least.next_multiple_of(2) } else { least };
            let tiles = len.div_ceil(self.state.tile_len.max(1));
            Some(TakenTile { sweep: 0, sweeps, places, tile: 0, tiles, len, in_this_sweep: 0, in_previous_sweep: 0 })
        }
    }

    /// A ticket, in the block's first thread.
    #[inline(always)]
    unsafe fn take_ticket(&self) -> u32 {
        if thread_idx() == 0 {
            // SAFETY: the word is live.
            unsafe { self.state.progress_field::<u32>(offset_of!(SweepProgress, taken)).atomic_add(1) }
        } else {
            0
        }
    }

    /// Leaves the turn of the first thread's `ticket` in shared memory, for after the next barrier.
    #[inline(always)]
    unsafe fn record_next_tile(&self, previous: impl FnOnce() -> TakenTile, ticket: u32) {
        if thread_idx() == 0 {
            // SAFETY: a barrier follows every thread's reading of the turn that this replaces.
            unsafe { next_tile().store(previous().followed_by(ticket)) };
        }
    }

    /// The block's next turn, after a barrier. Before its first in a sweep, it reports the tiles that it wrote in the last,
    /// and waits for everyone else's.
    #[inline(always)]
    unsafe fn await_next_tile(&self) -> TakenTile {
        let written = self.state.progress_field::<u32>(offset_of!(SweepProgress, written));
        // SAFETY: the whole block branches alike, and running blocks hold the tickets that it waits for.
        unsafe {
            let taken = TakenTile::at(next_tile());
            if taken.in_this_sweep == 1 && taken.sweep > 0 {
                if thread_idx() == 0 {
                    written.add_and_release(taken.in_previous_sweep);
                    written.acquire_when(|tiles| !taken.has_tile() || tiles >= taken.sweep * taken.tiles);
                }
                sync_threads();
            }
            taken
        }
    }

    /// Gives later tiles this one's counts, and assigns the warps' slots. Returns the count of the thread's digit, and the
    /// first slot of its part. It holds a barrier.
    #[inline(always)]
    unsafe fn publish_counts(&self) -> (u32, u32) {
        let scanner = Scanner::mine();
        // SAFETY: the whole block is here, and each status has one writer.
        unsafe {
            let taken = TakenTile::at(next_tile());
            if thread_idx() == 0 {
                current_tile().store(taken);
            }
            let in_warps = Ranks::<SharedLayout>::count_in(scanner);
            let count = scanner.sum(in_warps);
            // The first tile gives only its ends, so that every look-back stops there.
            if scanner.leads() && taken.tile > 0 {
                self.status(taken, scanner).atomic_store(taken.blank().wrapping_add(COUNT + count));
            }
            let first_slot = exclusive_sum(in_warps, shared_array!(SharedLayout, room_for_sum));
            Ranks::<SharedLayout>::assign_slots(scanner, first_slot);
            (count, first_slot)
        }
    }

    /// Fills the table of bases, and gives later tiles this one's ends.
    #[inline(always)]
    unsafe fn find_bases(&self, count: u32, first_slot: u32) {
        let scanner = Scanner::mine();
        // SAFETY: the whole block is here, and each status and base has one writer.
        unsafe {
            let taken = TakenTile::at(current_tile());
            let start = match taken.tile {
                0 => self.start_of_digit(taken, scanner),
                _ if scanner.leads() && taken.in_this_sweep == 1 => {
                    look_back::<FIRST_LOOK_BACK>(self.status(taken, scanner), taken)
                }
                _ if scanner.leads() => look_back::<LOOK_BACK>(self.status(taken, scanner), taken),
                _ => 0,
            };
            if scanner.leads() {
                self.status(taken, scanner).atomic_store(taken.blank().wrapping_add(END + start + count));
                shared_array!(SharedLayout, bases).at(scanner.digit).store(start.wrapping_sub(first_slot));
            }
        }
    }

    /// In a digit's leading thread, the number of items with lower digits. It holds a barrier.
    #[inline(always)]
    unsafe fn start_of_digit(&self, taken: TakenTile, scanner: Scanner) -> u32 {
        // SAFETY: the whole block is here, and the survey filled the histogram.
        unsafe {
            let histogram = self.state.histogram(taken.places.trailing_zeros());
            let count = if scanner.leads() && taken.places != 0 { histogram.near(scanner.digit).load() } else { 0 };
            exclusive_sum(count, shared_array!(SharedLayout, room_for_starts))
        }
    }

    #[inline(always)]
    unsafe fn prefetch_ahead<O: RadixOrder, T: Tag>(&self, order: &O, taken: TakenTile) {
        if taken.tile + self.ahead < taken.tiles {
            let SweepTile { hop, start, len, .. } =
                self.sweep_tile(order, TakenTile { tile: taken.tile + self.ahead, ..taken });
            // SAFETY: that tile lies in this sweep's input.
            unsafe { prefetch::<O, T>(&hop, start, len) };
        }
    }
}

/// Where the items of one digit start, for the tile that has this `status` and isn't the first.
#[inline(always)]
unsafe fn look_back<const N: usize>(status: Global<u32>, taken: TakenTile) -> u32 {
    let is_count = |status: u32| status as i32 >= COUNT as i32;
    let mut after = status;
    let mut start = 0u32;
    loop {
        // SAFETY: the first tile has an end or a blank, so no read goes further back than the spare rows before it.
        let statuses: [u32; N] = core::array::from_fn(|back| unsafe {
            after.at((u64::from(FAN) * (back as u64 + 1)).wrapping_neg()).atomic_load()
        });
        // The sums may overflow into the top bits, which the end drops.
        let mut last = COUNT;
        let mut sum = start;
        for back in 0..N {
            if is_count(last) {
                last = statuses[back].wrapping_sub(taken.blank());
                sum = sum.wrapping_add(last);
            }
        }
        if last >= END {
            return sum % (1 << NUMBER_BITS);
        }
        if is_count(last) {
            start = sum;
            after = after.around(-((FAN * N as u32) as i32));
        }
        let_others_run();
    }
}
