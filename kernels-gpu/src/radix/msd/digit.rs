//! The two ways in which a round finds an item's digit.
//!
//! An *even* digit shares a range of codes equally, and takes a few instructions. Otherwise the digit is the number of
//! *splitters* below the item. A splitter is a sampled code with its position in the bucket, so the copies of a frequent key
//! spread over several digits, and stay in order:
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

/// The position of a splitter whose code is too rare to need one. It is after every item's.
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

/// What a block must know of a digit before it can load the rest.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct Fan {
    /// The number of its values.
    pub values: u32,
    /// Where its splitters start in the level's table.
    pub first_splitter: u32,
}

impl Fan {
    /// # Safety
    /// An earlier launch wrote the `digit`.
    #[inline(always)]
    pub(super) unsafe fn of<B>(digit: Global<Digit<B>>) -> Self {
        // SAFETY: the caller's contract.
        unsafe { digit.cast::<u8>().at(core::mem::offset_of!(Digit<B>, fan) as u64).cast().load() }
    }

    /// Those of a search tree of its splitters.
    #[inline(always)]
    pub fn levels(self) -> u32 {
        u32::BITS - (self.values - 1).leading_zeros()
    }
}

/// The first splitter of an even digit.
const NO_SPLITTERS: u32 = u32::MAX;

impl<B: Bits> Digit<B> {
    /// Shares `low..=high` evenly among `fan` values, fewer than 2^15. Codes outside go with the ends.
    #[inline(always)]
    pub fn even(fan: u32, [low, high]: [B; 2]) -> Self {
        let scale = Scale::new(high.wrapping_sub(low), fan << FRACTION_BITS);
        Self { low, high, scale, fan: Fan { values: fan, first_splitter: NO_SPLITTERS } }
    }

    /// Has `fan - 1` splitters, at least one, in the level's table.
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
    /// By rank, their positions from the start of the tile.
    slots: [u32; FAN as usize],
    /// For each 32 ranks: a bit for each splitter that lies in the tile, and the number of zeros that lie before it.
    notes: [[u32; 2]; (FAN / WARP) as usize],
}

impl SplitterRoom {
    /// Its word for each splitter.
    #[inline(always)]
    pub fn slots(room: Shared<Self>) -> Shared<u32> {
        room.cast::<u8>().at(core::mem::offset_of!(Self, slots) as u32).cast()
    }
}

/// The node of the splitter with this `rank`, from 0, in a tree of so many `levels`. Level `k` starts at node `2^k`. Within it, a
/// node's number is the path to it, with the first turn in the lowest bit. So a step down takes one addition.
#[inline(always)]
pub fn node_of(rank: u32, levels: u32) -> u32 {
    (rank + 1).reverse_bits() >> (u32::BITS - levels)
}

/// The number of splitters that lie to the left of a whole `path` through such a tree.
#[inline(always)]
pub fn rank_of(path: u32, levels: u32) -> u32 {
    path.reverse_bits() >> (u32::BITS - levels)
}

/// The tile whose digits are wanted.
#[derive(Clone, Copy)]
pub struct TileInBucket {
    /// The bucket's index.
    pub bucket: u32,
    /// The position of the tile's first item in that.
    pub position: u32,
    pub len: u32,
    /// The slot of the thread's first key. The others follow a warp apart.
    pub first_slot: u32,
    /// That of the bucket's digit.
    pub fan: Fan,
}

/// Loads an even digit, or else puts the splitters in the `room`.
///
/// # Safety
/// As for [`Splitting::load_digit`](super::Splitting::load_digit).
#[inline(always)]
pub unsafe fn load_digit<B: Bits>(level: &Level, tile: TileInBucket, room: Shared<SplitterRoom>) -> Digit<B> {
    // SAFETY: an earlier launch wrote the digit, so the whole block branches alike. The barrier follows the writing of the tree.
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
/// As for [`Splitting::find_digits`](super::Splitting::find_digits).
#[inline(always)]
pub unsafe fn find_digits<O: RadixOrder, S: Shaped>(
    order: &O,
    digit: Digit<O::Code>,
    tile: TileInBucket,
    room: Shared<SplitterRoom>,
    held: &mut HeldKeys<O::Key, S>,
) {
    let codes = |[a, b, c, d]: [O::Key; 4]| [order.code(&a), order.code(&b), order.code(&c), order.code(&d)];
    // SAFETY: whole warps branch alike, and a barrier follows the writing of the tree.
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
        warp::for_each_bit(warp::ballot(in_tile != 0) % (1 << (FAN / WARP)), |word| {
            warp::for_each_bit(warp::shuffle(in_tile, word), |bit| {
                let code: O::Code = tree.node_of(word * WARP + bit).load();
                let after = SplitterRoom::slots(room).at(word * WARP + bit).load() as i32 - tile.first_slot as i32;
                held.raise_digits(|step, key| (order.code(&key) == code) & ((step * WARP) as i32 > after));
            })
        });
    }
}

/// The search tree compares only codes. A splitter from before the tile is below all its ties there, so it stands in the tree as
/// the code before its own. Zero has none, so those are counted instead. One from inside the tile is compared with each item
/// afterwards, but a tile has only two of those on average.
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
        // SAFETY: whole warps are here, the splitters below the fan were written, and each node and note has one writer.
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
