//! The survey: decides whether sweeps sort an array, and makes the histograms for all of them in one read.
//!
//! The code is cut into digits of equal width. In this module and in `sweep`, a *place* is always such a digit place.
//! Only a place in which some keys differ needs a sweep. If too many do, the array is left to the MSD rounds. A sample
//! of 128 keys shows that for most such arrays, and the survey then ends without reading the rest.

use core::mem::offset_of;

use super::bit_digit::BitDigit;
use crate::access::{Arguments, Uses};
use crate::block::{Length, block_reduce, sample_place};
use crate::entry::KernelBody;
use crate::order::{Bits, RadixOrder};
use crate::radix::tuning::CountShape;
use crate::radix::{FAN, Gate};
use crate::shared_array;
use crate::simt::thread::{self, block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Address, Global, Shared, opaque};
use crate::thread::{Count, Registers, Shaped};

/// What the survey and the sweeps share, which starts as zeros. A histogram of [`FAN`] words for each place follows it.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct SweepProgress {
    /// Bit `n` is set if keys differ in place `n`.
    pub(super) varying_places: u64,
    /// The number of tiles, over all sweeps, that blocks have taken.
    pub(super) taken: u32,
    /// The number of tiles that blocks have reported as written.
    pub(super) written: u32,
}

/// How the codes are cut, and the arrays that describe the sweeps.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SweepState {
    /// The number of items: fewer than 2^30.
    pub len: Length,
    /// The progress and the histograms.
    pub progress: Global<SweepProgress>,
    /// The look-back's statuses: [`FAN`] words for each tile, which the survey zeroes.
    pub statuses: Global<u32>,
    /// The items in a tile of a sweep.
    pub tile_len: u32,
    /// The bits in a digit place: at most 8.
    pub place_bits: u32,
    /// The number of digit places: at most 32.
    pub places: u32,
    /// If more places than this vary, the array is left to the rounds.
    pub most_varying: u32,
}

impl Arguments for SweepState {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.len).updates(&mut self.progress).updates(&mut self.statuses);
    }
}

impl SweepState {
    /// The words of [`Self::progress`].
    pub const fn progress_words(places: u32) -> u32 {
        size_of::<SweepProgress>() as u32 / 4 + places * FAN
    }

    /// The gate for rounds that follow the sweeps.
    pub fn gate(&self) -> Gate {
        let varying_places = self.progress_field(offset_of!(SweepProgress, varying_places));
        Gate { varying_places, most_varying: self.most_varying }
    }

    #[inline(always)]
    pub(super) fn progress_field<T>(&self, offset: usize) -> Global<T> {
        self.progress.cast::<u8>().at(offset as u64).cast()
    }

    #[inline(always)]
    pub(super) fn digit_at(&self, place: u32) -> BitDigit {
        BitDigit::new(place * self.place_bits, self.place_bits)
    }

    #[inline(always)]
    pub(super) fn histogram(&self, place: u32) -> Global<u32> {
        self.progress.at(1).cast().near(place * FAN)
    }

    /// A mask of the places in which any of these `bits` is set.
    #[inline(always)]
    fn places_with<B: Bits>(&self, bits: B) -> u64 {
        (0..self.places).fold(0, |places, place| places | u64::from(self.digit_at(place).digit(bits) != 0) << place)
    }
}

/// Finds the digit places that vary, and fills the histograms. Any number of blocks divide the keys among them, each
/// with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Survey {
    /// The keys.
    pub keys: Address,
    /// What to fill.
    pub state: SweepState,
}

impl Arguments for Survey {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.state.declare(uses);
        uses.reads(&mut self.keys);
    }
}

/// Shared memory, before the block's histograms.
#[repr(C)]
struct SharedLayout {
    /// Room to combine a code from each warp.
    for_warps: [u128; WARP as usize],
}

impl<O: RadixOrder> KernelBody<O, ()> for Survey {
    const REGISTERS: u32 = CountShape::<O::Key>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let state = &self.state;
        // SAFETY: control flow is uniform across the grid, since every warp takes the same sample. Reads stay below the
        // length. One barrier separates the zeroing of the histograms from the counting, and the one in `block_reduce`
        // separates the counting from the reading.
        unsafe {
            let len = state.len.get_or_report() as u32;
            if len == 0 {
                return;
            }
            let first = self.code_at(order, 0);
            let sampled = self.sample(order, len, first);
            if state.places_with(sampled).count_ones() > state.most_varying {
                return self.publish(sampled, block_idx() == 0);
            }

            self.for_each_counter(|shared, _| shared.store(0));
            sync_threads();
            let differing = self.count_digits(order, len, first);
            let room = shared_array!(SharedLayout, for_warps).cast();
            self.publish(block_reduce(differing, O::Code::ZERO, room, |a, b| a | b), true);
            self.for_each_counter(|shared, global| {
                if shared.load() > 0 {
                    global.add(shared.load());
                }
            });
            let statuses = u64::from(len.div_ceil(state.tile_len) * FAN);
            thread::for_each_index(statuses / 2, |pair| state.statuses.cast().at(pair).store(0u64));
        }
    }
}

