//! Finds a *threshold*: a code with an index, which at least k items of a row pass, and not many more. An item *passes*
//! if it ranks no later than the threshold. The index breaks ties, so even a row of equal keys has a tight threshold.
//!
//! Each thread reads some samples and keeps only four minima of them, so that a large sample is cheap to search. A
//! [radix select](super::bracket) finds the r-th least of all the minima, which at least r samples pass. If the sample
//! is the whole row, r is k and the threshold is sure to be high enough. Otherwise r lies several standard deviations
//! above the number of wanted items that the sample is expected to have.

use super::bracket::Bracket;
use super::histogram::{Bins, Window, bins_for, rough_root};
use super::ranked::Ranked;
use super::shortlist::{SharedLayout, hull};
use super::team::{Alone, Team};
use super::tuning::LoadShape;
use crate::block::sample_place;
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::WARP;
use crate::simt::{Global, Shared, reciprocal};
use crate::thread::{Count, Registers};

/// The minima of each thread.
const MINIMA: usize = 4;

/// Samples come in runs of this many neighbours, which memory delivers for the price of one.
const RUN: u32 = 4;

/// r exceeds its expected value by this many standard deviations, and then by more than one run.
const DEVIATIONS: f32 = 4.3;

/// A number that the wanted items in a sample almost surely stay below, given how many are `expected`. Their count is
/// about Poisson distributed, so its standard deviation is the root of its mean.
#[inline(always)]
pub fn surely_above(expected: f32) -> u32 {
    (expected + DEVIATIONS * rough_root(expected)) as u32 + RUN + 1
}

/// The size of a sample, and the rank r to seek in it.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// The number of samples.
    pub samples: u32,
    /// The number of minima that the threads keep of the samples.
    pub minima: u32,
    /// How many minima must pass the threshold: r.
    pub least: u32,
    /// How many minima may pass it.
    pub most: u32,
}

impl Sampling {
    /// For `kept` items of `len`, at least one, with up to `samples` samples in a block of `threads`.
    #[inline(always)]
    pub fn new(len: u32, kept: u32, samples: u32, threads: u32) -> Self {
        let share = (kept as f32 * reciprocal(len as f32)).min(1.0);
        // Two wanted samples that share a minimum count as one, so the sample is limited to about two wanted items for
        // each thread.
        let samples = samples.min(len).min(((2 * threads) as f32 * reciprocal(share)) as u32);
        let samples = if samples < len { samples / RUN * RUN } else { len };
        let least = kept.min(surely_above(share * samples as f32));
        Self { samples, minima: samples.min(threads * MINIMA as u32), least, most: least + least / 16 + 1 }
    }
}

/// One block's search for a threshold in a row.
///
/// # Safety
/// For every method: the keys are in bounds, and all threads of the block call it. It overwrites the list, so a barrier
/// separates it from any earlier use of that.
pub struct Thresholds<'a, O: RadixOrder> {
    pub order: &'a O,
    pub keys: Global<O::Stored>,
    pub len: u32,
}

/// The search's histogram. It overlays the block's list, and [`window_room`] follows it.
#[inline(always)]
pub fn bins() -> Bins {
    Bins(Shared::after::<SharedLayout>())
}

#[inline(always)]
const fn window_room_offset(threads: u32) -> u32 {
    size_of::<SharedLayout>() as u32 + 4 * bins_for(threads)
}

#[inline(always)]
pub fn window_room<B: Bits>() -> Shared<Window<B>> {
    Shared::at_offset(window_room_offset(block_dim()))
}

/// The end of the shared memory that a search uses.
pub const fn room_end(threads: u32) -> u32 {
    window_room_offset(threads) + size_of::<Window<u128>>() as u32 * threads / WARP
}

/// Counts items into the histogram of one pass. The search narrows by code first. If too many items tie, it then
/// narrows by index, among the items with the `tied_code`.
struct StepCounter<B> {
    window: Window<B>,
    shift: u32,
    is_by_index: bool,
    tied_code: B,
}

impl<B: Bits> StepCounter<B> {
    #[inline(always)]
    unsafe fn count(&self, item: Ranked<B>) {
        let code = item.code;
        if (item.index != u32::MAX) & (!self.is_by_index | (code == self.tied_code)) {
            let value = if self.is_by_index { B::truncate(item.index.into()) } else { code };
            // SAFETY: `count` skips values outside the window. Barriers separate this from clearing and from taking the
            // bins.
            unsafe { bins().count(self.window, self.shift, value) };
        }
    }
}

