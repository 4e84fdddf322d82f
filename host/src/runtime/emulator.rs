//! The emulator as a device. Work is done by the time a call returns, so nothing needs ordering.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use warpsort_emulator::{Allocation, Region, Scratch, Unfinished, Work};
use warpsort_kernels::fault::FaultSlot;
use warpsort_kernels::ptx::Target;

use super::backend::{Chunk, Device, Footprint, Queue, Replay, Transfer};
use super::job::Planned;
use super::planner::Planner;
use super::reports::{SLOT_BYTES, claim_slot};
use super::stream::Stream;
use crate::error::{Error, Result};
use crate::kernels::KernelId;
use crate::lock;
use crate::plan::{DeviceInfo, Launch, Placement, Program, Step};

/// An H100's blocks on a small card, so that persistent grids loop even on small inputs.
const INFO: DeviceInfo = DeviceInfo {
    multiprocessors: 2,
    threads_per_multiprocessor: 2048,
    shared_bytes: 227 << 10,
    cache_bytes: 50 << 20,
    cluster_blocks: 16,
    target: Target::Turing,
    sample_seed: 0,
    overrides: Vec::new(),
};

/// The most blocks that take turns, however many multiprocessors a plan is for.
const RESIDENT_BLOCKS: u32 = 18;

/// What pooled scratch holds at first.
const JUNK: u8 = 0xC3;

pub struct Emulator {
    seed: AtomicU64,
    /// Whether it also looks for races, and for reads of scratch that nothing wrote.
    is_watched: AtomicBool,
    memory: Mutex<HashMap<u64, Allocation>>,
    work: Mutex<HashMap<&'static str, Work>>,
}

struct EmulatedQueue {
    emulator: Arc<Emulator>,
    fault: FaultSlot,
    _slot: Allocation,
}

struct EmulatedGraph {
    emulator: Arc<Emulator>,
    programs: Vec<(Program, Placement)>,
}

fn allocate(bytes: usize) -> Result<Allocation> {
    Allocation::new(bytes).ok_or(Error::OutOfMemory { bytes })
}

impl Emulator {
    pub fn new(seed: u64) -> Self {
        Self {
            seed: AtomicU64::new(seed << 32),
            is_watched: false.into(),
            memory: Mutex::default(),
            work: Mutex::default(),
        }
    }

    /// # Safety
    /// The program's arrays are live memory, and so are the scratch and the slot of `place`.
    unsafe fn execute(&self, program: &Program, place: Placement) -> Result<()> {
        let mut program = program.placed(place);
        let scratch = program.scratch.first().map_or(0, |first| first.region.address);
        let watched = self.is_watched.load(Ordering::Relaxed).then(|| Scratch::new(scratch, program.scratch_bytes));
        let slot = Region { address: place.slot.reports.get(), bytes: SLOT_BYTES as u64, writable: true };
        let unfinished = Unfinished::unknown();
        for index in 0..program.steps.len() {
            let declared = program.regions_of(index).into_iter();
            let declared =
                declared.map(|array| Region { address: array.address, bytes: array.bytes, writable: array.writable });
            let regions: Vec<_> = declared.chain([slot]).collect();
            let step = &program.steps[index];
            if let Step::Fill { to, bytes, .. } | Step::Copy { to, bytes, .. } = *step {
                watched.iter().for_each(|scratch| scratch.write(to, bytes as usize));
                unfinished.clear();
            }
            // SAFETY: each step touches only the program's arrays, scratch and slot, which the caller keeps alive.
            // Device addresses are host addresses.
            unsafe {
                match *step {
                    Step::Launch(ref launch) => self.launch(launch, &regions, watched.as_ref(), &unfinished)?,
                    Step::Fill { to, bytes, byte } => (to as *mut u8).write_bytes(byte, bytes as usize),
                    Step::Copy { from, to, bytes } => (to as *mut u8).copy_from(from as *const u8, bytes as usize),
                }
            }
        }
        Ok(())
    }

    unsafe fn launch(
        &self,
        launch: &Launch,
        regions: &[Region],
        watched: Option<&Scratch>,
        unfinished: &Unfinished,
    ) -> Result<()> {
        let set = launch.order.set;
        let failed = |message| Error::Emulator { kernel: set.symbol(launch.entry), message };
        let entry = set.emulated(launch.entry).ok_or_else(|| failed("there is no such kernel".into()))?;
        let run = warpsort_emulator::Launch {
            blocks: launch.grid.blocks,
            threads: launch.grid.threads,
            shared_bytes: launch.grid.shared_bytes,
            registers: set.entry(launch.entry).registers,
            resident_blocks: RESIDENT_BLOCKS,
            cluster_blocks: launch.attributes.cluster_blocks,
            seed: self.seed.fetch_add(1, Ordering::Relaxed),
            regions,
            watched,
            unfinished: Some(unfinished),
        };
        // SAFETY: the regions are the call's arrays, and the parameters have the types that the entry was made for.
        let work = unsafe { run.run(&|| entry(launch.arguments.as_ptr(), launch.order.state.as_ptr())) };
        let work = work.map_err(|fault| failed(fault.to_string()))?;
        lock(&self.work).entry(launch.entry).or_default().add(work);
        Ok(())
    }
}

