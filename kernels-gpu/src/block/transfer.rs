//! Loads and stores a tile. A thread moves one item at each *step*, and the caller's closures give each step's slot in
//! shared memory and position in global memory. [`Span`](super::Span) supplies them for consecutive items.

use super::Hop;
use crate::order::DeviceOrder;
use crate::simt::thread::{block_dim, thread_idx};
use crate::simt::{Address, Global};
use crate::thread::{Count, Item, Registers, Shaped, Tag, Tile};

/// The loads that each thread has in flight while it gathers values.
const GATHER_BATCH: usize = 4;

/// Ties one slot of a tile to one position in the arrays.
#[derive(Clone, Copy)]
pub struct Link {
    /// The slot in shared memory.
    pub slot: u32,
    /// Whether the slot holds an item.
    pub valid: bool,
    /// The position in the global arrays.
    pub position: u64,
    /// The position's offset from `origin`. If there is no item, the offset of some item nearby.
    pub offset: u32,
    /// The position that tags count from, where a tag is an offset and not a value.
    pub origin: u64,
}

/// Where one slot of a tile is loaded from. A spare slot, which has no item of its own, repeats some item, so that a
/// comparator never sees a key that is not in the input.
pub struct Source<Stored> {
    /// The key.
    pub key: Global<Stored>,
    /// The value, if that is the tag.
    pub value: Global<u32>,
    /// The tag, if it is not the value.
    pub tag: u32,
}

impl Link {
    /// The item at this link in the input of `hop`.
    #[inline(always)]
    pub fn source<Stored: Copy>(self, hop: &Hop) -> Source<Stored> {
        Source {
            key: hop.from.keys.cast().at(self.origin).near(self.offset),
            value: hop.from.values.cast().at(self.origin).near(self.offset),
            tag: self.offset,
        }
    }
}

/// Starts to bring `len` items from `start` into the cache, for a block that runs later. Memory then works while blocks
/// compute.
///
/// # Safety
/// The items are in the input of `hop`.
#[inline(always)]
pub unsafe fn prefetch<O: DeviceOrder, T: Tag>(hop: &Hop, start: u64, len: u32) {
    /// The size of a line of the cache.
    const LINE: u32 = 128;
    let fetch = |array: Address, item_bytes: u32| {
        let first = array.at(start * u64::from(item_bytes));
        let mut offset = thread_idx() * LINE;
        while offset < len * item_bytes {
            // SAFETY: the offset lies within the items.
            unsafe { first.near(offset).prefetch() };
            offset += block_dim() * LINE;
        }
    };
    fetch(hop.from.keys, size_of::<O::Stored>() as u32);
    if T::PRESENT && hop.tag_is_value {
        fetch(hop.from.values, 4);
    }
}

/// Reads `source(0), source(1), ..` as they are stored. All loads are issued before the first is used.
///
/// # Safety
/// The sources are in bounds.
#[inline(always)]
unsafe fn load_items<O: DeviceOrder, T: Tag, S: Shaped>(
    tag_is_value: bool,
    count: Count<S>,
    mut source: impl FnMut(u32) -> Source<O::Stored>,
) -> Registers<Item<O::Stored, T>, S> {
    // Each branch has its own loop: a test of the mode in every step costs registers.
    let mut loaded = Registers::zeroed();
    // SAFETY: each step's source is in bounds, and its value is read only if tags are values.
    unsafe {
        if T::PRESENT && tag_is_value {
            loaded.fill(count, |step| {
                let Source { key, value, .. } = source(step);
                Item { key: key.load(), tag: T::new(value.load()) }
            });
        } else {
            loaded.fill(count, |step| {
                let Source { key, tag, .. } = source(step);
                Item { key: key.load(), tag: T::new(tag) }
            });
        }
    }
    loaded
}

/// Copies `source(0), source(1), ..` to `slot(0), slot(1), ..`, and encodes the keys. Returns whether any of this
/// thread's keys is unusual, such as a NaN.
///
/// # Safety
/// The sources are in bounds, and the thread owns the slots until the next barrier.
#[inline(always)]
pub unsafe fn load_tile<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    tag_is_value: bool,
    tile: Tile<O::Key, T>,
    count: Count<S>,
    source: impl FnMut(u32) -> Source<O::Stored>,
    slot: impl Fn(u32) -> u32,
) -> bool {
    // SAFETY: the sources are in bounds, and each slot is this thread's until the next barrier.
    unsafe {
        let loaded = load_items::<O, T, S>(tag_is_value, count, source);
        let mut unusual = false;
        count.for_each(|step| {
            let item = Item { key: order.encode(loaded.get(step).key), tag: loaded.get(step).tag };
            unusual |= order.is_unusual(&item.key);
            tile.at(slot(step)).put(item);
        });
        unusual
    }
}