impl<O: RadixOrder> Thresholds<'_, O> {
    /// A threshold that `kept` items almost surely pass.
    #[inline(always)]
    pub unsafe fn sampled(&self, kept: u32, samples: u32, seed: u32) -> Ranked<O::Code> {
        let sampling = Sampling::new(self.len, kept, samples, block_dim());
        if sampling.least > sampling.minima {
            return Ranked::NONE;
        }
        // SAFETY: all threads of the block call this, with the same sampling. The barrier in `hull` separates clearing
        // the bins from counting, and the window contains every minimum.
        unsafe {
            let minima = self.minima(sampling.samples, seed);
            let mut window = Window::EMPTY;
            for index in 0..MINIMA {
                let Ranked { index, code } = minima[index];
                window = window.hull(Window { low: code, high: if index == u32::MAX { O::Code::ZERO } else { code } });
            }
            bins().clear();
            let window = hull(window, window_room());
            let count_all = |counter: &StepCounter<O::Code>| (0..MINIMA).for_each(|index| counter.count(minima[index]));
            self.search(window, sampling.least, sampling.most, count_all)
        }
    }

    /// A threshold that at least `kept` items pass, and at most `most`. It reads the row a few times.
    #[inline(always)]
    pub unsafe fn exact(&self, kept: u32, most: u32) -> Ranked<O::Code> {
        let whole = Window { low: O::Code::ZERO, high: self.order.greatest_code() };
        // SAFETY: all threads of the block call this, and the barrier separates clearing the bins from counting. The
        // positions that are visited are `0..len`.
        unsafe {
            bins().clear();
            sync_threads();
            self.search(whole, kept, most, |counter| self.visit(self.len, |slot| slot, |_, item| counter.count(item)))
        }
    }

    /// The thread's minima of its share of the samples. One that got no sample is [`Ranked::NONE`].
    #[inline(always)]
    unsafe fn minima(&self, samples: u32, seed: u32) -> [Ranked<O::Code>; MINIMA] {
        let place = |slot: u32| {
            if samples < self.len {
                sample_place((self.len / RUN).into(), samples / RUN, slot / RUN, seed) as u32 * RUN + slot % RUN
            } else {
                slot
            }
        };
        let mut minima = [Ranked::NONE; MINIMA];
        // SAFETY: a sampled run starts at a multiple of `RUN` below `len / RUN * RUN`, and otherwise `samples` is
        // `len`.
        unsafe {
            self.visit(samples, place, |step, item| {
                minima[step as usize % MINIMA] = minima[step as usize % MINIMA].min(item)
            })
        };
        minima
    }

    /// The block's threads stride over `0..slots`. For each slot, this calls `visit` with its step in a batch of loads,
    /// and with the item at position `place(slot)`.
    #[inline(always)]
    unsafe fn visit(&self, slots: u32, place: impl Fn(u32) -> u32, mut visit: impl FnMut(u32, Ranked<O::Code>)) {
        let batch = Count::<LoadShape<O::Code>>::most();
        let mut first = thread_idx();
        while first < slots {
            let slot = |step: u32| first + step * block_dim();
            // SAFETY: slots are clamped to `slots - 1`, and `place` maps those into the row. Steps stay below the
            // count.
            unsafe {
                let places = Registers::from_fn(batch, |step| place(slot(step).min(slots - 1)));
                let keys = Registers::from_fn(batch, |step| self.keys.near(places.get(step)).load());
                batch.for_each(|step| {
                    if slot(step) < slots {
                        let code = self.order.code(&self.order.encode(keys.get(step)));
                        visit(step, Ranked { index: places.get(step), code });
                    }
                });
            }
            first += batch.get() * block_dim();
        }
    }

    /// A radix select for a threshold that from `least` to `most` of the items pass. `count_all` counts the items, and
    /// the `window` contains all of their codes.
    #[inline(always)]
    unsafe fn search(
        &self,
        window: Window<O::Code>,
        least: u32,
        most: u32,
        count_all: impl Fn(&StepCounter<O::Code>),
    ) -> Ranked<O::Code> {
        let mut bracket = Bracket::new(window);
        let mut is_by_index = false;
        let mut tied_code = O::Code::ZERO;
        loop {
            // SAFETY: all threads get the same bracket, so the loop is uniform across the block. The barrier separates
            // counting from taking, and those in `find_bin` separate taking from the next counting.
            let pass = |Bracket { window, below, .. }: Bracket<O::Code>| unsafe {
                count_all(&StepCounter { window, shift: window.shift(), is_by_index, tied_code });
                sync_threads();
                Alone.find_bin(&bins().take(), below, least - 1)
            };
            bracket = bracket.select(pass, |bracket| bracket.through() <= most);
            // A sample can have one item twice, so even an index may let too many pass. Accept that.
            if is_by_index {
                return Ranked { code: tied_code, index: bracket.window.high.widen() as u32 };
            }
            if bracket.through() <= most {
                return Ranked { code: bracket.window.high, ..Ranked::NONE };
            }
            is_by_index = true;
            tied_code = bracket.window.low;
            bracket.window = Window { low: O::Code::ZERO, high: O::Code::truncate(self.len.into()) };
        }
    }
}
