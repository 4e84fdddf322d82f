//! Radix sort from the top: a few rounds split each row into buckets that fit a block, and one kernel finishes each
//! bucket on chip. A whole array is one row.
//!
//! A sample of each bucket picks its digit, so the rounds adapt to the bits that vary and to skew. A digit is monotone
//! whatever the sample, so a poor one costs only time: a bucket that stays too long becomes tiles of the merge sort.
//!
//! Codes of up to 16 bits need no sample and no finish. They take a round for each byte, from the lowest, or are only
//! counted.

mod choose;
mod count;
mod digit;
mod finish;
mod marks;
mod round;
mod sample;
mod scatter;
mod tally;
pub mod tuning;

pub use choose::ChooseDigits;
pub use count::{CountDigits, SumCounts};
pub use finish::FinishBuckets;
pub use round::{Bucket, Buckets, FAN, Round, Stretch};
pub use scatter::Scatter;
pub use tally::{RepeatKeys, Tally, TallyKeys};
