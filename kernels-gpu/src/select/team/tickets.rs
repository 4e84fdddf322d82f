//! A team of any size whose blocks need not run at the same time. Each pass has a counter of tickets, one for each part of
//! the row. A block takes tickets until none is left, adds what it has counted to the pass's sums, and waits until all parts
//! are handed in. So it waits only for blocks that are running.
//!
//! Every pass has its own scratch, which stays as it is afterwards. A block that starts late finds no tickets, reads the
//! same sums as the others did, and so catches up with them. A team of one block needs no scratch.

use super::super::histogram::{Amount, BINS_PER_THREAD, Counts, Found, bins_for, has_bins};
use super::{Alone, ReadingTeam, ReduceOp, ScatterTeam, Team, TeamRoom, part_of};
use crate::access::addresses;
use crate::shared_array;
use crate::simt::thread::{block_dim, block_idx, let_others_run, sync_threads, thread_idx};
use crate::simt::warp::for_each_bit;
use crate::simt::{Address, Global, Shared};

/// A block reads at least this many items for each ticket, unless that would leave other blocks idle.
const LEAST_PART: u32 = 1 << 15;

/// The most parts for each block. With several, the blocks that run can share out the work of those that don't.
const MOST_PARTS_EACH: u32 = 8;

/// What the scratch of a pass starts with. Its histogram follows.
#[repr(C, align(64))]
struct PassHeader {
    tickets: u32,
    parts_done: u32,
    /// For a reduction.
    word: u64,
}

/// The teams of a launch.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Teams {
    /// For each, `passes` times `pass_bytes` of zeros, unless they are single blocks.
    pub scratch: Address,
    /// The blocks in each.
    pub size: u32,
    /// The most passes that the kernel may make.
    pub passes: u32,
    /// From [`Self::pass_bytes_for`].
    pub pass_bytes: u32,
    /// For clusters, which need nothing else: the logarithm of the size.
    pub cluster_log: u32,
}

addresses!(Teams: scratch);

impl Teams {
    /// Clusters of so many `blocks`, a power of two, or single blocks.
    pub fn resident(blocks: u32) -> Self {
        Self { size: blocks, cluster_log: blocks.ilog2(), ..Self::default() }
    }

    /// The scratch of a pass.
    pub const fn pass_bytes_for(threads: u32, amount_bytes: u32) -> u32 {
        size_of::<PassHeader>() as u32 + bins_for(threads) * amount_bytes
    }

    /// The most passes in which such blocks narrow a window of this many `bits` to one value.
    pub const fn passes_for(threads: u32, bits: u32) -> u32 {
        bits.div_ceil(bins_for(threads).ilog2())
    }
}

/// One block's side of such a team.
pub struct Tickets<'a> {
    teams: &'a Teams,
    /// The passes that have ended.
    pass: u32,
    /// The parts that were last shared out, and how many of them this block took.
    parts: u32,
    taken: u32,
}

#[inline(always)]
fn next_ticket() -> Shared<u32> {
    shared_array!(TeamRoom, words).cast()
}

impl<'a> Tickets<'a> {
    #[inline(always)]
    pub unsafe fn join(teams: &'a Teams) -> Self {
        let team = Self { teams, pass: 0, parts: 0, taken: 0 };
        // SAFETY: nothing has read the ticket yet.
        unsafe { team.take_ticket() };
        team
    }

    #[inline(always)]
    fn is_shared(&self) -> bool {
        self.teams.size > 1
    }

    /// Shares out `parts`, in rising order, and calls `visit` with each that this block takes. It starts with a barrier, and
    /// one follows each call. It comes at most once in a pass.
    #[inline(always)]
    unsafe fn take_parts(&mut self, parts: u32, mut visit: impl FnMut(u32)) {
        self.parts = parts;
        self.taken = 0;
        // SAFETY: the whole block gets the same tickets. One barrier follows the writing of each, and one its reading.
        unsafe {
            loop {
                sync_threads();
                let part = if self.is_shared() { next_ticket().load() } else { self.taken };
                if part >= parts {
                    return;
                }
                visit(part);
                self.taken += 1;
                sync_threads();
                self.take_ticket();
            }
        }
    }

