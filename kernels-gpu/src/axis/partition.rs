//! Partitions rows that are too long for one block, after Floyd and Rivest.
//!
//! A sample gives two codes that almost surely lie on either side of the wanted rank. One pass counts the items below,
//! at, between and above them, and a second puts them in place, except that the few between go on to the next level.
//! When they are few enough, one block settles them exactly. If a sample misleads, that block starts the whole row
//! again, which is slow but right.

use super::classes::{CLASSES, Ends, Stretch, add, part_of};
use super::piece::{self, Outlet, Piece};
use super::pivot::{Pivot, find_pivot};
use super::tuning::SelectShape;
use crate::block::{Arrays, block_reduce, sample_place};
use crate::entry::Run;
use crate::order::{Bits, RadixOrder};
use crate::simt::thread::{block_dim, block_idx, sync_threads, thread_idx};
use crate::simt::{Address, Global, Shared, opaque, pin};
use crate::thread::{Count, Registers, Shaped};

/// The part of a row's output that is still open. It holds the wanted rank, unless it is empty.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Window {
    start: u32,
    len: u32,
}

impl Window {
    /// The length that marks a row whose sample misled.
    const MISSED: u32 = u32::MAX;
}

/// The open items of every row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Open {
    /// The keys, and any indices as `u32`. In the input there are none.
    pub arrays: Arrays,
    /// For each row, or null if the whole rows are open.
    pub windows: Global<Window>,
    /// Room for each row: at most 3 × 2^30 items.
    pub room: u32,
}

/// What the kernels of one level share. Their blocks have [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Level {
    /// The whole rows.
    pub input: Open,
    /// The keys and the indices. Either may be null.
    pub output: Arrays,
    /// The size of an index there.
    pub index_bytes: u32,
    /// The wanted rank.
    pub rank: u32,
    /// What this level reads.
    pub open: Open,
    /// What it leaves open.
    pub next: Open,
    /// Two codes for each row.
    pub pivots: Address,
    /// For each stretch of each row.
    pub counts: Global<Ends>,
    /// Stretches in a row.
    pub stretches: u32,
    /// Their length.
    pub stretch_len: u32,
    /// How many places in the sorted sample each pivot lies from the wanted rank's.
    pub margin: u32,
}

/// Chooses the pivots. Each row has a block, whose threads each sample as many items as they can hold.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ChoosePivots(pub Level);

/// Fills [`Level::counts`]. Each stretch has a block.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CountClasses(pub Level);

/// Moves the items, and sets the next windows. Each stretch has a block.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PlaceClasses(pub Level);

/// Ends the partition. Each row has a block, whose threads can hold its room. It doesn't use the fields after
/// [`Level::open`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SettleRows(pub Level);

impl Level {
    /// Shared memory for a block whose threads hold this many items together.
    pub const fn shared_bytes(piece_len: u32) -> u32 {
        piece::shared_bytes(piece_len)
    }

    #[inline(always)]
    unsafe fn window(&self, row: u32) -> Window {
        let Open { windows, room, .. } = self.open;
        // SAFETY: the last level wrote every row's window.
        if windows.is_null() { Window { start: 0, len: room } } else { unsafe { windows.near(row).load() } }
    }

    /// This block's stretch, which may be empty, its row, and the row's window.
    #[inline(always)]
    unsafe fn stretch<'a, O>(&self, order: &'a O) -> (Stretch<'a, O>, u32, Window) {
        let (row, index) = (block_idx() / self.stretches.max(1), block_idx() % self.stretches.max(1));
        // SAFETY: the row exists.
        let (window, offset) = (unsafe { self.window(row) }, index * self.stretch_len);
        let len = if window.is_open() { window.len.saturating_sub(offset).min(self.stretch_len) } else { 0 };
        (Stretch { order, arrays: self.open.arrays, row_start: self.open.start_of(row), offset, len }, row, window)
    }

    /// The output from `position` in the row.
    #[inline(always)]
    fn outlet(&self, row: u32, position: u32) -> Outlet {
        Outlet {
            arrays: self.output,
            index_bytes: self.index_bytes,
            start: self.input.start_of(row) + u64::from(position),
        }
    }
}

impl Window {
    #[inline(always)]
    fn is_open(self) -> bool {
        self.len != 0 && self.len != Self::MISSED
    }
}

impl Open {
    #[inline(always)]
    fn start_of(&self, row: u32) -> u64 {
        u64::from(row) * u64::from(self.room)
    }
}

macro_rules! kernels {
    ($($kernel:ident = $step:ident;)*) => {$(
        impl<O: RadixOrder> Run<O, ()> for $kernel {
            const REGISTERS: u32 = SelectShape::<O::Code>::SHAPE.registers;

            #[inline(always)]
            unsafe fn run(&self, order: &O) {
                // SAFETY: the kernel's contract.
                unsafe { self.0.$step(order) }
            }
        }
    )*};
}

kernels! {
    ChoosePivots = choose_pivots;
    CountClasses = count_classes;
    PlaceClasses = place_classes;
    SettleRows = settle_rows;
}

