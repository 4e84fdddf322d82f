//! The radix sort. Each key has an unsigned *code*, and a pass orders items by one *digit* of that, with up to [`FAN`] values.
//!
//! | Method | For | Module |
//! | --- | --- | --- |
//! | *Rounds* from the most significant digit (MSD), and a *finish* on chip | most arrays, and all rows and segments | `msd` |
//! | *Sweeps* from the least significant digit (LSD) | arrays in which only one or two bytes vary | `lsd` |
//! | Counting | keys of 8 or 16 bits without values | `tally` |
//!
//! Only the device can see which bytes vary. So for a long array the host launches the sweeps and then the rounds, whose
//! length is what the sweeps have left over: everything or nothing. Both order a block's items with `held` and `rank`.

mod held;
mod lsd;
mod msd;
mod rank;
mod tally;
pub mod tuning;

pub(crate) use held::{DIGITS_PER_WORD, Held};
pub use lsd::{Census, Survey, Sweep};
pub use msd::{Children, ChooseDigit, Finish, FinishShort, Input, Level, MOST_KEY_BYTES, Offsets, RankSample, Round};
pub(crate) use msd::{
    Digit, NO_POSITION, Sample, SplitterRoom, Splitting, TileInBucket, gather, node_of, rank_of, sort_range,
};
pub use tally::{RepeatKeys, SumTally, Tally, TallyKeys};

/// The most values that a digit has.
pub const FAN: u32 = 256;
