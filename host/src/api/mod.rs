//! The `Device*` types. Each call checks its arguments, has a plan made, and enqueues it.

mod axis;
mod call;
mod find;
mod forms;
mod merge;
mod merge_sort;
mod operands;
mod radix_sort;
mod segmented;

pub use axis::{DeviceAxisSort, Top};
pub use find::DeviceFind;
pub use merge::DeviceMerge;
pub use merge_sort::DeviceMergeSort;
pub(crate) use operands::Operands;
pub use radix_sort::{DeviceRadixSort, argsort, sort, sort_pairs};
pub use segmented::{DeviceSegmentedSort, Segments};
