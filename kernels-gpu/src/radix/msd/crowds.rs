//! Splits *crowds*: bins that have too many items to order by swapping neighbours. Repeated and clustered keys make
//! them.
//!
//! The method is histogram equalisation: each bin is spread over as many bins as it has items, and the items are
//! counted again. That repeats until no crowd is *mixed*, that is, until each has a single code. If the order of ties
//! would show, a crowd's items must also be in the order of their slots. They nearly are if the final count goes warp
//! by warp.
//!
//! ```text
//! codes            500 7 9 7 7 8       crowded above 2 items
//! first count      (7 9 7 7 8) (500)
//! second count     (7 7 7) (8) (9) (500)
//! ```
//!
//! An estimate has only 31 bits. If different codes in a crowd have the same estimate, spreading can't separate them.
//! All crowds then get new estimates, each from its own range of codes.

use super::bins::{self, Bins, CROWDED, PerSlot};
use super::mark::{Estimate, Ticketed, fraction_bits};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{sync_threads, sync_threads_or};
use crate::simt::{Shared, opaque, pin, reciprocal};
use crate::thread::{Registers, Tag};

/// While the fullest bin has more items than this, and keeps shrinking, it is assumed to be mixed, and is spread again
/// without comparing its codes.
const SURELY_MIXED: u32 = 128;

/// What is known of a crowd.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Crowd {
    /// The slot and the estimate of the crowd's *base*: its item with ticket 0, with which the others are compared.
    base: [u32; 2],
    /// How far its codes reach below the base's and above it, as the bits of two [`distance`]s.
    extent: [u32; 2],
}

/// A thread's tickets from one count, in few registers.
pub struct Tickets<O: RadixOrder, T: Tag> {
    /// The ticket of each step, in 16 bits: two to a word.
    packed: PerSlot<u32, O, T>,
    /// A bit for each step whose item was the first in its bin.
    firsts: u32,
}

impl<O: RadixOrder, T: Tag> Tickets<O, T> {
    #[inline(always)]
    pub fn of(bins: &Bins<O, T>, words: &PerSlot<Ticketed, O, T>) -> Self {
        let (mut packed, mut firsts) = (Registers::zeroed(), 0);
        // SAFETY: steps stay below the count.
        bins.steps().for_each(|step| unsafe {
            let ticket = words.get(step).ticket();
            firsts |= u32::from(ticket == 0) << step;
            packed.set(step / 2, opaque(packed.get(step / 2) | ticket << (16 * (step % 2))));
        });
        Self { packed, firsts: opaque(firsts) }
    }
}

/// Counts the items again until every crowd has a single code, and returns their final tickets. The counters then hold
/// the bins' starts. Unless it `keeps_ties` in order, ties may get their tickets in any order.
///
/// # Safety
/// All threads of the block call this, after a barrier. The counters hold the starts of the bins of the `estimates`,
/// whose count gave the `tickets`. The `fullest` bin's count is above [`CROWDED`]. If the estimates `are_exact`,
/// different codes have different estimates.
#[inline(always)]
pub unsafe fn resolve<O: RadixOrder, T: Tag>(
    bins: &Bins<O, T>,
    tickets: Tickets<O, T>,
    estimates: PerSlot<Estimate, O, T>,
    mut fullest: u32,
    are_exact: bool,
    keeps_ties: bool,
) -> PerSlot<Ticketed, O, T> {
    let mut crowds = Crowds { bins, estimates, tickets };
    let (mut may_be_mixed, mut was_warp_by_warp) = (true, false);
    // SAFETY: branches depend only on block-wide results, so all threads reach the barriers, which separate the
    // reading, clearing and counting of the counters. The loop ends, since spreading multiplies the difference between
    // two estimates in a crowd, and new estimates separate its least code from its greatest.
    unsafe {
        // Comparing codes and counting warp by warp are both slow, and crowds of distinct keys need neither.
        let has_ties = sync_threads_or(crowds.has_ties());
        // Spreading is sure to separate exact estimates, so their codes are compared only after it.
        let mut compares_codes = has_ties && !are_exact;
        while fullest > CROWDED {
            may_be_mixed = may_be_mixed && (!compares_codes || crowds.are_any_mixed());
            if !may_be_mixed && (was_warp_by_warp || !keeps_ties) {
                break;
            }
            // Only the final count must go warp by warp. This one is likely final if crowds are small, or estimates
            // exact.
            was_warp_by_warp = keeps_ties && (!may_be_mixed || has_ties && (are_exact || fullest <= SURELY_MIXED));
            crowds.equalise();
            sync_threads();
            bins.clear();
            sync_threads();
            crowds.tickets = Tickets::of(bins, &bins.count(&crowds.estimates, was_warp_by_warp));
            let before = core::mem::replace(&mut fullest, bins.sum_counters(false));
            compares_codes = has_ties && fullest <= SURELY_MIXED || fullest >= before - before / 8;
        }
        let ticket = |step: u32| crowds.tickets.packed.get(step / 2) >> (16 * (step % 2)) & 0xFFFF;
        Registers::from_fn(bins.steps(), |step| crowds.estimates.get(step).with_ticket(ticket(step)))
    }
}

