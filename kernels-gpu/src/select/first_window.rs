//! Guesses a narrow window for the first pass of a radix select, from 32 samples of the row, one for each lane of a
//! warp. That pass clamps all other codes into its end bins, so a bad guess only leaves more candidates, and never
//! changes which items are selected.

use super::histogram::Window;
use super::walk::QUAD;
use crate::block::sample_place;
use crate::order::{Bits, RadixOrder};
use crate::simt::Global;
use crate::simt::warp::{self, WARP, lane_id};

/// A lane's sample: the least of up to four neighbouring keys. If there are fewer, the last is repeated.
#[derive(Clone, Copy)]
pub struct Sample<Stored>([Stored; QUAD]);

impl<Stored: Copy> Sample<Stored> {
    /// Issues the loads of the lane's sample. It is one key, or the least of two if at most 1 in 64 of the `len` keys
    /// is `wanted`, or of four if at most 1 in 128 is. A minimum of several lies closer to such a low rank.
    ///
    /// # Safety
    /// The keys are in bounds, and at least one is wanted.
    #[inline(always)]
    pub unsafe fn load(keys: Global<Stored>, len: u32, wanted: u32) -> Self {
        let last = if wanted <= len / 128 { 3 } else { (wanted <= len / 64).into() };
        let first = keys.near(sample_place((len - last).into(), WARP, lane_id(), 0) as u32);
        // SAFETY: the first position is below `len - last`, and at most `last` is added to it.
        let key = |index: u32| unsafe { first.near(index.min(last)).load() };
        Self([key(0), key(1), key(2), key(3)])
    }

    /// A window that is likely to contain the codes at all ranks from `first` to `last`.
    ///
    /// By default it reaches from the least sample to the greatest, plus a margin. But if few items lie below the
    /// `last` rank, even the least of eight samples is seldom below that rank. So the lanes form groups of eight, and
    /// the window ends at the greatest of the four groups' minima. The higher the rank, the smaller the groups. The
    /// window's start is found in the same way from the other end.
    ///
    /// # Safety
    /// All lanes of the warp call this.
    #[inline(always)]
    pub unsafe fn window<O: RadixOrder<Stored = Stored>>(
        self,
        order: &O,
        len: u32,
        [first, last]: [u32; 2],
    ) -> Window<O::Code> {
        let [a, b, c, d] = order.codes_of(self.0);
        let Window { mut low, mut high } = Window::of(a.min(b).min(c.min(d)));
        for level in 0..WARP.ilog2() {
            // SAFETY: all lanes of the warp call this, and the number of iterations is a constant.
            let [other_low, other_high] = unsafe { warp::shuffle_xor([low, high], 1 << level) };
            // Whether this level of the butterfly stays inside a group, given the number of items `beyond` the rank.
            // Groups have 2, 4 or 8 lanes if that number is below 1/4, 1/8 or 1/16 of the row.
            let is_in_a_group = |beyond: u32| level < 3 && beyond < len >> (level + 2);
            low = if is_in_a_group(len - 1 - first) { low.max(other_low) } else { low.min(other_low) };
            high = if is_in_a_group(last) { high.min(other_high) } else { high.max(other_high) };
        }
        // A rank near an end of the row probably lies outside the samples, so the margin on that side is 4 or 8 times
        // the span, instead of half. It is at least 1, so that a window of one code is not also an end bin.
        let span = high.wrapping_sub(low);
        let far = |beyond: u32| span.min(O::Code::MAX >> 3) << if beyond < len / 256 { 3 } else { 2 };
        let margin = |beyond: u32| if beyond < len / 8 { far(beyond) } else { span >> 1 }.next();
        Window {
            low: low.wrapping_sub(margin(first).min(low)),
            high: high.wrapping_add(margin(len - 1 - last).min(order.greatest_code().wrapping_sub(high))),
        }
    }
}
