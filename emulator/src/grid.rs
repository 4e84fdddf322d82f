//! The scheduler of a launch's blocks.

use std::cell::RefCell;
use std::rc::Rc;

use crate::block::{Outcome, Running};
use crate::watch::Watch;
use crate::{Fault, FaultKind, Launch, Region, Work};

/// A launch hangs if blocks give way this often in a row, with nothing stored. Turns are random, so a block that could go
/// on gets one long before.
const MOST_IDLE_TURNS: u32 = 2000;

/// Runs the launch.
pub(crate) fn run(launch: &Launch, kernel: &dyn Fn()) -> Result<Work, Fault> {
    let mut rng = fastrand::Rng::with_seed(launch.seed);
    let mut unstarted: Vec<u32> = (0..launch.blocks).collect();
    rng.shuffle(&mut unstarted);

    // As on a GPU, the word's top bit is whatever the last launch left.
    let mut word = u32::from(rng.bool()) << 31;
    let barrier_word = Region { address: (&raw mut word).expose_provenance() as u64, bytes: 4, writable: true };
    let barrier_word = Some(barrier_word).filter(|_| launch.is_cooperative);

    let watch = launch.watched.map(|scratch| Rc::new(RefCell::new(Watch::new(launch.blocks, scratch.clone()))));
    let mut running = Vec::new();
    let mut work = Work::default();
    let mut idle_turns = 0;
    while !(running.is_empty() && unstarted.is_empty()) {
        let can_start = !unstarted.is_empty() && running.len() < launch.resident_blocks as usize;
        let turn = rng.usize(..running.len() + usize::from(can_start));
        if turn == running.len() {
            running
                .extend(unstarted.pop().map(|index| Running::new(launch, index, barrier_word, watch.clone(), kernel)));
        }
        let block = &mut running[turn];
        let outcome = block.resume(&mut rng)?;
        let new_work = block.take_work();
        work.add(new_work);
        idle_turns = if new_work.stored_bytes == 0 && outcome == Outcome::GaveWay { idle_turns + 1 } else { 0 };
        if idle_turns > MOST_IDLE_TURNS {
            return Err(block.fault(FaultKind::Hang));
        }
        if outcome == Outcome::Finished {
            running.swap_remove(turn);
        }
    }
    Ok(Work { busy_launches: (work.stored_bytes > 0).into(), ..work })
}