/// How far `code` lies above `base`, or below it, in [`Bits::UNIT`]s. It rises with the code, and is zero only for the
/// base. So one word stands for a code of any width, and one atomic finds the extent of many.
#[inline(always)]
fn distance<B: Bits>(code: B, base: B) -> f32 {
    let magnitude = if code < base { base.wrapping_sub(code) } else { code.wrapping_sub(base) }.magnitude();
    if code < base { -magnitude } else { magnitude }
}

#[inline(always)]
fn is_crowd(entry: Shared<Crowd>) -> bool {
    bins::no_crowd().is_before(entry)
}

/// One thread's state while crowds are split.
///
/// # Safety
/// All threads of the block call each method, but only warps with items call those that take a step. The counters hold
/// the starts of the estimates' bins, and a barrier has followed their writing.
struct Crowds<'a, O: RadixOrder, T: Tag> {
    bins: &'a Bins<'a, O, T>,
    estimates: PerSlot<Estimate, O, T>,
    tickets: Tickets<O, T>,
}

impl<O: RadixOrder, T: Tag> Crowds<'_, O, T> {
    /// The start and the length of the bin of a step's item.
    #[inline(always)]
    unsafe fn bin(&self, step: u32) -> (u32, u32) {
        // SAFETY: the bin is below `Bins::slots`, and no thread is writing the counters. `Mark::NONE` follows the last
        // counter, and the `min` turns it into that bin's end.
        unsafe {
            let counter = bins::counter(opaque(self.estimates.get(step).0) >> fraction_bits());
            let start = counter.load();
            (start, counter.at(1).load().min(self.bins.slots()) - start)
        }
    }

    /// The entry in the table of crowds for a step's bin, and whether the bin is a crowd. If not, the entry is another
    /// bin's, or unused.
    #[inline(always)]
    unsafe fn crowd(&self, step: u32) -> (Shared<Crowd>, bool) {
        // SAFETY: the warp has items, so the step has an estimate, and the counters hold the bins' starts.
        let (start, len) = unsafe { self.bin(step) };
        let least = const { bins::least_crowd(Bins::<O, T>::ITEM_BYTES) };
        (bins::crowds().at(start / least), len > least)
    }

    /// Calls `visit` with each step, if the warp has items.
    #[inline(always)]
    fn for_each(&mut self, mut visit: impl FnMut(&mut Self, u32)) {
        if self.bins.warp_has_items() {
            self.bins.steps().for_each(|step| visit(self, step));
        }
    }

    /// Spreads each bin over as many bins as it has items, from the bin's start on.
    #[inline(always)]
    unsafe fn equalise(&mut self) {
        // SAFETY: only warps with items visit their steps, and the counters hold the bins' starts until the next
        // barrier.
        self.for_each(|this, step| unsafe {
            let (start, len) = this.bin(step);
            this.estimates.set(step, Estimate(opaque(this.estimates.get(step).spread_over(start, len).0)));
        });
    }

    /// Whether the thread's items at two consecutive steps have the same estimate. It is a cheap hint: if a bucket has
    /// crowds of ties, some thread likely finds a pair.
    #[inline(always)]
    unsafe fn has_ties(&mut self) -> bool {
        let mut has_ties = false;
        // SAFETY: steps stay below the count.
        self.for_each(|this, step| unsafe {
            has_ties |= step > 0 && this.estimates.get(step).0 == this.estimates.get(step.max(1) - 1).0;
        });
        has_ties
    }

    /// Whether any crowd has several codes. If spreading would not separate them, all crowds get new estimates.
    #[inline(always)]
    unsafe fn are_any_mixed(&mut self) -> bool {
        // SAFETY: branches depend on block-wide votes, so all threads reach the barriers. Those separate the writing of
        // the bases from their reading, and the measuring of the extents from their use.
        unsafe {
            let entries = self.choose_bases();
            sync_threads();
            let (is_mixed, is_stuck) = self.compare_with_bases(&entries);
            let is_mixed = sync_threads_or(is_mixed);
            if is_mixed && sync_threads_or(is_stuck) {
                self.measure();
                sync_threads();
                self.estimate_again();
            }
            is_mixed
        }
    }

    /// Writes the entry of each crowd. For each step, it returns the entry of the item's crowd, or [`bins::no_crowd`].
    #[inline(always)]
    unsafe fn choose_bases(&self) -> PerSlot<Shared<Crowd>, O, T> {
        let span = self.bins.span();
        let mut entries = Registers::zeroed();
        // SAFETY: a crowd has one item with ticket 0, which writes its entry. Crowds start more than `least_crowd`
        // slots apart, so no two have the same entry.
        unsafe {
            if self.bins.warp_has_items() {
                entries.fill(self.bins.steps(), |step| {
                    let (crowd, is_crowd) = self.crowd(step);
                    pin(if is_crowd { crowd } else { bins::no_crowd() })
                });
                self.bins.steps().for_each(|step| {
                    if is_crowd(entries.get(step)) & (self.tickets.firsts >> step & 1 == 1) {
                        let base = [span.slot(step), self.estimates.get(step).0];
                        entries.get(step).store(Crowd { base, extent: [0; 2] });
                    }
                });
            }
        }
        entries
    }

    /// Whether any of the thread's items differs in code from its crowd's base, and whether any of those is *stuck*: it
    /// has the base's estimate all the same.
    #[inline(always)]
    unsafe fn compare_with_bases(&mut self, entries: &PerSlot<Shared<Crowd>, O, T>) -> (bool, bool) {
        let span = self.bins.span();
        let (mut is_mixed, mut is_stuck) = (false, false);
        // SAFETY: a barrier follows the choice of the bases. The entry for items outside a crowd names the first slot.
        self.for_each(|this, step| unsafe {
            let [base, estimate] = entries.get(step).load_head::<[u32; 2]>();
            let differs = is_crowd(entries.get(step)) & (this.bins.code(span.slot(step)) != this.bins.code(base));
            is_mixed |= differs;
            is_stuck |= differs & (estimate == this.estimates.get(step).0);
        });
        (is_mixed, is_stuck)
    }

    /// The distance of a step's item from the base of its crowd, and the crowd's extent, if it is in one.
    #[inline(always)]
    unsafe fn distance_in_crowd(&self, step: u32) -> Option<(f32, Shared<u32>)> {
        // SAFETY: a barrier follows `choose_bases`, so a crowd's entry names a slot of the tile. The extent is the
        // entry's third and fourth word.
        unsafe {
            let (crowd, is_crowd) = self.crowd(step);
            is_crowd.then(|| {
                let code = self.bins.code(self.bins.span().slot(step));
                (distance(code, self.bins.code(crowd.load_head())), crowd.cast::<u32>().at(2))
            })
        }
    }

    /// Widens each crowd's extent to the thread's items.
    #[inline(always)]
    unsafe fn measure(&mut self) {
        // SAFETY: a barrier follows `choose_bases`, and only atomics touch an extent until the next barrier.
        self.for_each(|this, step| unsafe {
            if let Some((distance, extent)) = this.distance_in_crowd(step) {
                // Floats that aren't negative compare as their bits do. The load comes first since most items don't
                // widen the extent, and their atomics would queue.
                let side = extent.at((distance > 0.0).into());
                if distance.abs().to_bits() > side.atomic_load() {
                    side.atomic_max(distance.abs().to_bits());
                }
            }
        });
    }

    /// Spreads the codes of each crowd over the whole of its bin.
    #[inline(always)]
    unsafe fn estimate_again(&mut self) {
        // SAFETY: a barrier follows the measuring. The product is between zero and about the size of a bin.
        self.for_each(|this, step| unsafe {
            if let Some((distance, extent)) = this.distance_in_crowd(step) {
                let [below, above] = extent.cast::<[u32; 2]>().load().map(f32::from_bits);
                let size = 1 << fraction_bits();
                let factor = size as f32 * reciprocal((below + above).max(O::Code::UNIT));
                let fraction: u32 = ((distance + below) * factor).to_int_unchecked();
                let start = Estimate::start_of(this.estimates.get(step).bin());
                this.estimates.set(step, Estimate(start.0 + fraction.min(size - 1)));
            }
        });
    }
}
