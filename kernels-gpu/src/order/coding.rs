//! The built-in orders, and the unsigned code that ranks a key in each of them.

use super::Bits;

/// Where NaNs and zeros go in the order of floats. Integer keys ignore this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatOrder {
    /// NaNs of either sign come last in both directions, and tie. So do `-0.0` and `0.0`. As in NumPy.
    #[default]
    NanLast,
    /// NaNs are greater than every number: last when ascending, first when descending. Zeros tie. As in PyTorch.
    NanGreatest,
    /// The order of [`f32::total_cmp`]: negative NaNs, numbers with `-0.0` before `0.0`, positive NaNs.
    Total,
}

/// How a key's bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NumberKind {
    /// Plain binary.
    Unsigned,
    /// Two's complement.
    Signed,
    /// IEEE 754, with these bits for positive infinity.
    Float(u64),
}

/// A built-in order on one kind of number.
#[derive(Clone, Copy, Debug)]
pub struct Ordering {
    /// How the bits are read.
    pub number: NumberKind,
    /// Whether large keys come first.
    pub descending: bool,
    /// Where NaNs and zeros go.
    pub floats: FloatOrder,
    /// The range of bits that the order uses: the lowest, and the one above the highest.
    pub bits: (u32, u32),
}

impl Ordering {
    /// Whether NaNs tie and come before all numbers.
    pub fn nan_first(self) -> bool {
        self.descending && self.floats == FloatOrder::NanGreatest
    }

    /// The bit that negates a float if the order descends, so that kernels always sort in ascending order.
    pub(super) fn sign_flip<B: Bits>(self) -> B {
        if self.descending { B::SIGN } else { B::ZERO }
    }
}

/// Maps keys to unsigned codes that ascend in the order. Keys that tie get the same code.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Coding<B> {
    /// XORed into every key: the sign bit of a signed type, and then all bits if the order descends.
    pub flip: B,
    /// XORed into keys whose top bit is set: for floats, all bits but the sign, which reverses the negative ones.
    pub negative_flip: B,
    /// A key that gets the same code as zero: `-0.0` where the zeros tie, and otherwise zero itself.
    pub negative_zero: B,
    /// Keys whose bits without the sign are above this are NaNs, and get `nan_code`. All ones if no NaNs tie.
    pub infinity: B,
    /// The code of all NaNs, where they tie.
    pub nan_code: B,
    /// The bits of a code that the order uses.
    pub mask: B,
    /// The index of the lowest of them.
    pub shift: u32,
}

impl<B: Bits> Coding<B> {
    /// The coding for `ordering`.
    pub fn new(ordering: Ordering) -> Self {
        let direction = if ordering.descending { !B::ZERO } else { B::ZERO };
        let below = |bit: u32| if bit >= B::BITS { B::MAX } else { !(B::MAX << bit) };
        let mask = below(ordering.bits.1) & !below(ordering.bits.0);
        let shift = ordering.bits.0.min(B::BITS - 1);
        let plain = Self {
            flip: direction,
            negative_flip: B::ZERO,
            negative_zero: B::ZERO,
            infinity: B::MAX,
            nan_code: B::ZERO,
            mask,
            shift,
        };
        let signed = Self { flip: direction ^ B::SIGN, ..plain };
        let total = Self { negative_flip: !B::SIGN, ..signed };
        match ordering.number {
            NumberKind::Unsigned => plain,
            NumberKind::Signed => signed,
            NumberKind::Float(_) if ordering.floats == FloatOrder::Total => total,
            NumberKind::Float(infinity) => Self {
                negative_zero: B::SIGN,
                infinity: B::truncate(infinity.into()),
                nan_code: if ordering.nan_first() { B::ZERO } else { !B::ZERO },
                ..total
            },
        }
    }

    /// The key's code, before `mask` is applied.
    #[inline(always)]
    pub fn code(&self, bits: B) -> B {
        let number = if bits == self.negative_zero { B::ZERO } else { bits };
        if bits & !B::SIGN > self.infinity { self.nan_code } else { self.lossless_code(number) }
    }

    /// Turns the test `code(key) <= bound` into a test of a range, which needs no special cases for NaNs and zeros.
    ///
    /// Take each key with only `negative_flip` applied, as a point on a circle of wrapping numbers. There the NaNs of
    /// both signs are adjacent, and so are the zeros, so the keys that pass form one *arc*. This returns its first and
    /// last point, or `None` if no key passes.
    #[inline(always)]
    pub fn arc_up_to(&self, bound: B) -> Option<[B; 2]> {
        let ends = |a: B, b: B| {
            [self.lossless_code(a).min(self.lossless_code(b)), self.lossless_code(a).max(self.lossless_code(b))]
        };
        // The arc is first found among lossless codes. It must take both zeros or neither, and all NaNs or none.
        let mut arc = [B::ZERO, bound];
        if self.infinity != B::MAX && bound != B::MAX {
            let [least, greatest] = ends(self.infinity, self.infinity | B::SIGN);
            let [first_zero, last_zero] = ends(B::ZERO, B::SIGN);
            let nan_first = self.nan_code == B::ZERO;
            if bound < least && !nan_first {
                return None;
            }
            let around_zero = if bound >= self.lossless_code(B::ZERO) { last_zero } else { first_zero.previous() };
            let last = if first_zero <= bound && bound <= last_zero { around_zero } else { bound };
            arc = [if nan_first { greatest.next() } else { least }, last.max(least.previous()).min(greatest)];
        }
        // Undo `flip`. Flipping the sign bit rotates the circle, and flipping the other bits mirrors it, which swaps
        // the arc's ends.
        let is_mirrored = self.flip & !B::SIGN != B::ZERO;
        Some(if is_mirrored {
            [arc[1] ^ self.flip, arc[0] ^ self.flip]
        } else {
            [arc[0] ^ self.flip, arc[1] ^ self.flip]
        })
    }

    /// The bits of `code` that the order uses, shifted down to bit 0.
    #[inline(always)]
    pub fn counted(&self, code: B) -> B {
        (code & self.mask) >> self.shift
    }

    /// Whether only equal bits tie.
    #[inline(always)]
    pub fn is_lossless(&self) -> bool {
        self.mask == B::MAX && self.infinity == B::MAX
    }

    /// An invertible code, in which the two zeros and all NaNs stay distinct. For floats it gives the total order.
    #[inline(always)]
    pub fn lossless_code(&self, bits: B) -> B {
        bits ^ (bits.spread_sign() & self.negative_flip) ^ self.flip
    }

    /// The inverse of [`Self::lossless_code`].
    #[inline(always)]
    pub fn bits_of(&self, code: B) -> B {
        let bits = code ^ self.flip;
        bits ^ (bits.spread_sign() & self.negative_flip)
    }
}
