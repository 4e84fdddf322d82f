//! Copies rows between a tensor with any strides and a packed array. As in a tiled transpose, the items pass through
//! shared memory, so that the reads and the writes can each run along their own smaller stride.

use crate::access::{Arguments, Uses};
use crate::block::Side;
use crate::entry::KernelBody;
use crate::order::Bits;
use crate::shared_array;
use crate::simt::thread::{block_idx, sync_threads, thread_idx};
use crate::simt::{Address, Shared};

/// Items for each thread.
const ITEMS: usize = 16;

/// Copies the first items of some rows. Each tile has a block of [`Self::THREADS`] threads with [`Self::shared_bytes`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct MoveRows {
    /// What it reads.
    pub from: Side,
    /// What it writes.
    pub to: Side,
    /// The number of rows.
    pub rows: u64,
    /// The number of items from each.
    pub len: u64,
    /// A tile has `2^rows_log` rows, at most one for each thread, and `2^(TILE_LOG - rows_log)` columns.
    pub rows_log: u32,
    /// The number of tiles along a row.
    pub tiles_along: u32,
}

impl Arguments for MoveRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.from).writes(&mut self.to);
    }
}

/// The address of the tile's first item in each of its rows, in the source and in the destination. The tile follows.
#[repr(C)]
struct SharedLayout {
    from_rows: [Address; MoveRows::THREADS as usize],
    to_rows: [Address; MoveRows::THREADS as usize],
}

impl MoveRows {
    /// Threads in a block.
    pub const THREADS: u32 = 256;
    /// A tile has two to this power items.
    pub const TILE_LOG: u32 = (Self::THREADS * ITEMS as u32).ilog2();

    /// Shared memory for a block. Each row is padded by one slot, to avoid bank conflicts.
    pub const fn shared_bytes(item_bytes: u32) -> u32 {
        size_of::<SharedLayout>() as u32 + ((1 << Self::TILE_LOG) + Self::THREADS) * if item_bytes > 4 { 8 } else { 4 }
    }

    /// Moves the tile, through slots of type `Word`.
    #[inline(always)]
    unsafe fn move_tile<From: Bits, Word: Bits, To: Bits>(&self, rows: u32, first_column: u64) {
        let columns_log = Self::TILE_LOG - self.rows_log;
        let tile = Shared::<Word>::after::<SharedLayout>();
        let from_rows = shared_array!(SharedLayout, from_rows);
        let to_rows = shared_array!(SharedLayout, to_rows);
        let columns = (self.len - first_column).min(1 << columns_log) as u32;
        // The thread's slot and address at `step`, and whether the tile has an item there. If not, the address is that
        // of some other item, so it is safe to load.
        let place = |side: &Side, starts: Shared<Address>, step: usize| {
            let index = step as u32 * Self::THREADS + thread_idx();
            let fast_log = if side.is_across != 0 { self.rows_log } else { columns_log };
            let slow = index >> fast_log;
            let fast = index & ((1 << fast_log) - 1);
            let (row, column) = if side.is_across != 0 { (fast, slow) } else { (slow, fast) };
            // SAFETY: `row` is below `2^rows_log`, and the barrier in `run` follows the writing of that many addresses.
            let start = unsafe { starts.at(row).load() };
            let address = start.at(u64::from(column.min(columns - 1)).wrapping_mul(side.stride));
            (tile.at((row << columns_log) + row + column), address, row < rows && column < columns)
        };
        // SAFETY: all threads of the block call this. Every address is that of an item of the tile, and only real items
        // are stored. Each slot has one writer, and the barrier separates writing the slots from reading them.
        unsafe {
            let loaded: [From; ITEMS] = core::array::from_fn(|step| place(&self.from, from_rows, step).1.cast().load());
            for step in 0..ITEMS {
                place(&self.from, from_rows, step).0.store(Word::truncate(loaded[step].widen()));
            }
            sync_threads();
            for step in 0..ITEMS {
                let (slot, address, valid) = place(&self.to, to_rows, step);
                let item = To::truncate(slot.load().widen());
                if valid {
                    address.cast().store(item);
                }
            }
        }
    }
}

impl KernelBody<(), ()> for MoveRows {
    const REGISTERS: u32 = 64;

    #[inline(always)]
    unsafe fn run(&self, _: &()) {
        let along = self.tiles_along.max(1);
        let first_row = u64::from(block_idx() / along) << self.rows_log;
        let first_column = u64::from(block_idx() % along) << (Self::TILE_LOG - self.rows_log);
        let rows = (self.rows - first_row).min(1 << self.rows_log) as u32;
        // SAFETY: the tables have a slot for each thread, and rows past the end repeat the final row's address. The
        // barrier separates writing the tables from reading them, and the `match` is uniform across the block.
        unsafe {
            if thread_idx() >> self.rows_log == 0 {
                let address = |side: &Side| {
                    side.row(first_row + u64::from(thread_idx().min(rows - 1)))
                        .at(first_column.wrapping_mul(side.stride))
                };
                shared_array!(SharedLayout, from_rows).at(thread_idx()).store(address(&self.from));
                shared_array!(SharedLayout, to_rows).at(thread_idx()).store(address(&self.to));
            }
            sync_threads();
            match (self.from.item_bytes, self.to.item_bytes) {
                (1, _) => self.move_tile::<u8, u32, u8>(rows, first_column),
                (2, _) => self.move_tile::<u16, u32, u16>(rows, first_column),
                (4, 4) => self.move_tile::<u32, u32, u32>(rows, first_column),
                (4, _) => self.move_tile::<u32, u32, u64>(rows, first_column),
                _ => self.move_tile::<u64, u64, u64>(rows, first_column),
            }
        }
    }
}
