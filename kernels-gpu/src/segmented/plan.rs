//! Builds the worklist on the device, by a counting sort of the segments' indices by bin. [`CountSegments`] checks the
//! offsets and makes a histogram of the bins. [`ListSegments`] takes the histogram's prefix sum, and scatters the
//! indices.
//!
//! Both are grid-stride loops. In each iteration a thread reads a *batch* of segments, 32 apart so that a warp's loads
//! coalesce.

use super::bins::{BINS, LISTED_BINS, LONG, TINY};
use super::{Binning, Findings, Header, LongSegments, Worklist};
use crate::access::{Arguments, Uses};
use crate::block::Range;
use crate::entry::KernelBody;
use crate::fault::FaultSlot;
use crate::shared_array;
use crate::simt::Shared;
use crate::simt::thread::{self, block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};

/// The most segments that a thread reads at once.
const BATCH: usize = 8;

/// The shared memory of both kernels.
#[repr(C)]
struct SharedLayout {
    /// The block's histogram: the number of its segments in each bin.
    counts: [u32; BINS as usize],
    /// For listing: first each bin's count over the whole grid, and later where the block's segments of that bin go in
    /// the list.
    bases: [u64; BINS as usize],
}

#[inline(always)]
fn counts() -> Shared<u32> {
    shared_array!(SharedLayout, counts)
}

#[inline(always)]
fn bases() -> Shared<u64> {
    shared_array!(SharedLayout, bases)
}

/// Checks every segment's offsets, notes whether separate ranges are in order, and counts the segments in each bin. A
/// block has at least 64 threads, so that there is one for each bin.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountSegments {
    /// The segments and their worklist.
    pub work: Worklist,
    /// The bins.
    pub binning: Binning,
    /// The segments in a thread's batch, up to [`Self::MOST_BATCH`].
    pub batch: u32,
}

impl Arguments for CountSegments {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.work.bounds).updates(&mut self.work.header).writes(&mut self.work.list);
    }
}

impl CountSegments {
    /// Shared memory for a block of this kernel or of [`ListSegments`].
    pub const SHARED_BYTES: u32 = size_of::<SharedLayout>() as u32;
    /// The most segments in a thread's batch.
    pub const MOST_BATCH: u32 = BATCH as u32;

    /// The indices and offsets of the batch that starts with segment `first`. Elements past the batch or the last
    /// segment get the offsets `(0, 0)`.
    #[inline(always)]
    unsafe fn read(&self, first: u64) -> ([u64; BATCH], [(u64, u64); BATCH]) {
        let bounds = &self.work.bounds;
        let segments = core::array::from_fn(|index| {
            if (index as u32) < self.batch { first + u64::from(index as u32 * WARP) } else { bounds.count }
        });
        // SAFETY: every segment that is read is below the count.
        unsafe {
            if segments[BATCH - 1] < bounds.count {
                return (segments, bounds.offsets(segments));
            }
            (
                segments,
                segments.map(|segment| if segment < bounds.count { bounds.offsets([segment])[0] } else { (0, 0) }),
            )
        }
    }

    /// The thread's first segment, relative to its block's first in the same iteration.
    #[inline(always)]
    fn first_of_thread(&self) -> u64 {
        u64::from((thread_idx() - lane_id()) * self.batch + lane_id())
    }

    /// Whether the offsets are good and make a segment that needs no list.
    #[inline(always)]
    fn is_tiny(&self, (begin, end): (u64, u64)) -> bool {
        (end <= self.work.bounds.limit) & (end.wrapping_sub(begin) <= self.binning.tiny_len.into()) & (begin <= end)
    }
}

impl KernelBody<(), ()> for CountSegments {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        // SAFETY: all threads of the block run this. Barriers separate the zeroing of the histogram, the counting and
        // the reading.
        unsafe {
            clear_counts();
            sync_threads();

            let (has_tiny, is_unordered) = self.count_own_segments();
            let has_tiny = thread::sync_threads_or(has_tiny);
            if thread::sync_threads_or(is_unordered) && thread_idx() == 0 {
                Findings::is_unordered(self.work.findings()).atomic_max(1);
            }

            self.publish_counts(has_tiny);
        }
    }
}

