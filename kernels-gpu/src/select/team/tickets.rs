//! A team of any size, whose blocks need not run at the same time. A grid-wide barrier could deadlock then, so work is
//! handed out dynamically. Each pass has an atomic counter of *tickets*, one for each part of the row. A block takes
//! tickets until none is left, adds its counts to the pass's histogram in global memory, and waits until all parts are
//! done. So it only ever waits for blocks that hold a ticket, and those are running.
//!
//! Every pass has its own scratch, which is never reused. A block that starts late finds no tickets left, reads the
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

/// The most parts for each block. With several, the blocks that are running can take over the work of those that
/// aren't.
const MOST_PARTS_EACH: u32 = 8;

/// What the scratch of a pass starts with. Its histogram follows.
#[repr(C, align(64))]
struct PassHeader {
    /// The number of tickets that have been taken.
    tickets: u32,
    /// The number of parts whose results are in this scratch.
    parts_done: u32,
    /// The result, if the pass is a reduction.
    word: u64,
}

/// The teams of a launch.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Teams {
    /// With tickets: `passes` times `pass_bytes` of zeros for each team.
    pub scratch: Address,
    /// The number of blocks in each team.
    pub size: u32,
    /// The most passes that the kernel may make.
    pub passes: u32,
    /// From [`Self::pass_bytes_for`].
    pub pass_bytes: u32,
    /// For clusters, which need no other field: the base-2 logarithm of the size.
    pub cluster_log: u32,
}

addresses!(Teams: scratch);

impl Teams {
    /// Clusters of so many `blocks`, a power of two, or single blocks.
    pub fn resident(blocks: u32) -> Self {
        Self { size: blocks, cluster_log: blocks.ilog2(), ..Self::default() }
    }

    /// The bytes of scratch for one pass, with blocks of so many `threads` and bins of `amount_bytes`.
    pub const fn pass_bytes_for(threads: u32, amount_bytes: u32) -> u32 {
        size_of::<PassHeader>() as u32 + bins_for(threads) * amount_bytes
    }

    /// The most passes that blocks of so many `threads` need to narrow a window of this many `bits` to one value.
    pub const fn passes_for(threads: u32, bits: u32) -> u32 {
        bits.div_ceil(bins_for(threads).ilog2())
    }
}

