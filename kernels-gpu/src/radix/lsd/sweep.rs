//! The kernel that runs all sweeps in one launch. From the lowest digit place up, it reads and writes the array once
//! for each place that varies.
//!
//! A block takes its next tile by drawing a *ticket* from a global counter, which numbers the tiles of all sweeps in
//! order. A tile's items with some digit go after those of all earlier tiles, and the tile learns their number by
//! *decoupled look-back* (Merrill and Garland, 2016). It has a *status* word for each digit. There it publishes its own
//! *count* as soon as it has it, and later its *end*: the inclusive prefix, which is the position in the output after
//! its items. A tile adds up counts backwards until it meets an end:
//!
//! ```text
//! tile      6         7          8          9
//! status    end 500   count 20   count 31   starts at 31 + 20 + 500
//! ```
//!
//! A block only ever waits for lower tickets, which running blocks hold. So it needs no cooperative launch, and can't
//! hang however few blocks the card has room for.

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

/// A status has a number in this many low bits. Its top two bits, after subtracting [`TakenTile::blank`], give its
/// kind: 0 if it is still blank, 1 for a count, and 2 for an end.
const NUMBER_BITS: u32 = 30;
const COUNT: u32 = 1 << NUMBER_BITS;
const END: u32 = 2 << NUMBER_BITS;

/// The statuses that a thread reads at once in a look-back.
const LOOK_BACK: usize = 2;

/// The same for a block's first tile in a sweep. All blocks start theirs together, so the nearest end is far back.
const FIRST_LOOK_BACK: usize = 16;

/// Shared memory, before the counters and the tile.
#[repr(C)]
struct SharedLayout {
    room_for_sum: [u32; WARP as usize],
    room_for_starts: [u32; WARP as usize],
    /// For each digit, what to add to an item's slot to get its position in the output.
    bases: [u32; FAN as usize],
    /// The block's next tile, and the one that it is moving. Registers are too scarce to hold them.
    taken_tiles: [TakenTile; 2],
}

/// Sorts the array, unless too many digit places vary. A block has 256, 512 or 1,024 threads, and
/// [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Sweep {
    /// The arrays.
    pub route: Route,
    /// What the survey found.
    pub state: SweepState,
    /// The first round, to cancel if the sweeps sort the array. It is empty if there is none, or if it has a gate.
    pub rounds: FirstRound,
    /// Whether the rounds have a [gate](crate::radix::Gate) instead, so that their idle launches may overlap this one.
    pub lets_next_start: u32,
    /// Whether the input is the output.
    pub in_place: u32,
    /// A block prefetches the tile that is this many tiles after its own.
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
    /// The index of the sweep, and the number of sweeps. They are equal once no tile is left.
    sweep: u32,
    sweeps: u32,
    /// A bit for each digit place that varies and isn't sorted yet. The lowest is this sweep's. With none, it only
    /// copies.
    places: u32,
    /// The index of the tile in its sweep, and the number of tiles in a sweep.
    tile: u32,
    tiles: u32,
    /// The length of the array.
    len: u32,
    /// The number of tiles that the block has taken in this sweep, including this one.
    in_this_sweep: u32,
    /// If that is 1, the number that it took in its previous sweep, which it has yet to report as written.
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
    /// Loads a `slot` of shared memory word by word. Otherwise the compiler copies the struct through local memory.
    #[inline(always)]
    unsafe fn at(slot: Shared<Self>) -> Self {
        // SAFETY: the struct is eight words, and a barrier separates the first thread's write from this read.
        let [sweep, sweeps, places, tile, tiles, len, in_this_sweep, in_previous_sweep] =
            unsafe { slot.cast::<[u32; 8]>().load() }.map(opaque);
        Self { sweep, sweeps, places, tile, tiles, len, in_this_sweep, in_previous_sweep }
    }

    #[inline(always)]
    fn has_tile(self) -> bool {
        self.sweep < self.sweeps
    }

    /// The tile that the same block gets for a later `ticket`, which may be in a later sweep.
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
            // Clears the lowest set bit: the digit place of the sweep that was passed.
            self.places &= self.places.wrapping_sub(1);
        }
        Self { in_this_sweep: self.in_this_sweep + 1, ..self }
    }

    /// The top bits of a blank status in this sweep, which it adds to each status that it writes. They alternate
    /// between 0 and 2, so the ends that one sweep leaves read as blanks in the next, and nothing needs clearing.
    #[inline(always)]
    fn blank(self) -> u32 {
        self.sweep.wrapping_mul(END)
    }
}

impl<O: RadixOrder, T: Tag> KernelBody<O, T> for Sweep {
    const REGISTERS: u32 = SweepShape::<O, T>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: control flow is uniform across the block. The survey counted the same digits, so every item gets a
        // different position in the output. A sweep never writes the arrays that it reads, and starts only once the
        // previous sweep is written. Barriers separate the phases, and each write of a `TakenTile` from its reads.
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

                // Later tiles wait for the counts of the next tile, so its ticket is drawn only after this tile's
                // look-back, which may have to wait itself.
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
    /// The longest array. Its length, with the spare slots of its last tile, fits the number in a status.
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

