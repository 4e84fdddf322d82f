//! The blocks that share one row. With few long rows, each has a *team* of many blocks in a cooperative launch. Otherwise
//! a team is one block, which takes row after row and has no one to talk to.

use super::histogram::{Amount, BINS_PER_THREAD, Counts, MOST_BINS, has_bins};
use super::tuning::EVEN_ITEMS;
use crate::block::block_reduce;
use crate::simt::grid::GridBarrier;
use crate::simt::thread::{block_dim, block_idx, grid_dim, sync_threads, thread_idx};
use crate::simt::{Address, Global, Shared};

/// Three sets of histograms take turns: while one counts, the last is still read and the next is zeroed.
const SETS: u32 = 3;

/// A histogram's bins, and one more for what lies below them, with padding.
const ENTRIES: u32 = MOST_BINS + BINS_PER_THREAD as u32;

/// A team's scratch starts with the counter of its barriers. Then come its blocks' notes, and its histograms.
const NOTES: u32 = 32;

/// The teams of a launch.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Teams {
    /// Room for [`Self::bytes_each`] for each, unless they are single blocks.
    pub scratch: Address,
    /// The blocks in each. If they are several, each team has one row.
    pub size: u32,
    /// The histograms that a team fills at once, and the notes that each block leaves.
    pub topics: u32,
    /// The size of a bin.
    pub amount_bytes: u32,
}

impl Teams {
    /// The scratch of one team.
    #[inline(always)]
    pub fn bytes_each(&self) -> u32 {
        self.histograms_offset() + SETS * self.set_bytes()
    }

    #[inline(always)]
    fn histograms_offset(&self) -> u32 {
        (NOTES + 8 * self.size * self.topics).next_multiple_of(64)
    }

    #[inline(always)]
    fn set_bytes(&self) -> u32 {
        self.topics * ENTRIES * self.amount_bytes
    }
}

/// The start and the end of one of the `parts` of a row of `len` items. It may be empty. Only the row's last items leave a
/// block spare places.
#[inline(always)]
pub fn part_of(len: u32, parts: u32, part: u32) -> (u32, u32) {
    let each = len.div_ceil(parts.max(1)).next_multiple_of((EVEN_ITEMS * block_dim()).max(1));
    let start = (part * each).min(len);
    (start, (start + each).min(len))
}

/// An amount that blocks can add up in global memory.
pub trait Pooled: Amount {
    unsafe fn add_to(self, sum: Global<Self>);
}

impl Pooled for u32 {
    #[inline(always)]
    unsafe fn add_to(self, sum: Global<Self>) {
        // SAFETY: the caller's word is live.
        unsafe { sum.add(self) }
    }
}

impl Pooled for u64 {
    #[inline(always)]
    unsafe fn add_to(self, sum: Global<Self>) {
        // SAFETY: the caller's word is live.
        unsafe { sum.atomic_add(self) };
    }
}

/// One block's side of its team.
///
/// # Safety
/// For every method: all threads of the team make the same calls.
pub(super) struct Team<'a> {
    teams: &'a Teams,
    /// The barriers so far.
    barriers: u32,
    /// The histograms' sets so far.
    turns: u32,
}

