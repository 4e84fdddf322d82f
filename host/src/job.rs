//! The one path from a call to a device. Every call on device arrays ends here, with no types left: its arrays are
//! checked, it is planned, and it is enqueued in order with whatever else uses them.

use warpsort_kernels::fault::FaultSlot;

use crate::dry_run::Purpose;
use crate::memory::{self, Loan};
use crate::operands::{Array, Operands};
use crate::plan::{Plan, Program, SCRATCH_ALIGN, Step, Tuning};
use crate::{Error, Gpu, Result};

/// Stands for scratch whose address isn't known yet. No array is there, so planning can't mistake the two.
const NOWHERE: u64 = 1 << 62;

pub struct Job<'a, 'b> {
    pub operands: Operands<'b>,
    /// The caller's scratch.
    pub scratch: Option<&'a Loan<'a>>,
    /// Plans the call. It runs once to size the scratch, and again unless that is where it was expected.
    pub steps: &'a dyn Fn(&mut Plan),
}

impl Job<'_, '_> {
    /// Enqueues the call, or does what a dry run on `gpu` wants of it.
    pub fn run(mut self, gpu: &Gpu) -> Result<()> {
        let mut dry_run = gpu.dry_run.as_ref().map(|dry_run| dry_run.purpose());
        let recording = match dry_run.as_mut().and_then(|purpose| purpose.as_mut()) {
            Some(Purpose::Size(most)) => {
                let scratch_bytes = self.plan(&gpu.tuning, gpu.fault(), NOWHERE).scratch_bytes();
                *most = with_room_to_align(scratch_bytes).max(*most);
                return Ok(());
            }
            Some(Purpose::Load) => {
                return gpu.device.load(&self.plan(&gpu.tuning, gpu.fault(), NOWHERE).into_program());
            }
            #[cfg(feature = "unstable-tuning")]
            Some(Purpose::List(launches)) => {
                let steps = self.plan(&gpu.tuning, gpu.fault(), NOWHERE).into_program().steps;
                launches
                    .extend(steps.iter().filter_map(Step::as_launch).map(|launch| (launch.entry, launch.grid.threads)));
                return Ok(());
            }
            Some(Purpose::Record(recording)) => Some(recording),
            None => None,
        };

        let given = self.scratch.map(|loan| self.operands.add("scratch", loan)).transpose()?;
        let fault = recording.as_ref().map_or(gpu.fault(), |recording| recording.fault());
        let expected = given.map(start_of).or(gpu.queue.kept_scratch()).unwrap_or(NOWHERE);
        let trial = self.plan(&gpu.tuning, fault, expected);
        let scratch_bytes = trial.scratch_bytes();
        given.map_or(Ok(()), |given| check_room(given, scratch_bytes))?;
        let trial = trial.into_program();
        self.hold_tables(gpu, &trial)?;
        let footprint = self.operands.footprint(gpu)?;

        // From here on, scratch that the caller gave needs nothing more.
        let scratch_bytes = if given.is_some() { 0 } else { scratch_bytes };
        let mut trial = Some(trial);
        let mut program_at = |scratch: u64| {
            let fitting = trial.take().filter(|_| scratch_bytes == 0 || scratch == expected);
            let mut program = fitting.unwrap_or_else(|| self.plan(&gpu.tuning, fault, scratch).into_program());
            program.regions.extend(&footprint.regions);
            program
        };
        if let Some(recording) = recording {
            let program = program_at(recording.scratch(scratch_bytes)?);
            recording.push(program, self.operands.arrays());
            return Ok(());
        }
        drop(dry_run);
        // SAFETY: the arrays are this device's, are borrowed, and overlap only where all are read. The program was made
        // for their lengths, and its scratch is this call's.
        unsafe { gpu.queue.run(&footprint, scratch_bytes, &mut program_at) }
    }

    /// The scratch of a call with these `steps`, if it starts at a multiple of [`SCRATCH_ALIGN`].
    pub fn scratch_bytes(gpu: &Gpu, steps: &dyn Fn(&mut Plan)) -> usize {
        let job = Job { operands: Operands::default(), scratch: None, steps };
        job.plan(&gpu.tuning, gpu.fault(), NOWHERE).scratch_bytes()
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

/// Where a call's scratch starts in the caller's.
fn start_of(given: Array) -> u64 {
    given.address.get().checked_next_multiple_of(SCRATCH_ALIGN).filter(|&start| start < NOWHERE).unwrap_or(NOWHERE)
}

fn check_room(given: Array, scratch_bytes: usize) -> Result<()> {
    let len = given.len as usize;
    let needed = with_room_to_align(scratch_bytes);
    if len < needed { Err(Error::ShortScratch { len, needed }) } else { Ok(()) }
}
