//! The steps of one row's top-k.

use super::RadixTop;
use super::batch::{Batch, FILLER, RowLoads};
use crate::block::sums;
use crate::order::RadixOrder;
use crate::select::bracket::Bracket;
use crate::select::first_window::Sample;
use crate::select::histogram::{Bins, Window};
use crate::select::ranking::{Listed, TopTask};
use crate::select::shortlist::list;
use crate::select::team::{MailboxTeam, find_room};
use crate::simt::thread::{block_dim, sync_threads, thread_idx};
use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::simt::{Shared, highest_bit, opaque, zeroed};

/// A thread has this many keys in flight on their way to the output.
const WRITTEN_AT_ONCE: u32 = 4;

/// One thread's state in the top-k of a row.
///
/// # Safety
/// All threads of the team call [`Self::begin`], [`Self::search`] and [`Self::scatter`], in that order.
pub struct Top<'a, O: RadixOrder> {
    kernel: &'a RadixTop,
    order: &'a O,
    task: TopTask<O::Stored>,
    loads: RowLoads<O::Stored>,
    /// The batch that it read most recently.
    batch: Batch<O::Stored>,
    /// Set once the candidates all tie, to their code. The search then goes on by position.
    tied_code: Option<u32>,
}

impl<'a, O: RadixOrder<Code = u32>> Top<'a, O> {
    /// Reads the first batch, clears the bins, and returns the first window. It contains a barrier.
    #[inline(always)]
    pub unsafe fn begin(
        kernel: &'a RadixTop,
        order: &'a O,
        task: TopTask<O::Stored>,
        loads: RowLoads<O::Stored>,
    ) -> (Self, Window<u32>) {
        let window = Shared::at_offset(kernel.layout.workspace).previous();
        // SAFETY: the row has at least one key, so the sample and load 0 are in bounds. The window's slot lies just
        // before the workspace, and the barrier separates writing it from reading it.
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
        // SAFETY: the row is in bounds, and the caller's `start` is below the number of its loads.
        self.batch = unsafe { self.loads.read(self.order, opaque(start), || {}) };
        if let Some(tied) = self.tied_code {
            self.loads.order_ties(&mut self.batch, tied);
        }
    }

