//! Runs GPU kernels on the CPU. This crate is an implementation detail of `warpsort`, with no stable API.
//!
//! The threads of a block are coroutines that yield at barriers and warp operations. Blocks run one after another,
//! unless one waits for another or publishes a word: then several take turns. Those of a cluster start together.
//! A seed picks the order of both, so code that lacks a barrier gives wrong results here too. Every access is checked,
//! and the first [`Fault`] ends the launch.

mod block;
mod cluster;
mod fault;
mod grid;
mod launch;
mod memory;
mod overlap;
mod race;
pub mod thread;
mod watch;

pub use fault::{Fault, FaultKind};
pub use launch::{Launch, Work};
pub use memory::{Allocation, Region, is_allocated};
pub use overlap::Unfinished;
pub use watch::Scratch;
