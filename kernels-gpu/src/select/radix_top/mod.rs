//! The top-k of keys of up to four bytes by [radix selection](super::bracket), in the fewest steps. A row has a block or a cluster.
//!
//! 1. It counts the row into a histogram, and finds the bin that holds the k-th item. That bin's items are the *candidates*.
//! 2. It writes the items below that bin, and lists the candidates in the first block.
//! 3. That block [ranks](super::ranking) them. For a sorted top-k, the items below the bin are listed and ranked too.
//!
//! The last [batch] stays in registers between the first two steps, and any others are read again. Items are written in the order of the
//! threads that hold them, which repeats, but is not their old order.
//!
//! If the candidates are too many for the list, further passes narrow their bin. Where they tie, positions then stand for their codes.

mod batch;

use super::RowSet;
use super::bracket::Bracket;
use super::destination::Destination;
use super::first_window::Sample;
use super::histogram::{Bins, Window, bins_for};
use super::ranked::Ranked;
use super::ranking::{self, Listed, TopTask};
use super::shortlist::{list, list_end};
use super::team::{Alone, Cluster, Dealing, find_room};
use super::tuning::candidate_shape;
use crate::access::{Arguments, Uses};
use crate::block::{Arrays, sums};
use crate::entry::KernelBody;
use crate::order::RadixOrder;
use crate::ptx::Target;
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{lane_id, warp_id};
use crate::simt::{Global, Shared, highest_bit, opaque, zeroed};
pub use batch::BATCH_LEN;
use batch::{BLANK, Batch, RowLoads};

const ITEM_BYTES: u32 = size_of::<Ranked<u32>>() as u32;

/// Each row has a block with a power of two threads, and the shared memory of the layout.
///
/// A small launch waits for each cache line of its arguments that it reads, so those that only ragged rows need come last.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RadixTop {
    /// A block's shared memory.
    pub layout: TopLayout,
    /// Whether the k items are sorted. The list then has room for them.
    pub is_sorted: u32,
    /// What [`RowSet::is_ragged`] says.
    pub is_ragged: u32,
    /// The size of an index in the output.
    pub index_bytes: u32,
    /// The keys and the indices, k for each row.
    pub output: Arrays,
    /// The rows.
    pub rows: RowSet,
}

/// The same, where each row has a cluster.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct RadixTopInCluster(pub RadixTop);

/// Shared memory has the list, any cluster's room, the first window, and then the workspace. Ranking later takes all that follows the list.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct TopLayout {
    /// A row's blocks are two to this power.
    pub cluster_log: u32,
    /// The length of the list: at least 1, and no more than the threads can sort.
    pub capacity: u32,
    /// The offset of the bins, and later of the entries that [`Top::pick`] makes.
    workspace: u32,
    /// The size of it all.
    pub bytes: u32,
}

impl TopLayout {
    /// For rows that have so many `blocks` and `threads`, and give up to `k` items.
    pub fn new(blocks: u32, threads: u32, k: u32, capacity: u32) -> Self {
        let workspace =
            list_end(capacity, ITEM_BYTES) + if blocks > 1 { Cluster::room_bytes(threads, 4) } else { 0 } + 16;
        let entries = k.saturating_add(capacity).min(threads * BATCH_LEN);
        let bytes = (workspace + (4 * bins_for(threads)).max(2 * entries))
            .max(ranking::shared_bytes(threads, capacity, ITEM_BYTES));
        Self { cluster_log: blocks.ilog2(), capacity, workspace, bytes }
    }
}

impl Arguments for RadixTop {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.rows).writes(&mut self.output);
    }
}

impl Arguments for RadixTopInCluster {
    fn declare(&mut self, uses: &mut dyn Uses) {
        self.0.declare(uses);
    }
}

impl<O: RadixOrder<Code = u32>> KernelBody<O, ()> for RadixTop {
    const REGISTERS: u32 = candidate_shape(ITEM_BYTES as usize).registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        // SAFETY: the whole block is here, and has its own row.
        unsafe { self.select(order, Alone) }
    }
}

impl<O: RadixOrder<Code = u32>> KernelBody<O, ()> for RadixTopInCluster {
    const REGISTERS: u32 = candidate_shape(ITEM_BYTES as usize).registers;
    const LEAST_TARGET: Target = Target::Hopper;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let TopLayout { cluster_log, capacity, .. } = self.0.layout;
        // SAFETY: the whole cluster is here, and has its own row.
        unsafe { self.0.select(order, Cluster::join(cluster_log, list_end(capacity, ITEM_BYTES), 4)) }
    }
}

