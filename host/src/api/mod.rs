//! The typed API. Each call borrows its arrays, and fills in an `Op`.

mod axis;
pub(crate) mod call;
mod column;
mod custom;
mod find;
pub(crate) mod forms;
mod gather;
mod graph;
mod memory;
mod merge;
mod merge_sort;
mod order;
mod radix_sort;
mod runs;
mod scan;
mod segmented;
mod table;
#[cfg(any(test, feature = "unstable-tuning"))]
mod testing;
mod top_k;
mod top_rows;
mod unique;

pub use axis::DeviceAxisSort;
pub use column::Column;
pub use find::DeviceFind;
pub use gather::{DeviceGather, gather};
pub use graph::{Graph, GraphArrays};
pub use merge::DeviceMerge;
pub use merge_sort::DeviceMergeSort;
pub use order::{Ascending, Descending, Order, Test};
pub use radix_sort::{DeviceRadixSort, argsort, sort, sort_pairs};
pub use runs::{DeviceRuns, unique};
pub use scan::{DeviceScan, exclusive_sum};
pub use segmented::{DeviceSegmentedSort, Segments};
pub use table::DeviceTableSort;
pub use top_k::{DeviceTopK, Top};
pub use unique::UniqueExtras;
