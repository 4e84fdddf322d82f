//! Runs GPU kernels on the CPU. This crate is an implementation detail of `warpsort`, with no stable API.
//!
//! The threads of a block are coroutines that yield at barriers and warp operations. Blocks run one after another.
//! A seed picks the order of both, so code that lacks a barrier gives wrong results here too. Every access is checked,
//! and the first [`Fault`] ends the launch.

mod block;
mod fault;
mod memory;
pub mod thread;

pub use fault::{Fault, FaultKind};
pub use memory::{Allocation, Region, is_allocated};

/// The shape of one kernel launch, and the memory that it may touch.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// Blocks in the grid.
    pub blocks: u32,
    /// Threads in a block: whole warps, at most 1,024.
    pub threads: u32,
    /// Shared memory for each block.
    pub shared_bytes: u32,
    /// Picks the order of blocks and threads.
    pub seed: u64,
    /// All the global memory that the kernel may access.
    pub regions: &'a [Region],
}

impl Launch<'_> {
    /// Runs `kernel` once for each thread of the grid.
    ///
    /// # Safety
    /// Each region is live memory that nothing else accesses in a conflicting way during the call. `kernel` holds
    /// nothing with a destructor across a call into [`thread`], since a fault abandons its stack.
    pub unsafe fn run(&self, kernel: &dyn Fn()) -> Result<(), Fault> {
        if self.blocks == 0 || !(1..=1024).contains(&self.threads) || !self.threads.is_multiple_of(32) {
            let kind = FaultKind::BadShape { blocks: self.blocks, threads: self.threads };
            return Err(Fault { block: 0, thread: 0, kind });
        }
        let mut rng = fastrand::Rng::with_seed(self.seed);
        let mut order: Vec<u32> = (0..self.blocks).collect();
        rng.shuffle(&mut order);
        order.into_iter().try_for_each(|index| block::run(self, index, &mut rng, kernel))
    }
}
