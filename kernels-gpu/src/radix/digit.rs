//! Monotone maps from codes to digits.

use super::FAN;
use crate::order::Bits;
use crate::simt::{Shared, multiply_high};
use crate::thread::{Count, Registers, Shaped};

/// Gives each code a digit below [`FAN`].
///
/// # Safety
/// For both methods, a barrier follows the writing of any table that the map has.
pub trait DigitMap<B> {
    /// The digit of one code.
    unsafe fn of(&self, code: B) -> u32;
    /// The digit of each step's code.
    unsafe fn of_each<S: Shaped>(&self, count: Count<S>, code: impl Fn(u32) -> B) -> Registers<u32, S>;
}

/// Spreads a range of codes evenly over the numbers below some bound.
#[derive(Clone, Copy)]
pub struct Scale<B> {
    low: B,
    shift: u32,
    factor: u32,
}

impl<B: Bits> Scale<B> {
    /// `low` is at most `high`, and `bound` is in `1..2^31`.
    #[inline(always)]
    pub fn new(low: B, high: B, bound: u32) -> Self {
        /// Just below 2^32, by more than the rounding of three operations.
        const ONE: f32 = ((1u64 << 32) - (1 << 12)) as f32;
        let scale = Self { low, shift: high.wrapping_sub(low).leading_zeros().min(B::BITS - 1), factor: 0 };
        Self { factor: (bound as f32 * ONE / scale.fraction(high).max(1 << 31) as f32) as u32, ..scale }
    }

    /// The top 32 bits of the code's distance from the low end.
    #[inline(always)]
    fn fraction(&self, code: B) -> u32 {
        ((code.wrapping_sub(self.low) << self.shift) >> (B::BITS - 32)).widen() as u32
    }

    /// The greatest code whose fraction is at most this one, which is below `u32::MAX`.
    #[inline(always)]
    fn last_code(&self, fraction: u32) -> B {
        let next = B::truncate((fraction + 1).into()) << (B::BITS - 32);
        self.low.wrapping_add(next.previous() >> self.shift)
    }

    /// The number of a code that lies in the range.
    #[inline(always)]
    pub fn of(&self, code: B) -> u32 {
        multiply_high(self.fraction(code), self.factor)
    }

    /// Whether the numbers of different codes still differ without their lowest `bits` bits.
    #[inline(always)]
    pub fn keeps_apart(&self, bits: u32) -> bool {
        self.shift + 32 >= B::BITS && (u64::from(self.factor) << (self.shift + 32 - B::BITS)) >> (32 + bits) != 0
    }
}

/// Bits of a scale's number below those that name a digit or a cell.
const FRACTION_BITS: u32 = 16;

/// The kinds of digit, cheapest first.
pub mod kind {
    /// Digits share a range of codes evenly.
    pub const EVEN: u32 = 0;
    /// Cells share it evenly, and a table of `u16` says what part of the items lies below each. Digits share the items.
    pub const CURVE: u32 = 1;
    /// A code's digit is the number of splitters below it. The table holds them as a search tree, level by level.
    pub const SPLITTERS: u32 = 2;
}

/// How one bucket is split: a range, the fields of its [`Scale`], and what the numbers mean. It has no padding.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Split<B> {
    low: B,
    high: B,
    shift: u32,
    factor: u32,
    /// One of [`kind`].
    pub kind: u32,
    /// The number of digits.
    pub fan: u32,
    cells: Cells,
}

/// Turns a scale's fractions into a curve's cells, none of which is spent on one gap.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Cells {
    gap_start: u32,
    gap_len: u32,
    /// The scale of what is left.
    shift: u32,
    factor: u32,
}

impl<B: Bits> Split<B> {
    /// Shares `low..=high` evenly among `fan` digits, unless the kind says otherwise.
    #[inline(always)]
    pub fn new(kind: u32, fan: u32, (low, high): (B, B)) -> Self {
        let Scale { shift, factor, .. } = Scale::new(low, high, fan << FRACTION_BITS);
        Self { low, high, shift, factor, kind, fan, cells: Cells::default() }
    }

    /// A curve with this many `cells` on the `range`, outside a `gap` in it.
    #[inline(always)]
    pub fn curve(fan: u32, range: (B, B), gap: (B, B), cells: u32) -> Self {
        let split = Self::new(kind::CURVE, fan, range);
        let [gap_start, gap_end, end] = [gap.0, gap.1, range.1].map(|code| split.scale().fraction(code));
        let gap_len = gap_end - gap_start;
        let Scale { shift, factor, .. } = Scale::new(0, end - gap_len, cells << FRACTION_BITS);
        Self { cells: Cells { gap_start, gap_len, shift, factor }, ..split }
    }

    /// The digit is byte number `byte` of the code's distance from `low`.
    #[inline(always)]
    pub fn by_byte(low: B, byte: u32, fan: u32) -> Self {
        let shift = B::BITS - 8 * (byte + 1);
        let factor = FAN << FRACTION_BITS;
        Self { low, high: B::MAX, shift, factor, kind: kind::EVEN, fan, cells: Cells::default() }
    }

    #[inline(always)]
    fn scale(&self) -> Scale<B> {
        Scale { low: self.low, shift: self.shift, factor: self.factor }
    }

    /// Codes outside the range go with its ends.
    #[inline(always)]
    fn fraction(&self, code: B) -> u32 {
        self.scale().fraction(code.max(self.low).min(self.high))
    }

    /// The code's digit, if they are even.
    #[inline(always)]
    pub fn part(&self, code: B) -> u32 {
        self.part_at(self.fraction(code))
    }

    #[inline(always)]
    fn part_at(&self, fraction: u32) -> u32 {
        multiply_high(fraction, self.factor) >> FRACTION_BITS
    }

