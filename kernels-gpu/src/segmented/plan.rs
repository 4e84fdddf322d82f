//! Makes the work plan on the device: check and count the segments, then list them by bin.

use super::bins::{BINS, EMPTY, LISTED_BINS, LONG, TINY};
use super::{Binning, Header, Range, Worklist};
use crate::entry::{Kernel, Run};
use crate::fault::{self, FaultSlot};
use crate::merge_sort::TileInfo;
use crate::simt::thread::{self, block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id};
use crate::simt::{Global, Shared};

/// Segments that a thread reads at once.
const BATCH: usize = 4;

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

    /// The segments of this thread in the round that starts at `first`.
    #[inline(always)]
    fn batch(first: u64) -> [u64; BATCH] {
        core::array::from_fn(|index| first + u64::from(index as u32 * block_dim() + thread_idx()))
    }
}

impl Kernel for CountSegments {
    const NAME: &str = "count_segments";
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
            while first < bounds.count {
                let read = |segment| if segment < bounds.count { bounds.checked(segment) } else { Some(Range::default()) };
                let segments = Self::batch(first);
                for (segment, range) in segments.iter().zip(&segments.map(read)) {
                    if range.is_none() {
                        Header::bad(header).atomic_max(!segment);
                    }
                    count_in_bin(counts, self.binning.bin(range.unwrap_or_default().len));
                }
                first += thread::count() * u64::from(Self::BATCH);
            }
            sync_threads();
            if thread_idx() < EMPTY && counts.at(thread_idx()).load() > 0 {
                Header::counts(header).at(thread_idx().into()).atomic_add(counts.at(thread_idx()).load().into());
            }
        }
    }
}

/// Adds one to `counts[bin]` for each lane, with one atomic for each distinct bin, and returns the lane's ticket.
#[inline(always)]
unsafe fn count_in_bin(counts: Shared<u32>, bin: u32) -> u32 {
    // SAFETY: the caller brings all lanes, and bins that are in bounds.
    unsafe {
        let peers = warp::match_any(bin);
        let rank = warp::rank_in(peers);
        let base = if rank == 0 { counts.at(bin).atomic_add(peers.count_ones()) } else { 0 };
        warp::shuffle(base, peers.trailing_zeros()) + rank
    }
}

/// Reports bad offsets, or else lists the segments by bin and the tiles of the long ones.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ListSegments {
    /// What was counted.
    pub counted: CountSegments,
    /// Where to report.
    pub fault: FaultSlot,
    /// The table of tiles.
    pub tiles: Global<TileInfo>,
    /// Its capacity, which only overlapping segments can exceed.
    pub most_tiles: u32,
    /// The longest tile.
    pub tile_len: u32,
    /// The most merge levels in a pass.
    pub levels: u32,
}

impl Kernel for ListSegments {
    const NAME: &str = "list_segments";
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
                if bin == TINY {
                    Header::tiny(*header).store(count);
                }
            }

            let round = u64::from(block_dim() * CountSegments::BATCH);
            let mut first = u64::from(block_idx()) * round;
            while has_work && first < bounds.count {
                if bin < BINS {
                    counts.at(bin).store(0);
                }
                sync_threads();
                let segments = CountSegments::batch(first);
                let ranges = segments.map(|segment| if segment < bounds.count { bounds.get(segment) } else { Range::default() });
                let tickets = ranges.map(|range| (binning.bin(range.len), count_in_bin(counts, binning.bin(range.len))));
                sync_threads();
                if bin < LISTED_BINS && counts.at(bin).load() > 0 {
                    let before = Header::cursors(*header).at(bin.into()).atomic_add(counts.at(bin).load().into());
                    bases.at(bin).store(start + before);
                }
                sync_threads();
                for index in 0..BATCH {
                    let (bin, ticket) = tickets[index];
                    if bin < LISTED_BINS {
                        list.at(bases.at(bin).load() + u64::from(ticket)).store(segments[index]);
                    }
                    self.list_tiles(ranges[index], bin == LONG);
                }
                first += u64::from(grid_dim()) * round;
            }
        }
    }
}

impl ListSegments {
    /// Lists the tiles of each lane's segment, if it is long. The warp writes them together.
    #[inline(always)]
    unsafe fn list_tiles(&self, range: Range, is_long: bool) {
        // SAFETY: all lanes loop alike. The counter gives each segment its own entries, cut off at the capacity.
        unsafe {
            let mut owners = warp::ballot(is_long);
            let (mut mine, mut my_first) = (TileInfo::default(), 0);
            if is_long {
                mine = TileInfo::first(range.start, range.len, self.tile_len, self.levels);
                my_first = Header::long(self.counted.work.header).atomic_add(mine.tiles.into());
            }
            while owners != 0 {
                let (info, first) = (warp::shuffle(mine, owners.trailing_zeros()), warp::shuffle(my_first, owners.trailing_zeros()));
                let fits = first + u64::from(info.tiles) <= self.most_tiles.into();
                let mut index = lane_id();
                while index < info.tiles && first + u64::from(index) < self.most_tiles.into() {
                    self.tiles.at(first + u64::from(index)).store(if fits { TileInfo { index, ..info } } else { TileInfo::default() });
                    index += WARP;
                }
                owners &= owners - 1;
            }
        }
    }
}
