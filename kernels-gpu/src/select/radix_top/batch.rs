//! How a team reads a row into registers. A *load* is 16 bytes, and the lanes of a warp make consecutive loads. A
//! thread keeps the codes of a *batch* of loads, up to 32 keys, and the bits of one word stand for them.
//!
//! The few *unaligned* keys before and after the aligned ones take the first loads, one key each. The rest of such a
//! load is *fillers*, which rank after all keys and are shown as dots:
//!
//! ```text
//! position    0 | 1 2 3 4 | 5 6 7 8 | 9       four keys to a load
//! loads       0 . . .   9 . . .   1 2 3 4   5 6 7 8
//! ```

use core::marker::PhantomData;

use crate::order::RadixOrder;
use crate::select::histogram::Window;
use crate::select::walk::{QUAD, keys_per_load};
use crate::simt::thread::block_dim;
use crate::simt::warp::{WARP, lane_id, warp_id};
use crate::simt::{Global, Vector, add_if, highest_bit, opaque};
use crate::thread::{Count, Registers, Shape, Shaped};

/// The most keys of a batch.
pub const BATCH_LEN: u32 = u32::BITS;

/// The code and the position of a filler.
pub const FILLER: u32 = u32::MAX;

/// The possible numbers of codes in a batch: those of any whole number of loads.
struct Codes<Stored>(PhantomData<Stored>);

impl<Stored> Shaped for Codes<Stored> {
    const SHAPE: Shape = Shape::multiples(keys_per_load(size_of::<Stored>()), BATCH_LEN, 64);
}

/// A row as a sequence of loads.
#[derive(Clone, Copy)]
pub struct RowLoads<Stored> {
    keys: Global<Stored>,
    /// The number of keys before the first aligned one.
    head: u32,
    /// The number of unaligned keys at both ends together.
    unaligned: u32,
    /// The number of loads.
    pub len: u32,
    /// The team has two to this power threads.
    threads_log: u32,
    /// The number of the team's blocks, whose warps take turns along the row, and this block's index among them.
    blocks: u32,
    member: u32,
}

impl<Stored: Copy> RowLoads<Stored> {
    const PER_LOAD: u32 = keys_per_load(size_of::<Stored>());
    const MOST_STEPS: u32 = BATCH_LEN / Self::PER_LOAD;

    #[inline(always)]
    pub fn new(keys: Global<Stored>, len: u32, blocks: u32, member: u32) -> Self {
        let head = ((keys.get() as u32 / size_of::<Stored>() as u32).wrapping_neg() % Self::PER_LOAD).min(len);
        let unaligned = head + (len - head) % Self::PER_LOAD;
        let threads_log = highest_bit(blocks * block_dim());
        Self { keys, head, unaligned, len: unaligned + (len - head) / Self::PER_LOAD, threads_log, blocks, member }
    }

    /// The most loads in one batch of the whole team.
    #[inline(always)]
    pub fn per_batch(&self) -> u32 {
        Self::MOST_STEPS << self.threads_log
    }

    /// The most loads of a lane in the batch that begins with the load `start`.
    #[inline(always)]
    fn steps(&self, start: u32) -> u32 {
        (((self.len - start - 1) >> self.threads_log) + 1).min(Self::MOST_STEPS)
    }

    /// The first load of this `warp` of the block, in the batch that begins with the load `start`.
    #[inline(always)]
    fn first_of(&self, start: u32, warp: u32) -> u32 {
        start + (warp * self.blocks + self.member) * self.steps(start) * WARP
    }

    /// The position in the row of the key at this `offset` from the start of a `load`, or [`FILLER`].
    #[inline(always)]
    fn position(&self, load: u32, offset: u32) -> u32 {
        let place = load * Self::PER_LOAD + offset;
        match place.checked_sub(self.unaligned * Self::PER_LOAD) {
            Some(aligned) => self.head + aligned,
            None => {
                let load = opaque(place) / Self::PER_LOAD;
                let skipped = if load < self.head { 0 } else { (self.len - self.unaligned) * Self::PER_LOAD };
                if place.is_multiple_of(Self::PER_LOAD) { load + skipped } else { FILLER }
            }
        }
    }

    /// The offset of the key with this `bit` from the start of its thread's first load. The thread's loads are 32
    /// apart, so this is `bit / PER_LOAD * PER_LOAD * 32 + bit % PER_LOAD`.
    #[inline(always)]
    fn offset(bit: u32) -> u32 {
        (bit - bit % Self::PER_LOAD) * (WARP - 1) + bit
    }

    /// The *entry* of the thread's key with this `bit`: a 16-bit number that identifies it in the block's batch.
    #[inline(always)]
    pub fn entry(bit: u32) -> u16 {
        (warp_id() * WARP * BATCH_LEN + lane_id() * Self::PER_LOAD + Self::offset(bit)) as u16
    }

