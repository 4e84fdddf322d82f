//! Sorts a bucket on chip. A counting sort puts the items into about as many *bins* as there are items, by
//! interpolating each code between the least and the greatest. Swaps of neighbours then order the few items in each
//! bin.
//!
//! ```text
//! codes            52 10 97 45 33      five bins over 10..=97
//! bins              2  0  4  2  1
//! in bin order     10 33 52 45 97
//! after swaps      10 33 45 52 97
//! ```
//!
//! Items stay in the slots that they were loaded into, and only their 32-bit [marks](super::mark) move. But if codes
//! have 32 bits, there are no values, and keys that tie are identical, then the codes themselves move. Bins that get
//! many items are first split by [`crowds`].

use super::bins::{self, Bins, CROWDED, PerSlot};
use super::crowds::Tickets;
use super::mark::{Estimate, Mark, Ticketed, dropped_bits, fraction_bits};
use super::output::Output;
use super::scale::{Scale, ValueScale};
use super::{crowds, gather, mark_order};
use crate::block::{Hop, Range};
use crate::order::{Bits, RadixOrder};
use crate::simt::opaque;
use crate::simt::thread::{sync_threads, thread_idx};
use crate::simt::warp::sync_warp;
use crate::thread::{Item, Registers, Tag};

/// Where the items lie, from the origin on.
#[derive(Clone, Copy)]
pub enum Source {
    /// In the runs that the previous round left. The gather's map is built.
    Runs,
    /// Consecutive. No round has narrowed the range of their keys, so floats may have both signs.
    Range { has_floats: bool },
}

/// What [`sort`] leaves in order in the slots' words.
#[derive(Clone, Copy, PartialEq)]
pub enum Sorted {
    Marks,
    Codes,
}

/// Sorts a `range` that a block can hold, and that isn't empty. `first_index` maps the range's start to the new index
/// of its first item. A barrier must come before the next call.
///
/// # Safety
/// All threads of the block call this, with the shared memory of the finish. No other block touches the range, in the
/// input or the output of `hop`.
#[inline(always)]
pub unsafe fn sort_range<O: RadixOrder, T: Tag>(
    order: &O,
    hop: &Hop,
    range: Range,
    has_floats: bool,
    first_index: impl Fn(u64) -> u64,
) {
    let bins = Bins::<O, T>::new(order, range.len as u32);
    // SAFETY: all threads reach the barrier after the reset. The range is this block's alone, and `sort` ends with a
    // barrier, so all items are loaded before any is stored.
    unsafe {
        bins::reset(range.start);
        sync_threads();
        let sorted = sort(&bins, hop, Source::Range { has_floats }, false);
        let start = bins::origin();
        Output { start, first_index: first_index(start), is_part: false }.store(&bins, hop, sorted);
    }
}

/// Loads the items into the tile, and sorts their marks. Where it can, it sorts their codes instead, unless the caller
/// `needs_marks`. It ends with a barrier.
///
/// # Safety
/// All threads of the block call this, after the barrier that follows [`bins::reset`]. The items are in the input of
/// `hop`.
#[inline(always)]
pub unsafe fn sort<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, hop: &Hop, source: Source, needs_marks: bool) -> Sorted {
    // SAFETY: branches around barriers depend only on arguments and block-wide reductions, so they are uniform across
    // the block. A bin's start plus a ticket is a different slot for each item, below `Bins::slots`. Barriers separate
    // the reading of the counters from the scatter that overwrites them.
    unsafe {
        let Loaded { codes, range, ties_show } = load(bins, hop, source);
        let ([low, high], ties_show) = bins::range_and_any(range, ties_show);
        let span = bins.span();
        let moves_codes = O::Code::BITS == u32::BITS && !ties_show && !needs_marks;
        let sorted = if moves_codes { Sorted::Codes } else { Sorted::Marks };
        if low == high {
            if bins.warp_has_items() {
                let word = |slot: u32| if moves_codes { low.widen() as u32 } else { slot };
                bins.steps().for_each(|step| bins::counter(span.slot(step)).store(word(span.slot(step))));
            }
            sync_threads();
            return sorted;
        }

        // Count the items into bins. The flags say whether different codes can have the same bin, or marks that agree.
        let scale = Scale::new(high.wrapping_sub(low), bins.len << fraction_bits());
        let may_share_bins = !scale.keeps_apart::<O::Code>(fraction_bits());
        let has_floats = matches!(source, Source::Range { has_floats: true });
        let may_agree = !scale.keeps_apart::<O::Code>(dropped_bits());
        let by_value = ValueScale::new([low, high], bins.len << fraction_bits())
            .filter(|_| has_floats && may_agree && may_share_bins);
        let reloaded = |step: u32| bins.code(span.slot(step));
        // There are no registers to keep wider codes in.
        let code = |step: u32| if O::Code::BITS > u32::BITS { reloaded(step) } else { codes.get(step) };
        let mut words = bins.count(&estimates(bins, low, scale, by_value, code), ties_show && !may_share_bins);
        let fullest = bins.sum_counters(false);
        if may_share_bins && fullest > CROWDED {
            let tickets = Tickets::of(bins, &words);
            let estimates = estimates(bins, low, scale, by_value, reloaded);
            words = crowds::resolve(bins, tickets, estimates, fullest, scale.keeps_apart::<O::Code>(0), !moves_codes);
        }

        // Add each bin's start to its tickets, and scatter the marks or codes to those slots.
        if bins.warp_has_items() {
            bins.steps().for_each(|step| {
                let word = words.get(step);
                words.set(step, Ticketed(opaque(word.after(bins::counter(word.bin()).load()).0)))
            });
        }
        sync_threads();
        if bins.warp_has_items() && moves_codes {
            let span = bins.span();
            let mut codes = Registers::from_fn(bins.steps(), |step| bins.code(span.slot(step)).widen() as u32);
            if !span.fills_warp(bins.steps()) {
                let has_item = span.only_if(true);
                bins.steps().for_each(|step| codes.set(step, if has_item(step) { codes.get(step) } else { u32::MAX }));
            }
            bins.steps().for_each(|step| bins::counter(words.get(step).ticket()).store(codes.get(step)));
        } else if bins.warp_has_items() {
            let span = bins.span();
            bins.steps().for_each(|step| {
                let word = words.get(step);
                bins::marks().at(word.ticket()).store(word.in_slot(span.slot(step)))
            });
        }
        sync_threads();

        // Order each bin.
        if may_share_bins || ties_show {
            mark_order::sort_within_bins(bins);
        }
        if may_agree && !moves_codes {
            mark_order::sort_runs_that_agree(bins);
        }
        sorted
    }
}

