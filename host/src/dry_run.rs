//! Dry runs: calls that are checked and planned, but not enqueued.

use std::sync::{Arc, Mutex, MutexGuard};

use warpsort_kernels::fault::FaultSlot;

use crate::driver::Device;
use crate::operands::Array;
use crate::plan::{Program, Region};
use crate::{Buffer, Result, lock};

/// What a `Gpu` and its clones do with calls while some closure runs. Afterwards it is empty, so a clone that outlives
/// the closure runs its calls like any other.
pub struct DryRun(Mutex<Option<Purpose>>);

pub enum Purpose {
    /// Find the most scratch that any call needs.
    Size(usize),
    /// Load the calls' kernels.
    Load,
    /// List their kernels, each with the threads in a block.
    #[cfg(feature = "unstable-tuning")]
    List(Vec<(&'static str, u32)>),
    /// Keep the calls for a graph.
    Record(Recording),
}

impl DryRun {
    /// Runs `calls` for this purpose, and returns what has become of it.
    pub fn run(purpose: Purpose, calls: impl FnOnce(Arc<Self>) -> Result<()>) -> Result<Option<Purpose>> {
        /// Ends the dry run, even if `calls` panics.
        struct Ending(Arc<DryRun>);

        impl Drop for Ending {
            fn drop(&mut self) {
                *self.0.purpose() = None;
            }
        }

        let ending = Ending(Arc::new(Self(Mutex::new(Some(purpose)))));
        calls(ending.0.clone())?;
        Ok(ending.0.purpose().take())
    }

    pub fn purpose(&self) -> MutexGuard<'_, Option<Purpose>> {
        lock(&self.0)
    }
}

/// The calls of a graph.
pub struct Recording {
    device: Arc<dyn Device>,
    fault: FaultSlot,
    pub programs: Vec<Program>,
    /// The caller's memory that they use, by the name of the argument.
    pub used: Vec<(&'static str, Region)>,
    /// Their scratch. Each call takes the last buffer, or adds a larger one.
    pub scratch: Vec<Buffer<u8>>,
}

impl Recording {
    pub fn new(device: Arc<dyn Device>, fault: FaultSlot) -> Self {
        Self { device, fault, programs: Vec::new(), used: Vec::new(), scratch: Vec::new() }
    }

    /// Where the graph reports bad data.
    pub fn fault(&self) -> FaultSlot {
        self.fault
    }

    /// The address of scratch for the next call.
    pub fn scratch(&mut self, bytes: usize) -> Result<u64> {
        if bytes > self.scratch.last().map_or(0, Buffer::len) {
            self.scratch.push(Buffer::allocate(self.device.clone(), bytes)?);
        }
        Ok(self.scratch.last().map_or(0, Buffer::address))
    }

    pub fn push<'a>(&mut self, program: Program, arrays: impl Iterator<Item = &'a Array>) {
        self.programs.push(program);
        for used in arrays.map(|array| (array.name, array.region)) {
            if !self.used.contains(&used) {
                self.used.push(used);
            }
        }
    }
}
