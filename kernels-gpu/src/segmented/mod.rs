//! Segmented sort. No one launch shape suits all lengths, so the device first groups the segments by length, by
//! *logarithmic radix binning*: a bin holds those that need the same power of two threads. Each *tier* is then a launch
//! over the bins that suit it:
//!
//! | Length | Sorted by | Kernel |
//! | --- | --- | --- |
//! | a few items | one thread, in its registers | [`TinyTier`], which needs no list |
//! | up to a warp's items | 1 to 32 lanes | [`WarpTier`] |
//! | up to a block's | two or more warps | [`BlockTier`], with small blocks and with large ones |
//! | the same, from about a thousand, with built-in keys | a block | [`RadixTier`] |
//! | longer | many blocks | the radix sort's rounds, or the merge sort's tiles: see [`LongSegments`] |
//!
//! Say that a thread holds 17 items. A segment of 100 then needs 6 threads, goes in the bin for 8, and shares a warp with
//! three others.
//!
//! [`CountSegments`] checks every offset before [`ListSegments`] fills the bins, and [`FindOverlap`] comes between them
//! for separate ranges. So offsets that are bad or overlap write nothing. A small job waits for launches rather than for
//! work, so it has no bins: [`SortPacked`] does it, or [`RadixTier`] if its segments are few.

mod admission;
mod bins;
mod check;
mod clip;
mod findings;
mod long;
mod overlap;
mod packed;
mod plan;
mod position_set;
mod probe;
mod radix_tier;
mod tiers;
mod tiny;
pub mod tuning;

pub use admission::Admission;
pub use bins::{Binning, Header, Worklist};
pub use check::{CheckSegments, Verdict};
pub use clip::ClipSegments;
pub use findings::{Findings, ReportFindings};
pub use long::{CLASSES, LongCounters, LongSegments};
pub use overlap::FindOverlap;
pub use packed::SortPacked;
pub use plan::{CountSegments, ListSegments};
pub use position_set::PositionSet;
pub use probe::ProbeSegments;
pub use radix_tier::RadixTier;
pub use tiers::{BlockTier, Tier, WarpTier};
pub use tiny::TinyTier;
