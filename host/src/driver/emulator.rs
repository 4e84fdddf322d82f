//! The emulator as a device. Work is done by the time a call returns.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use warpsort_emulator::{Allocation, Region};

use super::{Device, FaultSlots};
use crate::kernels::Code;
use crate::plan::{Launch, Limits, Plan, Step};
use crate::{Error, Result};

/// An H100's blocks on a small card, so that persistent grids loop even on small inputs.
const LIMITS: Limits = Limits { multiprocessors: 2, threads_per_multiprocessor: 2048, shared_bytes: 227 << 10 };

/// What pooled scratch holds at first.
const JUNK: u8 = 0xC3;

pub struct Emulator {
    seed: AtomicU64,
    memory: Mutex<HashMap<u64, Allocation>>,
    fault_slots: FaultSlots,
}

impl Emulator {
    pub fn new(seed: u64) -> Self {
        Self { seed: AtomicU64::new(seed << 32), memory: Mutex::default(), fault_slots: FaultSlots::default() }
    }

    fn memory(&self) -> MutexGuard<'_, HashMap<u64, Allocation>> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    unsafe fn launch(&self, launch: &Launch, regions: &[Region]) -> Result<()> {
        let (set, name, grid) = (launch.order.set, launch.entry(), launch.grid);
        let failed = |message| Error::Emulator { kernel: format!("{}__{name}", set.name), message };
        let entry = match set.code {
            Code::BuiltIn(_) => warpsort_kernels::builtin::emulated(set.name, &name),
            Code::Custom(_, families) => families.iter().find_map(|entries| entries(&name)),
        };
        let entry = entry.ok_or_else(|| failed("there is no such kernel".into()))?;
        let seed = self.seed.fetch_add(1, Ordering::Relaxed);
        let run = warpsort_emulator::Launch {
            blocks: grid.blocks,
            threads: grid.threads,
            shared_bytes: grid.shared_bytes,
            seed,
            regions,
        };
        // SAFETY: the regions are the call's arrays, and the parameters have the types that the entry was made for.
        unsafe { run.run(&|| entry(launch.arguments.as_ptr(), launch.order.state.as_ptr())) }
            .map_err(|fault| failed(fault.to_string()))
    }
}

impl Device for Emulator {
    fn id(&self) -> u64 {
        u64::MAX
    }

    fn name(&self) -> &str {
        "the emulator"
    }

    fn limits(&self) -> Limits {
        LIMITS
    }

    fn holds(&self, address: u64, bytes: u64) -> bool {
        warpsort_emulator::is_allocated(address, bytes)
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let allocation = Allocation::new(bytes).ok_or(Error::OutOfMemory { bytes })?;
        let address = allocation.address();
        self.memory().insert(address, allocation);
        Ok(address)
    }

    fn free(&self, address: u64) {
        self.memory().remove(&address);
    }

    fn allocate_mapped(&self, bytes: usize) -> Result<u64> {
        self.allocate(bytes)
    }

    fn fault_slots(&self) -> &FaultSlots {
        &self.fault_slots
    }

    fn take_scratch(&self, _: usize, bytes: usize) -> Result<u64> {
        // SAFETY: the allocation is new, and this large.
        self.allocate(bytes).inspect(|&address| unsafe { (address as *mut u8).write_bytes(JUNK, bytes) })
    }

    fn return_scratch(&self, _: usize, address: u64) -> Result<()> {
        self.free(address);
        Ok(())
    }

    fn trim_pool(&self) -> Result<()> {
        Ok(())
    }

    fn create_stream(&self) -> Result<usize> {
        Ok(0)
    }

    fn destroy_stream(&self, _: usize) {}

    #[cfg(feature = "cuda")]
    fn accepts(&self, _: &crate::Stream) -> Result<bool> {
        Ok(false)
    }

    /// Kept scratch would make threads take turns, and would hide reads of what an earlier call left.
    fn runs_in_order(&self, _: usize) -> Result<bool> {
        Ok(false)
    }

    fn synchronize(&self, _: usize) -> Result<()> {
        Ok(())
    }

    unsafe fn zero(&self, _: usize, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the trait's contract, and device addresses are host addresses.
        unsafe { (address as *mut u8).write_bytes(0, bytes) };
        Ok(())
    }

    unsafe fn upload(&self, _: usize, from: &[u8], to: u64) -> Result<()> {
        // SAFETY: as in `zero`.
        unsafe { (to as *mut u8).copy_from(from.as_ptr(), from.len()) };
        Ok(())
    }

    unsafe fn download(&self, _: usize, from: u64, to: *mut u8, bytes: usize) -> Result<()> {
        // SAFETY: as in `zero`.
        unsafe { to.copy_from(from as *const u8, bytes) };
        Ok(())
    }

    unsafe fn run(&self, _: usize, plan: &Plan) -> Result<()> {
        let regions: Vec<_> =
            plan.regions().iter().map(|&(address, bytes, writable)| Region { address, bytes, writable }).collect();
        for step in plan.steps() {
            // SAFETY: as in `zero`.
            unsafe {
                match *step {
                    Step::Launch(ref launch) => self.launch(launch, &regions)?,
                    Step::Fill { to, bytes, byte } => (to as *mut u8).write_bytes(byte, bytes as usize),
                    Step::Copy { from, to, bytes } => (to as *mut u8).copy_from(from as *const u8, bytes as usize),
                }
            }
        }
        Ok(())
    }
}