/// What a thread knows of the items that it loaded.
struct Loaded<O: RadixOrder, T: Tag> {
    codes: PerSlot<O::Code, O, T>,
    /// The least and the greatest of the thread's codes.
    range: [O::Code; 2],
    /// Whether the order of ties could show in the output: there are values, or keys with different bits may tie.
    ties_show: bool,
}

/// Fills the tile, and clears the counters.
#[inline(always)]
unsafe fn load<O: RadixOrder, T: Tag>(bins: &Bins<O, T>, hop: &Hop, source: Source) -> Loaded<O, T> {
    let order = bins.order;
    let span = bins.span();
    let mut ties_show = T::PRESENT;
    let mut codes = Registers::zeroed();
    let (mut low, mut high) = (O::Code::MAX, O::Code::ZERO);
    // SAFETY: only the bucket's items are loaded, and a thread writes only its own slots of the tile. A warp reads only
    // its own slots' differences, and `sync_warp` separates that from clearing the same words as counters.
    unsafe {
        if bins.warp_has_items() {
            let (origin, steps) = (bins::origin(), bins.steps());
            let items = match source {
                Source::Runs => gather::load_items::<O, T, _>(hop, origin, steps, bins::gather().offsets(span, steps)),
                Source::Range { .. } => {
                    gather::load_items::<O, T, _>(hop, origin, steps, |step| span.link(step).offset)
                }
            };
            sync_warp();
            bins.clear();
            codes.fill(bins.steps(), |step| {
                let key = order.encode(items.get(step).key);
                bins.tile().at(span.slot(step)).put(Item { key, tag: items.get(step).tag });
                ties_show |= order.may_tie_with_other_bits(&key);
                (low, high) = (low.min(order.code(&key)), high.max(order.code(&key)));
                order.code(&key)
            });
        }
        if thread_idx() == 0 {
            bins::marks().at(bins.slots()).store(Mark::NONE);
        }
        Loaded { codes, range: [low, high], ties_show }
    }
}

/// The [`Estimate`] of each of the thread's codes, in the range from the `low` code up. A slot without an item gets the
/// bin with the slot's own index, which comes after every item's bin.
#[inline(always)]
unsafe fn estimates<O: RadixOrder, T: Tag>(
    bins: &Bins<O, T>,
    low: O::Code,
    scale: Scale,
    by_value: Option<ValueScale>,
    code: impl Fn(u32) -> O::Code,
) -> PerSlot<Estimate, O, T> {
    let span = bins.span();
    let mut estimates = Registers::zeroed();
    // SAFETY: steps stay below the count, and the thread has written its own slots.
    unsafe {
        if bins.warp_has_items() {
            estimates.fill(bins.steps(), |step| Estimate(scale.of(code(step).wrapping_sub(low))));
            if let Some(scale) = by_value {
                estimates.fill(bins.steps(), |step| Estimate(scale.of(bins.code(span.slot(step)))));
            }
            if !span.fills_warp(bins.steps()) {
                bins.steps().for_each(|step| {
                    if !span.link(step).valid {
                        estimates.set(step, Estimate::start_of(span.slot(step)));
                    }
                });
            }
        }
    }
    estimates
}