/// Copies the slots of `link(0), link(1), ..` to their positions in the output, and decodes the keys. `value` gives the
/// address of the value that a tag points to.
///
/// # Safety
/// The positions of valid links are in bounds, and no other thread stores to them. The slots of all links, valid or
/// not, were written before a barrier. `value` is in bounds for every tag that was loaded.
#[inline(always)]
pub unsafe fn store_tile<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    hop: &Hop,
    tile: Tile<O::Key, T>,
    count: Count<S>,
    link: impl Fn(u32) -> Link,
    value: impl Fn(Link, u32) -> Address,
) {
    // SAFETY: a barrier follows the writing of the slots. Only valid links are stored, whose positions are in bounds
    // and this thread's alone.
    unsafe {
        if T::PRESENT && (hop.to.keys.is_null() || !hop.tag_is_value || hop.number_bytes != 4) {
            return store_any(order, hop, tile, count.get(), link, value);
        }
        count.for_each(|step| {
            let Link { slot, valid, position, .. } = link(step);
            let item = tile.at(slot).item();
            let key = order.decode(item.key);
            if valid {
                hop.to.keys.cast().at(position).store(key);
                if T::PRESENT {
                    hop.to.values.cast().at(position).store(item.tag.word());
                }
            }
        });
    }
}

/// Scatters `items` from registers: the item of each step goes to position `start + offset(step)`. No branch separates
/// the stores to one array.
///
/// # Safety
/// The positions are in bounds, and no other thread stores to them. Any tags are values or whole indices.
#[inline(always)]
pub unsafe fn store_items<O: DeviceOrder, T: Tag, S: Shaped>(
    order: &O,
    hop: &Hop,
    count: Count<S>,
    items: &Registers<Item<O::Key, T>, S>,
    start: u64,
    offset: impl Fn(u32) -> u32,
) {
    // SAFETY: each position is in bounds and this thread's, and the width of a store is that of the output's numbers.
    unsafe {
        if !T::PRESENT || !hop.to.keys.is_null() {
            count.for_each(|step| {
                hop.to.keys.cast().at(start).near(offset(step)).store(order.decode(items.get(step).key))
            });
        }
        if T::PRESENT && hop.number_bytes == 4 {
            count.for_each(|step| hop.to.values.cast().at(start).near(offset(step)).store(items.get(step).tag.word()));
        } else if T::PRESENT {
            count.for_each(|step| {
                hop.to.values.cast().at(start).near(offset(step)).store(u64::from(items.get(step).tag.word()))
            });
        }
    }
}

/// The general path of [`store_tile`], for every kind of payload. Its loops are not unrolled.
///
/// # Safety
/// As for [`store_tile`].
#[inline(always)]
pub unsafe fn store_any<O: DeviceOrder, T: Tag>(
    order: &O,
    hop: &Hop,
    tile: Tile<O::Key, T>,
    steps: u32,
    link: impl Fn(u32) -> Link,
    value: impl Fn(Link, u32) -> Address,
) {
    // SAFETY: a barrier follows the writing of the slots. Only valid links are stored, whose positions are in bounds
    // and this thread's alone.
    unsafe {
        for link in (0..steps).map(&link).filter(|link| link.valid) {
            let item = tile.at(link.slot).item();
            if !hop.to.keys.is_null() {
                hop.to.keys.cast().at(link.position).store(order.decode(item.key));
            }
            if T::PRESENT && hop.number_bytes != 0 {
                let base = if hop.tag_is_value { 0 } else { link.origin };
                hop.to.values.store_number(link.position, hop.number_bytes, base + u64::from(item.tag.word()));
            }
        }
        if T::PRESENT && hop.number_bytes == 0 {
            gather_values(hop, steps, link, |link| value(link, tile.at(link.slot).item().tag.word()));
        }
    }
}

/// For each valid link, copies the value at `value(link)` to the link's position in the output, one `unit` at a time.
#[inline(always)]
unsafe fn gather_values(hop: &Hop, steps: u32, link: impl Fn(u32) -> Link, value: impl Fn(Link) -> Address) {
    let bytes = u64::from(hop.payload.bytes);
    let unit = hop.payload.unit;
    let mut first = 0;
    while first < steps {
        let moves: [_; GATHER_BATCH] = core::array::from_fn(|index| {
            let step = first + index as u32;
            let link = (step < steps).then(|| link(step)).filter(|link| link.valid)?;
            Some((value(link), hop.to.values.at(link.position * bytes)))
        });
        let mut offset = 0;
        while offset < bytes {
            // SAFETY: only valid links are moved, whose values and positions are in bounds, and `offset` stays inside a
            // value. A route never gathers from the array that it writes, so no thread is writing the sources.
            unsafe {
                let words = moves.map(|pair| pair.map_or(0, |(from, _)| from.at(offset).load_unit(unit)));
                for index in 0..GATHER_BATCH {
                    if let Some((_, to)) = moves[index] {
                        to.at(offset).store_unit(unit, words[index]);
                    }
                }
            }
            offset += u64::from(unit);
        }
        first += GATHER_BATCH as u32;
    }
}
