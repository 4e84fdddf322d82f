//! What a GPU and the emulator both provide.

use std::sync::Arc;

use warpsort_kernels::fault::FaultSlot;

use super::job::Planned;
use super::planner::Planner;
use super::stream::Stream;
use crate::error::Result;
use crate::kernels::KernelId;
use crate::op::Region;
use crate::plan::Placement;

/// A device's memory and kernels.
pub trait Device: Send + Sync {
    /// Equal for handles that share memory.
    fn id(&self) -> u64;
    fn name(&self) -> &str;
    fn planner(&self) -> Arc<Planner>;
    /// Whether the context still exists, which it doesn't after another library has reset the device.
    #[cfg(feature = "unstable-op")]
    fn is_alive(&self) -> Result<bool> {
        Ok(true)
    }

    fn allocate(&self, bytes: usize) -> Result<u64>;
    /// Frees memory from [`Self::allocate`], after waiting for the work that uses it.
    fn free(&self, address: u64, bytes: usize);
    /// How much memory is free.
    fn free_bytes(&self) -> Result<usize>;
    /// Host memory that the device can reach, with any contents.
    fn allocate_pinned(&self, bytes: usize) -> Result<u64>;
    /// Frees memory from [`Self::allocate_pinned`], which no work uses.
    fn free_pinned(&self, address: u64);
    /// An idle chunk, or a new one.
    fn take_chunk(&self) -> Result<Chunk>;
    /// Keeps a chunk, which no work uses, for the next transfer.
    fn give_back(&self, chunk: Chunk);
    /// Waits for the most recent transfer that was started with the chunk.
    fn wait_for(&self, chunk: Chunk) -> Result<()>;
    /// Returns idle scratch to the device, until the pool holds about `kept_bytes`.
    fn trim_pool(&self, kept_bytes: usize) -> Result<()>;
    /// Loads these kernels, unless they are loaded.
    fn load(&self, kernels: &mut dyn Iterator<Item = KernelId>) -> Result<()>;
    /// Turns the expensive checks on or off, if the device has any.
    #[cfg(all(feature = "unstable-tuning", feature = "emulator"))]
    fn watch(&self, _: bool) {}
    /// What each kernel has done since the previous `take_work`, if the device counts it.
    #[cfg(all(feature = "unstable-tuning", feature = "emulator"))]
    fn take_work(&self) -> std::collections::HashMap<&'static str, warpsort_emulator::Work> {
        Default::default()
    }

    /// A queue on the caller's stream, or on a new one.
    fn queue(self: Arc<Self>, stream: Option<Stream>) -> Result<Arc<dyn Queue>>;
}

/// A stream. Its work starts after any earlier work, on any queue, that uses the same memory, unless both only read it.
///
/// # Safety
/// In the `unsafe` methods, the footprint must be live memory of this device, and must cover all of the caller's memory
/// that the work touches.
pub trait Queue: Send + Sync {
    /// The `CUstream`, or zero.
    fn handle(&self) -> usize;
    /// Where this queue's kernels report bad data.
    fn slot(&self) -> FaultSlot;
    /// An extra slot, for calls that will be waited for. It fails while the stream is being captured, since no wait is
    /// possible then.
    fn take_slot(&self) -> Result<FaultSlot>;
    /// Gives back a slot from [`Self::take_slot`], once no work can report to it.
    fn give_back_slot(&self, slot: FaultSlot);
    /// Whether kernels can use these bytes, as far as can be told.
    fn holds(&self, address: u64, bytes: u64) -> Result<bool>;
    fn synchronize(&self) -> Result<()>;

    /// Memory from the pool, for work on this queue.
    fn take_scratch(&self, bytes: usize) -> Result<u64>;
    /// Gives back memory from [`Self::take_scratch`], after the work that is already on the queue.
    fn give_back(&self, scratch: u64);

    /// Enqueues the call's program, in the caller's `scratch` or else in the pool's. If a kernel can't be loaded, it
    /// enqueues nothing.
    unsafe fn run(&self, call: &Planned, footprint: &Footprint, scratch: Option<u64>, slot: FaultSlot) -> Result<()>;
    /// Does the transfer, and waits for it.
    unsafe fn transfer(&self, footprint: &Footprint, transfer: Transfer) -> Result<()>;
    /// Starts the transfer, whose host memory is in the chunk. Unless this fails, [`Device::wait_for`] then waits for
    /// it.
    unsafe fn start(&self, footprint: &Footprint, transfer: Transfer, chunk: Chunk) -> Result<()>;
    /// Makes one graph of the calls' programs. It runs on this queue.
    fn compile(self: Arc<Self>, calls: &[(&Planned, Placement)]) -> Result<Box<dyn Replay>>;
}

/// Programs that can be enqueued again and again.
pub trait Replay: Send + Sync {
    /// # Safety
    /// As for [`Queue::run`], and the programs' own scratch is live.
    unsafe fn replay(&self, footprint: &Footprint) -> Result<()>;
}

/// What a piece of work touches, and so what it must be ordered with.
#[derive(Default)]
pub struct Footprint {
    pub regions: Vec<Region>,
    /// Streams on which other crates use and free some of that memory.
    #[cfg_attr(not(feature = "driver"), allow(dead_code, reason = "the emulator has no streams"))]
    pub streams: Vec<Stream>,
}

/// A copy between the host and the device, or a fill. The addresses are on the device.
pub enum Transfer<'a> {
    Zero { to: u64, bytes: usize },
    Upload { from: &'a [u8], to: u64 },
    Download { from: u64, to: &'a mut [u8] },
}

/// Pinned host memory that transfers pass through.
#[derive(Clone, Copy)]
pub struct Chunk {
    pub address: u64,
    /// An event that is recorded after the chunk's most recent transfer.
    #[cfg_attr(not(feature = "driver"), allow(dead_code, reason = "the emulator has no events"))]
    pub event: usize,
}

impl Chunk {
    pub const BYTES: usize = 1 << 20;
}
