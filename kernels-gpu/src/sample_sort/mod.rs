//! Sample sort, for a user's comparator. It takes the [rounds](crate::radix) of the radix sort, in which a key's digit is now the
//! number of splitters below it, and then merge sorts each bucket on chip. A round settles eight levels of merging at once.
//!
//! ```text
//! keys          plum fig kiwi | date pear fig      a sample gives the splitters fig and pear
//! digits        2    0   1    | 0    1    0
//! buckets       fig date fig ; kiwi pear ; plum
//! ```
//!
//! | Launch | Kernel |
//! | --- | --- |
//! | Before each round, and each round | the radix sort's, with `splitters` |
//! | Then | [`SortBuckets`], which sorts a bucket that is too long for it in parts |
//! | Last | [`MergeParts`], which mostly finds nothing to do |
//!
//! A comparator that is no order loses nothing here. Any digit puts an item in exactly one bucket, and both kinds of merge check
//! that each thread starts where its neighbour ended.

mod buckets;
mod parts;
mod splitters;

pub use buckets::SortBuckets;
pub use parts::{LongBuckets, MergeParts};
