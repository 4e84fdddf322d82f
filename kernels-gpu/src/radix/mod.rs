//! The radix sort. Each key has an unsigned *code* that rises with the order. A pass orders the items by one *digit* of
//! their codes. The number of values that a digit has is its fan-out, or *fan*, which is at most [`FAN`].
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
//! | MSD radix sort: *rounds* split the array, and the *finish* sorts each bucket on chip | most sorts | `msd` |
//! | LSD radix sort, as in onesweep: a *sweep* for each digit place | arrays in which few bytes vary | `lsd` |
//! | Counting sort | keys of 8 or 16 bits without values | `counting` |
//!
//! Only the device can see which bytes vary. So for a long array the host launches the sweeps just before the first
//! round. If the sweeps sort the array, the rounds do nothing (`gate`). Sweeps and rounds order a tile by digit in the
//! same way: `held` has the keys in registers, and `rank` finds each key's *slot*, its index in the tile in shared
//! memory.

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

/// The greatest fan-out: a digit fits a byte.
pub const FAN: u32 = 256;
