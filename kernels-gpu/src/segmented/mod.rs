//! Segmented sort. Logarithmic radix binning groups segments by length on the device, and each
//! tier sorts the lengths that suit its launch shape. Segments beyond a block become tiles of the merge sort, or buckets
//! of the radix sort. A small job waits for launches, so it skips the binning: see `packed`.

mod bins;
mod bounds;
mod buckets;
mod check;
mod clip;
mod overlap;
mod packed;
mod plan;
mod tiers;
mod tiny;
pub mod tuning;

pub use bins::{Binning, Header, Worklist};
pub use bounds::Bounds;
pub use buckets::ListBuckets;
pub use check::{CheckSegments, Verdict};
pub use clip::ClipSegments;
pub use overlap::{FindOverlap, ListRanges, ReportOverlap};
pub use packed::SortPacked;
pub use plan::{CountSegments, ListSegments};
pub use tiers::{BlockTier, Tier, WarpTier};
pub use tiny::TinyTier;
