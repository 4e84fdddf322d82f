//! Sample sort, for a user's comparator. It uses the MSD [rounds](crate::radix) of the radix sort, with the number of
//! splitters below a key as its digit. A block then merge sorts each bucket on chip. A round with 256 buckets does the
//! work of eight two-way merge passes.
//!
//! ```text
//! keys          plum fig kiwi | date pear fig      a sample gives the splitters fig and pear
//! digits        2    0   1    | 0    1    0
//! buckets       fig date fig ; kiwi pear ; plum
//! ```
//!
//! | Launch | Kernel |
//! | --- | --- |
//! | Before each round, and each round | the radix sort's, with the digit from `splitters` |
//! | After the rounds | [`SortBuckets`]. It sorts a bucket that is too long for a block in separate *parts*. |
//! | At the end | [`MergeParts`], which merges those parts, and mostly finds nothing to do |
//!
//! An inconsistent comparator loses no item here. Whatever its digit, an item goes to exactly one bucket, and the
//! merges of both kernels check that each thread starts where its neighbour ended.

mod buckets;
mod parts;
mod splitters;

pub use buckets::SortBuckets;
pub use parts::{LongBuckets, MergeParts};
