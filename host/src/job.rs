//! The one path from a call to a device. Every call on device arrays ends here, with no types left: its arrays are
//! checked, it is planned, and it is enqueued in order with whatever else uses them.

use warpsort_kernels::fault::FaultSlot;

use crate::dry_run::Purpose;
use crate::memory::{self, Loan};
use crate::operands::{Array, Operands};
use crate::plan::{Plan, Program, SCRATCH_ALIGN, Step, Tuning};
use crate::{Error, Gpu, Result};

/// No array is at this address, so planning can't mistake scratch for one.
const NOWHERE: u64 = 1 << 62;

pub struct Job<'a, 'b> {
    pub operands: Operands<'b>,
    /// The caller's scratch.
    pub scratch: Option<&'a Loan<'a>>,
    /// Plans the call. It runs once to size the scratch and, if there is any, again with the scratch's address.
    pub steps: &'a dyn Fn(&mut Plan),
}

impl Job<'_, '_> {
    /// Enqueues the call, or does what a dry run on `gpu` wants of it.
    pub fn run(mut self, gpu: &Gpu) -> Result<()> {
        let trial = self.plan(&gpu.tuning, gpu.queue.fault(), NOWHERE);
        let scratch_bytes = trial.scratch_bytes() as usize;
        let mut trial = trial.into_program();
        self.hold_tables(gpu, &trial)?;

        let mut dry_run = gpu.dry_run.as_ref().map(|dry_run| dry_run.purpose());
        let recording = match dry_run.as_mut().and_then(|purpose| purpose.as_mut()) {
            Some(Purpose::Size(most)) => {
                *most = with_room_to_align(scratch_bytes).max(*most);
                return Ok(());
            }
            Some(Purpose::Load) => return gpu.device.load(&trial),
            Some(Purpose::Record(recording)) => Some(recording),
            None => None,
        };

        let given = self.scratch.map(|loan| self.operands.add("scratch", loan)).transpose()?;
        let footprint = self.operands.footprint(&*gpu.device)?;
        let given = given.map(|scratch| aligned(scratch, scratch_bytes)).transpose()?;
        let program_at = |fault, scratch| {
            let mut program = self.plan(&gpu.tuning, fault, scratch).into_program();
            program.regions.extend(&footprint.regions);
            program
        };
        if let Some(recording) = recording {
            let scratch = given.map_or_else(|| recording.scratch(scratch_bytes), Ok)?;
            recording.push(program_at(recording.fault(), scratch), self.operands.arrays());
            return Ok(());
        }
        drop(dry_run);

        trial.regions.extend(&footprint.regions);
        let mut without_scratch = Some(trial).filter(|_| scratch_bytes == 0);
        let mut program =
            |pooled| without_scratch.take().unwrap_or_else(|| program_at(gpu.queue.fault(), given.unwrap_or(pooled)));
        // SAFETY: the arrays are this device's, are borrowed, and overlap only where all are read. The program was made
        // for their lengths, and its scratch is this call's.
        unsafe { gpu.queue.run(&footprint, if given.is_some() { 0 } else { scratch_bytes }, &mut program) }
    }

    fn plan<'t>(&self, tuning: &'t Tuning, fault: FaultSlot, scratch: u64) -> Plan<'t> {
        let mut plan = Plan::new(tuning, fault, scratch);
        (self.steps)(&mut plan);
        plan
    }

    /// Makes operands of the tables that a user's comparator holds.
    fn hold_tables(&mut self, gpu: &Gpu, program: &Program) -> Result<()> {
        let mut orders = program.steps.iter().filter_map(Step::as_launch).map(|launch| &launch.order);
        let Some(custom) = orders.find(|order| order.is_custom()) else { return Ok(()) };
        let tables = memory::tables_in(custom.state.as_bytes(), gpu.device.id());
        tables.into_iter().try_for_each(|table| self.operands.hold("table", table).map(drop))
    }
}

/// The caller's scratch may start anywhere, so it needs to be this large.
fn with_room_to_align(scratch_bytes: usize) -> usize {
    if scratch_bytes == 0 { 0 } else { scratch_bytes + SCRATCH_ALIGN as usize - 1 }
}

/// Where a call's scratch starts in the caller's, if that is large enough.
fn aligned(given: Array, scratch_bytes: usize) -> Result<u64> {
    let needed = with_room_to_align(scratch_bytes);
    match given.len as usize {
        len if len < needed => Err(Error::ShortScratch { len, needed }),
        _ => Ok(given.address.get().next_multiple_of(SCRATCH_ALIGN)),
    }
}
