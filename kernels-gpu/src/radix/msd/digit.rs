//! The two ways in which a round finds an item's digit.
//!
//! An *even* digit cuts a range of codes into intervals of equal width, and takes a few instructions. It suits uniform
//! keys. For other keys the digit is that of a sample sort: the number of *splitters* below the item. A splitter is a
//! sampled code with its position in the bucket, which breaks ties. So the copies of a frequent key spread over several
//! digits, and stay in order:
//!
//! ```text
//! splitters    (7 at 1) (7 at 4)
//! codes        7 7 9 7 7 2 7
//! digits       0 0 2 1 1 0 2
//! ```

use super::MOST_KEY_BYTES;
use super::level::Level;
use super::scale::Scale;
use crate::order::{Bits, RadixOrder};
use crate::radix::FAN;
use crate::radix::held::HeldKeys;
use crate::simt::thread::{sync_threads, thread_idx};
use crate::simt::warp::{self, WARP, lane_id, warp_id};
use crate::simt::{Global, Shared};
use crate::thread::Shaped;

/// The position of a splitter whose code is too rare to need one. It is greater than every item's position, so all
/// items with that code get the same digit.
pub const NO_POSITION: u32 = u32::MAX;

/// Bits of fraction that an even digit is worked out with.
const FRACTION_BITS: u32 = 16;

/// How one bucket is split. It has no padding.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Digit<B> {
    low: B,
    high: B,
    scale: Scale,
    fan: Fan,
}

/// A digit's fan-out, and where its splitters are. A block needs these before it can load the splitters.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Fan {
    /// The number of values that the digit has.
    pub values: u32,
    /// Where its splitters start in the level's table, or [`NO_SPLITTERS`].
    pub first_splitter: u32,
}

impl Fan {
    /// # Safety
    /// An earlier launch wrote the `digit`.
    #[inline(always)]
    pub(super) unsafe fn of<B>(digit: Global<Digit<B>>) -> Self {
        // SAFETY: the field lies within the digit, which an earlier launch wrote.
        unsafe { digit.cast::<u8>().at(core::mem::offset_of!(Digit<B>, fan) as u64).cast().load() }
    }

    /// The depth of a binary search tree over the splitters: log2 of the fan-out, rounded up.
    #[inline(always)]
    pub fn levels(self) -> u32 {
        u32::BITS - (self.values - 1).leading_zeros()
    }
}

/// Marks an even digit, in [`Fan::first_splitter`].
const NO_SPLITTERS: u32 = u32::MAX;

impl<B: Bits> Digit<B> {
    /// Cuts `low..=high` into `fan` equal intervals, fewer than 2^15. Codes outside the range get the first or the last
    /// digit.
    #[inline(always)]
    pub fn even(fan: u32, [low, high]: [B; 2]) -> Self {
        let scale = Scale::new(high.wrapping_sub(low), fan << FRACTION_BITS);
        Self { low, high, scale, fan: Fan { values: fan, first_splitter: NO_SPLITTERS } }
    }

    /// A digit with `fan - 1` splitters in the level's table. For an order with codes, there is at least one.
    #[inline(always)]
    pub fn by_splitters(fan: u32, first_splitter: u32) -> Self {
        Self { low: B::ZERO, high: B::ZERO, scale: Scale::new(B::ZERO, 1), fan: Fan { values: fan, first_splitter } }
    }

    /// The value of an even digit.
    #[inline(always)]
    pub fn of(&self, code: B) -> u32 {
        self.scale.of(code.max(self.low).min(self.high).wrapping_sub(self.low)) >> FRACTION_BITS
    }
}

