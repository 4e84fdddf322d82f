//! The radix sort. Each key has an unsigned *code*, and a pass orders items by one *digit* of that, with up to [`FAN`] values.
//!
//! With decimal digits:
//!
//! ```text
//! input        31 12 35 17 11
//! MSD  tens    12 17 11 ; 31 35      and then each bucket is sorted by itself
//! LSD  ones    31 11 12 35 17
//!      tens    11 12 17 31 35        a stable pass keeps the order of the one before
//! ```
//!
//! | Method | For | Module |
//! | --- | --- | --- |
//! | *Rounds* from the most significant digit (MSD), and a *finish* on chip | most arrays, and all rows and segments | `msd` |
//! | *Sweeps* from the least significant digit (LSD) | arrays in which only one or two bytes vary | `lsd` |
//! | Counting | keys of 8 or 16 bits without values | `counting` |
//!
//! Only the device can see which bytes vary. So for a long array the host launches the sweeps just before the first round, and
//! if they sort it, the rounds do nothing (`gate`). Both order a block's items with `held` and `rank`.

mod counting;
mod gate;
mod held;
mod lsd;
mod msd;
mod rank;
pub mod tuning;

pub use counting::{CountCodes, KeyHistogram, RepeatKeys, SumCounts};
pub use gate::Gate;
pub(crate) use held::{DIGITS_PER_WORD, HeldKeys};
pub use lsd::{Survey, Sweep, SweepState};
pub use msd::{
    Children, ChooseDigit, Finish, FinishShort, FirstRound, Input, Level, MOST_KEY_BYTES, Offsets, RankSample, Round,
    Zeros,
};
pub(crate) use msd::{
    Digit, NO_POSITION, Sample, SplitterRoom, Splitting, TileInBucket, gather, node_of, rank_of, sort_range,
};

/// The most values that a digit has.
pub const FAN: u32 = 256;