impl Device for Emulator {
    fn id(&self) -> u64 {
        u64::MAX
    }

    fn name(&self) -> &str {
        "the emulator"
    }

    fn planner(&self) -> Arc<Planner> {
        Planner::new(INFO)
    }

    fn allocate(&self, bytes: usize) -> Result<u64> {
        let allocation = allocate(bytes)?;
        let address = allocation.address();
        lock(&self.memory).insert(address, allocation);
        Ok(address)
    }

    fn free(&self, address: u64, _: usize) {
        lock(&self.memory).remove(&address);
    }

    /// This is asked only once an allocation has failed, and then the host itself is full.
    fn free_bytes(&self) -> Result<usize> {
        Ok(0)
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<u64> {
        self.allocate(bytes).map_err(|_| Error::OutOfHostMemory { bytes })
    }

    fn free_pinned(&self, address: u64) {
        self.free(address, 0);
    }

    fn take_chunk(&self) -> Result<Chunk> {
        Ok(Chunk { address: self.allocate_pinned(Chunk::BYTES)?, event: 0 })
    }

    fn give_back(&self, chunk: Chunk) {
        self.free(chunk.address, 0);
    }

    fn wait_for(&self, _: Chunk) -> Result<()> {
        Ok(())
    }

    fn trim_pool(&self, _: usize) -> Result<()> {
        Ok(())
    }

    fn load(&self, _: &mut dyn Iterator<Item = KernelId>) -> Result<()> {
        Ok(())
    }

    #[cfg(feature = "unstable-tuning")]
    fn watch(&self, is_watched: bool) {
        self.is_watched.store(is_watched, Ordering::Relaxed);
    }

    #[cfg(feature = "unstable-tuning")]
    fn take_work(&self) -> HashMap<&'static str, Work> {
        std::mem::take(&mut lock(&self.work))
    }

    fn queue(self: Arc<Self>, stream: Option<Stream>) -> Result<Arc<dyn Queue>> {
        if stream.is_some() {
            return Err(Error::ForeignStream);
        }
        let slot = allocate(SLOT_BYTES)?;
        Ok(Arc::new(EmulatedQueue { emulator: self, fault: claim_slot(slot.address()), _slot: slot }))
    }
}

impl Queue for EmulatedQueue {
    fn handle(&self) -> usize {
        0
    }

    fn slot(&self) -> FaultSlot {
        self.fault
    }

    fn take_slot(&self) -> Result<FaultSlot> {
        self.emulator.allocate(SLOT_BYTES).map(claim_slot)
    }

    fn give_back_slot(&self, slot: FaultSlot) {
        self.emulator.free(slot.reports.get(), 0);
    }

    fn holds(&self, address: u64, bytes: u64) -> Result<bool> {
        Ok(warpsort_emulator::is_allocated(address, bytes))
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }

    fn take_scratch(&self, bytes: usize) -> Result<u64> {
        self.emulator.allocate(bytes)
    }

    fn give_back(&self, scratch: u64) {
        self.emulator.free(scratch, 0);
    }

    unsafe fn run(&self, call: &Planned, _: &Footprint, scratch: Option<u64>, slot: FaultSlot) -> Result<()> {
        let bytes = if scratch.is_some() { 0 } else { call.program.scratch_bytes };
        let pooled = allocate(bytes)?;
        // SAFETY: the pooled allocation is new and has `bytes` bytes. The caller keeps the call's arrays, its own
        // scratch and the slot alive.
        unsafe {
            (pooled.address() as *mut u8).write_bytes(JUNK, bytes);
            self.emulator.execute(&call.program, Placement { scratch: scratch.unwrap_or(pooled.address()), slot })
        }
    }

    unsafe fn transfer(&self, _: &Footprint, transfer: Transfer) -> Result<()> {
        // SAFETY: the caller's footprint is live memory that covers the device's side, and device addresses are host
        // addresses.
        unsafe {
            match transfer {
                Transfer::Zero { to, bytes } => (to as *mut u8).write_bytes(0, bytes),
                Transfer::Upload { from, to } => (to as *mut u8).copy_from(from.as_ptr(), from.len()),
                Transfer::Download { from, to } => to.as_mut_ptr().copy_from(from as *const u8, to.len()),
            }
        }
        Ok(())
    }

    unsafe fn start(&self, footprint: &Footprint, transfer: Transfer, _: Chunk) -> Result<()> {
        // SAFETY: the caller's footprint is live memory that covers the device's side of the transfer.
        unsafe { self.transfer(footprint, transfer) }
    }

    fn compile(self: Arc<Self>, calls: &[(&Planned, Placement)]) -> Result<Box<dyn Replay>> {
        let programs = calls.iter().map(|&(call, place)| (call.program.clone(), place)).collect();
        Ok(Box::new(EmulatedGraph { emulator: self.emulator.clone(), programs }))
    }
}

impl Replay for EmulatedGraph {
    unsafe fn replay(&self, _: &Footprint) -> Result<()> {
        // SAFETY: the caller keeps the programs' arrays, scratch and slot alive.
        self.programs.iter().try_for_each(|(program, place)| unsafe { self.emulator.execute(program, *place) })
    }
}