/// Shared memory for a bucket's splitters, as one tile sees them.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct SplitterRoom {
    /// Their codes, as a search tree, level by level, so that the top levels have no bank conflicts.
    tree: [[u8; MOST_KEY_BYTES]; FAN as usize],
    /// For codes: each splitter's position from the start of the tile, by rank. For a comparator: its position in the
    /// bucket, by node.
    slots: [u32; FAN as usize],
    /// For each 32 ranks: a bit for each splitter that lies in the tile, and the number of splitters with code zero
    /// that lie before the tile.
    notes: [[u32; 2]; (FAN / WARP) as usize],
}

impl SplitterRoom {
    /// Its word for each splitter.
    #[inline(always)]
    pub fn slots(room: Shared<Self>) -> Shared<u32> {
        room.cast::<u8>().at(core::mem::offset_of!(Self, slots) as u32).cast()
    }
}

/// The node of the splitter with this `rank`, from 0, in a search tree of so many `levels`. Level `k` starts at node
/// `2^k`. Within a level, a node's index is the path to it: a bit for each step down, set for a step to the right, with
/// the root's in the lowest bit. So a step down takes one addition. With three levels:
///
/// ```text
/// rank    0 1 2 3 4 5 6
/// node    4 2 6 1 5 3 7
/// ```
#[inline(always)]
pub fn node_of(rank: u32, levels: u32) -> u32 {
    (rank + 1).reverse_bits() >> (u32::BITS - levels)
}

/// The number of splitters to the left of a `path` that has passed all `levels` of that tree.
#[inline(always)]
pub fn rank_of(path: u32, levels: u32) -> u32 {
    path.reverse_bits() >> (u32::BITS - levels)
}

/// The tile whose digits are wanted.
#[derive(Clone, Copy)]
pub struct TileInBucket {
    /// The bucket's index.
    pub bucket: u32,
    /// The position of the tile's first item in the bucket.
    pub position: u32,
    pub len: u32,
    /// The slot of the thread's first key. The others follow a warp apart.
    pub first_slot: u32,
    /// The fan-out of the bucket's digit.
    pub fan: Fan,
}

/// Loads an even digit, or else puts the splitters in the `room`.
///
/// # Safety
/// All threads of the block call this, and there are at least [`FAN`]. A barrier follows any earlier use of the `room`.
#[inline(always)]
pub unsafe fn load_digit<B: Bits>(level: &Level, tile: TileInBucket, room: Shared<SplitterRoom>) -> Digit<B> {
    // SAFETY: an earlier launch wrote the digit. All threads read the same one, so all reach the barrier or none. It
    // separates the writing of the tree from the searches.
    unsafe {
        let digit = level.digit(tile.bucket).load();
        if tile.fan.first_splitter != NO_SPLITTERS {
            Tree { room, levels: tile.fan.levels() }.load::<B>(level, tile);
            sync_threads();
        }
        digit
    }
}

/// Sets the digits of the `held` keys, by their codes.
///
/// # Safety
/// All lanes of the warp call this, after [`load_digit`].
#[inline(always)]
pub unsafe fn find_digits<O: RadixOrder, S: Shaped>(
    order: &O,
    digit: Digit<O::Code>,
    tile: TileInBucket,
    room: Shared<SplitterRoom>,
    held: &mut HeldKeys<O::Key, S>,
) {
    let codes = |[a, b, c, d]: [O::Key; 4]| [order.code(&a), order.code(&b), order.code(&c), order.code(&d)];
    // SAFETY: control flow is uniform across the warp, and the barrier in `load_digit` follows the writing of the tree.
    // A set bit in the notes is the rank of a splitter that was loaded.
    unsafe {
        if tile.fan.first_splitter == NO_SPLITTERS {
            return held.find_digits(|_, keys| {
                let [a, b, c, d] = codes(keys);
                [digit.of(a), digit.of(b), digit.of(c), digit.of(d)]
            });
        }
        let tree = Tree { room, levels: tile.fan.levels() };
        let [in_tile, zeros] = tree.notes().at(lane_id() % (FAN / WARP)).load();
        let zeros = warp::reduce(zeros, FAN / WARP, |a, b| a + b);
        if held.all_same_code(|key| order.code(key)) {
            held.set_digits(tree.search([order.code(&held.keys.get(0))], zeros)[0]);
        } else {
            held.find_digits(|_, keys| tree.search(codes(keys), zeros));
        }
        // Each splitter inside the tile raises the digit of the items that have its code and lie after it.
        warp::for_each_bit(warp::ballot(in_tile != 0) % (1 << (FAN / WARP)), |word| {
            warp::for_each_bit(warp::shuffle(in_tile, word), |bit| {
                let code: O::Code = tree.node_of(word * WARP + bit).load();
                let after = SplitterRoom::slots(room).at(word * WARP + bit).load() as i32 - tile.first_slot as i32;
                held.raise_digits(|step, key| (order.code(&key) == code) & ((step * WARP) as i32 > after));
            })
        });
    }
}