    /// A number of parts that suits a row of `len` items.
    #[inline(always)]
    fn parts_for(&self, len: u32) -> u32 {
        let each = (len / LEAST_PART / self.size()).clamp(1, MOST_PARTS_EACH);
        if self.is_shared() { each * self.size() } else { 1 }
    }

    /// Adds the thread's own bins to the histogram of a `pass` that is about to end.
    #[inline(always)]
    unsafe fn add_to_histogram<T: Amount>(&self, pass: u32, counts: Counts<T>) {
        for index in 0..BINS_PER_THREAD {
            if counts[index] != T::default() {
                // SAFETY: only a block that has a part has counted anything, and then the pass hasn't ended.
                unsafe { counts[index].add_to(self.bin(pass, index)) };
            }
        }
    }

    /// The thread's own bins, in a `pass` that has ended.
    #[inline(always)]
    unsafe fn sums<T: Amount>(&self, pass: u32) -> Counts<T> {
        if has_bins() {
            // SAFETY: its end follows all additions to them.
            core::array::from_fn(|index| unsafe { self.bin(pass, index).load() })
        } else {
            Counts::default()
        }
    }

    /// Ends so many `passes` at once. It waits until all parts are handed in. What their blocks wrote can then be read. Barriers surround it.
    #[inline(always)]
    unsafe fn end_passes(&mut self, passes: u32) {
        // SAFETY: the whole block is here. Each part is held by a block that runs, and that comes here without waiting for
        // any other. The first barrier follows the reading of the ticket.
        unsafe {
            sync_threads();
            if self.is_shared() {
                let parts_done =
                    self.head(self.pass).near(core::mem::offset_of!(PassHeader, parts_done) as u32).cast::<u32>();
                self.pass += passes;
                debug_assert!(self.pass < self.teams.passes);
                if thread_idx() == 0 {
                    parts_done.add_and_release(self.taken);
                    let ticket = self.head(self.pass).cast::<u32>().atomic_add(1);
                    parts_done.acquire_when(|parts| parts >= self.parts);
                    next_ticket().store(ticket);
                    let_others_run();
                }
                sync_threads();
            }
        }
    }

    #[inline(always)]
    unsafe fn take_ticket(&self) {
        if self.is_shared() && thread_idx() == 0 {
            // SAFETY: only atomics touch the counter, and the caller's barrier follows the reading of the last ticket.
            unsafe { next_ticket().store(self.head(self.pass).cast::<u32>().atomic_add(1)) };
            let_others_run();
        }
    }

    #[inline(always)]
    fn head(&self, pass: u32) -> Address {
        self.teams.scratch.at(u64::from(self.index() * self.teams.passes + pass) * u64::from(self.teams.pass_bytes))
    }

    #[inline(always)]
    fn word(&self, pass: u32) -> Global<u64> {
        self.head(pass).near(core::mem::offset_of!(PassHeader, word) as u32).cast()
    }

    /// Where one of the thread's bins is. Those of neighbouring threads are neighbours, so that their accesses join up.
    #[inline(always)]
    fn bin<T: Copy>(&self, pass: u32, index: usize) -> Global<T> {
        let bins = bins_for(block_dim());
        let histogram = self.head(pass).near(size_of::<PassHeader>() as u32).cast::<T>();
        histogram.near(index as u32 * (bins / BINS_PER_THREAD as u32) + thread_idx())
    }
}

