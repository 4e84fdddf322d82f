//! The radix sort from the least significant digit. A survey counts every digit in one read, and then each digit that varies
//! takes one sweep over the array.

mod bit_digit;
mod survey;
mod sweep;
mod tile;

pub use survey::{Survey, SweepState};
pub use sweep::Sweep;
