//! Dry runs: calls that are checked and planned, and then kept instead of enqueued.

use std::sync::{Arc, Mutex};

use super::job::Job;
use crate::error::{Error, Result};
use crate::lock;
use crate::op::Region;

/// What the jobs of a dry run are kept for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// They never run.
    Inspection,
    /// They run later, in a graph.
    Capture,
}

/// Collects the jobs of a `Gpu` and its clones while a closure runs. Afterwards `jobs` is `None`, so a clone that
/// outlives the closure enqueues its calls as usual.
pub struct DryRun {
    jobs: Mutex<Option<Vec<Job>>>,
    purpose: Purpose,
}

impl DryRun {
    /// Runs `calls`, and returns the jobs that they made.
    pub fn collect(purpose: Purpose, calls: impl FnOnce(Arc<Self>) -> Result<()>) -> Result<Vec<Job>> {
        /// Ends the dry run, even if `calls` panics.
        struct Ending(Arc<DryRun>);

        impl Drop for Ending {
            fn drop(&mut self) {
                *lock(&self.0.jobs) = None;
            }
        }

        let ending = Ending(Arc::new(Self { jobs: Mutex::new(Some(Vec::new())), purpose }));
        calls(ending.0.clone())?;
        Ok(lock(&ending.0.jobs).take().unwrap_or_default())
    }

    pub fn is_under_way(&self) -> bool {
        lock(&self.jobs).is_some()
    }

    /// Keeps the job, or returns it if the dry run has ended.
    pub fn keep(&self, job: Job) -> Option<Job> {
        let Some(jobs) = &mut *lock(&self.jobs) else { return Some(job) };
        jobs.push(job);
        None
    }

    /// Refuses a copy between the host and these `regions` if it would have to follow a captured call, since copies run
    /// immediately.
    pub fn check_copy(&self, regions: &[Region]) -> Result<()> {
        let jobs = lock(&self.jobs);
        let mut captured = jobs.iter().flatten().flat_map(|job| &job.planned.program.operands);
        if self.purpose == Purpose::Capture
            && captured.any(|used| regions.iter().any(|copied| copied.conflicts_with(*used)))
        {
            return Err(Error::Capturing { stream: "the stream that last used the array" });
        }
        Ok(())
    }
}
