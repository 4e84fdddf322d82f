//! Selection in rows: top-k, top-p, partition, and the keys at given ranks. The order is always ascending: the largest
//! keys are the least of a descending order.
//!
//! | Kernel | For | Method |
//! | --- | --- | --- |
//! | [`FindLeast`] | k = 1 | a reduction, on any layout |
//! | [`TopRows`] | k that fits a block | a threshold from a sample, one read, and a sort of the few that pass |
//! | [`TopHeldRows`] | short rows and pieces | the same, with a threshold from minima in a block's registers |
//! | [`SplitRows`] | larger k, partition, ranks | an exact search by histograms, and then one pass that writes |
//! | [`SiftRows`] | larger k in long rows | a threshold and one read, which leave that search only a few items |
//! | [`SplitShortRows`] | partition of short rows | radix selection in a block's registers |
//! | [`CountNuclei`] | top-p | the exact search, with weights for counts. It gives each row its k. |
//!
//! Samples only ever decide the time. Items rank by their code and then by their index, so no two rank alike.

mod check;
mod cut;
mod held;
mod histogram;
mod least;
mod nucleus;
mod piece;
mod pivot;
mod rank_search;
mod ranked;
mod rows;
mod short;
mod shortlist;
mod sieve;
mod sift;
mod split;
mod team;
mod threshold;
mod top;
pub mod tuning;
mod weights;

pub use check::{BAD_ARGUMENTS, CheckRows};
pub use cut::{Cut, ListPieces};
pub use held::TopHeldRows;
pub use least::FindLeast;
pub use nucleus::CountNuclei;
pub use rows::{LONGEST_ROW, Numbers, RowSet};
pub use short::SplitShortRows;
pub use sift::{SiftRows, Sifted};
pub use split::{Goal, MOST_RANKS, SplitRows};
pub use team::Teams;
pub use threshold::Sampling;
pub use top::TopRows;
