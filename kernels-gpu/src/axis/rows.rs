//! Sorts rows that fit a block. All its groups have the same work, so they share its barrier.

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

/// Rows that lie end to end, and the first items of each in sorted order, which do too.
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
    /// If this says that the keys are even, [`SortRows`] sorts nothing.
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

/// Sorts rows of narrower keys, as one word each: the code above the index. Its shared memory is as for [`SortRows`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SortNarrowRows(pub Rows);

impl Arguments for SortNarrowRows {
    fn declare(&mut self, uses: &mut dyn Uses) {
        uses.reads(&mut self.0.from).writes(&mut self.0.to);
    }
}

/// Divides numbers below 2^16 by one that is too.
#[derive(Clone, Copy)]
struct Divisor(u32, u32);

impl Divisor {
    #[inline(always)]
    fn new(divisor: u32) -> Self {
        Self(divisor, u32::MAX / divisor.max(1))
    }

    #[inline(always)]
    fn quotient_and_rest(self, number: u32) -> (u32, u32) {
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

    /// What the thread loads at `step`. Spare slots repeat some item.
    #[inline(always)]
    fn source_at<Stored: Copy>(&self, step: u32) -> Source<Stored> {
        let (row, column) = self.slots.quotient_and_rest(self.slot(step));
        self.source(row.min(self.count - 1), column.min(self.rows.len - 1))
    }

    /// Ends the loading, sorts every row, and ends with a barrier.
    #[inline(always)]
    unsafe fn sort<O: DeviceOrder, T: Tag>(&self, order: &O, tile: Tile<O::Key, T>, unusual: bool) {
        let group = Group::within_block(self.rows.width_log);
        // SAFETY: the whole block is here, and has filled every slot.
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
            // SAFETY: the offsets lie in the block's own part of the output.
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
        // SAFETY: the whole block is here, and reads only its own rows. The sort ends with a barrier.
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
        // SAFETY: the whole block is here, and reads only its own rows, which are not the output. The sort ends with a
        // barrier, and its words hold columns of the row.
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