/// One block's view of a team that takes tickets.
pub struct Tickets<'a> {
    teams: &'a Teams,
    /// The number of passes that have ended, which is the index of the current one.
    pass: u32,
    /// The number of parts in the latest division of the row, and how many of them this block took.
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
        // SAFETY: the scratch has a pass 0, and no thread has read `next_ticket` yet.
        unsafe { team.take_ticket() };
        team
    }

    #[inline(always)]
    fn is_shared(&self) -> bool {
        self.teams.size > 1
    }

    /// Takes tickets for a row of so many `parts` until none is left, and calls `visit` with each part that this block
    /// gets, in rising order. It starts with a barrier, and one follows each call. It is called at most once in a pass.
    #[inline(always)]
    unsafe fn take_parts(&mut self, parts: u32, mut visit: impl FnMut(u32)) {
        self.parts = parts;
        self.taken = 0;
        // SAFETY: all threads of the block read the same ticket, so the loop is uniform across it. The first barrier
        // separates writing a ticket from reading it, and the second separates that from writing the next.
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

    /// Adds the thread's own bins to the team's histogram of a `pass` that is about to end.
    #[inline(always)]
    unsafe fn add_to_histogram<T: Amount>(&self, pass: u32, counts: Counts<T>) {
        for index in 0..BINS_PER_THREAD {
            if counts[index] != T::default() {
                // SAFETY: only a thread that owns bins has counts. Its block then took a part, and the pass can't end
                // before the block reports that part as done, so only atomics touch the bin meanwhile.
                unsafe { counts[index].add_to(self.bin(pass, index)) };
            }
        }
    }

    /// The thread's own bins, in a `pass` that has ended.
    #[inline(always)]
    unsafe fn sums<T: Amount>(&self, pass: u32) -> Counts<T> {
        if has_bins() {
            // SAFETY: the thread owns these bins, and `end_passes` has acquired all additions to them.
            core::array::from_fn(|index| unsafe { self.bin(pass, index).load() })
        } else {
            Counts::default()
        }
    }

    /// The team's barrier, which ends so many `passes` at once. It reports this block's parts as done, takes the first
    /// ticket of the next pass, and waits until all parts are done. What their blocks wrote can then be read.
    #[inline(always)]
    unsafe fn end_passes(&mut self, passes: u32) {
        // SAFETY: all threads of the block call this. Each part belongs to a running block, which gets here without
        // waiting for a block that hasn't started. The first barrier separates the block's writes, and its reading of
        // the previous ticket, from the release. The second passes the acquire and the new ticket on to all threads.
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
            // SAFETY: only atomics touch the counter, and the caller's barrier separates this from reading the previous
            // ticket.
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

    /// The address of one of the thread's bins. The histogram is transposed, so that a warp's accesses are coalesced.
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
        // SAFETY: all threads of the block call this, and `end_passes` separates all blocks' additions from reading the
        // sums.
        unsafe {
            self.add_to_histogram(self.pass, counts);
            self.end_passes(1);
            self.sums(self.pass - 1)
        }
    }

    #[inline(always)]
    unsafe fn find_bin<T: Amount>(&self, sums: &Counts<T>, below: T, rank: T) -> Found<T> {
        // SAFETY: all threads of the block call this.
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
        // SAFETY: all threads of the block call this.
        unsafe { self.take_parts(parts, visit_part) }
    }

    #[inline(always)]
    unsafe fn reduce(&mut self, value: u64, op: ReduceOp) -> u64 {
        // SAFETY: all threads of the block call this. Only a block that took a part has a value above zero, and the
        // pass can't end before that block has called `end_passes`, which separates the atomics from the load.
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
        // SAFETY: all threads of the block call this.
        unsafe { Alone.total(sums) }
    }
}

impl ScatterTeam for Tickets<'_> {
    const IS_RESIDENT: bool = false;

    /// Each query takes the scratch of one pass, but the blocks wait for each other only once.
    #[inline(always)]
    unsafe fn add_up_each(
        &mut self,
        queries: u32,
        counts: impl Fn(u32) -> Counts<u32>,
        mut visit: impl FnMut(&mut Self, u32, Counts<u32>),
    ) {
        let first = self.pass;
        let pass_of = |query: u32| first + (queries & !(u32::MAX << query)).count_ones();
        // SAFETY: all threads of the block call this with the same mask, and `end_passes` separates all blocks'
        // additions from reading the sums.
        unsafe {
            for_each_bit(queries, |query| self.add_to_histogram(pass_of(query), counts(query)));
            self.end_passes(queries.count_ones());
            for_each_bit(queries, |query| visit(self, query, self.sums(pass_of(query))));
        }
    }

    #[inline(always)]
    unsafe fn for_each_tile(&mut self, len: u32, tile_len: u32, mut visit: impl FnMut(u32, u32, bool)) {
        // SAFETY: all threads of the block call this.
        unsafe {
            self.take_parts(len.div_ceil(tile_len), |tile| {
                visit(tile * tile_len, len.min((tile + 1) * tile_len), false)
            });
            self.end_passes(1);
        }
    }

    #[inline(always)]
    unsafe fn send_to_first<T: Copy>(_: Shared<T>, in_memory: Global<T>, value: T) {
        // SAFETY: only this thread writes the address, which is read after the pass has ended.
        unsafe { in_memory.store(value) }
    }

    #[inline(always)]
    unsafe fn add_in_first(_: Shared<u32>, in_memory: Global<u32>, amount: u32) -> u32 {
        // SAFETY: only atomics touch the counter until the pass ends.
        unsafe { in_memory.atomic_add(amount) }
    }
}