/// The whole block branches alike in each of these.
impl Level {
    #[inline(always)]
    unsafe fn choose_pivots<O: RadixOrder>(&self, order: &O) {
        let (row, count, greatest) = (block_idx(), Count::<SelectShape<O::Code>>::most(), order.greatest_code());
        let (keys, samples) = (self.open.arrays.keys.cast().at(self.open.start_of(row)), block_dim() * count.get());
        // SAFETY: samples lie in the window, and a barrier parts the two searches.
        unsafe {
            let window = self.window(row);
            if !window.is_open() {
                return;
            }
            let codes = Registers::from_fn(count, |step| {
                let place = sample_place(window.len.into(), samples, step * block_dim() + thread_idx(), 0);
                order.code(&order.encode(keys.at(place).load()))
            });
            let middle = (u64::from(self.rank - window.start) * u64::from(samples) / u64::from(window.len)) as u32;
            let mut pivot = Pivot { low: O::Code::ZERO, high: greatest };
            for side in 0..opaque(2) {
                // Near an end of the row, one side needs no pivot.
                let rank = if side == 0 { middle.wrapping_sub(self.margin) } else { middle + self.margin };
                if rank < samples {
                    let Pivot { low, high } = find_pivot(greatest, rank, false, |counter| counter.add(&codes, count));
                    pivot = if side == 0 { Pivot { low, ..pivot } } else { Pivot { high, ..pivot } };
                    sync_threads();
                }
            }
            if thread_idx() == 0 {
                self.pivots.cast().near(row).store(pivot);
            }
        }
    }

    #[inline(always)]
    unsafe fn count_classes<O: RadixOrder>(&self, order: &O) {
        // SAFETY: an open row has pivots, and each stretch has its own counts.
        unsafe {
            let (stretch, row, _) = self.stretch(order);
            let ends = if stretch.len == 0 { [0; _] } else { stretch.count(self.pivots.cast().near(row).load()) };
            if thread_idx() == 0 {
                self.counts.near(block_idx()).store(ends);
            }
        }
    }

    #[inline(always)]
    unsafe fn place_classes<O: RadixOrder>(&self, order: &O) {
        // SAFETY: the counts were taken with the same pivots, so every item has its own position in the window, or in
        // the next level's room.
        unsafe {
            let (stretch, row, window) = self.stretch(order);
            let leave = |window: Window| {
                _ = (stretch.offset == 0 && thread_idx() == 0).then(|| self.next.windows.near(row).store(window))
            };
            if stretch.len == 0 {
                return leave(window);
            }

            let (mut before, mut ends, mut index) = ([0; _], [0; _], thread_idx());
            while index < self.stretches {
                let counts = self.counts.near(row * self.stretches + index).load();
                (before, ends) = (
                    if index * self.stretch_len < stretch.offset { add(before, counts) } else { before },
                    add(ends, counts),
                );
                index += block_dim();
            }
            let before = block_reduce(before, [0; _], Shared::new(0), add);
            let ends = block_reduce(ends, [0; _], Shared::new(piece::ROOM), add);

            // A class at a pivot has only ties, so the rank is settled if it falls there.
            let wanted = (0..CLASSES - 1).map(|class| usize::from(ends[class] <= self.rank - window.start)).sum();
            let (first, len) = part_of(&ends, window.len, wanted);
            let open_len = if wanted % 2 == 1 { 0 } else { len };
            leave(Window {
                start: window.start + first,
                len: if open_len > self.next.room { Window::MISSED } else { open_len },
            });
            if open_len <= self.next.room {
                stretch.place(self.pivots.cast().near(row).load(), before, |class, offset| {
                    match class == wanted && open_len > 0 {
                        true => Outlet {
                            arrays: pin(self.next.arrays),
                            index_bytes: self.index_bytes.min(4),
                            start: self.next.start_of(row) + u64::from(offset),
                        },
                        false => self.outlet(row, window.start + part_of(&ends, window.len, class).0 + offset),
                    }
                });
            }
        }
    }

    #[inline(always)]
    unsafe fn settle_rows<O: RadixOrder>(&self, order: &O) {
        let row = block_idx();
        // SAFETY: the window's items are all that is left to write of the row, unless it is written anew.
        unsafe {
            let window = self.window(row);
            if window.is_open() {
                let (start, count) = (self.open.start_of(row), Count::covering(window.len, block_dim()));
                let piece = Piece { order, arrays: self.open.arrays, start, first_index: 0, len: window.len, count };
                piece.partition(self.rank - window.start, window.len, self.outlet(row, window.start));
            } else if window.len == Window::MISSED {
                let whole = Stretch {
                    order,
                    arrays: self.input.arrays,
                    row_start: self.input.start_of(row),
                    offset: 0,
                    len: self.input.room,
                };
                let pivot = find_pivot(order.greatest_code(), self.rank, false, |counter| {
                    whole.for_each_piece(|piece| counter.add(&piece.codes(), piece.count))
                });
                let ends = whole.count(pivot);
                whole.place(pivot, [0; _], |class, offset| {
                    self.outlet(row, part_of(&ends, whole.len, class).0 + offset)
                });
            }
        }
    }
}