impl RadixTop {
    #[inline(always)]
    unsafe fn select<O: RadixOrder<Code = u32>>(&self, order: &O, mut team: impl Dealing) {
        let (index, threads) = (team.index(), team.size() * block_dim());
        let in_team = team.member() * block_dim() + thread_idx();
        let start = u64::from(index) * u64::from(self.rows.k);
        let to = Destination { arrays: self.output, index_bytes: self.index_bytes, start };
        // SAFETY: the whole team is here, and gets the same numbers. Each place from `kept` on has one thread.
        unsafe {
            let row = if self.is_ragged != 0 { self.rows.get(index) } else { self.rows.whole(index) };
            let task = self.rows.task(row, to);
            if task.kept > 0 {
                let loads = RowLoads::new(task.keys, task.len, team.size(), team.member());
                let (mut top, window) = Top::begin(self, order, task, loads);
                let bracket = top.search(&mut team, window);
                top.pick(&team, bracket);
                if team.member() == 0 {
                    top.rank(bracket);
                }
            }
            to.fill_with_blanks::<O::Stored>(task.kept + in_team, task.places, threads);
        }
    }
}

/// One thread's part in the top-k of a row.
///
/// # Safety
/// The whole team calls [`Self::begin`], [`Self::search`] and [`Self::pick`], in that order.
struct Top<'a, O: RadixOrder> {
    kernel: &'a RadixTop,
    order: &'a O,
    task: TopTask<O::Stored>,
    loads: RowLoads<O::Stored>,
    /// The batch that it read last.
    batch: Batch<O::Stored>,
    /// The code that the candidates all have, once positions stand for it.
    tied_code: Option<u32>,
}

impl<'a, O: RadixOrder<Code = u32>> Top<'a, O> {
    /// Reads the first batch, clears the bins, and returns the first window. It holds a barrier.
    #[inline(always)]
    unsafe fn begin(
        kernel: &'a RadixTop,
        order: &'a O,
        task: TopTask<O::Stored>,
        loads: RowLoads<O::Stored>,
    ) -> (Self, Window<u32>) {
        let window = Shared::at_offset(kernel.layout.workspace).previous();
        // SAFETY: the row has keys. The barrier follows the writing of the window.
        unsafe {
            let sample = if warp_id() == 0 { Sample::load(task.keys, task.len, task.kept) } else { zeroed() };
            let batch = loads.read(order, 0, || {
                Bins(Shared::at_offset(kernel.layout.workspace)).clear();
                if warp_id() == 0 {
                    let likely = sample.window(order, task.len, [task.kept - 1; 2]);
                    if lane_id() == 0 {
                        window.store(likely);
                    }
                }
            });
            sync_threads();
            (Self { kernel, order, task, loads, batch, tied_code: None }, window.load())
        }
    }

    /// Reads the batch that begins with the load `start`.
    #[inline(always)]
    unsafe fn read(&mut self, start: u32) {
        // SAFETY: the row is in bounds, and the caller's load is one of its own.
        self.batch = unsafe { self.loads.read(self.order, opaque(start), || {}) };
        if let Some(tied) = self.tied_code {
            self.loads.order_ties(&mut self.batch, tied);
        }
    }

    /// Narrows the `window` until the list has room for what must be ranked.
    #[inline(always)]
    unsafe fn search(&mut self, team: &mut impl Dealing, mut window: Window<u32>) -> Bracket<u32> {
        let bins = Bins(Shared::at_offset(self.kernel.layout.workspace));
        let mut known = Window { low: 0, high: self.order.greatest_code() };
        // SAFETY: barriers part the clearing of the bins, the counting and the taking. All blocks get the same sums, so they loop alike.
        unsafe {
            self.count(bins, window);
            let mut start = self.loads.per_batch();
            loop {
                while start < self.loads.len {
                    self.read(start);
                    self.count(bins, window);
                    start += self.loads.per_batch();
                }
                sync_threads();
                let sums = team.add_up(bins.take());
                let bracket = Bracket::after_clamping(window, team.find_bin(&sums, 0, self.task.kept - 1), BLANK);
                if self.listed(bracket) <= self.kernel.layout.capacity {
                    return bracket;
                }

                known = known.meet(bracket.window);
                if known.low == known.high && self.tied_code.is_none() {
                    self.tied_code = Some(known.low);
                    known = Window { low: 1, high: self.task.len };
                }
                // Once each value has its own bin, those at the ends have only items that lie outside.
                window = Window { low: known.low.saturating_sub(1), high: known.high.saturating_add(1) };
                start = 0;
            }
        }
    }

    #[inline(always)]
    unsafe fn count(&mut self, bins: Bins, window: Window<u32>) {
        let shift = window.shift();
        // SAFETY: barriers part the counting from the clearing and the taking.
        self.batch.for_each(|_, code| unsafe { bins.count_clamped(window, shift, *code) });
    }

