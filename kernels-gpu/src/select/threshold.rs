//! Finds a threshold that at least k items of a row pass, and not many more.
//!
//! Each thread takes a few samples and keeps only their minima, so that a large sample is cheap to search. At least r
//! samples pass the r-th least minimum. If the sample is the whole row, r is k and nothing can go wrong. Otherwise r lies
//! far enough above the wanted items' expected share of the sample.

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

/// How far r lies above its expected value: this many deviations, and then more than one run.
const DEVIATIONS: f32 = 4.3;

/// A number of wanted items that a sample almost surely doesn't have, given how many are `expected`.
#[inline(always)]
pub fn surely_above(expected: f32) -> u32 {
    (expected + DEVIATIONS * rough_root(expected)) as u32 + RUN + 1
}

/// The size of a sample, and the rank in it.
#[derive(Clone, Copy)]
pub struct Sampling {
    /// The number of samples.
    pub samples: u32,
    /// The number of minima that they have.
    pub minima: u32,
    /// How many of those must pass.
    pub least: u32,
    /// How many may.
    pub most: u32,
}

impl Sampling {
    /// For `kept` items of `len`, at least one, with up to `samples` samples in a block of `threads`.
    #[inline(always)]
    pub fn new(len: u32, kept: u32, samples: u32, threads: u32) -> Self {
        let share = (kept as f32 * reciprocal(len as f32)).min(1.0);
        // Too many good samples would hide each other in the minima.
        let samples = samples.min(len).min(((2 * threads) as f32 * reciprocal(share)) as u32);
        let samples = if samples < len { samples / RUN * RUN } else { len };
        let least = kept.min(surely_above(share * samples as f32));
        Self { samples, minima: samples.min(threads * MINIMA as u32), least, most: least + least / 16 + 1 }
    }
}

/// A block's search in a row. Items pass a threshold unless it ranks before them.
///
/// # Safety
/// For every method: the whole block calls it, after a barrier, and it ends with one.
pub struct Thresholds<'a, O: RadixOrder> {
    pub order: &'a O,
    pub keys: Global<O::Stored>,
    pub len: u32,
}

/// The bins take the place of the block's list, and room for a window of each warp follows.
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

/// The shared memory that a search takes.
pub const fn room_end(threads: u32) -> u32 {
    window_room_offset(threads) + size_of::<Window<u128>>() as u32 * threads / WARP
}

/// Counts items for one step of the search. It narrows their codes first, and then the indices of one code's items.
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
            // SAFETY: a barrier follows the clearing of the bins.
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
        // SAFETY: the type's rule.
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
        // SAFETY: the type's rule.
        unsafe {
            bins().clear();
            sync_threads();
            self.search(whole, kept, most, |counter| self.visit(self.len, |slot| slot, |_, item| counter.count(item)))
        }
    }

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
        // SAFETY: the places are inside the row.
        unsafe {
            self.visit(samples, place, |step, item| {
                minima[step as usize % MINIMA] = minima[step as usize % MINIMA].min(item)
            })
        };
        minima
    }

    /// Calls `visit` with the item at the `place` of each of this thread's share of `slots`, and with its step in a batch.
    #[inline(always)]
    unsafe fn visit(&self, slots: u32, place: impl Fn(u32) -> u32, mut visit: impl FnMut(u32, Ranked<O::Code>)) {
        let batch = Count::<LoadShape<O::Code>>::most();
        let mut first = thread_idx();
        while first < slots {
            let slot = |step: u32| first + step * block_dim();
            // SAFETY: the caller's places are inside the row, and steps stay below the count.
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

    /// Narrows the `window`, which has all the items that `count_all` counts, until from `least` to `most` of them pass.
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
            // SAFETY: the type's rule. All threads get the same answers, so they loop alike.
            let pass = |Bracket { window, below, .. }: Bracket<O::Code>| unsafe {
                count_all(&StepCounter { window, shift: window.shift(), is_by_index, tied_code });
                sync_threads();
                Alone.find_bin(&bins().take(), below, least - 1)
            };
            bracket = bracket.select(pass, |bracket| bracket.through() <= most);
            // A sample can have one item twice, so too many may pass even then.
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
