//! Selection in rows: top-k, top-p, partition, and the keys at given ranks. Every kernel selects the least items: the
//! largest keys are the least of a descending order.
//!
//! | Kernel | For | Method |
//! | --- | --- | --- |
//! | [`FindLeast`] | k = 1 | a reduction, on any layout |
//! | [`RadixTop`], [`RadixTopInCluster`] | keys of up to 4 bytes: few rows, or large k | radix select in registers |
//! | [`TopRows`], [`TopRowsInCluster`] | otherwise, k far below the row's length | filter by a threshold, then sort |
//! | [`RadixSelect`] | any other k, partition and ranks | a stable radix select, usually with two reads |
//! | [`SiftRows`] | large k in very long rows | filter by a threshold, to shorten the input of [`RadixSelect`] |
//! | [`CountNuclei`] | top-p | radix select on sums of weights, which gives each row its k |
//!
//! There are two methods. Radix select (`bracket.rs`) counts the keys into a histogram, finds the bin that contains the
//! rank, and goes on with that bin's keys. The other (`top.rs`) guesses a threshold that a few more than k items pass,
//! and sorts only those. Both files have worked examples. Samples decide how long a call takes, but never which items
//! it selects.
//!
//! | Word | Meaning |
//! | --- | --- |
//! | *item* | A key with its index. Items rank by code and then by index, so no two have the same rank. |
//! | *kept* | The number of items that are wanted of one row: k, or fewer if the row is short or has its own limit |
//! | *team* | The blocks that share a row (`team/`) |
//! | *part* | A consecutive range of a row that one block of a team reads |
//! | *list* | The buffer in shared memory that collects the items which one block then ranks (`shortlist.rs`) |
//! | *place*, *slot* | An offset in a row's output; an offset in an array in shared memory |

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
