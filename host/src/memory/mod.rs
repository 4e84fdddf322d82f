//! Device memory: our own buffers and views, and other crates' arrays.

mod buffer;
#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "cuda")]
mod cust;
mod loan;
mod pinned;
mod tables;
mod view;

pub use buffer::Buffer;
pub use loan::{DeviceRead, DeviceWrite, Loan, Sealed};
pub use pinned::Pinned;
pub(crate) use tables::{lend_as_table, tables_in};
pub use view::{View, ViewMut};
