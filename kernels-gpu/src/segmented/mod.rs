//! Segmented sort. Logarithmic radix binning groups segments by length on the device, and each
//! tier sorts the lengths that suit its launch shape. Segments beyond a block become tiles of the merge sort.

mod bins;
mod bounds;
mod overlap;
mod plan;
mod tiers;
mod tiny;
pub mod tuning;

pub use bins::{Binning, Header, Worklist};
pub use bounds::Bounds;
pub use overlap::{FindOverlap, ListRanges, ReportOverlap};
pub use plan::{CountSegments, ListSegments};
pub use tiers::{BlockTier, Tier, WarpTier};
pub use tiny::TinyTier;