impl<'a> Team<'a> {
    /// Every thread of the grid calls this first.
    #[inline(always)]
    pub unsafe fn join(teams: &'a Teams) -> Self {
        let team = Self { teams, barriers: 0, turns: 0 };
        if team.is_shared() {
            // SAFETY: the launch is cooperative, and the barrier follows the zeroing.
            unsafe {
                let mut grid = GridBarrier::new();
                if team.rank() == 0 && thread_idx() == 0 {
                    team.scratch().cast().store(0u32);
                }
                team.clear_set(0);
                grid.sync();
            }
        }
        team
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.teams.size > 1
    }

    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.teams.size.max(1)
    }

    /// The block's index in the team.
    #[inline(always)]
    pub fn rank(&self) -> u32 {
        block_idx() % self.size()
    }

    /// The team's first row.
    #[inline(always)]
    pub fn first_row(&self) -> u32 {
        block_idx() / self.size()
    }

    /// From one of its rows to the next.
    #[inline(always)]
    pub fn row_step(&self) -> u32 {
        grid_dim() / self.size()
    }

    /// The start and the end of the block's part of a row of `len` items.
    #[inline(always)]
    pub fn part_of(&self, len: u32) -> (u32, u32) {
        part_of(len, self.size(), self.rank())
    }

    #[inline(always)]
    fn scratch(&self) -> Address {
        self.teams.scratch.at(u64::from(self.first_row()) * u64::from(self.teams.bytes_each()))
    }

    #[inline(always)]
    fn set(&self, turn: u32) -> Address {
        self.scratch().near(self.teams.histograms_offset() + turn % SETS * self.teams.set_bytes())
    }

    #[inline(always)]
    unsafe fn clear_set(&self, turn: u32) {
        let mut piece = self.rank() * block_dim() + thread_idx();
        while piece < self.teams.set_bytes() / 16 {
            // SAFETY: no block uses this set until after the next barrier.
            unsafe { self.set(turn).cast().near(piece).store(0u128) };
            piece += self.teams.size * block_dim();
        }
    }

    /// Waits for the team, and orders its memory accesses.
    #[inline(always)]
    pub unsafe fn sync(&mut self) {
        self.barriers += 1;
        // SAFETY: the type's rule, and the launch is cooperative if the team has several blocks.
        unsafe {
            sync_threads();
            if self.is_shared() {
                if thread_idx() == 0 {
                    let arrivals = self.scratch().cast::<u32>();
                    arrivals.add_and_release(1);
                    arrivals.acquire_when(|arrived| arrived >= self.barriers * self.teams.size);
                }
                sync_threads();
            }
        }
    }

    /// Adds the block's `amount` in each bin to the histogram of a topic, and what it has `below` them.
    #[inline(always)]
    pub unsafe fn pool<T: Pooled>(&self, topic: u32, amount: impl Fn(u32) -> T, below: T) {
        if !self.is_shared() {
            return;
        }
        let histogram = self.set(self.turns).cast::<T>().near(topic * ENTRIES);
        // SAFETY: the set is zeroed. Neighbouring threads take neighbouring bins, so that their additions join up.
        unsafe {
            for step in 0..BINS_PER_THREAD as u32 {
                let bin = step * block_dim() + thread_idx();
                let amount = if bin < MOST_BINS { amount(bin) } else { T::default() };
                if amount != T::default() {
                    amount.add_to(histogram.near(bin));
                }
            }
            if thread_idx() == 0 {
                below.add_to(histogram.near(MOST_BINS));
            }
        }
    }

    /// Waits until all blocks have pooled their counts.
    #[inline(always)]
    pub unsafe fn end_pooling(&mut self) {
        self.turns += 1;
        if self.is_shared() {
            // SAFETY: the type's rule. That set was last read before the last barrier.
            unsafe {
                self.clear_set(self.turns);
                self.sync();
            }
        }
    }

    /// The team's sums of what was pooled for a topic, given the block's own part in them.
    #[inline(always)]
    pub unsafe fn pooled<T: Pooled>(&self, topic: u32, own: Counts<T>, own_below: T) -> (Counts<T>, T) {
        #[derive(Clone, Copy)]
        #[repr(C, align(16))]
        struct Aligned<T>(Counts<T>);
        if !self.is_shared() {
            return (own, own_below);
        }
        let histogram = self.set(self.turns - 1).cast::<T>().near(topic * ENTRIES);
        // SAFETY: a barrier follows the pooling.
        unsafe {
            let counts = if has_bins() { histogram.cast::<Aligned<T>>().near(thread_idx()).load().0 } else { own };
            (counts, histogram.near(MOST_BINS).load())
        }
    }

    /// Leaves the first thread's `note` on a topic, for after the next barrier. Each topic gets one.
    #[inline(always)]
    pub unsafe fn leave_note(&self, topic: u32, note: u64) {
        if self.is_shared() && thread_idx() == 0 {
            // SAFETY: each block has its own place.
            unsafe { self.notes(topic).near(self.rank()).store(note) };
        }
    }

    /// Combines the notes of the first `blocks` blocks of a team of several, with zero. It holds two barriers.
    #[inline(always)]
    pub unsafe fn combine_notes(
        &self,
        topic: u32,
        blocks: u32,
        room: Shared<u64>,
        combine: impl Fn(u64, u64) -> u64,
    ) -> u64 {
        let mut combined = 0;
        let mut block = thread_idx();
        // SAFETY: the type's rule, and a barrier follows the leaving of the notes.
        unsafe {
            while block < blocks {
                combined = combine(combined, self.notes(topic).near(block).load());
                block += block_dim();
            }
            let combined = block_reduce(combined, 0, room, combine);
            sync_threads();
            combined
        }
    }

    #[inline(always)]
    fn notes(&self, topic: u32) -> Global<u64> {
        self.scratch().near(NOTES).cast().near(topic * self.teams.size)
    }
}
