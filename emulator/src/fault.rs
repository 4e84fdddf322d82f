//! What the emulator can catch a kernel doing.

use std::fmt;

/// A kernel's first violation, and the thread that made it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The block's index in the grid.
    pub block: u32,
    /// The thread's index in the block.
    pub thread: u32,
    /// What it did.
    pub kind: FaultKind,
}

/// The checks that the emulator makes.
#[allow(missing_docs, reason = "each message below describes its variant")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FaultKind {
    GlobalOutOfBounds { address: u64, bytes: usize },
    WriteToInput { address: u64 },
    SharedOutOfBounds { offset: u32, bytes: usize },
    SharedUnwritten { offset: u32 },
    ScratchUnwritten { address: u64 },
    SharedRace { offset: u32, thread: u32 },
    GlobalRace { address: u64, block: u32, thread: u32 },
    ClusterRace { offset: u32, owner: u32, rank: u32 },
    NoSuchPeer { rank: u32 },
    UnorderedSend,
    AccessBeforeWait { address: u64 },
    NeverWaits,
    WaitsTwice,
    Misaligned { address: u64, align: usize },
    MissedBarrier,
    Hang,
    BadShape { blocks: u32, threads: u32 },
    TooLarge { registers: u32, shared_bytes: u32 },
    Panicked,
}

// A derive macro would tie this crate to the features of `syn`. Those differ from one of Cargo's commands to the next, and
// each would then compile all the kernels again.
impl fmt::Display for Fault {
    fn fmt(&self, text: &mut fmt::Formatter) -> fmt::Result {
        write!(text, "block {}, thread {}: ", self.block, self.thread)?;
        match self.kind {
            FaultKind::GlobalOutOfBounds { address, bytes } => {
                write!(text, "{bytes} bytes at {address:#x} lie outside the call's buffers")
            }
            FaultKind::WriteToInput { address } => write!(text, "write to the read-only address {address:#x}"),
            FaultKind::SharedOutOfBounds { offset, bytes } => {
                write!(text, "{bytes} bytes at offset {offset} lie outside the block's shared memory")
            }
            FaultKind::SharedUnwritten { offset } => {
                write!(text, "read of shared memory at offset {offset}, which nothing wrote")
            }
            FaultKind::ScratchUnwritten { address } => {
                write!(text, "read of scratch at {address:#x}, which nothing wrote")
            }
            FaultKind::SharedRace { offset, thread } => {
                write!(text, "races with thread {thread} on shared memory at offset {offset}")
            }
            FaultKind::GlobalRace { address, block, thread } => {
                write!(text, "races with block {block}, thread {thread} at {address:#x}")
            }
            FaultKind::ClusterRace { offset, owner, rank } => write!(
                text,
                "races with the cluster's block {rank} at offset {offset} of the shared memory of its block {owner}"
            ),
            FaultKind::NoSuchPeer { rank } => {
                write!(text, "the cluster's block {rank} may not be running when another uses its shared memory")
            }
            FaultKind::UnorderedSend => write!(text, "its block wrote to another, and this barrier doesn't order that"),
            FaultKind::AccessBeforeWait { address } => {
                write!(text, "uses {address:#x} before it has waited for an earlier launch that may still use it")
            }
            FaultKind::NeverWaits => write!(text, "no thread of the grid waits for the previous launch"),
            FaultKind::WaitsTwice => write!(text, "waits twice for the previous launch: is `WAITS_BY_ITSELF` missing?"),
            FaultKind::Misaligned { address, align } => {
                write!(text, "address {address:#x} is not aligned to {align} bytes")
            }
            FaultKind::MissedBarrier => write!(text, "waits at a barrier or warp operation that some threads miss"),
            FaultKind::Hang => write!(text, "waits for a block that can never answer"),
            FaultKind::BadShape { blocks, threads } => {
                write!(text, "can't launch {blocks} blocks of {threads} threads")
            }
            FaultKind::TooLarge { registers, shared_bytes } => {
                write!(text, "a block can't have {registers} registers and {shared_bytes} bytes of shared memory")
            }
            FaultKind::Panicked => write!(text, "the kernel panicked"),
        }
    }
}
