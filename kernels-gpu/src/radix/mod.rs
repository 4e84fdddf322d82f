//! Radix sort from the top: a few rounds split the array into buckets that fit a block, and one kernel finishes each
//! bucket on chip.
//!
//! A sample of each bucket picks its digit, so the rounds adapt to the bits that vary and to skew. A digit is monotone
//! whatever the sample, so a poor one costs only time: a bucket that stays too long becomes tiles of the merge sort.

mod count;
mod digit;
mod finish;
mod round;
mod sample;
mod scatter;
pub mod tuning;

pub use count::{CountDigits, SumCounts};
pub use finish::FinishBuckets;
pub use round::{Bucket, Buckets, FAN, Round, Split};
pub use sample::ChooseDigits;
pub use scatter::Scatter;