    /// The code's cell on the curve, and its place in that.
    #[inline(always)]
    pub fn cell(&self, code: B) -> (u32, u32) {
        self.cell_at(self.fraction(code))
    }

    #[inline(always)]
    fn cell_at(&self, fraction: u32) -> (u32, u32) {
        let Cells { gap_start, gap_len, shift, factor } = self.cells;
        let number = multiply_high((fraction - fraction.saturating_sub(gap_start).min(gap_len)) << shift, factor);
        (number >> FRACTION_BITS, number % (1 << FRACTION_BITS))
    }

    /// The depth of the splitters' tree.
    #[inline(always)]
    fn levels(&self) -> u32 {
        u32::BITS - (self.fan - 1).leading_zeros()
    }

    /// The slot of the splitter with this rank, from 0. Spare slots hold the greatest code.
    #[inline(always)]
    pub fn splitter_slot(&self, rank: u32) -> u32 {
        ((1 << self.levels()) + rank + 1) >> ((rank + 1).trailing_zeros() + 1)
    }
}

/// A split, with its table in shared memory.
///
/// # Safety
/// For every method, a barrier follows the writing of the table.
#[derive(Clone, Copy)]
pub struct Digits<B> {
    pub split: Split<B>,
    /// The table's offset.
    pub table: u32,
}

impl<B: Bits> Digits<B> {
    /// Shared memory for the largest table.
    pub const TABLE_BYTES: u32 = 4096;

    /// The part of the items that the curve puts below `code`, out of 2^32.
    #[inline(always)]
    pub unsafe fn along_curve(&self, code: B) -> u32 {
        // SAFETY: the type's rule.
        unsafe { self.curve_at(self.split.fraction(code)) }
    }

    #[inline(always)]
    unsafe fn curve_at(&self, fraction: u32) -> u32 {
        let (cell, place) = self.split.cell_at(fraction);
        let cell = Shared::<u16>::at_offset(self.table).at(cell);
        // SAFETY: the table has an entry after the last cell.
        let (from, to) = unsafe { (u32::from(cell.load()), u32::from(cell.at(1).load())) };
        (from << FRACTION_BITS) + (to - from) * place
    }

    #[inline(always)]
    unsafe fn on_curve(&self, code: B) -> u32 {
        // SAFETY: the type's rule.
        multiply_high(unsafe { self.along_curve(code) }, self.split.fan)
    }

    /// The splitter with this rank, from 0.
    #[inline(always)]
    unsafe fn splitter(&self, rank: u32) -> B {
        // SAFETY: the type's rule, and the caller's splitter exists.
        unsafe { Shared::<B>::at_offset(self.table).at(self.split.splitter_slot(rank)).load() }
    }

    /// For each of these `digits`, the greatest code up to `high` that gets it or a lower one.
    #[inline(always)]
    pub unsafe fn ends(&self, digits: [u32; 2], high: B) -> [B; 2] {
        let split = &self.split;
        // SAFETY: the type's rule. There is a splitter after each digit but the last, and fractions stay in the range.
        unsafe {
            if split.kind == kind::SPLITTERS {
                return digits.map(|digit| if digit + 1 < split.fan { self.splitter(digit) } else { high });
            }
            // The other kinds see only a code's fraction, so a search sets the 32 bits of that, however wide codes are.
            let digit_at = |fraction| match split.kind {
                kind::EVEN => split.part_at(fraction),
                _ => multiply_high(self.curve_at(fraction), split.fan),
            };
            let top = split.fraction(high);
            let mut fractions = [0; 2];
            for bit in (0..u32::BITS).rev() {
                fractions = core::array::from_fn(|index| {
                    let raised = fractions[index] | 1 << bit;
                    if (raised <= top) & (digit_at(raised.min(top)) <= digits[index]) {
                        raised
                    } else {
                        fractions[index]
                    }
                });
            }
            fractions.map(|fraction| if fraction == top { high } else { split.scale().last_code(fraction) })
        }
    }

    /// One step down the splitters' tree, whose root is node 1.
    #[inline(always)]
    unsafe fn below(&self, node: u32, code: B) -> u32 {
        // SAFETY: the type's rule, and the tree has fewer than `FAN` nodes.
        2 * node + u32::from(unsafe { Shared::<B>::at_offset(self.table).at(node).load() } < code)
    }
}

impl<B: Bits> DigitMap<B> for Digits<B> {
    #[inline(always)]
    unsafe fn of(&self, code: B) -> u32 {
        let levels = self.split.levels();
        // SAFETY: the type's rule.
        unsafe {
            match self.split.kind {
                kind::EVEN => self.split.part(code),
                kind::CURVE => self.on_curve(code),
                _ => (0..levels).fold(1, |node, _| self.below(node, code)) - (1 << levels),
            }
        }
    }

    /// Each kind has a loop of its own, so that steps overlap.
    #[inline(always)]
    unsafe fn of_each<S: Shaped>(&self, count: Count<S>, code: impl Fn(u32) -> B) -> Registers<u32, S> {
        // SAFETY: the type's rule.
        unsafe {
            match self.split.kind {
                kind::EVEN => Registers::from_fn(count, |step| self.split.part(code(step))),
                kind::CURVE => Registers::from_fn(count, |step| self.on_curve(code(step))),
                _ => {
                    let mut nodes = Registers::from_fn(count, |_| 1);
                    let levels = self.split.levels();
                    for _ in 0..levels {
                        count.for_each(|step| nodes.set(step, self.below(nodes.get(step), code(step))));
                    }
                    Registers::from_fn(count, |step| nodes.get(step) - (1 << levels))
                }
            }
        }
    }
}
