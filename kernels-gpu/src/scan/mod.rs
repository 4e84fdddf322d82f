//! The device-wide prefix sum.
//!
//! A block scans its tile on chip, and gets the sum of all earlier tiles by decoupled look-back through a
//! [`Chain`](crate::block::Chain). So one launch reads and writes each item once. The kernels for runs and for a
//! table's ties use the same look-back.
//!
//! ```text
//! lengths   3  0  2  |  4  1
//! in tile   0  3  3  |  0  4      the first tile publishes 5
//! offsets   0  3  3  |  5  9  10
//! ```

mod sum;

pub use sum::{ExclusiveSum, Sum};
