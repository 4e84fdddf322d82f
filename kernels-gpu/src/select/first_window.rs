//! The window of a radix selection's first pass: the codes near the ranks' places among 32 samples. The bins at its ends take all other
//! codes, so the sample decides only how many candidates are left.

use super::histogram::Window;
use super::walk::QUAD;
use crate::block::sample_place;
use crate::order::{Bits, RadixOrder};
use crate::simt::Global;
use crate::simt::warp::{self, WARP, lane_id};

/// A lane's sample, which is the least of these keys.
#[derive(Clone, Copy)]
pub struct Sample<Stored>([Stored; QUAD]);

impl<Stored: Copy> Sample<Stored> {
    /// Starts to load it. It is one key, unless very few of the `len` are `wanted`.
    ///
    /// # Safety
    /// The keys are in bounds, and at least one is wanted.
    #[inline(always)]
    pub unsafe fn load(keys: Global<Stored>, len: u32, wanted: u32) -> Self {
        let last = if wanted <= len / 128 { 3 } else { (wanted <= len / 64).into() };
        let first = keys.near(sample_place((len - last).into(), WARP, lane_id(), 0) as u32);
        // SAFETY: the run ends in the row.
        let key = |index: u32| unsafe { first.near(index.min(last)).load() };
        Self([key(0), key(1), key(2), key(3)])
    }

    /// The codes among which the ranks from the `first` to the `last` likely lie.
    ///
    /// If few items lie below the last rank, the least code of eight samples is seldom below it. So the window ends at the greatest
    /// of four such minima. With more items there, the groups are smaller. Its start is the mirror image of that.
    ///
    /// # Safety
    /// The whole warp calls this.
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
            // SAFETY: all lanes loop alike.
            let [other_low, other_high] = unsafe { warp::shuffle_xor([low, high], 1 << level) };
            let is_in_a_group = |beyond: u32| level < 3 && beyond < len >> (level + 2);
            low = if is_in_a_group(len - 1 - first) { low.max(other_low) } else { low.min(other_low) };
            high = if is_in_a_group(last) { high.min(other_high) } else { high.max(other_high) };
        }
        // A rank near an end of the row lies beyond the sample. And a single code must not share its bin with the rest.
        let span = high.wrapping_sub(low);
        let far = |beyond: u32| span.min(O::Code::MAX >> 3) << if beyond < len / 256 { 3 } else { 2 };
        let margin = |beyond: u32| if beyond < len / 8 { far(beyond) } else { span >> 1 }.next();
        Window {
            low: low.wrapping_sub(margin(first).min(low)),
            high: high.wrapping_add(margin(len - 1 - last).min(order.greatest_code().wrapping_sub(high))),
        }
    }
}
