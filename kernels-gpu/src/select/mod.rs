//! Selection in rows: top-k, top-p, partition, and the keys at given ranks. The order is always ascending: the largest
//! keys are the least of a descending order.
//!
//! | Kernel | For | Method |
//! | --- | --- | --- |
//! | [`FindLeast`] | k = 1 | a reduction, on any layout |
//! | [`TopRows`] | k that fits a block | a threshold from a sample, one read, and a sort of the few that pass |
//! | [`SplitRows`] | larger k, partition, ranks | an exact search by histograms, and then one pass that writes |
//! | [`SplitShortRows`] | short rows | the same in a block's registers |
//! | [`CountNuclei`] | top-p | that search, with weights for counts. It gives each row its k. |
//!
//! Samples only ever decide the time. Items rank by their code and then by their index, so no two rank alike.

mod check;
mod cut;
mod histogram;
mod least;
mod nucleus;
mod piece;
mod pivot;
mod rank_search;
mod ranked;
mod rows;
mod short;
mod sieve;
mod split;
mod team;
mod threshold;
mod top;
pub mod tuning;

pub use check::{BAD_ARGUMENTS, CheckRows};
pub use cut::{Cut, ListPieces};
pub use least::FindLeast;
pub use nucleus::CountNuclei;
pub use rows::{LONGEST_ROW, Numbers, RowSet};
pub use short::SplitShortRows;
pub use split::{Goal, MOST_RANKS, SplitRows};
pub use team::Teams;
pub use threshold::Sampling;
pub use top::TopRows;
