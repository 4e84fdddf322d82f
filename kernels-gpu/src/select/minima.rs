//! Finds a [threshold](super::threshold) from the first batch of a spread [`Walk`]. The filter reads that batch anyway,
//! so the threshold costs no further traffic to device memory.
//!
//! Each thread divides its keys of the batch into four *stripes*, and keeps the minimum of each. The *quota* q is the
//! number of minima that must pass. At least q items are no greater than the q-th least minimum, and if q is well below
//! the number of stripes, not many more of the batch are: about 64 for q = 50 and 128 stripes. Each further batch adds
//! about as many.
//!
//! ```text
//! stripes    (9 4)  (7 8)  (2 5)  (6 3)
//! minima      4      7      2      3        for q = 3 the threshold is 4, which 2, 3 and 4 pass
//! ```
//!
//! With q = k, enough items are sure to pass. With many batches, a [smaller quota](estimated_quota) is almost surely
//! enough, and lets far fewer pass.

use super::bracket::Bracket;
use super::histogram::Window;
use super::ranked::Ranked;
use super::shortlist::hull;
use super::team::{Alone, Team};
use super::threshold::{bins, surely_above, window_room};
use super::walk::{Walk, keys_per_load};
use crate::order::{Bits, RadixOrder};
use crate::simt::reciprocal;
use crate::simt::thread::{block_dim, sync_threads};
use crate::simt::warp::{self, WARP, lane_id};

/// The stripes of each thread.
pub const STRIPES: usize = 4;

/// Up to this quota, a block of one warp sorts its lanes' least values instead of building a histogram.
const MOST_IN_A_WARP: u32 = 16;

/// The most minima that may pass, for a `quota` that must. A few spare ones cost less than another pass of the search.
#[inline(always)]
pub const fn most_minima(quota: u32) -> u32 {
    quota + quota / 8 + 2
}

/// A quota below `kept` for a row of many `batches`, of which the first serves as a sample. It applies to one minimum
/// for each of the `threads`. `None` unless it is at most half of `kept`, and of `threads`.
///
/// The first batch almost surely has fewer of the wanted items than this quota. If neighbouring keys are similar, it
/// may have all of them. But then a whole load passes with each minimum, so a quota of `kept` over the keys of a load
/// is enough.
#[inline(always)]
pub fn estimated_quota(kept: u32, batches: u32, key_bytes: usize, threads: u32) -> Option<u32> {
    let quota = surely_above(kept as f32 * reciprocal(batches as f32)).max(kept / keys_per_load(key_bytes) + 2);
    (2 * quota <= kept.min(threads)).then_some(quota)
}

