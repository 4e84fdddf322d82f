//! Makes the work plan on the device: check and count the segments, then list them by bin.

use super::bins::{BINS, LISTED_BINS, LONG, TINY};
use super::{Binning, Header, Worklist};
use crate::block::Range;
use crate::entry::Run;
use crate::fault::{self, FaultSlot};
use crate::merge_sort::TileList;
use crate::simt::Shared;
use crate::simt::thread::{self, block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};

/// Segments that a thread reads at once.
const BATCH: usize = 8;

/// Checks every segment's offsets, and counts the segments in each bin. A block has at least 64 threads.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountSegments {
    /// The segments and the plan.
    pub work: Worklist,
    /// The bins.
    pub binning: Binning,
}

impl CountSegments {
    /// Shared memory for a block of either planning kernel.
    pub const SHARED_BYTES: u32 = 1024;
    /// Segments for each thread in one round of either planning kernel.
    pub const BATCH: u32 = BATCH as u32;

    /// This thread's segments in the round that starts at `first`, and their offsets. Past the last, they are empty.
    #[inline(always)]
    unsafe fn read(&self, first: u64) -> ([u64; BATCH], [(u64, u64); BATCH]) {
        let bounds = &self.work.bounds;
        let segments = core::array::from_fn(|index| first + u64::from(index as u32 * WARP));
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

    /// The thread's first segment in a round of its block.
    #[inline(always)]
    fn first_of_thread() -> u64 {
        u64::from((thread_idx() - lane_id()) * Self::BATCH + lane_id())
    }

    /// Whether the offsets are good and make a segment that needs no list.
    #[inline(always)]
    fn is_tiny(&self, (begin, end): (u64, u64)) -> bool {
        (end <= self.work.bounds.limit) & (end.wrapping_sub(begin) <= self.binning.tiny_len.into()) & (begin <= end)
    }
}

impl Run<(), ()> for CountSegments {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let (bounds, header, counts) = (&self.work.bounds, self.work.header, Shared::<u32>::new(0));
        // SAFETY: the whole block loops alike, reads offsets below the count, and updates counters with atomics.
        unsafe {
            if thread_idx() < BINS {
                counts.at(thread_idx()).store(0);
            }
            sync_threads();
            let mut first = u64::from(block_idx()) * u64::from(block_dim() * Self::BATCH);
            let mut has_tiny = false;
            while first < bounds.count {
                let (segments, offsets) = self.read(first + Self::first_of_thread());
                for index in 0..BATCH {
                    let (begin, end) = offsets[index];
                    has_tiny |= self.is_tiny((begin, end)) & (begin != end);
                    if warp::any(!self.is_tiny((begin, end))) {
                        if !bounds.is_inside(begin, end) && !bounds.is_backwards(begin, end) {
                            Header::bad(header).atomic_max(!segments[index]);
                        }
                        count_in_bin(counts, self.binning.bin(bounds.between(begin, end).len));
                    }
                }
                first += thread::count() * u64::from(Self::BATCH);
            }
            if thread::sync_threads_or(has_tiny) && thread_idx() == TINY {
                Header::counts(header).at(TINY.into()).atomic_max(1);
            }
            if thread_idx() < TINY && counts.at(thread_idx()).load() > 0 {
                Header::counts(header).at(thread_idx().into()).atomic_add(counts.at(thread_idx()).load().into());
            }
        }
    }
}

/// Adds one to `counts[bin]` for each lane, with one atomic for each distinct bin, and returns the lane's ticket.
#[inline(always)]
unsafe fn count_in_bin(counts: Shared<u32>, bin: u32) -> u32 {
    // SAFETY: the caller brings all lanes, and bins that are in bounds.
    unsafe { warp::take_tickets(counts.at(bin), warp::match_any(bin)) }
}

/// Reports bad offsets, or else lists the segments by bin and the tiles of the long ones.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListSegments {
    /// What was counted.
    pub counted: CountSegments,
    /// Where to report.
    pub fault: FaultSlot,
    /// Where long segments go.
    pub tiles: TileList,
    /// Only those above this length go there: see [`super::ListBuckets`].
    pub most_for_buckets: u64,
}

impl Run<(), ()> for ListSegments {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let CountSegments { work: Worklist { bounds, header, list }, binning } = &self.counted;
        let (counts, bases, bin) = (Shared::<u32>::new(0), Shared::<u64>::new(256), thread_idx());
        let count_of = |bin: u32| Header::counts(*header).at(bin.into());
        // SAFETY: the whole block branches and loops alike. The offsets are those that were counted, so each bin's
        // tickets stay inside its part of the list. Barriers part the uses of `counts` and `bases`.
        unsafe {
            let bad = Header::bad(*header).load();
            if bad != 0 {
                if thread::index() == 0 {
                    self.fault.report(fault::BAD_OFFSETS, !bad, bounds.len);
                }
                return;
            }

            // Thread `i` looks after bin `i`.
            let count = if bin < BINS { count_of(bin).load() } else { 0 };
            if bin < BINS {
                bases.at(bin).store(count);
            }
            let has_work = thread::sync_threads_or(count > 0 && bin != TINY);
            let start: u64 = (0..if bin <= LISTED_BINS { bin } else { 0 }).map(|before| bases.at(before).load()).sum();
            if block_idx() == 0 && bin <= LISTED_BINS {
                Header::starts(*header).at(bin.into()).store(start);
            }
            if block_idx() == 0 && bin == TINY {
                Header::tiny(*header).store(count);
            }

            let round = u64::from(block_dim() * CountSegments::BATCH);
            let mut first = u64::from(block_idx()) * round;
            while has_work && first < bounds.count {
                if bin < BINS {
                    counts.at(bin).store(0);
                }
                sync_threads();
                let (segments, offsets) = self.counted.read(first + CountSegments::first_of_thread());
                let tickets = offsets.map(|(begin, end)| {
                    if !warp::any(!self.counted.is_tiny((begin, end))) {
                        return (TINY, 0);
                    }
                    let bin = binning.bin(bounds.between(begin, end).len);
                    (bin, count_in_bin(counts, bin))
                });
                sync_threads();
                if bin < LISTED_BINS && counts.at(bin).load() > 0 {
                    let before = Header::cursors(*header).at(bin.into()).atomic_add(counts.at(bin).load().into());
                    bases.at(bin).store(start + before);
                }
                sync_threads();
                let mut long = 0u32;
                for index in 0..BATCH {
                    let (bin, ticket) = tickets[index];
                    long |= u32::from(bin == LONG) << index;
                    if bin < LISTED_BINS {
                        list.at(bases.at(bin).load() + u64::from(ticket)).store(segments[index]);
                    }
                }
                while warp::any(long != 0) {
                    let segment = segments[0] + u64::from(long.trailing_zeros() * WARP);
                    let range = if long == 0 { Range::default() } else { bounds.get(segment) };
                    self.tiles.append(if range.len > self.most_for_buckets { range } else { Range::default() }, false);
                    long &= long.wrapping_sub(1);
                }
                first += u64::from(grid_dim()) * round;
            }
        }
    }
}