impl Team for Tickets<'_> {
    type Sums<T: Amount> = Counts<T>;

    #[inline(always)]
    fn index(&self) -> u32 {
        block_idx() / self.size()
    }
    #[inline(always)]
    fn size(&self) -> u32 {
        self.teams.size.max(1)
    }
    #[inline(always)]
    fn member(&self) -> u32 {
        block_idx() % self.size()
    }

    #[inline(always)]
    unsafe fn add_up<T: Amount>(&mut self, counts: Counts<T>) -> Counts<T> {
        if !self.is_shared() {
            return counts;
        }
        // SAFETY: the whole block is here.
        unsafe {
            self.add_to_histogram(self.pass, counts);
            self.end_passes(1);
            self.sums(self.pass - 1)
        }
    }

    #[inline(always)]
    unsafe fn find_bin<T: Amount>(&self, sums: &Counts<T>, below: T, rank: T) -> Found<T> {
        // SAFETY: the whole block is here.
        unsafe { Alone.find_bin(sums, below, rank) }
    }
}

impl ReadingTeam for Tickets<'_> {
    #[inline(always)]
    unsafe fn for_each_part(&mut self, len: u32, mut visit: impl FnMut(u32, u32)) {
        let parts = self.parts_for(len);
        let visit_part = |part| {
            let (start, end) = part_of(len, parts, part);
            visit(start, end)
        };
        // SAFETY: the whole block is here.
        unsafe { self.take_parts(parts, visit_part) }
    }

    #[inline(always)]
    unsafe fn reduce(&mut self, value: u64, op: ReduceOp) -> u64 {
        // SAFETY: the whole block is here. Only one that has a part has more than zero, and then the pass hasn't ended.
        unsafe {
            let of_block = op.in_block(value);
            if self.is_shared() && thread_idx() == 0 && of_block != 0 {
                match op {
                    ReduceOp::Sum => of_block.add_to(self.word(self.pass)),
                    ReduceOp::Greatest => self.word(self.pass).atomic_max(of_block),
                }
            }
            self.end_passes(1);
            if self.is_shared() { self.word(self.pass - 1).load() } else { of_block }
        }
    }

    #[inline(always)]
    unsafe fn total(&self, sums: &Counts<u64>) -> u64 {
        // SAFETY: the whole block is here.
        unsafe { Alone.total(sums) }
    }
}

impl ScatterTeam for Tickets<'_> {
    const IS_RESIDENT: bool = false;

    /// Each topic takes the scratch of a pass, but the blocks meet only once.
    #[inline(always)]
    unsafe fn add_up_each(
        &mut self,
        queries: u32,
        counts: impl Fn(u32) -> Counts<u32>,
        mut visit: impl FnMut(&mut Self, u32, Counts<u32>),
    ) {
        let first = self.pass;
        let pass_of = |query: u32| first + (queries & !(u32::MAX << query)).count_ones();
        // SAFETY: the whole block is here.
        unsafe {
            for_each_bit(queries, |query| self.add_to_histogram(pass_of(query), counts(query)));
            self.end_passes(queries.count_ones());
            for_each_bit(queries, |query| visit(self, query, self.sums(pass_of(query))));
        }
    }

    #[inline(always)]
    unsafe fn for_each_tile(&mut self, len: u32, tile_len: u32, mut visit: impl FnMut(u32, u32, bool)) {
        // SAFETY: the whole block is here.
        unsafe {
            self.take_parts(len.div_ceil(tile_len), |tile| {
                visit(tile * tile_len, len.min((tile + 1) * tile_len), false)
            });
            self.end_passes(1);
        }
    }

    #[inline(always)]
    unsafe fn send_to_first<T: Copy>(_: Shared<T>, in_memory: Global<T>, value: T) {
        // SAFETY: the caller has this place to itself until the pass ends.
        unsafe { in_memory.store(value) }
    }

    #[inline(always)]
    unsafe fn add_in_first(_: Shared<u32>, in_memory: Global<u32>, amount: u32) -> u32 {
        // SAFETY: only atomics touch the counter until the pass ends.
        unsafe { in_memory.atomic_add(amount) }
    }
}
