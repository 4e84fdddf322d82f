//! Searches: bounds of *needles* in a sorted *haystack*, the pairs of a join, and the first item that matches.
//!
//! A binary search waits for memory at every step. So each kernel first searches a *sample* in shared memory, the last key
//! of each block of 2^`shift` keys, and then only the block that it points to. With a shift of 2, and the needle 14:
//!
//! ```text
//! haystack   1 3 4 8   9 11 15 16   20 21 25 27
//! sample           8           16            27     one is below 14, so search the second block
//! ```
//!
//! | Kernel | For |
//! | --- | --- |
//! | [`Search`], after [`BuildIndex`] | needles in any order. A large haystack gets more levels of samples. Needles that happen to be in order skip them. |
//! | [`SearchSorted`] | sorted needles: a block samples only the range that its needles span |
//! | [`SearchRows`] | a batch of haystacks, or one that fits on chip |
//! | [`SearchAlone`] | a batch of haystacks with a few needles each |
//! | [`ListNeedles`], [`LookUp`] | many needles of 8 or 16 bits: every possible one is searched once |
//! | [`ListPairs`] | a join, from each needle's range |
//! | [`FindFirst`], [`WriteFirst`] | the first match in an unsorted array |

mod alone;
mod first;
mod lookup;
mod pairs;
mod query;
mod rows;
mod sorted;
mod unsorted;
mod window;

pub use alone::SearchAlone;
pub use first::{Equal, FindFirst, Matcher, WriteFirst};
pub use lookup::{ListNeedles, LookUp};
pub use pairs::{ListPairs, Pairs};
pub use query::Query;
pub use rows::SearchRows;
pub use sorted::SearchSorted;
pub use unsorted::{BuildIndex, SampleTree, Search};

/// The register cap of a search kernel: small keys let a multiprocessor hold all the threads it can.
const fn registers(key_bytes: usize) -> u32 {
    match key_bytes {
        ..=4 => 32,
        5..=8 => 40,
        9..=32 => 64,
        _ => 255,
    }
}

/// How many keys of this size a thread has in flight at once.
pub const fn batch(key_bytes: usize) -> u32 {
    match key_bytes {
        ..=4 => 8,
        5..=8 => 4,
        9..=16 => 2,
        _ => 1,
    }
}

/// [`batch`] as a type.
struct SearchShape<K>(core::marker::PhantomData<K>);

impl<K> crate::thread::Shaped for SearchShape<K> {
    const SHAPE: crate::thread::Shape = crate::thread::Shape::new(&[batch(size_of::<K>())], registers(size_of::<K>()));
}

/// The fewest halvings that bring `len` down to at most `most`.
#[inline(always)]
pub fn halvings(len: u64, most: u64) -> u32 {
    let mut shift = 0;
    while len >> shift > most {
        shift += 1;
    }
    shift
}
