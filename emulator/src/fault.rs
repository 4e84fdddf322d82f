//! What the emulator can catch a kernel doing.

/// A kernel's first violation, and the thread that made it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("block {block}, thread {thread}: {kind}")]
pub struct Fault {
    /// The block's index in the grid.
    pub block: u32,
    /// The thread's index in the block.
    pub thread: u32,
    /// What it did.
    pub kind: FaultKind,
}

/// The checks that the emulator makes.
#[allow(missing_docs, reason = "each message describes its variant")]
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FaultKind {
    #[error("{bytes} bytes at {address:#x} lie outside the call's buffers")]
    GlobalOutOfBounds { address: u64, bytes: usize },
    #[error("write to the read-only address {address:#x}")]
    WriteToInput { address: u64 },
    #[error("{bytes} bytes at offset {offset} lie outside the block's shared memory")]
    SharedOutOfBounds { offset: u32, bytes: usize },
    #[error("read of shared memory at offset {offset}, which nothing wrote")]
    SharedUnwritten { offset: u32 },
    #[error("read of scratch at {address:#x}, which nothing wrote")]
    ScratchUnwritten { address: u64 },
    #[error("races with thread {thread} on shared memory at offset {offset}")]
    SharedRace { offset: u32, thread: u32 },
    #[error("races with block {block}, thread {thread} at {address:#x}")]
    GlobalRace { address: u64, block: u32, thread: u32 },
    #[error("races with the cluster's block {rank} at offset {offset} of the shared memory of its block {owner}")]
    ClusterRace { offset: u32, owner: u32, rank: u32 },
    #[error("the cluster's block {rank} may not be running when another uses its shared memory")]
    NoSuchPeer { rank: u32 },
    #[error("address {address:#x} is not aligned to {align} bytes")]
    Misaligned { address: u64, align: usize },
    #[error("waits at a barrier or warp operation that some threads miss")]
    MissedBarrier,
    #[error("waits for a block that can never answer")]
    Hang,
    #[error("can't launch {blocks} blocks of {threads} threads")]
    BadShape { blocks: u32, threads: u32 },
    #[error("a block can't have {registers} registers and {shared_bytes} bytes of shared memory")]
    TooLarge { registers: u32, shared_bytes: u32 },
    #[error("the kernel panicked")]
    Panicked,
}