    /// Makes passes, the first over this `window`, until the items that must be ranked fit the list.
    #[inline(always)]
    pub unsafe fn search(&mut self, team: &mut impl MailboxTeam, mut window: Window<u32>) -> Bracket<u32> {
        let bins = Bins(Shared::at_offset(self.kernel.layout.workspace));
        let mut known = Window { low: 0, high: self.order.greatest_code() };
        // SAFETY: all blocks get the same sums, so the loop is uniform across the team. Barriers in `begin` and in
        // `find_bin` separate clearing the bins from counting, and the one here separates counting from taking.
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
                let bracket = Bracket::after_clamping(window, team.find_bin(&sums, 0, self.task.kept - 1), FILLER);
                if self.listed(bracket) <= self.kernel.layout.capacity {
                    return bracket;
                }

                known = known.intersection(bracket.window);
                if known.low == known.high && self.tied_code.is_none() {
                    self.tied_code = Some(known.low);
                    known = Window { low: 1, high: self.task.len };
                }
                // Every pass clamps. With one more value at each end, the clamped items stay out of the candidates'
                // bins once each value has a bin of its own.
                window = Window { low: known.low.saturating_sub(1), high: known.high.saturating_add(1) };
                start = 0;
            }
        }
    }

    #[inline(always)]
    unsafe fn count(&mut self, bins: Bins, window: Window<u32>) {
        let shift = window.shift();
        // SAFETY: clamping gives every code a bin, and barriers in `search` separate this from clearing and from
        // taking.
        self.batch.for_each(|_, code| unsafe { bins.count_clamped(window, shift, *code) });
    }

    /// How many items go to the list.
    #[inline(always)]
    fn listed(&self, bracket: Bracket<u32>) -> u32 {
        if self.kernel.is_sorted != 0 { bracket.through() } else { bracket.within }
    }

    /// Writes or lists each item up to the end of the `bracket`'s window. It ends with a barrier of the team.
    ///
    /// The threads first write an [entry](RowLoads::entry) for each such item to shared memory, and then divide the
    /// entries evenly, so that their writes to the output are coalesced. One prefix sum counts the items to write and
    /// the items to list, in 16 bits each.
    #[inline(always)]
    pub unsafe fn scatter(&mut self, team: &impl MailboxTeam, bracket: Bracket<u32>) {
        let is_sorted = self.kernel.is_sorted != 0;
        let [below, within] = bracket.earlier;
        let [mut place, mut slot] = if is_sorted { [0, below + within] } else { [below, within] };
        // Go backwards, since the final batch is still in registers. A batch has a power of two loads, so the mask
        // rounds down to its start.
        let mut start = (self.loads.len - 1) & self.loads.per_batch().wrapping_neg();
        // SAFETY: all threads of the team call this. The search counted the same codes, so the prefix sums give each
        // item its own entry, and its own place or slot. The barrier here separates writing the entries from reading
        // them, and the one in `sums` separates that from the next batch's writing.
        unsafe {
            loop {
                let [below, through] = self.batch.classify(bracket.window);
                let written = if is_sorted { 0 } else { below };
                let own = written.count_ones() | (through ^ written).count_ones() << 16;
                let (before, all) = sums(own, find_room().cast());
                let [before, all] = [before, all].map(|packed| [packed & 0xFFFF, packed >> 16]);
                self.write_entries(before[0], written);
                self.write_entries(all[0] + before[1], through ^ written);
                sync_threads();

                // Listing starts from the block's last thread and writing from its first, so that different warps do
                // the two.
                let mut number = block_dim() - 1 - thread_idx();
                while number < all[1] {
                    let [index] = self.loads.positions_of(start, [self.entries().at(all[0] + number).load()]);
                    let key = self.task.keys.near(index.min(self.task.len - 1)).load();
                    let code = if index == FILLER { FILLER } else { self.order.code_of(key) };
                    team.post(list::<u32>().at(slot + number).cast(), [index, code]);
                    number += block_dim();
                }
                self.write(start, all[0], place);
                if start == 0 {
                    return team.deliver(self.listed(bracket));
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
    unsafe fn write_entries(&self, first: u32, mut bits: u32) {
        let mut next = self.entries().at(first);
        while bits != 0 {
            // SAFETY: the prefix sum gave these entries to this thread alone, and the workspace has room for all of a
            // batch's.
            unsafe { next.store(RowLoads::<O::Stored>::entry(highest_bit(bits))) };
            (next, bits) = (next.at(1), bits ^ 1 << highest_bit(bits));
        }
    }

    /// Writes the items of the first `len` entries, from this `place` on. They are in the batch that begins with the
    /// load `start`.
    #[inline(always)]
    unsafe fn write(&self, start: u32, len: u32, place: u32) {
        let mut first = warp_id() * WARP * WRITTEN_AT_ONCE + lane_id();
        while first < len {
            // SAFETY: a barrier separates writing the entries from this. These items lie below the window, so none is a
            // filler, and their positions are in the row. Each place has one writer.
            unsafe {
                let entry = |step: u32| self.entries().at((first + step * WARP).min(len - 1)).load();
                let positions = self.loads.positions_of(start, [entry(0), entry(1), entry(2), entry(3)]);
                let key = |step: usize| self.task.keys.near(positions[step]).load();
                self.task.to.put_strided(place + first, len - first, [key(0), key(1), key(2), key(3)], positions);
            }
            first = opaque(first + block_dim() * WRITTEN_AT_ONCE);
        }
    }

    /// Ranks the listed items, and writes the wanted ones. All threads of the first block call this, after
    /// [`Self::scatter`].
    #[inline(always)]
    pub unsafe fn rank(&self, bracket: Bracket<u32>) {
        let written = bracket.through() - self.listed(bracket);
        let last_tie = if self.tied_code.is_some() { bracket.window.high } else { u32::MAX };
        let listed = Listed { len: self.listed(bracket), capacity: self.kernel.layout.capacity, last_tie, skipped: 0 };
        let rest = TopTask { kept: self.task.kept - written, to: self.task.to.after(written), ..self.task };
        // SAFETY: the barrier that ends `scatter` follows the filling of the list. Fillers rank after all items, so
        // none is written.
        unsafe { rest.write_least(self.order, listed) }
    }
}
