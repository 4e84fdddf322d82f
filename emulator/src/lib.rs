//! Runs GPU kernels on the CPU. This crate is an implementation detail of `warpsort`, with no stable API.
//!
//! The threads of a block are coroutines that yield at barriers and warp operations. Blocks run one after another,
//! unless one waits for another or publishes a word: then several take turns.
//! A seed picks the order of both, so code that lacks a barrier gives wrong results here too. Every access is checked,
//! and the first [`Fault`] ends the launch.

mod block;
mod fault;
mod grid;
mod memory;
mod race;
pub mod thread;
mod watch;

pub use fault::{Fault, FaultKind};
pub use memory::{Allocation, Region, is_allocated};
pub use watch::Scratch;

/// The most registers and shared memory that a block has on any card that warpsort knows.
const MOST_REGISTERS: u32 = 1 << 16;
const MOST_SHARED_BYTES: u32 = 227 << 10;

/// The shape of one kernel launch, and the memory that it may touch.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// Blocks in the grid.
    pub blocks: u32,
    /// Threads in a block: whole warps, at most 1,024.
    pub threads: u32,
    /// Shared memory for each block.
    pub shared_bytes: u32,
    /// The most registers that a thread has.
    pub registers: u32,
    /// The most blocks that can be under way at once.
    pub resident_blocks: u32,
    /// Whether all blocks must be under way at once, and have a word for a barrier.
    pub is_cooperative: bool,
    /// Picks the order of blocks and threads.
    pub seed: u64,
    /// All the global memory that the kernel may access.
    pub regions: &'a [Region],
    /// With this, races and reads of unwritten scratch are faults too. That takes several times as long.
    pub watched: Option<&'a Scratch>,
}

/// What launches did. Every method of a sort gives the same result, so tests tell them apart by this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// The bytes stored in global memory.
    pub stored_bytes: u64,
    /// The launches that stored any.
    pub busy_launches: u32,
    /// The most barriers that one block passed.
    pub most_barriers: u32,
}

impl Work {
    /// Takes in the work of another block or launch.
    pub fn add(&mut self, other: Self) {
        self.stored_bytes += other.stored_bytes;
        self.busy_launches += other.busy_launches;
        self.most_barriers = self.most_barriers.max(other.most_barriers);
    }
}

impl Launch<'_> {
    /// Runs `kernel` once for each thread of the grid.
    ///
    /// # Safety
    /// Each region is live memory that nothing else accesses in a conflicting way during the call. `kernel` holds
    /// nothing with a destructor across a call into [`thread`], since a fault abandons its stack.
    pub unsafe fn run(&self, kernel: &dyn Fn()) -> Result<Work, Fault> {
        let fits = !self.is_cooperative || self.blocks <= self.resident_blocks;
        if !(1..1 << 31).contains(&self.blocks)
            || !fits
            || !(1..=1024).contains(&self.threads)
            || !self.threads.is_multiple_of(32)
        {
            let kind = FaultKind::BadShape { blocks: self.blocks, threads: self.threads };
            return Err(Fault { block: 0, thread: 0, kind });
        }
        // A card gives out registers in eights, and to four warps at a time.
        let registers = self.registers.next_multiple_of(8) * self.threads.next_multiple_of(128);
        if registers > MOST_REGISTERS || self.shared_bytes > MOST_SHARED_BYTES {
            let kind = FaultKind::TooLarge { registers, shared_bytes: self.shared_bytes };
            return Err(Fault { block: 0, thread: 0, kind });
        }
        grid::run(self, kernel)
    }
}
