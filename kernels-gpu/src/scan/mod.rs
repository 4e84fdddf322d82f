//! The one scan over a whole array, and the kernel that only sums with it.

mod chain;
mod sum;

pub use chain::Chain;
pub use sum::ExclusiveSum;