impl Survey {
    /// Shared memory for a block.
    pub const fn shared_bytes(places: u32) -> u32 {
        size_of::<SharedLayout>() as u32 + 4 * FAN * places
    }

    #[inline(always)]
    unsafe fn code_at<O: RadixOrder>(&self, order: &O, index: u32) -> O::Code {
        // SAFETY: the caller's index is below the length.
        order.code(&order.encode(unsafe { self.keys.cast().near(index).load() }))
    }

    /// The bits in which any sampled code differs from the `first` code. Every warp takes the same sample. If the
    /// sweeps sort the array however many places vary, this takes none, and returns zero.
    #[inline(always)]
    unsafe fn sample<O: RadixOrder>(&self, order: &O, len: u32, first: O::Code) -> O::Code {
        if self.state.most_varying == self.state.places {
            return O::Code::ZERO;
        }
        let position = |index: u32| sample_place(len.into(), 4 * WARP, 4 * lane_id() + index, 0) as u32;
        // SAFETY: all lanes of the warp call this, and each sampled position is below the length.
        unsafe {
            let key = |index: u32| self.keys.cast().near(position(index)).load();
            let keys = [key(0), key(1), key(2), key(3)];
            // Prefetches the start of the array, which either method reads next.
            let first_batch = thread::index() * u64::from(Count::<CountShape<O::Key>>::most().get());
            if first_batch < len.into() {
                self.keys.cast::<O::Stored>().at(first_batch).cast::<u8>().prefetch();
            }
            let differing = |index: usize| order.code_of(keys[index]) ^ first;
            warp::reduce(differing(0) | differing(1) | differing(2) | differing(3), WARP, |a, b| a | b)
        }
    }

    /// If `is_wanted`, the block's first thread marks the places of the `varying` bits in the grid's mask.
    #[inline(always)]
    unsafe fn publish<B: Bits>(&self, varying: B, is_wanted: bool) {
        if is_wanted && thread_idx() == 0 {
            let places = self.state.progress_field::<u64>(offset_of!(SweepProgress, varying_places));
            // SAFETY: the mask lies in the zeroed `SweepProgress`, and only atomics touch it in this launch.
            unsafe { places.atomic_or(self.state.places_with(varying)) };
        }
    }

    /// Calls `visit` with each of this thread's counters in the block's histograms, and the same counter in the grid's.
    #[inline(always)]
    fn for_each_counter(&self, visit: impl Fn(Shared<u32>, Global<u32>)) {
        let mut index = thread_idx();
        while index < self.state.places * FAN {
            visit(Shared::after::<SharedLayout>().at(index), self.state.histogram(0).near(index));
            index += block_dim();
        }
    }

    /// Counts this thread's keys, and returns the bits in which any differs from the `first` code.
    #[inline(always)]
    unsafe fn count_digits<O: RadixOrder>(&self, order: &O, len: u32, first: O::Code) -> O::Code {
        let state = &self.state;
        let batch = Count::<CountShape<O::Key>>::most();
        let counter = |place: u32, code| {
            Shared::<u32>::after::<SharedLayout>().at(place * FAN).at(state.digit_at(place).digit(code))
        };
        let mut differing = O::Code::ZERO;
        // SAFETY: every read is below the length, and every digit below `FAN`.
        unsafe {
            // Warps take whole batches in a grid-stride loop, and then threads take the keys that are left.
            let batched = len - len % (WARP * batch.get());
            let mut start = (thread::index() as u32 - lane_id()) * batch.get() + lane_id();
            while start < batched {
                let keys = self.keys.cast::<O::Stored>().near(opaque(start));
                let loaded = Registers::from_fn(batch, |step| keys.at((step * WARP).into()).load());
                let codes = Registers::from_fn(batch, |step| order.code(&order.encode(loaded.get(step))));
                let mut in_batch = O::Code::ZERO;
                batch.for_each(|step| in_batch = in_batch | (codes.get(step) ^ first));
                differing = differing | in_batch;
                for place in 0..state.places {
                    // Where the whole batch has the first key's digit, one atomic counts it all.
                    if warp::any(state.digit_at(place).digit(in_batch) != 0) {
                        batch.for_each(|step| counter(place, codes.get(step)).increment());
                    } else if lane_id() == 0 {
                        counter(place, first).atomic_add(WARP * batch.get());
                    }
                }
                start += grid_dim() * block_dim() * batch.get();
            }
            thread::for_each_index((len - batched).into(), |index| {
                let code = self.code_at(order, batched + index as u32);
                differing = differing | (code ^ first);
                (0..state.places).for_each(|place| counter(place, code).increment());
            });
        }
        differing
    }
}
