//! Plans the searches and the join. The method is chosen from the sizes alone.

mod bounds;
mod first;
mod join;
mod needles;
pub mod tuning;

pub use bounds::{Method, bounds};
pub use first::first;
pub use join::join;