/// A threshold that at least `kept` of the block's items pass. Fewer may pass if the block has too few items, or if it
/// `may_estimate` and the estimate is too low. The walk is over `len` keys.
///
/// # Safety
/// All threads of the block call this, after a barrier. There are more keys than a warp has lanes, so the walk has a
/// batch.
#[inline(always)]
pub unsafe fn threshold<O: RadixOrder>(
    order: &O,
    walk: &Walk<O::Stored>,
    len: u32,
    kept: u32,
    may_estimate: bool,
) -> Ranked<O::Code> {
    let mut quota = kept;
    // A stripe with no key keeps `MAX`, which no window contains.
    let mut values = [O::Code::MAX; STRIPES];
    let mut tied_code = None;
    // SAFETY: the walk has a batch 0. Every branch around a barrier or a shuffle depends only on values that are
    // uniform across the block. The barrier in `hull` separates clearing the bins from counting, and in each pass
    // barriers separate counting from taking, and taking from the next counting.
    unsafe {
        let visit = |bit: u32, keys, is_real: bool| {
            if is_real {
                let rough = order.rough_codes(keys);
                for index in 0..Walk::<O::Stored>::IN_A_QUAD as usize {
                    let stripe = (bit as usize + index) % STRIPES;
                    values[stripe] = values[stripe].min(rough[index]);
                }
            }
        };
        walk.for_each(0, || {}, visit);
        for value in &mut values {
            *value = if *value == O::Code::MAX { *value } else { *value >> O::ROUGH_SHIFT };
        }
        if may_estimate
            && walk.batches > 1
            && let Some(estimate) = estimated_quota(kept, walk.batches, size_of::<O::Stored>(), block_dim())
        {
            let least = own_window(values, quota).low;
            (values, quota) = ([O::Code::MAX; STRIPES], estimate);
            values[0] = least;
        }
        if block_dim() == WARP
            && quota <= MOST_IN_A_WARP
            && let Some(last) = in_one_warp(own_window(values, quota).low, quota)
        {
            return Ranked { code: order.code_of_rough(last), ..Ranked::NONE };
        }
        bins().clear();
        let mut window = hull(own_window(values, quota), window_room());
        window.low = window.low.min(window.high);

        loop {
            let pass = |Bracket { window, below, .. }: Bracket<O::Code>| {
                (0..STRIPES).for_each(|stripe| bins().count(window, window.shift(), values[stripe]));
                sync_threads();
                Alone.find_bin(&bins().take(), below, quota - 1)
            };
            let bracket = Bracket::new(window).select(pass, |bracket| bracket.through() <= most_minima(quota));
            let (is_found, last) = (bracket.through() >= quota, bracket.window.high);
            if let Some(code) = tied_code {
                return Ranked { code, index: if is_found { last.widen() as u32 } else { u32::MAX } };
            }
            let code = if is_found { order.code_of_rough(last) } else { order.greatest_code() };
            if is_found && bracket.through() <= most_minima(quota) + quota / 2 {
                return Ranked { code, ..Ranked::NONE };
            }

            // Too many minima tie with the threshold, or there are too few. So search again for an index that breaks
            // the tie, among the positions of the first four keys of each thread that pass.
            let mut passing = walk.test(0, &order.are_at_most(code));
            for stripe in 0..STRIPES {
                let position = || O::Code::truncate(walk.position(0, passing.trailing_zeros()).into());
                values[stripe] = if passing == 0 { O::Code::MAX } else { position() };
                passing &= passing.wrapping_sub(1);
            }
            (tied_code, quota) = (Some(code), kept);
            window = Window { low: O::Code::ZERO, high: O::Code::truncate(len.into()) };
        }
    }
}

/// The `quota`-th least of the lanes' values, or `None` if too many tie with it. A bitonic sort across the warp takes
/// far fewer instructions than a histogram.
#[inline(always)]
unsafe fn in_one_warp<B: Bits>(mut least: B, quota: u32) -> Option<B> {
    // SAFETY: the block is one warp, all of whose lanes call this, and the loops' bounds are constants.
    unsafe {
        for level in 1..WARP.ilog2() + 1 {
            for step in 0..level {
                // Each level first compares mirrored lanes, so all of its runs ascend.
                let top = 1 << (level - 1 - step);
                let other = warp::shuffle_xor(least, if step == 0 { 2 * top - 1 } else { top });
                least = if lane_id() & top == 0 { least.min(other) } else { least.max(other) };
            }
        }
        let last = warp::shuffle(least, quota - 1);
        (last < warp::shuffle(least, most_minima(quota))).then_some(last)
    }
}

/// The thread's contribution to the window that is searched. If the block has at least `quota` threads, the window need
/// only cover each thread's least value, which makes the bins much narrower.
#[inline(always)]
fn own_window<B: Bits>(values: [B; STRIPES], quota: u32) -> Window<B> {
    let real = |value: B| if value == B::MAX { B::ZERO } else { value };
    let low = (0..STRIPES).fold(B::MAX, |low, stripe| low.min(values[stripe]));
    let high = (0..STRIPES).fold(B::ZERO, |high, stripe| high.max(real(values[stripe])));
    Window { low, high: if quota <= block_dim() { real(low) } else { high } }
}
