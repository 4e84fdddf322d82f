//! The typed API. Each call names its arrays, says how it is planned, and becomes a job.

mod axis;
mod call;
pub(crate) mod column;
mod find;
mod forms;
mod gather;
mod graph;
mod memory;
mod merge;
mod merge_sort;
mod radix_sort;
mod runs;
mod scan;
mod segmented;
mod shape;
pub(crate) mod table;
mod top_k;
mod top_request;
mod unique;

pub use axis::DeviceAxisSort;
pub use column::Column;
pub use find::DeviceFind;
pub use gather::{DeviceGather, gather};
pub use graph::{Graph, GraphArrays};
pub use merge::DeviceMerge;
pub use merge_sort::DeviceMergeSort;
pub use radix_sort::{DeviceRadixSort, argsort, sort, sort_pairs};
pub use runs::{DeviceRuns, Reduce};
pub use scan::{DeviceScan, exclusive_sum};
pub use segmented::{DeviceSegmentedSort, Segments};
pub use table::DeviceTableSort;
pub use top_k::{DeviceTopK, Top};
pub use unique::{UniqueExtras, unique};
