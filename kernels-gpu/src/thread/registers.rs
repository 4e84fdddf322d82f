//! Arrays that stay in registers, and the unrolled loops that index them.
//!
//! An array stays in registers only if all its indices are compile-time constants. CUB therefore compiles a kernel for
//! each number of items per thread. Here one kernel serves several: its [`Shape`] lists the allowed numbers, a
//! [`Count`] picks one at run time, and [`Count::for_each`] is unrolled to the largest, with an early exit at each of
//! the others.

use core::marker::PhantomData;
use core::mem::MaybeUninit;

use crate::simt::pinned_zeros;

/// The numbers of items per thread that a kernel supports, and its register budget.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Bit `n` is set if a thread can work on `n` items. Each choice costs a branch in every unrolled loop.
    counts: u64,
    /// The cap on the thread's registers.
    pub registers: u32,
}

impl Shape {
    /// A thread works on any of `counts` items, at most 33.
    pub const fn new(mut counts: &[u32], registers: u32) -> Self {
        let mut mask = 0;
        while let [count, rest @ ..] = counts {
            assert!(*count >= 1 && *count <= 33);
            mask |= 1 << *count;
            counts = rest;
        }
        Self { counts: mask, registers }
    }

    /// A thread works on any number of items up to `most`.
    pub const fn up_to(most: u32, registers: u32) -> Self {
        Self { counts: (2 << most) - 2, registers }
    }

    /// A thread works on any multiple of `step` up to `most`, which is itself a multiple of `step`.
    pub const fn multiples(step: u32, most: u32, registers: u32) -> Self {
        // The quotient is a geometric series, with a bit set at 0, `step`, `2 * step`, .. below `most`.
        Self { counts: (((1 << most) - 1) / ((1 << step) - 1)) << step, registers }
    }

    /// The largest count.
    #[inline(always)]
    pub const fn most(self) -> u32 {
        self.counts.ilog2()
    }

    /// The smallest count that is at least `wanted`, or the largest if there is none.
    #[inline(always)]
    pub const fn round_up(self, wanted: u32) -> u32 {
        if wanted >= self.most() { self.most() } else { wanted + ((self.counts >> wanted) as u32).trailing_zeros() }
    }

    /// The most threads that a multiprocessor has registers for. Each of its four schedulers has a quarter of them.
    pub const fn resident_threads(self) -> u32 {
        65536 / self.registers.next_multiple_of(8) / 128 * 128
    }

    /// The most threads that a block can have under the register cap.
    pub const fn most_threads(self) -> u32 {
        if self.registers <= 64 { 1024 } else { self.resident_threads() }
    }
}

/// Names a [`Shape`] as a type, so that loops unroll to it at compile time.
pub trait Shaped {
    /// The shape.
    const SHAPE: Shape;
    /// Whether a thread may sort with a sorting network where stability can't be observed: see
    /// [`sort_share`](super::sort_share).
    const SPECIALISES: bool = false;
}

/// The number of items per thread, chosen at run time among the counts of the shape `S`.
pub struct Count<S>(u32, PhantomData<S>);

impl<S> Clone for Count<S> {
    #[inline(always)]
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Count<S> {}

impl<S: Shaped> Count<S> {
    /// The smallest count with which `threads` threads hold `len` items, or the largest count if none is enough.
    #[inline(always)]
    pub fn covering(len: u32, threads: u32) -> Self {
        Self(S::SHAPE.round_up(len.div_ceil(threads)), PhantomData)
    }

    /// The smallest count that is at least `wanted`, or the largest if there is none. This is a plain clamp if the
    /// shape allows every count up to its largest.
    #[inline(always)]
    pub fn at_least(wanted: u32) -> Self {
        let has_all = const { S::SHAPE.counts == Shape::up_to(S::SHAPE.most(), 0).counts };
        if has_all { Self(wanted.clamp(1, S::SHAPE.most()), PhantomData) } else { Self::covering(wanted, 1) }
    }

    /// A `count` that is one of the shape's.
    #[inline(always)]
    pub fn exactly(count: u32) -> Self {
        debug_assert!(S::SHAPE.counts >> count & 1 == 1);
        Self(count, PhantomData)
    }

    /// The largest count.
    #[inline(always)]
    pub fn most() -> Self {
        Self(const { S::SHAPE.most() }, PhantomData)
    }

    /// The number.
    #[inline(always)]
    pub fn get(self) -> u32 {
        self.0
    }

    /// Calls `step` with each index below the count, in order. On the device the loop is unrolled, so each index is a
    /// constant.
    #[inline(always)]
    pub fn for_each(self, mut step: impl FnMut(u32)) {
        #[cfg(not(target_arch = "nvptx64"))]
        (0..self.0).for_each(&mut step);

        #[cfg(target_arch = "nvptx64")]
        {
            macro_rules! steps {
                ($($index:literal)*) => {$(
                    if const { $index < S::SHAPE.most() } {
                        if const { S::SHAPE.counts >> $index & 1 == 1 } && self.0 == $index {
                            return;
                        }
                        step($index);
                    }
                )*};
            }
            steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32);
        }
    }
}

/// Bytes that are enough for the items of any shape. Stable Rust can't size an array by a generic constant, and the
/// optimiser drops what is unused.
const ROOM: usize = crate::order::MAX_KEY_BYTES + 64;

/// A thread's private array of `T`, as long as the shape `S` allows.
#[repr(C)]
pub struct Registers<T, S> {
    align: [T; 0],
    room: MaybeUninit<[u8; ROOM]>,
    shape: PhantomData<S>,
}

impl<T: Copy, S: Shaped> Registers<T, S> {
    /// An array of zero bits.
    #[inline(always)]
    pub fn zeroed() -> Self {
        const { assert!(size_of::<T>() * S::SHAPE.most() as usize <= ROOM) };
        let mut registers = Self { align: [], room: MaybeUninit::uninit(), shape: PhantomData };
        // The zeros are hidden from the optimiser, which would otherwise set them again before each early exit from an
        // unrolled loop.
        // SAFETY: each index is below the shape's largest count, and items are valid as zero bits.
        Count::<S>::most().for_each(|index| unsafe { registers.set(index, pinned_zeros()) });
        registers
    }

    /// An array that starts with `item(0), item(1), ..`.
    #[inline(always)]
    pub fn from_fn(count: Count<S>, item: impl FnMut(u32) -> T) -> Self {
        let mut registers = Self::zeroed();
        registers.fill(count, item);
        registers
    }

    /// Sets the first `count` elements to `item(0), item(1), ..`.
    #[inline(always)]
    pub fn fill(&mut self, count: Count<S>, mut item: impl FnMut(u32) -> T) {
        // SAFETY: indices stay below the count.
        count.for_each(|index| unsafe { self.set(index, item(index)) });
    }

    /// # Safety
    /// `index` is below the shape's largest count.
    #[inline(always)]
    pub unsafe fn get(&self, index: u32) -> T {
        // SAFETY: `zeroed` asserted that the shape's largest count fits the room, and initialised that many elements.
        unsafe { self.room.as_ptr().cast::<T>().add(index as usize).read() }
    }

    /// # Safety
    /// `index` is below the shape's largest count.
    #[inline(always)]
    pub unsafe fn set(&mut self, index: u32, item: T) {
        // SAFETY: `zeroed` asserted that the shape's largest count fits the room.
        unsafe { self.room.as_mut_ptr().cast::<T>().add(index as usize).write(item) }
    }
}
