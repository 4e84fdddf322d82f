//! Runs plans: on a GPU through the CUDA driver, or on the emulator.

#[cfg(feature = "cuda")]
mod context;
#[cfg(feature = "cuda")]
mod cuda;
#[cfg(feature = "emulator")]
mod emulator;
mod lane;
#[cfg(feature = "cuda")]
mod modules;
#[cfg(feature = "cuda")]
mod sys;

#[cfg(feature = "cuda")]
pub use cuda::Cuda;
#[cfg(feature = "emulator")]
pub use emulator::Emulator;
pub use lane::{FaultSlots, Lane};

use crate::Result;
use crate::plan::{Limits, Plan};

/// What the library needs from a device. Streams are raw handles.
///
/// # Safety
/// In the `unsafe` methods, device ranges are live memory of this device, which nothing else accesses in conflict.
pub trait Device: Send + Sync {
    /// Equal for handles that share memory.
    fn id(&self) -> u64;
    fn name(&self) -> &str;
    fn limits(&self) -> Limits;
    /// Whether kernels can use these bytes, as far as can be told.
    fn holds(&self, address: u64, bytes: u64) -> bool;

    fn allocate(&self, bytes: usize) -> Result<u64>;
    fn free(&self, address: u64);
    /// Zeroed memory at the same address for host and device, which lives as long as this.
    fn allocate_mapped(&self, bytes: usize) -> Result<u64>;
    fn fault_slots(&self) -> &FaultSlots;

    /// Memory for work on `stream` until [`Self::return_scratch`].
    fn take_scratch(&self, stream: usize, bytes: usize) -> Result<u64>;
    fn return_scratch(&self, stream: usize, address: u64) -> Result<()>;
    fn trim_pool(&self) -> Result<()>;

    fn create_stream(&self) -> Result<usize>;
    fn destroy_stream(&self, stream: usize);
    /// Whether the caller's stream can run this device's kernels.
    #[cfg(feature = "cuda")]
    fn accepts(&self, stream: &crate::Stream) -> Result<bool>;
    /// Whether work on `stream` will run in the order of enqueuing, and only there: not so in a graph capture.
    fn runs_in_order(&self, stream: usize) -> Result<bool>;
    fn synchronize(&self, stream: usize) -> Result<()>;

    // These three wait for the stream.
    unsafe fn zero(&self, stream: usize, address: u64, bytes: usize) -> Result<()>;
    unsafe fn upload(&self, stream: usize, from: &[u8], to: u64) -> Result<()>;
    unsafe fn download(&self, stream: usize, from: u64, to: *mut u8, bytes: usize) -> Result<()>;

    /// Enqueues the plan, or nothing if one of its kernels can't be loaded.
    unsafe fn run(&self, stream: usize, plan: &Plan) -> Result<()>;
}
