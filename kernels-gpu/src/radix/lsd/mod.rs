//! The LSD radix sort, in the manner of onesweep. The code is cut into *digit places* of up to eight bits. The *survey*
//! reads the keys once, and makes a histogram for every place. Each place in which keys differ then takes one *sweep*:
//! a stable scatter of the whole array by that digit. With decimal digits:
//!
//! ```text
//! input          531 512 535 511
//! survey         the ones and the tens vary, and the hundreds don't
//! sweep, ones    531 511 512 535
//! sweep, tens    511 512 531 535
//! ```
//!
//! `survey` and `sweep` are the two kernels, and `tile` moves one tile of a sweep.

mod bit_digit;
mod survey;
mod sweep;
mod tile;

pub use survey::{Survey, SweepState};
pub use sweep::Sweep;