/// A bucket's splitters as a search tree for one tile. A search compares only codes, so positions are settled
/// separately:
///
/// - A splitter from after the tile is above all of the tile's items with its code, as the search assumes.
/// - A splitter from before the tile is below all of them, so the tree has its code minus one. Code zero can't be
///   lowered, so those splitters are counted, and their number is the least digit.
/// - A splitter from inside the tile is compared with each item after the search. A tile has few of those on average.
#[derive(Clone, Copy)]
struct Tree {
    room: Shared<SplitterRoom>,
    levels: u32,
}

impl Tree {
    #[inline(always)]
    fn notes(self) -> Shared<[u32; 2]> {
        self.room.cast::<u8>().at(core::mem::offset_of!(SplitterRoom, notes) as u32).cast()
    }

    #[inline(always)]
    fn node_of<B: Bits>(self, rank: u32) -> Shared<B> {
        self.room.cast().at(node_of(rank, self.levels))
    }

    /// Each of the first [`FAN`] threads loads one splitter. Spare nodes get the greatest code.
    #[inline(always)]
    unsafe fn load<B: Bits>(self, level: &Level, tile: TileInBucket) {
        let rank = thread_idx();
        if rank >= FAN {
            return;
        }
        // SAFETY: `FAN` is a multiple of 32, so all lanes of a warp vote. Only the `fan - 1` splitters that were
        // written are read, and each node, slot and note has one writer.
        unsafe {
            let (code, position) = level.splitter::<B>(tile.fan.first_splitter, rank);
            let (code, position) =
                if rank + 1 < tile.fan.values { (code.load(), position.load()) } else { (B::MAX, NO_POSITION) };
            let is_earlier = position < tile.position;
            let slot = position.wrapping_sub(tile.position);
            if rank + 1 < 1 << self.levels {
                self.node_of(rank).store(if is_earlier && code != B::ZERO { code.previous() } else { code });
            }
            SplitterRoom::slots(self.room).at(rank).store(slot);
            let in_tile = warp::ballot(!is_earlier && slot < tile.len);
            let zeros = warp::ballot(is_earlier && code == B::ZERO).count_ones();
            if lane_id() == 0 {
                self.notes().at(warp_id()).store([in_tile, zeros]);
            }
        }
    }

    /// The number of nodes below each code, or the `least` if that is more.
    #[inline(always)]
    unsafe fn search<B: Bits, const N: usize>(self, codes: [B; N], least: u32) -> [u32; N] {
        let mut paths = [self.room.cast::<B>(); N];
        for level in 0..FAN.ilog2() {
            for index in 0..N {
                // SAFETY: the caller's barrier follows the loading, and the tree has this level.
                if unsafe { paths[index].at(1 << level).load() } < codes[index] {
                    paths[index] = paths[index].at(1 << level);
                }
            }
            if level + 1 == self.levels {
                break;
            }
        }
        let mut digits = [0; N];
        for index in 0..N {
            digits[index] = rank_of(paths[index].index_from(self.room.cast()), self.levels).max(least);
        }
        digits
    }
}
