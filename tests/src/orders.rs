//! Users' comparators and predicates, sound and broken.

use bytemuck::{Pod, Zeroable};
use warpsort::{Comparator, Predicate, Table};

/// Orders indices by the rank that a table gives each. It panics, which fails the launch, on any key that the table
/// lacks or ranks zero.
#[derive(Clone, Copy)]
pub struct ByRank<'a>(pub Table<'a, u16>);

impl Comparator<u32> for ByRank<'_> {
    fn is_less(&self, a: &u32, b: &u32) -> bool {
        let rank = |key: &u32| self.0.get(*key as usize).filter(|&rank| rank != 0).unwrap();
        rank(a) < rank(b)
    }
}

/// Comparators that are no order.
#[derive(Clone, Copy, Debug)]
#[repr(u32)]
pub enum Broken {
    LessOrEqual,
    AlwaysTrue,
    Random,
    /// `<` on the keys as floats, NaNs included.
    RawFloat,
    /// Even the same two keys get different answers.
    Fickle,
}

impl Broken {
    pub const ALL: [Self; 5] = [Self::LessOrEqual, Self::AlwaysTrue, Self::Random, Self::RawFloat, Self::Fickle];
}

/// A number that differs from call to call.
fn noise() -> u32 {
    #[cfg(target_arch = "nvptx64")]
    return warpsort::simt::clock();
    #[cfg(not(target_arch = "nvptx64"))]
    {
        std::thread_local!(static CALLS: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
        CALLS.replace(CALLS.get().wrapping_add(1))
    }
}

impl Comparator<u32> for Broken {
    fn is_less(&self, a: &u32, b: &u32) -> bool {
        match self {
            Self::LessOrEqual => a <= b,
            Self::AlwaysTrue => true,
            Self::Random => (a ^ b.rotate_left(13)).wrapping_mul(0x9E37_79B9) >> 31 == 1,
            Self::RawFloat => f32::from_bits(*a) < f32::from_bits(*b),
            Self::Fickle => (a ^ noise()).wrapping_mul(0x9E37_79B9) >> 31 == 1,
        }
    }
}

/// The largest key there can be. It sorts by its last word, then by its first.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Page(pub [u32; 256]);

#[derive(Clone, Copy)]
pub struct ByEnds;

impl Comparator<Page> for ByEnds {
    fn is_less(&self, a: &Page, b: &Page) -> bool {
        (a.0[255], a.0[0]) < (b.0[255], b.0[0])
    }
}

/// Keys of an odd size, by their middle byte alone.
#[derive(Clone, Copy)]
pub struct ByMiddle;

impl Comparator<[u8; 3]> for ByMiddle {
    fn is_less(&self, a: &[u8; 3], b: &[u8; 3]) -> bool {
        a[1] < b[1]
    }
}

/// The smallest key there can be, by its high four bits alone.
#[derive(Clone, Copy)]
pub struct ByHighBits;

impl Comparator<u8> for ByHighBits {
    fn is_less(&self, a: &u8, b: &u8) -> bool {
        a >> 4 < b >> 4
    }
}

#[derive(Clone, Copy)]
pub struct Above(pub u64);

impl Predicate<u64> for Above {
    fn test(&self, item: &u64) -> bool {
        *item > self.0
    }
}

warpsort::instantiate! {
    ranks: Comparator<u32> for ByRank<'_>,
    broken: Comparator<u32> for Broken,
    pages: Comparator<Page> for ByEnds,
    triples: Comparator<[u8; 3]> for ByMiddle,
    bytes: Comparator<u8> for ByHighBits,
    above: Predicate<u64> for Above,
}