    /// The state of a block before its first ticket, or `None` if the array is left to the rounds. Unless it is, this
    /// also cancels the rounds, or lets their idle launches start.
    #[inline(always)]
    unsafe fn before_first_tile(&self) -> Option<TakenTile> {
        // SAFETY: the survey has ended, so all threads read the same word, and all of the grid cancels or none of it.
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
            // The final sweep must write the output, and no sweep may write what it reads. So an extra sweep only
            // copies if no place varies but the output needs writing, or to make the number of sweeps even in place.
            let least = needed.max((self.in_place == 0 || self.route.payload.index_bytes != 0).into());
            let sweeps = if self.in_place != 0 { least.next_multiple_of(2) } else { least };
            let tiles = len.div_ceil(self.state.tile_len.max(1));
            Some(TakenTile { sweep: 0, sweeps, places, tile: 0, tiles, len, in_this_sweep: 0, in_previous_sweep: 0 })
        }
    }

    /// Draws the block's next ticket. Only the first thread gets it.
    #[inline(always)]
    unsafe fn take_ticket(&self) -> u32 {
        if thread_idx() == 0 {
            // SAFETY: the counter lies in the zeroed `SweepProgress`, and only atomics touch it.
            unsafe { self.state.progress_field::<u32>(offset_of!(SweepProgress, taken)).atomic_add(1) }
        } else {
            0
        }
    }

    /// The first thread writes the tile of its `ticket` to shared memory, where all can read it after the next barrier.
    #[inline(always)]
    unsafe fn record_next_tile(&self, previous: impl FnOnce() -> TakenTile, ticket: u32) {
        if thread_idx() == 0 {
            // SAFETY: only this thread writes the entry, and a barrier follows every thread's read of its old value.
            unsafe { next_tile().store(previous().followed_by(ticket)) };
        }
    }

    /// Reads the block's next tile, after a barrier. If that is its first in a sweep, the block reports the tiles that
    /// it wrote in its previous sweep, and waits until all tiles of earlier sweeps are written.
    #[inline(always)]
    unsafe fn await_next_tile(&self) -> TakenTile {
        let written = self.state.progress_field::<u32>(offset_of!(SweepProgress, written));
        // SAFETY: control flow is uniform across the block. The wait ends, since it is for lower tickets, which running
        // blocks hold. The barrier after it orders the other threads' loads.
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

    /// Publishes this tile's counts for later tiles, and assigns the warps' slots. Returns the tile's count of the
    /// thread's digit, and the first slot of the thread's [`Scanner`]. It contains a barrier.
    #[inline(always)]
    unsafe fn publish_counts(&self) -> (u32, u32) {
        let scanner = Scanner::mine();
        // SAFETY: all threads of the block call this, after the barrier that follows the counting. The tile has a
        // status for each digit, which only the digit's leading scanner writes.
        unsafe {
            let taken = TakenTile::at(next_tile());
            if thread_idx() == 0 {
                current_tile().store(taken);
            }
            let in_warps = Ranks::<SharedLayout>::count_in(scanner);
            let count = scanner.sum(in_warps);
            // The first tile publishes only its ends, so that no look-back goes past it.
            if scanner.leads() && taken.tile > 0 {
                self.status(taken, scanner).atomic_store(taken.blank().wrapping_add(COUNT + count));
            }
            let first_slot = exclusive_sum(in_warps, shared_array!(SharedLayout, room_for_sum));
            Ranks::<SharedLayout>::assign_slots(scanner, first_slot);
            (count, first_slot)
        }
    }

    /// Looks back for where each digit's items start in the output, fills the table of bases, and publishes this tile's
    /// ends.
    #[inline(always)]
    unsafe fn find_bases(&self, count: u32, first_slot: u32) {
        let scanner = Scanner::mine();
        // SAFETY: all threads of the block call this, and agree on whether the tile is the first, whose case contains a
        // barrier. Only a digit's leading scanner writes its status and its base.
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

    /// In a digit's leading scanner, the number of items in the array with lower digits. It contains a barrier.
    #[inline(always)]
    unsafe fn start_of_digit(&self, taken: TakenTile, scanner: Scanner) -> u32 {
        // SAFETY: all threads of the block call this. The survey filled a histogram for each place, and a sweep that
        // only copies reads none.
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

/// Where a tile's items with one digit start in the output. `status` is that tile's for the digit, and the tile isn't
/// the first.
#[inline(always)]
unsafe fn look_back<const N: usize>(status: Global<u32>, taken: TakenTile) -> u32 {
    // Only a count has the top bits 01. As signed numbers, blanks are smaller, and ends are negative.
    let is_count = |status: u32| status as i32 >= COUNT as i32;
    let mut after = status;
    let mut start = 0u32;
    loop {
        // SAFETY: the first tile never has a count, so `after` stays past it, and a read reaches at most into the spare
        // statuses before it. Other blocks are writing, so the loads are atomic.
        let statuses: [u32; N] = core::array::from_fn(|back| unsafe {
            after.at((u64::from(FAN) * (back as u64 + 1)).wrapping_neg()).atomic_load()
        });
        // Adds statuses up to the first that isn't a count. Their kinds pile up in the top two bits, which the final
        // remainder drops.
        let mut last = COUNT;
        let mut sum = start;
        for back in 0..N {
            if is_count(last) {
                last = statuses[back].wrapping_sub(taken.blank());
                sum = sum.wrapping_add(last);
            }
        }
        // An end completes the sum. After counts alone, look further back. After a blank, read the same ones again.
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
