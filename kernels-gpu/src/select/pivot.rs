//! Radix selection by one block: finds the code of some rank, a digit at a time.

use super::histogram::Window;
use crate::order::Bits;
use crate::shared_array;
use crate::simt::Shared;
use crate::simt::thread::sync_threads;
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::thread::{Count, Registers, Shaped};

const DIGIT_BITS: u32 = 8;
const DIGITS: u32 = 1 << DIGIT_BITS;
const DIGITS_PER_LANE: usize = (DIGITS / WARP) as usize;

/// What the block's shared memory starts with.
#[repr(C)]
struct SharedLayout {
    /// Three sets of counters take turns: while one counts, the last is still read and the next is zeroed.
    counters: [[u32; DIGITS as usize]; 3],
}

/// The shared memory that a search takes.
pub const COUNTER_BYTES: u32 = size_of::<SharedLayout>() as u32;

/// Counts the next digit of those codes that agree with the digits found so far.
pub struct DigitCounter<B> {
    counters: Shared<u32>,
    found: B,
    shift: u32,
}

impl<B: Bits> DigitCounter<B> {
    #[inline(always)]
    pub fn add<S: Shaped>(&self, codes: &Registers<B, S>, count: Count<S>) {
        // SAFETY: steps stay below the count, and a barrier follows the zeroing of the counters.
        count.for_each(|step| unsafe {
            let digit = (codes.get(step) ^ self.found) >> self.shift;
            if digit < B::truncate(DIGITS.into()) {
                self.counters.at(digit.widen() as u32).increment();
            }
        });
    }
}

/// Narrows the window around this `rank` until it has one code or one item. If it `may_end_there`, it is enough that the
/// item of the rank is the window's last. `count_all` adds this thread's codes, none above `greatest`, once for each digit.
///
/// # Safety
/// The whole block calls this, with more codes than `rank`. A barrier follows any earlier use of the counters.
#[inline(always)]
pub unsafe fn find_pivot<B: Bits>(
    greatest: B,
    rank: u32,
    may_end_there: bool,
    count_all: impl Fn(&DigitCounter<B>),
) -> Window<B> {
    let counters = |set: u32| shared_array!(SharedLayout, counters).at(set % 3);
    let lane_counters = |set: u32| counters(set).cast::<[u32; DIGITS_PER_LANE]>().at(lane_id());
    let mut low = B::ZERO;
    let mut below = 0;
    let mut shift = B::BITS - greatest.leading_zeros();
    let mut set = 0;
    // SAFETY: the caller's contract. Every warp finds the same digit, so all loop alike.
    unsafe {
        let zero = |set: u32| {
            if warp_id() == 0 {
                lane_counters(set).store([0; _])
            }
        };
        zero(0);
        sync_threads();
        loop {
            shift -= DIGIT_BITS;
            count_all(&DigitCounter { counters: counters(set).cast(), found: low, shift });
            zero(set + 1);
            sync_threads();

            // Each lane looks among its own digits, and the first whose digits reach past the rank tells the others.
            let counts = lane_counters(set).load();
            let total: u32 = (0..DIGITS_PER_LANE).map(|index| counts[index]).sum();
            let end = below + warp::inclusive_sum(total);
            let mut found = [0; 3];
            let mut before = end;
            for index in (0..DIGITS_PER_LANE).rev() {
                let reaches_past = before > rank;
                before -= counts[index];
                found = if reaches_past { [index as u32, before, counts[index]] } else { found };
            }
            let lane = warp::ballot(end > rank).trailing_zeros();
            let [index, before, within] = warp::shuffle(found, lane);
            low = low | B::truncate((lane * DIGITS_PER_LANE as u32 + index).into()) << shift;
            below = before;
            if shift == 0 || within == 1 || (may_end_there && below + within == rank + 1) {
                return Window { low, high: low | !(B::MAX << shift) };
            }
            set += 1;
        }
    }
}