impl CountSegments {
    /// Notes bad offsets, and counts the segments that need a list. Returns whether this thread met a tiny one, and
    /// whether it met a separate range that is out of order.
    #[inline(always)]
    unsafe fn count_own_segments(&self) -> (bool, bool) {
        let bounds = &self.work.bounds;
        let mut first = u64::from(block_idx()) * u64::from(block_dim() * self.batch);
        let mut has_tiny = false;
        let mut is_unordered = false;
        // SAFETY: the loop is uniform across the block, and the branch on a vote across the warp. Only offsets below
        // the count are read, and counters are updated with atomics.
        unsafe {
            while first < bounds.count {
                let (segments, offsets) = self.read(first + self.first_of_thread());
                if bounds.chained == 0 {
                    for index in 0..BATCH {
                        let is_in_order = bounds.is_in_order(segments[index].min(bounds.count - 1), offsets[index]);
                        is_unordered |= (segments[index] < bounds.count) & !is_in_order;
                    }
                }
                for index in 0..BATCH {
                    let (begin, end) = offsets[index];
                    has_tiny |= self.is_tiny((begin, end)) & (begin != end);
                    if warp::any(!self.is_tiny((begin, end))) {
                        if bounds.is_bad(begin, end) {
                            Findings::bad(self.work.findings()).atomic_max(!segments[index]);
                        }
                        count_in_bin(self.binning.bin(bounds.between(begin, end).len));
                    }
                }
                first += thread::count() * u64::from(self.batch);
            }
        }
        (has_tiny, is_unordered)
    }

    /// Adds the block's counts to the grid's. Of tiny segments, only whether there are any matters.
    #[inline(always)]
    unsafe fn publish_counts(&self, has_tiny: bool) {
        let bin = thread_idx();
        let total = Header::counts(self.work.header).at(bin.into());
        // SAFETY: the caller's barrier follows the counting, and the totals are accessed only with atomics.
        unsafe {
            if has_tiny && bin == TINY {
                total.atomic_max(1);
            }
            if bin < TINY && counts().at(bin).load() > 0 {
                total.atomic_add(counts().at(bin).load().into());
            }
        }
    }
}

#[inline(always)]
unsafe fn clear_counts() {
    if thread_idx() < BINS {
        // SAFETY: each bin has one thread, and the caller's barriers separate this store from other uses of the
        // histogram.
        unsafe { counts().at(thread_idx()).store(0) };
    }
}

/// Adds one to the block's count of each lane's `bin`, with one atomic for each distinct bin in the warp. Returns the
/// lane's rank in its bin: the count before its own increment.
#[inline(always)]
unsafe fn count_in_bin(bin: u32) -> u32 {
    // SAFETY: all lanes call this, each with a bin below `BINS`.
    unsafe { warp::take_tickets(counts().at(bin), warp::match_any(bin)) }
}

/// Reports bad or overlapping offsets, or else lists the segments by bin and passes the long ones to [`LongSegments`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListSegments {
    /// What was counted.
    pub counted: CountSegments,
    /// Where to report.
    pub fault: FaultSlot,
    /// Where long segments go.
    pub long: LongSegments,
}

impl Arguments for ListSegments {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.counted.declare(uses);
        uses.updates(&mut self.long).reports(&mut self.fault);
    }
}

impl KernelBody<(), ()> for ListSegments {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let bounds = &self.counted.work.bounds;
        // SAFETY: the findings, the vote and `first` are the same in all threads, so control flow is uniform across the
        // block. Barriers separate each write of `counts` and `bases` from its reads, and those from the next write.
        unsafe {
            if Findings::report_any(self.counted.work.findings(), bounds, self.fault) {
                return;
            }
            let (has_work, bin_start) = self.lay_out_bins();

            let block_len = u64::from(block_dim() * self.counted.batch);
            let mut first = u64::from(block_idx()) * block_len;
            while has_work && first < bounds.count {
                clear_counts();
                sync_threads();

                let (segments, offsets) = self.counted.read(first + self.counted.first_of_thread());
                let tickets = offsets.map(|offsets| self.take_ticket(offsets));
                sync_threads();

                self.reserve_entries(bin_start);
                sync_threads();

                self.list(segments, tickets);
                first += u64::from(grid_dim()) * block_len;
            }
        }
    }
}

