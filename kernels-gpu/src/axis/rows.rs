//! Merge sorts packed rows that fit a block, each by a group of threads. All groups of a block have the same amount of
//! work, so they can use the block's barrier.

use super::tuning::RowShape;
use crate::access::{Arguments, Uses};
use crate::block::{Arrays, Evenness, Source, load_tile};
use crate::entry::KernelBody;
use crate::group::{Group, group_merge_sort};
use crate::order::{Bits, DeviceOrder, Integer, Narrow, RadixOrder};
use crate::simt::thread::{block_dim, block_idx, thread_idx};
use crate::simt::{multiply_high, opaque};
use crate::thread::{Count, Item, Registers, Shaped, Slot, Tag, Tile};

/// Items that a thread stores at once.
const BATCH: usize = 4;

/// The arguments of a sort of packed rows. The output is packed too, and has the first `keep` items of each sorted row.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rows {
    /// The keys, and their indices as `u32`, or null to count from the start of each row.
    pub from: Arrays,
    /// The keys and the indices. Either may be null.
    pub to: Arrays,
    /// The size of an index there.
    pub index_bytes: u32,
    /// A row's length in the input.
    pub len: u32,
    /// Its length in the output.
    pub keep: u32,
    /// Two to this power threads sort a row.
    pub width_log: u32,
    /// The number of rows.
    pub count: u64,
    /// If the probe found the keys evenly distributed, another kernel sorts the rows by code, and [`SortRows`] does
    /// nothing.
    pub evenness: Evenness,
}

/// Sorts rows of keys with 32 bits or more. A block needs shared memory for its threads' items and one more.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortRows(pub Rows);

impl Arguments for SortRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.0.from).reads(&mut self.0.evenness).writes(&mut self.0.to);
    }
}

/// Sorts rows of 8-bit or 16-bit keys, each packed into one word: the code in the high half, and the index in the low
/// half. Its shared memory is as for [`SortRows`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortNarrowRows(pub Rows);

impl Arguments for SortNarrowRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.0.from).writes(&mut self.0.to);
    }
}

/// Divides by multiplying with a reciprocal, which is exact while both numbers are below 2^16. The fields are the
/// divisor and `u32::MAX / divisor`.
#[derive(Clone, Copy)]
struct Divisor(u32, u32);

impl Divisor {
    #[inline(always)]
    fn new(divisor: u32) -> Self {
        Self(divisor, u32::MAX / divisor.max(1))
    }

    #[inline(always)]
    fn quotient_and_rest(self, number: u32) -> (u32, u32) {
        // The reciprocal is rounded down, which the added 1 makes up for.
        let quotient = multiply_high(number + 1, self.1);
        (quotient, number - quotient * self.0)
    }
}

/// One block's rows. Each has the same number of slots in the tile.
struct BlockRows<'a, S> {
    rows: &'a Rows,
    first: u64,
    count: u32,
    items: Count<S>,
    slots: Divisor,
}

impl<'a, S: Shaped> BlockRows<'a, S> {
    #[inline(always)]
    fn new(rows: &'a Rows) -> Self {
        let most = block_dim() >> rows.width_log;
        let items = Count::covering(rows.len, 1 << rows.width_log);
        let first = u64::from(block_idx()) * u64::from(most);
        let slots = Divisor::new(items.get() << rows.width_log);
        Self { rows, first, count: (rows.count - first).min(most.into()) as u32, items, slots }
    }

    /// The thread's slot at `step`.
    #[inline(always)]
    fn slot(&self, step: u32) -> u32 {
        step * block_dim() + thread_idx()
    }

    /// The item in `column` of the block's `row`.
    #[inline(always)]
    fn source<Stored: Copy>(&self, row: u32, column: u32) -> Source<Stored> {
        let offset = row * self.rows.len + column;
        let start = self.first * u64::from(self.rows.len);
        let from = self.rows.from;
        Source {
            key: from.keys.cast().at(start).near(offset),
            value: from.values.cast().at(start).near(offset),
            tag: column,
        }
    }

    /// The item that the thread loads at `step`. A slot past the end of its row, or of the rows, repeats a real item.
    #[inline(always)]
    fn source_at<Stored: Copy>(&self, step: u32) -> Source<Stored> {
        let (row, column) = self.slots.quotient_and_rest(self.slot(step));
        self.source(row.min(self.count - 1), column.min(self.rows.len - 1))
    }

