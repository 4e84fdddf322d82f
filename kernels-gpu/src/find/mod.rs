//! Searches: the lower or upper bounds of *needles* in a sorted *haystack*, the pairs of a join, and the first item
//! that matches. A needle's *rank* in an array is its bound there: the number of keys that come before it.
//!
//! A binary search in global memory waits for a load at every step. So most kernels first search a *sample* in shared
//! memory, which has the last key of each *span* of 2^`shift` consecutive keys, and then search only one span of the
//! haystack. With a shift of 2, and the needle 14:
//!
//! ```text
//! haystack   1 3 4 8   9 11 15 16   20 21 25 27
//! sample           8           16            27     one sample is below 14, so search the second span: the rank is 6
//! ```
//!
//! | Kernel | For |
//! | --- | --- |
//! | [`Search`], after [`BuildIndex`] | needles in any order. A large haystack gets a static B-tree below the sample. |
//! | [`SearchSorted`] | sorted needles: a block samples only the range between its first and last needle |
//! | [`SearchRows`] | a batch of haystacks, or one that fits in shared memory |
//! | [`SearchAlone`] | few needles for each haystack: a plain binary search in each thread |
//! | [`ListNeedles`], [`LookUp`] | many needles of 8 or 16 bits: every possible needle is searched once |
//! | [`ListPairs`] | a join, from each needle's equal range |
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

/// The register cap of a search kernel. Searches are bound by latency, so small keys get a cap that allows high
/// occupancy.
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

/// The least `shift` for which `len >> shift` is at most `most`.
#[inline(always)]
pub fn halvings(len: u64, most: u64) -> u32 {
    let mut shift = 0;
    while len >> shift > most {
        shift += 1;
    }
    shift
}
