//! Selection in rows: top-k, top-p, partition, and the keys at given ranks. The order is always ascending: the largest
//! keys are the least of a descending order. `bracket.rs` and `radix_select/` have worked examples.
//!
//! | Kernel | For | Method |
//! | --- | --- | --- |
//! | [`FindLeast`] | k = 1 | a reduction, on any layout |
//! | [`RadixTop`], [`RadixTopInCluster`] | keys of up to four bytes: a few rows, or a large k | radix selection, in registers |
//! | [`TopRows`], [`TopRowsInCluster`] | otherwise, a k far below the row's length | a threshold, one read, and a sort of the few that pass |
//! | [`RadixSelect`] | any other k, partition and ranks | radix selection that keeps the items' old order, usually with two reads |
//! | [`SiftRows`] | large k in very long rows | a threshold and one read, which leave that only a few items |
//! | [`CountNuclei`] | top-p | radix selection, with weights for counts. It gives each row its k. |
//!
//! Samples only ever decide the time. Items rank by their code and then by their index, so no two rank alike.

mod bracket;
mod check;
mod cut;
mod destination;
mod filter;
mod first_window;
mod histogram;
mod least;
mod minima;
mod nucleus;
mod radix_select;
mod radix_top;
mod ranked;
mod ranking;
mod rows;
mod selection;
mod shortlist;
mod sift;
mod team;
mod threshold;
mod top;
pub mod tuning;
mod walk;

pub use check::{BAD_ARGUMENTS, CheckRows};
pub use cut::{Cut, ListPieces};
pub use least::FindLeast;
pub use minima::{STRIPES, estimated_quota, most_minima};
pub use nucleus::{CountNuclei, NucleiByTickets, NucleiInBlock, NucleiInCluster, NucleusWork, WeightFormat};
pub use radix_select::{RadixSelect, SelectByTickets, SelectInBlock, SelectInCluster, SelectLayout, SelectWork};
pub use radix_top::{BATCH_LEN, RadixTop, RadixTopInCluster, TopLayout};
pub use rows::{LONGEST_ROW, Numbers, RowSet};
pub use selection::{Goal, MOST_RANKS, Selection};
pub use sift::{SiftRows, SiftSummary, Sifted};
pub use team::{PART_UNIT, Teams};
pub use threshold::Sampling;
pub use top::{TopRows, TopRowsInCluster};
pub use walk::{batch_shape, keys_per_load};
