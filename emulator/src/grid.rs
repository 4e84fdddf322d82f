//! The scheduler of a launch's blocks.

use std::cell::RefCell;
use std::rc::Rc;

use crate::block::{Outcome, Running};
use crate::cluster::{self, Cluster};
use crate::fault::{Fault, FaultKind};
use crate::launch::{Launch, Work};
use crate::watch::Watch;

/// The most registers and shared memory that a block has on any card that warpsort knows.
const MOST_REGISTERS: u32 = 1 << 16;
const MOST_SHARED_BYTES: u32 = 227 << 10;

/// A launch hangs if blocks give way this often in a row, with nothing stored and no cluster's barrier reached. Turns are random, so a block that could go
/// on gets one long before.
const MOST_IDLE_TURNS: u32 = 2000;

impl Launch<'_> {
    /// Runs `kernel` once for each thread of the grid.
    ///
    /// # Safety
    /// Each region is live memory that nothing else accesses in a conflicting way during the call. `kernel` holds
    /// nothing with a destructor across a call into [`thread`](crate::thread), since a fault abandons its stack.
    pub unsafe fn run(&self, kernel: &dyn Fn()) -> Result<Work, Fault> {
        let fits = (1..=cluster::MOST_BLOCKS.min(self.resident_blocks)).contains(&self.cluster_blocks)
            && self.blocks.is_multiple_of(self.cluster_blocks);
        if !(1..1 << 31).contains(&self.blocks)
            || !fits
            || !(1..=1024).contains(&self.threads)
            || !self.threads.is_multiple_of(32)
        {
            let kind = FaultKind::BadShape { blocks: self.blocks, threads: self.threads };
            return Err(Fault { block: 0, thread: 0, kind });
        }
        // A card gives out registers in eights, and to four warps at a time.
        let registers = self.registers.next_multiple_of(8) * self.threads.next_multiple_of(128);
        if registers > MOST_REGISTERS || self.shared_bytes > MOST_SHARED_BYTES {
            let kind = FaultKind::TooLarge { registers, shared_bytes: self.shared_bytes };
            return Err(Fault { block: 0, thread: 0, kind });
        }
        run(self, kernel)
    }
}

fn run(launch: &Launch, kernel: &dyn Fn()) -> Result<Work, Fault> {
    let mut rng = fastrand::Rng::with_seed(launch.seed);
    let mut unstarted: Vec<u32> = (0..launch.blocks).step_by(launch.cluster_blocks as usize).collect();
    rng.shuffle(&mut unstarted);

    let watch = launch.watched.map(|scratch| Rc::new(RefCell::new(Watch::new(launch.blocks, scratch.clone()))));
    let mut running = Vec::new();
    let mut work = Work::default();
    let mut idle_turns = 0;
    while !(running.is_empty() && unstarted.is_empty()) {
        let can_start = !unstarted.is_empty() && running.len() as u32 + launch.cluster_blocks <= launch.resident_blocks;
        let turn = rng.usize(..running.len() + usize::from(can_start));
        if let Some(first) = unstarted.pop_if(|_| turn == running.len()) {
            let size = launch.cluster_blocks;
            let cluster = (size > 1).then(|| Rc::new(Cluster::new(size, launch.shared_bytes)));
            let start = |index| Running::new(launch, index, cluster.clone(), watch.clone(), kernel);
            running.extend((first..first + size).map(start));
        }
        let block = &mut running[turn];
        let barriers = block.cluster_barriers();
        let outcome = block.resume(&mut rng)?;
        let new_work = block.take_work();
        work.add(new_work);
        let is_idle = new_work.stored_bytes == 0 && outcome == Outcome::GaveWay && block.cluster_barriers() == barriers;
        idle_turns = if is_idle { idle_turns + 1 } else { 0 };
        if idle_turns > MOST_IDLE_TURNS {
            return Err(block.fault(FaultKind::Hang));
        }
        if outcome == Outcome::Finished {
            running.swap_remove(turn);
        }
    }
    if let Some(unfinished) = launch.unfinished {
        unfinished.end_launch(launch.regions).map_err(|kind| Fault { block: 0, thread: 0, kind })?;
    }
    Ok(Work { busy_launches: (work.stored_bytes > 0).into(), ..work })
}
