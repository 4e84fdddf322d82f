//! What a launch is given, and what it did.

use crate::memory::Region;
use crate::overlap::Unfinished;
use crate::watch::Scratch;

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
    /// The blocks in each cluster, which divides their number. It is 1 for a launch without clusters.
    pub cluster_blocks: u32,
    /// Picks the order of blocks and threads.
    pub seed: u64,
    /// All the global memory that the kernel may access.
    pub regions: &'a [Region],
    /// With this, races and reads of unwritten scratch are faults too. That takes several times as long.
    pub watched: Option<&'a Scratch>,
    /// With this, its threads must wait for the previous launch on the stream as a card's do.
    pub unfinished: Option<&'a Unfinished>,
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
