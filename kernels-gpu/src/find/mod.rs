//! Searches: bounds of needles in a sorted haystack, the pairs of a join, and the first item that matches.

mod first;
mod lookup;
mod pairs;
mod query;
mod rows;
mod sorted;
mod unsorted;

pub use first::{Equal, FindFirst, Matcher, WriteFirst};
pub use lookup::{ListNeedles, LookUp};
pub use pairs::ListPairs;
pub use query::Query;
pub use rows::SearchRows;
pub use sorted::SearchSorted;
pub use unsorted::{BuildIndex, Index, Search};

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
struct Batch<K>(core::marker::PhantomData<K>);

impl<K> crate::thread::Shaped for Batch<K> {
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