    /// The positions of the keys with these `entries` in the batch that begins with the load `start`.
    #[inline(always)]
    pub fn positions_of<const N: usize>(&self, start: u32, entries: [u16; N]) -> [u32; N] {
        let place =
            |entry: u32| self.first_of(start, entry / (WARP * BATCH_LEN)) * Self::PER_LOAD + entry % (WARP * BATCH_LEN);
        let mut places = [0; N];
        (0..N).for_each(|index| places[index] = place(entries[index].into()));
        if self.unaligned > 0 {
            (0..N).for_each(|index| places[index] = self.position(0, opaque(places[index])));
        }
        places
    }

    /// Reads the thread's share of the team's batch that begins with the load `start`, and calls `meanwhile` while the
    /// loads are in flight.
    ///
    /// # Safety
    /// The row's keys are in bounds, and `start` is below `self.len`.
    #[inline(always)]
    pub unsafe fn read<O>(&self, order: &O, start: u32, meanwhile: impl FnOnce()) -> Batch<Stored>
    where
        O: RadixOrder<Stored = Stored, Code = u32>,
    {
        let first = opaque(self.first_of(start, warp_id()) + lane_id());
        let steps = self.steps(start).min((self.len + (WARP - 1)).saturating_sub(first) / WARP);
        let body = self.keys.near(self.head).cast::<Vector>().around(first.wrapping_sub(self.unaligned) as i32);
        let mut batch = Batch { codes: Registers::zeroed(), len: opaque(steps * Self::PER_LOAD), first };
        // SAFETY: `steps` keeps each load below `self.len`, and the loads of unaligned keys are not read as vectors. A
        // vector has whole quads, and at least four keys, so its four words fit the registers of its codes.
        unsafe {
            // Each vector is loaded into the registers that its codes will take.
            Count::<Codes<Stored>>::most().for_each(|bit| {
                if bit.is_multiple_of(Self::PER_LOAD) && bit < batch.len && (bit > 0 || first >= self.unaligned) {
                    let Vector(words) = body.at((bit / Self::PER_LOAD * WARP).into()).load();
                    (0..4).for_each(|word| batch.codes.set(bit + word, words[word as usize]));
                }
            });
            meanwhile();
            let mut words = [0u32; 4];
            batch.for_each_bit(|codes, bit| {
                if bit.is_multiple_of(Self::PER_LOAD) {
                    (0..4).for_each(|word| words[word as usize] = codes.get(bit + word));
                }
                if bit.is_multiple_of(QUAD as u32) {
                    let keys = words.as_ptr().cast::<Stored>().add((bit % Self::PER_LOAD) as usize);
                    let quad = order.codes_of(keys.cast::<[Stored; QUAD]>().read());
                    (0..QUAD).for_each(|index| codes.set(bit + index as u32, opaque(quad[index])));
                }
            });
            if first < self.unaligned {
                (1..Self::PER_LOAD).for_each(|bit| batch.codes.set(bit, FILLER));
                batch.codes.set(0, order.code_of(self.keys.near(self.position(first, 0)).load()));
            }
        }
        batch
    }

    /// Breaks ties by position: replaces each code of the `batch` that equals `tied` with one more than its position.
    /// Lesser codes become zero, and greater ones [`FILLER`].
    #[inline(always)]
    pub fn order_ties(&self, batch: &mut Batch<Stored>, tied: u32) {
        let first = batch.first;
        let [of_first, of_aligned] =
            [self.position(first, 0), self.position(first + WARP, 0).wrapping_sub(WARP * Self::PER_LOAD)];
        batch.for_each(|bit, code| {
            let position = match bit {
                0 => of_first,
                _ if bit < Self::PER_LOAD && first < self.unaligned => FILLER - 1,
                _ => of_aligned.wrapping_add(Self::offset(bit)),
            };
            *code = opaque(if *code == tied { position + 1 } else { u32::from(*code > tied) * FILLER });
        });
    }
}

/// One thread's batch.
pub struct Batch<Stored> {
    codes: Registers<u32, Codes<Stored>>,
    /// The number of its keys and fillers.
    len: u32,
    /// The number of its first load.
    first: u32,
}

impl<Stored: Copy> Batch<Stored> {
    #[inline(always)]
    fn for_each_bit(&mut self, mut visit: impl FnMut(&mut Registers<u32, Codes<Stored>>, u32)) {
        // Otherwise the compiler keeps the outcome of each test of the length in a register.
        let len = opaque(self.len);
        if len > 0 {
            Count::<Codes<Stored>>::exactly(len).for_each(|bit| visit(&mut self.codes, bit));
        }
    }

    /// Calls `visit` with the bit and the code of each key or filler.
    #[inline(always)]
    pub fn for_each(&mut self, mut visit: impl FnMut(u32, &mut u32)) {
        // SAFETY: each bit is below the batch's length, which is at most the number of registers.
        self.for_each_bit(|codes, bit| unsafe {
            let mut code = codes.get(bit);
            visit(bit, &mut code);
            codes.set(bit, code);
        });
    }

    /// Two masks: the codes below the `window`, and the codes below or within it.
    #[inline(always)]
    pub fn classify(&mut self, window: Window<u32>) -> [u32; 2] {
        let (mut below, mut through) = (0, 0);
        self.for_each(|bit, &mut code| {
            below = add_if(below, code < window.low, 1 << bit);
            through = add_if(through, code <= window.high, 1 << bit);
        });
        [below, through]
    }
}