    /// How many items go to the list.
    #[inline(always)]
    fn listed(&self, bracket: Bracket<u32>) -> u32 {
        if self.kernel.is_sorted != 0 { bracket.through() } else { bracket.within }
    }

    /// Writes or lists each item up to the `bracket`'s end. It ends with a barrier of the team.
    ///
    /// The threads first note an [entry](RowLoads::entry) for each such item, so that they can share them evenly, and their writes are
    /// consecutive. One sum counts both kinds, with 16 bits for each.
    #[inline(always)]
    unsafe fn pick<Team: Dealing>(&mut self, _: &Team, bracket: Bracket<u32>) {
        let is_sorted = self.kernel.is_sorted != 0;
        let [below, within] = bracket.earlier;
        let [mut place, mut slot] = if is_sorted { [0, below + within] } else { [below, within] };
        // The last batch is still in the registers.
        let mut start = (self.loads.len - 1) & self.loads.per_batch().wrapping_neg();
        // SAFETY: the search counted the same codes, so the sums give each item its own entry, and its own place or slot. Barriers part
        // the noting of the entries from their reading.
        unsafe {
            loop {
                let [below, through] = self.batch.classify(bracket.window);
                let written = if is_sorted { 0 } else { below };
                let own = written.count_ones() | (through ^ written).count_ones() << 16;
                let (before, all) = sums(own, find_room().cast());
                let [before, all] = [before, all].map(|packed| [packed & 0xFFFF, packed >> 16]);
                self.note(before[0], written);
                self.note(all[0] + before[1], through ^ written);
                sync_threads();

                // The last threads list, while the first ones write.
                let mut number = block_dim() - 1 - thread_idx();
                while number < all[1] {
                    let (index, key) = self.item(start, all[0] + number);
                    let code = if index == BLANK { BLANK } else { self.order.code_of(key) };
                    Team::send_to_first(list().at(slot + number), Global::NULL, Ranked { index, code });
                    number += block_dim();
                }
                self.write(start, all[0], place);
                if start == 0 {
                    return Team::sync_all();
                }
                [place, slot, start] = [place + all[0], slot + all[1], start - self.loads.per_batch()];
                self.read(start);
            }
        }
    }

    #[inline(always)]
    fn entries(&self) -> Shared<u16> {
        Shared::at_offset(self.kernel.layout.workspace)
    }

    /// Writes an entry for each of these `bits`, from the `first` on.
    #[inline(always)]
    unsafe fn note(&self, first: u32, mut bits: u32) {
        let mut next = self.entries().at(first);
        while bits != 0 {
            // SAFETY: the thread has these entries to itself.
            unsafe { next.store(RowLoads::<O::Stored>::entry(highest_bit(bits))) };
            (next, bits) = (next.at(1), bits ^ 1 << highest_bit(bits));
        }
    }

    /// The position and the key of the entry with this `number`, in the batch that begins with the load `start`.
    #[inline(always)]
    unsafe fn item(&self, start: u32, number: u32) -> (u32, O::Stored) {
        // SAFETY: a barrier follows the noting. A blank gets the row's last key.
        unsafe {
            let position = self.loads.position_of(start, self.entries().at(number).load());
            (position, self.task.keys.near(position.min(self.task.len - 1)).load())
        }
    }

    /// Writes the items of the first `len` entries there, from this `place` on.
    #[inline(always)]
    unsafe fn write(&self, start: u32, len: u32, place: u32) {
        let mut first = thread_idx();
        // SAFETY: each of these places has one thread.
        unsafe {
            let put = |number: u32, (position, key): (u32, _)| self.task.to.put(place + number, key, position.into());
            // Several keys are on their way together.
            while first + 2 * block_dim() < len {
                let numbers = [first, first + block_dim(), first + 2 * block_dim()];
                let items = [self.item(start, numbers[0]), self.item(start, numbers[1]), self.item(start, numbers[2])];
                (0..3).for_each(|index| put(numbers[index], items[index]));
                first = opaque(first + 3 * block_dim());
            }
            while first < len {
                put(first, self.item(start, first));
                first = opaque(first + block_dim());
            }
        }
    }

    /// The first block calls this, and writes the listed items that are wanted.
    #[inline(always)]
    unsafe fn rank(&self, bracket: Bracket<u32>) {
        let written = bracket.through() - self.listed(bracket);
        let last_tie = if self.tied_code.is_some() { bracket.window.high } else { u32::MAX };
        let listed = Listed { len: self.listed(bracket), capacity: self.kernel.layout.capacity, last_tie, skipped: 0 };
        let rest = TopTask { kept: self.task.kept - written, to: self.task.to.after(written), ..self.task };
        // SAFETY: a barrier follows the filling of the list. Blanks rank after all items, so none is wanted.
        unsafe { rest.write_least(self.order, listed) }
    }
}