    /// Waits for the tile to be loaded, and sorts every row. `unusual` is what `load_tile` returned. It ends with a
    /// barrier.
    #[inline(always)]
    unsafe fn sort<O: DeviceOrder, T: Tag>(&self, order: &O, tile: Tile<O::Key, T>, unusual: bool) {
        let group = Group::within_block(self.rows.width_log);
        // SAFETY: all threads of the block call this, and have filled every slot. The barrier in `finish_load`
        // separates that from the sort, in which each group owns its row's slots.
        unsafe {
            let unusual = Group::of_block().finish_load(order, tile, self.items, unusual);
            let mine = tile.at((thread_idx() - group.rank) * self.items.get());
            group_merge_sort(order, group, mine, self.rows.len, self.items, unusual);
        }
    }

    /// Writes the output. `read` takes a row and a slot, and gives the key and the index there.
    #[inline(always)]
    unsafe fn store<Stored: Copy>(&self, read: impl Fn(u32, u32) -> (Stored, u32)) {
        let Rows { to, index_bytes, keep, .. } = *self.rows;
        let kept = Divisor::new(self.rows.keep);
        let start = self.first * u64::from(keep);
        let len = self.count * keep;
        let mut first = opaque(thread_idx());
        while first < len {
            let offset = |index: usize| first + index as u32 * block_dim();
            let items: [_; BATCH] = core::array::from_fn(|index| {
                let (row, column) = kept.quotient_and_rest(offset(index).min(len - 1));
                read(row, row * self.slots.0 + column)
            });
            let each = |store: &dyn Fn(u32, (Stored, u32))| {
                (0..BATCH).for_each(|index| {
                    if offset(index) < len {
                        store(offset(index), items[index]);
                    }
                })
            };
            // SAFETY: each offset is below `len`, so it lies in the block's own rows of the output, and has one writer.
            unsafe {
                if !to.keys.is_null() {
                    each(&|offset, (key, _)| to.keys.cast().at(start).near(offset).store(key));
                }
                match index_bytes {
                    0 => {}
                    4 => each(&|offset, (_, index)| to.values.cast().at(start).near(offset).store(index)),
                    _ => each(&|offset, (_, index)| to.values.cast().at(start).near(offset).store(u64::from(index))),
                }
            }
            first += BATCH as u32 * block_dim();
        }
    }
}

impl<O: DeviceOrder, T: Tag> KernelBody<O, T> for SortRows {
    const REGISTERS: u32 = RowShape::<Slot<O::Key, T>>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &O) {
        let share = BlockRows::<RowShape<Slot<O::Key, T>>>::new(&self.0);
        let tile = Tile::<O::Key, T>::start();
        let has_indices = !self.0.from.values.is_null();
        // SAFETY: all warps read the same probe, so the early return is uniform across the block. Loads are clamped to
        // the block's own rows, and the barrier that ends the sort separates it from reading the tile.
        unsafe {
            if self.0.evenness.is_even() == Some(true) {
                return;
            }
            let unusual =
                load_tile(order, has_indices, tile, share.items, |step| share.source_at(step), |step| share.slot(step));
            share.sort(order, tile, unusual);
            share.store(|_, slot| {
                let item = tile.at(slot).item();
                (order.decode(item.key), item.tag.word())
            });
        }
    }
}

impl<B: Bits> KernelBody<Narrow<B>, ()> for SortNarrowRows {
    const REGISTERS: u32 = RowShape::<u32>::SHAPE.registers;

    #[inline(always)]
    unsafe fn run(&self, order: &Narrow<B>) {
        let share = BlockRows::<RowShape<u32>>::new(&self.0);
        let tile = Tile::<u32, ()>::start();
        // SAFETY: all threads of the block call this, and loads are clamped to its own rows. The barrier that ends the
        // sort separates it from reading the tile. Each word's low half is a column of its row, and the input is not
        // the output, so a key can be read again.
        unsafe {
            let words = Registers::from_fn(share.items, |step| {
                let source = share.source_at::<B>(step);
                order.code(&order.encode(source.key.load())) << 16 | source.tag
            });
            share.items.for_each(|step| tile.at(share.slot(step)).put(Item { key: words.get(step), tag: () }));
            share.sort(&Integer::ASCENDING, tile, false);
            share.store(|row, slot| {
                let word = tile.at(slot).item().key;
                let key = order.key_of(word >> 16);
                let source = share.source::<B>(row, word & 0xFFFF);
                (
                    if order.may_tie_with_other_bits(&key) { source.key.load() } else { order.decode(key) },
                    if self.0.from.values.is_null() { source.tag } else { source.value.load() },
                )
            });
        }
    }
}
