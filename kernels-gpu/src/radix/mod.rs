//! The radix sort. Each key has an unsigned *code*, and a *pass* orders items by one *digit* of that, with up to 256
//! values. All passes order a block's items in the same way (`rank`), and there are four ways to use them:
//!
//! | Method | For | Modules |
//! | --- | --- | --- |
//! | One launch, from the lowest bit that varies | arrays that fit on chip | `resident` |
//! | *Sweeps*, from the lowest byte that varies | longer arrays in which few bytes vary | `survey`, `sweep` |
//! | *Rounds* from the top, and a *finish* on chip | wide keys, and many rows | `choose`, `count`, `scatter`, `finish` |
//! | Counting | keys of 8 or 16 bits without values | `tally` |
//!
//! Only the device can see which bits vary. So the host launches one of the first two and then the rounds, whose length
//! is what the first has left over: everything or nothing.
//!
//! A round splits each *bucket* into up to 256, by a digit that is fitted to a sample of it. Say that a million keys lie
//! between 0 and 2^40: one round makes 228 buckets of about 4,400, and a block sorts each. A digit is monotone whatever
//! the sample, so a poor one costs only time: a bucket that stays far too long becomes tiles of the merge sort. Rows of
//! codes of up to 16 bits need no sample and no finish, and take a round for each byte, from the lowest.

mod bit_digit;
mod bucket_sort;
mod choose;
mod count;
mod digit;
mod finish;
mod mark;
mod mark_order;
mod rank;
mod resident;
mod round;
mod sample;
mod scatter;
mod survey;
mod sweep;
mod tally;
mod tile;
pub mod tuning;

pub use choose::ChooseDigits;
pub use count::{CountDigits, SumCounts};
pub use finish::{FinishBuckets, FinishLongBuckets, LongBuckets};
pub use resident::SortResident;
pub use round::{Buckets, FAN, Round, Stretch};
pub use scatter::Scatter;
pub use survey::{Census, Survey};
pub use sweep::Sweep;
pub use tally::{RepeatKeys, Tally, TallyKeys};
