//! Bins that have too many items to order by swapping neighbours. Repeated and clustered keys make such *crowds*.
//!
//! The counts are a histogram of the keys, so they can equalise it: each bin is spread over as many bins as it has items, and
//! the items are counted again. That goes on until each crowd that is left has a single code. If the order of ties would show, those
//! items must also be in the order of their slots, which they nearly are if the warps count in turn.
//!
//! ```text
//! codes            500 7 9 7 7 8       crowded above 2 items
//! first count      (7 9 7 7 8) (500)
//! second count     (7 7 7) (8) (9) (500)
//! ```
//!
//! An estimate has 31 bits. Where those can't tell the codes of a crowd apart, it gets new ones from that crowd's own range.

use super::bins::{self, Bins, CROWDED, PerSlot};
use super::mark::{Estimate, Ticketed, fraction_bits};
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{sync_threads, sync_threads_or};
use crate::simt::{Shared, opaque, pin, reciprocal};
use crate::thread::{Registers, Tag};

/// While the fullest bin has more items than this, and shrinks, it is spread again without a look at its codes.
const SURELY_MIXED: u32 = 128;

/// What is known of a crowd.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Crowd {
    /// The slot of its first item to be counted, its *base*, and that item's estimate.
    base: [u32; 2],
    /// How far its codes reach below the base's and above it, as the bits of two [`distance`]s.
    extent: [u32; 2],
}

/// A thread's tickets from one count, in few registers.
pub struct Tickets<O: RadixOrder, T: Tag> {
    /// Two to a word.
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

/// Counts the items again until every crowd has a single code, and returns their last tickets. The counters then hold the
/// bins' starts. Unless it `keeps_ties` in order, ties may get their tickets in any order.
///
/// # Safety
/// The whole block calls this, after a barrier. The counters hold the starts of the `estimates`' bins, which gave these `tickets`.
/// The `fullest` of those is crowded. If they `are_exact`, different codes have different estimates.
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
    // SAFETY: the caller's contract, and barriers part the phases. Spreading multiplies the difference between two estimates in
    // a crowd, and new estimates part its least code from its greatest, so the loop ends.
    unsafe {
        // Crowds of distinct keys need neither a look at their codes nor turns, which are both slow.
        let has_ties = sync_threads_or(crowds.has_ties());
        // Spreading is sure to part exact estimates, so then the look waits until that is done.
        let mut compares_codes = has_ties && !are_exact;
        while fullest > CROWDED {
            may_be_mixed = may_be_mixed && (!compares_codes || crowds.are_any_mixed());
            if !may_be_mixed && (was_warp_by_warp || !keeps_ties) {
                break;
            }
            // Only the last count needs turns. This may well be that if crowds are small, or estimates exact.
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

/// How far `code` lies above `base`, or below it, in [`Bits::UNIT`]s. It rises with the code, and is zero only for the base. So
/// one word stands for a code of any width, and one atomic finds the extent of many.
#[inline(always)]
fn distance<B: Bits>(code: B, base: B) -> f32 {
    let magnitude = if code < base { base.wrapping_sub(code) } else { code.wrapping_sub(base) }.magnitude();
    if code < base { -magnitude } else { magnitude }
}

#[inline(always)]
fn is_crowd(entry: Shared<Crowd>) -> bool {
    bins::no_crowd().is_before(entry)
}

/// A thread's part in the work.
///
/// # Safety
/// The whole block calls each method. The counters hold the starts of the estimates' bins.
struct Crowds<'a, O: RadixOrder, T: Tag> {
    bins: &'a Bins<'a, O, T>,
    estimates: PerSlot<Estimate, O, T>,
    tickets: Tickets<O, T>,
}

impl<O: RadixOrder, T: Tag> Crowds<'_, O, T> {
    /// The start and the length of the bin of a step's item.
    #[inline(always)]
    unsafe fn bin(&self, step: u32) -> (u32, u32) {
        // SAFETY: the type's rule, and a mark that is greater than any start follows the last counter.
        unsafe {
            let counter = bins::counter(opaque(self.estimates.get(step).0) >> fraction_bits());
            let start = counter.load();
            (start, counter.at(1).load().min(self.bins.slots()) - start)
        }
    }

    /// The entry of a step's bin, and whether that is a crowd. Otherwise the entry is another's, or unused.
    #[inline(always)]
    unsafe fn crowd(&self, step: u32) -> (Shared<Crowd>, bool) {
        // SAFETY: the type's rule.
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

    #[inline(always)]
    unsafe fn equalise(&mut self) {
        // SAFETY: the type's rule.
        self.for_each(|this, step| unsafe {
            let (start, len) = this.bin(step);
            this.estimates.set(step, Estimate(opaque(this.estimates.get(step).spread_over(start, len).0)));
        });
    }

    /// Whether two of the thread's items in a row have one estimate. In a bucket with crowds of ties, some thread's likely do.
    #[inline(always)]
    unsafe fn has_ties(&mut self) -> bool {
        let mut has_ties = false;
        // SAFETY: steps stay below the count.
        self.for_each(|this, step| unsafe {
            has_ties |= step > 0 && this.estimates.get(step).0 == this.estimates.get(step.max(1) - 1).0;
        });
        has_ties
    }

    /// Whether any crowd has several codes. If spreading would not part them, crowds get new estimates.
    #[inline(always)]
    unsafe fn are_any_mixed(&mut self) -> bool {
        // SAFETY: the whole block branches alike, and barriers part the phases.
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

    /// Makes the entry of each crowd, and returns that of each step's item.
    #[inline(always)]
    unsafe fn choose_bases(&self) -> PerSlot<Shared<Crowd>, O, T> {
        let span = self.bins.span();
        let mut entries = Registers::zeroed();
        // SAFETY: the type's rule. Each crowd has one first item, and starts too far from the next to share its entry.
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

    /// Whether any of the thread's items in a crowd has another code than the base, and whether any such has the same estimate.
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
        // SAFETY: the type's rule, and a barrier follows the choice of the bases.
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
        // SAFETY: the type's rule, and only atomics touch an extent until the next barrier.
        self.for_each(|this, step| unsafe {
            if let Some((distance, extent)) = this.distance_in_crowd(step) {
                // Most items don't widen it, and their atomics would queue.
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