/// A segment's bin, and its rank among the block's segments of that bin in this iteration.
#[derive(Clone, Copy)]
struct Ticket {
    bin: u32,
    number: u32,
}

/// All threads of the block call each method. Thread `i` handles bin `i`.
impl ListSegments {
    /// The prefix sum over the bins. Returns whether any segment is more than tiny, and where this thread's bin starts
    /// in the list. It contains one barrier.
    #[inline(always)]
    unsafe fn lay_out_bins(&self) -> (bool, u64) {
        let header = self.counted.work.header;
        let bin = thread_idx();
        // SAFETY: an earlier launch wrote the totals. The barrier separates their copying to `bases` from the sums, and
        // only the first block writes the header.
        unsafe {
            let total = if bin < BINS { Header::counts(header).at(bin.into()).load() } else { 0 };
            if bin < BINS {
                bases().at(bin).store(total);
            }
            let has_work = thread::sync_threads_or(total > 0 && bin != TINY);

            let earlier_bins = if bin <= LISTED_BINS { bin } else { 0 };
            let start: u64 = (0..earlier_bins).map(|earlier| bases().at(earlier).load()).sum();
            if block_idx() == 0 && bin <= LISTED_BINS {
                Header::starts(header).at(bin.into()).store(start);
            }
            if block_idx() == 0 && bin == TINY {
                Header::tiny(header).store(total);
            }
            (has_work, start)
        }
    }

    #[inline(always)]
    unsafe fn take_ticket(&self, (begin, end): (u64, u64)) -> Ticket {
        let CountSegments { work, binning, .. } = &self.counted;
        // SAFETY: the branch depends on a vote, so all lanes count or none does.
        unsafe {
            if !warp::any(!self.counted.is_tiny((begin, end))) {
                return Ticket { bin: TINY, number: 0 };
            }
            let bin = binning.bin(work.bounds.between(begin, end).len);
            Ticket { bin, number: count_in_bin(bin) }
        }
    }

    /// Reserves list entries for the block's segments of this thread's bin, and leaves the first entry's index in
    /// `bases`.
    #[inline(always)]
    unsafe fn reserve_entries(&self, bin_start: u64) {
        let bin = thread_idx();
        // SAFETY: each bin has one thread, and its cursor is accessed only with atomics.
        unsafe {
            if bin < LISTED_BINS && counts().at(bin).load() > 0 {
                let cursor = Header::cursors(self.counted.work.header).at(bin.into());
                bases().at(bin).store(bin_start + cursor.atomic_add(counts().at(bin).load().into()));
            }
        }
    }

    /// Writes each segment's index to its entry of the list, or passes it to [`LongSegments`] if it is long.
    #[inline(always)]
    unsafe fn list(&self, segments: [u64; BATCH], tickets: [Ticket; BATCH]) {
        let Worklist { bounds, list, .. } = &self.counted.work;
        let mut long = 0u32;
        // SAFETY: the offsets are those that were counted, so each bin's entries stay inside its part of the list. A
        // barrier follows the writing of `bases`. The second loop runs on a vote, so all lanes call `append`.
        unsafe {
            for index in 0..BATCH {
                let Ticket { bin, number } = tickets[index];
                long |= u32::from(bin == LONG) << index;
                if bin < LISTED_BINS {
                    list.at(bases().at(bin).load() + u64::from(number)).store(segments[index]);
                }
            }
            // `long` has a bit for each long segment of the batch. Each iteration appends and clears the lowest.
            while warp::any(long != 0) {
                let segment = segments[0] + u64::from(long.trailing_zeros() * WARP);
                self.long.append(if long == 0 { Range::default() } else { bounds.get(segment) });
                long &= long.wrapping_sub(1);
            }
        }
    }
}
