//! Segmented sort. No one launch shape suits all lengths, so the device first sorts the segments' indices into *bins*
//! by the logarithm of their length (logarithmic radix binning). The segments of a bin all need a group of the same
//! *width*, a power of two threads. A *tier* is a launch that sorts the segments of some bins:
//!
//! | Length | Sorted by | Kernel |
//! | --- | --- | --- |
//! | a few items | one thread, in its registers | [`TinyTier`], which needs no list |
//! | up to a warp's items | 1 to 32 lanes | [`WarpTier`] |
//! | up to a block's | two or more warps | [`BlockTier`], with small blocks and with large ones |
//! | the same, from about a thousand, with built-in keys | a block | [`RadixTier`] |
//! | longer | many blocks | the radix sort's rounds, or the merge sort's tiles: see [`LongSegments`] |
//!
//! Say that a thread holds 17 items. A segment of 100 then needs 6 threads, goes in a bin for groups of 8, and shares a
//! warp with three other segments. A segment that is too long for a block is called *long*.
//!
//! [`CountSegments`] checks every offset before [`ListSegments`] fills the bins, and for separate ranges
//! [`FindOverlap`] runs between them. So if offsets are bad or ranges overlap, no item is written.
//!
//! In a *small job*, launch latency outweighs the work, so there is no binning. One launch sorts all segments that
//! aren't long: [`SortPacked`], or [`RadixTier`] if the keys are built in and the segments average hundreds of items or
//! more.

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
mod small_job;
mod tiers;
mod tiny;
pub mod tuning;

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
pub use small_job::SmallJob;
pub use tiers::{BlockTier, Tier, WarpTier};
pub use tiny::TinyTier;
